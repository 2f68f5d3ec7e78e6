//! Git worktrees that start from a kept tree, and whose removal loses nothing.

mod claim;
mod nested;
mod removal;
mod rescue;
mod shared;

use std::path::{Path, PathBuf};
use std::{fs, io};

pub(crate) use claim::{Worktree, clear_dead};
pub(crate) use shared::Shared;

use super::listing::Index;
use super::repository::Repository;
use super::trees::{Tree, Trees};
use super::{Head, TreePath, TreeState, Workspace};
use crate::base::files::{copy_file_or_link, create_private_dir, home, real_path};
use crate::model::{Context, Error, Result};

/// Inside one of git's hooks, these would lead a child in a worktree back to the user's repository.
pub(crate) const GIT_VARIABLES: [&str; 8] = [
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
    let home = home().ok_or_else(|| Error::usage("worktrees go in the home folder, and there is none; set HOME"))?;
    let own = real_path(&home).unwrap_or(home).join(".cli-gateway");
    let folder = real_path(&own).unwrap_or(own).join("worktrees");
    Ok(real_path(&folder).unwrap_or(folder))
}

impl Workspace {
    /// Makes a worktree of this repository with these files. No filter runs.
    pub(crate) fn create_worktree(&self, trees: &Trees, tree: &Tree, name: &str) -> Result<Worktree> {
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
        let filled = self.copy_index(&self.root, &at).and_then(|()| self.add_nested_repositories(&at));
        filled.at("make a worktree at", &at).map(|()| worktree)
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

impl Worktree {
    /// Copies in the files of `from` that `tree` does not list, such as installed dependencies.
    pub(crate) fn borrow_ignored_files(&self, from: &Path, tree: &TreeState) -> Result<()> {
        let walk =
            ignore::WalkBuilder::new(from).standard_filters(false).filter_entry(|it| it.file_name() != ".git").build();
        for entry in walk.flatten().filter(|it| it.file_type().is_some_and(|it| it.is_file() || it.is_symlink())) {
            let Some(path) = TreePath::relative(from, entry.path()).filter(|path| tree.get(path).is_none()) else {
                continue;
            };
            let to = path.under(self.path());
            if to.symlink_metadata().is_err() && path.folders().all(|folder| !folder.under(self.path()).is_symlink()) {
                let copied = to.parent().into_iter().try_for_each(fs::create_dir_all);
                copied.and_then(|()| copy_file_or_link(entry.path(), &to)).at("copy", entry.path())?;
            }
        }
        Ok(())
    }
}
