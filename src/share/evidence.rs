//! Whether the logs of a task are still there, and still as they were sealed.

use std::collections::BTreeMap;

use crate::call::Recording;
use crate::log::Log;
use crate::model::Result;
use crate::store::{Store, ledger};
use crate::task::{Atom, Task};
use crate::work::acceptance::Acceptance;

/// `None` if the log was removed since the task was read.
pub(crate) fn open(store: &Store, atom: &Atom) -> Result<Option<Recording>> {
    match store.recipes.open(&atom.result.log_path) {
        Err(_) if !atom.result.log_path.exists() => Ok(None),
        opened => opened.map(Some),
    }
}

/// The ids of the calls that the acceptance or a chain's outcome rests on, and that the task no longer has.
pub(crate) fn missing(task: &Task) -> Vec<String> {
    let mut judged = task.acceptance.as_ref().map(Acceptance::calls).unwrap_or_default();
    // A step may have been reused from another task.
    let steps = task.runs.iter().flat_map(|run| &run.judgements).filter(|step| step.status != "reused");
    judged.extend(steps.filter_map(|step| step.call.as_deref()));
    let numbers = task.numbers();
    judged.into_iter().filter(|id| !numbers.contains_key(id)).map(String::from).collect()
}

/// The seals with which the folder's ledger entered the task's calls, by their ids.
pub(crate) struct EnteredSeals(BTreeMap<String, String>);

impl EnteredSeals {
    /// Faults of the ledger itself are for `verify --all`.
    pub(crate) fn read(store: &Store, task: &Task) -> Self {
        let numbers = task.numbers();
        Self(ledger::first_seals(&store.dir, |id| numbers.contains_key(id)).unwrap_or_default())
    }

    /// A log that was rewritten and sealed anew agrees with itself, but not with the ledger.
    pub(crate) fn fault(&self, log: &Log) -> Option<String> {
        let entered = self.0.get(&log.id())?;
        (log.seal.as_ref() != Some(entered)).then(|| format!("altered: it was sealed as {entered}"))
    }
}
