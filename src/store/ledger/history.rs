//! What the ledger says of one task: which logs it has had, in which order, and whether they are still as they were.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use serde::de::DeserializeOwned;

use super::{FILE, GENESIS, LedgerKind, LedgerLine, owner_of};
use crate::log::{Log, is_record_name};
use crate::model::{Context, Error, Result, State};
use crate::store::records::Record;
use crate::store::{Among, Query, Store};

/// One log's lines, by their numbers from 1.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    /// An older ledger does not say when a log started.
    pub(crate) started: Option<usize>,
    pub(crate) sealed: Option<usize>,
    /// The first that was entered. A later line cannot replace it.
    pub(crate) seal: Option<String>,
    pub(crate) is_pruned: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    /// Every log that the ledger or the folder gives to the task, by id.
    pub(crate) entries: BTreeMap<String, Entry>,
    /// The last line that does not follow from the one before.
    last_break: Option<usize>,
    /// The logs that are gone, and whose older lines name no task.
    ownerless: Vec<(usize, String)>,
    pub(crate) head: Option<String>,
    /// Why the ledger could not be read.
    unread: Option<String>,
}

/// Why a task's record is not whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Damage {
    Missing { id: String },
    Altered { id: String, how: String },
    Ledger { line: usize },
    LedgerUnread { why: String },
}

impl Damage {
    pub(crate) fn id(&self) -> Option<&str> {
        match self {
            Self::Missing { id } | Self::Altered { id, .. } => Some(id),
            Self::Ledger { .. } | Self::LedgerUnread { .. } => None,
        }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing { id } => write!(f, "{id} is missing from the log folder"),
            Self::Altered { id, how } => write!(f, "{id} is {how}"),
            Self::Ledger { line } => write!(f, "the ledger was altered at line {line}"),
            Self::LedgerUnread { why } => f.write_str(why),
        }
    }
}

impl Store {
    pub(crate) fn history(&self, task: &str) -> Result<History> {
        let rows = self.select(&Query { among: Among::All, task: Some(task), ..Query::default() })?;
        Ok(self.histories(&[(task, rows.iter().map(|row| row.id.as_str()).collect())])?.remove(0))
    }

    /// Reads the ledger once. Each task comes with the ids of the logs that the folder has of it.
    pub(crate) fn histories(&self, tasks: &[(&str, Vec<&str>)]) -> Result<Vec<History>> {
        let (mut all, mut by_owner, mut by_id) =
            (vec![History::default(); tasks.len()], HashMap::new(), HashMap::new());
        for (place, (task, ids)) in tasks.iter().enumerate() {
            by_owner.insert(owner_of(Some(task)), place);
            by_id.extend(ids.iter().map(|id| (*id, place)));
            all[place].entries.extend(ids.iter().map(|id| (id.to_string(), Entry::default())));
        }
        let (mut shared, mut number, mut has_begun, mut pruned) = (History::default(), 0, false, HashSet::new());
        let read = super::read(&self.dir, |link| {
            number += 1;
            if has_begun && !link.as_ref().is_some_and(|link| link.follows(shared.head.as_deref().unwrap_or(GENESIS))) {
                shared.last_break = Some(number);
            }
            let Some(link) = link else { return };
            link.hash.clone_into(shared.head.get_or_insert_default());
            let Some(line) = link.entry else { return };
            match line.owner.and_then(|owner| by_owner.get(owner)).or(by_id.get(line.id)) {
                Some(&place) => {
                    has_begun = true;
                    all[place].entries.entry(line.id.into()).or_default().take(line, number);
                }
                None if line.kind == LedgerKind::Pruned && !shared.ownerless.is_empty() => {
                    pruned.insert(line.id.to_owned());
                }
                None if has_begun
                    && line.owner.is_none()
                    && line.kind == LedgerKind::Sealed
                    && !self.path_of(line.id).exists() =>
                {
                    shared.ownerless.push((number, line.id.into()));
                }
                None => {}
            }
        });
        shared.unread = read.at("read", &self.dir.join(FILE)).err().map(|error| error.to_string());
        shared.ownerless.retain(|(_, id)| !pruned.contains(id));
        Ok(all.into_iter().map(|own| History { entries: own.entries, ..shared.clone() }).collect())
    }

    /// How a log differs from its own seal, or from the one that the ledger has. It reads the whole log.
    pub(crate) fn alteration(&self, log: &Log, entered: Option<&str>) -> Result<Option<String>> {
        match entered {
            Some(seal) => log.fault_against(seal),
            None if log.is_unsealed() || log.state == State::Lost => Ok(None),
            None => log.damage(),
        }
    }
}

impl Entry {
    fn take(&mut self, line: LedgerLine<'_>, number: usize) {
        match line.kind {
            LedgerKind::Started => self.started = self.started.or(Some(number)),
            LedgerKind::Sealed if self.sealed.is_none() => {
                (self.sealed, self.seal) = (Some(number), Some(line.seal.into()));
                // A record starts and ends at once.
                self.started = self.started.or((line.owner.is_some() && is_record_name(line.id)).then_some(number));
            }
            LedgerKind::Sealed => {}
            LedgerKind::Pruned => self.is_pruned = true,
        }
    }
}

impl History {
    pub(crate) fn entry(&self, id: &str) -> Entry {
        self.entries.get(id).cloned().unwrap_or_default()
    }

    /// What a record says, if it matches both its own seal and the ledger's.
    pub(crate) fn verified_body<T: DeserializeOwned>(&self, record: &Record) -> Result<T> {
        let body = record.body()?;
        let fault = match self.entry(&record.log.id()).seal {
            None => "the ledger does not have it",
            entered if entered != record.log.seal => "altered: its seal is not the one in the ledger",
            Some(_) => return Ok(body),
        };
        Err(Error::invalid(format!("cannot use the record {}: {fault}", record.log.path.display())))
    }

    /// The logs that are gone. From `order` on, the line of the task's order, a pruned one is a loss too, and so is a
    /// line that may have been taken out.
    pub(crate) fn losses(&self, order: Option<usize>, is_there: impl Fn(&str) -> bool) -> Vec<Damage> {
        let is_judged = |line: Option<usize>| order.is_some() && line >= order;
        let own =
            self.entries.iter().filter(|(_, entry)| !entry.is_pruned || is_judged(entry.sealed.or(entry.started)));
        let ownerless = self.ownerless.iter().filter(|(line, _)| is_judged(Some(*line))).map(|(_, id)| id);
        let gone = own.map(|(id, _)| id).filter(|id| !is_there(id)).chain(ownerless);
        let broken = self.last_break.filter(|line| is_judged(Some(*line))).map(|line| Damage::Ledger { line });
        let unread = self.unread.clone().map(|why| Damage::LedgerUnread { why });
        gone.map(|id| Damage::Missing { id: id.clone() }).chain(broken).chain(unread).collect()
    }

    /// The losses, and the logs that were altered. It reads every log of the task.
    pub(crate) fn damage(&self, store: &Store, order: Option<usize>) -> Vec<Damage> {
        let mut damage = self.losses(order, |id| store.path_of(id).exists());
        for (id, entry) in &self.entries {
            let path = store.path_of(id);
            let found = Log::open(&path).and_then(|log| store.alteration(&log, entry.seal.as_deref()));
            let how = found.unwrap_or_else(|error| path.exists().then(|| format!("altered: {error}")));
            damage.extend(how.map(|how| Damage::Altered { id: id.clone(), how }));
        }
        damage
    }

    /// The text of a new ledger with just the lines of the logs that pass, in the same order.
    pub(crate) fn ledger_of(&self, task: &str, others: &BTreeMap<String, String>) -> String {
        let (owner, mut lines) = (owner_of(Some(task)), Vec::new());
        for (id, entry) in &self.entries {
            let line = |kind, seal| LedgerLine { kind, seal, id, owner: entry.started.map(|_| owner.as_str()) }.text();
            lines.extend(
                entry.started.filter(|at| Some(*at) != entry.sealed).map(|at| (at, line(LedgerKind::Started, "-"))),
            );
            lines.extend(entry.sealed.zip(entry.seal.as_ref()).map(|(at, seal)| (at, line(LedgerKind::Sealed, seal))));
            lines.extend(entry.is_pruned.then(|| (usize::MAX, line(LedgerKind::Pruned, "-"))));
        }
        lines.extend(
            others.iter().map(|(id, seal)| (0, LedgerLine { kind: LedgerKind::Sealed, seal, id, owner: None }.text())),
        );
        lines.sort();
        super::chained(GENESIS.into(), lines.into_iter().map(|(_, text)| text))
    }
}
