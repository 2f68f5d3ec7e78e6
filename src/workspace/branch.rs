//! Landing work as a commit on a new branch. The user's tree, index and HEAD are left alone.
//!
//! A commit must hold what `git add` would store, so here alone git runs the user's filters, such as Git LFS. They
//! are those that were configured when the work started.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use super::git::{GitCommand, records};
use super::repository::Repository;
use super::state::SUBMODULE;
use super::trees::{Tree, Trees, Work};
use super::{Head, Rules, TreePath, TreeState, Workspace, list};
use crate::base::text::printable;
use crate::model::{Context, Error, Result};

/// What holds where the configuration says nothing.
const DEFAULTS: [&str; 4] = ["core.autocrlf=false", "core.eol=native", "core.filemode=true", "core.symlinks=true"];
/// The index that is used here is a plain one with every file.
const PLAIN_INDEX: [&str; 4] =
    ["core.safecrlf=false", "core.sparseCheckout=false", "core.splitIndex=false", "index.sparse=false"];

/// A branch that does not exist yet.
pub(crate) struct NewBranch<'a> {
    /// The user's repository, with the rules that held when the work started.
    origin: &'a Workspace,
    trees: &'a Trees,
    name: &'a str,
    filters: BTreeMap<String, String>,
}

/// A commit that lacks only its message.
pub(crate) struct Commit {
    parent: Option<String>,
    tree: String,
    /// Its files as they would be on disk.
    pub(crate) files: Tree,
    /// The files in which the user had uncommitted edits when the work started.
    uncommitted: BTreeSet<TreePath>,
}

impl Workspace {
    /// It is wrong usage if git would not take the name.
    pub(crate) fn check_branch_name(&self, name: &str) -> Result<()> {
        let check = self.git.command(&self.root).args(["check-ref-format", &format!("refs/heads/{name}")]);
        if name.starts_with('-') || name == "HEAD" || !matches!(check.answer(), Ok(Some(_))) {
            return Err(Error::usage(printable(&format!("`{name}` is no name for a branch"))).with_argument("branch"));
        }
        Ok(())
    }

    /// The commit that a branch is on, if it exists.
    pub(crate) fn tip_of(&self, branch: &str) -> Result<Option<String>> {
        let ask =
            self.git.command(&self.root).args(["rev-parse", "--verify", "--quiet", &format!("refs/heads/{branch}")]);
        ask.answer().at("read the branches of", &self.root)
    }

    /// Whether the message of a commit on this branch has these words.
    pub(crate) fn branch_mentions(&self, branch: &str, words: &str) -> Result<bool> {
        let Some(tip) = self.tip_of(branch)? else { return Ok(false) };
        let search = self.git.command(&self.root).args(["rev-list", "-1", "--fixed-strings", "--grep", words, &tip]);
        Ok(!search.text().at("read the branches of", &self.root)?.is_empty())
    }

    /// The user may have told git no name.
    pub(super) fn commit_tree(&self, tree: &str, parent: Option<&str>, message: &str) -> io::Result<String> {
        let mut git = self.git.command(&self.root);
        if ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"]
            .iter()
            .any(|it| self.git.command(&self.root).args(["var", it]).output().is_err())
        {
            git = git.args(["-c", "user.name=cli-gateway", "-c", "user.email=cli-gateway@invalid"]);
        }
        let git = git.args(["-c", "i18n.commitEncoding=UTF-8", "commit-tree", "--no-gpg-sign", tree]);
        git.args(parent.into_iter().flat_map(|parent| ["-p", parent])).input(message.into()).text()
    }
}

impl<'a> NewBranch<'a> {
    pub(crate) fn new(origin: &'a Workspace, trees: &'a Trees, name: &'a str) -> Result<Self> {
        if origin.tip_of(name)?.is_some() || Head::of(&origin.root).branch.as_deref() == Some(name) {
            return Err(Error::invalid(format!("the branch {name} exists already; name a new one")));
        }
        let now = Rules::read(&origin.git, &origin.root).at("read the repository of", &origin.root)?;
        if now.own_attributes != origin.rules.own_attributes {
            return Err(Error::invalid(
                ".git/info/attributes has changed since the order, and would alter the commit; put it back",
            ));
        }
        let mut filters = BTreeMap::new();
        for key in now.filters.iter().flatten().map(|(key, _)| key) {
            // Where the start's filters are not known, a file that needs one must not be stored without it.
            let value =
                if key.ends_with(".required") { origin.rules.filters.is_none().to_string() } else { String::new() };
            filters.insert(key.clone(), value);
        }
        for (key, value) in origin.rules.filters.iter().flatten() {
            filters.insert(key.clone(), value.clone());
        }
        // git would pass over a filter that fails, and store the file as it is.
        let cleaning = origin.rules.filters.iter().flatten().filter_map(|(key, _)| key.strip_suffix(".clean"));
        let smudges = |name: &&str| filters.contains_key(&format!("{name}.smudge"));
        let required: Vec<String> = cleaning.filter(smudges).map(|name| format!("{name}.required")).collect();
        filters.extend(required.into_iter().map(|key| (key, "true".into())));
        Ok(Self { origin, trees, name, filters })
    }

    /// git in the user's repository, on another folder and index.
    fn git(&self, folder: &Path, index: &Path) -> GitCommand {
        let origin = self.origin;
        let attributes = format!("core.attributesFile={}", origin.private.folder().join("user-attributes").display());
        let settings =
            DEFAULTS.map(String::from).into_iter().chain(origin.rules.settings()).chain(PLAIN_INDEX.map(String::from));
        let mut git = origin.git.command(folder).args(settings.chain([attributes]).flat_map(|it| ["-c".into(), it]));
        for (number, (key, value)) in self.filters.iter().enumerate() {
            git = git.env(&format!("GIT_CONFIG_KEY_{number}"), key).env(&format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        git.env("GIT_CONFIG_COUNT", self.filters.len().to_string())
            .env("GIT_DIR", Repository::at(&origin.root).map(|repository| repository.own).unwrap_or_default())
            .env("GIT_WORK_TREE", folder)
            .env("GIT_INDEX_FILE", index)
            .unhurried()
    }

    /// The work, and nothing else that its start had, on top of `parent`. `work` must have whole trees.
    pub(crate) fn prepare(&self, work: &Work, parent: Option<&str>) -> Result<Commit> {
        let (root, index) = (&self.origin.root, self.origin.private.scratch());
        self.origin.private.reset(&self.origin.rules).at("read the repository of", root)?;
        let committed = parent.map(|id| TreeState::of_object(self.origin.git.command(root), id));
        let committed = committed.transpose().at("read the repository of", root)?.unwrap_or_default();
        let is_submodule = |path: &TreePath| committed.get(path).is_some_and(|it| it.mode == SUBMODULE);
        let is_outside = |path: &TreePath| is_submodule(path) || path.folders().any(|folder| is_submodule(&folder));
        if let Some(paths) = list(work.paths().iter().filter(|path| is_outside(path))) {
            return Err(Error::invalid(format!(
                "a commit cannot hold changes inside a submodule: {paths}; apply the work instead"
            )));
        }

        let mut unsure = committed.differences(&work.start.files);
        unsure.retain(|path| !is_outside(path));
        let tracked: Vec<TreePath> = unsure.iter().filter(|path| committed.get(path).is_some()).cloned().collect();
        let added = self.add(&committed, &work.start, &tracked, &self.origin.private.scratch().0, false)?;
        unsure.retain(|path| committed.get(path).is_none_or(|content| added.get(path) != Some(content)));
        let mut base = work.start.clone();
        base.take_from(&self.checked_out(&committed, &unsure)?, &unsure);

        let files = self.trees.merge(work, &base)?.map_err(|files| {
            let files = list(&files).unwrap_or_default();
            Error::invalid(format!(
                "the work builds on your uncommitted edits in {files}; commit those first, or apply the work"
            ))
        })?;
        self.add(&committed, &files, &base.files.differences(&files.files), &index.0, true)?;
        let tree = self.git(root, &index.0).arg("write-tree").text().at("make a commit in", root)?;
        Ok(Commit { parent: parent.map(Into::into), tree, files, uncommitted: unsure.into_iter().collect() })
    }

    /// Makes an index of `committed`, adds these files of the tree to it, and gives its entries.
    fn add(
        &self,
        committed: &TreeState,
        tree: &Tree,
        paths: &[TreePath],
        index: &Path,
        write: bool,
    ) -> Result<TreeState> {
        let folder = self.trees.scratch_folder()?;
        let git = || self.git(folder.path(), index);
        self.trees.check_out(
            &tree.only(|path| paths.binary_search(path).is_ok() || path.is_attributes_file()),
            folder.path(),
        )?;
        let add = || {
            TreeState::fill_index(git(), committed.iter())?;
            let (gone, there): (Vec<_>, Vec<_>) = paths.iter().partition(|path| tree.files.get(path).is_none());
            git().args(["update-index", "--force-remove"]).paths(gone).output()?;
            git()
                .args(["update-index", "--add", "--replace"])
                .args((!write).then_some("--info-only"))
                .paths(there)
                .output()?;
            TreeState::of_index(git())
        };
        add().at("make a commit in", &self.origin.root)
    }

    /// These files of the commit, as git would write them.
    fn checked_out(&self, committed: &TreeState, paths: &[TreePath]) -> Result<Tree> {
        let (folder, index) = (self.trees.scratch_folder()?, self.origin.private.scratch());
        let git = || self.git(folder.path(), &index.0);
        let wanted = paths.iter().filter(|path| committed.get(path).is_some());
        let written = TreeState::fill_index(git(), committed.iter())
            .and_then(|()| git().arg("checkout-index").paths(wanted).output());
        written.at("read the committed files of", &self.origin.root)?;
        self.trees.read(folder.path(), paths)
    }

    /// If the commits up to `own_tip` add up to just this commit, they are kept, and an empty one has the message.
    pub(crate) fn create(&self, commit: &Commit, own_tip: Option<&str>, message: &str) -> Result<()> {
        let origin = self.origin;
        let create = || {
            let own_tip = own_tip.filter(|tip| self.adds_up(tip, commit).unwrap_or(false));
            let id = origin.commit_tree(&commit.tree, own_tip.or(commit.parent.as_deref()), message)?;
            // The empty old value makes git refuse a branch that has come to exist meanwhile.
            origin
                .git
                .command(&origin.root)
                .args(["update-ref", &format!("refs/heads/{}", self.name), &id, ""])
                .output()
        };
        create().map(drop).doing(|| format!("make the branch {}", self.name))
    }

    fn adds_up(&self, tip: &str, commit: &Commit) -> io::Result<bool> {
        let git = || self.origin.git.command(&self.origin.root);
        let Some(parent) = &commit.parent else { return Ok(false) };
        if git().args(["rev-parse", &format!("{tip}^{{tree}}")]).text()? != commit.tree
            || git().args(["merge-base", "--is-ancestor", parent, tip]).answer()?.is_none()
        {
            return Ok(false);
        }
        // An earlier one of them may hold the user's edits, although the last does not.
        let commits = git().args(["rev-list", &format!("{parent}..{tip}")]).output()?;
        let touched = git()
            .args(["diff-tree", "--stdin", "-r", "-m", "-z", "--name-only", "--no-commit-id"])
            .input(commits)
            .output()?;
        Ok(!records(&touched).any(|path| commit.uncommitted.contains(&path.to_vec().into())))
    }
}
