//! Running a checked chain: doing what the scheduler says, and telling it what came of that.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc;
use std::time::Instant;
use std::{io, thread};

use super::Run;
use super::context::RunContext;
use crate::chain::scheduler::{Action, Ending, Event, Instance, Scheduler, Shape};
use crate::chain::{ChainResult, ChainWatcher, Checked};
use crate::exec::Cancel;
use crate::model::{Error, Result, Setting};
use crate::store::Store;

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
        let start = Instant::now();
        let recordings = self.chain.substitutes.load(&store)?;
        let (context, lock, pricer) = RunContext::claim(self, store, watcher)?;
        let run = Run::begin(&context, lock, pricer, recordings, streams)?;
        watcher.began(&context.task);
        run.warn_of_unknown_costs();
        let fault = run.budget.within_time(&context.cancel, || run.drive()).err();
        run.finish(fault, start.elapsed())
    }

    fn shapes(&self) -> Vec<Shape> {
        let shape = |unit: &crate::chain::check::graph::Unit| {
            let node = &self.nodes[unit.steps.start];
            Shape { needs: unit.needs.clone(), tries: node.tries(), pick: node.step.pick }
        };
        self.units.iter().map(shape).collect()
    }
}

impl Run<'_> {
    /// Gives the first fault of the gateway's own, once all that was running has ended.
    fn drive(&self) -> Result<()> {
        let mut scheduler = Scheduler::new(self.context.checked.shapes(), self.context.checked.chain.jobs);
        let mut actions = VecDeque::from(scheduler.on(Event::Begin));
        let (mut running, mut fault) = (BTreeMap::new(), None);
        let (sender, ends) = mpsc::channel();
        thread::scope(|scope| {
            loop {
                let event = match actions.pop_front() {
                    Some(Action::Run(instance)) => {
                        let (cancel, listening) = self.context.cancel.child();
                        running.insert(instance, (cancel.clone(), listening));
                        let own_sender = sender.clone();
                        let work = move || drop(own_sender.send((instance, self.run_caught(instance, &cancel))));
                        if let Err(error) = thread::Builder::new().spawn_scoped(scope, work) {
                            let _ = sender
                                .send((instance, Err(Error::io("start a step", error).with_setting(Setting::Jobs))));
                        }
                        continue;
                    }
                    Some(Action::Cancel(instance)) => {
                        running.get(&instance).into_iter().for_each(|(cancel, _)| cancel.cancel());
                        continue;
                    }
                    Some(Action::Open(unit)) if fault.is_some() || self.context.cancel.is_cancelled() => {
                        self.skip(unit, None)
                    }
                    Some(Action::Open(unit)) => {
                        self.open(unit).unwrap_or_else(|error| self.fail(unit, fault.get_or_insert(error)))
                    }
                    Some(Action::Close { unit, picked }) => self.close(unit, picked),
                    Some(Action::Skip { unit, needed }) => self.skip(unit, needed),
                    None => {
                        let Some((instance, ending)) = (!running.is_empty()).then(|| ends.recv().ok()).flatten() else {
                            break;
                        };
                        running.remove(&instance);
                        let ending = ending.unwrap_or_else(|error| {
                            self.note_fault(instance, &error);
                            fault.get_or_insert(error);
                            Ending::CutShort
                        });
                        Event::Ended(instance, ending)
                    }
                };
                if fault.is_some() || self.context.cancel.is_cancelled() {
                    actions.extend(scheduler.on(Event::Stop));
                }
                actions.extend(scheduler.on(event));
            }
        });
        fault.map_or(Ok(()), Err)
    }

    /// The scheduler waits to hear from each worker, so a panic must reach it too.
    fn run_caught(&self, instance: Instance, cancel: &Cancel) -> Result<Ending> {
        let steps = self.context.checked.units[instance.unit].steps.clone();
        let action = format!("run the step `{}`", self.context.checked.nodes[steps.start].id);
        let work =
            || if steps.len() > 1 { self.run_pipeline(steps) } else { self.run_try(steps.start, instance, cancel) };
        panic::catch_unwind(AssertUnwindSafe(work))
            .unwrap_or_else(|_| Err(Error::io(action, io::Error::other("its thread panicked"))))
    }
}
