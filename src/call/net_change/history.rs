//! Following each file through the calls, from content to content, so that no edit counts twice.

use std::collections::{HashMap, HashSet};
use std::iter::successors;
use std::path::PathBuf;

use super::sections::{FileSection, Sections};
use crate::call::Recording;
use crate::workspace::{Content, FileChange, RecordedChanges, TreePath};

/// The bits of git's mode that tell a file from a link.
const FILE_TYPE: u32 = 0o170_000;

pub(crate) struct CallChanges {
    pub(crate) id: String,
    pub(crate) log_path: PathBuf,
    pub(crate) changes: RecordedChanges,
    /// In microseconds since the epoch.
    ended: i64,
}

impl CallChanges {
    pub(crate) fn new(call: &Recording, changes: RecordedChanges) -> Self {
        Self { id: call.log.id(), log_path: call.path().to_owned(), changes, ended: call.ended_micros() }
    }
}

/// Leaves out each call whose every edit another call saw too: one that it was made inside, or one that ran beside
/// it from the same state of the tree and ended later.
pub(crate) fn without_covered(mut calls: Vec<CallChanges>, parents: &HashMap<String, String>) -> Vec<CallChanges> {
    let by_id: HashMap<&String, &CallChanges> = calls.iter().map(|call| (&call.id, call)).collect();
    let mut covered = HashSet::new();
    for call in &calls {
        let ancestors = successors(parents.get(&call.id), |id| parents.get(*id)).take(parents.len());
        let beside = call.changes.overlaps.iter().filter_map(|id| by_id.get(id));
        let beside = beside.filter(|other| other.changes.before == call.changes.before);
        if ancestors.filter_map(|id| by_id.get(id)).chain(beside).any(|other| other.ended > call.ended) {
            covered.insert(call.id.clone());
        }
    }
    calls.retain(|call| !covered.contains(&call.id));
    calls
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Version {
    pub(crate) path: TreePath,
    pub(crate) content: Content,
}

/// What one call did to one file. At least one of `old` and `new` is there.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) call: usize,
    pub(crate) old: Option<Version>,
    pub(crate) new: Option<Version>,
    /// `None` if the file was too large for the patch.
    pub(crate) section: Option<FileSection>,
}

impl Step {
    /// A file that became a link, or the reverse, takes two steps, as it takes two sections.
    fn all_of(call: usize, change: &FileChange, sections: &[FileSection]) -> Vec<Self> {
        let version = |path: &TreePath, content: &Option<Content>| {
            content.clone().map(|content| Version { path: path.clone(), content })
        };
        let old = version(change.from.as_ref().unwrap_or(&change.path), &change.old);
        let new = version(&change.path, &change.new);
        let section = |place| sections.get(place).copied().filter(|_| change.in_patch);
        match (&old, &new) {
            (None, None) => Vec::new(),
            (Some(before), Some(after)) if !is_same_type(before, after) => vec![
                Self { call, old, new: None, section: section(0) },
                Self { call, old: None, new, section: section(1) },
            ],
            _ => vec![Self { call, old, new, section: section(0) }],
        }
    }

    fn paths(&self) -> impl Iterator<Item = &TreePath> {
        self.old.iter().chain(&self.new).map(|version| &version.path)
    }

    pub(crate) fn keeps_bytes(&self) -> bool {
        matches!((&self.old, &self.new), (Some(old), Some(new)) if old.content.id == new.content.id)
    }

    fn is_text(&self) -> bool {
        self.section.is_some_and(|section| !section.is_binary)
    }
}

fn is_same_type(one: &Version, other: &Version) -> bool {
    one.content.mode & FILE_TYPE == other.content.mode & FILE_TYPE
}

/// One or more steps, each of which starts where the one before ended.
#[derive(Debug)]
pub(crate) struct History {
    pub(crate) steps: Vec<Step>,
}

impl History {
    pub(crate) fn start(&self) -> Option<&Version> {
        self.steps[0].old.as_ref()
    }

    pub(crate) fn end(&self) -> Option<&Version> {
        self.last().new.as_ref()
    }

    fn last(&self) -> &Step {
        &self.steps[self.steps.len() - 1]
    }

    /// Its last name, or its first if it was deleted.
    pub(crate) fn path(&self) -> &TreePath {
        let named = self.end().or(self.start()).or(self.steps[0].new.as_ref());
        &named.expect("a step has a version").path
    }

    pub(crate) fn is_text(&self) -> bool {
        self.steps.iter().all(|step| step.keeps_bytes() || step.is_text())
    }
}

/// A step that did not start from what the calls before it had left.
pub(crate) struct Doubt {
    pub(crate) path: TreePath,
    pub(crate) warning: String,
    /// The history still leads to the file's latest content.
    pub(crate) is_resolved: bool,
}

pub(crate) struct Histories<'a> {
    calls: &'a [CallChanges],
    all: Vec<History>,
    /// The place of the history that last touched each path.
    latest: HashMap<TreePath, usize>,
    pub(crate) doubts: Vec<Doubt>,
}

impl<'a> Histories<'a> {
    pub(crate) fn new(calls: &'a [CallChanges]) -> Self {
        Self { calls, all: Vec::new(), latest: HashMap::new(), doubts: Vec::new() }
    }

    pub(crate) fn take(&mut self, call: usize, mut sections: Sections) {
        for change in &self.calls[call].changes.files {
            for step in Step::all_of(call, change, &sections.remove(&change.path).unwrap_or_default()) {
                match self.clash(&step) {
                    None => self.push(step.old.as_ref().and_then(|old| self.latest.get(&old.path)).copied(), step),
                    Some(place) => self.reconcile(place, step, &change.path),
                }
            }
        }
    }

    /// What the calls so far have left at a path.
    fn at(&self, path: &TreePath) -> Option<&Version> {
        self.all[*self.latest.get(path)?].end().filter(|end| end.path == *path)
    }

    /// The history that the step does not fit, if there is one.
    fn clash(&self, step: &Step) -> Option<usize> {
        let stale = step.old.as_ref().filter(|old| self.at(&old.path) != Some(old));
        stale.and_then(|old| self.latest.get(&old.path).copied()).or_else(|| self.occupant(step))
    }

    /// The history that already stands where the step adds or moves a file.
    fn occupant(&self, step: &Step) -> Option<usize> {
        let new = step.new.as_ref().filter(|new| step.old.as_ref().is_none_or(|old| old.path != new.path))?;
        self.at(&new.path).map(|_| self.latest[&new.path])
    }

    fn push(&mut self, place: Option<usize>, step: Step) {
        let place = place.unwrap_or_else(|| {
            self.all.push(History { steps: Vec::new() });
            self.all.len() - 1
        });
        self.latest.extend(step.paths().map(|path| (path.clone(), place)));
        self.all[place].steps.push(step);
    }

    fn reconcile(&mut self, place: usize, step: Step, path: &TreePath) {
        let (earlier, later) = (&self.calls[self.all[place].last().call], &self.calls[step.call]);
        let overlapped = later.changes.overlaps.contains(&earlier.id) || later.ended < earlier.ended;
        let is_done = step.paths().all(|path| {
            self.latest.contains_key(path) && self.at(path) == step.new.as_ref().filter(|new| new.path == *path)
        });
        let is_free = self.occupant(&step).is_none_or(|occupant| occupant == place);
        let same_start = self.all[place].steps.iter().rposition(|known| known.old == step.old).filter(|_| is_free);

        let (is_resolved, outcome) = if is_done || later.ended < earlier.ended {
            (true, "each edit is counted once")
        } else if let Some(kept) = same_start {
            self.all[place].steps.truncate(kept);
            self.push(Some(place), step);
            (true, "the later call's change stands for both")
        } else if overlapped {
            (false, "the later call's change is left out, since it repeats a part of the other")
        } else {
            self.push(None, step);
            (false, "their changes are given one after the other, and may not apply")
        };
        let (earlier, later) = (&earlier.id, &later.id);
        let warning = match overlapped {
            true => format!("{path} changed while both {earlier} and {later} ran; {outcome}"),
            false => format!("{path} changed between {earlier} and {later}; {outcome}"),
        };
        self.doubts.push(Doubt { path: path.clone(), warning, is_resolved });
    }

    /// By path, without the files that end as they began. A deletion stands before what takes its place.
    pub(crate) fn finish(mut self) -> Vec<History> {
        self.all.retain(|history| history.start() != history.end());
        self.all
            .sort_by(|one, other| one.path().cmp(other.path()).then(one.end().is_some().cmp(&other.end().is_some())));
        self.all.dedup_by(|added, deleted| {
            let joins = is_rewrite(deleted, added);
            if joins {
                deleted.steps.append(&mut added.steps);
            }
            joins
        });
        self.all.retain(|history| history.start() != history.end());
        self.all
    }
}

/// Whether a deletion and an addition can be told as one change.
fn is_rewrite(deleted: &History, added: &History) -> bool {
    let (Some(old), None, None, Some(new)) = (deleted.start(), deleted.end(), added.start(), added.end()) else {
        return false;
    };
    let can_be_written = old.content.id == new.content.id || (deleted.is_text() && added.is_text());
    old.path == new.path && is_same_type(old, new) && can_be_written
}
