//! Following a chain while it runs.

use super::{PlannedStep, StepResult};
use crate::call::GatewayResult;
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
    fn started(&self, _call: &StepCall<'_>) {}

    /// An observed step has printed more.
    fn progress(&self, _call: &StepCall<'_>, _progress: &Progress<'_>) {}

    /// Whether [`Self::event`] is to be called. It takes time to build the events.
    fn wants_events(&self) -> bool {
        false
    }

    /// The next event of an observed step.
    fn event(&self, _call: &StepCall<'_>, _event: &Event) {}

    /// A call has ended and been judged. `reasons` says why it did not pass, and is empty if it did.
    fn call_ended(&self, _call: &StepCall<'_>, _result: &GatewayResult, _reasons: &[String]) {}

    /// A step asks to be approved. With `None`, the run stops there and waits for a resume that approves it.
    fn approve(&self, _request: &ApprovalRequest<'_>) -> Option<bool> {
        None
    }

    /// Something deserves a look. The run's result has it too.
    fn warning(&self, _text: &str) {}

    /// A step has passed or failed, or was skipped or reused.
    fn ended(&self, _step: &PlannedStep, _result: &StepResult) {}
}

impl ChainWatcher for () {}

/// Which of a step's calls one is.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct StepCall<'a> {
    /// The step.
    pub step: &'a PlannedStep,
    /// The command line, cut short if it is long.
    pub command: &'a str,
    /// Its item's place in the `for_each` list, from 0.
    pub item: Option<usize>,
    /// Its try, from 1, if the step has several.
    pub attempt: Option<u32>,
    /// Whether it is the step's `expect.check`.
    pub is_check: bool,
}

/// `fix`, `review[2]` or `fix try 2 check`.
impl std::fmt::Display for StepCall<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&crate::log::call_label(&self.step.step, self.item, self.attempt, self.is_check))
    }
}

/// What a step is about to do.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ApprovalRequest<'a> {
    /// The step.
    pub step: &'a PlannedStep,
    /// Its command lines and prompts, one entry for each item.
    pub actions: &'a [String],
    /// The patch that it will apply, or else that of the steps that it needs.
    pub patch: &'a str,
}

/// Passes what one step's call does on to the chain's watcher.
pub(super) struct StepWatcher<'a> {
    pub(super) chain: &'a dyn ChainWatcher,
    pub(super) call: &'a StepCall<'a>,
}

impl CallWatcher for StepWatcher<'_> {
    fn progress(&mut self, progress: &Progress<'_>) {
        self.chain.progress(self.call, progress);
    }

    fn wants_events(&self) -> bool {
        self.chain.wants_events()
    }

    fn event(&mut self, event: &Event) {
        self.chain.event(self.call, event);
    }
}
