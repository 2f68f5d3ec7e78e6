//! A clean copy of a tree, in which checks run: its files, the ignored files that it needs, and nothing else.
//!
//! A repository's copies stay at steady paths, so that a build tool's cache there stays good. Only what differs is
//! written, and every file is looked at after each run, since a run may change any.

mod ignored;
mod moving;
mod slots;
mod walk;

use std::collections::HashSet;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub(super) use ignored::KEPT;
pub(crate) use ignored::{Guarded, Ignored, hides_itself, is_cache_file};
pub(crate) use moving::Move;
pub(crate) use slots::prune;
use walk::{Folder, Listing, Seen};
pub(super) use walk::{open_up, remove_all};

use super::repository::Repository;
use super::trees::{Tree, Trees};
use super::{Globs, Head, TreePath, Workspace};
use crate::base::files::{self, or_absent, with_suffix};
use crate::model::{Context, Result};

/// No other process uses it while this lives.
pub(crate) struct CleanCopy {
    slot: PathBuf,
    /// From the user's tree to this one.
    pub(crate) moved: Move,
    /// A digest of each file that was put here: its path, its source, and how it looked afterwards.
    placed: HashSet<u64>,
    /// What is here now. `None` once anything may have run.
    seen: Option<Listing>,
    /// The files that were here after the dependencies were installed anew. They stand in for the ignored ones.
    installed: Option<HashSet<TreePath>>,
    _lock: File,
}

/// What is to be in the copy.
#[derive(Clone, Copy)]
pub(crate) struct Contents<'a> {
    pub(crate) trees: &'a Trees,
    pub(crate) tree: &'a Tree,
    pub(crate) ignored: &'a Ignored,
}

/// What a run did to the copy.
#[derive(Default)]
pub(crate) struct Traces {
    /// The files outside the tree that it made or changed.
    pub(crate) written: Vec<TreePath>,
    /// The tree's own files that it changed or removed.
    pub(crate) altered: Vec<TreePath>,
}

impl Contents<'_> {
    fn mark(&self, path: &TreePath, seen: Seen) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        match self.tree.files.get(path) {
            Some(content) => (content.mode, &content.id).hash(&mut hasher),
            None => (&self.ignored.root, self.ignored.files.get(path)?).hash(&mut hasher),
        }
        (path, seen).hash(&mut hasher);
        Some(hasher.finish())
    }
}

impl Workspace {
    pub(crate) fn clean_copy(&self) -> Result<CleanCopy> {
        let (slot, lock) = slots::take(&self.root)?;
        let root = slot.join(self.root.file_name().unwrap_or("project".as_ref()));
        let marks = fs::read(with_suffix(&slot, slots::MARKS)).unwrap_or_default();
        let placed = marks.as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes)).collect();
        let prepare = || {
            files::create_private_dir(&root)?;
            slots::link_neighbours(&self.root, &root);
            self.lend_history(&self.root, &root)?;
            // A build often begins with `git submodule update`, which wants a repository there.
            for (place, _) in super::rules::submodules(&self.git, &self.root) {
                let place = TreePath::from(place.as_str());
                // An earlier run may have left a link on the way.
                for path in place.folders().chain([place.clone()]).map(|it| it.under(&root)) {
                    if path.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                        remove_all(&path)?;
                    }
                }
                fs::create_dir_all(place.under(&root))?;
                self.lend_history(&place.under(&self.root), &place.under(&root))?;
            }
            io::Result::Ok(())
        };
        prepare().at("prepare a copy in", &root)?;
        Ok(CleanCopy { slot, moved: Move::new(&self.root, root)?, placed, seen: None, installed: None, _lock: lock })
    }

    /// Builds ask git for a version, and linters for what is ignored.
    fn lend_history(&self, from: &Path, copy: &Path) -> io::Result<()> {
        let commit = Head::of(from).commit;
        if Repository::at(copy).is_some() && Head::of(copy).commit == commit {
            return Ok(());
        }
        remove_all(&copy.join(".git"))?;
        match Repository::at(from).zip(commit) {
            Some((lender, commit)) => {
                self.borrow(from, &lender, copy, &commit)?;
                self.git.command(copy).args(["read-tree", &commit]).output().map(drop)
            }
            None => self.git.command(copy).args(["init", "--quiet", "--template="]).output().map(drop),
        }
    }
}

impl CleanCopy {
    pub(crate) fn root(&self) -> &Path {
        &self.moved.to
    }

    /// Makes the copy hold just this. The files in `touch` are written even if they are right, so that a build tool
    /// which goes by times does not take an ignored product of other code for theirs.
    pub(crate) fn fill(&mut self, wanted: Contents<'_>, touch: &[TreePath]) -> Result<()> {
        self.try_fill(wanted, touch).or_else(|_| {
            // A run may have left anything, such as a folder that cannot be written to.
            let root = self.root().to_owned();
            let entries = fs::read_dir(&root).into_iter().flatten().flatten().filter(|it| it.file_name() != ".git");
            entries.into_iter().try_for_each(|entry| remove_all(&entry.path())).at("clear", &root)?;
            (self.seen, self.installed) = (None, None);
            self.try_fill(wanted, touch)
        })
    }

    fn try_fill(&mut self, wanted: Contents<'_>, touch: &[TreePath]) -> Result<()> {
        let (root, files) = (self.root().to_owned(), &wanted.tree.files);
        let mut seen = self.seen.take().unwrap_or_else(|| self.look(wanted.tree));
        let (mut placed, mut stale) = (HashSet::with_capacity(seen.len()), Vec::new());
        seen.retain(|path, found| {
            let mark = wanted.mark(path, *found).filter(|mark| self.placed.contains(mark));
            let stays = match &self.installed {
                Some(installed) if files.get(path).is_none() => installed.contains(path),
                _ => mark.is_some() && touch.binary_search(path).is_err(),
            };
            if stays {
                placed.extend(mark)
            } else {
                stale.push(path.clone())
            }
            stays
        });
        self.placed = placed;
        stale.iter().try_for_each(|path| self.remove(path, wanted.tree)).at("clear", &root)?;

        let mut written = Vec::new();
        if self.installed.is_none() {
            let missing =
                wanted.ignored.files.keys().filter(|it| !seen.contains_key(it) && wanted.tree.leaves_free(it));
            written.extend(missing.cloned());
            wanted.ignored.carry(&written, &root, Some(&self.moved))?;
        }
        let missing = wanted.tree.only(|path| !seen.contains_key(path));
        if missing.files.paths().next().is_some() {
            missing.files.paths().try_for_each(|path| self.remove(path, wanted.tree)).at("clear", &root)?;
            wanted.trees.check_out(&missing, &root)?;
        }
        for path in written.iter().chain(missing.files.paths()) {
            let Some(found) = Seen::at(&root, path) else { continue };
            self.placed.extend(wanted.mark(path, found));
            seen.insert(path.clone(), found);
        }
        self.seen = Some(seen);
        self.save().at("write beside", &self.slot)
    }

    fn look(&self, tree: &Tree) -> Listing {
        // pytest's cache says which tests to run, and so is no mere help to speed.
        let stays =
            |it: &Folder<'_>| it.is_cache && it.path.name() != b".pytest_cache" && !tree.files.has_folder(it.path);
        walk::list(self.root(), &stays, &|_| true)
    }

    /// Also removes the folders that this leaves empty, and what Python has compiled there.
    fn remove(&self, path: &TreePath, tree: &Tree) -> io::Result<()> {
        let place = path.under(self.root());
        if path.folders().any(|folder| folder.under(self.root()).is_symlink()) {
            return Ok(());
        }
        remove_all(&place)?;
        if path.name().ends_with(b".py") {
            // Python tells an old file by its size and its second.
            let compiled = place.with_file_name("__pycache__");
            if TreePath::relative(self.root(), &compiled).is_some_and(|it| !tree.files.has_folder(&it)) {
                remove_all(&compiled)?;
            }
        }
        path.folders().rev().take_while(|folder| fs::remove_dir(folder.under(self.root())).is_ok()).for_each(drop);
        Ok(())
    }

    /// It returns once the file system's clock has moved on, so that no later write can look like one of ours.
    fn save(&self) -> io::Result<()> {
        let path = with_suffix(&self.slot, slots::MARKS);
        or_absent(fs::remove_file(&path))?;
        let mut file = files::create_private(&path)?;
        io::Write::write_all(&mut file, &self.placed.iter().flat_map(|mark| mark.to_le_bytes()).collect::<Vec<u8>>())?;
        let (written, began) = (file.metadata()?.modified()?, SystemTime::now());
        loop {
            io::Write::write_all(&mut file, &[0; 8])?;
            if file.metadata()?.modified()? > written || !began.elapsed().is_ok_and(|time| time.as_secs() < 3) {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// What has happened here since [`Self::fill`], or since this was last asked.
    pub(crate) fn traces(&mut self, tree: &Tree) -> Traces {
        let (before, now) = (self.seen.take().unwrap_or_default(), self.look(tree));
        let written = now.iter().filter(|(path, found)| before.get(path) != Some(found) && !path.is_folder());
        let written = written.map(|(path, _)| path).filter(|path| tree.files.get(path).is_none()).cloned().collect();
        let altered = tree.files.paths().filter(|path| now.get(path) != before.get(path)).cloned().collect();
        self.seen = Some(now);
        Traces { written, altered }
    }

    /// The files that match, also in caches.
    pub(crate) fn files_matching(&self, globs: &Globs) -> Vec<PathBuf> {
        let found = (!globs.is_empty()).then(|| walk::list(self.root(), &|_| false, &|path| globs.matches(path)));
        found.iter().flat_map(|it| it.keys()).filter(|it| !it.is_folder()).map(|it| it.under(self.root())).collect()
    }

    /// Puts back these files of the tree, and leaves all else as it is.
    pub(crate) fn restore(&mut self, wanted: Contents<'_>, paths: &[TreePath]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let all = self.seen.iter().flat_map(|seen| seen.keys().cloned()).collect();
        let installed = self.installed.replace(all);
        let filled = self.try_fill(wanted, paths);
        self.installed = installed;
        filled
    }

    /// From now on, what is here stands in for the ignored files.
    pub(crate) fn keep_installed(&mut self, tree: &Tree) {
        self.traces(tree);
        let here = self.seen.iter().flat_map(|seen| seen.keys()).filter(|path| tree.files.get(path).is_none());
        self.installed = Some(here.cloned().collect());
    }

    pub(crate) fn has_installed(&self) -> bool {
        self.installed.is_some()
    }

    pub(crate) fn forget_installed(&mut self) {
        self.installed = None;
    }
}
