//! Where a work tree keeps its repository.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

/// Far longer than any ref or path.
pub(super) const MAX_LINE: u64 = 64 << 10;

/// Opens only a regular file, since opening a named pipe would wait for ever.
pub(super) fn open(path: &Path) -> Option<BufReader<File>> {
    path.is_file().then(|| File::open(path).ok().map(BufReader::new))?
}

pub(super) fn first_line(path: &Path) -> Option<String> {
    Some(open(path)?.take(MAX_LINE).lines().next()?.ok()?.trim().to_owned())
}

pub(super) struct Repository {
    /// The folder with this worktree's HEAD and index.
    pub(super) own: PathBuf,
    /// The folder with the refs and objects that all worktrees share.
    pub(super) shared: PathBuf,
}

impl Repository {
    pub(super) fn at(folder: &Path) -> Option<Self> {
        let mut own = folder.join(".git");
        if !own.metadata().ok()?.is_dir() {
            // A worktree or submodule has a file that points to its repository.
            own = folder.join(first_line(&own)?.strip_prefix("gitdir: ")?);
        }
        let shared = first_line(&own.join("commondir")).map_or_else(|| own.clone(), |common| own.join(common));
        own.join("HEAD").is_file().then_some(Self { own, shared })
    }
}
