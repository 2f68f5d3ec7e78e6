//! What an item's calls changed, over all its tries, and whether they were allowed to.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::PathBuf;

use super::item::Item;
use super::run::Run;
use crate::base::files::FnWriter;
use crate::base::text::excerpt;
use crate::call::{GatewayResult, Recording};
use crate::model::{Context, Error, Result, State};
use crate::store::net_change::NetChange;
use crate::workspace::{self, Content, Globs, TreePath};

/// The most of a patch that goes into a template or a prompt.
const MAX_PATCH_TEXT: usize = 16 << 20;

impl Run<'_> {
    /// Oldest first. Outside a worktree, the edits of calls that a resume has replaced are still in the tree.
    fn editing_calls(&self, place: usize, item: &Item) -> Result<Vec<Recording>> {
        let node = &self.checked.nodes[place];
        let mut ids: BTreeSet<&str> = item.own_calls().map(|call| call.result.id.as_str()).collect();
        if let Some(newest) = item.last().filter(|_| !node.step.worktree) {
            ids.extend(self.earlier.calls_before(&newest.id, &node.id, item.place));
        }
        let mut calls: Vec<Recording> =
            ids.into_iter().map(|id| self.store.recipes.open(&self.store.path_of(id))).collect::<Result<_>>()?;
        calls.sort_by_key(|call| call.log.header.started.micros());
        calls.retain(|call| {
            !call
                .brief()
                .is_ok_and(|result| matches!(result.state, State::NotFound | State::SpawnError | State::Denied))
        });
        Ok(calls)
    }

    /// What the item's CLIs write for themselves.
    fn own_files(&self, item: &Item) -> Result<Globs> {
        let specs = item.own_calls().filter_map(|call| self.checked.spec(&call.result.element).ok());
        Globs::new(&specs.flat_map(|merged| merged.spec.own_files.iter().cloned()).collect::<Vec<_>>())
    }

    pub(super) fn changed_paths(&self, place: usize, item: &Item) -> Result<Vec<TreePath>> {
        Ok(self.changed_files(place, item)?.into_keys().collect())
    }

    /// The files that end otherwise than they began, with how they began. It is an error if some call's changes are
    /// not known.
    fn changed_files(&self, place: usize, item: &Item) -> Result<BTreeMap<TreePath, Option<Content>>> {
        let mut versions = BTreeMap::new();
        for call in self.editing_calls(place, item)? {
            let unknown = || {
                Error::invalid(format!(
                    "what {} changed was not recorded, as happens outside a git work tree or after a kill; look at the tree, and start a new run",
                    call.log.id()
                ))
            };
            for file in call.recorded_changes().at("read", call.path())?.ok_or_else(unknown)?.files {
                let steps = match file.from {
                    Some(from) => vec![(from, file.old, None), (file.path, None, file.new)],
                    None => vec![(file.path, file.old, file.new)],
                };
                for (path, old, new) in steps {
                    versions.entry(path).or_insert((old, None)).1 = new;
                }
            }
        }
        let own = self.own_files(item)?;
        Ok(versions
            .into_iter()
            .filter(|(path, (old, new))| old != new && !own.matches(path))
            .map(|(path, (old, _))| (path, old))
            .collect())
    }

    /// The changed files, less those that only earlier calls changed and that someone has put back before a resume.
    fn paths_to_judge(&self, place: usize, item: &Item) -> Result<Vec<TreePath>> {
        let mut files = self.changed_files(place, item)?;
        let may_be_restored = self.earlier.tree_changed.is_some() && !self.checked.nodes[place].step.worktree;
        if let Some(last) = item.last().filter(|_| may_be_restored && !files.is_empty())
            && let Some(own) = self.store.recipes.open(&last.log_path)?.recorded_changes().at("read", &last.log_path)?
        {
            let tree = self.workspace(own.root.as_ref())?.snapshot()?;
            let of_last: BTreeSet<&TreePath> =
                own.files.iter().flat_map(|file| file.from.iter().chain([&file.path])).collect();
            files.retain(|path, old| of_last.contains(path) || tree.get(path) != old.as_ref());
        }
        Ok(files.into_keys().collect())
    }

    /// Why the item's changes fail `expect.scope` or `expect.protect`.
    pub(super) fn judge_edits(&self, place: usize, item: &Item) -> Vec<String> {
        let node = &self.checked.nodes[place];
        let paths = match node.step.expect.reads_changes().then(|| self.paths_to_judge(place, item)) {
            None => return Vec::new(),
            Some(Err(error)) => return vec![format!("its changes cannot be judged: {error}")],
            Some(Ok(paths)) => paths,
        };
        let overlapped = item
            .own_calls()
            .any(|call| call.result.changes.as_ref().is_some_and(|changes| !changes.overlaps.is_empty()));
        let hint = if overlapped {
            " (another call ran in the tree at the same time; `worktree = true` keeps them apart)"
        } else {
            ""
        };
        let reason = |what: &str, is_wrong: &dyn Fn(&TreePath) -> bool| {
            let wrong: Vec<String> = paths.iter().filter(|path| is_wrong(path)).map(TreePath::to_string).collect();
            (!wrong.is_empty()).then(|| format!("it changed {what}: {}{hint}", excerpt(&wrong.join(", "), 1000)))
        };
        let outside =
            reason("files outside its scope", &|path| node.scope.as_ref().is_some_and(|scope| !scope.matches(path)));
        let protected = reason("protected files", &|path| node.protected.matches(path));
        let ignore_files = paths.iter().filter(|path| path.is_ignore_file() && !node.protected.is_empty());
        let hiding = ignore_files.filter_map(|file| match self.hidden_by(place, item, file) {
            Ok(hidden) => hidden
                .iter()
                .find(|path| node.protected.matches(path))
                .map(|path| format!("a rule that it added to {file} hides {path}, which is protected")),
            Err(error) => Some(format!("its change to {file} cannot be judged: {error}")),
        });
        outside.into_iter().chain(protected).chain(hiding).collect()
    }

    /// A check runs code that the step may have written, so it must leave the protected files alone too. New ones,
    /// such as a test runner's cache, are its own business.
    pub(super) fn judge_check_edits(&self, place: usize, check: &GatewayResult) -> Result<Option<String>> {
        let protected = &self.checked.nodes[place].protected;
        if protected.is_empty() {
            return Ok(None);
        }
        let changes = self.store.recipes.open(&check.log_path)?.recorded_changes().at("read", &check.log_path)?;
        let files = changes.into_iter().flat_map(|changes| changes.files).filter(|file| file.old.is_some());
        let path = files.map(|file| file.from.unwrap_or(file.path)).find(|path| protected.matches(path));
        Ok(path.map(|path| format!("it changed {path}, which is protected")))
    }

    /// Nothing, once the item's worktree is gone: no hidden file is in its patch.
    fn hidden_by(&self, place: usize, item: &Item, file: &TreePath) -> Result<Vec<TreePath>> {
        let calls = self.editing_calls(place, item)?;
        let root = calls.last().and_then(|call| Some(PathBuf::from(call.recorded_changes().ok()??.root)));
        let Some(root) = root.filter(|root| root.exists()) else { return Ok(Vec::new()) };
        let mut patch = Vec::new();
        NetChange::of(calls.into_iter().map(Ok), None, &|path| path == file)?
            .write(&mut patch)
            .doing(|| "read its patch".into())?;
        Ok(workspace::hidden_by(&root, file, &patch, &self.workspace(&root)?.snapshot()?))
    }

    pub(super) fn net_change(&self, place: usize, item: &Item) -> Result<NetChange> {
        let own = self.own_files(item)?;
        NetChange::of(self.editing_calls(place, item)?.into_iter().map(Ok), None, &|path| !own.matches(path))
    }

    /// Writes the items' patches, one after another. It is an error if one is not whole.
    pub(super) fn write_patch(&self, place: usize, items: &[&Item], out: &mut dyn Write) -> Result<()> {
        let id = &self.checked.nodes[place].id;
        for item in items {
            self.changed_paths(place, item)?;
            let net = self.net_change(place, item)?;
            if !net.is_whole() {
                return Err(Error::invalid(format!("the patch of `{id}` is not whole: {}", net.warnings().join("; "))));
            }
            net.write(out).doing(|| format!("read the patch of `{id}`"))?;
        }
        Ok(())
    }

    pub(super) fn patch_text(&self, place: usize, items: &[&Item]) -> Result<String> {
        let mut patch = Vec::new();
        let mut keep = FnWriter(|bytes: &[u8]| {
            patch.extend_from_slice(bytes);
            if patch.len() > MAX_PATCH_TEXT { Err(io::Error::other("it is over the limit of 16 MiB")) } else { Ok(()) }
        });
        self.write_patch(place, items, &mut keep)?;
        Ok(String::from_utf8_lossy(&patch).into_owned())
    }

    /// The lines that it adds and removes, and its length in bytes to settle a tie.
    pub(super) fn patch_size(&self, place: usize, item: &Item) -> Result<u64> {
        let net = self.net_change(place, item)?;
        let mut bytes = 0;
        let mut count = FnWriter(|piece: &[u8]| {
            bytes += piece.len() as u64;
            Ok(())
        });
        net.write(&mut count).doing(|| "measure a patch".into())?;
        let files = net.files();
        // A binary file has no lines, and counts as many.
        let lines: u64 = files
            .iter()
            .map(|file| file.added.zip(file.removed).map_or(1 << 20, |(added, removed)| added + removed))
            .sum();
        Ok(if net.is_whole() {
            lines.saturating_mul(1 << 32).saturating_add(bytes.min(u32::MAX.into()))
        } else {
            u64::MAX
        })
    }
}
