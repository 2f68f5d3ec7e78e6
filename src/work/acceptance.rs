//! How work was judged against its order, as it is sealed and read back.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::order::SealedRecord;
use crate::log::is_record_name;
use crate::model::{ChangeStatus, Result};
use crate::store::Store;
use crate::store::ledger::Entries;
use crate::store::records::Record;

pub(crate) const ACCEPTANCE: &str = "acceptance";

/// A task's work, held against its order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "cli-gateway acceptance")]
#[non_exhaustive]
pub struct Acceptance {
    /// The task's id.
    pub task: String,
    /// The checks were run, and no criterion failed.
    pub accepted: bool,
    /// No check was run and no record was written, so the work cannot be `accepted`.
    pub dry_run: bool,
    /// The id of the order's record. Null if the order cannot be used.
    pub order: Option<String>,
    /// The six criteria, in order.
    pub criteria: Vec<Criterion>,
    /// The files that changed since the order, by path.
    pub files: Vec<JudgedFile>,
    /// The calls that ran the order's checks for this acceptance.
    pub checks: Vec<CheckRun>,
    /// The changed files that the report does not name.
    pub unreported_files: Vec<String>,
    /// The files that the report seems to name as changed, and that are not.
    pub unchanged_files: Vec<String>,
    /// What deserves a look, and is no fault.
    pub warnings: Vec<String>,
    /// Names the state of the tree that was judged.
    pub tree: Option<String>,
    /// The root of the tree that the work was brought into, if it was.
    pub applied_to: Option<String>,
    /// The folder with a copy of each file that this replaced or deleted, if any.
    #[serde(default)]
    pub replaced_files: Option<String>,
    /// The branch that the work was committed to, if it was.
    #[serde(default)]
    pub branch: Option<String>,
    /// Names the kept tree that holds the work: the order's, with the changed files that are no by-products.
    #[serde(default)]
    pub kept_tree: Option<String>,
    /// Why accepted work could not land. It is then still in its worktree.
    pub apply_error: Option<String>,
    /// The record that holds it. It is null after a dry run, and inside that record.
    pub record: Option<SealedRecord>,
}

/// One thing that must hold for work to be accepted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Criterion {
    /// `order`, `delegates`, `authors`, `scope`, `checks` or `report`.
    pub name: String,
    /// Whether it holds. Null if it was not judged.
    pub ok: Option<bool>,
    /// What holds, or why it was not judged. If it fails, its first fault.
    pub summary: String,
    /// Each reason why it fails.
    pub faults: Vec<String>,
}

/// A file that changed since the order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct JudgedFile {
    /// From the work tree's root, with `/`.
    pub path: String,
    /// How it differs from the order's tree. A rename is a deletion and an addition. Null if it was changed back.
    pub status: Option<ChangeStatus>,
    /// The calls that are credited with changing it, oldest first.
    pub authors: Vec<Author>,
    /// Why it is no part of the work: `check`, `own_file`, `report` or `ignores_itself`.
    pub by_product: Option<String>,
    /// Why it stands in the way of acceptance.
    pub faults: Vec<String>,
}

/// A call during which a file changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Author {
    /// The call's id.
    pub call: String,
    /// Its element.
    pub cli: String,
}

/// One of an order's checks, as `accept` ran it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CheckRun {
    /// The command as the order has it.
    pub command: String,
    /// The id of its call. Null if it was not run.
    pub call: Option<String>,
    /// Why it did not pass.
    pub fault: Option<String>,
}

impl Acceptance {
    /// It is an error if the record was altered.
    pub(crate) fn read(record: &Record, entries: &Entries) -> Result<Self> {
        Ok(Self { record: Some(SealedRecord::of(record)), ..Store::body_by_seals(record, entries)? })
    }

    /// Whether a criterion fails. A dry run may be neither accepted nor rejected.
    pub fn rejected(&self) -> bool {
        self.criteria.iter().any(|criterion| criterion.ok == Some(false))
    }

    /// Each reason why the criterion of this name fails.
    pub(crate) fn faults(&self, name: &'static str) -> impl Iterator<Item = String> {
        let is_named = move |criterion: &&Criterion| criterion.name == name;
        self.criteria.iter().filter(is_named).flat_map(|criterion| criterion.faults.iter().cloned())
    }

    /// The ids of the calls that it rests on: those that changed its files, and its checks.
    pub(crate) fn calls(&self) -> BTreeSet<&str> {
        let authors = self.files.iter().flat_map(|file| &file.authors).map(|author| &author.call);
        let checks = self.checks.iter().flat_map(|check| &check.call);
        // An author may be the record of a patch that a chain applied.
        authors.chain(checks).map(String::as_str).filter(|id| !is_record_name(id)).collect()
    }
}

impl Criterion {
    /// `holds` says what is so if there are no faults.
    pub(crate) fn judged(name: &str, holds: impl Into<String>, faults: Vec<String>) -> Self {
        let summary = faults.first().cloned().unwrap_or_else(|| holds.into());
        Self { name: name.into(), ok: Some(faults.is_empty()), summary, faults }
    }

    pub(crate) fn not_judged(name: &str, why: &str) -> Self {
        Self { name: name.into(), ok: None, summary: why.into(), faults: Vec::new() }
    }
}

impl Store {
    /// The task's acceptances, oldest first. It is an error if one was altered.
    pub(crate) fn acceptances(&self, task: &str) -> Result<Vec<Acceptance>> {
        let (records, entries) = self.acceptance_records(task)?;
        records.iter().map(|record| Acceptance::read(record, &entries)).collect()
    }

    /// The records of the task's acceptances, oldest first, and their entries in the ledger.
    pub(crate) fn acceptance_records(&self, task: &str) -> Result<(Vec<Record>, Entries)> {
        let records = self.records(task, Some(ACCEPTANCE))?;
        let ids: BTreeSet<String> = records.iter().map(|record| record.log.id()).collect();
        let entries = if ids.is_empty() { Entries::new() } else { self.entered_seals(|id| ids.contains(id))? };
        Ok((records, entries))
    }
}
