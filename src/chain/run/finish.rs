//! Putting what a run made of its steps on the record, and into its result.

use std::time::Duration;

use super::item::Judged;
use super::{Ended, Run};
use crate::base::locks::locked;
use crate::base::text::excerpt;
use crate::chain::{ChainResult, StepStatus};
use crate::model::{Error, Result, Usage};
use crate::store::judgements::{ChainRun, Judgement};
use crate::task;

impl Run<'_> {
    pub(crate) fn finish(self, fault: Option<Error>, took: Duration) -> Result<ChainResult> {
        self.count_inner_calls();
        self.warn_of_older_tree();
        let outcome = self.outcome(fault.is_some());
        let warnings = locked(&self.warnings).clone();
        let record = ChainRun {
            outcome: Some(outcome.into()),
            error: fault.as_ref().map(Error::to_string),
            warnings: warnings.clone(),
            tree: self.tree_name(),
            duration_ms: Some(took.as_millis() as u64),
            ..self.record((0..self.ended.len()).flat_map(|place| self.judgements_of(place)).collect())
        };
        let fault = fault.or(self.store.write_judgements(&self.task, &record).err());

        let ended: Vec<Ended> = self.ended.into_iter().filter_map(std::sync::OnceLock::into_inner).collect();
        let calls = || ended.iter().flat_map(Ended::calls);
        let error = match fault {
            // An error would discard the results of the steps that have finished.
            Some(fault) if calls().next().is_none() => return Err(fault),
            fault => fault.map(|fault| fault.to_string()),
        };
        let success = outcome == "ok" && error.is_none();
        Ok(ChainResult {
            task: self.task,
            formula: task::formula(calls().map(|call| call.result.element.as_str())),
            success,
            outcome: if outcome == "ok" && !success { "failed" } else { outcome }.into(),
            warnings,
            error,
            duration_ms: took.as_millis() as u64,
            usage: Usage::total(calls().filter(|call| !call.is_reused).filter_map(|call| call.result.usage)),
            spend: self.budget.own(),
            total_spend: self.budget.total(),
            steps: ended.into_iter().map(|ended| ended.step).collect(),
        })
    }

    fn outcome(&self, has_fault: bool) -> &'static str {
        let blockers = (0..self.ended.len()).filter(|&place| !self.lets_others_run(place));
        let statuses: Vec<StepStatus> =
            blockers.filter_map(|place| Some(self.ended[place].get()?.step.status)).collect();
        match () {
            () if self.checked.chain.cancel.is_cancelled() => "cancelled",
            () if has_fault => "failed",
            () if statuses.is_empty() => "ok",
            () if self.budget.refusal().is_some() => "over_budget",
            () if statuses.contains(&StepStatus::Waiting) && !statuses.contains(&StepStatus::Failed) => "waiting",
            () => "failed",
        }
    }

    fn warn_of_older_tree(&self) {
        let ended = self.ended.iter().filter_map(|ended| ended.get());
        let is_older = |ended: &&Ended| match ended.calls().next() {
            Some(_) => ended.calls().any(|call| call.is_reused && self.earlier.saw_older_tree(&call.result.id)),
            None => ended.step.status == StepStatus::Reused && self.earlier.applied_to_older_tree(&ended.step.step),
        };
        let names: Vec<String> = ended.filter(is_older).map(|ended| format!("`{}`", ended.step.step)).collect();
        if !names.is_empty() {
            self.warn(format!(
                "the work tree has changed since these reused steps ran: {}; to run one again, give it `reuse = false`",
                excerpt(&names.join(", "), 2000)
            ));
        }
    }

    /// Seals a failed try at once, so that a kill cannot hide it.
    pub(crate) fn record_failure(&self, place: usize, calls: &[Judged]) -> Result<()> {
        self.store.write_judgements(
            &self.task,
            &self.record(calls.iter().map(|call| self.judgement_of(place, call)).collect()),
        )
    }

    /// Likewise, a step that has failed without a call.
    pub(crate) fn record_failed_step(&self, place: usize) -> Result<()> {
        let judgements = self.judgements_of(place);
        match judgements.iter().any(Judgement::failed) {
            true => self.store.write_judgements(&self.task, &self.record(judgements)),
            false => Ok(()),
        }
    }

    pub(crate) fn record(&self, judgements: Vec<Judgement>) -> ChainRun {
        let (run, file, folder) = (self.mark.run.clone(), self.mark.file.clone(), Some(self.mark.folder.clone()));
        ChainRun { run, file, folder, judgements, tree_changed: self.earlier.tree_changed, ..ChainRun::default() }
    }

    /// One for each call, and one for the step unless it is just one call.
    pub(crate) fn judgements_of(&self, place: usize) -> Vec<Judgement> {
        let Some(ended) = self.ended[place].get() else { return Vec::new() };
        let (node, step) = (&self.checked.nodes[place], &ended.step);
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

    fn judgement_of(&self, place: usize, call: &Judged) -> Judgement {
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
            allow_failure: self.checked.nodes[place].step.allow_failure,
            item: call.mark.item,
            attempt: call.mark.attempt,
            check: call.mark.check,
            ..Judgement::default()
        }
    }
}
