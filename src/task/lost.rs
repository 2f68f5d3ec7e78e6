//! Logs that the ledger entered, and that the folder no longer has as they were.

use std::collections::HashMap;

use crate::log::Log;
use crate::model::Result;
use crate::store::ledger::{Entry, Since};
use crate::store::{Among, Query, Store};

/// It names no task, so that the list of tasks says it once.
const LEDGER_ALTERED: &str = "the ledger was altered after an acceptance, so later work may be hidden; \
                              `cli-gateway verify --all` names the line";

impl Store {
    /// Why the folder does not have the log that the ledger entered. It reads the whole log.
    pub(crate) fn fault_of_entry(&self, Entry { id, seal, .. }: &Entry) -> Option<&'static str> {
        let path = self.path_of(id);
        if !path.exists() {
            return Some("missing from the log folder");
        }
        let is_intact = matches!(Log::open(&path).and_then(|log| log.fault_against(seal)), Ok(None));
        (!is_intact).then_some("altered")
    }
}

/// The logs after an acceptance that cannot be found or read. The ledger does not say which task a log had, so each may
/// have been any task's. Seals are not checked, since every view of a task would then read all later logs.
pub(crate) struct LostLogs {
    /// The line in the ledger of each acceptance that was asked about, by its id.
    acceptances: HashMap<String, usize>,
    /// The lines of the lost logs, in order.
    lost: Vec<usize>,
    /// The last line at which the ledger's chain breaks. A log may have been taken out there, with its entry.
    last_break: Option<usize>,
}

impl LostLogs {
    /// A pruned log is lost too. `prune` takes the oldest first, so a later log that went first may have been backdated.
    pub(crate) fn find(store: &Store, is_acceptance: impl Fn(&str) -> bool) -> Result<Self> {
        // Without the ledger no acceptance is trusted, which the task then says.
        let since = Since::read(&store.dir, &is_acceptance).unwrap_or_default();
        let mut acceptances = HashMap::new();
        for entry in since.entries.iter().filter(|entry| is_acceptance(&entry.id)) {
            acceptances.entry(entry.id.clone()).or_insert(entry.line);
        }
        let mut later: HashMap<&String, usize> =
            since.entries.iter().skip(1).map(|entry| (&entry.id, entry.line)).collect();
        if !later.is_empty() {
            // The index spares opening every log.
            for row in store.select(&Query { among: Among::All, ..Query::default() })? {
                later.remove(&row.id);
            }
        }
        later.retain(|id, _| store.open_listed(id).is_none());
        let mut lost: Vec<usize> = later.into_values().collect();
        lost.sort_unstable();
        Ok(Self { acceptances, lost, last_break: since.breaks.last().copied() })
    }

    /// How many were sealed after this acceptance.
    pub(crate) fn after(&self, acceptance: &str) -> usize {
        let Some(line) = self.acceptances.get(acceptance) else { return 0 };
        self.lost.len() - self.lost.partition_point(|lost| lost <= line)
    }

    /// The warning if the ledger was altered after this acceptance.
    pub(crate) fn ledger_warning(&self, acceptance: &str) -> Option<String> {
        (self.last_break? > *self.acceptances.get(acceptance)?).then(|| LEDGER_ALTERED.into())
    }
}
