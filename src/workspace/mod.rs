//! Git work trees: their state, kept trees, worktrees, and landing work. Nothing else in the crate knows git.
//!
//! The agent may just have written the repository's configuration, and the gateway runs outside its sandbox. So git
//! is run on a private git folder, which names no hook, filter or monitor, and which takes all that is written.

mod branch;
mod committed;
mod compare;
pub(crate) mod copy;
mod git;
mod globs;
mod hashing;
mod head;
mod hidden;
pub(crate) mod landing;
mod listing;
#[cfg(feature = "cli")]
mod new_repository;
mod path;
mod private;
mod repository;
mod rules;
mod settings;
mod snapshot;
mod state;
pub(crate) mod trees;
pub(crate) mod worktree;

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub(crate) use branch::{Commit, NewBranch};
pub(crate) use committed::Since;
pub(crate) use compare::{FileChange, RecordedChanges};
pub(crate) use globs::Globs;
pub(crate) use hashing::holds_blob;
pub(crate) use head::{Head, head};
pub(crate) use hidden::hidden_by;
#[cfg(feature = "cli")]
pub(crate) use new_repository::make_repository;
pub(crate) use path::{TreePath, list};
pub(crate) use rules::Rules;
pub(crate) use settings::GitSettings;
pub(crate) use state::{Content, TreeState};

use self::git::Git;
use self::hashing::Hashed;
use self::listing::Index;
use self::private::PrivateGit;
use self::repository::Repository;
use crate::base::clock::Moment;
use crate::base::files::{home, real_path};
use crate::log::{Sibling, file_name_of, new_id};
use crate::model::{Context, Error, Result};

/// A folder in `~/.cli-gateway`, with its links resolved. It need not exist.
fn own_folder(name: &str) -> Result<PathBuf> {
    let none = || Error::usage("worktrees and copies go in the home folder, and there is none; set HOME");
    let resolved = |path: PathBuf| real_path(&path).unwrap_or(path);
    Ok(resolved(resolved(resolved(home().ok_or_else(none)?).join(".cli-gateway")).join(name)))
}

/// A work tree that is being watched.
pub(crate) struct Workspace {
    root: PathBuf,
    git: Git,
    private: PrivateGit,
    rules: Rules,
    /// Where the log folder is, if that is inside the tree.
    log_folder: Option<TreePath>,
    /// The index of the repository and of each that is nested in it, by folder, as it was when first seen.
    indexes: BTreeMap<TreePath, Index>,
    /// The files that earlier snapshots had to read.
    hashed: BTreeMap<TreePath, Hashed>,
}

impl Workspace {
    /// The root of the work tree that a folder is in. Like git, it does not climb into `GIT_CEILING_DIRECTORIES`.
    pub(crate) fn root_of(folder: &Path, variables: &[(OsString, OsString)]) -> Option<PathBuf> {
        let listed = git::variable(variables, "GIT_CEILING_DIRECTORIES").into_iter().flat_map(env::split_paths);
        let ceilings: Vec<PathBuf> =
            listed.filter(|path| path.is_absolute()).filter_map(|path| real_path(&path).ok()).collect();
        let folder = real_path(folder).ok()?;
        let mut below_ceiling =
            folder.ancestors().take_while(|place| *place == folder || !ceilings.iter().any(|ceiling| ceiling == place));
        below_ceiling.find(|place| Repository::at(place).is_some()).map(Path::to_owned)
    }

    /// The git folder that a work tree shares with its worktrees.
    pub(crate) fn git_folder(root: &Path) -> Option<PathBuf> {
        Repository::at(root).map(|repository| repository.shared)
    }

    /// Without `rules`, the repository's hold as they are now. A private git folder stays in `log_dir` until this is
    /// dropped, since an agent's sandbox may let it write to the system's temporary folder.
    pub(crate) fn open(
        root: &Path,
        variables: &[(OsString, OsString)],
        log_dir: &Path,
        rules: Option<Rules>,
    ) -> Result<Self> {
        let folder = Sibling::Snapshot.of(&log_dir.join(file_name_of(&new_id(Moment::now(), "tree"))));
        Self::open_with(root, variables, folder, rules)
    }

    /// Like [`Self::open`], with the private git folder at `folder`, whose parent is the log folder.
    pub(crate) fn open_with(
        root: &Path,
        variables: &[(OsString, OsString)],
        folder: PathBuf,
        rules: Option<Rules>,
    ) -> Result<Self> {
        // A tree with half a landing in it is no state to record. What cannot be undone now stops the next landing.
        folder.parent().map(landing::recover);
        let open = || {
            let git = Git::find(variables)?;
            let rules = rules.map_or_else(|| Rules::read(&git, root), Ok)?;
            let private = PrivateGit::create(git.clone(), folder, &rules)?;
            let log_dir = private.folder().parent().and_then(|dir| real_path(dir).ok());
            let log_folder = log_dir.and_then(|dir| TreePath::relative(root, &dir));
            Ok(Self {
                root: root.into(),
                git,
                private,
                rules,
                log_folder,
                indexes: BTreeMap::new(),
                hashed: BTreeMap::new(),
            })
        };
        open().at("read the work tree", root)
    }

    /// The name of a tree's state now. `None` if it cannot be read here, as on an auditor's machine.
    pub(crate) fn name_now(root: &Path, log_dir: &Path) -> Option<String> {
        let variables: Vec<_> = env::vars_os().collect();
        Self::root_of(root, &variables).filter(|found| found == root)?;
        Self::open(root, &variables, log_dir, None).ok()?.snapshot().ok().map(|state| state.name())
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.rules
    }
}
