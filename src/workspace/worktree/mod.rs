//! Git worktrees that start from a kept tree, and whose removal loses nothing.

mod claim;
mod nested;
mod removal;
mod rescue;
mod shared;

use std::path::{Path, PathBuf};
use std::{fs, io};

pub(crate) use claim::{Worktree, clear_dead};
pub(crate) use shared::{Shared, SharedChange};

use super::copy::{Ignored, Move};
use super::listing::Index;
use super::repository::Repository;
use super::trees::{Tree, Trees};
use super::{Head, Workspace, own_folder};
use crate::base::files::create_private_dir;
use crate::model::{Context, Error, Result};

/// In the git folder of a worktree of ours. It holds the root of the tree that the worktree was made from.
const ORIGIN: &str = "cli-gateway-origin";

/// Inside one of git's hooks, these would lead a child in a worktree back to the user's repository.
pub(super) const GIT_VARIABLES: [&str; 8] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
];

/// Where the worktrees of orders and chains go.
pub(crate) fn folder() -> Result<PathBuf> {
    own_folder("worktrees")
}

/// The tree that a worktree of ours was made from.
pub(super) fn origin_of(root: &Path) -> Option<PathBuf> {
    fs::read_to_string(Repository::at(root)?.own.join(ORIGIN)).ok().map(Into::into)
}

/// How to lead a child in this folder away from the user's tree, if the folder is in a worktree of ours.
pub(crate) fn move_into(place: &Path) -> Option<Move> {
    let all = folder().ok()?;
    let root = all.join(place.strip_prefix(&all).ok()?.iter().next()?);
    Move::new(&origin_of(&root)?, root).ok()
}

impl Workspace {
    /// Makes a worktree of this repository with these files, and the ignored ones. No filter runs.
    /// With `is_head` they are those of HEAD, so what the user has staged is not staged there.
    pub(crate) fn create_worktree(
        &self,
        trees: &Trees,
        tree: &Tree,
        ignored: &Ignored,
        name: &str,
        is_head: bool,
    ) -> Result<Worktree> {
        let folder = folder()?;
        if folder.starts_with(&self.root) {
            let (folder, root) = (folder.display(), self.root.display());
            return Err(Error::usage(format!(
                "a worktree in {folder} would be inside the project, {root}; do without one"
            )));
        }
        create_private_dir(&folder).at("create", &folder)?;
        let at = folder.join(name);
        let mut worktree = Worktree::claim_new(self, &at).at("make a worktree at", &at)?;
        worktree.started_at(self.add_worktree(&at).at("make a worktree at", &at)?);
        trees.check_out(tree, &at)?;
        let indexed = match is_head {
            true => self.git.command(&at).args(["read-tree", "HEAD"]).output().and_then(|_| self.copy_index(&at, &at)),
            false => self.copy_index(&self.root, &at),
        };
        let filled = indexed.and_then(|()| self.add_nested_repositories(&at));
        let note = |own: Repository| fs::write(own.own.join(ORIGIN), self.root.to_string_lossy().as_bytes());
        filled.and_then(|()| Repository::at(&at).map_or(Ok(()), note)).at("make a worktree at", &at)?;
        ignored.carry_to(tree, &Move::new(&self.root, at)?).map(|()| worktree)
    }

    /// Gives the commit that it is on.
    fn add_worktree(&self, at: &Path) -> io::Result<String> {
        let git = || self.git.command(&self.root);
        let commit = match Head::of(&self.root).commit {
            Some(commit) => commit,
            None => self.commit_tree(&git().arg("mktree").text()?, None, "Start")?,
        };
        git().args(["worktree", "add", "--quiet", "--detach", "--no-checkout"]).arg(at).arg(&commit).output()?;
        Ok(commit)
    }

    /// With the same index, `git status` says there what it says here.
    fn copy_index(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.private.reset(&self.rules)?;
        let index = Index::copy(&self.private, Repository::at(from).as_ref())?;
        if let Some(repository) = Repository::at(to).filter(|_| index.file.0.exists()) {
            let refresh =
                ["update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh", "--force-write-index"];
            self.private.reader(to, &index.file.0).args(refresh).unhurried().output()?;
            fs::copy(&index.file.0, repository.own.join("index"))?;
        }
        Ok(())
    }
}
