//! `chain`: checking and running one.

use std::io::{self, Write};

use super::Gateway;
use crate::chain::{Chain, ChainResult, ChainWatcher, Checked, PlannedStep, StepStatus};
use crate::log::Part;
use crate::model::Result;

/// A chain that has passed every check that can be made before a step runs. [`Gateway::prepare_chain`] gives one.
#[must_use]
pub struct PreparedChain<'a> {
    gateway: &'a Gateway,
    checked: Checked<'a>,
    streams: bool,
}

impl Gateway {
    /// Checks a chain, and runs it.
    ///
    /// # Errors
    /// As [`Self::prepare_chain`] and [`PreparedChain::run`].
    pub fn chain(&self, chain: &Chain) -> Result<ChainResult> {
        self.prepare_chain(chain)?.run(&())
    }

    /// Checks all that can be known before a step runs, and runs nothing.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid), with the file and line of the first fault.
    pub fn prepare_chain<'a>(&'a self, chain: &'a Chain) -> Result<PreparedChain<'a>> {
        let checked = chain.checked(
            &self.registry,
            self.recorder.as_deref(),
            self.caller_in_task(chain.task.as_ref(), false)?,
            chain.task.as_ref().and_then(|task| self.order_in_force(Some(task))),
        )?;
        Ok(PreparedChain { gateway: self, checked, streams: false })
    }
}

impl PreparedChain<'_> {
    /// The steps, in the order of the file.
    pub fn steps(&self) -> &[PlannedStep] {
        &self.checked.outline
    }

    /// Lets a final pipeline write to this process's stdout while it runs, unless a gate must see its output first.
    /// Gives whether it will.
    pub fn stream_to_stdout(&mut self) -> bool {
        self.streams = self.checked.can_stream();
        self.streams
    }

    /// Runs the steps.
    ///
    /// # Errors
    /// If a log cannot be written before any step has a result; a later fault is in [`ChainResult::error`].
    /// [`Error::Usage`](crate::Error::Usage) for a resume while the chain is running. A step that fails is no error.
    pub fn run(&self, watcher: &dyn ChainWatcher) -> Result<ChainResult> {
        self.checked.run(self.gateway.store()?, watcher, self.streams)
    }

    /// Writes the output of a run's last step, unless that was skipped or has already been streamed.
    ///
    /// # Errors
    /// If its log cannot be read, or `out` takes no more.
    pub fn write_output(&self, result: &ChainResult, out: &mut dyn Write) -> io::Result<()> {
        let last = result.steps.last().filter(|last| !self.streams || last.status == StepStatus::Reused);
        let Some((node, last)) = self.checked.nodes.last().zip(last) else { return Ok(()) };
        let store = self.gateway.store().map_err(io::Error::other)?;
        for id in &last.outputs {
            let call = store.recipes.open(&store.path_of(id)).map_err(io::Error::other)?;
            if node.output() == Part::Answer { call.print_answer(out) } else { call.write_part(Part::Stdout, out) }?;
        }
        Ok(())
    }
}
