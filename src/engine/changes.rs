//! Recording what a call changes: a snapshot before it runs, another after, and the patch between them.

use std::path::{Path, PathBuf};

use super::open_call::OpenCall;
use super::overlaps::Presence;
use crate::base::parallel;
use crate::log::secret_notes::Place;
use crate::log::{Sibling, Trailer};
use crate::model::{Context, Result};
use crate::plan::Environment;
use crate::workspace::trees::{TreeId, Trees};
use crate::workspace::{RecordedChanges, TreeState, Workspace};

/// A work tree whose state before the call is known.
pub(super) struct Watch {
    workspace: Workspace,
    before: TreeState,
    presence: Presence,
    kept: Option<(Trees, TreeId)>,
}

impl OpenCall<'_> {
    /// The root of the work tree that the call runs in.
    pub(super) fn tree_root(&self, caller: &Environment) -> Option<PathBuf> {
        let folder = self.plan.cwd.as_deref().map(Path::new).or(caller.folder.as_deref());
        Workspace::root_of(folder?, &caller.variables)
    }

    /// `None` if the call is not to record its changes, or runs outside a work tree.
    pub(super) fn watch_tree(&self, caller: &Environment) -> Option<Result<Watch>> {
        let root = self.plan.changes.then(|| self.tree_root(caller))??;
        let begin = || {
            let presence =
                Presence::announce(self.store, &root, self.id(), &caller.lineage()).at("write in", self.log_dir())?;
            let mut workspace = Workspace::open_with(
                &root,
                &caller.variables,
                Sibling::Snapshot.of(&self.path),
                self.plan.tree_rules.clone(),
            )?;
            let before = workspace.snapshot()?;
            let keep = |task: &String| {
                let trees = workspace.trees(task)?;
                trees.keep(&trees.read(&root, before.paths())?).map(|id| (trees, id))
            };
            let kept = self.plan.task.as_ref().filter(|_| self.plan.keeps_trees).map(keep).transpose()?;
            Ok(Watch { before, workspace, presence, kept })
        };
        Some(begin())
    }

    /// A snapshot that fails costs the call nothing but a warning.
    pub(super) fn record_changes(&mut self, watch: Result<Watch>, trailer: &mut Trailer) {
        match watch.and_then(|watch| self.write_changes(watch)) {
            Ok(warning) => trailer.warnings.extend(warning),
            Err(error) => trailer.warnings.push(format!("what the call changed was not recorded: {error}")),
        }
    }

    fn write_changes(&mut self, Watch { mut workspace, before, presence, kept }: Watch) -> Result<Option<String>> {
        let after = workspace.snapshot()?;
        let keep =
            |(trees, start): (Trees, TreeId)| Ok([start, trees.keep(&trees.read(workspace.root(), after.paths())?)?]);
        let kept: Option<Result<_>> = kept.map(keep);
        let overlaps = presence.leave().at("read in", self.log_dir())?;
        let name_both = || {
            let name = before.name();
            [name.clone(), if before == after { name } else { after.name() }]
        };
        let ([before_name, after_name], comparison) = parallel::both(name_both, || workspace.compare(&before, &after));
        let mut comparison = comparison?;
        let search = |bytes: &[u8]| self.secrets.feed(Place::Patch, bytes);
        comparison.add_patch_to(&mut self.writer, search).at("add the patch to", &self.path)?;
        let files = std::mem::take(&mut comparison.files);
        let changes = RecordedChanges {
            root: workspace.root().to_string_lossy().into(),
            after: after_name,
            before: before_name,
            overlaps,
            files,
            kept: kept.transpose()?,
        };
        changes.add_to(&mut self.writer).at("add the changes to", &self.path)?;

        let mut left_out = changes.files.iter().filter(|file| !file.in_patch);
        Ok(left_out.next().map(|first| {
            let others = Some(left_out.count()).filter(|count| *count > 0).map(|count| format!(" and {count} more"));
            format!(
                "the patch leaves out {}{}: of a file over 32 MiB, only the digest is kept",
                first.path,
                others.unwrap_or_default()
            )
        }))
    }
}
