//! The state of one run of a chain: its task, its input, and how each step has ended.

pub(crate) mod apply;
pub(crate) mod approval;
pub(crate) mod budget;
pub(crate) mod calls;
pub(crate) mod document;
pub(crate) mod drive;
pub(crate) mod edits;
pub(crate) mod feed;
pub(crate) mod feedback;
pub(crate) mod finish;
pub(crate) mod gate;
pub(crate) mod item;
pub(crate) mod pipeline;
pub(crate) mod prepare;
pub(crate) mod spool;
pub(crate) mod steps;
pub(crate) mod tries;
pub(crate) mod values;

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock};

use self::budget::Account;
use self::edits::origins::Origins;
use self::edits::worktrees::Worktrees;
use self::item::{Item, Judged};
use self::spool::Spool;
use super::check::node::Feeder;
use super::resume::{LastRun, claim};
use super::template::Use;
use super::{ChainWatcher, Checked, StepResult, StepStatus};
use crate::base::clock::Moment;
use crate::base::files::{copy_all, expand_home};
use crate::base::locks::locked;
use crate::call::Pricer;
use crate::exec::{Cancel, Listening, SILENT_STDIN, sys};
use crate::log::{ChainMark, Input};
use crate::model::{Error, Result};
use crate::plan::DEFAULT_MAX_OUTPUT;
use crate::spec::chain::Budget;
use crate::store::Store;
use crate::store::judgements::ChainRun;
use crate::store::recordings::Recordings;
use crate::store::runs::RunLock;
use crate::workspace::{Rules, Workspace, worktree};

pub(super) struct Run<'a> {
    pub(super) checked: &'a Checked<'a>,
    pub(super) store: Store,
    pub(super) task: String,
    /// What the marks of all its steps share.
    pub(super) mark: ChainMark,
    /// The chain's own input, unless no step reads it or a pipeline streams it.
    pub(super) stdin: Option<Spool>,
    pub(super) earlier: LastRun,
    pub(super) lock: RunLock,
    /// What answers the prompted calls, if a task is played back.
    pub(super) recordings: Option<Recordings>,
    /// The items of each step that has been opened.
    pub(super) items: Vec<OnceLock<Vec<Mutex<Item>>>>,
    pub(super) ended: Vec<OnceLock<Ended>>,
    pub(super) values: Mutex<BTreeMap<Use, (minijinja::Value, Vec<Input>)>>,
    pub(super) worktrees: Mutex<Worktrees>,
    pub(super) origins: Mutex<Origins>,
    pub(super) warnings: Mutex<Vec<String>>,
    pub(super) budget: Account,
    pub(super) pricer: Pricer,
    /// Cancelled by the caller, or when the time is spent.
    pub(super) cancel: Cancel,
    _listening: Listening,
    /// The work tree that the chain is run in.
    root: Option<PathBuf>,
    /// Its ignore rules before the first step, so that no call can write one that hides the work of the next.
    rules: Option<Rules>,
    pub(super) watcher: &'a dyn ChainWatcher,
    /// Whether a final pipeline writes to this process's stdout.
    pub(super) streams: bool,
}

/// A step that has ended.
pub(super) struct Ended {
    pub(super) step: StepResult,
    pub(super) items: Vec<Item>,
    /// The items whose outputs and patches are the step's.
    pub(super) chosen: Vec<usize>,
    /// Whether it had its full chance. Only then may `allow_failure` let others run.
    pub(super) is_finished: bool,
    /// That of the patch that it applied, or of what it awaits an approval for.
    pub(super) digest: Option<String>,
}

impl Ended {
    pub(super) fn has_passed(&self) -> bool {
        matches!(self.step.status, StepStatus::Ok | StepStatus::Reused | StepStatus::NotNeeded)
    }

    pub(super) fn chosen_items(&self) -> impl Iterator<Item = &Item> {
        self.chosen.iter().map(|&item| &self.items[item])
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &Judged> {
        self.items.iter().flat_map(|item| &item.calls)
    }
}

impl<'a> Run<'a> {
    pub(super) fn begin(
        checked: &'a Checked<'a>,
        store: Store,
        watcher: &'a dyn ChainWatcher,
        streams: bool,
    ) -> Result<Self> {
        let chain = checked.chain;
        let no_folder = || Error::io("find the working directory", io::ErrorKind::NotFound.into());
        let folder = checked.caller.folder.as_ref().ok_or_else(no_folder)?;
        let root = Workspace::root_of(folder, &checked.caller.variables);
        let mut mark = ChainMark {
            file: chain.path.to_string_lossy().into(),
            folder: folder.to_string_lossy().into(),
            ..ChainMark::default()
        };
        let recordings = chain.substitutes.load(&store)?;
        let mut warnings = worktree::clear_dead(&checked.caller.variables);
        let pricer = Pricer::load_or_warn(&mut warnings);
        let (earlier, lock) = claim(&store, chain, &mark, root.as_deref(), &pricer)?;
        mark.run = earlier.run.clone();
        let file_stem = chain.path.file_stem().unwrap_or_default().to_string_lossy();
        let new_task = format!("{}-{}", chain.file.task.as_deref().unwrap_or(&file_stem), mark.run);
        let (cancel, _listening) = chain.cancel.child();
        let limits = Budget { cost_usd: chain.max_cost.or(chain.file.budget.cost_usd), ..chain.file.budget };
        let mut run = Self {
            task: chain.task.clone().or(earlier.task.clone()).unwrap_or(new_task),
            stdin: spool_input(checked, &store, watcher)?,
            items: checked.nodes.iter().map(|_| OnceLock::new()).collect(),
            ended: checked.nodes.iter().map(|_| OnceLock::new()).collect(),
            budget: Account::new(limits, earlier.spent),
            values: Mutex::default(),
            worktrees: Mutex::default(),
            origins: Mutex::default(),
            warnings: Mutex::new(warnings),
            pricer,
            checked,
            store,
            mark,
            earlier,
            lock,
            recordings,
            cancel,
            _listening,
            root,
            rules: None,
            watcher,
            streams,
        };
        run.lock.serve(&run.task, &chain.cancel)?;
        if checked.nodes.iter().any(|node| node.step.expect.reads_changes()) {
            run.rules = run.root.as_ref().and_then(|root| Some(run.workspace(root).ok()?.rules().clone()));
        }
        run.notice_changed_tree().map(|()| run)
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

    pub(super) fn workspace(&self, root: &Path) -> Result<Workspace> {
        Workspace::open(root, &self.checked.caller.variables, &self.store.dir, None)
    }

    /// The rules that hold for a call in this folder, or in a worktree of it.
    pub(super) fn rules_in(&self, folder: Option<&str>) -> Option<Rules> {
        let is_here = |folder: &str| {
            Workspace::root_of(&expand_home(folder.as_ref()), &self.checked.caller.variables) == self.root
        };
        self.rules.clone().filter(|_| folder.is_none_or(is_here))
    }

    /// The name of the state of the chain's work tree, if it has one that can be read.
    pub(super) fn tree_name(&self) -> Option<String> {
        Some(self.workspace(self.root.as_ref()?).ok()?.snapshot().ok()?.name())
    }

    /// Of a step that has been opened.
    pub(super) fn item(&self, place: usize, item: usize) -> MutexGuard<'_, Item> {
        locked(&self.items[place].get().expect("an item runs after its step was opened")[item])
    }

    /// Of a step that another one needs.
    pub(super) fn ended(&self, place: usize) -> &Ended {
        self.ended[place].get().expect("a unit starts after all that it needs")
    }

    pub(super) fn lets_others_run(&self, place: usize) -> bool {
        let is_allowed = |ended: &Ended| {
            ended.step.status == StepStatus::Failed && ended.is_finished && self.checked.nodes[place].step.allow_failure
        };
        self.ended[place].get().is_some_and(|ended| ended.has_passed() || is_allowed(ended))
    }

    /// For a step that makes no call.
    pub(super) fn ended_as(&self, place: usize, status: StepStatus, reasons: Vec<String>) -> Ended {
        let step = StepResult {
            step: self.checked.nodes[place].id.clone(),
            status,
            reasons,
            result: None,
            calls: Vec::new(),
            outputs: Vec::new(),
        };
        Ended { step, items: Vec::new(), chosen: Vec::new(), is_finished: false, digest: None }
    }

    pub(super) fn end(&self, place: usize, ended: Ended) {
        self.watcher.ended(&self.checked.outline[place], &self.ended[place].get_or_init(|| ended).step);
    }

    /// Each warning is given once, however many items have cause for it.
    pub(super) fn warn(&self, text: String) {
        let mut warnings = locked(&self.warnings);
        if !warnings.contains(&text) {
            self.watcher.warning(&text);
            warnings.push(text);
        }
    }

    pub(super) fn warn_of_unknown_costs(&self) {
        locked(&self.warnings).iter().for_each(|warning| self.watcher.warning(warning));
        for (cli, model) in &self.checked.costless {
            if !self.pricer.knows(model.as_ref().unwrap_or(cli)) && self.budget.must_warn_of(cli) {
                self.warn(format!(
                    "`{cli}` reports no cost, so the cost budget does not count its calls unless config.toml has a price \
                     for their model; limit `tokens` or `time` too"
                ));
            }
        }
    }
}

/// The input is kept whole, so that several steps can read it and a resumed run can tell if it has changed.
fn spool_input(checked: &Checked<'_>, store: &Store, watcher: &dyn ChainWatcher) -> Result<Option<Spool>> {
    let (chain, nodes) = (checked.chain, &checked.nodes);
    let readers: Vec<usize> = (0..nodes.len()).filter(|&place| nodes[place].from.contains(&Feeder::Stdin)).collect();
    if readers.is_empty() {
        return Ok(None);
    }
    if chain.input.is_some() || !checked.caller.shares_streams {
        return Spool::fill(store, |out| out.write_all(chain.input.as_deref().unwrap_or_default())).map(Some);
    }
    if matches!(readers[..], [only] if nodes[only].from.len() == 1 && checked.feeds_a_pipe(only)) {
        return Ok(None);
    }
    Spool::fill(store, |out| copy_own_stdin(out, &chain.cancel, watcher)).map(Some)
}

pub(super) fn copy_own_stdin(out: &mut dyn Write, cancel: &Cancel, watcher: &dyn ChainWatcher) -> io::Result<()> {
    // In short waits, so that a cancellation is not kept waiting.
    if !(0..60).any(|_| cancel.is_cancelled() || sys::stdin_has_news(SILENT_STDIN / 60)) {
        watcher.waiting_for_stdin();
    }
    let stop = sys::Stop::new()?;
    let stdin = io::BufReader::with_capacity(256 << 10, sys::OwnStdin::new(stop.clone()));
    let _listening = cancel.listen(move |_| stop.set());
    match copy_all(stdin.take(DEFAULT_MAX_OUTPUT + 1), out) {
        Ok(..=DEFAULT_MAX_OUTPUT) => Ok(()),
        Ok(_) => Err(io::Error::other("the chain's stdin is larger than the limit of 4 GiB")),
        Err(_) if cancel.is_cancelled() => Ok(()),
        Err(error) => Err(error),
    }
}
