//! What holds for a whole run: its chain, its task, and what an earlier run has done.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::base::clock::Moment;
use crate::base::locks::locked;
use crate::call::Pricer;
use crate::chain::resume::{LastRun, claim};
use crate::chain::{ChainWatcher, Checked};
use crate::exec::{Cancel, Listening};
use crate::log::ChainMark;
use crate::model::{Error, Result};
use crate::store::Store;
use crate::store::judgements::{ChainRun, Judgement};
use crate::store::runs::RunLock;
use crate::workspace::{Workspace, worktree};

pub(crate) struct RunContext<'a> {
    pub(crate) checked: &'a Checked<'a>,
    pub(crate) store: Store,
    pub(crate) task: String,
    /// What the marks of all its steps share.
    pub(crate) mark: ChainMark,
    pub(crate) earlier: LastRun,
    /// Cancelled by the caller, or when the time is spent.
    pub(crate) cancel: Cancel,
    pub(crate) watcher: &'a dyn ChainWatcher,
    /// The work tree that the chain is run in.
    pub(crate) root: Option<PathBuf>,
    warnings: Mutex<Vec<String>>,
    _listening: Listening,
}

impl<'a> RunContext<'a> {
    /// Chooses the run to go on with, or a new one. It counts as live while the lock does.
    pub(crate) fn claim(
        checked: &'a Checked<'a>,
        store: Store,
        watcher: &'a dyn ChainWatcher,
    ) -> Result<(Self, RunLock, Pricer)> {
        let chain = checked.chain;
        let no_folder = || Error::io("find the working directory", io::ErrorKind::NotFound.into());
        let folder = checked.caller.folder.as_ref().ok_or_else(no_folder)?;
        let root = Workspace::root_of(folder, &checked.caller.variables);
        let mut mark = ChainMark {
            file: chain.path.to_string_lossy().into(),
            folder: folder.to_string_lossy().into(),
            ..ChainMark::default()
        };
        let mut warnings = worktree::clear_dead(&checked.caller.variables);
        let pricer = Pricer::load_or_warn(&mut warnings);
        let (earlier, mut lock) = claim(&store, chain, &mark, root.as_deref(), &pricer)?;
        mark.run = earlier.run.clone();
        let file_stem = chain.path.file_stem().unwrap_or_default().to_string_lossy();
        let new_task = format!("{}-{}", chain.file.task.as_deref().unwrap_or(&file_stem), mark.run);
        let task = chain.task.clone().or(earlier.task.clone()).unwrap_or(new_task);
        lock.serve(&task, &chain.cancel)?;
        let ((cancel, _listening), warnings) = (chain.cancel.child(), Mutex::new(warnings));
        let mut context = Self { checked, store, task, mark, earlier, cancel, watcher, root, warnings, _listening };
        context.notice_changed_tree().map(|()| (context, lock, pricer))
    }

    /// It goes on the record at once, so that later resumes know too, however this one ends.
    fn notice_changed_tree(&mut self) -> Result<()> {
        let Some(left) = self.earlier.tree() else { return Ok(()) };
        let tree = self.tree_name();
        if tree.as_deref() == Some(left) {
            return Ok(());
        }
        self.earlier.tree_changed = Some(Moment::now().micros());
        self.store.write_judgements(&self.task, &ChainRun { tree, ..self.record(Vec::new()) })
    }

    pub(crate) fn workspace(&self, root: &Path) -> Result<Workspace> {
        Workspace::open(root, &self.checked.caller.variables, &self.store.dir, None)
    }

    /// The name of the state of the chain's work tree, if it has one that can be read.
    pub(crate) fn tree_name(&self) -> Option<String> {
        Some(self.workspace(self.root.as_ref()?).ok()?.snapshot().ok()?.name())
    }

    /// Each warning is given once, however many items have cause for it.
    pub(crate) fn warn(&self, text: String) {
        let mut warnings = locked(&self.warnings);
        if !warnings.contains(&text) {
            self.watcher.warning(&text);
            warnings.push(text);
        }
    }

    pub(crate) fn record(&self, judgements: Vec<Judgement>) -> ChainRun {
        let (run, file, folder) = (self.mark.run.clone(), self.mark.file.clone(), Some(self.mark.folder.clone()));
        ChainRun { run, file, folder, judgements, tree_changed: self.earlier.tree_changed, ..ChainRun::default() }
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        locked(&self.warnings).clone()
    }
}
