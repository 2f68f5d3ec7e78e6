//! Whether the logs of a task are still there, and still as they were sealed.

use crate::call::Recording;
use crate::model::Result;
use crate::store::Store;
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
    let mut judged = task.standing.acceptance.as_ref().map(Acceptance::calls).unwrap_or_default();
    // A step may have been reused from another task.
    let steps = task.runs.iter().flat_map(|run| &run.judgements).filter(|step| step.status != "reused");
    judged.extend(steps.filter_map(|step| step.call.as_deref()));
    let numbers = task.numbers();
    judged.into_iter().filter(|id| !numbers.contains_key(id)).map(String::from).collect()
}
