//! What git has of a tree, as a kept tree: the files of a commit as they would be on disk.

use std::io;

use super::repository::Repository;
use super::state::SUBMODULE;
use super::trees::{Tree, Trees, Work};
use super::{Head, TreePath, TreeState, Workspace};
use crate::base::text::printable;
use crate::model::{Context, Error, Result};

/// The change from something that git has to the tree as it stands.
pub(crate) struct Since {
    pub(crate) work: Work,
    /// Both sides as git would add them.
    pub(crate) before: TreeState,
    pub(crate) after: TreeState,
}

impl Workspace {
    /// The commit at which HEAD left `name`, or else HEAD's own. `None` before the first commit.
    pub(crate) fn start_commit(&self, name: Option<&str>) -> Result<Option<String>> {
        let Some(name) = name else { return Ok(Head::of(&self.root).commit) };
        let git = || self.git.command(&self.root);
        let refuse =
            |why: &str| Error::usage(printable(&format!("cannot start from `{name}`: {why}"))).with_argument("since");
        let find = git().args(["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")]);
        let commit = find.answer().ok().flatten().ok_or_else(|| refuse("git knows no such commit; fetch it first"))?;
        let base = git().args(["merge-base", &commit, "HEAD"]).answer().ok().flatten();
        base.map(Some)
            .ok_or_else(|| refuse("it has no commit in common with HEAD; in a shallow clone, fetch more history"))
    }

    /// The files of a commit, with those of each submodule that is here.
    pub(crate) fn files_of(&self, commit: Option<&str>) -> Result<TreeState> {
        let mut files = TreeState::default();
        let mut waiting: Vec<(TreePath, String)> =
            commit.iter().map(|id| (TreePath::default(), id.to_string())).collect();
        while let Some((place, commit)) = waiting.pop() {
            let folder = place.under(&self.root);
            if Repository::at(&folder).is_none() {
                continue;
            }
            let listed = TreeState::of_object(self.git.command(&folder), &commit);
            for (path, content) in listed.doing(|| format!("read the commit {commit:.12} in {}", folder.display()))?.0 {
                let path = place.join(path.as_bytes());
                match content.mode {
                    SUBMODULE => waiting.push((path, content.id.to_string())),
                    _ => drop(files.0.insert(path, content)),
                }
            }
        }
        Ok(files)
    }

    /// The files of the last snapshot that git's own objects could not bring back.
    pub(crate) fn uncommitted_files(&self, trees: &Trees) -> Result<Tree> {
        trees.read_known(&self.root, self.hashed.keys())
    }

    /// A file that git would not call changed has the same bytes on both sides. No filter runs.
    pub(crate) fn since(&mut self, trees: &Trees, before: TreeState) -> Result<Since> {
        let after = self.snapshot()?;
        self.between(trees, (before, &Tree::default()), after)
    }

    /// As [`Self::since`], up to this workspace's snapshot. `kept` has the files that git does not.
    pub(crate) fn between(
        &self,
        trees: &Trees,
        (mut before, kept): (TreeState, &Tree),
        after: TreeState,
    ) -> Result<Since> {
        let end = trees.read_known(&self.root, after.paths())?;
        // What a filter made of a file says nothing of its bytes, and a sparse checkout lacks files.
        for entries in self.indexes.values().filter_map(|index| index.entries.as_ref()) {
            for (path, indexed) in entries.files.iter().filter(|(path, _)| entries.vouched.contains(path)) {
                if before.get(path) == Some(indexed) {
                    before.set(path, after.get(path));
                }
            }
        }
        let (paths, mut start) = (before.differences(&after), end.clone());
        let (own, committed): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| kept.files.get(path).is_some());
        start.take_from(kept, &own);
        start.take_from(&self.as_on_disk(trees, &before, &committed)?, &committed);
        Ok(Since { work: Work { start, end }, before, after })
    }

    fn as_on_disk(&self, trees: &Trees, files: &TreeState, paths: &[TreePath]) -> Result<Tree> {
        let (folder, index) = (trees.scratch_folder()?, self.private.scratch());
        let wanted: Vec<&TreePath> = paths.iter().filter(|path| files.get(path).is_some()).collect();
        let write = || -> io::Result<()> {
            let needed = |(path, _): &(&TreePath, _)| paths.binary_search(path).is_ok() || path.is_attributes_file();
            self.fill_index(&index.0, files.iter().filter(needed))?;
            let git = self.private.reader(folder.path(), &index.0).unhurried();
            git.arg("checkout-index").paths(wanted.iter().copied()).output().map(drop)
        };
        if !wanted.is_empty() {
            write().at("read the committed files of", &self.root)?;
        }
        trees.read(folder.path(), wanted)
    }
}
