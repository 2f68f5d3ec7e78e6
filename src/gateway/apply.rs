//! Bringing accepted work from a task's worktree into another tree, whole or not at all.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, BufWriter, Seek};
use std::path::Path;

use crate::audit::acceptance::Work;
use crate::base::clock::Moment;
use crate::base::digest::random_tag;
use crate::base::files::{self, Scratch};
use crate::base::text::printable;
use crate::log::{Sibling, new_id};
use crate::model::{Context, Error, Result};
use crate::store::Store;
use crate::store::net_change::NetChange;
use crate::workspace::{FileChange, TreePath, Workspace};

/// A patch merges with what the target has gained since the order. A file that no patch can carry is copied instead,
/// if the target still has it as the order did.
pub(super) fn apply(store: &Store, work: &Work, worktree: &str, target: &mut Workspace) -> Result<()> {
    let net_change = |wanted: &BTreeSet<TreePath>| {
        let calls = work.calls.iter().map(|id| store.open(id));
        NetChange::of(calls, Some(worktree), &|path| wanted.contains(path))
    };
    let all: BTreeSet<TreePath> = work.files.keys().cloned().collect();
    let faithful = net_change(&all)?.files().into_iter().filter(|change| is_faithful(change, work));
    let mut patched: BTreeSet<TreePath> =
        faithful.flat_map(|change| change.from.into_iter().chain([change.path])).collect();
    let mut patch = net_change(&patched)?;
    if !patch.is_whole() {
        patched.clear();
        patch = net_change(&patched)?;
    }
    let copied: Vec<TreePath> = all.difference(&patched).cloned().collect();
    let copies = stage(&copied, work, worktree.as_ref(), target)?;

    let spool = Scratch(Sibling::Handoff.of(&store.path_of(&new_id(Moment::now(), "apply"))));
    let write = || {
        let mut out = BufWriter::new(files::create_private(&spool.0)?);
        patch.write(&mut out)?;
        let mut file = out.into_inner()?;
        file.rewind().map(|()| file)
    };
    target.apply(&mut write().at("write", &spool.0)?)?;
    for (path, copy) in copied.iter().zip(&copies) {
        let place = path.under(target.root());
        put_in_place(copy.as_ref(), &place).at("finish applying the work, at", &place)?;
    }
    Ok(())
}

/// Whether the patch takes the file from what the order had to just what was judged.
fn is_faithful(change: &FileChange, work: &Work) -> bool {
    let source = change.from.as_ref().unwrap_or(&change.path);
    change.in_patch
        && work.files.get(source).is_some_and(|edit| edit.old == change.old)
        && work.files.get(&change.path).is_some_and(|edit| edit.new == change.new)
}

/// Copies each file into the target under a temporary name, so that only renames are left once the patch is in.
/// `None` stands for a file that is to be deleted.
fn stage(paths: &[TreePath], work: &Work, worktree: &Path, target: &mut Workspace) -> Result<Vec<Option<Scratch>>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let (state, mut copies) = (target.read_every_file(paths)?, Vec::new());
    for path in paths {
        let (edit, source, place) = (&work.files[path], path.under(worktree), path.under(target.root()));
        let refuse = |why: &str| Error::invalid(printable(&format!("{path} cannot be patched, and {why}")));
        let is_no_folder = |folder: &Path| folder.symlink_metadata().is_ok_and(|found| !found.is_dir());
        let mut folders = place.ancestors().skip(1).take_while(|folder| *folder != target.root());
        if state.get(path) != edit.old.as_ref() || place.is_dir() || folders.any(is_no_folder) {
            return Err(refuse("its place has changed since the order"));
        }
        if source.is_symlink() {
            return Err(refuse("it is a link, which is not copied"));
        }
        let copy = edit.new.as_ref().map(|_| Scratch(target.root().join(format!(".cli-gateway-{}", random_tag()))));
        if let Some(copy) = &copy {
            fs::copy(&source, &copy.0).at("copy", &source)?;
        }
        copies.push(copy);
    }
    Ok(copies)
}

fn put_in_place(copy: Option<&Scratch>, place: &Path) -> io::Result<()> {
    let Some(copy) = copy else { return fs::remove_file(place) };
    place.parent().into_iter().try_for_each(fs::create_dir_all)?;
    fs::rename(&copy.0, place)
}
