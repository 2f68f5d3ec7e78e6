//! Following a chain while it runs.

use super::{PlannedStep, StepResult};
use crate::engine::{CallWatcher, Progress};
use crate::observe::Event;

/// Is told what a chain does, as it happens. Every method is optional, and `()` ignores it all.
///
/// Steps run side by side, so the methods are called from several threads. The stages of a pipeline run in other
/// processes, and give neither progress nor events.
pub trait ChainWatcher: Sync {
    /// The run has begun, under this task id.
    fn began(&self, _task: &str) {}

    /// The chain reads this process's stdin, which has given nothing for some seconds. It may come before
    /// [`Self::began`].
    fn waiting_for_stdin(&self) {}

    /// A step's call is starting.
    fn started(&self, _step: &PlannedStep) {}

    /// An observed step has printed more.
    fn progress(&self, _step: &PlannedStep, _progress: &Progress<'_>) {}

    /// Whether [`Self::event`] is to be called. It takes time to build the events.
    fn wants_events(&self) -> bool {
        false
    }

    /// The next event of an observed step.
    fn event(&self, _step: &PlannedStep, _event: &Event) {}

    /// A step has passed or failed, or was skipped or reused.
    fn ended(&self, _step: &PlannedStep, _result: &StepResult) {}
}

impl ChainWatcher for () {}

/// Passes what one step's call does on to the chain's watcher.
pub(super) struct StepWatcher<'a> {
    pub(super) chain: &'a dyn ChainWatcher,
    pub(super) step: &'a PlannedStep,
}

impl CallWatcher for StepWatcher<'_> {
    fn progress(&mut self, progress: &Progress<'_>) {
        self.chain.progress(self.step, progress);
    }

    fn wants_events(&self) -> bool {
        self.chain.wants_events()
    }

    fn event(&mut self, event: &Event) {
        self.chain.event(self.step, event);
    }
}
