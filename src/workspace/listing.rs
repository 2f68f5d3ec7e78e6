//! Asking git which files one repository has, and which of them may not be as its index says.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{io, thread};

use super::git::{records, split_at_tab, unexpected};
use super::private::PrivateGit;
use super::repository::Repository;
use super::rules::text_of;
use super::state::SUBMODULE;
use super::{Content, Rules, TreePath};
use crate::base::files::{self, Scratch};

/// A private copy of a repository's index. It spares reading the files that have not been touched.
pub(super) struct Index {
    pub(super) file: Scratch,
    /// `None` until git has listed them.
    pub(super) entries: Option<Entries>,
    /// The repository's own index, and its time when it was copied.
    original: Option<(PathBuf, SystemTime)>,
}

#[derive(Default)]
pub(super) struct Entries {
    /// In order, with paths from the outermost tree's root.
    pub(super) files: Vec<(TreePath, Content)>,
    /// Those for which the index cannot vouch: it is told to pass over them, they are in conflict, or it holds what a
    /// filter made of them.
    pub(super) unsure: Vec<TreePath>,
    /// Those of them that git calls unchanged all the same: filtered and untouched, or left out of a sparse checkout.
    pub(super) vouched: BTreeSet<TreePath>,
    pub(super) submodules: Vec<TreePath>,
}

impl Index {
    /// Without a repository the index is empty, and so every file is read.
    pub(super) fn copy(private: &PrivateGit, repository: Option<&Repository>) -> io::Result<Self> {
        let mut index = Self { file: private.scratch(), entries: None, original: None };
        let Some(folder) = repository.map(|repository| &repository.own).filter(|own| own.join("index").is_file())
        else {
            return Ok(index);
        };
        let (mut original, mut copy) = (File::open(folder.join("index"))?, files::create_private(&index.file.0)?);
        io::copy(&mut original, &mut copy)?;
        // git distrusts the entries of files that are as new as the index, so the copy must be no newer.
        let written = original.metadata()?.modified()?;
        copy.set_modified(written)?;
        index.original = Some((folder.join("index"), written));
        for entry in fs::read_dir(folder)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with("sharedindex.") && entry.path().is_file() {
                fs::copy(entry.path(), private.folder().join(entry.file_name()))?;
            }
        }
        Ok(index)
    }
}

/// What one look at a repository's folder found.
#[derive(Default)]
pub(super) struct Listing {
    /// The files that are new, gone or touched.
    pub(super) to_read: Vec<TreePath>,
    pub(super) nested_repositories: Vec<TreePath>,
}

/// A file that is not the user's to read, such as one that a container left, is no part of the tree unless git tracks it.
fn is_forbidden(file: &Path) -> bool {
    !file.is_symlink()
        && file.is_file()
        && File::open(file).is_err_and(|it| it.kind() == io::ErrorKind::PermissionDenied)
}

/// A repository at `place` in the outermost tree.
pub(super) struct Lister<'a> {
    pub(super) private: &'a PrivateGit,
    pub(super) rules: &'a Rules,
    pub(super) root: &'a Path,
    pub(super) place: &'a TreePath,
}

impl Lister<'_> {
    /// Also fills in the index's entries, if this is the first look.
    pub(super) fn list(&self, index: &mut Index) -> io::Result<Listing> {
        let (tree, file) = (self.place.under(self.root), &index.file.0);
        let touched =
            self.private.reader(&tree, file).args(["diff-files", "--name-only", "-z", "--ignore-submodules=all"]);
        // An ignore file always counts, since one that ignores itself could hide its folder without a trace.
        let mut untracked = self.private.reader(&tree, file).args(["ls-files", "--others", "-z"]);
        untracked = untracked.args(["--exclude-per-directory=.gitignore", "--exclude=!.gitignore"]);
        let own_ignores = self.private.scratch();
        io::Write::write_all(
            &mut files::create_private(&own_ignores.0)?,
            self.rules.ignores_at(self.place).as_bytes(),
        )?;
        for file in [&self.private.folder().join("user-ignores"), &own_ignores.0] {
            untracked = untracked.arg("--exclude-from").arg(file);
        }
        let (touched, untracked) = thread::scope(|scope| {
            let touched = thread::Builder::new().spawn_scoped(scope, || touched.output())?;
            let untracked = thread::Builder::new().spawn_scoped(scope, || untracked.output())?;
            if index.entries.is_none() {
                index.entries = Some(self.entries(&tree, file)?);
            }
            io::Result::Ok((touched.join().map_err(|_| unexpected())??, untracked.join().map_err(|_| unexpected())??))
        })?;

        let mut listing = Listing::default();
        listing.to_read.extend(records(&touched).map(|record| self.place.join(record)));
        if let Some(entries) = &mut index.entries {
            listing.to_read.iter().for_each(|path| _ = entries.vouched.remove(path));
        }
        for record in records(&untracked) {
            match record.strip_suffix(b"/") {
                Some(folder) => listing.nested_repositories.push(self.place.join(folder)),
                None if is_forbidden(&self.place.join(record).under(self.root)) => {}
                None => listing.to_read.push(self.place.join(record)),
            }
        }
        listing.to_read.extend(self.forced_in(index)?);
        Ok(listing)
    }

    /// The files that have entered the repository's index since it was copied. `git add -f` takes ignored ones too.
    fn forced_in(&self, index: &Index) -> io::Result<Vec<TreePath>> {
        let is_newer =
            |(file, then): &&(PathBuf, _)| file.metadata().and_then(|it| it.modified()).is_ok_and(|now| now != *then);
        let Some(entries) = index.original.as_ref().filter(is_newer).and(index.entries.as_ref()) else {
            return Ok(Vec::new());
        };
        let tree = self.place.under(self.root);
        let now = Index::copy(self.private, Repository::at(&tree).as_ref())?;
        // An index that a call has ruined adds nothing.
        let listed = self.private.reader(&tree, &now.file.0).args(["ls-files", "-z"]).output().unwrap_or_default();
        let paths = records(&listed).map(|record| self.place.join(record));
        Ok(paths.filter(|path| entries.files.binary_search_by(|(known, _)| known.cmp(path)).is_err()).collect())
    }

    fn entries(&self, tree: &Path, index: &Path) -> io::Result<Entries> {
        let mut entries = Entries::default();
        // Each record is `TAG MODE ID STAGE`, a tab and the path. The tag `H` means that no flag is set.
        for record in records(&self.private.reader(tree, index).args(["ls-files", "--stage", "-v", "-z"]).output()?) {
            let (facts, path) = split_at_tab(record)?;
            let (path, content) =
                (self.place.join(path), facts.get(2..).and_then(Content::parse).ok_or_else(unexpected)?);
            if content.mode == SUBMODULE {
                entries.submodules.push(path);
                continue;
            }
            if !facts.starts_with(b"H") || !facts.ends_with(b" 0") {
                entries.unsure.push(path.clone());
            }
            if facts.starts_with(b"S") && path.under(self.root).symlink_metadata().is_err() {
                entries.vouched.insert(path.clone());
            }
            entries.files.push((path, content));
        }
        if self.may_use_filters(&entries, tree) {
            let filtered =
                self.private.reader(tree, index).args(["ls-files", "-z", ":(exclude,attr:!filter)"]).output()?;
            let filtered: Vec<TreePath> = records(&filtered).map(|path| self.place.join(path)).collect();
            entries.vouched.extend(filtered.iter().filter(|path| entries.unsure.binary_search(path).is_err()).cloned());
            entries.unsure.extend(filtered);
        }
        Ok(entries)
    }

    /// Looking up every file's attributes would take as long as the rest of a snapshot.
    fn may_use_filters(&self, entries: &Entries, tree: &Path) -> bool {
        let tracked =
            entries.files.iter().map(|(path, _)| path).filter(|path| path.as_bytes().ends_with(b"/.gitattributes"));
        let mut files = tracked.map(|path| path.under(self.root)).chain([tree.join(".gitattributes")]);
        [&self.rules.user_attributes, &self.rules.own_attributes].iter().any(|text| text.contains("filter="))
            || files.any(|file| text_of(&file).contains("filter="))
    }
}
