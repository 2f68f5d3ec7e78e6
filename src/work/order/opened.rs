//! A task's order as it was sealed, with the trees and the repository that it speaks of.

use std::io;
use std::path::{Path, PathBuf};

use super::make::{OrderBody, Start};
use crate::base::digest::random_tag;
use crate::base::text::printable;
use crate::call::net_change::NetChange;
use crate::model::{Context, Error, Result};
use crate::store::Store;
use crate::store::records::{Record, SealedRecord};
use crate::work::Desk;
use crate::work::checks::{Bench, CheckOptions, Site};
use crate::work::order::{AMENDMENT, Order};
use crate::work::terms::SealedTerms;
use crate::workspace::copy::Ignored;
use crate::workspace::trees::{Tree, Trees};
use crate::workspace::worktree::{Shared, SharedChange, Worktree};
use crate::workspace::{Globs, Rules, TreePath, TreeState, Workspace, list};

pub(crate) struct Ordered<'a> {
    pub(crate) desk: &'a Desk,
    pub(crate) store: &'a Store,
    pub(crate) order: Order,
    pub(crate) start: Option<Start>,
    rules: Rules,
}

impl<'a> Ordered<'a> {
    pub(crate) fn open(desk: &'a Desk, store: &'a Store, record: &Record) -> Result<Self> {
        let task = record.log.header.task.as_deref().unwrap_or_default();
        let history = store.history(task)?;
        let OrderBody { order, rules, start } = history.verified_body(record)?;
        let order = Order { record: Some(SealedRecord::of(record)), ..order };
        let order = order.amended(&store.records(task, Some(AMENDMENT))?, &history)?;
        Ok(Self { desk, store, order, start, rules })
    }

    /// It is read by the rules that held at the order.
    pub(crate) fn workspace_at(&self, root: &str) -> Result<Workspace> {
        self.desk.workspace(root.as_ref(), Some(self.rules.clone()))
    }

    /// The tree that the order was made in.
    pub(crate) fn origin(&self) -> Result<Workspace> {
        self.workspace_at(self.order.origin.as_ref().unwrap_or(&self.order.root))
    }

    /// An older order kept no tree, so its start is worked out from the end and the calls' patches.
    pub(crate) fn start_tree(
        &self,
        trees: &Trees,
        (at_order, now): (&TreeState, &TreeState),
        end: &Tree,
    ) -> Result<Tree> {
        if let Some(start) = &self.start {
            return trees.load(&start.tree);
        }
        let patch = |wanted: &dyn Fn(&TreePath) -> bool, out: &mut dyn io::Write| {
            let net = NetChange::of(self.store.changing_calls(&self.order.task)?, Some(&self.order.root), wanted)?;
            net.write(out).doing(|| "read the task's patch".into())
        };
        self.origin()?.start_of_patch(trees, (at_order, end), &at_order.differences(now), &patch)
    }

    /// As they were at the order. If it kept none, as the user's tree has them now.
    pub(crate) fn ignored(&self, trees: &Trees, start: &Tree) -> Result<Ignored> {
        let Some(id) = self.start.as_ref().and_then(|start| start.ignored.as_ref()) else {
            return self.ignored_now(trees, start);
        };
        let lost = || {
            Error::invalid(format!(
                "the ignored files that the order kept in {} are gone; make a new order",
                trees.task_folder().display()
            ))
        };
        Some(trees.load_value::<Ignored>(id)?).filter(Ignored::is_at_hand).ok_or_else(lost)
    }

    pub(crate) fn ignored_now(&self, trees: &Trees, start: &Tree) -> Result<Ignored> {
        let mut origin = self.origin()?;
        let now = origin.read_tree(trees, [])?;
        origin.without_newly_ignored(origin.ignored_files(&[&start.files, &now.files])?, trees, start, &now)
    }

    pub(crate) fn bench<'b>(
        &'b self,
        terms: &'b SealedTerms,
        trees: &'b Trees,
        ignored: &'b Ignored,
        options: &'b CheckOptions,
    ) -> Result<Bench<'b>> {
        let Order { task, root, folder, .. } = &self.order;
        let site = Site { task, terms, root: root.as_ref(), folder: folder.as_ref(), trees, ignored, options };
        Bench::open(self.desk, &self.origin()?, site)
    }

    /// What has become of git's hooks, configuration and refs.
    pub(crate) fn changes_in_the_repository(&self, trees: &Trees) -> Result<Vec<SharedChange>> {
        let is_there = Path::new(self.order.origin.as_ref().unwrap_or(&self.order.root)).join(".git").exists();
        let Some(start) = self.start.as_ref().filter(|_| is_there) else { return Ok(Vec::new()) };
        trees.load_value::<Shared>(&start.shared)?.changes(&self.origin()?, trees)
    }

    /// What has happened since the order to the things that a worktree cannot keep apart.
    pub(crate) fn changes_outside(&self, trees: &Trees, changes: &[SharedChange]) -> Result<Vec<String>> {
        let mut notes: Vec<String> = changes.iter().map(|change| format!("since the order, {change}")).collect();
        let (Some(start), Some(origin)) = (&self.start, &self.order.origin) else { return Ok(notes) };
        if !Path::new(origin).join(".git").exists() {
            return Ok(notes);
        }
        let (mut workspace, protect) = (self.origin()?, Globs::new(&self.order.terms.protect)?);
        if !protect.is_empty() {
            let before = trees.load(&start.tree)?.only(|path| protect.matches(path));
            let now = workspace.read_tree(trees, before.files.paths().cloned())?.only(|path| protect.matches(path));
            let changed = before.files.differences(&now.files);
            if let Some(paths) = list(&changed) {
                let copies = trees.task_folder().join(format!("protected-{}", random_tag()));
                trees.check_out(&before.only(|path| changed.contains(path)), &copies)?;
                notes.push(format!(
                    "since the order, protected files have changed in your own tree: {paths}; if that was not you, the earlier ones are in {}",
                    copies.display()
                ));
            }
        }
        Ok(notes)
    }

    /// Says what was saved from it. `known` are the files of which there is another copy.
    pub(crate) fn remove_worktree(&self, known: &TreeState) -> Vec<String> {
        let _ = self.origin().and_then(|origin| origin.trees(&self.order.task)).map(|trees| Ignored::discard(&trees));
        let Some(origin) = &self.order.origin else { return Vec::new() };
        let (variables, commit) =
            (self.desk.caller.variables.clone(), self.start.as_ref().and_then(|it| it.worktree_commit.clone()));
        let worktree = Worktree::take_over(&variables, (origin.as_ref(), self.order.root.as_ref()), commit, known);
        worktree.map_or_else(|error| vec![error.to_string()], Worktree::remove)
    }
}

/// Where a call of the task runs that names no folder, if its order has a worktree: in the same folder there.
/// From outside the project, only a prompt goes to the worktree.
pub(crate) fn folder_in_worktree(
    store: &Store,
    task: &str,
    folder: Option<&Path>,
    is_prompt: bool,
) -> Result<Option<PathBuf>> {
    let order = store.sound_order_of(task);
    let Some((origin, order)) = order.and_then(|order| Some((order.origin.clone()?, order))) else { return Ok(None) };
    let (root, inner) = (Path::new(&order.root), folder.and_then(|folder| folder.strip_prefix(&origin).ok()));
    let is_apart = |folder: &Path| folder.starts_with(root) || root.parent().is_some_and(|all| folder.starts_with(all));
    if folder.is_some_and(is_apart) || (inner.is_none() && !is_prompt) {
        return Ok(None);
    }
    if root.is_dir() {
        let same = inner.map(|inner| root.iter().chain(inner).collect::<PathBuf>()).filter(|same| same.is_dir());
        return Ok(Some(same.unwrap_or_else(|| order.folder.into())));
    }
    if !is_prompt {
        return Ok(None);
    }
    let gone = format!(
        "the worktree of `{task}` is gone, so the agent would edit your own tree; name a folder, or use another task id"
    );
    Err(Error::usage(printable(&gone)).with_argument("cwd"))
}
