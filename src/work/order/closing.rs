//! `order --drop`: closing an order whose work is not wanted.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::opened::Ordered;
use crate::base::temporary::Temporary;
use crate::log::is_running;
use crate::model::{Context, Error, Result};
use crate::store::{Query, Store};
use crate::work::Desk;
use crate::work::accept::order_record;
use crate::work::checks::runners::Runners;
use crate::work::order::DROP;
use crate::workspace::copy::is_cache_file;
use crate::workspace::trees::TreeId;
use crate::workspace::{TreePath, TreeState, worktree};

/// An order that was closed by [`Gateway::drop_order`](crate::Gateway::drop_order).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct DroppedOrder {
    /// The task's id.
    pub task: String,
    /// What was saved from its worktree and where, and what has changed in the repository since the order.
    pub notes: Vec<String>,
}

/// What a drop's record says.
#[derive(Serialize, Deserialize)]
struct Body {
    task: String,
    notes: Vec<String>,
    /// The tests that were written for the order, if they were its purpose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tests: Option<TreeId>,
}

impl Ordered<'_> {
    /// Closes the order, and gives a folder with the test files that were added or changed in its worktree.
    /// They stay only among the kept trees, where another agent does not come across them.
    pub(crate) fn take_tests(&self) -> Result<Option<Temporary>> {
        let (task, trees) = (&self.order.task, self.origin()?.trees(&self.order.task)?);
        let id = match (self.store.records(task, Some(DROP))?.pop(), &self.start) {
            (None, Some(start)) => {
                let (start, runners) = (trees.load(&start.tree)?, Runners::load()?);
                let end = self.workspace_at(&self.order.root)?.read_tree(&trees, [])?;
                let globs = [runners.globs(|it| &it.tests)?, runners.globs(|it| &it.settings)?];
                let is_new = |it: &TreePath| {
                    start.files.get(it) != end.files.get(it)
                        && !is_cache_file(self.order.root.as_ref(), it, &start.files)
                };
                let tests = trees
                    .keep(&end)
                    .and(trees.keep(&end.only(|it| is_new(it) && globs.iter().any(|globs| globs.matches(it)))))?;
                self.store.write_record(
                    DROP,
                    task,
                    &Body { task: task.clone(), notes: Vec::new(), tests: Some(tests.clone()) },
                )?;
                self.remove_worktree(&end.files);
                Some(tests)
            }
            (record, _) => record.map(|record| record.body::<Body>()).transpose()?.and_then(|body| body.tests),
        };
        let Some(tests) = id.map(|id| trees.load(&id)).transpose()?.filter(|it| it.files.paths().next().is_some())
        else {
            return Ok(None);
        };
        let folder = Temporary::folder().doing(|| "make a temporary folder".into())?;
        trees.check_out(&tests, folder.path()).map(|()| Some(folder))
    }
}

impl Store {
    pub(super) fn refuse_while_running(&self, task: &str) -> Result<()> {
        let calls = self.select(&Query { task: Some(task), ..Query::default() })?;
        let running = calls.iter().find(|call| is_running(&self.path_of(&call.id)));
        running.map_or(Ok(()), |it| Err(Error::usage(format!("{} is still running; wait for it or cancel it", it.id))))
    }
}

impl Desk {
    pub(crate) fn drop_order(&self, task: &str) -> Result<DroppedOrder> {
        let store = self.store.clone();
        let record = order_record(&store, task)?;
        let _lock = store.lock_task(task)?;
        store.refuse_while_running(task)?;
        let ordered = Ordered::open(self, &store, &record)?;
        let mut dropped = DroppedOrder { task: task.into(), notes: worktree::clear_dead(&self.caller.variables) };
        let (mut known, has_worktree) = (TreeState::default(), ordered.order.origin.is_some());
        if let Some(start) = ordered.start.as_ref().filter(|_| has_worktree && Path::new(&ordered.order.root).exists())
        {
            let trees = ordered.workspace_at(&ordered.order.root)?.trees(task)?;
            // Where the start cannot be read, more files are saved than need be.
            known = trees.load(&start.tree).unwrap_or_default().files;
            let outside = ordered.changes_in_the_repository(&trees).and_then(|it| ordered.changes_outside(&trees, &it));
            dropped.notes.extend(outside.unwrap_or_else(|error| vec![error.to_string()]));
        }
        if !store.is_dropped(task)? && ordered.landed()?.is_none() {
            store.write_record(DROP, task, &dropped)?;
        }
        dropped.notes.extend(ordered.remove_worktree(&known));
        Ok(dropped)
    }
}
