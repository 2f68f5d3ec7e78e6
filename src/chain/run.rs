//! The state of one run of a chain: its task, its input, and how each step has ended.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::OnceLock;

use super::graph::Feeder;
use super::resume::{LastRun, claim};
use super::spool::Spool;
use super::{ChainWatcher, Checked, StepResult, StepStatus};
use crate::base::files::copy_all;
use crate::call::GatewayResult;
use crate::exec::{Cancel, SILENT_STDIN, sys};
use crate::log::ChainMark;
use crate::model::{Error, Result};
use crate::plan::DEFAULT_MAX_OUTPUT;
use crate::store::Store;
use crate::store::judgements::{ChainRun, Judgement};
use crate::store::runs::RunLock;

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
    pub(super) ended: Vec<OnceLock<StepResult>>,
    pub(super) watcher: &'a dyn ChainWatcher,
    /// Whether a final pipeline writes to this process's stdout.
    pub(super) streams: bool,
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
        let mut mark = ChainMark {
            file: chain.path.to_string_lossy().into(),
            folder: checked.caller.folder.as_ref().ok_or_else(no_folder)?.to_string_lossy().into(),
            ..ChainMark::default()
        };
        let (earlier, lock) = claim(&store, &mark, chain.resume)?;
        mark.run = earlier.run.clone();
        let file_stem = chain.path.file_stem().unwrap_or_default().to_string_lossy();
        let new_task = format!("{}-{}", chain.file.task.as_deref().unwrap_or(&file_stem), mark.run);
        let task = chain.task.clone().or(earlier.task.clone()).unwrap_or(new_task);
        let stdin = spool_input(checked, &store, watcher)?;
        let ended = checked.nodes.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { checked, store, task, mark, stdin, earlier, lock, ended, watcher, streams })
    }

    /// Of a step that another one needs, and that has therefore run.
    pub(super) fn result_of(&self, place: usize) -> &GatewayResult {
        self.ended[place].get().and_then(|step| step.result.as_ref()).expect("a unit starts after all that it needs")
    }

    pub(super) fn lets_others_run(&self, place: usize) -> bool {
        let Some(step) = self.ended[place].get() else { return false };
        match step.status {
            StepStatus::Ok | StepStatus::Reused => true,
            StepStatus::Failed => self.checked.nodes[place].step.allow_failure && step.result.is_some(),
            StepStatus::Skipped => false,
        }
    }

    /// Seals a step's failure at once, so that a kill cannot hide it.
    pub(super) fn record_failure(&self, place: usize) -> Result<()> {
        self.store.write_judgements(&self.task, &self.record_of(place..place + 1))
    }

    pub(super) fn record_outcome(&self, outcome: &str, fault: Option<&Error>) -> Result<()> {
        let (outcome, error) = (Some(outcome.to_owned()), fault.map(Error::to_string));
        self.store.write_judgements(&self.task, &ChainRun { outcome, error, ..self.record_of(0..self.ended.len()) })
    }

    fn record_of(&self, places: Range<usize>) -> ChainRun {
        let judgements = places.filter_map(|place| self.judgement_of(place)).collect();
        ChainRun { run: self.mark.run.clone(), file: self.mark.file.clone(), judgements, ..ChainRun::default() }
    }

    fn judgement_of(&self, place: usize) -> Option<Judgement> {
        let step = self.ended[place].get()?;
        Some(Judgement {
            step: step.step.clone(),
            call: step.result.as_ref().map(|call| call.id.clone()),
            seal: step.result.as_ref().and_then(|call| call.seal.clone()),
            status: step.status.to_string(),
            reasons: step.reasons.clone(),
            allow_failure: self.checked.nodes[place].step.allow_failure,
        })
    }

    pub(super) fn end(&self, place: usize, status: StepStatus, reasons: Vec<String>, result: Option<GatewayResult>) {
        let step = StepResult { step: self.checked.nodes[place].id.clone(), status, reasons, result };
        self.watcher.ended(&self.checked.outline[place], self.ended[place].get_or_init(|| step));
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

fn copy_own_stdin(out: &mut dyn Write, cancel: &Cancel, watcher: &dyn ChainWatcher) -> io::Result<()> {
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
