//! Finding the log that a receipt names, and holding the receipt's fields against it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::receipts::{Field, Key, Receipt};
use crate::base::files::expand_home;
use crate::base::units::show_ms;
use crate::call::{GatewayResult, Recording};
use crate::log::Log;
use crate::model::Verdict;
use crate::store::{Store, ledger};
use crate::verify::Check;
use crate::verify::call::{SHORTEST_SEAL, check_exit, check_seal, differs, sealed_verdict};

pub(crate) struct Finder<'a> {
    store: &'a Store,
    /// The logs by their seals. It is filled only if a receipt has no path.
    sealed: BTreeMap<String, PathBuf>,
}

impl<'a> Finder<'a> {
    pub(crate) fn new(store: &'a Store, receipts: &[&Receipt]) -> Self {
        let mut finder = Self { store, sealed: BTreeMap::new() };
        if !receipts.iter().any(|receipt| receipt.paths.is_empty() && receipt.is_ours()) {
            return finder;
        }
        // Faults of the ledger are for `verify --all`. Here they can only leave a seal unknown, which fails.
        let _ = ledger::read(&store.dir, |line| {
            if let Some(entry) = line.and_then(|link| link.entry).filter(|entry| entry.seal != "-") {
                finder.sealed.insert(entry.seal.to_owned(), store.path_of(entry.id));
            }
        });
        for receipt in receipts.iter().filter(|receipt| !receipt.paths.is_empty()) {
            if let Ok(path) = finder.by_path(receipt)
                && let Some(seal) = Log::open(&path).ok().and_then(|log| log.seal)
            {
                finder.sealed.insert(seal, path);
            }
        }
        finder
    }

    /// The log's file, or why there is none.
    pub(crate) fn find(&self, receipt: &Receipt) -> Result<PathBuf, String> {
        if !receipt.paths.is_empty() {
            return self.by_path(receipt);
        }
        let seal = receipt.get(Key::Seal).unwrap_or_default().to_lowercase();
        match self.sealed.range(seal.clone()..).next() {
            Some((whole, path)) if seal.len() >= SHORTEST_SEAL && whole.starts_with(&seal) => Ok(path.clone()),
            _ => Err("no log has this seal".into()),
        }
    }

    /// Only the very file that is named counts: never `last`, nor part of an id.
    fn by_path(&self, receipt: &Receipt) -> Result<PathBuf, String> {
        let dir = &self.store.dir;
        // JSON or Markdown may have doubled a backslash, or put one before an underscore.
        let spellings =
            receipt.paths.iter().flat_map(|path| [path.clone(), path.replace("\\_", "_").replace("\\\\", "\\")]);
        if self.store.stands_alone {
            let names = spellings.filter_map(|path| Some(path.rsplit(['/', '\\', ':']).next()?.to_owned()));
            let found = names.map(|name| dir.join(name)).find(|path| path.is_file());
            return found.ok_or_else(|| "the bundle has no such log".into());
        }
        let mut places = spellings.flat_map(|path| [expand_home(path.as_ref()), dir.join(path)]);
        let may_count = |path: &PathBuf| !self.store.own_logs_only || path.parent() == Some(dir);
        if let Some(path) = places.find(|path| may_count(path) && path.exists()) {
            return Ok(std::path::absolute(&path).unwrap_or(path));
        }
        let names = receipt.paths.iter().filter_map(|path| path.rsplit(['/', '\\']).next());
        match names.map(|name| dir.join(name)).find(|path| may_count(path) && path.is_file()) {
            // The seal, which is checked next, shows whether it is the same log.
            Some(moved) if receipt.get(Key::Seal).is_some() => Ok(moved),
            Some(_) => Err(format!("no such log, though {} has one of that name; cite its seal too", dir.display())),
            None => Err("no such log".into()),
        }
    }
}

pub(crate) fn check_field(call: &Recording, result: &GatewayResult, Field { key, value }: &Field) -> Check {
    let fault = match key {
        Key::Seal => return check_seal(result, value),
        Key::Exit => match value.replace('−', "-").parse() {
            Ok(exit) => return check_exit(result, exit),
            Err(_) => Some("this is no exit code".into()),
        },
        Key::Duration => match result.duration_ms {
            Some(ms) => differs(*value == format!("{ms}ms") || *value == show_ms(ms), format!("it took {ms}ms")),
            None => Some("it has no duration".into()),
        },
        Key::Verdict => {
            // A receipt has the verdict of its day, but `ok` must hold both then and now.
            let verdicts = [sealed_verdict(call).unwrap_or(result.verdict), result.verdict];
            let bad = verdicts.into_iter().find(|verdict| *verdict != Verdict::Ok);
            let is_named = verdicts.iter().any(|verdict| verdict.to_string() == *value);
            differs(
                is_named && (value != "ok" || bad.is_none()),
                format!("its verdict is {}", bad.unwrap_or(Verdict::Ok)),
            )
        }
        Key::Log => None,
    };
    Check::new(format!("{key}={value}"), fault)
}
