//! A task's order, as it is sealed and read back.

pub(crate) mod closing;
pub(crate) mod make;
pub(crate) mod opened;
pub(crate) mod text;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::text::printable;
use crate::base::{files, locks};
use crate::model::{Context, Error, Result};
use crate::spec::cli::Access;
use crate::store::ledger::history::History;
pub(crate) use crate::store::records::ORDER;
use crate::store::records::Record;
use crate::store::{Among, Query, Store};
use crate::work::acceptance::{ACCEPTANCE, Acceptance};
use crate::work::judge::Bounds;
use crate::workspace::Globs;

/// The record that closes an order whose work is not wanted.
pub(crate) const DROP: &str = "drop";
/// The section of an order's record that lists the files of its tree.
pub(crate) const TREE_SECTION: &str = "tree";
/// The folder of the files that [`Store::lock_task`] locks.
const LOCKS: &str = ".orders";

/// What a task is to achieve, who is to do it, and how the work will be judged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "cli-gateway order")]
#[non_exhaustive]
pub struct Order {
    /// The task's id.
    pub task: String,
    /// What is to be achieved.
    pub goal: String,
    /// The CLIs that must do the work. If there is none, any call of the task may.
    pub delegates: Vec<Delegate>,
    /// Globs of the files that may change. If there is none, any may.
    pub scope: Vec<String>,
    /// Globs of the files that must not change.
    pub protect: Vec<String>,
    /// The commands that must pass.
    pub checks: Vec<OrderCheck>,
    /// No file may change.
    pub read_only: bool,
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

/// The file that a command led to when the order was made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SealedProgram {
    /// The absolute path that is run.
    pub path: String,
    /// Where that leads, if it is a link or a shim.
    pub target: Option<String>,
}

impl std::fmt::Display for SealedProgram {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.target {
            Some(target) => write!(f, "{} -> {target}", self.path),
            None => f.write_str(&self.path),
        }
    }
}

/// A CLI that an order gives work to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

/// A command that must pass for the work to be accepted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct OrderCheck {
    /// The command as it was given.
    pub command: String,
    /// Its words.
    pub argv: Vec<String>,
    /// What its first word led to.
    pub program: SealedProgram,
    /// Whether it runs as a registered CLI, within that CLI's policy.
    pub registered: bool,
}

/// Where an order or an acceptance is on the record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SealedRecord {
    /// The record's file name.
    pub id: String,
    /// The SHA-256 that covers it.
    pub seal: String,
    /// When it was written, in RFC 3339.
    pub timestamp: String,
    /// The record's file.
    pub log_path: String,
}

impl SealedRecord {
    pub(crate) fn of(record: &Record) -> Self {
        let log = &record.log;
        Self {
            id: log.id(),
            seal: log.seal.clone().unwrap_or_default(),
            timestamp: log.header.started.rfc3339(),
            log_path: log.path.to_string_lossy().into_owned(),
        }
    }

    /// The line to keep: `cli-gateway: seal=... log=PATH`.
    pub fn receipt(&self) -> String {
        printable(&format!("cli-gateway: seal={:.16} log={}", self.seal, self.log_path))
    }
}

impl Order {
    pub(crate) fn bounds(&self) -> Result<Bounds> {
        let (scope, protect) = (Globs::new(&self.scope)?, Globs::new(&self.protect)?);
        Ok(Bounds { scope, protect, read_only: self.read_only, needs_work: true })
    }

    /// The order among all of a task's records of that kind. It is an error if it was altered, or if there are several.
    pub(crate) fn among(records: &[Record], history: &History) -> Result<Option<Self>> {
        match records {
            [] => Ok(None),
            [record] => Ok(Some(Self { record: Some(SealedRecord::of(record)), ..history.verified_body(record)? })),
            several => {
                let ids: Vec<String> = several.iter().map(|record| record.log.id()).collect();
                Err(Error::invalid(format!("the task has {} orders, and may have one: {}", ids.len(), ids.join(", "))))
            }
        }
    }
}

impl Store {
    pub(crate) fn order_of(&self, task: &str) -> Result<Option<Order>> {
        Order::among(&self.records(task, Some(ORDER))?, &self.history(task)?)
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
                (None, Some((is_open, _))) => *is_open = true,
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
