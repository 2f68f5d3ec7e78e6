//! Carrying out a prune, so that the folder is true at every moment of it.
//!
//! A log is first renamed to its `Pruning` sibling, which takes no space. Then the ledger is told, and only then does
//! that sibling go. So a missing log always has either the sibling or its line, and one that was deleted has neither.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use super::Removal;
use crate::base::{files, locks};
use crate::log::{Log, Sibling, id_of};
use crate::model::{Context, Result};
use crate::store::ledger::{LedgerKind, LedgerLine};
use crate::store::{Query, Store, index, ledger};

const LOCK_FILE: &str = ".prune.lock";
const PATIENCE: Duration = Duration::from_secs(5);

/// A log that has been renamed, and that the ledger has yet to hear of.
struct SetAside {
    id: String,
    seal: String,
    owner: Option<String>,
}

impl Store {
    /// A folder with nothing of ours may be any folder, named by mistake, so no lock file is left in it.
    pub(crate) fn is_in_use(&self) -> bool {
        let mut entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        entries.any(|entry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            let log = Sibling::ALL.iter().find_map(|sibling| name.strip_suffix(sibling.suffix())).unwrap_or(&name);
            super::is_our_name(log)
                || name == ledger::FILE
                || name == crate::store::runs::FOLDER
                || name == crate::workspace::trees::FOLDER
        })
    }

    /// Keeps other prunes out until the file is dropped.
    pub(crate) fn take_turn_to_prune(&self) -> Result<File> {
        let open = || files::private().create(true).open(self.dir.join(LOCK_FILE));
        let take = || {
            let file = open().or_else(|error| {
                // The index is only a cache, so it can make room.
                if is_full(&error) {
                    fs::remove_file(self.dir.join(index::FILE)).and_then(|()| open())
                } else {
                    Err(error)
                }
            })?;
            let advice = "another prune is running here; let it end, or continue it if it is suspended";
            locks::lock_within(&file, PATIENCE, advice).map_err(locks::explain).map(|()| file)
        };
        take().at("prune", &self.dir)
    }

    /// Whether a prune has taken this log, and may not have told the ledger yet.
    pub(crate) fn is_being_pruned(&self, id: &str) -> bool {
        Sibling::Pruning.of(&self.path_of(id)).is_file()
    }

    /// Gives what was removed. It also finishes what an earlier prune left undone.
    pub(crate) fn remove(&self, removals: Vec<Removal>) -> Result<Vec<Removal>> {
        self.clear_dead_runs();
        let mut set_aside = self.left_aside()?;
        let mut removed = Vec::new();
        let taken = self.take_all(removals, &mut set_aside, &mut removed);
        // After a failure too, for the logs that went before it.
        self.enter(&set_aside)?;
        taken?;
        // The index holds the ids and tasks of what has just gone.
        self.select(&Query { limit: Some(1), ..Query::default() })?;
        Ok(removed)
    }

    fn take_all(
        &self,
        removals: Vec<Removal>,
        set_aside: &mut Vec<SetAside>,
        removed: &mut Vec<Removal>,
    ) -> Result<()> {
        let mut spared_tasks = HashSet::new();
        for removal in removals {
            if removal.is_record() && spared_tasks.contains(&removal.task) {
                continue;
            }
            // The run may have been resumed since the removal was planned.
            let _turn = removal.run.as_ref().map(|_| self.take_turn_to_resume()).transpose()?;
            if removal.run.as_ref().is_some_and(|run| self.run_is_live(run)) {
                spared_tasks.insert(removal.task);
                continue;
            }
            let log = self.path_of(&removal.id);
            if let Some(seal) = &removal.seal {
                match fs::rename(&log, Sibling::Pruning.of(&log)) {
                    // Someone else deleted it, which the ledger must not excuse.
                    Err(error) if error.kind() == ErrorKind::NotFound => continue,
                    renamed => renamed.at("remove", &log)?,
                }
                set_aside.push(SetAside {
                    id: removal.id.clone(),
                    seal: seal.clone(),
                    owner: Some(ledger::owner_of(removal.task.as_deref())),
                });
            }
            for path in removal.files.iter().filter(|path| **path != log) {
                remove_path(path).at("remove", path)?;
            }
            removed.push(removal);
        }
        Ok(())
    }

    /// What a prune that was killed, or could not write, had set aside.
    fn left_aside(&self) -> Result<Vec<SetAside>> {
        let mut seals: HashMap<String, Option<String>> = HashMap::new();
        for entry in fs::read_dir(&self.dir).at("list", &self.dir)?.flatten() {
            let name = entry.file_name();
            let log = name.to_str().and_then(|name| name.strip_suffix(Sibling::Pruning.suffix()));
            let Some(id) = log.filter(|log| super::is_our_name(log)).and_then(id_of) else { continue };
            if self.path_of(id).exists() {
                // The log was put back.
                remove_path(&entry.path()).at("remove", &entry.path())?;
            } else if self.is_being_pruned(id) {
                seals.insert(id.to_owned(), Log::open(&entry.path()).ok().and_then(|log| log.seal));
            }
        }
        let mut owners = HashMap::new();
        if !seals.is_empty() {
            let read = ledger::read(&self.dir, |line| {
                if let Some(entry) = line.and_then(|link| link.entry)
                    && let Some(seal) = seals.get_mut(entry.id)
                {
                    owners.extend(entry.owner.map(|owner| (entry.id.to_owned(), owner.to_owned())));
                    if entry.kind != LedgerKind::Started {
                        seal.get_or_insert_with(|| entry.seal.to_owned());
                    }
                }
            });
            read.at("read", &self.dir.join(ledger::FILE))?;
        }
        Ok(seals
            .into_iter()
            .map(|(id, seal)| SetAside { seal: seal.unwrap_or_else(|| "-".into()), owner: owners.remove(&id), id })
            .collect())
    }

    fn enter(&self, set_aside: &[SetAside]) -> Result<()> {
        if set_aside.is_empty() {
            return Ok(());
        }
        let lines: Vec<LedgerLine<'_>> = set_aside
            .iter()
            .map(|log| LedgerLine {
                kind: LedgerKind::Pruned,
                seal: &log.seal,
                id: &log.id,
                owner: log.owner.as_deref(),
            })
            .collect();
        let mut entered = ledger::append(&self.dir, &lines);
        if entered.as_ref().is_err_and(is_full) {
            entered = set_aside.iter().try_for_each(|log| empty(&self.path_of(&log.id)));
            entered = entered.and_then(|()| ledger::append(&self.dir, &lines));
        }
        entered.doing(|| format!("write {} (run prune again to finish)", self.dir.join(ledger::FILE).display()))?;
        for log in set_aside.iter().map(|log| self.path_of(&log.id)) {
            // A prune that was killed may have left any of them.
            for path in Sibling::ALL.map(|sibling| sibling.of(&log)) {
                remove_path(&path).at("remove", &path)?;
            }
        }
        Ok(())
    }
}

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

/// Frees the bytes of a log that was set aside. Cutting the file would also cut it for its readers and hard links.
fn empty(log: &Path) -> io::Result<()> {
    let new = Sibling::New.of(log);
    remove_path(&new)?;
    files::create_private(&new)?;
    fs::rename(new, Sibling::Pruning.of(log))
}

fn remove_path(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() && Sibling::may_be_folder(&path.to_string_lossy()) => fs::remove_dir_all(path),
        Ok(found) if found.is_file() => fs::remove_file(path),
        // It is gone, or is nothing that the gateway makes.
        _ => Ok(()),
    }
    .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
