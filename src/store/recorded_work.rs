//! What one call changed, as work that can land.

use std::io::Write;

use super::Store;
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
