//! Listing the files under a folder by their sizes and times, without reading any.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use crate::base::files::or_absent;
use crate::workspace::TreePath;
use crate::workspace::trees::{mode_of, set_permissions};

/// How a file looked. The times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Seen {
    pub(super) length: u64,
    pub(super) modified: i64,
    /// A program cannot set this one back. Windows has none.
    changed: i64,
}

/// An empty folder is listed too, with a `/` at its end.
pub(super) type Listing = BTreeMap<TreePath, Seen>;

impl Seen {
    fn of(file: &Metadata) -> Self {
        #[cfg(unix)]
        let changed = {
            use std::os::unix::fs::MetadataExt;
            file.ctime().wrapping_mul(1_000_000_000).wrapping_add(file.ctime_nsec())
        };
        #[cfg(windows)]
        let changed = 0;
        let modified = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self { length: file.len(), modified: modified.unwrap_or_default().as_nanos() as i64, changed }
    }

    pub(super) fn at(root: &Path, path: &TreePath) -> Option<Self> {
        let found = path.under(root).symlink_metadata().ok()?;
        Some(if path.is_folder() { Self::default() } else { Self::of(&found) })
    }
}

/// A folder on the way, and what its entries show it to be.
pub(super) struct Folder<'a> {
    pub(super) path: &'a TreePath,
    /// A tool makes it again when it is missing.
    pub(super) is_cache: bool,
    /// It is a work tree whose repository is elsewhere.
    pub(super) is_checkout: bool,
}

pub(super) fn list(root: &Path, skips: &dyn Fn(&Folder<'_>) -> bool, wants: &dyn Fn(&TreePath) -> bool) -> Listing {
    let (mut files, mut folders) = (Vec::new(), vec![TreePath::default()]);
    while let Some(folder) = folders.pop() {
        let entries = fs::read_dir(folder.under(root)).into_iter().flatten().flatten();
        let entries: Vec<_> = entries.filter_map(|it| Some((it.file_name(), it.file_type().ok()?, it))).collect();
        let has = |wanted: &str| entries.iter().any(|(name, ..)| name == wanted);
        // Some tools tag a virtual environment too.
        let is_cache = folder.name() == b"__pycache__" || (has("CACHEDIR.TAG") && !has("pyvenv.cfg"));
        let is_checkout = entries.iter().any(|(name, kind, _)| name == ".git" && kind.is_file());
        if !folder.as_bytes().is_empty() {
            if skips(&Folder { path: &folder, is_cache, is_checkout }) {
                continue;
            }
            files.extend(entries.is_empty().then(|| (folder.join(b""), Seen::default())));
        }
        for (name, kind, entry) in entries.iter().filter(|(name, ..)| name != ".git") {
            let path = folder.join(name.as_encoded_bytes());
            if kind.is_dir() {
                folders.push(path);
            } else if wants(&path) {
                // On Windows a folder's own list can be out of date.
                let found = if cfg!(windows) { entry.path().symlink_metadata() } else { entry.metadata() };
                files.extend(found.ok().map(|found| (path, Seen::of(&found))));
            }
        }
    }
    files.into_iter().collect()
}

/// Removes a file, a link or a whole folder, if there is one. No link is followed.
pub(in crate::workspace) fn remove_all(path: &Path) -> io::Result<()> {
    let Ok(found) = path.symlink_metadata() else { return Ok(()) };
    if !found.is_dir() {
        // On Windows a link to a folder is removed as a folder.
        return fs::remove_file(path).or_else(|error| fs::remove_dir(path).map_err(|_| error));
    }
    or_absent(fs::remove_dir_all(path)).or_else(|_| {
        // Go's module cache, for one, has folders that nobody may write to.
        let mut folders = vec![path.to_owned()];
        while let Some(folder) = folders.pop() {
            open_up(&folder);
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            folders.extend(entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
        }
        fs::remove_dir_all(path)
    })
}

/// Lets the owner list a folder and change what is in it.
pub(in crate::workspace) fn open_up(path: &Path) {
    if let Ok(found) = path.symlink_metadata()
        && found.is_dir()
    {
        // If this fails, so does what needed it, with a better error.
        let _ = set_permissions(path, mode_of(&found) | 0o700);
    }
}
