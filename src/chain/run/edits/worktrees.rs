//! The worktrees of a run's items. Each has the same path in every resume, since CLIs find a conversation by its folder.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::base::digest::Digest;
use crate::base::files::real_path;
use crate::base::locks::locked;
use crate::chain::run::context::RunContext;
use crate::chain::run::item::Item;
use crate::model::{Context, Error, Result};
use crate::plan::Plan;
use crate::workspace::landing::Landing;
use crate::workspace::worktree::{self, Shared, Worktree};
use crate::workspace::{Head, Workspace};

pub(crate) struct Worktrees<'a> {
    context: &'a RunContext<'a>,
    live: Mutex<Live>,
}

#[derive(Default)]
struct Live {
    by_name: HashMap<String, Worktree>,
    /// By step and origin, what its worktrees share with that repository, as the first of them found it.
    shared: HashMap<(usize, PathBuf), Shared>,
}

impl<'a> Worktrees<'a> {
    pub(crate) fn new(context: &'a RunContext<'a>) -> Self {
        Self { context, live: Mutex::default() }
    }

    /// No worktree is made or removed while it is held.
    pub(crate) fn pause(&self) -> impl Sized {
        locked(&self.live)
    }

    fn worktree_name(&self, place: usize, item: &Item) -> String {
        // The run's id may come from a log, and two steps' ids may differ only in case.
        let name =
            Digest::of(format!("{}/{}", self.context.mark.run, self.context.checked.nodes[place].id).as_bytes()).sha256;
        format!("chain-{}-{}", &name[..12], item.place.unwrap_or(0))
    }

    /// Moves a plan to the same folder in the item's worktree, which need not exist yet. Gives the tree's root.
    pub(crate) fn move_to_worktree(&self, place: usize, item: &Item, plan: &mut Plan) -> Result<PathBuf> {
        let folder = plan.cwd.as_deref().map_or(Path::new(&self.context.mark.folder), Path::new);
        let folder = real_path(folder).at("find", folder)?;
        let no_tree =
            || Error::invalid(format!("`worktree` needs a git work tree, and {} is in none", folder.display()));
        let root = Workspace::root_of(&folder, &self.context.checked.caller.variables).ok_or_else(no_tree)?;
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
        let mut worktrees = locked(&self.live);
        if worktrees.by_name.contains_key(&name) {
            return Ok(());
        }
        let mut origin = self.context.workspace(root)?;
        let trees = origin.trees(&self.context.task)?;
        if let Entry::Vacant(entry) = worktrees.shared.entry((place, root.clone())) {
            entry.insert(Shared::read(&origin, &trees)?);
        }
        let tree = origin.read_tree(&trees, [])?;
        trees.keep(&tree)?;
        let mut worktree =
            origin.create_worktree(&trees, &tree, &origin.ignored_files(&[&tree.files])?, &name, false)?;
        drop(worktrees);

        plan.cwd.iter().try_for_each(fs::create_dir_all).at("make a folder in", worktree.path())?;
        let mut known = tree.files;
        if item.own_calls().next().is_some() {
            let work = self.context.edits().work_of(place, item, &mut origin, &trees)?;
            let mut workspace = self.context.workspace(worktree.path())?;
            let mut landing = Landing::begin(&mut workspace, &trees, &self.context.cancel)?;
            let merge = landing.merge_unchecked(&work)?;
            landing.write(&merge, None, |_, _| Ok(()))?;
            work.paths().iter().for_each(|path| known.set(path, work.end.files.get(path)));
        }
        worktree.use_with(&known)?;
        locked(&self.live).by_name.insert(name, worktree);
        Ok(())
    }

    pub(crate) fn remove_worktree(&self, place: usize, item: &Item) {
        let Some(mut worktree) = locked(&self.live).by_name.remove(&self.worktree_name(place, item)) else {
            return;
        };
        // Without this, every changed file is saved, which is right if some call's work was not kept.
        if item.own_calls().all(|call| call.result.changes.is_some() || call.result.pid.is_none()) {
            let _ = self.keep_end_of(&mut worktree);
        }
        let _one_at_a_time = locked(&self.live);
        worktree.remove().into_iter().for_each(|note| self.context.warn(note));
    }

    fn keep_end_of(&self, worktree: &mut Worktree) -> Result<()> {
        let mut workspace = self.context.workspace(worktree.path())?;
        let trees = workspace.trees(&self.context.task)?;
        let end = workspace.read_tree(&trees, [])?;
        trees.keep(&end)?;
        worktree.use_with(&end.files)
    }

    /// Says what the repository has lost while the step ran in its worktrees.
    pub(crate) fn warn_of_shared_changes(&self, place: usize) {
        let watched: Vec<_> = locked(&self.live).shared.extract_if(|(step, _), _| *step == place).collect();
        for ((_, root), shared) in watched {
            let changes = self
                .context
                .workspace(&root)
                .and_then(|origin| shared.changes(&origin, &origin.trees(&self.context.task)?));
            let notes = changes
                .map_or_else(|error| vec![error.to_string()], |all| all.iter().map(ToString::to_string).collect());
            notes.iter().for_each(|note| {
                self.context.warn(format!("while `{}` ran, {note}", self.context.checked.nodes[place].id))
            });
        }
    }
}
