//! The worktrees of a run's items. Each has the same path in every resume, since CLIs find a conversation by its folder.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs;
use std::path::{Path, PathBuf};

use super::changes_of;
use crate::base::digest::Digest;
use crate::base::files::real_path;
use crate::base::locks::locked;
use crate::chain::run::Run;
use crate::chain::run::item::Item;
use crate::model::{Context, Error, Result};
use crate::plan::Plan;
use crate::workspace::landing::Landing;
use crate::workspace::trees::{Trees, Work};
use crate::workspace::worktree::{self, Shared, Worktree};
use crate::workspace::{Head, Workspace};

#[derive(Default)]
pub(crate) struct Worktrees {
    by_name: HashMap<String, Worktree>,
    /// By step and origin, what its worktrees share with that repository, as the first of them found it.
    shared: HashMap<(usize, PathBuf), Shared>,
}

impl Run<'_> {
    fn worktree_name(&self, place: usize, item: &Item) -> String {
        // The run's id may come from a log, and two steps' ids may differ only in case.
        let name = Digest::of(format!("{}/{}", self.mark.run, self.checked.nodes[place].id).as_bytes()).sha256;
        format!("chain-{}-{}", &name[..12], item.place.unwrap_or(0))
    }

    /// Moves a plan to the same folder in the item's worktree, which need not exist yet. Gives the tree's root.
    pub(crate) fn move_to_worktree(&self, place: usize, item: &Item, plan: &mut Plan) -> Result<PathBuf> {
        let folder = plan.cwd.as_deref().map_or(Path::new(&self.mark.folder), Path::new);
        let folder = real_path(folder).at("find", folder)?;
        let no_tree =
            || Error::invalid(format!("`worktree` needs a git work tree, and {} is in none", folder.display()));
        let root = Workspace::root_of(&folder, &self.checked.caller.variables).ok_or_else(no_tree)?;
        let mut cwd = worktree::folder()?.join(self.worktree_name(place, item));
        cwd.extend(folder.strip_prefix(&root).unwrap_or(Path::new("")));
        plan.cwd = Some(cwd.into());
        Ok(root)
    }

    /// Makes the item's worktree unless it is there, with what the item's reused calls changed.
    pub(crate) fn make_worktree(&self, place: usize, item: &Item, plan: &mut Plan) -> Result<()> {
        let Some(root) = &item.root else { return Ok(()) };
        plan.chain.iter_mut().for_each(|mark| mark.branch = Some(Head::of(root).name().into()));
        let name = self.worktree_name(place, item);
        // One at a time: git trips over a worktree that is half made, and a patch must not be applied meanwhile.
        let mut worktrees = locked(&self.worktrees);
        if worktrees.by_name.contains_key(&name) {
            return Ok(());
        }
        let mut origin = self.workspace(root)?;
        let trees = origin.trees(&self.task)?;
        if let Entry::Vacant(entry) = worktrees.shared.entry((place, root.clone())) {
            entry.insert(Shared::read(&origin, &trees)?);
        }
        let tree = origin.read_tree(&trees, [])?;
        trees.keep(&tree)?;
        let mut worktree = origin.create_worktree(&trees, &tree, &name)?;
        drop(worktrees);

        plan.cwd.iter().try_for_each(fs::create_dir_all).at("make a folder in", worktree.path())?;
        let mut known = tree.files;
        if item.own_calls().next().is_some() {
            let work = self.work_of(place, item, &mut origin, &trees)?;
            let mut workspace = self.workspace(worktree.path())?;
            let mut landing = Landing::begin(&mut workspace, &trees, &self.cancel)?;
            let merge = landing.merge_unchecked(&work)?;
            landing.write(&merge, None, |_, _| Ok(()))?;
            work.paths().iter().for_each(|path| known.set(path, work.end.files.get(path)));
        }
        worktree.use_with(&known)?;
        locked(&self.worktrees).by_name.insert(name, worktree);
        Ok(())
    }

    /// What the item's own calls changed, over all its tries.
    pub(crate) fn work_of(&self, place: usize, item: &Item, origin: &mut Workspace, trees: &Trees) -> Result<Work> {
        let mut whole: Option<Work> = None;
        for call in self.editing_calls(place, item)? {
            let work = self.store.work_of(&call, &changes_of(&call)?, origin, trees)?;
            // The patch of a later try may need a file as this one left it.
            trees.keep(&work.end)?;
            whole = Some(whole.map_or_else(|| work.clone(), |earlier| earlier.then(&work)));
        }
        let own = self.own_files(item.clis())?;
        Ok(whole.unwrap_or_default().only(|path| !own.matches(path)))
    }

    pub(crate) fn remove_worktree(&self, place: usize, item: &Item) {
        let Some(mut worktree) = locked(&self.worktrees).by_name.remove(&self.worktree_name(place, item)) else {
            return;
        };
        // Without this, every changed file is saved, which is right if some call's work was not kept.
        if item.own_calls().all(|call| call.result.changes.is_some() || call.result.pid.is_none()) {
            let _ = self.keep_end_of(&mut worktree);
        }
        let _one_at_a_time = locked(&self.worktrees);
        worktree.remove().into_iter().for_each(|note| self.warn(note));
    }

    fn keep_end_of(&self, worktree: &mut Worktree) -> Result<()> {
        let mut workspace = self.workspace(worktree.path())?;
        let trees = workspace.trees(&self.task)?;
        let end = workspace.read_tree(&trees, [])?;
        trees.keep(&end)?;
        worktree.use_with(&end.files)
    }

    /// Says what the repository has lost while the step ran in its worktrees.
    pub(crate) fn warn_of_shared_changes(&self, place: usize) {
        let watched: Vec<_> = locked(&self.worktrees).shared.extract_if(|(step, _), _| *step == place).collect();
        for ((_, root), shared) in watched {
            let changes = self.workspace(&root).and_then(|origin| shared.changes(&origin, &origin.trees(&self.task)?));
            let notes = changes
                .map_or_else(|error| vec![error.to_string()], |all| all.iter().map(ToString::to_string).collect());
            notes.iter().for_each(|note| self.warn(format!("while `{}` ran, {note}", self.checked.nodes[place].id)));
        }
    }
}
