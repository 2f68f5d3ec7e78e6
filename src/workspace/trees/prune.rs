//! Freeing the trees that no task in the log folder needs any more.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use super::{FOLDER, INDEXES, TASKS, Trees, checked, folder_name, lock_file, objects_folder};
use crate::base::files::size_of_folder;
use crate::model::{Context, Result};
use crate::workspace::copy::{KEPT, remove_all};
use crate::workspace::git::Git;

/// Gives the bytes that were freed. While an order, an acceptance or a chain uses the store, it frees none.
/// `tasks` is asked only once that is ruled out, so that it knows of every task that has kept a tree.
pub(crate) fn prune(
    log_dir: &Path,
    variables: &[(OsString, OsString)],
    older_than: Option<Duration>,
    tasks: impl FnOnce() -> Result<Vec<String>>,
) -> Result<u64> {
    let store = log_dir.join(FOLDER);
    let Some(_alone) = store.is_dir().then(|| lock_file(log_dir).ok()).flatten().filter(|lock| lock.try_lock().is_ok())
    else {
        return Ok(0);
    };
    let needed: HashSet<OsString> = tasks()?.iter().map(|task| folder_name(task).into()).collect();
    let before = size_of_folder(&store);
    free(log_dir, variables, &needed, older_than).at("prune the kept trees in", &store)?;
    Ok(before.saturating_sub(size_of_folder(&store)))
}

fn free(
    log_dir: &Path,
    variables: &[(OsString, OsString)],
    needed: &HashSet<OsString>,
    older_than: Option<Duration>,
) -> io::Result<()> {
    let (tasks, mut pins) = (log_dir.join(FOLDER).join(TASKS), HashSet::new());
    files_in(&tasks)?.into_iter().try_for_each(|task| match needed.contains(&task) {
        true => files_in(&tasks.join(task)).map(|names| pins.extend(names)),
        false => clear_task(&tasks.join(task), older_than),
    })?;
    // They may name objects that are about to go.
    remove_all(&log_dir.join(FOLDER).join(INDEXES))?;
    for (uses_sha256, length) in [(false, 40), (true, 64)] {
        let ids: Vec<&str> = pins.iter().filter_map(|pin| checked(pin.to_str()?).ok()).collect();
        let objects = objects_folder(log_dir, uses_sha256);
        if !objects.exists() {
            continue;
        }
        if ids.iter().any(|id| id.len() == length) {
            let trees = Trees::open(&Git::find(variables)?, log_dir, uses_sha256)?;
            for id in trees.known(ids.into_iter().filter(|id| id.len() == length))? {
                fs::write(trees.private.folder().join("refs").join(&id), format!("{id}\n"))?;
            }
            trees.bare().args(["prune", "--expire=now"]).output()?;
        } else {
            fs::remove_dir_all(objects)?;
        }
    }
    Ok(())
}

/// A folder of replaced files may hold the last copy of one, so it goes only by its own age.
fn clear_task(folder: &Path, older_than: Option<Duration>) -> io::Result<()> {
    for path in files_in(folder)?.iter().map(|name| folder.join(name)) {
        if !path.is_dir() {
            fs::remove_file(path)?;
        } else if path.ends_with(KEPT) || older_than.is_some_and(|limit| age_of(&path) > limit) {
            remove_all(&path)?;
        }
    }
    let _ = fs::remove_dir(folder);
    Ok(())
}

fn age_of(path: &Path) -> Duration {
    path.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

/// An error must not pass for an empty folder, since all that it names would then be freed.
fn files_in(folder: &Path) -> io::Result<Vec<OsString>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.file_name())).collect(),
    }
}
