//! Ordering, judging and landing work.

use super::Gateway;
use crate::model::Result;
use crate::plan::Environment;
use crate::ticket::{DoRequest, Done};
use crate::work::Desk;
use crate::work::accept::request::AcceptRequest;
use crate::work::acceptance::Acceptance;
use crate::work::change::JudgeRequest;
use crate::work::order::Order;
use crate::work::order::closing::DroppedOrder;
use crate::work::order::make::OrderRequest;
use crate::work::order::opened::folder_in_worktree;
use crate::work::terms::project::Initialized;

impl Gateway {
    /// Seals an order for a task, with the tree as it stands. [`Gateway::accept`](crate::Gateway::accept) holds the work against it.
    ///
    /// # Errors
    /// [`Error::Usage`](crate::Error::Usage) if the task has an order, the folder is in no git work tree, a glob is malformed, or a delegate
    /// or a check cannot be found. Nothing is then left behind.
    pub fn order(&self, request: &OrderRequest) -> Result<Order> {
        self.desk()?.order(request)
    }

    /// Seals new terms over the start of a task's order. Of the request, only the task and the terms count.
    /// Protected files, allowed files and known failures are added, and other terms are replaced.
    ///
    /// # Errors
    /// [`Error::Usage`](crate::Error::Usage) if the task has no open order, or a call of it is running.
    pub fn amend_order(&self, request: &OrderRequest) -> Result<Order> {
        self.desk()?.amend_order(request)
    }

    /// Judges a change by its files and its tests, whoever made it, and seals the outcome as a record.
    /// Nothing is written in the tree.
    ///
    /// # Errors
    /// [`Error::Usage`](crate::Error::Usage) if there is no check that can run, or the terms are faulty. A rejection is no error.
    pub fn judge(&self, request: &JudgeRequest) -> Result<Acceptance> {
        self.desk()?.judge_change(request)
    }

    /// Writes `.cli-gateway.toml` for the project in the working directory, unless it has one.
    ///
    /// # Errors
    /// [`Error::Usage`](crate::Error::Usage) if that is in no git work tree, or the file is there and is faulty.
    pub fn init(&self) -> Result<Initialized> {
        self.desk()?.init()
    }

    /// The order of a task, if it has one.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if its record was altered, or the task has several.
    pub fn order_of(&self, task: &str) -> Result<Option<Order>> {
        self.store()?.order_of(task)
    }

    /// Closes a task's order, and removes its worktree. Whatever only the worktree had is saved.
    ///
    /// # Errors
    /// [`Error::Usage`](crate::Error::Usage) if the task has no order, or a call of it is running.
    pub fn drop_order(&self, task: &str) -> Result<DroppedOrder> {
        self.desk()?.drop_order(task)
    }

    /// Holds a task's work against its order, and seals the outcome as a record. Work that has left its worktree is not
    /// judged again: its acceptance is given as it was sealed.
    ///
    /// # Errors
    /// [`Error::Usage`](crate::Error::Usage) if the task has no order, its tree is gone, or the report cannot be read. A rejection is no error.
    pub fn accept(&self, request: &AcceptRequest) -> Result<Acceptance> {
        self.desk()?.accept(request)
    }

    /// The order of this task, or else of the one that the caller runs inside.
    pub(crate) fn order_in_force(&self, task: Option<&String>) -> Option<Order> {
        self.store().ok()?.sound_order_of(&task.cloned().or_else(|| self.environment().task())?)
    }

    /// Orders the work, has an agent do it in a worktree, judges it, sends it back if need be, and lands it.
    /// With the task id of an earlier request, it goes on where that stopped.
    ///
    /// # Errors
    /// [`Error::Usage`](crate::Error::Usage) as for [`Self::order`], or if there is no check. A rejection is no error.
    pub fn do_task(&self, request: &DoRequest) -> Result<Done> {
        self.desk()?.carry_out(request)
    }

    /// The caller, moved to the task's worktree if its order has one.
    pub(crate) fn caller_in_task(&self, task: Option<&String>, is_prompt: bool) -> Result<Environment> {
        let caller = self.environment();
        let Some(task) = task.cloned().or_else(|| caller.task()) else { return Ok(caller) };
        let folder = folder_in_worktree(&self.store()?, &task, caller.folder.as_deref(), is_prompt)?;
        Ok(caller.moved_to(folder))
    }

    pub(crate) fn desk(&self) -> Result<Desk> {
        Ok(Desk { store: self.store()?, registry: self.registry.clone(), caller: self.environment() })
    }
}
