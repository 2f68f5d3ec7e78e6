//! Running a checked chain: each unit once all that it needs has ended.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Instant;

use super::graph::{Feeder, release};
use super::prepare::{Prepared, Spool};
use super::resume::{LastRun, last_run};
use super::{ChainResult, Checked, StepResult, StepStatus, pipeline};
use crate::base::clock::Moment;
use crate::base::digest::random_tag;
use crate::base::files::{copy_all, real_path};
use crate::call::{GatewayResult, Recording};
use crate::engine::{CallWatcher, Engine};
use crate::exec::sys;
use crate::log::ChainMark;
use crate::model::{Context, Result, Usage};
use crate::observe::Findings;
use crate::plan::DEFAULT_MAX_OUTPUT;
use crate::store::{Store, task};

/// Whoever follows a chain as it runs. Steps are known by their place in the file.
pub(crate) trait Watcher: Sync {
    fn began(&self, _task: &str) {}

    fn started(&self, _step: usize) {}

    fn progress(&self, _step: usize, _found: &Findings) {}

    fn ended(&self, _step: usize, _result: &StepResult) {}
}

pub(super) struct Unwatched;

impl Watcher for Unwatched {}

struct StepWatcher<'a>(&'a dyn Watcher, usize);

impl CallWatcher for StepWatcher<'_> {
    fn progress(&mut self, found: &Findings) {
        self.0.progress(self.1, found);
    }
}

pub(super) struct Run<'a> {
    pub(super) checked: &'a Checked<'a>,
    pub(super) store: Store,
    pub(super) task: String,
    /// What the marks of all its steps share.
    pub(super) mark: ChainMark,
    /// The chain's own stdin, unless no step reads it or a pipeline streams it.
    pub(super) stdin: Option<Spool>,
    earlier: LastRun,
    ended: Vec<OnceLock<StepResult>>,
    watcher: &'a dyn Watcher,
    streams: bool,
}

impl Checked<'_> {
    /// Whether the last step's output can go out while it runs: no gate has to see it first.
    pub(crate) fn can_stream(&self) -> bool {
        self.nodes.last().is_some_and(|last| {
            last.piped && last.output() == crate::log::Part::Stdout && !last.step.expect.reads_output()
        })
    }

    /// With `streams`, a final pipeline that runs writes to this process's stdout.
    pub(crate) fn run(&self, watcher: &dyn Watcher, streams: bool) -> Result<ChainResult> {
        let (chain, store, start) = (self.chain, self.gateway.store()?, Instant::now());
        let folder = real_path(Path::new(".")).doing(|| "find the working directory".into())?;
        let mut mark = ChainMark {
            file: chain.path.to_string_lossy().into(),
            folder: folder.to_string_lossy().into(),
            ..ChainMark::default()
        };
        let earlier = if chain.resume { last_run(&store, &mark)? } else { None };
        let earlier = earlier.unwrap_or_else(|| LastRun {
            run: format!("{}-{}", Moment::now().compact(), random_tag()),
            ..LastRun::default()
        });
        mark.run = earlier.run.clone();
        let stem = || {
            chain
                .file
                .task
                .clone()
                .unwrap_or_else(|| chain.path.file_stem().unwrap_or_default().to_string_lossy().into())
        };
        let task = chain.task.clone().or(earlier.task.clone()).unwrap_or_else(|| format!("{}-{}", stem(), mark.run));
        let (stdin, ended) = (self.spool_stdin(&store)?, self.nodes.iter().map(|_| OnceLock::new()).collect());
        let run = Run { checked: self, store, task, mark, stdin, earlier, ended, watcher, streams };
        watcher.began(&run.task);
        run.schedule()?;

        let success = (0..self.nodes.len()).all(|place| run.lets_others_run(place)) && !chain.cancel.is_cancelled();
        let steps: Vec<StepResult> = run.ended.into_iter().filter_map(OnceLock::into_inner).collect();
        let paid = steps.iter().filter(|step| step.status != StepStatus::Reused);
        Ok(ChainResult {
            task: run.task,
            formula: task::formula(steps.iter().filter_map(|step| Some(step.result.as_ref()?.element.as_str()))),
            success,
            duration_ms: start.elapsed().as_millis() as u64,
            usage: Usage::total(paid.filter_map(|step| step.result.as_ref()?.usage)),
            steps,
        })
    }

    /// Kept whole, so that several steps can read it and a resumed run can tell if it has changed.
    fn spool_stdin(&self, store: &Store) -> Result<Option<Spool>> {
        let readers: Vec<usize> =
            (0..self.nodes.len()).filter(|&place| self.nodes[place].from.contains(&Feeder::Stdin)).collect();
        let heads_a_pipe = |place: usize| self.nodes[place].from.len() == 1 && self.feeds_a_pipe(place);
        if readers.is_empty() || matches!(readers[..], [only] if heads_a_pipe(only)) {
            return Ok(None);
        }
        let fill = |out: &mut dyn io::Write| {
            let stop = sys::Stop::new()?;
            let stdin = io::BufReader::with_capacity(256 << 10, sys::OwnStdin::new(stop.clone()));
            let _listening = self.chain.cancel.listen(move |_| stop.set());
            match copy_all(stdin.take(DEFAULT_MAX_OUTPUT + 1), out) {
                Ok(..=DEFAULT_MAX_OUTPUT) => Ok(()),
                Ok(_) => Err(io::Error::other("the chain's stdin is larger than the limit of 4 GiB")),
                Err(_) if self.chain.cancel.is_cancelled() => Ok(()),
                Err(error) => Err(error),
            }
        };
        Spool::fill(store, fill).map(Some)
    }
}

impl Run<'_> {
    /// Of a step that another one needs, and that has therefore run.
    pub(super) fn result_of(&self, place: usize) -> &GatewayResult {
        self.ended[place].get().and_then(|step| step.result.as_ref()).expect("a unit starts after all that it needs")
    }

    fn lets_others_run(&self, place: usize) -> bool {
        match self.ended[place].get().map(|step| step.status) {
            Some(StepStatus::Ok | StepStatus::Reused) => true,
            Some(StepStatus::Failed) => self.checked.nodes[place].step.allow_failure,
            Some(StepStatus::Skipped) | None => false,
        }
    }

    fn end(&self, place: usize, status: StepStatus, reasons: Vec<String>, result: Option<GatewayResult>) {
        let step = StepResult { step: self.checked.nodes[place].id.clone(), status, reasons, result };
        self.watcher.ended(place, self.ended[place].get_or_init(|| step));
    }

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
                    let work = move || drop(sender.send((unit, self.run_unit(steps))));
                    match thread::Builder::new()
                        .spawn_scoped(scope, work)
                        .doing(|| "start a step; try fewer --jobs".into())
                    {
                        Ok(_) => running += 1,
                        Err(error) => fault = Some(error),
                    }
                }
                let Some((unit, outcome)) = (running > 0).then(|| ends.recv().ok()).flatten() else { break };
                running -= 1;
                fault = fault.take().or(outcome.err());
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

        steps.clone().for_each(|place| self.watcher.started(place));
        let cancel = &self.checked.chain.cancel;
        let calls = match (&stages[..], &self.checked.gateway.recorder) {
            ([_, _, ..], Some(recorder)) => {
                let plans: Vec<_> = stages.iter().map(|stage| &stage.plan).collect();
                pipeline::run(&self.store, recorder, &plans, self.streams && steps.end == self.ended.len(), cancel)?
            }
            _ => {
                let engine = Engine { store: &self.store, cancel, sole_call: false };
                vec![engine.call(&stages[0].plan, &mut StepWatcher(self.watcher, steps.start))?.recording]
            }
        };
        for (place, call) in steps.zip(calls) {
            let (result, reasons) = self.judge(place, &call)?;
            self.end(
                place,
                if reasons.is_empty() { StepStatus::Ok } else { StepStatus::Failed },
                reasons,
                Some(result),
            );
        }
        Ok(())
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
        (reasons.is_empty() && stage.plan.refusal.is_none()).then_some(result)
    }
}
