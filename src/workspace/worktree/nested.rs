//! Submodules and other nested repositories in a worktree.
//!
//! Each gets a repository of its own that borrows the objects of the user's. A linked worktree would not do, since
//! `git submodule update` would then point the user's submodule at it.

use std::path::Path;
use std::{fs, io};

use crate::workspace::repository::Repository;
use crate::workspace::{Head, Workspace};

/// The commit that such a repository starts from. As a remote's branch, it does not count as a commit of its own.
const START: &str = "refs/remotes/cli-gateway/start";

impl Workspace {
    pub(super) fn add_nested_repositories(&self, worktree: &Path) -> io::Result<()> {
        for place in self.indexes.keys().filter(|place| !place.as_bytes().is_empty()) {
            let (from, to) = (place.under(&self.root), place.under(worktree));
            // git leaves an empty folder for a submodule that is not checked out.
            if from.is_dir() && !from.is_symlink() {
                fs::create_dir_all(&to)?;
            }
            if let Some(lender) = Repository::at(&from)
                && let Some(commit) = Head::of(&from).commit
            {
                self.borrow(&from, &lender, &to, &commit)?;
                self.copy_index(&from, &to)?;
            }
        }
        Ok(())
    }

    pub(in crate::workspace) fn borrow(
        &self,
        from: &Path,
        lender: &Repository,
        to: &Path,
        commit: &str,
    ) -> io::Result<()> {
        let git = || self.git.command(to);
        let format = if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        git().args(["init", "--quiet", "--template=", format]).output()?;
        let objects = lender.shared.join("objects");
        fs::create_dir_all(to.join(".git/objects/info"))?;
        fs::write(to.join(".git/objects/info/alternates"), [objects.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
        if lender.shared.join("shallow").is_file() {
            fs::copy(lender.shared.join("shallow"), to.join(".git/shallow"))?;
        }
        let tags =
            self.git.command(from).args(["for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags"]);
        let refs = [tags.output()?, format!("create {START} {commit}\noption no-deref\nupdate HEAD {commit}\n").into()];
        git().args(["update-ref", "--stdin"]).input(refs.concat()).output()?;
        if let Some(url) = self.git.command(from).args(["config", "--get", "remote.origin.url"]).answer()? {
            git().args(["remote", "add", "--", "origin", &url]).output()?;
        }
        Ok(())
    }
}
