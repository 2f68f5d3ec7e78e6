//! Taking the state of a work tree, with the repositories that are nested in it.

use std::collections::{BTreeSet, HashMap};
use std::fs::Metadata;
use std::io;
use std::path::Path;

use super::hashing::{Hashed, Stamp};
use super::listing::{Index, Lister};
use super::repository::Repository;
use super::{TreePath, TreeState, Workspace};
use crate::log::is_gateway_file;
use crate::model::{Context, Result};

/// The most files that one snapshot reads.
const MAX_READ: usize = 500_000;

/// The tree as its indexes have it, and the files that must be read to correct that.
#[derive(Default)]
struct Survey {
    indexed: TreeState,
    to_read: BTreeSet<TreePath>,
}

impl Workspace {
    /// The tree now. Only the files that look touched are read, and their contents are kept for [`Self::compare`].
    /// The index and the ignore rules are those that the first snapshot found.
    pub(crate) fn snapshot(&mut self) -> Result<TreeState> {
        let mut take = || {
            let mut survey = self.survey()?;
            // A file that has come to be ignored has not been deleted.
            survey.to_read.extend(self.hashed.keys().cloned());
            self.read(survey, true)
        };
        take().at("read the work tree", &self.root)
    }

    /// As [`Self::snapshot`]. These files count, even if they have come to be ignored.
    pub(crate) fn snapshot_with(&mut self, also: &TreeState) -> Result<TreeState> {
        let mut take = || {
            let mut survey = self.survey()?;
            survey.to_read.extend(also.paths().cloned());
            self.read(survey, true)
        };
        take().at("read the work tree", &self.root)
    }

    /// The tree now, trusting no index and no timestamp. The files in `also` count even if they are ignored.
    pub(crate) fn read_every_file(&mut self, also: &[TreePath]) -> Result<TreeState> {
        let mut take = || {
            self.hashed.clear();
            let mut survey = self.survey()?;
            survey.to_read.extend(survey.indexed.0.keys().chain(also).cloned());
            let state = self.read(survey, false);
            // Their contents were not kept, so a later snapshot must read them again.
            self.hashed.clear();
            state
        };
        take().at("read the work tree", &self.root)
    }

    /// Every path that may be a file which is not ignored. No file is read.
    pub(super) fn list_files(&mut self) -> io::Result<BTreeSet<TreePath>> {
        let Survey { indexed, mut to_read } = self.survey()?;
        to_read.retain(|path| !self.is_in_log_folder(path));
        to_read.extend(indexed.0.into_keys());
        Ok(to_read)
    }

    fn survey(&mut self) -> io::Result<Survey> {
        self.private.reset(&self.rules)?;
        let is_first = self.indexes.is_empty();
        let (mut survey, mut files, mut finder) = (Survey::default(), Vec::new(), Finder::new(&self.root));
        let mut waiting: BTreeSet<TreePath> = self.indexes.keys().cloned().chain([TreePath::default()]).collect();
        // An outer folder sorts before those inside it, so each is taken once.
        while let Some(place) = waiting.pop_first() {
            let folder = place.under(&self.root);
            if !self.indexes.contains_key(&place) {
                // The index of a repository that a call has made could say anything.
                let repository = Repository::at(&folder).filter(|_| is_first);
                self.private.lenders.extend(repository.iter().map(|repository| repository.shared.join("objects")));
                self.indexes.insert(place.clone(), Index::copy(&self.private, repository.as_ref())?);
            }
            let is_there = place.as_bytes().is_empty() || finder.find(&place).is_some_and(|found| found.is_dir());
            let Some(index) = self.indexes.get_mut(&place).filter(|_| is_there) else { continue };
            let listing =
                Lister { private: &self.private, rules: &self.rules, root: &self.root, place: &place }.list(index)?;
            let Some(entries) = &index.entries else { continue };

            files.extend(entries.files.iter().cloned());
            // git lists nothing of a repository that has taken a tracked file's place.
            let replaced = listing.to_read.iter().filter(|path| path.under(&self.root).join(".git").exists());
            waiting.extend(replaced.chain(&listing.nested_repositories).chain(&entries.submodules).cloned());
            survey
                .to_read
                .extend(listing.to_read.into_iter().chain(entries.unsure.iter().chain(&entries.submodules).cloned()));
        }
        files.retain(|(path, _)| !self.is_in_log_folder(path));
        survey.indexed = TreeState(files.into_iter().collect());
        Ok(survey)
    }

    fn read(&mut self, Survey { mut indexed, mut to_read }: Survey, store: bool) -> io::Result<TreeState> {
        to_read.retain(|path| !self.is_in_log_folder(path));
        if to_read.len() > MAX_READ {
            return Err(io::Error::other(format!("more than {MAX_READ} files would have to be read; ignore some")));
        }
        let mut finder = Finder::new(&self.root);
        let found = to_read.iter().filter_map(|path| Some((path, finder.find(path)?)));
        let present: Vec<_> = found
            .filter(|(_, file)| file.is_file() || file.is_symlink())
            .map(|(path, file)| (path, Stamp::of(&file), file))
            .collect();
        let is_known = |path, stamp: &Option<Stamp>| {
            stamp.is_some() && self.hashed.get(path).is_some_and(|known| known.stamp == *stamp)
        };
        let fresh: Vec<_> = present
            .iter()
            .filter(|(path, stamp, _)| !is_known(*path, stamp))
            .map(|(path, _, file)| (*path, file))
            .collect();
        let mut contents = self.hash(&fresh, &indexed, store)?;
        for (path, _) in &fresh {
            self.hashed.remove(path);
        }

        for path in &to_read {
            indexed.0.remove(path);
        }
        let mut earlier = std::mem::take(&mut self.hashed);
        for (path, stamp, _) in present {
            if let Some(content) = contents.remove(path).or_else(|| Some(earlier.remove(path)?.content)) {
                indexed.0.insert(path.clone(), content.clone());
                self.hashed.insert(path.clone(), Hashed { stamp, content });
            }
        }
        Ok(indexed)
    }

    /// Only the gateway's own files are passed over, so that naming a source folder for the logs hides nothing.
    fn is_in_log_folder(&self, path: &TreePath) -> bool {
        let name = self.log_folder.as_ref().and_then(|folder| path.child_of(folder));
        name.and_then(|name| str::from_utf8(name).ok()).is_some_and(is_gateway_file)
    }
}

/// Looks up files without following any link on the way to them. It remembers which folders are real.
pub(super) struct Finder<'a> {
    root: &'a Path,
    pub(super) folders: HashMap<TreePath, Option<Metadata>>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(root: &'a Path) -> Self {
        Self { root, folders: HashMap::new() }
    }

    pub(super) fn find(&mut self, path: &TreePath) -> Option<Metadata> {
        let root = self.root;
        let look = |path: &TreePath| path.under(root).symlink_metadata().ok();
        let mut is_real =
            |folder| self.folders.entry(folder).or_insert_with_key(look).as_ref().is_some_and(Metadata::is_dir);
        path.folders().all(&mut is_real).then(|| look(path))?
    }
}
