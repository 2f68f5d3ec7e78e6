//! What is known of logs and ledgers, each read once however many claims rest on it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::call::Recording;
use crate::log::Log;
use crate::model::Result;
use crate::store::judgements::{Judgement, JudgementFinder};
use crate::store::{Store, ledger};

pub(crate) struct Evidence<'a> {
    pub(crate) store: &'a Store,
    /// By path and seal, since a call may end between two looks at it.
    damages: HashMap<(PathBuf, Option<String>), Option<String>>,
    /// The ids to keep from a ledger, which holds every call that its folder ever had.
    wanted: HashSet<String>,
    /// For each folder, the seal that was first entered for each wanted id.
    ledgers: HashMap<PathBuf, BTreeMap<String, String>>,
    /// Made when the first step of a chain is met.
    judgements: Option<JudgementFinder>,
}

impl<'a> Evidence<'a> {
    /// `named` are the calls as the user gave them. One that is not named by its path or whole id
    /// costs another reading of the ledger.
    pub(crate) fn new(store: &'a Store, named: impl Iterator<Item = impl AsRef<Path>>) -> Self {
        let wanted = named.map(|call| Log::id_at(call.as_ref())).collect();
        Self { store, damages: HashMap::new(), wanted, ledgers: HashMap::new(), judgements: None }
    }

    /// How its chain judged the call, if a chain made it.
    pub(crate) fn judgement(&mut self, call: &Recording) -> Result<Option<Judgement>> {
        if call.log.header.chain.is_some() && self.judgements.is_none() {
            self.judgements = Some(self.store.judgement_finder()?);
        }
        let judgement = self.judgements.as_mut().and_then(|finder| finder.of(call));
        // A step that was pruned meanwhile has lost its records too.
        Ok(judgement.filter(|judgement| !judgement.is_unjudged() || call.path().exists()))
    }

    /// As [`Log::damage`].
    pub(crate) fn damage(&mut self, log: &Log) -> Result<Option<String>> {
        let key = (log.path.clone(), log.seal.clone());
        if !self.damages.contains_key(&key) {
            self.damages.insert(key.clone(), log.damage()?);
        }
        Ok(self.damages[&key].clone())
    }

    /// The seal that the ledger beside the log has for it. Faults of the ledger are for `verify --all`.
    pub(crate) fn entered_seal(&mut self, log: &Log) -> Option<&String> {
        let folder = log.path.parent()?;
        if self.wanted.insert(log.id()) {
            self.ledgers.clear();
        }
        let read = || ledger::first_seals(folder, |id| self.wanted.contains(id)).unwrap_or_default();
        self.ledgers.entry(folder.to_owned()).or_insert_with(read).get(&log.id())
    }
}
