//! A task's order, as it is sealed and read back.

pub(crate) mod drop;
pub(crate) mod make;
pub(crate) mod opened;
pub(crate) mod text;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::text::printable;
use crate::base::{files, locks};
use crate::model::{Context, Error, Result};
use crate::spec::cli::Access;
use crate::store::Store;
use crate::store::ledger;
use crate::store::ledger::Entries;
use crate::store::records::Record;

pub(crate) const ORDER: &str = "order";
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

impl Store {
    /// The task's order. It is an error if that was altered, or if the task has several.
    pub(crate) fn order_of(&self, task: &str) -> Result<Option<Order>> {
        self.read_order(&self.records(task, Some(ORDER))?)
    }

    /// The order among all of a task's records of that kind.
    pub(crate) fn read_order(&self, records: &[Record]) -> Result<Option<Order>> {
        match records {
            [] => Ok(None),
            [record] => Ok(Some(Order { record: Some(SealedRecord::of(record)), ..self.vouched_body(record)? })),
            several => {
                let ids: Vec<String> = several.iter().map(|record| record.log.id()).collect();
                Err(Error::invalid(format!("the task has {} orders, and may have one: {}", ids.len(), ids.join(", "))))
            }
        }
    }

    /// What a record says, if it matches both its own seal and the ledger's.
    pub(crate) fn vouched_body<T: DeserializeOwned>(&self, record: &Record) -> Result<T> {
        let id = record.log.id();
        Self::body_by_seals(record, &self.entered_seals(|entered| entered == id)?)
    }

    /// The first entry that the ledger has for each wanted id.
    pub(crate) fn entered_seals(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Entries> {
        ledger::first_entries(&self.dir, is_wanted).at("read", &self.dir.join(ledger::FILE))
    }

    /// As [`Self::vouched_body`], for many records with one reading of the ledger.
    pub(crate) fn body_by_seals<T: DeserializeOwned>(record: &Record, seals: &Entries) -> Result<T> {
        let (body, entered) = (record.body()?, seals.get(&record.log.id()).map(|entry| &entry.seal));
        let fault = match entered {
            None => "the ledger does not have it",
            entered if entered != record.log.seal.as_ref() => "altered: its seal is not the one in the ledger",
            Some(_) => return Ok(body),
        };
        Err(Error::invalid(format!("cannot use the record {}: {fault}", record.log.path.display())))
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
