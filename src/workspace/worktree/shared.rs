//! What every worktree shares with the user's repository: branches, tags, the stash, the configuration and hooks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::{fmt, fs, io};

use serde::{Deserialize, Serialize};

use crate::base::digest::random_tag;
use crate::base::text::{excerpt, shell_quote};
use crate::model::{Context, Result};
use crate::workspace::git::records;
use crate::workspace::repository::Repository;
use crate::workspace::trees::{TreeId, Trees};
use crate::workspace::{TreePath, Workspace};

const CONFIG: &str = "config";

/// How they stood at one moment.
#[derive(Serialize, Deserialize)]
pub(crate) struct Shared {
    refs: BTreeMap<String, String>,
    stashes: Vec<String>,
    /// Each is a key, a line break and a value. Those of branches are left out, since everyday work changes them.
    settings: BTreeSet<String>,
    /// The configuration and the hooks, by their paths in the git folder.
    files: TreeId,
}

/// One thing that is no longer as it was. Anyone may have done it, the user too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SharedChange {
    /// A branch or a tag is gone, or no longer leads to this object.
    Ref {
        name: String,
        id: String,
    },
    Stash {
        id: String,
    },
    /// `copy` is the earlier file, if there was one.
    Hook {
        name: TreePath,
        copy: Option<PathBuf>,
    },
    Settings {
        keys: Vec<String>,
        copy: PathBuf,
    },
}

impl SharedChange {
    /// Its place in the repository, such as `.git/config`.
    pub(crate) fn path(&self) -> TreePath {
        TreePath::from(".git").join(match self {
            Self::Ref { name, .. } => name.as_bytes(),
            Self::Stash { .. } => b"refs/stash",
            Self::Hook { name, .. } => name.as_bytes(),
            Self::Settings { .. } => CONFIG.as_bytes(),
        })
    }
}

impl fmt::Display for SharedChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ref { name, id } => {
                let (kind, short) = name
                    .strip_prefix("refs/tags/")
                    .map_or_else(|| ("branch", name.trim_start_matches("refs/heads/")), |tag| ("tag", tag));
                let command = shell_quote(&["git", kind, &format!("{short}-before"), &id[..12]]);
                write!(f, "the {kind} {short} was deleted or moved off {id:.12}; `{command}` gets it back")
            }
            Self::Stash { id } => write!(f, "the stash {id:.12} was dropped; `git stash store {id:.12}` gets it back"),
            Self::Hook { name, copy: None } => {
                write!(f, "git has a new hook, .git/{name}; delete it unless it is yours")
            }
            Self::Hook { name, copy: Some(copy) } => {
                write!(f, "git's hook .git/{name} was changed or deleted; the earlier one is {}", copy.display())
            }
            Self::Settings { keys, copy } => {
                let keys = excerpt(&keys.join(", "), 400);
                write!(f, "git's configuration has changed in {keys}; the earlier one is {}", copy.display())
            }
        }
    }
}

impl Shared {
    pub(crate) fn read(workspace: &Workspace, trees: &Trees) -> Result<Self> {
        let root = &workspace.root;
        let gone = || io::Error::other("it is no longer a git work tree");
        let folder = Repository::at(root).ok_or_else(gone).at("read", root)?.shared;
        let hooks = fs::read_dir(folder.join("hooks")).into_iter().flatten().flatten().map(|hook| hook.path());
        let hooks = hooks.filter(|hook| hook.extension().is_none_or(|it| it != "sample"));
        let paths: Vec<TreePath> =
            hooks.filter_map(|hook| TreePath::relative(&folder, &hook)).chain([CONFIG.into()]).collect();
        let files = trees.keep(&trees.read(&folder, &paths)?)?;
        let read = || {
            let git = || workspace.git.command(root);
            let listed = git()
                .args(["for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/tags", "refs/stash"])
                .text()?;
            let mut refs: BTreeMap<String, String> = listed
                .lines()
                .filter_map(|line| line.split_once(' '))
                .map(|(name, id)| (name.into(), id.into()))
                .collect();
            let stashes = refs
                .remove("refs/stash")
                .map(|_| git().args(["rev-list", "--walk-reflogs", "refs/stash", "--"]).text());
            let stashes = stashes.transpose()?.unwrap_or_default().lines().map(Into::into).collect();
            let settings = git().args(["config", "--list", "-z", "--file"]).arg(folder.join(CONFIG)).output()?;
            let settings = records(&settings).filter(|it| !it.starts_with(b"branch."));
            Ok(Self { refs, stashes, settings: settings.map(|it| String::from_utf8_lossy(it).into()).collect(), files })
        };
        read().at("read the repository of", root)
    }

    /// What has been lost or changed since. New commits, branches and stashes are no loss.
    pub(crate) fn changes(&self, workspace: &Workspace, trees: &Trees) -> Result<Vec<SharedChange>> {
        let (now, mut changes) = (Self::read(workspace, trees)?, Vec::new());
        for (name, id) in &self.refs {
            let leads_to_it = |new: &String| {
                let ask =
                    || workspace.git.command(&workspace.root).args(["merge-base", "--is-ancestor", id, new]).answer();
                new == id || (name.starts_with("refs/heads/") && matches!(ask(), Ok(Some(_))))
            };
            if !now.refs.get(name).is_some_and(leads_to_it) {
                changes.push(SharedChange::Ref { name: name.clone(), id: id.clone() });
            }
        }
        let dropped = self.stashes.iter().filter(|id| !now.stashes.contains(id));
        changes.extend(dropped.map(|id| SharedChange::Stash { id: id.clone() }));
        if self.files == now.files {
            return Ok(changes);
        }
        let (before, after) = (trees.load(&self.files)?, trees.load(&now.files)?);
        let copies = trees.task_folder().join(format!("git-{}", random_tag()));
        trees.check_out(&before, &copies)?;
        let keys = self.settings.symmetric_difference(&now.settings).filter_map(|setting| setting.lines().next());
        let keys: Vec<String> = keys.map(String::from).collect::<BTreeSet<_>>().into_iter().collect();
        changes.extend((!keys.is_empty()).then(|| SharedChange::Settings { keys, copy: copies.join(CONFIG) }));
        for name in before.files.differences(&after.files).into_iter().filter(|name| *name != CONFIG.into()) {
            changes.push(SharedChange::Hook { copy: before.files.get(&name).map(|_| name.under(&copies)), name });
        }
        Ok(changes)
    }
}
