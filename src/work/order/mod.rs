//! A task's order, as it is sealed and read back.

mod amend;
pub(crate) mod closing;
pub(crate) mod make;
pub(crate) mod opened;
pub(crate) mod stated;
pub(crate) mod text;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use amend::AMENDMENT;
pub use amend::Amendment;
use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::{files, locks};
use crate::model::{Context, Error, Result};
use crate::spec::cli::{Access, Spec};
use crate::store::ledger::history::History;
pub(crate) use crate::store::records::ORDER;
use crate::store::records::{Record, SealedRecord};
use crate::store::{Among, Query, Store};
use crate::work::acceptance::{ACCEPTANCE, Acceptance};
use crate::work::checks::{Baseline, SealedProgram};
use crate::work::terms::SealedTerms;

/// The record that closes an order whose work is not wanted.
pub(crate) const DROP: &str = "drop";
/// The record of an agent's word that the work cannot be done by the terms. It holds that answer.
pub(crate) const BLOCKED: &str = "blocked";
/// The section of an order's record that lists the files of its tree.
pub(crate) const TREE_SECTION: &str = "tree";
/// The folder of the files that [`Store::lock_task`] locks.
const LOCKS: &str = ".orders";

/// What a task is to achieve, who is to do it, and how the work will be judged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(title = "cli-gateway order"))]
#[non_exhaustive]
pub struct Order {
    /// The task's id.
    pub task: String,
    /// What is to be achieved.
    pub goal: String,
    /// The CLIs that must do the work. If there is none, any call of the task may.
    pub delegates: Vec<Delegate>,
    /// How the work is judged, with all that was amended.
    #[serde(flatten)]
    pub terms: SealedTerms,
    /// How the checks went at the start. Null if it has none.
    #[serde(default)]
    pub baseline: Option<Baseline>,
    /// What was changed in its terms since it was made, oldest first.
    #[serde(default)]
    pub amendments: Vec<Amendment>,
    /// The root of the work tree in which the work is done.
    pub root: String,
    /// The folder in that tree in which the checks run.
    pub folder: String,
    /// If `root` is a worktree that was made for the task, the root of the tree that it was made from.
    pub origin: Option<String>,
    /// Names the state of the tree when the order was made.
    pub tree: String,
    /// Globs of each CLI's own state, which is no part of the work.
    pub own_files: BTreeMap<String, Vec<String>>,
    /// What deserves a look, such as a scope that matches nothing.
    pub warnings: Vec<String>,
    /// The record that holds it. It is null only inside that record.
    pub record: Option<SealedRecord>,
}

/// A CLI that an order gives work to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Delegate {
    /// Its registered name.
    pub name: String,
    /// What that name led to.
    pub program: SealedProgram,
    /// Whether `ask` can prompt it.
    pub takes_prompts: bool,
    /// The level that the printed `ask` gives it: `edit`, or `read` in a read-only order. Null if its spec lacks that.
    pub access: Option<Access>,
    /// The flags and subcommands of which one makes a `run-cli` a prompt. If there is none, any run is one.
    pub headless: Vec<String>,
    /// The flags and subcommands with which it does no work, such as `--version`.
    pub idle: Vec<String>,
}

impl Order {
    /// The level at which this CLI is asked, unless the caller names one. `None` if its spec lacks that.
    pub(crate) fn access_for(&self, spec: &Spec) -> Option<Access> {
        let needed = if self.terms.read_only { Access::Read } else { Access::Edit };
        spec.prompt.as_ref()?.access.get(needed).map(|_| needed)
    }

    /// The order among all of a task's records of that kind, with its amendments. It is an error if one was altered,
    /// or if there are several orders.
    pub(crate) fn among(records: &[Record], amendments: &[Record], history: &History) -> Result<Option<Self>> {
        match records {
            [] => Ok(None),
            [record] => {
                let order = Self { record: Some(SealedRecord::of(record)), ..history.verified_body(record)? };
                order.amended(amendments, history).map(Some)
            }
            several => {
                let ids: Vec<String> = several.iter().map(|record| record.log.id()).collect();
                Err(Error::invalid(format!("the task has {} orders, and may have one: {}", ids.len(), ids.join(", "))))
            }
        }
    }
}

impl Store {
    pub(crate) fn order_of(&self, task: &str) -> Result<Option<Order>> {
        Order::among(&self.records(task, Some(ORDER))?, &self.records(task, Some(AMENDMENT))?, &self.history(task)?)
    }

    /// An order that cannot be trusted gets the work rejected, and must not keep a call from being recorded.
    pub(crate) fn sound_order_of(&self, task: &str) -> Option<Order> {
        self.may_have_order(task).then(|| self.order_of(task).ok()?)?
    }

    /// The tasks whose work may yet be accepted, or is still to land.
    pub(crate) fn open_orders(&self) -> Result<Vec<String>> {
        let mut open = BTreeMap::new();
        for row in self.select_oldest_first(Query { among: Among::All, in_a_task: true, ..Query::default() })? {
            let (task, record) = (row.task.unwrap_or_default(), || Record::open(&self.path_of(&row.id)));
            match (row.record.as_deref(), open.get_mut(&task)) {
                (Some(ORDER), _) => {
                    let order = record().and_then(|record| record.body::<Order>()).ok();
                    let has_worktree = order.is_some_and(|it| it.origin.is_some() && Path::new(&it.root).exists());
                    open.insert(task, (true, has_worktree));
                }
                (Some(ACCEPTANCE), Some((is_open, _))) => {
                    *is_open = !record().and_then(|record| record.body::<Acceptance>()).is_ok_and(|it| it.accepted);
                }
                (None | Some(AMENDMENT), Some((is_open, _))) => *is_open = true,
                (Some(DROP), _) => drop(open.remove(&task)),
                _ => {}
            }
        }
        Ok(open
            .into_iter()
            .filter(|(_, (is_open, has_worktree))| *is_open || *has_worktree)
            .map(|(task, _)| task)
            .collect())
    }

    /// Whether an order was ever begun for the task here. It is far cheaper than looking for the order.
    pub(crate) fn may_have_order(&self, task: &str) -> bool {
        self.task_lock(task).exists()
    }

    pub(crate) fn is_dropped(&self, task: &str) -> Result<bool> {
        Ok(!self.records(task, Some(DROP))?.is_empty())
    }

    fn task_lock(&self, task: &str) -> PathBuf {
        self.dir.join(LOCKS).join(format!("{:.32}.lock", Digest::of(task.as_bytes()).sha256))
    }

    /// Keeps every other `order` and `accept` of the task out until the file is dropped.
    pub(crate) fn lock_task(&self, task: &str) -> Result<File> {
        let folder = self.dir.join(LOCKS);
        files::create_private_dir(&folder).at("create", &folder)?;
        let path = self.task_lock(task);
        let file = files::private().create(true).truncate(false).open(&path).at("open", &path)?;
        let advice = "another `order` or `accept` of this task is running; try again when it has ended";
        match locks::lock_within(&file, Duration::from_secs(60), advice) {
            // Should two orders then be written, `accept` rejects the task.
            Err(error) if locks::is_not_offered(&error) => Ok(file),
            locked => locked.map(|()| file).at("lock", &path),
        }
    }
}
