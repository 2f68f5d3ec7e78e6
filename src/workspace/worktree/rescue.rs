//! Saving the files of a worktree that have no other copy.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use crate::base::digest::random_tag;
use crate::base::files::create_private_dir;
use crate::workspace::git::Git;
use crate::workspace::hashing::raw_id;
use crate::workspace::repository::Repository;
use crate::workspace::trees::{mode_of, set_permissions};
use crate::workspace::{Content, Globs, TreePath, TreeState, list};

/// What a tool makes again when it is missing. So is a folder with one of the [`CACHE_MARKS`].
const CACHES: [&str; 14] = [
    ".cache/",
    ".gradle/",
    ".hypothesis/",
    ".mypy_cache/",
    ".next/",
    ".nox/",
    ".pytest_cache/",
    ".ruff_cache/",
    ".tox/",
    "*.egg-info/",
    "__pycache__/",
    "node_modules/",
    "*.pyc",
    ".DS_Store",
];
const CACHE_MARKS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"];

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
        let caches = Globs::new(&CACHES.map(String::from)).map_err(io::Error::other)?;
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
                // Among files that count, a folder with the name of a cache is none.
                let is_cache = |name: TreePath| {
                    caches.matches(&name) && !self.has_known_files(&path) && self.known.get(&path).is_none()
                };
                let name = TreePath::from(entry.file_name().into_encoded_bytes());
                if !found.is_dir() {
                    if (found.is_file() || found.is_symlink()) && !is_cache(name) && !self.has_copy(&path, &found) {
                        self.save(&entry.path(), path)?;
                    }
                } else if self.is_own_repository(&path) {
                    self.save(&entry.path(), path)?;
                } else if !is_cache(name.join(b"x")) && !self.is_marked_as_cache(&path) {
                    folders.push(path);
                }
            }
        }
        Ok(())
    }

    fn is_marked_as_cache(&self, folder: &TreePath) -> bool {
        CACHE_MARKS.iter().any(|mark| folder.under(self.worktree).join(mark).exists()) && !self.has_known_files(folder)
    }

    /// The `.gitignore` with which a cache hides itself is always known, and does not count.
    fn has_known_files(&self, folder: &TreePath) -> bool {
        self.known.inside(folder).any(|path| !path.is_ignore_file())
    }

    fn has_copy(&self, path: &TreePath, file: &Metadata) -> bool {
        let id = |place: &Path, file: &Metadata, uses_sha256| raw_id(place, file, uses_sha256).ok();
        let (place, original) = (path.under(self.worktree), path.under(self.origin));
        let is_known = |known: &Content| id(&place, file, known.id.len() == 64).as_ref() == Some(&known.id);
        let is_original = |other: Metadata| {
            other.file_type() == file.file_type()
                && other.len() == file.len()
                && id(&place, file, true).is_some_and(|own| Some(own) == id(&original, &other, true))
        };
        self.known.get(path).is_some_and(is_known) || original.symlink_metadata().is_ok_and(is_original)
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

/// Lets the owner list a folder and change what is in it.
pub(super) fn open_up(path: &Path) {
    if let Ok(found) = path.symlink_metadata()
        && found.is_dir()
    {
        // If this fails, so does what needed it, with a better error.
        let _ = set_permissions(path, mode_of(&found) | 0o700);
    }
}
