//! Removing a worktree, or what a kill has left of one.
//!
//! `git worktree remove` would run the repository's filters, and `git worktree prune` would also forget the user's own
//! worktrees on absent drives.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::claim::Claim;
use super::rescue::Rescue;
use crate::base::files::real_path;
use crate::workspace::TreeState;
use crate::workspace::copy::remove_all;
use crate::workspace::git::Git;
use crate::workspace::repository::Repository;

/// Nothing is removed unless all that has no other copy was saved. `notes` says what that was, also after an error.
pub(super) fn remove(
    git: &Git,
    at: &Path,
    claim: &Claim,
    known: &TreeState,
    notes: &mut Vec<String>,
) -> io::Result<()> {
    let entries = git_folders(&claim.origin, at);
    if claim.is_used {
        entries.iter().try_for_each(|entry| keep_commits(git, entry, claim, notes))?;
        let mut rescue = Rescue::new(git, at, &claim.origin, known);
        let saved =
            rescue.save_files().and_then(|()| entries.iter().try_for_each(|entry| rescue.save_modules(entry, notes)));
        notes.extend(rescue.note());
        saved?;
    }
    remove_all(at)?;
    entries.iter().try_for_each(fs::remove_dir_all)
}

/// The folders in the origin's repository that belong to this worktree. One that a killed git did not finish has
/// only its name to tell by.
fn git_folders(origin: &Path, at: &Path) -> Vec<PathBuf> {
    let entries = Repository::at(origin).and_then(|repository| fs::read_dir(repository.shared.join("worktrees")).ok());
    let is_its = |entry: &PathBuf| match fs::read_to_string(entry.join("gitdir")).ok().filter(|link| !link.is_empty()) {
        Some(link) => entry.join(link.trim_end()).parent().is_some_and(|tree| {
            tree == at
                || (tree.file_name() == at.file_name()
                    && real_parent(tree).is_some_and(|it| Some(it) == real_parent(at)))
        }),
        None => entry.file_name() == at.file_name(),
    };
    entries.into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_its).collect()
}

fn real_parent(path: &Path) -> Option<PathBuf> {
    real_path(path.parent()?).ok()
}

/// Gives a ref to each line of commits that only the worktree's HEAD or its reflog leads to.
fn keep_commits(git: &Git, entry: &Path, claim: &Claim, notes: &mut Vec<String>) -> io::Result<()> {
    let (own, origin) = (|| git.command(entry).env("GIT_DIR", entry), || git.command(&claim.origin));
    if !entry.join("commondir").is_file() || !entry.join("HEAD").is_file() {
        return Ok(());
    }
    let Some(head) = own().args(["rev-parse", "--verify", "--quiet", "HEAD"]).answer()? else { return Ok(()) };
    let visited = own().args(["rev-list", "--walk-reflogs", "HEAD", "--"]).text()?;
    let start = claim.commit.iter().map(|commit| format!("^{commit}\n"));
    let wanted: String = [format!("{head}\n{visited}").trim_end().to_owned() + "\n"].into_iter().chain(start).collect();
    let list = ["rev-list", "--parents", "--ignore-missing", "--stdin", "--not", "--glob=refs/*", "HEAD", "--"];
    let loose = origin().args(list).input(wanted.into()).text()?;
    let parents: Vec<&str> = loose.lines().flat_map(|line| line.split(' ').skip(1)).collect();
    for tip in loose.lines().filter_map(|line| line.split(' ').next()).filter(|commit| !parents.contains(commit)) {
        let name = format!("refs/cli-gateway/{tip:.12}");
        origin().args(["update-ref", &name, tip]).output()?;
        notes.push(format!("the commits that were made in the worktree, up to {tip:.12}, are kept as {name}"));
    }
    Ok(())
}
