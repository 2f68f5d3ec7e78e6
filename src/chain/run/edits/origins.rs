//! Watching the tree that a step's worktrees are copies of. An absolute path leads out of a worktree, and what a call
//! changes that way is not in its log.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::MutexGuard;

use serde::{Deserialize, Serialize};

use super::guards::Guards;
use crate::base::locks::locked;
use crate::chain::run::item::Item;
use crate::model::Result;
use crate::store::judgements::ChainRun;
use crate::workspace::{Content, FileChange, TreePath, TreeState, list};

/// By step and root, each tree as the step found it, with the patches that the chain has applied since.
#[derive(Default)]
pub(crate) struct Origins(BTreeMap<(usize, PathBuf), TreeState>);

impl Origins {
    pub(crate) fn note_applied(&mut self, root: &Path, files: &[FileChange]) {
        self.0.iter_mut().filter(|((_, origin), _)| origin == root).for_each(|(_, tree)| tree.apply(files));
    }
}

/// A protected file that changed in the caller's tree while a step ran in worktrees.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stray {
    pub(crate) step: String,
    root: PathBuf,
    pub(crate) path: TreePath,
    old: Option<Content>,
}

/// The body of a `gate` or `chain` record, with the files that must be put back before a resume can pass their step.
#[derive(Serialize, Deserialize)]
pub(crate) struct RunWithStrays {
    #[serde(flatten)]
    pub(crate) run: ChainRun,
    #[serde(default)]
    pub(crate) strays: Vec<Stray>,
}

impl Guards<'_> {
    /// While it is held, no step is judged by its origin, so that a patch can be applied and noted as one.
    pub(crate) fn origins(&self) -> MutexGuard<'_, Origins> {
        locked(&self.origins)
    }

    pub(crate) fn watch_origin(&self, place: usize, root: &Path) -> Result<()> {
        if let Entry::Vacant(entry) = locked(&self.origins).0.entry((place, root.to_owned())) {
            let tree = self.guarded_tree(root)?;
            self.refuse_unmatched_globs(place, root, &tree)?;
            entry.insert(tree);
        }
        Ok(())
    }

    /// With those of earlier runs that have not been put back.
    pub(crate) fn strays(&self, place: usize, items: &[Item]) -> Result<Vec<Stray>> {
        let node = &self.context.checked.nodes[place];
        // Held throughout, so that no patch is applied meanwhile.
        let mut origins = locked(&self.origins);
        let earlier: Vec<&Stray> = self.context.earlier.strays.iter().filter(|stray| stray.step == node.id).collect();
        let watched = origins.0.keys().filter(|(step, _)| *step == place).map(|(_, root)| root);
        let roots: BTreeSet<PathBuf> = watched.chain(earlier.iter().map(|stray| &stray.root)).cloned().collect();
        let mut strays = Vec::new();
        for root in roots {
            let (now, own) =
                (self.guarded_tree(&root)?, self.context.edits().own_files(items.iter().flat_map(Item::clis))?);
            let mut files = BTreeMap::new();
            if let Some(before) = origins.0.remove(&(place, root.clone())) {
                let changed = before.differences(&now).into_iter().filter(|path| !own.matches(path));
                files.extend(changed.map(|path| (path.clone(), before.get(&path).cloned())));
            }
            // People go on working in their tree meanwhile, which is what worktrees are for, so this is no failure.
            if let Some(paths) =
                list(files.keys().filter(|path| node.bounds.forbids(path) && !node.bounds.protect.matches(path)))
            {
                self.context.warn(format!(
                    "files outside the scope of `{}` changed in your own tree while it ran in a worktree: {paths}",
                    node.id
                ));
            }
            // The oldest content is the one to go back to.
            let known = earlier.iter().rev().filter(|stray| stray.root == root);
            files.extend(known.map(|stray| (stray.path.clone(), stray.old.clone())));
            files.retain(|path, old| node.bounds.protect.matches(path) && now.get(path) != old.as_ref());
            let stray = |(path, old)| Stray { step: node.id.clone(), root: root.clone(), path, old };
            strays.extend(files.into_iter().map(stray));
        }
        Ok(strays)
    }
}
