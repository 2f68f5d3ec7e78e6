//! Reading files into blobs, as git would add them but with no filter.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::time::{Duration, SystemTime};

use data_encoding::HEXLOWER;
use sha2::Digest;

use super::git::GitCommand;
use super::{Content, TreePath, TreeState, Workspace};
use crate::base::files::{FnWriter, copy_all};
use crate::base::parallel;
use crate::base::units::show_size;

/// Of a larger file, only the id is kept.
pub(super) const MAX_CONTENT: u64 = 32 << 20;
/// The most that one snapshot keeps of the files that differ from the index.
const MAX_STORED: u64 = 1 << 30;
const FEW_FILES: usize = 16;
const SMALL_FILE: u64 = 128 << 10;
/// A file that was written this lately could be written again without its time changing.
const TIME_GRAIN: Duration = Duration::from_secs(2);

/// What tells that a file has not been touched since it was read.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Stamp {
    length: u64,
    modified: SystemTime,
    /// The inode and its time of change, which a program cannot set back.
    inode: (u64, i64, i64),
}

impl Stamp {
    /// `None` for a file that is too new to tell.
    pub(super) fn of(file: &Metadata) -> Option<Self> {
        #[cfg(unix)]
        let inode = {
            use std::os::unix::fs::MetadataExt;
            (file.ino(), file.ctime(), file.ctime_nsec())
        };
        #[cfg(windows)]
        let inode = (0, 0, 0);
        let modified = file.modified().ok().filter(|time| time.elapsed().is_ok_and(|age| age > TIME_GRAIN))?;
        Some(Self { length: file.len(), modified, inode })
    }
}

pub(super) struct Hashed {
    pub(super) stamp: Option<Stamp>,
    pub(super) content: Content,
}

type Contents = BTreeMap<TreePath, Content>;

/// The files and links that are to be read.
pub(super) type Files<'a> = [(&'a TreePath, &'a Metadata)];

impl Workspace {
    /// Gives each file's content. With `store`, those that differ from `indexed` are kept for a patch.
    pub(super) fn hash(&self, files: &Files<'_>, indexed: &TreeState, store: bool) -> io::Result<Contents> {
        let small: Vec<_> = files.iter().copied().filter(|(_, file)| file.len() <= MAX_CONTENT).collect();
        // Most tracked files that look touched are not, so they are first only hashed.
        let to_hash: Vec<_> = small.iter().copied().filter(|(path, _)| !store || indexed.get(path).is_some()).collect();
        let hash = || self.add(&to_hash, indexed, false);
        // Storing a few files in vain takes less time than waiting to hear which have changed.
        let are_few = small.len() <= FEW_FILES && small.iter().all(|(_, file)| file.len() <= SMALL_FILE);
        let (found, stored) = match store && are_few && !to_hash.is_empty() {
            true => parallel::both(hash, || Some(self.add(&small, indexed, true))),
            false => (hash(), None),
        };
        let mut found = found?;
        if store {
            let differs = |path: &TreePath| indexed.get(path).is_none_or(|known| found.get(path) != Some(known));
            let to_store: Vec<_> = small.iter().copied().filter(|(path, _)| differs(path)).collect();
            let mut stored = stored.unwrap_or_else(|| self.store(&to_store, indexed))?;
            stored.retain(|path, _| differs(path));
            self.take_stored(stored, &mut found)?;
        }
        // What is left is too large, or has a name that git will not take, such as `.GIT`.
        for (path, file) in files {
            if !found.contains_key(path) {
                found.extend(
                    self.hash_unconverted(path, file, indexed.get(path))?.map(|content| ((*path).clone(), content)),
                );
            }
        }
        Ok(found)
    }

    fn store(&self, files: &Files<'_>, indexed: &TreeState) -> io::Result<Contents> {
        if files.iter().map(|(_, file)| file.len()).sum::<u64>() > MAX_STORED {
            let limit = show_size(MAX_STORED);
            return Err(io::Error::other(format!(
                "its uncommitted files take more than {limit}; commit or ignore some"
            )));
        }
        self.add(files, indexed, true)
    }

    fn take_stored(&self, stored: Contents, found: &mut Contents) -> io::Result<()> {
        let mut keep_crlf = Vec::new();
        for (path, content) in stored {
            // git leaves CRLF alone in a file that was committed with it, which it can tell only while it sees the
            // repository's objects.
            if found.get(&path).is_some_and(|hashed| hashed.id != content.id) {
                keep_crlf.push(path.clone());
            }
            found.insert(path, content);
        }
        if !keep_crlf.is_empty() {
            let list: String = keep_crlf.iter().map(|path| path.quoted().into_owned() + "\n").collect();
            let command = self.private.command(&self.root, &self.private.scratch().0);
            let ids =
                command.args(["hash-object", "-w", "--no-filters", "--stdin-paths"]).input(list.into()).output()?;
            for (path, id) in keep_crlf.into_iter().zip(String::from_utf8_lossy(&ids).lines()) {
                found.entry(path).and_modify(|content| content.id = id.into());
            }
        }
        Ok(())
    }

    /// Adds the files to a new index that has just their old entries, from which git takes modes and line ends.
    fn add(&self, files: &Files<'_>, indexed: &TreeState, write: bool) -> io::Result<Contents> {
        if files.is_empty() {
            return Ok(BTreeMap::new());
        }
        let index = self.private.scratch();
        self.fill_index(&index.0, files.iter().filter_map(|(path, _)| Some((*path, indexed.get(path)?))))?;
        let update: GitCommand = match write {
            true => self.private.command(&self.root, &index.0).arg("update-index"),
            false => self.private.reader(&self.root, &index.0).args(["update-index", "--info-only"]),
        };
        update.args(["--add", "--remove", "--replace"]).paths(files.iter().map(|(path, _)| *path)).output()?;
        Ok(TreeState::of_index(self.private.command(&self.root, &index.0))?.0)
    }

    pub(super) fn fill_index<'a>(
        &self,
        index: &Path,
        entries: impl Iterator<Item = (&'a TreePath, &'a Content)>,
    ) -> io::Result<()> {
        TreeState::fill_index(self.private.command(&self.root, index), entries)
    }

    /// The blob id of the bytes as they are. `None` if the file has gone meanwhile.
    fn hash_unconverted(
        &self,
        path: &TreePath,
        file: &Metadata,
        indexed: Option<&Content>,
    ) -> io::Result<Option<Content>> {
        let id = match raw_id(&path.under(&self.root), file, self.rules.uses_sha256) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            id => id?,
        };
        #[cfg(unix)]
        let executable = std::os::unix::fs::MetadataExt::mode(file) & 0o100 != 0;
        #[cfg(windows)]
        let executable = false;
        let mode = match (file.is_symlink(), self.rules.trusts_modes(), executable) {
            (true, ..) => 0o120_000,
            (_, true, true) => 0o100_755,
            (_, true, false) => 0o100_644,
            (_, false, _) => indexed.map_or(0o100_644, |content| content.mode),
        };
        Ok(Some(Content { mode, id: id.into() }))
    }
}

/// Whether the file has the bytes of this blob. `None` stands for no file.
pub(crate) fn holds_blob(place: &Path, id: Option<&str>) -> bool {
    match (place.symlink_metadata().ok().filter(|found| found.is_file() || found.is_symlink()), id) {
        (Some(file), Some(id)) => raw_id(place, &file, id.len() == 64).is_ok_and(|found| found == id),
        (file, id) => file.is_none() && id.is_none(),
    }
}

/// The blob id of a file's bytes as they are, or of a link's target.
pub(super) fn raw_id(place: &Path, file: &Metadata, uses_sha256: bool) -> io::Result<String> {
    let (bytes, length): (Box<dyn Read>, u64) = if file.is_symlink() {
        let target = fs::read_link(place)?.into_os_string().into_encoded_bytes();
        let length = target.len() as u64;
        (Box::new(io::Cursor::new(target)), length)
    } else {
        (Box::new(File::open(place)?), file.len())
    };
    if uses_sha256 { blob_id::<sha2::Sha256>(bytes, length) } else { blob_id::<sha1::Sha1>(bytes, length) }
}

fn blob_id<D: Digest>(bytes: impl Read, length: u64) -> io::Result<String> {
    let mut hasher = D::new_with_prefix(format!("blob {length}\0"));
    let mut update = FnWriter(|bytes: &[u8]| {
        hasher.update(bytes);
        Ok(())
    });
    copy_all(BufReader::with_capacity(256 << 10, bytes.take(length)), &mut update)?;
    Ok(HEXLOWER.encode(&hasher.finalize()))
}
