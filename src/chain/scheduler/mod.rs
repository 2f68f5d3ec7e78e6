//! What a run does next. It knows no process, file or clock: it takes an event and gives actions.

use std::collections::{BTreeMap, BTreeSet};

use crate::spec::chain::Pick;

/// What the scheduler knows of a step or a pipeline.
#[derive(Clone, Debug)]
pub(super) struct Shape {
    pub(super) needs: BTreeSet<usize>,
    pub(super) tries: u32,
    pub(super) pick: Option<Pick>,
}

/// One try of one item. A step without a list has one item, and tries count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Instance {
    pub(super) unit: usize,
    pub(super) item: usize,
    pub(super) attempt: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    /// `size` is that of its patch.
    Passed {
        size: u64,
    },
    Failed {
        may_retry: bool,
    },
    /// It was cancelled, or the budget did not let it finish.
    CutShort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Begin,
    /// `favourite` is the item that an earlier run picked. It runs alone first, so that no other is paid for.
    Opened {
        unit: usize,
        items: usize,
        favourite: Option<usize>,
    },
    Ended(Instance, Ending),
    Closed {
        unit: usize,
        lets_others_run: bool,
    },
    /// Nothing more may start.
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// Work out the unit's condition and list. The answer is `Opened`, or `Closed` if there is nothing to run.
    Open(usize),
    /// The answer is `Ended`.
    Run(Instance),
    Cancel(Instance),
    /// No item will run again. The answer is `Closed`.
    Close {
        unit: usize,
        picked: Option<usize>,
    },
    /// `needed` is the unit that did not pass, or none if the run was stopped. The answer is `Closed`.
    Skip {
        unit: usize,
        needed: Option<usize>,
    },
}

#[derive(Default)]
struct Progress {
    followers: Vec<usize>,
    waits_for: usize,
    blocked_by: Option<usize>,
    is_opening: bool,
    /// Each item that is yet to run, with its next try.
    queued: BTreeMap<usize, u32>,
    /// Those that wait for the favourite to fail.
    held: BTreeMap<usize, u32>,
    running: BTreeMap<usize, u32>,
    /// The size and place of the best item so far.
    best: Option<(u64, usize)>,
    was_cut_short: bool,
}

pub(super) struct Scheduler {
    shapes: Vec<Shape>,
    units: Vec<Progress>,
    /// The units that want a job: `false` to be opened, `true` to run an item. Earlier units go first.
    ready: BTreeMap<usize, bool>,
    free_jobs: usize,
    is_stopped: bool,
}

impl Scheduler {
    pub(super) fn new(shapes: Vec<Shape>, jobs: usize) -> Self {
        let mut units: Vec<Progress> =
            shapes.iter().map(|shape| Progress { waits_for: shape.needs.len(), ..Progress::default() }).collect();
        for (unit, shape) in shapes.iter().enumerate() {
            shape.needs.iter().for_each(|&needed| units[needed].followers.push(unit));
        }
        Self { shapes, units, ready: BTreeMap::new(), free_jobs: jobs, is_stopped: false }
    }

    pub(super) fn on(&mut self, event: Event) -> Vec<Action> {
        let mut actions = Vec::new();
        match event {
            Event::Begin => {
                self.ready.extend(
                    (0..self.units.len()).filter(|&unit| self.units[unit].waits_for == 0).map(|unit| (unit, false)),
                );
            }
            Event::Opened { unit, items, favourite } => self.opened(unit, items, favourite, &mut actions),
            Event::Ended(instance, ending) => self.ended(instance, ending, &mut actions),
            Event::Closed { unit, lets_others_run } => self.closed(unit, lets_others_run, &mut actions),
            Event::Stop => self.is_stopped = true,
        }
        if self.is_stopped {
            self.drop_ready(&mut actions);
        }
        self.use_free_jobs(&mut actions);
        actions
    }

    fn opened(&mut self, unit: usize, items: usize, favourite: Option<usize>, actions: &mut Vec<Action>) {
        let progress = &mut self.units[unit];
        self.free_jobs += usize::from(std::mem::take(&mut progress.is_opening));
        (progress.queued, progress.held) = (0..items)
            .map(|item| (item, 1))
            .partition(|(item, _)| favourite.is_none_or(|favourite| favourite == *item));
        self.go_on(unit, actions);
    }

    fn ended(&mut self, Instance { unit, item, attempt }: Instance, ending: Ending, actions: &mut Vec<Action>) {
        let (shape, progress) = (&self.shapes[unit], &mut self.units[unit]);
        self.free_jobs += 1;
        progress.running.remove(&item);
        let is_decided = shape.pick == Some(Pick::First) && progress.best.is_some();
        match ending {
            _ if is_decided => {}
            Ending::Passed { size } => {
                progress.best = Some(progress.best.map_or((size, item), |best| best.min((size, item))));
                if shape.pick == Some(Pick::First) {
                    progress.queued.clear();
                    progress.held.clear();
                    actions.extend(
                        progress
                            .running
                            .iter()
                            .map(|(&item, &attempt)| Action::Cancel(Instance { unit, item, attempt })),
                    );
                }
            }
            Ending::Failed { may_retry: true } if attempt < shape.tries => {
                progress.queued.insert(item, attempt + 1);
            }
            Ending::Failed { .. } => {}
            Ending::CutShort => progress.was_cut_short = true,
        }
        self.go_on(unit, actions);
    }

    /// Asks for a job if an item waits, and closes the unit if none waits or runs.
    fn go_on(&mut self, unit: usize, actions: &mut Vec<Action>) {
        let progress = &mut self.units[unit];
        if progress.queued.is_empty() && progress.running.is_empty() {
            progress.queued = std::mem::take(&mut progress.held);
        }
        if !progress.queued.is_empty() {
            self.ready.insert(unit, true);
            return;
        }
        self.ready.remove(&unit);
        if progress.running.is_empty() {
            // The smallest of some is not the smallest of all.
            let is_fair = |pick: Pick| pick == Pick::First || !progress.was_cut_short;
            let picked = progress.best.filter(|_| self.shapes[unit].pick.is_some_and(is_fair)).map(|(_, item)| item);
            actions.push(Action::Close { unit, picked });
        }
    }

    fn closed(&mut self, unit: usize, lets_others_run: bool, actions: &mut Vec<Action>) {
        self.free_jobs += usize::from(std::mem::take(&mut self.units[unit].is_opening));
        for follower in std::mem::take(&mut self.units[unit].followers) {
            let progress = &mut self.units[follower];
            progress.waits_for -= 1;
            if !lets_others_run {
                progress.blocked_by = Some(progress.blocked_by.map_or(unit, |other| other.min(unit)));
            }
            match (progress.waits_for, progress.blocked_by) {
                (0, Some(needed)) if !self.is_stopped => {
                    actions.push(Action::Skip { unit: follower, needed: Some(needed) })
                }
                (0, _) => drop(self.ready.insert(follower, false)),
                _ => {}
            }
        }
    }

    fn drop_ready(&mut self, actions: &mut Vec<Action>) {
        for (unit, is_open) in std::mem::take(&mut self.ready) {
            if is_open {
                let progress = &mut self.units[unit];
                progress.queued.clear();
                progress.held.clear();
                progress.was_cut_short = true;
                self.go_on(unit, actions);
            } else {
                actions.push(Action::Skip { unit, needed: None });
            }
        }
    }

    fn use_free_jobs(&mut self, actions: &mut Vec<Action>) {
        while self.free_jobs > 0
            && let Some((unit, _)) = self.ready.pop_first()
        {
            let progress = &mut self.units[unit];
            self.free_jobs -= 1;
            let Some((item, attempt)) = progress.queued.pop_first() else {
                progress.is_opening = true;
                actions.push(Action::Open(unit));
                continue;
            };
            progress.running.insert(item, attempt);
            self.ready.extend((!progress.queued.is_empty()).then_some((unit, true)));
            actions.push(Action::Run(Instance { unit, item, attempt }));
        }
    }
}

#[cfg(test)]
mod tests;
