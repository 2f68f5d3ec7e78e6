//! The folder of logs: look-up, listing, tasks, records, the ledger and pruning.

pub(crate) mod applied;
mod filter;
pub(crate) mod index;
pub(crate) mod judgements;
pub(crate) mod ledger;
mod lookup;
pub(crate) mod prune;
mod recorded_work;
pub(crate) mod recordings;
pub(crate) mod records;
pub(crate) mod runs;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub use filter::Filter;
pub(crate) use filter::{Chosen, micros};
pub(crate) use index::{Among, Query, Row, chain_key};

use crate::base::files;
use crate::base::text::printable;
use crate::call::{Recipes, Recording};
use crate::log::file_name_of;
use crate::model::{Context, Error, Result, Setting};
use crate::registry::Registry;

#[derive(Clone, Debug)]
pub(crate) struct Store {
    /// Absolute, so that a receipt holds wherever it is read.
    pub(crate) dir: PathBuf,
    pub(crate) recipes: Recipes,
    /// The logs came from another machine, so a path that they name means nothing here and is not followed.
    pub(crate) stands_alone: bool,
    /// A receipt counts only if its log is in this folder, since the caller could have written one elsewhere.
    pub(crate) own_logs_only: bool,
}

impl Store {
    pub(crate) fn new(dir: Option<&Path>, registry: &Registry) -> Result<Self> {
        let default = || Some(files::home()?.join(".cli-gateway").join("logs"));
        let dir = dir.map(Path::to_owned).or_else(|| files::env_path("CLI_GATEWAY_LOG_DIR")).or_else(default);
        let dir =
            dir.ok_or_else(|| Error::usage("there is no home folder for the logs").with_setting(Setting::LogDir))?;
        // cmd.exe, PowerShell and `--dir=~/x` leave the tilde alone.
        let dir = std::path::absolute(files::expand_home(&dir)).at("find the log folder", &dir)?;
        Ok(Self { dir, recipes: Recipes::new(registry), stands_alone: false, own_logs_only: false })
    }

    pub(crate) fn path_of(&self, id: &str) -> PathBuf {
        self.dir.join(file_name_of(id))
    }

    /// Newest first.
    pub(crate) fn select(&self, query: &Query<'_>) -> Result<Vec<Row>> {
        Ok(index::select(&self.dir, query)?.rows)
    }

    /// Oldest first.
    pub(crate) fn select_oldest_first(&self, query: Query<'_>) -> Result<Vec<Row>> {
        Ok(self.select(&query)?.into_iter().rev().collect())
    }

    /// The records that pass, oldest first, and the calls that pass, newest first. No call that is older than one of
    /// those records is missing, so an outcome is never shown without the calls that it speaks of.
    pub(crate) fn select_with_records(&self, query: Query<'_>) -> Result<(Vec<Row>, Vec<Row>)> {
        let found = index::select(&self.dir, &Query { among: Among::All, ..query })?;
        let (mut records, calls): (Vec<Row>, _) = found.rows.into_iter().partition(|row| row.record.is_some());
        records.reverse();
        // Listing the folder is most of the work. But a listing can miss a file that is made while it runs, and a
        // record that is new to the index may have been made then too.
        let may_have_missed = found.has_new_record && !records.is_empty();
        Ok((records, if may_have_missed { self.select(&query)? } else { calls }))
    }

    /// The ids of the calls that were made inside these, at any depth.
    pub(crate) fn calls_inside(&self, mut outer: Vec<String>) -> Result<Vec<String>> {
        if outer.is_empty() {
            return Ok(outer);
        }
        let mut children = HashMap::<String, Vec<String>>::new();
        for row in self.select(&Query { has_parent: true, ..Query::default() })? {
            children.entry(row.parent.unwrap_or_default()).or_default().push(row.id);
        }
        let mut inner = Vec::new();
        while let Some(id) = outer.pop() {
            let found = children.remove(&id).unwrap_or_default();
            inner.extend_from_slice(&found);
            outer.extend(found);
        }
        Ok(inner)
    }

    pub(crate) fn open(&self, call: impl AsRef<Path>) -> Result<Recording> {
        self.recipes.open(&self.find(call.as_ref())?)
    }

    /// Like [`Self::open`], where a record will not do.
    pub(crate) fn open_call(&self, call: impl AsRef<Path>) -> Result<Recording> {
        let opened = self.open(call)?;
        match &opened.log.header.record {
            Some(kind) => {
                Err(Error::usage(printable(&format!("{} is a record ({kind}), not a call", opened.log.id()))))
            }
            None => Ok(opened),
        }
    }

    /// For a total, which must not pass over a log unsaid. `None` if the log has gone since it was listed.
    pub(crate) fn read_listed<T>(&self, id: &str, read: impl FnOnce(Recording) -> Result<T>) -> Option<Result<T>> {
        let path = self.path_of(id);
        Some(self.recipes.open(&path).and_then(read)).filter(|outcome| outcome.is_ok() || path.exists())
    }

    /// `None` if the log has gone, or stopped being one, since it was listed.
    pub(crate) fn open_listed(&self, id: &str) -> Option<Recording> {
        self.recipes.open(&self.path_of(id)).ok()
    }
}
