//! Who changed a file: its content is followed from the order, through the calls, to now.

use std::collections::BTreeMap;

use super::Case;
use super::calls::{Call, Calls, Edit, Role};
use crate::workspace::{Content, TreePath};

/// What the record says of one file.
#[derive(Default)]
pub(crate) struct Trail<'a> {
    pub(crate) workers: Vec<&'a Call>,
    pub(crate) checks: Vec<&'a Call>,
    /// Each change that no call which counts can answer for.
    pub(crate) faults: Vec<String>,
}

/// One call's change to one file.
#[derive(Clone, Copy)]
struct Sighting<'a> {
    place: usize,
    call: &'a Call,
    edit: &'a Edit,
}

pub(crate) struct Tracer<'a> {
    case: &'a Case<'a>,
    calls: &'a Calls,
    /// For each call, the place of the first call of its window. Calls that count and that overlap, or run one inside
    /// another, share a window: within it, each sees the others' changes half done.
    windows: Vec<usize>,
    sightings: BTreeMap<&'a TreePath, Vec<Sighting<'a>>>,
}

fn counts(call: &Call) -> bool {
    matches!(call.role, Role::Worker | Role::Check) && call.edits.is_some()
}

fn windows_of(calls: &Calls) -> Vec<usize> {
    let mut windows: Vec<usize> = (0..calls.all.len()).collect();
    for (place, call) in calls.all.iter().enumerate().filter(|(_, call)| counts(call)) {
        let others = call.overlaps.iter().filter_map(|id| calls.place_of(id)).chain(call.inside.iter().copied());
        for other in others.filter(|&other| counts(&calls.all[other])) {
            let (first, second) = (windows[place].min(windows[other]), windows[place].max(windows[other]));
            windows.iter_mut().filter(|window| **window == second).for_each(|window| *window = first);
        }
    }
    windows
}

impl<'a> Tracer<'a> {
    pub(crate) fn new(case: &'a Case<'a>, calls: &'a Calls) -> Self {
        let mut sightings: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (place, call) in calls.all.iter().enumerate() {
            for (path, edit) in call.edits.iter().flatten() {
                sightings.entry(path).or_default().push(Sighting { place, call, edit });
            }
        }
        Self { case, calls, windows: windows_of(calls), sightings }
    }

    pub(crate) fn follow(&self, path: &TreePath) -> Trail<'a> {
        let sightings = self.sightings.get(path).map_or(&[][..], Vec::as_slice);
        let mut windows: BTreeMap<usize, Vec<Sighting<'a>>> = BTreeMap::new();
        for sighting in sightings.iter().filter(|sighting| counts(sighting.call)) {
            windows.entry(self.windows[sighting.place]).or_default().push(*sighting);
        }
        let at_order = self.case.at_order.get(path);
        let mut walk = Walk {
            tracer: self,
            sightings,
            at_order,
            indexed: self.case.indexed.get(path),
            content: at_order,
            last: None,
            trail: Trail::default(),
        };
        for window in windows.values() {
            walk.pass(window);
            walk.trail.faults.extend(window.iter().find_map(|sighting| self.doubt(path, sighting.call)));
        }
        walk.expect(self.case.now.get(path), None);
        walk.trail
    }

    /// Why a change that was made during this call may be another's.
    fn doubt(&self, path: &TreePath, call: &Call) -> Option<String> {
        call.overlaps.iter().find_map(|id| {
            let whose = match self.calls.place_of(id).map(|place| &self.calls.all[place]) {
                None => "is no finished call of this task",
                Some(other) if other.role == call.role => return None,
                Some(other) if other.edits.as_ref().is_some_and(|edits| !edits.contains_key(path)) => return None,
                Some(_) => "may have changed it too",
            };
            Some(format!("has an author that cannot be told: {} overlapped with {id}, which {whose}", call.id))
        })
    }
}

/// One file on its way from the order to now.
struct Walk<'t, 'a> {
    tracer: &'t Tracer<'a>,
    sightings: &'t [Sighting<'a>],
    at_order: Option<&'a Content>,
    /// What a call would have taken that for.
    indexed: Option<&'a Content>,
    /// What the file should hold at this point.
    content: Option<&'a Content>,
    /// The call that left it so.
    last: Option<&'a Call>,
    trail: Trail<'a>,
}

impl<'a> Walk<'_, 'a> {
    fn pass(&mut self, window: &[Sighting<'a>]) {
        let first = window[0];
        let last = window.iter().max_by_key(|sighting| sighting.call.ended).unwrap_or(&first);
        self.expect(first.edit.old.as_ref(), Some(first.call));
        (self.content, self.last) = (last.edit.new.as_ref(), Some(last.call));
        for sighting in window {
            let is_its_check = |other: &Sighting<'_>| {
                other.call.role == Role::Check
                    && other.call.inside.contains(&sighting.place)
                    && other.edit == sighting.edit
            };
            match sighting.call.role {
                Role::Check => self.trail.checks.push(sighting.call),
                _ if window.iter().any(is_its_check) => {}
                _ => self.trail.workers.push(sighting.call),
            }
        }
    }

    /// Notes a break unless the file was found as it was left. `next` is the call that found it.
    fn expect(&mut self, found: Option<&'a Content>, next: Option<&Call>) {
        let found = if found.is_some() && found == self.indexed && self.last.is_none() { self.at_order } else { found };
        // Anyone may clear away what only a check wrote.
        let is_cleared = self.trail.workers.is_empty() && found == self.at_order;
        if found != self.content && !is_cleared {
            let place = |call: &Call| self.tracer.calls.place_of(&call.id);
            let (all, from) = (&self.tracer.calls.all, self.last.and_then(place).unwrap_or(0));
            if let Some(killed) =
                all.iter().take(next.and_then(place).unwrap_or(all.len())).skip(from).find(|it| it.was_killed)
            {
                self.trail.workers.push(killed);
                self.content = found;
                return;
            }
            let fault = self.describe_break(found, next.filter(|call| !call.made_by_accept));
            self.trail.faults.push(fault);
        }
        self.content = found;
    }

    fn describe_break(&self, found: Option<&Content>, next: Option<&Call>) -> String {
        let when = match (self.last, next) {
            (Some(last), Some(next)) => format!("between {} and {}", last.id, next.id),
            (Some(last), None) => format!("after {}", last.id),
            (None, Some(next)) => format!("before {}", next.id),
            (None, None) if self.tracer.case.order.delegates.is_empty() => "outside the task's calls".into(),
            (None, None) => "before, between or after the delegates' calls".into(),
        };
        let witness = self.sightings.iter().find_map(|sighting| match &sighting.call.role {
            Role::Bystander(why) if sighting.edit.new.as_ref() == found => {
                Some(format!(", during {}, which {why}", sighting.call.id))
            }
            _ => None,
        });
        format!("changed {when}{}", witness.unwrap_or_default())
    }
}
