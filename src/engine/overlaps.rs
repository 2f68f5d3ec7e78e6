//! Which calls are at work in one tree at the same time.
//!
//! Each such call has a file in `.trees`, named after the tree and itself. A call that starts first makes its own file and
//! then lists the others, so of any two, at least one sees the other. That one notes each in the other's file.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::base::digest::Digest;
use crate::base::files::{self, Scratch};
use crate::log::is_running;
use crate::store::Store;

pub(super) struct Presence(Scratch);

impl Presence {
    /// The calls that this one runs inside are not counted, since its work is theirs.
    pub(super) fn announce(store: &Store, root: &Path, id: &str, ancestors: &[&str]) -> io::Result<Self> {
        let folder = store.dir.join(".trees");
        let tree = format!("{}.", &Digest::of(root.as_os_str().as_encoded_bytes()).sha256[..16]);
        files::create_private_dir(&folder)?;
        let own = Self(Scratch(folder.join(format!("{tree}{id}"))));
        files::create_private(&own.0.0)?;
        for entry in fs::read_dir(&folder)?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let Some((_, other)) = name.split_once('.').filter(|(_, other)| *other != id) else { continue };
            if !is_running(&store.path_of(other)) {
                let _ = fs::remove_file(entry.path());
            } else if name.starts_with(&tree) && !ancestors.contains(&other) && note(&entry.path(), id).is_ok() {
                // Only if the other's file was still there, or that call has just ended.
                note(&own.0.0, other)?;
            }
        }
        Ok(own)
    }

    /// The ids of the calls that were there meanwhile.
    pub(super) fn leave(self) -> io::Result<Vec<String>> {
        let ids: BTreeSet<String> = fs::read_to_string(&self.0.0)?.lines().map(Into::into).collect();
        Ok(ids.into_iter().collect())
    }
}

fn note(file: &Path, id: &str) -> io::Result<()> {
    fs::File::options().append(true).open(file)?.write_all(format!("{id}\n").as_bytes())
}
