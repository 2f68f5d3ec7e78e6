//! Making the changes of a recorded call in the tree where another call runs.

use super::open_call::OpenCall;
use crate::call::Recording;
use crate::exec::Cancel;
use crate::model::{Context, Error, Result};
use crate::plan::Environment;
use crate::workspace::Workspace;
use crate::workspace::landing::Landing;

/// Makes all of them or none. Gives what the user should know.
pub(super) fn apply(
    source: &Recording,
    call: &OpenCall<'_>,
    caller: &Environment,
    cancel: &Cancel,
) -> Result<Option<String>> {
    let root = call.tree_root(caller);
    let Some(changes) = source.recorded_changes().at("read", source.path())? else {
        let warning = format!("{} did not record what it changed, so no file was changed", source.log.id());
        return Ok(root.map(|_| warning));
    };
    if changes.files.is_empty() {
        return Ok(None);
    }
    let no_tree = "it changed files, and this call runs in no git work tree; run the chain in a copy of the project";
    let root = root.ok_or_else(|| Error::invalid(no_tree))?;
    let mut workspace = Workspace::open(&root, &caller.variables, call.log_dir(), None)?;
    let trees = workspace.trees(call.plan.task.as_deref().unwrap_or_default())?;
    // Calls that overlapped hold each other's edits, so each must see what the one before has landed.
    let mut landing = Landing::begin(&mut workspace, &trees, cancel)?;
    let work = call.store.work_of(source, &changes, landing.target, &trees)?;
    let merge = landing.merge_unchecked(&work)?;
    let copies = landing.write(&merge, None, |_, copies| Ok(copies))?;
    let copies = copies.filter(|_| !call.plan.chain.as_ref().is_some_and(|mark| mark.worktree));
    Ok(copies.map(|folder| format!("the files that the playback replaced or deleted are in {}", folder.display())))
}
