//! How far each step has come, and putting that on the record.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, OnceLock};

use super::context::RunContext;
use super::item::{Item, Judged};
use crate::base::locks::locked;
use crate::chain::template::Use;
use crate::chain::{StepResult, StepStatus};
use crate::log::Input;
use crate::model::Result;
use crate::store::judgements::Judgement;

pub(crate) struct Progress<'a> {
    pub(super) context: &'a RunContext<'a>,
    /// The items of each step that has been opened.
    items: Vec<OnceLock<Vec<Mutex<Item>>>>,
    ended: Vec<OnceLock<Ended>>,
    pub(super) values: Mutex<BTreeMap<Use, (minijinja::Value, Vec<Input>)>>,
}

/// A step that has ended.
pub(crate) struct Ended {
    pub(crate) step: StepResult,
    pub(crate) items: Vec<Item>,
    /// The items whose outputs and patches are the step's.
    pub(crate) chosen: Vec<usize>,
    /// Whether it had its full chance. Only then may `allow_failure` let others run.
    pub(crate) is_finished: bool,
    /// That of the patch that it applied, or of what it awaits an approval for.
    pub(crate) digest: Option<String>,
}

impl Ended {
    pub(crate) fn has_passed(&self) -> bool {
        matches!(self.step.status, StepStatus::Ok | StepStatus::Reused | StepStatus::NotNeeded)
    }

    pub(crate) fn chosen_items(&self) -> impl Iterator<Item = &Item> {
        self.chosen.iter().map(|&item| &self.items[item])
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = &Judged> {
        self.items.iter().flat_map(|item| &item.calls)
    }
}

impl<'a> Progress<'a> {
    pub(crate) fn new(context: &'a RunContext<'a>) -> Self {
        let steps = || context.checked.nodes.iter();
        let (items, ended) = (steps().map(|_| OnceLock::new()).collect(), steps().map(|_| OnceLock::new()).collect());
        Self { context, items, ended, values: Mutex::default() }
    }

    pub(crate) fn open(&self, place: usize, items: &[Item]) {
        let _ = self.items[place].set(items.iter().cloned().map(Mutex::new).collect());
    }

    pub(crate) fn item_count(&self, place: usize) -> usize {
        self.items[place].get().map_or(0, Vec::len)
    }

    pub(crate) fn take_items(&self, place: usize) -> Vec<Item> {
        self.items[place].get().into_iter().flatten().map(|item| std::mem::take(&mut *locked(item))).collect()
    }

    /// `None` until the step has ended.
    pub(crate) fn ending(&self, place: usize) -> Option<&Ended> {
        self.ended[place].get()
    }

    pub(crate) fn endings(&self) -> impl Iterator<Item = &Ended> {
        self.ended.iter().filter_map(OnceLock::get)
    }

    pub(crate) fn into_endings(self) -> Vec<Ended> {
        self.ended.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    /// Of a step that has been opened.
    pub(crate) fn item(&self, place: usize, item: usize) -> MutexGuard<'_, Item> {
        locked(&self.items[place].get().expect("an item runs after its step was opened")[item])
    }

    /// Of a step that another one needs.
    pub(crate) fn ended(&self, place: usize) -> &Ended {
        self.ended[place].get().expect("a unit starts after all that it needs")
    }

    pub(crate) fn lets_others_run(&self, place: usize) -> bool {
        let is_allowed = |ended: &Ended| {
            ended.step.status == StepStatus::Failed
                && ended.is_finished
                && self.context.checked.nodes[place].step.allow_failure
        };
        self.ended[place].get().is_some_and(|ended| ended.has_passed() || is_allowed(ended))
    }

    /// For a step that makes no call.
    pub(crate) fn ended_as(&self, place: usize, status: StepStatus, reasons: Vec<String>) -> Ended {
        let step = StepResult {
            step: self.context.checked.nodes[place].id.clone(),
            status,
            reasons,
            result: None,
            calls: Vec::new(),
            outputs: Vec::new(),
        };
        Ended { step, items: Vec::new(), chosen: Vec::new(), is_finished: false, digest: None }
    }

    pub(crate) fn end(&self, place: usize, ended: Ended) {
        self.context.watcher.ended(&self.context.checked.outline[place], &self.ended[place].get_or_init(|| ended).step);
    }

    /// Seals a failed try at once, so that a kill cannot hide it.
    pub(crate) fn record_failure(&self, place: usize, calls: &[Judged]) -> Result<()> {
        self.context.store.write_judgements(
            &self.context.task,
            &self.context.record(calls.iter().map(|call| self.judgement_of(place, call)).collect()),
        )
    }

    /// Likewise, a step that has failed without a call.
    pub(crate) fn record_failed_step(&self, place: usize) -> Result<()> {
        let judgements = self.judgements_of(place);
        match judgements.iter().any(Judgement::failed) {
            true => self.context.store.write_judgements(&self.context.task, &self.context.record(judgements)),
            false => Ok(()),
        }
    }

    /// One for each call, and one for the step unless it is just one call.
    pub(crate) fn judgements_of(&self, place: usize) -> Vec<Judgement> {
        let Some(ended) = self.ended[place].get() else { return Vec::new() };
        let (node, step) = (&self.context.checked.nodes[place], &ended.step);
        let mut judgements: Vec<Judgement> = ended.calls().map(|call| self.judgement_of(place, call)).collect();
        if judgements.len() != 1 || node.items.is_some() || judgements[0].reasons != step.reasons {
            judgements.push(Judgement {
                step: step.step.clone(),
                status: step.status.to_string(),
                reasons: step.reasons.clone(),
                allow_failure: node.step.allow_failure,
                approval: ended.digest.clone().filter(|_| step.status == StepStatus::Waiting),
                picked: ended.chosen.first().copied().filter(|_| node.step.pick.is_some()),
                ..Judgement::default()
            });
        }
        judgements
    }

    pub(crate) fn judgement_of(&self, place: usize, call: &Judged) -> Judgement {
        let status = match (call.reasons.is_empty(), call.is_reused) {
            (false, _) => StepStatus::Failed,
            (true, true) => StepStatus::Reused,
            (true, false) => StepStatus::Ok,
        };
        Judgement {
            step: call.mark.step.clone(),
            call: Some(call.result.id.clone()),
            seal: call.result.seal.clone(),
            status: status.to_string(),
            reasons: call.reasons.clone(),
            allow_failure: self.context.checked.nodes[place].step.allow_failure,
            item: call.mark.item,
            attempt: call.mark.attempt,
            check: call.mark.check,
            ..Judgement::default()
        }
    }
}
