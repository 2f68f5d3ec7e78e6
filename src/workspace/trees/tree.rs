//! A tree of files as they were on disk, and work as the difference of two.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::path::Path;

use crate::workspace::state::LINK;
use crate::workspace::{TreePath, TreeState};

pub(in crate::workspace) const PERMISSIONS: u32 = 0o777;
const FILE: u32 = 0o100_000;
const FOLDER: u32 = 0o040_000;

/// The ids are those of the bytes as they are, and the modes have the exact permissions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tree {
    pub(crate) files: TreeState,
    /// The modes of the folders that not everyone may enter.
    pub(in crate::workspace) private_folders: BTreeMap<TreePath, u32>,
}

impl Tree {
    pub(super) fn new(files: TreeState, folders: impl Iterator<Item = (TreePath, u32)>) -> Self {
        let is_private = |mode: u32| mode & !PERMISSIONS == FOLDER && mode & 0o005 != 0o005;
        Self { files, private_folders: folders.filter(|(_, mode)| is_private(*mode)).collect() }
    }

    /// The reverse of [`Self::unusual_modes`].
    pub(super) fn with_modes(mut files: TreeState, mut modes: BTreeMap<TreePath, u32>) -> Self {
        for (path, content) in &mut files.0 {
            content.mode = modes.remove(path).unwrap_or(content.mode);
        }
        Self::new(files, modes.into_iter())
    }

    /// The modes that a git tree cannot hold.
    pub(super) fn unusual_modes(&self) -> BTreeMap<&TreePath, u32> {
        let files = self.files.iter().map(|(path, content)| (path, content.mode));
        let folders = self.private_folders.iter().map(|(path, mode)| (path, *mode));
        files.filter(|(_, mode)| ![FILE | 0o644, FILE | 0o755, LINK].contains(mode)).chain(folders).collect()
    }

    pub(crate) fn only(&self, is_wanted: impl Fn(&TreePath) -> bool) -> Self {
        let wanted = self.files.iter().filter(|(path, _)| is_wanted(path));
        let files = TreeState(wanted.map(|(path, content)| (path.clone(), content.clone())).collect());
        Self { files, private_folders: self.private_folders.clone() }
    }

    /// Whether a file can stand at this path beside the tree's own.
    pub(in crate::workspace) fn leaves_free(&self, path: &TreePath) -> bool {
        !self.files.has_folder(path) && path.folders().chain([path.clone()]).all(|it| self.files.get(&it).is_none())
    }

    /// Makes these files as they are in the other tree.
    pub(crate) fn take_from<'a>(&mut self, other: &Self, paths: impl IntoIterator<Item = &'a TreePath>) {
        paths.into_iter().for_each(|path| self.files.set(path, other.files.get(path)));
        self.private_folders.extend(other.private_folders.clone());
    }

    /// Gives its permissions to the copy of it that is in this folder.
    pub(super) fn give_permissions(&self, root: &Path) -> io::Result<()> {
        let files = self.files.iter().filter(|(_, content)| content.mode != LINK);
        let folders = self.private_folders.iter().filter(|(folder, _)| self.files.has_folder(folder));
        let folders = folders.map(|(path, mode)| (path, *mode | 0o700));
        let mut modes = files.map(|(path, content)| (path, content.mode)).chain(folders);
        modes.try_for_each(|(path, mode)| set_permissions(&path.under(root), mode))
    }
}

/// A change to a tree. Both sides may leave out files that it does not touch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Work {
    pub(crate) start: Tree,
    pub(crate) end: Tree,
}

impl Work {
    pub(crate) fn paths(&self) -> Vec<TreePath> {
        self.start.files.differences(&self.end.files)
    }

    /// The work without its changes to other files.
    pub(crate) fn only(mut self, is_wanted: impl Fn(&TreePath) -> bool) -> Self {
        for path in self.paths().iter().filter(|path| !is_wanted(path)) {
            self.end.files.set(path, self.start.files.get(path));
        }
        self
    }

    /// This work and then the next. What changed in between, in files that this one left alone, is no part of it.
    pub(crate) fn then(mut self, next: &Self) -> Self {
        let paths = next.paths();
        for path in &paths {
            if self.start.files.get(path) == self.end.files.get(path) {
                self.start.files.set(path, next.start.files.get(path));
            }
        }
        self.end.take_from(&next.end, &paths);
        self
    }
}

pub(in crate::workspace) fn mode_of(file: &Metadata) -> u32 {
    #[cfg(unix)]
    let permissions = std::os::unix::fs::MetadataExt::mode(file) & PERMISSIONS;
    #[cfg(windows)]
    let permissions = if file.is_dir() { 0o755 } else { 0o644 };
    match file.file_type() {
        kind if kind.is_symlink() => LINK,
        kind if kind.is_dir() => FOLDER | permissions,
        _ => FILE | permissions,
    }
}

/// A file system that has no permissions, such as FAT, may refuse them, which is no fault.
pub(in crate::workspace) fn set_permissions(path: &Path, mode: u32) -> io::Result<()> {
    let found = path.symlink_metadata()?;
    if found.is_symlink() || mode_of(&found) & PERMISSIONS == mode & PERMISSIONS {
        return Ok(());
    }
    #[cfg(unix)]
    match std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode & PERMISSIONS)) {
        Err(error)
            if error.kind() != io::ErrorKind::PermissionDenied && !crate::base::locks::is_not_offered(&error) =>
        {
            return Err(error);
        }
        _ => {}
    }
    Ok(())
}
