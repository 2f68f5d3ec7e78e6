//! What is known of logs and ledgers, each read once however many claims rest on it.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::base::error::Result;
use crate::record::Log;
use crate::store::{Store, ledger};

pub(crate) struct Evidence<'a> {
    pub(super) store: &'a Store,
    /// By path and seal, since a call may end between two looks at it.
    damages: HashMap<(PathBuf, Option<String>), Option<String>>,
    /// For each folder, the seal that was first entered for each id.
    ledgers: HashMap<PathBuf, HashMap<String, String>>,
}

impl<'a> Evidence<'a> {
    pub(crate) fn new(store: &'a Store) -> Self {
        Self { store, damages: HashMap::new(), ledgers: HashMap::new() }
    }

    /// As [`Log::damage`].
    pub(super) fn damage(&mut self, log: &Log) -> Result<Option<String>> {
        let key = (log.path.clone(), log.seal.clone());
        if !self.damages.contains_key(&key) {
            self.damages.insert(key.clone(), log.damage()?);
        }
        Ok(self.damages[&key].clone())
    }

    /// The seal that the ledger beside the log has for it. Faults of the ledger are for `verify --all`.
    pub(super) fn entered_seal(&mut self, log: &Log) -> Option<&String> {
        let folder = log.path.parent()?;
        let read = || {
            let mut seals = HashMap::new();
            let _ = ledger::read(folder, |line| {
                if let Some((_, entry)) = line.filter(|(_, entry)| entry.kind == ledger::Kind::Sealed) {
                    seals.entry(entry.id.to_owned()).or_insert_with(|| entry.seal.to_owned());
                }
            });
            seals
        };
        self.ledgers.entry(folder.to_owned()).or_insert_with(read).get(&log.id())
    }
}
