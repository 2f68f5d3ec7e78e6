//! A whole log folder against its ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde::Serialize;

use crate::log::{Log, id_of};
use crate::model::{Context, Result, State};
use crate::store::Store;
use crate::store::ledger::{self, LedgerKind};

/// What is wrong with one file of a log folder, or worth knowing about it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FolderFinding {
    /// The id of a call or a record, or the ledger's name.
    pub id: String,
    /// What was found.
    pub reason: String,
}

/// How a whole log folder compares with its ledger.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FolderVerification {
    /// Whether there are no failures.
    pub ok: bool,
    /// The ledger's last hash, which covers every line before it.
    pub head: Option<String>,
    /// How many calls and records are intact, and have the seal that the ledger has.
    pub verified: usize,
    /// How many were removed by `prune`.
    pub pruned: usize,
    /// What was altered or deleted.
    pub failures: Vec<FolderFinding>,
    /// Calls and records that the ledger has no line for.
    pub unseen: Vec<FolderFinding>,
}

/// `head` is a hash, or the start of one, that must still be in the chain.
pub(crate) fn audit(store: &Store, head: Option<&str>) -> Result<FolderVerification> {
    // Listed before the ledger is read, so that a call that ends in between is not called unseen.
    let listing = fs::read_dir(&store.dir).into_iter().flatten().flatten();
    let names: Vec<String> = listing.filter_map(|entry| Some(id_of(entry.file_name().to_str()?)?.to_owned())).collect();
    let mut audit = FolderVerification::default();
    if !store.dir.is_dir() {
        let reason = "there is no such folder; check --dir and CLI_GATEWAY_LOG_DIR".into();
        audit.failures.push(FolderFinding { id: store.dir.to_string_lossy().into(), reason });
        return Ok(audit);
    }
    let mut entries = audit.read_ledger(store, head)?;
    // Of a call that only started, the ledger can say no more than that its log must exist.
    entries.retain(|id, (kind, _)| *kind != LedgerKind::Started || !store.path_of(id).exists());

    let mut missing = BTreeSet::new();
    for (id, (kind, seal)) in &entries {
        let path = store.path_of(id);
        let fault = match Log::open(&path) {
            Err(_) if !path.exists() => {
                if *kind == LedgerKind::Pruned {
                    audit.pruned += 1;
                } else {
                    missing.insert(id.as_str());
                }
                continue;
            }
            // A log that is put back must be the one that was pruned.
            _ if *kind == LedgerKind::Pruned && seal == "-" => continue,
            opened => {
                opened.and_then(|log| log.fault_against(seal)).unwrap_or_else(|error| Some(format!("altered: {error}")))
            }
        };
        audit.verified += usize::from(fault.is_none());
        audit.failures.extend(fault.map(|reason| FolderFinding { id: id.clone(), reason }));
    }
    audit.account_for(store, missing)?;
    for id in names.into_iter().filter(|id| !entries.contains_key(id)) {
        let Ok(log) = Log::open(&store.path_of(&id)) else { continue };
        match log.damage()? {
            Some(reason) if !log.is_unsealed() && log.state != State::Lost => {
                audit.failures.push(FolderFinding { id, reason })
            }
            damage => {
                audit.unseen.push(FolderFinding { id, reason: damage.unwrap_or_else(|| "sealed and intact".into()) })
            }
        }
    }
    audit.unseen.sort_by(|a, b| a.id.cmp(&b.id));
    audit.ok = audit.failures.is_empty();
    Ok(audit)
}

impl FolderVerification {
    /// Tells the logs that a prune has taken since the ledger was read from those that were deleted.
    fn account_for(&mut self, store: &Store, mut missing: BTreeSet<&str>) -> Result<()> {
        if missing.is_empty() {
            return Ok(());
        }
        // Before the ledger is read again, since a prune writes the line before it removes what it set aside.
        let set_aside: BTreeSet<&str> = missing.iter().copied().filter(|id| store.is_being_pruned(id)).collect();
        let read = ledger::read(&store.dir, |line| {
            if let Some(entry) = line.and_then(|link| link.entry)
                && entry.kind == LedgerKind::Pruned
                && missing.remove(entry.id)
            {
                self.pruned += 1;
            }
        });
        read.at("read", &store.dir.join(ledger::FILE))?;
        for id in missing {
            if set_aside.contains(id) {
                let reason = "taken by a prune that has not finished; if none is running, run one again".into();
                self.unseen.push(FolderFinding { id: id.into(), reason });
            } else {
                let reason = "deleted: the ledger has it, and the folder does not".into();
                self.failures.push(FolderFinding { id: id.into(), reason });
            }
        }
        Ok(())
    }

    /// Follows the chain, and gives the latest word on each call.
    pub(crate) fn read_ledger(
        &mut self,
        store: &Store,
        head: Option<&str>,
    ) -> Result<BTreeMap<String, (LedgerKind, String)>> {
        let (mut entries, mut number) = (BTreeMap::new(), 0);
        let mut sought = head.map(str::to_lowercase);
        let mut fail = |reason: String| self.failures.push(FolderFinding { id: ledger::FILE.into(), reason });
        let read = ledger::read(&store.dir, |line| {
            number += 1;
            let Some(link) = line else { return fail(format!("altered: line {number} is no entry")) };
            if !link.follows(self.head.as_deref().unwrap_or(ledger::GENESIS)) {
                fail(format!("altered: the chain breaks at line {number}"));
            }
            sought.take_if(|sought| link.hash.starts_with(sought.as_str()));
            self.head = Some(link.hash.to_owned());
            let Some(entry) = link.entry else { return };
            let known = entries.entry(entry.id.to_owned()).or_insert_with(|| (entry.kind, entry.seal.to_owned()));
            match (known.0, entry.kind) {
                (_, LedgerKind::Started) => {}
                (LedgerKind::Started, kind) => *known = (kind, entry.seal.to_owned()),
                (_, kind) => known.0 = kind,
            }
        });
        read.at("read", &store.dir.join(ledger::FILE))?;
        if let Some(head) = sought {
            fail(format!("the head {head} is not in the chain: the ledger was cut or rewritten since"));
        }
        Ok(entries)
    }
}
