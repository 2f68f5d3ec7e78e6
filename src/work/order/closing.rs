//! `order --drop`: closing an order whose work is not wanted.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::opened::Ordered;
use crate::log::is_running;
use crate::model::{Error, Result};
use crate::store::{Query, Store};
use crate::work::Desk;
use crate::work::accept::order_record;
use crate::work::order::DROP;
use crate::workspace::{TreeState, worktree};

/// An order that was closed by [`Gateway::drop_order`](crate::Gateway::drop_order).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct DroppedOrder {
    /// The task's id.
    pub task: String,
    /// What was saved from its worktree and where, and what has changed in the repository since the order.
    pub notes: Vec<String>,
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
