//! Landings on one tree take turns.

use std::fs::{File, TryLockError};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use crate::base::digest::Digest;
use crate::base::{files, locks};
use crate::exec::Cancel;
use crate::workspace::repository::Repository;
use crate::workspace::trees;

/// The lock is in the tree's git folder, so that it holds whichever log folder a landing uses. The journal says which
/// files to move, so it is in the log folder, where an agent's sandbox does not let it write.
pub(super) struct Turn {
    pub(super) journal: PathBuf,
    _lock: File,
}

pub(super) fn journals(log_dir: &Path) -> PathBuf {
    log_dir.join(trees::FOLDER).join("landings")
}

pub(super) fn lock_file(root: &Path) -> io::Result<File> {
    let repository = Repository::at(root).ok_or_else(|| io::Error::other("it is no longer a git work tree"))?;
    File::options().read(true).write(true).create(true).truncate(false).open(repository.own.join("cli-gateway-turn"))
}

impl Turn {
    /// It has no limit, since the landing before may be running its checks.
    pub(super) fn wait(root: &Path, log_dir: &Path, cancel: &Cancel) -> io::Result<Self> {
        let mut lock = lock_file(root)?;
        loop {
            super::stop_if(cancel)?;
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => cancel.sleep(locks::POLL * 4),
                Err(TryLockError::Error(error)) if !locks::is_not_offered(&error) => return Err(error),
                _ => break,
            }
        }
        files::create_private_dir(&journals(log_dir))?;
        let log_dir = files::real_path(log_dir)?;
        let name = &Digest::of(root.as_os_str().as_encoded_bytes()).sha256[..16];
        let last = PathBuf::from(io::read_to_string(&lock).unwrap_or_default());
        if last != log_dir && last.is_absolute() && journals(&last).join(name).exists() {
            let last = last.display();
            return Err(io::Error::other(format!(
                "a landing was interrupted here; any command with the log folder {last} puts that right"
            )));
        }
        lock.rewind()?;
        lock.set_len(0)?;
        lock.write_all(log_dir.to_string_lossy().as_bytes())?;
        Ok(Self { journal: journals(&log_dir).join(name), _lock: lock })
    }
}
