//! Temporary files and folders that a signal must not leave behind, since they may hold unmasked logs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io, mem};

use super::locks::locked;

static LIVE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// It is removed when this is dropped, and by [`remove_all`].
#[derive(Debug)]
pub(crate) struct Temporary(PathBuf);

impl Temporary {
    /// A new folder that only its owner can enter.
    pub(crate) fn folder() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let mut live = locked(&LIVE);
        let path = builder.prefix("cli-gateway-").tempdir()?.keep();
        live.insert(path.clone());
        Ok(Self(path))
    }

    /// A new private file, which can be renamed when it is whole.
    pub(crate) fn file_in(folder: &Path, prefix: &str) -> io::Result<(Self, fs::File)> {
        let mut live = locked(&LIVE);
        let (file, path) = tempfile::Builder::new().prefix(prefix).tempfile_in(folder)?.keep()?;
        live.insert(path.clone());
        Ok((Self(path), file))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let mut live = locked(&LIVE);
        remove(&self.0);
        live.remove(&self.0);
    }
}

/// For a process that is about to end. No thread gets to make another one.
pub(crate) fn remove_all() {
    let live = locked(&LIVE);
    live.iter().for_each(|path| remove(path));
    mem::forget(live);
}

fn remove(path: &Path) {
    // Another thread may still be adding files to a folder.
    let _ = (0..20).any(|_| fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).is_ok() || !path.exists());
}
