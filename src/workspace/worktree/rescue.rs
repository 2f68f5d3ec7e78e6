//! Saving the files of a worktree that have no other copy.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use crate::base::digest::random_tag;
use crate::base::files::create_private_dir;
use crate::workspace::copy::{Move, is_cache_file, open_up};
use crate::workspace::git::Git;
use crate::workspace::hashing::raw_id;
use crate::workspace::repository::Repository;
use crate::workspace::{Content, TreePath, TreeState, list};

/// Files are moved and not copied, so a full disk does not keep them from being saved.
pub(super) struct Rescue<'a> {
    git: &'a Git,
    worktree: &'a Path,
    origin: &'a Path,
    known: &'a TreeState,
    folder: PathBuf,
    saved: Vec<TreePath>,
}

impl<'a> Rescue<'a> {
    pub(super) fn new(git: &'a Git, worktree: &'a Path, origin: &'a Path, known: &'a TreeState) -> Self {
        let name = format!("{}-{}", worktree.file_name().unwrap_or_default().display(), random_tag());
        let folder = worktree.ancestors().nth(2).unwrap_or(worktree).join("saved").join(name);
        Self { git, worktree, origin, known, folder, saved: Vec::new() }
    }

    pub(super) fn note(&self) -> Option<String> {
        let (folder, paths) = (self.folder.display(), list(&self.saved)?);
        Some(format!("the worktree had the only copy of these, which are now in {folder}: {paths}"))
    }

    pub(super) fn save_files(&mut self) -> io::Result<()> {
        let mut folders: Vec<TreePath> = self.worktree.exists().then(TreePath::default).into_iter().collect();
        while let Some(folder) = folders.pop() {
            let place = folder.under(self.worktree);
            open_up(&place);
            for entry in fs::read_dir(place)?.collect::<io::Result<Vec<_>>>()? {
                let (path, found) = (folder.join(entry.file_name().as_encoded_bytes()), entry.metadata()?);
                if entry.file_name() == ".git" {
                    // The worktree's own is a file, unless the agent has put a repository in its place.
                    if found.is_dir() && folder.as_bytes().is_empty() {
                        self.save(&entry.path(), path)?;
                    }
                    continue;
                }
                let is_cache = |path: &TreePath| is_cache_file(self.worktree, path, self.known);
                if !found.is_dir() {
                    if (found.is_file() || found.is_symlink()) && !is_cache(&path) && !self.has_copy(&path, &found) {
                        self.save(&entry.path(), path)?;
                    }
                } else if self.is_own_repository(&path) {
                    self.save(&entry.path(), path)?;
                } else if !is_cache(&path.join(b"x")) {
                    folders.push(path);
                }
            }
        }
        Ok(())
    }

    fn has_copy(&self, path: &TreePath, file: &Metadata) -> bool {
        let id = |place: &Path, file: &Metadata, uses_sha256| raw_id(place, file, uses_sha256).ok();
        let (place, original) = (path.under(self.worktree), path.under(self.origin));
        let is_known = |known: &Content| id(&place, file, known.id.len() == 64).as_deref() == Some(&*known.id);
        let is_original = |other: Metadata| {
            other.file_type() == file.file_type()
                && other.len() == file.len()
                && id(&place, file, true).is_some_and(|own| Some(own) == id(&original, &other, true))
        };
        self.known.get(path).is_some_and(is_known)
            || original.symlink_metadata().is_ok_and(is_original)
            || self.is_carried(path, file)
    }

    /// Whether it is a text of the user's, as it was rewritten for the worktree.
    fn is_carried(&self, path: &TreePath, file: &Metadata) -> bool {
        let (place, original) = (path.under(self.worktree), path.under(self.origin));
        let is_small = |found: &Metadata| found.is_file() && found.len() < 1 << 20;
        let is_same = || {
            Some(
                *Move::new(self.origin, self.worktree.into()).ok()?.file(&fs::read(&original).ok()?)
                    == fs::read(place).ok()?,
            )
        };
        is_small(file) && original.metadata().is_ok_and(|it| is_small(&it)) && is_same() == Some(true)
    }

    /// Whether the folder has a `.git` folder that is more than a stand-in for one of the user's.
    fn is_own_repository(&self, folder: &TreePath) -> bool {
        let git_folder = folder.under(self.worktree).join(".git");
        let stands_in =
            git_folder.join("objects/info/alternates").exists() && Repository::at(&folder.under(self.origin)).is_some();
        git_folder.is_dir() && (!stands_in || self.has_own_commits(&git_folder))
    }

    /// Where git cannot say, it may have.
    fn has_own_commits(&self, git_folder: &Path) -> bool {
        let git = self.git.command(git_folder).env("GIT_DIR", git_folder).env("GIT_WORK_TREE", git_folder);
        let own = git.args(["rev-list", "-1", "--all", "--reflog", "--not", "--remotes", "--tags"]).text();
        !own.is_ok_and(|commit| commit.is_empty())
    }

    /// A submodule that was first checked out in the worktree has its repository in the worktree's git folder.
    pub(super) fn save_modules(&self, git_folder: &Path, notes: &mut Vec<String>) -> io::Result<()> {
        let modules = git_folder.join("modules");
        let walk = ignore::WalkBuilder::new(&modules).standard_filters(false).build().flatten();
        let mut repositories =
            walk.map(ignore::DirEntry::into_path).filter(|it| it.join("HEAD").is_file() && it.join("objects").is_dir());
        if repositories.any(|repository| self.has_own_commits(&repository)) {
            // It stays in the repository, which may be on another disk than the home folder.
            let shared = git_folder.ancestors().nth(2).unwrap_or(git_folder);
            let kept = shared.join(format!("cli-gateway-modules-{}", random_tag()));
            fs::rename(modules, &kept)?;
            notes.push(format!(
                "the commits that were made in the worktree's submodules are kept in {}",
                kept.display()
            ));
        }
        Ok(())
    }

    fn save(&mut self, from: &Path, path: TreePath) -> io::Result<()> {
        let to = path.under(&self.folder);
        to.parent().into_iter().try_for_each(create_private_dir)?;
        open_up(from);
        fs::rename(from, to)?;
        self.saved.push(path);
        Ok(())
    }
}
