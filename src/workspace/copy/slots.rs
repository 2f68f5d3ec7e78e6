//! Where the copies are, and which of them is free.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::remove_all;
use crate::base::digest::Digest;
use crate::base::files::{self, real_path, with_suffix};
use crate::model::{Context, Error, Result};
use crate::workspace::own_folder;
use crate::workspace::repository::Repository;

const FOLDER: &str = "copies";
const LOCK: &str = ".lock";
pub(super) const MARKS: &str = ".files";
/// Beside more than so many, a project's neighbours are no parts of one whole.
const MOST_NEIGHBOURS: usize = 200;

/// The start of the names that belong to the repository at `root`. Its worktrees share them.
pub(super) fn stem(root: &Path) -> Result<PathBuf> {
    let folder = own_folder(FOLDER)?;
    if folder.starts_with(root) {
        let (folder, root) = (folder.display(), root.display());
        return Err(Error::usage(format!("the checks run in {folder}, which is inside the project, {root}")));
    }
    files::create_private_dir(&folder).at("create", &folder)?;
    let repository = Repository::at(root).and_then(|it| real_path(&it.shared).ok()).unwrap_or_else(|| root.into());
    Ok(folder.join(&Digest::of(repository.as_os_str().as_encoded_bytes()).sha256[..10]))
}

/// The first folder that no other process uses.
pub(super) fn take(root: &Path) -> Result<(PathBuf, File)> {
    let (stem, mut number) = (stem(root)?, 0);
    loop {
        number += 1;
        let slot = with_suffix(&stem, &format!("-{number}"));
        let path = with_suffix(&slot, LOCK);
        let lock = files::private().create(true).truncate(false).open(&path).at("open", &path)?;
        match lock.try_lock() {
            Ok(()) => return Ok((slot, lock)),
            Err(TryLockError::WouldBlock) => {}
            // Where a folder offers no locks, no copy is used twice.
            Err(TryLockError::Error(_)) if fs::create_dir(&slot).is_ok() => return Ok((slot, lock)),
            Err(TryLockError::Error(_)) if slot.exists() => {}
            Err(TryLockError::Error(error)) => return Err(error).at("lock", &path),
        }
    }
}

/// A manifest may name `../library`.
pub(super) fn link_neighbours(root: &Path, copy: &Path) {
    let (Some(around), Some(slot)) = (root.parent(), copy.parent()) else { return };
    for old in fs::read_dir(slot).into_iter().flatten().flatten().filter(|entry| entry.path() != copy) {
        let _ = remove_all(&old.path());
    }
    let neighbours: Vec<_> = fs::read_dir(around).into_iter().flatten().flatten().take(MOST_NEIGHBOURS + 1).collect();
    for entry in neighbours.iter().filter(|_| neighbours.len() <= MOST_NEIGHBOURS) {
        if entry.path() != root && entry.file_name() != ".git" && !slot.starts_with(entry.path()) {
            // A check that needs it says so.
            let _ = files::link(&entry.path(), &slot.join(entry.file_name()), entry.path().is_dir());
        }
    }
}

/// Removes the copies that have not been used for so long, and gives the bytes that they took.
pub(crate) fn prune(unused_for: Duration) -> u64 {
    let entries = own_folder(FOLDER).ok().and_then(|folder| fs::read_dir(folder).ok());
    let mut freed = 0;
    for slot in entries.into_iter().flatten().flatten().map(|entry| entry.path()).filter(|path| path.is_dir()) {
        let used = with_suffix(&slot, MARKS).metadata().and_then(|found| found.modified());
        let is_old = !used.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < unused_for));
        if let Some(_lock) = File::open(with_suffix(&slot, LOCK)).ok().filter(|it| is_old && it.try_lock().is_ok()) {
            let size = files::size_of_folder(&slot);
            freed += remove_all(&slot).and_then(|()| remove_all(&with_suffix(&slot, MARKS))).map_or(0, |()| size);
        }
    }
    freed
}
