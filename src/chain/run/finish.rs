//! Putting what a run made of its steps on the record, and into its result.

use std::time::Duration;

use super::Run;
use super::progress::Ended;
use crate::base::text::excerpt;
use crate::chain::{ChainResult, StepStatus};
use crate::model::{Error, Result, Usage};
use crate::store::judgements::ChainRun;
use crate::task;

impl Run<'_> {
    pub(crate) fn finish(self, fault: Option<Error>, took: Duration) -> Result<ChainResult> {
        self.count_inner_calls();
        self.warn_of_older_tree();
        let outcome = self.outcome(fault.is_some());
        let warnings = self.context.warnings();
        let record = ChainRun {
            outcome: Some(outcome.into()),
            error: fault.as_ref().map(Error::to_string),
            warnings: warnings.clone(),
            tree: self.context.tree_name(),
            duration_ms: Some(took.as_millis() as u64),
            ..self.context.record(
                (0..self.context.checked.nodes.len()).flat_map(|place| self.progress.judgements_of(place)).collect(),
            )
        };
        let fault = fault.or(self.context.store.write_judgements(&self.context.task, &record).err());

        let ended: Vec<Ended> = self.progress.into_endings();
        let calls = || ended.iter().flat_map(Ended::calls);
        let error = match fault {
            // An error would discard the results of the steps that have finished.
            Some(fault) if calls().next().is_none() => return Err(fault),
            fault => fault.map(|fault| fault.to_string()),
        };
        let success = outcome == "ok" && error.is_none();
        Ok(ChainResult {
            task: self.context.task.clone(),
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
        let blockers = (0..self.context.checked.nodes.len()).filter(|&place| !self.progress.lets_others_run(place));
        let statuses: Vec<StepStatus> =
            blockers.filter_map(|place| Some(self.progress.ending(place)?.step.status)).collect();
        match () {
            () if self.context.checked.chain.cancel.is_cancelled() => "cancelled",
            () if has_fault => "failed",
            () if statuses.is_empty() => "ok",
            () if self.budget.refusal().is_some() => "over_budget",
            () if statuses.contains(&StepStatus::Waiting) && !statuses.contains(&StepStatus::Failed) => "waiting",
            () => "failed",
        }
    }

    fn warn_of_older_tree(&self) {
        let ended = self.progress.endings();
        let is_older = |ended: &&Ended| match ended.calls().next() {
            Some(_) => ended.calls().any(|call| call.is_reused && self.context.earlier.saw_older_tree(&call.result.id)),
            None => {
                ended.step.status == StepStatus::Reused && self.context.earlier.applied_to_older_tree(&ended.step.step)
            }
        };
        let names: Vec<String> = ended.filter(is_older).map(|ended| format!("`{}`", ended.step.step)).collect();
        if !names.is_empty() {
            self.context.warn(format!(
                "the work tree has changed since these reused steps ran: {}; to run one again, give it `reuse = false`",
                excerpt(&names.join(", "), 2000)
            ));
        }
    }
}
