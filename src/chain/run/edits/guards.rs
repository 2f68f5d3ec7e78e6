//! Holding what an item's calls changed against `expect.scope` and `expect.protect`.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;

use super::origins::Origins;
use super::{Originals, changed_files, changes_of, has_recorded_changes, unknown_changes};
use crate::base::digest::Digest;
use crate::base::files::expand_home;
use crate::base::text::excerpt;
use crate::call::net_change::hidden_by;
use crate::call::{GatewayResult, Recording};
use crate::chain::run::context::RunContext;
use crate::chain::run::item::Item;
use crate::model::{Error, Result};
use crate::plan::Plan;
use crate::work::judge::{Change, ChangeKind, FaultKind};
use crate::workspace::{Globs, Rules, TreePath, TreeState, Workspace};

pub(crate) struct Guards<'a> {
    pub(super) context: &'a RunContext<'a>,
    /// The tree's ignore rules before the first step, so that no call can write one that hides the work of the next.
    rules: Option<Rules>,
    pub(super) origins: Mutex<Origins>,
}

impl<'a> Guards<'a> {
    pub(crate) fn new(context: &'a RunContext<'a>) -> Self {
        let root =
            context.root.as_ref().filter(|_| context.checked.nodes.iter().any(|node| node.step.expect.reads_changes()));
        Self {
            context,
            rules: root.and_then(|root| Some(context.workspace(root).ok()?.rules().clone())),
            origins: Mutex::default(),
        }
    }

    /// The rules that hold for a call in this folder, or in a worktree of it.
    pub(crate) fn rules_in(&self, folder: Option<&str>) -> Option<Rules> {
        let is_here = |folder: &str| {
            Workspace::root_of(&expand_home(folder.as_ref()), &self.context.checked.caller.variables)
                == self.context.root
        };
        self.rules.clone().filter(|_| folder.is_none_or(is_here))
    }

    /// Notes what the call's changes will be held against. It is an error if they could not be judged whatever it does.
    pub(crate) fn guard_call(&self, place: usize, item: &Item, plan: &mut Plan) -> Result<()> {
        let node = &self.context.checked.nodes[place];
        if !node.step.expect.reads_changes() {
            return Ok(());
        }
        if let Some(root) = &item.root {
            return self.watch_origin(place, root);
        }
        let folder = plan.cwd.as_deref().map_or(Path::new(&self.context.mark.folder), Path::new);
        let root = Workspace::root_of(folder, &self.context.checked.caller.variables);
        let Some((root, mark)) = root.zip(plan.chain.as_mut().filter(|mark| !mark.check)) else { return Ok(()) };
        let tree = self.guarded_tree(&root)?;
        if item.calls.is_empty() {
            self.refuse_unmatched_globs(place, &root, &tree)?;
        }
        let own = self.context.edits().own_files([plan.element.as_str()].into_iter())?;
        let may_hide = |path: &TreePath| path.is_ignore_file() && !node.bounds.protect.is_empty();
        let guarded = tree.only(|path| !own.matches(path) && (node.bounds.forbids(path) || may_hide(path)));
        let facts = serde_json::json!([node.step.expect.scope, node.step.expect.protect, guarded.name()]);
        mark.guarded = Some(Digest::of(facts.to_string().as_bytes()).sha256);

        let so_far = item.own_calls().map(|call| call.result.id.as_str());
        let calls =
            self.context.edits().started_calls(so_far.chain(self.context.earlier.calls_of(&node.id, item.place)))?;
        without_killed_calls(calls, mark.guarded.as_deref()).map(drop)
    }

    /// The tree now, by the ignore rules that the steps are judged by.
    pub(crate) fn guarded_tree(&self, root: &Path) -> Result<TreeState> {
        let rules = self.rules_in(Some(&root.to_string_lossy()));
        Workspace::open(root, &self.context.checked.caller.variables, &self.context.store.dir, rules)?.snapshot()
    }

    /// It is asked as the step starts, since an earlier step may write the files.
    pub(crate) fn refuse_unmatched_globs(&self, place: usize, root: &Path, tree: &TreeState) -> Result<()> {
        let node = &self.context.checked.nodes[place];
        let (step, globs, mut files) = (&node.id, &node.step.expect.protect, tree.paths().collect::<Vec<_>>());
        if Globs::unmatched(globs, &files)?.is_empty() {
            return Ok(());
        }
        let ignored = self.context.workspace(root)?.ignored_files(&[tree])?;
        files.extend(ignored.paths());
        let refuse = |glob| {
            format!("the protected glob `{glob}` of `{step}` matches no file; globs start at {}", root.display())
        };
        Globs::unmatched(globs, &files)?.first().map_or(Ok(()), |glob| Err(Error::invalid(refuse(glob))))
    }

    /// Why the item's changes fail `expect.scope` or `expect.protect`.
    pub(crate) fn judge_edits(&self, place: usize, item: &Item) -> Vec<String> {
        if !self.context.checked.nodes[place].step.expect.reads_changes() {
            return Vec::new();
        }
        self.faults_of_edits(place, item).unwrap_or_else(|error| vec![format!("its changes cannot be judged: {error}")])
    }

    fn faults_of_edits(&self, place: usize, item: &Item) -> Result<Vec<String>> {
        let node = &self.context.checked.nodes[place];
        let calls = without_killed_calls(self.context.edits().editing_calls(place, item)?, None)?;
        let Some(last) = calls.last() else { return Ok(Vec::new()) };
        let (mut files, own) = (changed_files(&calls)?, self.context.edits().own_files(item.clis())?);
        files.retain(|path, _| !own.matches(path));
        // Someone may have put files back before a resume.
        if self.context.earlier.tree_changed.is_some() && !node.step.worktree {
            self.forget_restored(&mut files, last)?;
        }

        let overlapped = item
            .own_calls()
            .any(|call| call.result.changes.as_ref().is_some_and(|changes| !changes.overlaps.is_empty()));
        let hint = if overlapped {
            " (another call ran in the tree at the same time; `worktree = true` keeps them apart)"
        } else {
            ""
        };
        let mut changes: Vec<Change> =
            files.keys().map(|path| Change { path: path.clone(), kind: ChangeKind::Work }).collect();
        for file in files.keys().filter(|path| path.is_ignore_file() && !node.bounds.protect.is_empty()) {
            let hidden = self.hidden_by(&calls, file)?.into_iter();
            changes.extend(hidden.map(|path| Change { path, kind: ChangeKind::HiddenBy(file.clone()) }));
        }
        let (faults, mut reasons) = (node.bounds.judge(&changes), Vec::new());
        for (kind, what) in
            [(FaultKind::OutOfScope, "files outside its scope"), (FaultKind::Protected, "protected files")]
        {
            let paths: Vec<&str> =
                faults.iter().filter(|it| it.kind == kind).filter_map(|it| it.subject.as_deref()).collect();
            reasons.extend(
                (!paths.is_empty()).then(|| format!("it changed {what}: {}{hint}", excerpt(&paths.join(", "), 1000))),
            );
        }
        reasons.extend(faults.into_iter().find(|it| it.kind == FaultKind::ProtectedHidden).map(|it| it.message));
        Ok(reasons)
    }

    /// A check runs code that the step may have written, so it must leave the protected files alone too. New ones,
    /// such as a test runner's cache, are its own business. What the item's earlier checks altered still counts.
    pub(crate) fn judge_check_edits(&self, place: usize, item: &Item, check: &GatewayResult) -> Result<Option<String>> {
        let node = &self.context.checked.nodes[place];
        if node.bounds.protect.is_empty() {
            return Ok(None);
        }
        let Some(last) = self.context.edits().started_calls([check.id.as_str()].into_iter())?.pop() else {
            return Ok(None);
        };
        if !has_recorded_changes(&last) {
            return Ok(Some(unknown_changes(&last).to_string()));
        }
        let of_tries = item.calls.iter().filter(|call| call.mark.check).map(|call| call.result.id.as_str());
        let replaced =
            self.context.earlier.checks_before(&check.id, &node.id, item.place).filter(|_| !node.step.worktree);
        let mut checks = self.context.edits().started_calls(of_tries.chain(replaced).chain([check.id.as_str()]))?;
        checks.retain(has_recorded_changes);
        let mut files = changed_files(&checks)?;
        files.retain(|path, old| old.is_some() && node.bounds.protect.matches(path));
        self.forget_restored(&mut files, &last)?;
        Ok(files.keys().next().map(|path| format!("it changed {path}, which is protected")))
    }

    /// Leaves out the files that only calls before the `last` changed, and that are now as they began.
    fn forget_restored(&self, files: &mut Originals, last: &Recording) -> Result<()> {
        let changes = changes_of(last)?;
        let of_last: BTreeSet<&TreePath> =
            changes.files.iter().flat_map(|file| file.from.iter().chain([&file.path])).collect();
        if files.keys().any(|path| !of_last.contains(path)) && Path::new(&changes.root).exists() {
            let tree = self.context.workspace(changes.root.as_ref())?.snapshot()?;
            files.retain(|path, old| of_last.contains(path) || tree.get(path) != old.as_ref());
        }
        Ok(())
    }

    /// Nothing, once the item's worktree is gone: no hidden file is in its patch.
    fn hidden_by(&self, calls: &[Recording], file: &TreePath) -> Result<Vec<TreePath>> {
        let root = calls.last().map(changes_of).transpose()?.map(|changes| changes.root);
        let Some(root) = root.filter(|root| Path::new(root).exists()) else { return Ok(Vec::new()) };
        let calls = calls.iter().map(|call| self.context.store.recipes.open(call.path()));
        hidden_by(calls, &root, file, &self.context.workspace(root.as_ref())?.snapshot()?)
    }
}

/// A call that was killed has no record of its changes. It can be passed over if a later call found the guarded files
/// as this one or an earlier one did. `next` is how the call that is about to start finds them.
fn without_killed_calls(mut calls: Vec<Recording>, next: Option<&str>) -> Result<Vec<Recording>> {
    while let Some(killed) = calls.iter().position(|call| !has_recorded_changes(call)) {
        let found: Vec<Option<&str>> =
            calls.iter().map(|call| call.log.header.chain.as_ref()?.guarded.as_deref()).chain([next]).collect();
        let harmless_from = |start: usize| {
            let end = (killed + 1..found.len()).find(|&end| found[end].is_some() && found[end] == found[start])?;
            Some(start..end)
        };
        let harmless = match (0..=killed).rev().find_map(harmless_from) {
            Some(harmless) => harmless,
            None if found[killed].is_none() || next.is_none() => return Err(unknown_changes(&calls[killed])),
            None => {
                return Err(Error::invalid(format!(
                    "{} was killed before its changes were recorded, and files that the step may not change are no \
                     longer as it found them; put them back, or start a new run",
                    calls[killed].log.id()
                )));
            }
        };
        calls.drain(harmless);
    }
    Ok(calls)
}
