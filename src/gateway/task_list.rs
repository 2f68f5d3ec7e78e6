//! `task` without an id.

use std::time::SystemTime;

use super::Gateway;
use crate::model::Result;
use crate::store::micros;
use crate::task::list::ListedTask;

impl Gateway {
    /// The tasks, with each task's outcome and what it has spent, which takes reading its logs. With
    /// `since`, only the tasks that have started a call since then; their older calls still count.
    ///
    /// # Errors
    /// If the folder cannot be listed.
    pub fn listed_tasks(&self, since: Option<SystemTime>) -> Result<Vec<ListedTask>> {
        self.store()?.listed_tasks(since.and_then(micros))
    }
}
