//! Which of a task's acceptances counts, and which calls came after it.
//!
//! A clock can be wrong and a ledger can be edited, so work stands as accepted only if both say so.

use crate::model::Result;
use crate::store::Store;
use crate::store::ledger::Entries;
use crate::store::records::Record;
use crate::work::acceptance::Acceptance;

pub(crate) struct LatestAcceptance {
    pub(crate) acceptance: Acceptance,
    /// When it was written, in microseconds since the epoch.
    written: i64,
    line: Option<usize>,
}

impl LatestAcceptance {
    /// `records` come oldest first by the clock. It is an error if any was altered.
    pub(crate) fn among(records: &[Record], entries: &Entries) -> Result<Option<Self>> {
        Ok(Self::last_of(Self::read_all(records, entries)?, |acceptance| acceptance.accepted))
    }

    fn read_all(records: &[Record], entries: &Entries) -> Result<Vec<Self>> {
        let read = |record| {
            let acceptance = Acceptance::read(record, entries)?;
            let line = entries.get(&record.log.id()).map(|entry| entry.line);
            Ok(Self { acceptance, written: record.log.header.started.micros(), line })
        };
        records.iter().map(read).collect()
    }

    /// The last by the clock if that one does not pass, and otherwise the last in the ledger.
    fn last_of(mut all: Vec<Self>, passes: impl Fn(&Acceptance) -> bool) -> Option<Self> {
        if all.last().is_some_and(|by_clock| passes(&by_clock.acceptance)) {
            all.sort_by_key(|each| each.line);
        }
        all.pop()
    }

    /// Whether it was written before this call ended. Its own checks do not count.
    pub(crate) fn precedes(&self, call: &str, ended: i64, entries: &Entries) -> bool {
        let is_check = || self.acceptance.checks.iter().any(|check| check.call.as_deref() == Some(call));
        let is_later_in_ledger = match entries.get(call) {
            Some(entry) => Some(entry.line) > self.line,
            // The ledger cannot place a call that was never sealed, but an acceptance warns of each one that it saw.
            None => !self.acceptance.warnings.iter().any(|warning| warning.starts_with(call)),
        };
        (ended > self.written || is_later_in_ledger) && !is_check()
    }
}

impl Store {
    /// Why checks failed when `accept` last ran on this tree. It is an error if any acceptance was altered.
    pub(crate) fn failed_checks(&self, task: &str, tree: Option<&str>) -> Result<Vec<String>> {
        let (records, entries) = self.acceptance_records(task)?;
        let mut all = LatestAcceptance::read_all(&records, &entries)?;
        all.retain(|each| each.acceptance.tree.as_deref() == tree);
        let latest = LatestAcceptance::last_of(all, |acceptance| acceptance.faults("checks").next().is_none());
        Ok(latest.iter().flat_map(|latest| latest.acceptance.faults("checks")).collect())
    }
}
