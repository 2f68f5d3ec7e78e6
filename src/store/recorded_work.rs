//! What calls changed, as work that can land.

use std::io::Write;

use super::judgements::APPLY;
use super::{Among, Query, Store};
use crate::call::Recording;
use crate::call::net_change::NetChange;
use crate::model::{Context, Result};
use crate::workspace::trees::{Trees, Work};
use crate::workspace::{RecordedChanges, TreePath, Workspace};

impl Store {
    /// From the call's kept trees if they are here. Otherwise from its patch, and the files that `target` can supply.
    pub(crate) fn work_of(
        &self,
        call: &Recording,
        changes: &RecordedChanges,
        target: &mut Workspace,
        trees: &Trees,
    ) -> Result<Work> {
        if let Some([start, end]) = &changes.kept
            && let (Ok(start), Ok(end)) = (trees.load(start), trees.load(end))
        {
            return Ok(Work { start, end });
        }
        let patch = |wanted: &dyn Fn(&TreePath) -> bool, out: &mut dyn Write| {
            NetChange::of([self.recipes.open(call.path())], None, wanted)?.write(out).at("read", call.path())
        };
        target.work_of_patch(trees, &changes.files, &patch)
    }
}

impl Store {
    /// The task's calls and applied patches, oldest first. What a chain did in a worktree counts only once it is applied.
    pub(crate) fn changing_calls(&self, task: &str) -> Result<Vec<Result<Recording>>> {
        let rows = self.select_oldest_first(Query { among: Among::All, task: Some(task), ..Query::default() })?;
        let rows = rows.iter().filter(|row| row.record.as_deref().is_none_or(|kind| kind == APPLY));
        let is_aside = |call: &Recording| call.log.header.chain.as_ref().is_some_and(|mark| mark.worktree);
        Ok(rows
            .filter_map(|row| self.read_listed(&row.id, Ok))
            .filter(|call| !call.as_ref().is_ok_and(is_aside))
            .collect())
    }
}
