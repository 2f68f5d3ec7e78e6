//! What an item's calls changed, over all its tries.

pub(crate) mod guards;
pub(crate) mod origins;
pub(crate) mod worktrees;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use super::item::Item;
use crate::base::files::FnWriter;
use crate::call::Recording;
use crate::call::net_change::NetChange;
use crate::chain::run::context::RunContext;
use crate::model::{Context, Error, Result, State};
use crate::workspace::trees::{Trees, Work};
use crate::workspace::{Content, Globs, RecordedChanges, TreePath, Workspace};

/// The most of a patch that goes into a template or a prompt.
const MAX_PATCH_TEXT: usize = 16 << 20;

/// Files that end otherwise than they began, with how they began.
pub(crate) type Originals = BTreeMap<TreePath, Option<Content>>;

pub(crate) fn has_recorded_changes(call: &Recording) -> bool {
    call.log.section(RecordedChanges::SECTION).is_some()
}

pub(crate) fn unknown_changes(call: &Recording) -> Error {
    Error::invalid(format!(
        "what {} changed was not recorded, as happens outside a git work tree or after a kill; look at the tree, and start a new run",
        call.log.id()
    ))
}

pub(crate) fn changes_of(call: &Recording) -> Result<RecordedChanges> {
    call.recorded_changes().at("read", call.path())?.ok_or_else(|| unknown_changes(call))
}

/// `calls` come oldest first. It is an error if some call's changes are not known.
pub(crate) fn changed_files(calls: &[Recording]) -> Result<Originals> {
    let mut versions = BTreeMap::new();
    for call in calls {
        for file in changes_of(call)?.files {
            let steps = match file.from {
                Some(from) => vec![(from, file.old, None), (file.path, None, file.new)],
                None => vec![(file.path, file.old, file.new)],
            };
            for (path, old, new) in steps {
                versions.entry(path).or_insert((old, None)).1 = new;
            }
        }
    }
    Ok(versions.into_iter().filter(|(_, (old, new))| old != new).map(|(path, (old, _))| (path, old)).collect())
}

#[derive(Clone, Copy)]
pub(crate) struct Edits<'a> {
    context: &'a RunContext<'a>,
}

impl<'a> RunContext<'a> {
    pub(crate) fn edits(&'a self) -> Edits<'a> {
        Edits { context: self }
    }
}

impl Edits<'_> {
    /// What the item's own calls changed, over all its tries.
    pub(crate) fn work_of(&self, place: usize, item: &Item, origin: &mut Workspace, trees: &Trees) -> Result<Work> {
        let mut whole: Option<Work> = None;
        for call in self.editing_calls(place, item)? {
            let work = self.context.store.work_of(&call, &changes_of(&call)?, origin, trees)?;
            // The patch of a later try may need a file as this one left it.
            trees.keep(&work.end)?;
            whole = Some(whole.map_or_else(|| work.clone(), |earlier| earlier.then(&work)));
        }
        let own = self.own_files(item.clis())?;
        Ok(whole.unwrap_or_default().only(|path| !own.matches(path)))
    }

    /// Those of these calls that started a program, oldest first.
    pub(crate) fn started_calls<'a>(&self, ids: impl Iterator<Item = &'a str>) -> Result<Vec<Recording>> {
        let open = |id| self.context.store.recipes.open(&self.context.store.path_of(id));
        let mut calls: Vec<Recording> = ids.collect::<BTreeSet<_>>().into_iter().map(open).collect::<Result<_>>()?;
        calls.sort_by_key(|call| call.log.header.started.micros());
        calls.retain(|call| !matches!(call.log.state, State::NotFound | State::SpawnError | State::Denied));
        Ok(calls)
    }

    /// Oldest first. Outside a worktree, the edits of calls that a resume has replaced are still in the tree.
    pub(crate) fn editing_calls(&self, place: usize, item: &Item) -> Result<Vec<Recording>> {
        let node = &self.context.checked.nodes[place];
        let newest = item.last().filter(|_| !node.step.worktree);
        let replaced =
            newest.into_iter().flat_map(|newest| self.context.earlier.calls_before(&newest.id, &node.id, item.place));
        self.started_calls(item.own_calls().map(|call| call.result.id.as_str()).chain(replaced))
    }

    /// What these CLIs write for themselves.
    pub(crate) fn own_files<'a>(&self, clis: impl Iterator<Item = &'a str>) -> Result<Globs> {
        let specs = clis.filter_map(|cli| self.context.checked.spec(cli).ok());
        Globs::new(&specs.flat_map(|merged| merged.spec.own_files.iter().cloned()).collect::<Vec<_>>())
    }

    pub(crate) fn changed_paths(&self, place: usize, item: &Item) -> Result<Vec<TreePath>> {
        let own = self.own_files(item.clis())?;
        Ok(changed_files(&self.editing_calls(place, item)?)?.into_keys().filter(|path| !own.matches(path)).collect())
    }

    pub(crate) fn net_change(&self, place: usize, item: &Item) -> Result<NetChange> {
        self.net_change_of(self.editing_calls(place, item)?, item)
    }

    fn net_change_of(&self, calls: Vec<Recording>, item: &Item) -> Result<NetChange> {
        let own = self.own_files(item.clis())?;
        NetChange::of(calls.into_iter().map(Ok), None, &|path| !own.matches(path))
    }

    /// Writes the items' patches, one after another. It is an error if one is not whole.
    fn write_patch(&self, place: usize, items: &[&Item], out: &mut dyn Write) -> Result<()> {
        let id = &self.context.checked.nodes[place].id;
        for item in items {
            let calls = self.editing_calls(place, item)?;
            if let Some(call) = calls.iter().find(|call| !has_recorded_changes(call)) {
                return Err(unknown_changes(call));
            }
            let net = self.net_change_of(calls, item)?;
            if !net.is_whole() {
                return Err(Error::invalid(format!("the patch of `{id}` is not whole: {}", net.warnings().join("; "))));
            }
            net.write(out).doing(|| format!("read the patch of `{id}`"))?;
        }
        Ok(())
    }

    pub(crate) fn patch_text(&self, place: usize, items: &[&Item]) -> Result<String> {
        let mut patch = Vec::new();
        let mut keep = FnWriter(|bytes: &[u8]| {
            patch.extend_from_slice(bytes);
            if patch.len() > MAX_PATCH_TEXT { Err(io::Error::other("it is over the limit of 16 MiB")) } else { Ok(()) }
        });
        self.write_patch(place, items, &mut keep)?;
        Ok(String::from_utf8_lossy(&patch).into_owned())
    }

    /// The lines that it adds and removes, and its length in bytes to settle a tie.
    pub(crate) fn patch_size(&self, place: usize, item: &Item) -> Result<u64> {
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
