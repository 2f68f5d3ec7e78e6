//! Whole trees, kept in the log folder as the bytes and permissions that were on disk.
//!
//! The store holds git objects and nothing else, so it has no configuration that could be subverted, and the
//! repository's own `gc` cannot reach it. Each task has a folder with an empty file for each object that it needs.

mod contents;
mod merge;
mod prune;
mod rebuild;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

pub(crate) use prune::prune;
use serde::{Deserialize, Serialize};
pub(super) use tree::{PERMISSIONS, mode_of, set_permissions};
pub(crate) use tree::{Tree, Work};

use super::git::{Git, GitCommand};
use super::private::PrivateGit;
use super::snapshot::Finder;
use super::{Content, Rules, TreePath, TreeState, Workspace};
use crate::base::clock::Moment;
use crate::base::digest::Digest;
use crate::base::files;
use crate::log::{Sibling, file_name_of, new_id};
use crate::model::{Context, Error, Result};

/// The store, in the log folder.
pub(crate) const FOLDER: &str = ".kept";
const TASKS: &str = "tasks";
/// For each tree, how its files looked when they were last read.
const INDEXES: &str = "indexes";

/// Every object stays a file of its own, so that `git prune` alone frees it. It is on disk before it has its name.
const SETTINGS: [&str; 4] =
    ["core.bigFileThreshold=1000g", "core.looseCompression=1", "core.fsync=loose-object", "core.fsyncMethod=batch"];

/// Names a kept tree: its git tree and, after a `+`, a list of the permissions that git cannot hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TreeId(pub(crate) String);

/// The store, as one task uses it. Nothing is pruned while this lives.
pub(crate) struct Trees {
    private: PrivateGit,
    pub(super) objects: PathBuf,
    task_folder: PathBuf,
    _in_use: Option<File>,
}

impl Workspace {
    pub(crate) fn trees(&self, task: &str) -> Result<Trees> {
        let log_dir = self.log_dir();
        let open = || {
            let lock = lock_file(log_dir)?;
            // Where a folder offers no locks, nothing is pruned.
            let _ = lock.lock_shared();
            let trees = Trees::open(&self.git, log_dir, self.rules.uses_sha256)?;
            Ok(Trees { task_folder: trees.task_folder.join(folder_name(task)), _in_use: Some(lock), ..trees })
        };
        open().at("open the kept trees in", log_dir)
    }

    /// Reads the tree as it stands into the store. The files in `also` count even if they are ignored.
    pub(crate) fn read_tree(&mut self, trees: &Trees, also: impl IntoIterator<Item = TreePath>) -> Result<Tree> {
        let mut paths = self.list_files().at("read the work tree", &self.root)?;
        paths.extend(also);
        trees.read(&self.root, &paths)
    }

    pub(super) fn log_dir(&self) -> &Path {
        self.private.folder().parent().unwrap_or(Path::new(""))
    }
}

fn folder_name(task: &str) -> String {
    Digest::of(task.as_bytes()).sha256[..16].into()
}

fn objects_folder(log_dir: &Path, uses_sha256: bool) -> PathBuf {
    log_dir.join(FOLDER).join(if uses_sha256 { "sha256" } else { "sha1" })
}

fn lock_file(log_dir: &Path) -> io::Result<File> {
    files::create_private_dir(&log_dir.join(FOLDER))?;
    files::private().read(true).create(true).truncate(false).open(log_dir.join(FOLDER).join("lock"))
}

impl Trees {
    fn open(git: &Git, log_dir: &Path, uses_sha256: bool) -> io::Result<Self> {
        let (rules, objects) = (Rules::raw(uses_sha256), objects_folder(log_dir, uses_sha256));
        files::create_private_dir(&objects)?;
        let folder = Sibling::Snapshot.of(&log_dir.join(file_name_of(&new_id(Moment::now(), "kept"))));
        let private = PrivateGit::create(git.clone(), folder, &rules)?;
        private.reset(&rules)?;
        Ok(Self { private, objects, task_folder: log_dir.join(FOLDER).join(TASKS), _in_use: None })
    }

    /// git on this folder and index, with the store for its objects.
    fn git(&self, folder: &Path, index: &Path) -> GitCommand {
        let command = self.private.command(folder, index).args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        command.env("GIT_OBJECT_DIRECTORY", &self.objects).unhurried()
    }

    /// git for a command that needs no files.
    fn bare(&self) -> GitCommand {
        self.git(self.private.folder(), &self.private.folder().join("no-index"))
    }

    /// What is put there goes when the task is pruned.
    pub(crate) fn task_folder(&self) -> &Path {
        &self.task_folder
    }

    pub(crate) fn scratch_folder(&self) -> Result<tempfile::TempDir> {
        self.private.scratch_folder().at("make a folder in", self.private.folder())
    }

    /// Puts those of these paths that are files into the store. They last only if a tree with them is kept.
    pub(crate) fn read<'a>(&self, root: &Path, paths: impl IntoIterator<Item = &'a TreePath>) -> Result<Tree> {
        self.read_with(root, paths, &self.private.scratch().0)
    }

    /// As [`Self::read`], but it does not read a file again that git can tell to be untouched since the last time.
    pub(crate) fn read_known<'a>(&self, root: &Path, paths: impl IntoIterator<Item = &'a TreePath>) -> Result<Tree> {
        let (index, folder) = (self.private.scratch(), self.objects.with_file_name(INDEXES));
        let known = folder.join(folder_name(&format!("{}{}", root.display(), self.objects.display())));
        // Without it, every file is read.
        let _ = fs::rename(&known, &index.0);
        let tree = self.read_with(root, paths, &index.0)?;
        let _ = files::create_private_dir(&folder).and_then(|()| fs::rename(&index.0, known));
        Ok(tree)
    }

    fn read_with<'a>(&self, root: &Path, paths: impl IntoIterator<Item = &'a TreePath>, index: &Path) -> Result<Tree> {
        let mut finder = Finder::new(root);
        // A path may come from a stranger's bundle.
        let paths = paths.into_iter().filter(|path| path.stays_inside());
        let found = paths.filter_map(|path| Some((path, finder.find(path)?)));
        let modes: BTreeMap<&TreePath, u32> = found
            .filter(|(_, file)| file.is_file() || file.is_symlink())
            .map(|(path, file)| (path, mode_of(&file)))
            .collect();
        if modes.is_empty() {
            return Ok(Tree::default());
        }
        let add = self.git(root, index).args(["update-index", "--add", "--remove", "--replace"]);
        let added = add.paths(modes.keys().copied()).output().and_then(|_| TreeState::of_index(self.git(root, index)));
        let mut files = added.at("keep the files of", root)?.only(|path| modes.contains_key(path));
        for (path, content) in &mut files.0 {
            content.mode = modes.get(path).copied().unwrap_or(content.mode);
        }
        let folders = finder.folders.into_iter().filter_map(|(path, found)| Some((path, mode_of(&found?))));
        Ok(Tree::new(files, folders))
    }

    /// The tree then lasts as long as the task does.
    pub(crate) fn keep(&self, tree: &Tree) -> Result<TreeId> {
        let mut id = self.write_tree(&tree.files).and_then(|id| self.pin(id)).at("keep a tree in", &self.objects)?;
        let unusual = tree.unusual_modes();
        if !unusual.is_empty() {
            id = format!("{id}+{}", self.keep_value(&unusual)?);
        }
        Ok(TreeId(id))
    }

    pub(crate) fn load(&self, TreeId(id): &TreeId) -> Result<Tree> {
        let (tree, modes) = id.split_once('+').map_or((id.as_str(), None), |(tree, modes)| (tree, Some(modes)));
        let files = TreeState::of_object(self.bare(), checked(tree)?).at("read a kept tree in", &self.objects)?;
        Ok(Tree::with_modes(files, modes.map(|id| self.load_value(id)).transpose()?.unwrap_or_default()))
    }

    /// Keeps a value as JSON, and gives its id.
    pub(crate) fn keep_value(&self, value: &impl Serialize) -> Result<String> {
        let keep = || {
            let id = self.bare().args(["hash-object", "-w", "--stdin"]).input(serde_json::to_vec(value)?).text()?;
            self.pin(id)
        };
        keep().at("write in", &self.objects)
    }

    pub(crate) fn load_value<T: serde::de::DeserializeOwned>(&self, id: &str) -> Result<T> {
        let json = self.bare().args(["cat-file", "blob", checked(id)?]).output();
        json.and_then(|json| Ok(serde_json::from_slice(&json)?)).at("read what was kept in", &self.objects)
    }

    /// Writes the files into a folder that has none of them, which it makes if need be.
    pub(crate) fn check_out(&self, tree: &Tree, folder: &Path) -> Result<()> {
        let write = || {
            files::create_private_dir(folder)?;
            let index = self.private.scratch();
            TreeState::fill_index(self.git(folder, &index.0), tree.files.iter())?;
            self.git(folder, &index.0).args(["checkout-index", "--all"]).output()?;
            tree.give_permissions(folder)
        };
        write().at("write the kept files in", folder)
    }

    fn write_tree(&self, files: &TreeState) -> io::Result<String> {
        let (index, folder) = (self.private.scratch(), self.private.folder());
        TreeState::fill_index(self.git(folder, &index.0), files.iter())?;
        self.git(folder, &index.0).args(["write-tree", "--missing-ok"]).text()
    }

    fn pin(&self, id: String) -> io::Result<String> {
        files::create_private_dir(&self.task_folder)?;
        fs::write(self.task_folder.join(&id), "").map(|()| id)
    }

    fn write_blob(&self, content: &Content, to: &Path) -> io::Result<()> {
        self.bare().args(["cat-file", "blob", &content.id]).stream(&mut files::create_private(to)?)
    }

    /// Those of these ids that the store has.
    fn known<'a>(&self, ids: impl Iterator<Item = &'a str>) -> io::Result<BTreeSet<String>> {
        let ids: String = ids.flat_map(|id| [id, "\n"]).collect();
        let found = self.bare().args(["cat-file", "--batch-check=%(objectname)"]).input(ids.into()).text()?;
        Ok(found.lines().filter(|line| !line.contains(' ')).map(Into::into).collect())
    }
}

/// An id comes from a log, which anyone may have written, and must not pass for an option.
fn checked(id: &str) -> Result<&str> {
    let is_id = id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_id.then_some(id).ok_or_else(|| Error::invalid(format!("{id:?} names nothing that was kept")))
}
