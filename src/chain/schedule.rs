//! Running a checked chain: each unit once all that it needs has ended.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Instant;

use super::graph::release;
use super::prepare::Prepared;
use super::run::Run;
use super::watcher::StepWatcher;
use super::{ChainResult, ChainWatcher, Checked, StepResult, StepStatus, pipeline};
use crate::call::{GatewayResult, Recording};
use crate::engine::Engine;
use crate::model::{Context, Error, Result, Setting, Usage};
use crate::store::{Store, task};

impl Checked<'_> {
    /// Whether the last step's output can go out while it runs: no gate has to see it first.
    pub(crate) fn can_stream(&self) -> bool {
        self.caller.shares_streams
            && self.nodes.last().is_some_and(|last| {
                last.piped && last.output() == crate::log::Part::Stdout && !last.step.expect.reads_output()
            })
    }

    /// With `streams`, a final pipeline that runs writes to this process's stdout.
    pub(crate) fn run(&self, store: Store, watcher: &dyn ChainWatcher, streams: bool) -> Result<ChainResult> {
        let (chain, start) = (self.chain, Instant::now());
        let run = Run::begin(self, store, watcher, streams)?;
        watcher.began(&run.task);
        let fault = run.schedule().err();

        let cancelled = chain.cancel.is_cancelled();
        let passed = fault.is_none() && !cancelled && (0..self.nodes.len()).all(|place| run.lets_others_run(place));
        let outcome = match (passed, cancelled) {
            (true, _) => "ok",
            (false, true) => "cancelled",
            (false, false) => "failed",
        };
        let recorded = run.record_outcome(outcome, fault.as_ref());
        let fault = fault.or(recorded.err());
        let steps: Vec<StepResult> = run.ended.into_iter().filter_map(OnceLock::into_inner).collect();
        let error = match fault {
            // An error would discard the results of the steps that have finished.
            Some(fault) if steps.iter().all(|step| step.result.is_none()) => return Err(fault),
            fault => fault.map(|fault| fault.to_string()),
        };
        let paid = steps.iter().filter(|step| step.status != StepStatus::Reused);
        Ok(ChainResult {
            task: run.task,
            formula: task::formula(steps.iter().filter_map(|step| Some(step.result.as_ref()?.element.as_str()))),
            success: passed && error.is_none(),
            error,
            duration_ms: start.elapsed().as_millis() as u64,
            usage: Usage::total(paid.filter_map(|step| step.result.as_ref()?.usage)),
            steps,
        })
    }
}

impl Run<'_> {
    fn schedule(&self) -> Result<()> {
        let units = &self.checked.units;
        let mut waiting: Vec<usize> = units.iter().map(|unit| unit.waits_for).collect();
        let mut ready: BTreeSet<usize> = (0..units.len()).filter(|&unit| waiting[unit] == 0).collect();
        let (mut running, mut fault) = (0, None);
        let (sender, ends) = mpsc::channel();
        thread::scope(|scope| {
            loop {
                while let Some(unit) = (running < self.checked.chain.jobs).then(|| ready.pop_first()).flatten() {
                    let steps = units[unit].steps.clone();
                    if let Some(why) = self.why_skipped(steps.clone(), fault.is_some()) {
                        steps.for_each(|place| self.end(place, StepStatus::Skipped, vec![why.clone()], None));
                        ready.extend(release(&units[unit], &mut waiting));
                        continue;
                    }
                    let sender = sender.clone();
                    let work = move || drop(sender.send((unit, self.run_unit_caught(steps))));
                    match thread::Builder::new().spawn_scoped(scope, work) {
                        Ok(_) => running += 1,
                        Err(error) => {
                            fault = Some(Error::io("start a step", error).with_setting(Setting::Jobs));
                            // It comes round again, and is skipped.
                            ready.insert(unit);
                        }
                    }
                }
                let Some((unit, outcome)) = (running > 0).then(|| ends.recv().ok()).flatten() else { break };
                running -= 1;
                if let Err(error) = outcome {
                    for place in units[unit].steps.clone().filter(|&place| self.ended[place].get().is_none()) {
                        self.end(place, StepStatus::Failed, vec![error.to_string()], None);
                    }
                    fault.get_or_insert(error);
                }
                ready.extend(release(&units[unit], &mut waiting));
            }
        });
        fault.map_or(Ok(()), Err)
    }

    fn why_skipped(&self, steps: Range<usize>, broken: bool) -> Option<String> {
        if broken || self.checked.chain.cancel.is_cancelled() {
            return Some("the chain was stopped".into());
        }
        let nodes = &self.checked.nodes;
        // A failure in any stage fails its whole pipeline.
        let pipeline_of = |place: usize| {
            let start = (0..=place).rfind(|&stage| !nodes[stage].piped).unwrap_or(0);
            start..(place + 1..nodes.len()).find(|&stage| !nodes[stage].piped).unwrap_or(nodes.len())
        };
        let mut needed = steps.flat_map(|place| nodes[place].needs()).flat_map(pipeline_of);
        needed
            .find(|&place| !self.lets_others_run(place))
            .map(|place| format!("it needs `{}`, which did not pass", nodes[place].id))
    }

    /// The scheduler waits to hear from each worker, so a panic must reach it too.
    fn run_unit_caught(&self, steps: Range<usize>) -> Result<()> {
        let action = format!("run the step `{}`", self.checked.nodes[steps.start].id);
        panic::catch_unwind(AssertUnwindSafe(|| self.run_unit(steps)))
            .unwrap_or_else(|_| Err(Error::io(action, io::Error::other("its thread panicked"))))
    }

    fn run_unit(&self, steps: Range<usize>) -> Result<()> {
        let mut stages: Vec<Prepared> = Vec::new();
        for place in steps.clone() {
            stages.push(self.prepare(place, stages.last())?);
        }
        let streams_stdin = stages[0].plan.reads_own_stdin();
        let reused =
            steps.clone().zip(&stages).map(|(place, stage)| self.reusable(place, stage).filter(|_| !streams_stdin));
        if let Some(results) = reused.collect::<Option<Vec<_>>>() {
            steps
                .zip(results)
                .for_each(|(place, result)| self.end(place, StepStatus::Reused, Vec::new(), Some(result)));
            return Ok(());
        }

        steps.clone().for_each(|place| self.watcher.started(&self.checked.outline[place]));
        let cancel = &self.checked.chain.cancel;
        let calls = match (&stages[..], self.checked.recorder) {
            ([_, _, ..], Some(recorder)) => {
                let plans: Vec<_> = stages.iter().map(|stage| &stage.plan).collect();
                pipeline::run(
                    &self.store,
                    &self.lock,
                    recorder,
                    &plans,
                    self.streams && steps.end == self.ended.len(),
                    cancel,
                    self.watcher,
                )?
            }
            _ => {
                let engine = Engine { store: &self.store, caller: &self.checked.caller, cancel, sole_call: false };
                let mut watcher = StepWatcher { chain: self.watcher, step: &self.checked.outline[steps.start] };
                vec![engine.call(&stages[0].plan, &mut watcher)?.recording]
            }
        };
        // A fault in one stage does not keep the others from being judged.
        let mut outcome = Ok(());
        for (place, call) in steps.zip(calls) {
            outcome = outcome.and(self.conclude(place, &call));
        }
        outcome
    }

    fn conclude(&self, place: usize, call: &Recording) -> Result<()> {
        let (result, reasons) = self.judge(place, call)?;
        if reasons.is_empty() {
            self.end(place, StepStatus::Ok, reasons, Some(result));
            return Ok(());
        }
        self.end(place, StepStatus::Failed, reasons, Some(result));
        self.record_failure(place)
    }

    fn judge(&self, place: usize, call: &Recording) -> Result<(GatewayResult, Vec<String>)> {
        let result = call.result()?;
        let reasons = self.checked.gate(place, call, &result).at("read", call.path())?;
        Ok((result, reasons))
    }

    /// The key holds the ids of the calls that the step needs, so a step that reruns takes all
    /// that depends on it along.
    fn reusable(&self, place: usize, stage: &Prepared) -> Option<GatewayResult> {
        let id = self.earlier.calls.get(&(self.checked.nodes[place].id.clone(), stage.key.clone()))?;
        let call = self.store.open_listed(id).filter(|call| matches!(call.log.damage(), Ok(None)))?;
        let (result, reasons) = self.judge(place, &call).ok()?;
        let same_setup = stage.has_setup_of(&call.log.header, &self.mark.folder);
        (reasons.is_empty() && same_setup && stage.plan.refusal.is_none()).then_some(result)
    }
}
