//! `prune`: removing old logs.

use std::path::PathBuf;
use std::time::Duration;

use super::Gateway;
use crate::model::{Error, Result, Setting};
use crate::store::{Among, Query};
use crate::workspace::{copy, trees};

/// What [`Gateway::prune`] may remove. It needs an age, a size or both.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PruneRequest {
    older_than: Option<Duration>,
    max_size: Option<u64>,
    dry_run: bool,
}

impl PruneRequest {
    /// A request that allows nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Removes the calls that started longer ago than this.
    pub fn older_than(self, age: Duration) -> Self {
        Self { older_than: Some(age), ..self }
    }

    /// Removes the oldest calls until the rest take at most this many bytes.
    pub fn max_size(self, bytes: u64) -> Self {
        Self { max_size: Some(bytes), ..self }
    }

    /// With `true`, only says what would be removed.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }
}

/// What [`Gateway::prune`] removed, or would remove.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pruned {
    /// The logs, oldest first. Their events and spools go with them.
    pub logs: Vec<PathBuf>,
    /// The records that went with their tasks.
    pub records: Vec<PathBuf>,
    /// The tasks that were left alone, because their orders are open.
    pub spared: Vec<String>,
    /// The size of all those files and, unless it is a dry run, of the kept trees that went with them.
    pub bytes: u64,
}

impl Gateway {
    /// Removes old logs, and tells the ledger. It spares running calls and chains, and every file that is not the gateway's.
    ///
    /// # Errors
    /// [`Error::Usage`] if the request has no limit, and [`Error::Io`] if the folder cannot be changed.
    pub fn prune(&self, request: &PruneRequest) -> Result<Pruned> {
        if request.older_than.is_none() && request.max_size.is_none() {
            return Err(Error::usage("nothing was removed; say what may go").with_setting(Setting::PruneLimit));
        }
        let store = self.store()?;
        let spared = store.open_orders()?;
        let plan = || store.removals(request.older_than, request.max_size, &spared.iter().cloned().collect());
        let mut freed = 0;
        let removals = if request.dry_run {
            plan()?
        } else if !store.is_in_use() {
            // This still reports a folder that cannot be listed.
            plan().map(|_| Vec::new())?
        } else {
            let _turn = store.take_turn_to_prune()?;
            let removed = store.remove(plan()?)?;
            let tasks = || {
                Ok(store
                    .select(&Query { among: Among::All, ..Query::default() })?
                    .into_iter()
                    .filter_map(|row| row.task)
                    .collect())
            };
            freed = trees::prune(&store.dir, &self.environment().variables, request.older_than, tasks)?;
            freed += copy::prune(request.older_than.unwrap_or_default());
            removed
        };
        let files = |records: bool| {
            let chosen = removals.iter().filter(|removal| removal.is_record() == records);
            chosen.filter_map(|removal| removal.files.last().cloned()).collect()
        };
        Ok(Pruned {
            logs: files(false),
            records: files(true),
            spared: spared.clone(),
            bytes: removals.iter().map(|removal| removal.bytes).sum::<u64>() + freed,
        })
    }
}
