//! The files that calls have taken out of sight with a new ignore rule.

use std::path::Path;

use super::NetChange;
use crate::call::Recording;
use crate::model::{Context, Result};
use crate::workspace::{self, TreePath, TreeState};

/// The files under `root` that are not in `tree`, and match a rule that these calls added to the ignore file.
pub(crate) fn hidden_by(
    calls: impl IntoIterator<Item = Result<Recording>>,
    root: &str,
    ignore_file: &TreePath,
    tree: &TreeState,
) -> Result<Vec<TreePath>> {
    let mut patch = Vec::new();
    NetChange::of(calls, Some(root), &|path| path == ignore_file)?
        .write(&mut patch)
        .doing(|| format!("read the changes to {ignore_file}"))?;
    Ok(workspace::hidden_by(Path::new(root), ignore_file, &patch, tree))
}
