//! The net change of several calls, worked out from their logs alone.

mod hiding;
mod history;
mod hunks;
mod output;
mod sections;
mod sparse;
mod tidy;

use std::collections::HashMap;
use std::io::{self, Write};

pub(crate) use self::hiding::hidden_by;
use self::history::{CallChanges, Histories, History};
use self::output::Form;
use self::sections::{Patch, PatchReader};
use crate::base::text::excerpt;
use crate::call::Recording;
use crate::model::{ChangedFile, Context, Result};
use crate::workspace::{FileChange, TreePath};

/// What a task's calls changed, taken together. [`Gateway::net_change`](crate::Gateway::net_change) gives one.
#[derive(Debug)]
pub struct NetChange {
    /// The patch of each call, at the place that a step names.
    patches: Vec<Patch>,
    files: Vec<NetFile>,
    warnings: Vec<String>,
    is_whole: bool,
}

#[derive(Debug)]
struct NetFile {
    history: History,
    form: Form,
}

impl NetChange {
    /// `calls` are in the order they started. Only those in the work tree at `root` count, which by default is that
    /// of the last one. A renamed file is wanted if either of its names is.
    pub(crate) fn of(
        calls: impl IntoIterator<Item = Result<Recording>>,
        root: Option<&str>,
        wanted: &dyn Fn(&TreePath) -> bool,
    ) -> Result<Self> {
        let mut net = Self { patches: Vec::new(), files: Vec::new(), warnings: Vec::new(), is_whole: true };
        let calls = net.calls_in_tree(calls, root);
        let mut histories = Histories::new(&calls);
        for (place, call) in calls.iter().enumerate() {
            let (patch, sections) = Patch::scan(&call.log_path).at("read", &call.log_path)?;
            net.patches.push(patch);
            histories.take(place, sections);
        }
        for doubt in histories.doubts.iter().filter(|doubt| wanted(&doubt.path)) {
            net.is_whole &= doubt.is_resolved;
            net.warnings.push(doubt.warning.clone());
        }
        let mut reader = PatchReader::new(&net.patches);
        for history in histories.finish() {
            if ![history.start(), history.end()].into_iter().flatten().any(|version| wanted(&version.path)) {
                continue;
            }
            let form =
                Form::choose(&history, &mut reader).doing(|| format!("read the changes to {}", history.path()))?;
            if form == Form::Missing {
                net.is_whole = false;
                net.warnings.push(format!("{} is too large to be recorded, so the patch lacks it", history.path()));
            }
            net.files.push(NetFile { history, form });
        }
        Ok(net)
    }

    fn calls_in_tree(
        &mut self,
        calls: impl IntoIterator<Item = Result<Recording>>,
        root: Option<&str>,
    ) -> Vec<CallChanges> {
        let (mut recorded, mut unrecorded, mut parents) = (Vec::new(), Vec::new(), HashMap::new());
        for call in calls {
            let call = match call {
                Ok(call) => call,
                // As when it was pruned since it was listed.
                Err(error) => {
                    self.is_whole = false;
                    self.warnings.push(format!("a call is left out: {error}"));
                    continue;
                }
            };
            parents.extend(call.log.header.parent.clone().map(|parent| (call.log.id(), parent)));
            match call.recorded_changes() {
                Ok(Some(changes)) => recorded.push(CallChanges::new(&call, changes)),
                Ok(None) => unrecorded.push(call.log.id()),
                Err(error) => {
                    self.is_whole = false;
                    self.warnings.push(format!("the changes of {} cannot be read: {error}", call.log.id()));
                }
            }
        }
        let Some(last) = recorded.last() else { return recorded };
        let root = root.unwrap_or(&last.changes.root).to_owned();
        let (inside, outside): (Vec<_>, Vec<_>) = recorded.into_iter().partition(|call| call.changes.root == root);
        let outside: Vec<String> = outside.into_iter().map(|call| call.id).collect();
        let overlapping = inside.iter().filter(|call| !call.changes.overlaps.is_empty());
        let overlapping: Vec<String> = overlapping.map(|call| call.id.clone()).collect();
        self.warn("these calls are left out, since their changes were not recorded", &unrecorded);
        self.warn(&format!("these calls are left out, since they ran in another work tree than {root}"), &outside);
        self.warn("these calls overlapped with others in the tree, and may show their edits too", &overlapping);
        history::without_covered(inside, &parents)
    }

    fn warn(&mut self, what: &str, ids: &[String]) {
        if !ids.is_empty() {
            self.warnings.push(format!("{what}: {}", excerpt(&ids.join(", "), 2000)));
        }
    }

    /// Whether any of the calls recorded its changes. If none did, nothing is known.
    pub fn is_recorded(&self) -> bool {
        !self.patches.is_empty()
    }

    /// False if a file is too large for the patch, or if the calls' changes to a file do not follow one another.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// Which calls and files are left out, and which are in doubt.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The files that end otherwise than they began, by path.
    pub fn changed_files(&self) -> Vec<ChangedFile> {
        self.files().iter().map(FileChange::summary).collect()
    }

    pub(crate) fn files(&self) -> Vec<FileChange> {
        let mut changes: Vec<FileChange> = Vec::new();
        for NetFile { history, form } in &self.files {
            let change = form.change(history);
            match changes.last_mut() {
                // The patch may need a deletion and an addition for what is one changed file.
                Some(last) if last.path == change.path && last.new.is_none() && change.old.is_none() => {
                    last.new = change.new;
                    (last.added, last.removed) = last.removed.and(change.added).zip(last.removed).unzip();
                    last.in_patch &= change.in_patch;
                }
                _ => changes.push(change),
            }
        }
        changes
    }

    /// Writes a patch that `git apply` takes in the tree as it was before the first call.
    ///
    /// # Errors
    /// If a log cannot be read or `out` cannot be written.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut reader = PatchReader::new(&self.patches);
        self.files.iter().try_for_each(|file| file.form.write(&file.history, &mut reader, out))
    }
}
