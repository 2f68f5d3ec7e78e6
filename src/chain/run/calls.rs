//! Making a step's call, or finding that an earlier run has made it.

use std::ops::Range;

use super::budget::spent_inside;
use super::item::{Item, Judged};
use super::prepare::{Prepared, Turn};
use super::steps::STOPPED;
use super::{Run, pipeline};
use crate::base::text::{excerpt, shell_quote};
use crate::call::Recording;
use crate::chain::StepCall;
use crate::chain::check::command::Command;
use crate::chain::scheduler::Ending;
use crate::chain::watcher::StepWatcher;
use crate::engine::{CallWatcher, Engine};
use crate::exec::Cancel;
use crate::model::{Context, Result};
use crate::workspace::Head;

impl Run<'_> {
    /// Every call outside a pipeline is made here.
    fn make_call(&self, prepared: &Prepared, cancel: &Cancel, watcher: &mut dyn CallWatcher) -> Result<Recording> {
        let engine =
            Engine { store: &self.context.store, caller: &self.context.checked.caller, cancel, sole_call: false };
        let finished = match &prepared.playback {
            Some(playback) => engine.play(&prepared.plan, playback, watcher)?,
            None => engine.call(&prepared.plan, watcher)?,
        };
        Ok(finished.recording)
    }

    /// Why no call may start now, if none may.
    pub(crate) fn refuse_call(&self, cancel: &Cancel) -> Option<String> {
        if cancel.is_cancelled() && self.budget.refusal().is_none() {
            Some(STOPPED.into())
        } else {
            self.budget.refuse_call()
        }
    }

    pub(crate) fn call(
        &self,
        place: usize,
        command: &Command<'_>,
        prepared: &Prepared,
        cancel: &Cancel,
    ) -> Result<Judged> {
        let recording = self.with_label(place, prepared, |call| {
            self.context.watcher.started(call);
            self.make_call(prepared, cancel, &mut StepWatcher { chain: self.context.watcher, call })
        })?;
        self.judge(place, command, prepared, &recording, false)
    }

    /// The key holds the ids of the calls that the step needs, so a step that reruns takes all that depends on it along.
    pub(crate) fn earlier_call(&self, place: usize, command: &Command<'_>, prepared: &Prepared) -> Option<Judged> {
        let node = &self.context.checked.nodes[place];
        let id = self
            .context
            .earlier
            .call(&node.id, &prepared.key)
            .filter(|_| node.step.reuse != Some(false) && prepared.plan.refusal.is_none())?;
        // What a test said of other files says nothing of these. An agent's work is among them, and was paid for.
        let is_stale =
            prepared.plan.prompt.is_none() && node.step.reuse.is_none() && self.context.earlier.saw_older_tree(id);
        let call = self.context.store.open_listed(id).filter(|call| matches!(call.log.damage(), Ok(None)))?;
        if is_stale || call.has_unreadable_answer() {
            return None;
        }
        prepared
            .has_setup_of(&call.log.header, &self.context.mark.folder)
            .then(|| self.judge(place, command, prepared, &call, true).ok())?
    }

    fn judge(
        &self,
        place: usize,
        command: &Command<'_>,
        prepared: &Prepared,
        call: &Recording,
        is_reused: bool,
    ) -> Result<Judged> {
        let result = call.result()?;
        let reasons = self.context.checked.gate(place, command, call, &result).at("read", call.path());
        let spend = self.pricer.spend(call)?;
        // A call that failed before it reached a model cost nothing.
        if spend.unpriced_calls > 0
            && spend.cost_usd.is_none()
            && (spend.output_tokens > Some(0) || result.verdict == crate::model::Verdict::Ok)
        {
            self.budget.note_unpriced(&result.element);
        }
        if !is_reused {
            self.budget.add(spend.with_gate(reasons.as_ref().is_ok_and(|reasons| !reasons.is_empty())));
            let (cli, id) = (&result.element, &result.id);
            if spend.unpriced_calls > 0 && !self.context.cancel.is_cancelled() && self.budget.must_warn_of(cli) {
                self.context.warn(format!("the cost budget misses what the call {id} cost, since it had no price"));
            }
            self.budget.note_outer_call(id);
            // Each search lists the log folder, so it waits for the run's end unless a budget needs it.
            if self.budget.limits_spending() {
                self.count_inner_calls();
            }
        }
        let reasons = reasons?;
        let header = &call.log.header;
        let heads =
            header.git_head.as_deref().map(Head::parse).zip(header.cwd.as_deref().map(|cwd| Head::of(cwd.as_ref())));
        let switched_to =
            heads.filter(|(then, now)| !is_reused && then.branch != now.branch).map(|(_, now)| now.name().into());
        Ok(Judged { result, mark: prepared.plan.chain.clone().unwrap_or_default(), reasons, is_reused, switched_to })
    }

    pub(crate) fn count_inner_calls(&self) {
        let inner = match spent_inside(&self.context.store, &self.pricer, self.budget.take_outer_calls()) {
            Ok(inner) => inner,
            Err(fault) => {
                return self.context.warn(format!("the total leaves out any calls that the steps made: {fault}"));
            }
        };
        for (id, spend) in inner {
            self.budget.add(spend);
            // No CLI has an empty name, so this is said once for all of them.
            if spend.unpriced_calls > 0 && !self.context.cancel.is_cancelled() && self.budget.must_warn_of("") {
                self.context.warn(format!("the cost budget misses what the call {id} cost, since it had no price"));
            }
        }
    }

    fn with_label<T>(&self, place: usize, prepared: &Prepared, work: impl FnOnce(&StepCall<'_>) -> T) -> T {
        let (plan, mark) = (&prepared.plan, prepared.plan.chain.clone().unwrap_or_default());
        let args = plan.args.iter().map(|arg| excerpt(&arg.to_string_lossy(), 200));
        let command = shell_quote(&[plan.element.clone()].into_iter().chain(args).collect::<Vec<_>>());
        work(&StepCall {
            step: &self.context.checked.outline[place],
            command: &command,
            item: mark.item,
            attempt: mark.attempt,
            is_check: mark.check,
        })
    }

    /// Tells the watcher how a call that was made has been judged.
    pub(crate) fn report(&self, place: usize, prepared: &Prepared, call: &Judged) {
        if !call.is_reused {
            self.with_label(place, prepared, |label| {
                self.context.watcher.call_ended(label, &call.result, &call.reasons)
            });
        }
    }

    /// The stages are reused all together or not at all.
    pub(crate) fn run_pipeline(&self, steps: Range<usize>) -> Result<Ending> {
        let command = |place: usize| &self.context.checked.nodes[place].commands[0];
        let mut stages: Vec<Prepared> = Vec::new();
        for place in steps.clone() {
            stages.push(self.prepare(
                place,
                &Item::default(),
                command(place),
                Turn { upstream: stages.last(), ..Turn::default() },
            )?);
        }
        let end = |place: usize, call: Judged| {
            let (has_passed, reasons) = (call.reasons.is_empty(), call.reasons.clone());
            *self.progress.item(place, 0) = Item {
                calls: vec![call],
                has_passed,
                is_finished: !self.context.cancel.is_cancelled(),
                reasons,
                ..Item::default()
            };
        };
        let reusable =
            |(place, stage)| self.earlier_call(place, command(place), stage).filter(|call| call.reasons.is_empty());
        let reused: Option<Vec<Judged>> = steps.clone().zip(&stages).map(reusable).collect();
        if let Some(calls) = reused.filter(|_| !stages[0].plan.reads_own_stdin()) {
            steps.zip(calls).for_each(|(place, call)| end(place, call));
            return Ok(Ending::Passed { size: 0 });
        }
        let (refusal, recorder) = (self.refuse_call(&self.context.cancel), self.context.checked.recorder);
        let (None, Some(recorder)) = (&refusal, recorder) else {
            steps.for_each(|place| self.progress.item(place, 0).reasons.extend(refusal.clone()));
            return Ok(Ending::CutShort);
        };

        steps
            .clone()
            .zip(&stages)
            .for_each(|(place, stage)| self.with_label(place, stage, |call| self.context.watcher.started(call)));
        let streams = self.streams && steps.end == self.context.checked.nodes.len();
        let calls = pipeline::run(
            &self.context.store,
            &self.lock,
            recorder,
            &stages,
            streams,
            &self.context.cancel,
            self.context.watcher,
        )?;
        // A fault in one stage does not keep the others from being judged.
        let mut outcome = Ok(());
        for ((place, stage), call) in steps.zip(&stages).zip(calls) {
            outcome = outcome.and(self.judge(place, command(place), stage, &call, false).and_then(|call| {
                self.report(place, stage, &call);
                end(place, call.clone());
                if call.reasons.is_empty() { Ok(()) } else { self.progress.record_failure(place, &[call]) }
            }));
        }
        // Each stage has its own result, which is all that a pipeline's closing looks at.
        outcome.map(|()| Ending::Passed { size: 0 })
    }
}
