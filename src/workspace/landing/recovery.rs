//! Finishing or undoing the landings that were killed.

use std::path::Path;
use std::{fs, io};

use super::transaction::Transaction;
use super::turn;

/// Settles each landing of this log folder that no live process is making, and says what the user should know.
pub(crate) fn recover(log_dir: &Path) -> Vec<String> {
    let journals = fs::read_dir(turn::journals(log_dir)).into_iter().flatten().flatten().map(|entry| entry.path());
    let settle_unless_live = |journal: &Path| {
        let root = Transaction::read(journal).ok()?.root().to_owned();
        let _turn = turn::lock_file(&root).ok().filter(|lock| lock.try_lock().is_ok())?;
        let root = root.display();
        match settle(journal) {
            Ok(false) => None,
            Ok(true) => Some(format!("a landing in {root} was interrupted, and has been undone; land the work again")),
            Err(error) => Some(format!("a landing in {root} was interrupted, and cannot be undone yet: {error}")),
        }
    };
    journals.filter(|path| path.extension().is_none()).filter_map(|journal| settle_unless_live(&journal)).collect()
}

/// The caller has the tree's turn. Gives whether the landing had begun to change the tree, and was undone.
pub(super) fn settle(journal: &Path) -> io::Result<bool> {
    let transaction = match Transaction::read(journal) {
        // It ended by itself after all.
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        read => read?,
    };
    let has_begun = transaction.has_begun();
    match transaction.is_on_the_record() {
        true => transaction.finish(&mut || Ok(())).map(|()| false),
        false => transaction.undo(&mut || Ok(())).map(|()| has_begun),
    }
}
