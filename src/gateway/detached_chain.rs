//! `chain --detach`: starting a chain that outlives its caller.

use serde::Serialize;

use super::Gateway;
use super::call::confinement_warning;
use crate::chain::{Chain, ChainWatcher};
use crate::model::Result;

/// A chain that runs in another process. [`Gateway::detach_chain`] gives one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(title = "cli-gateway detached chain"))]
pub(crate) struct DetachedChain {
    /// The run's task id.
    pub task: String,
    /// On Windows, says so if the run could not leave a job object that its caller is in.
    pub warnings: Vec<String>,
}

impl Gateway {
    /// Checks a chain, and starts it in a process that outlives this one. [`Self::wait_for_task`] and
    /// [`Self::cancel_task`] take it from there. If a step reads stdin, all of that is read first, and the watcher
    /// hears only of that wait. Nobody can be asked for an approval, so a step that needs one waits.
    ///
    /// # Errors
    /// As [`Self::chain`], or if the gateway has no [`recorder`](Self::recorder), or that cannot start.
    pub(crate) fn detach_chain(&self, chain: &Chain, watcher: &dyn ChainWatcher) -> Result<DetachedChain> {
        let order = chain.task.as_ref().and_then(|task| self.order_in_force(Some(task)));
        let checked = chain.checked(&self.registry, self.recorder.as_deref(), self.environment(), order)?;
        let task = checked.detach(&self.store()?, &self.registry, watcher)?;
        Ok(DetachedChain { task, warnings: confinement_warning("chain").into_iter().collect() })
    }
}
