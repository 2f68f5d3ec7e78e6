//! One run of a chain.

pub(crate) mod apply;
pub(crate) mod approval;
pub(crate) mod budget;
pub(crate) mod calls;
mod context;
pub(crate) mod document;
pub(crate) mod drive;
pub(crate) mod edits;
pub(crate) mod feed;
pub(crate) mod feedback;
pub(crate) mod finish;
pub(crate) mod gate;
pub(crate) mod item;
mod order;
pub(crate) mod pipeline;
pub(crate) mod prepare;
mod progress;
pub(crate) mod spool;
pub(crate) mod steps;
pub(crate) mod tries;
pub(crate) mod values;

use std::io::{self, Read, Write};

use self::budget::Account;
use self::context::RunContext;
use self::edits::guards::Guards;
use self::edits::worktrees::Worktrees;
use self::progress::Progress;
use self::spool::Spool;
use super::check::node::Feeder;
use super::{ChainWatcher, Checked};
use crate::base::files::copy_all;
use crate::call::Pricer;
use crate::exec::{Cancel, SILENT_STDIN, sys};
use crate::model::Result;
use crate::plan::DEFAULT_MAX_OUTPUT;
use crate::spec::chain::Budget;
use crate::store::Store;
use crate::store::recordings::Recordings;
use crate::store::runs::RunLock;

/// What makes the calls. Each of its parts keeps its own state to itself.
pub(super) struct Run<'a> {
    pub(super) context: &'a RunContext<'a>,
    pub(super) progress: Progress<'a>,
    worktrees: Worktrees<'a>,
    guards: Guards<'a>,
    budget: Account,
    pricer: Pricer,
    /// The chain's own input, unless no step reads it or a pipeline streams it.
    pub(super) stdin: Option<Spool>,
    /// What answers the prompted calls, if a task is played back.
    recordings: Option<Recordings>,
    lock: RunLock,
    /// Whether a final pipeline writes to this process's stdout.
    streams: bool,
}

impl<'a> Run<'a> {
    fn begin(
        context: &'a RunContext<'a>,
        lock: RunLock,
        pricer: Pricer,
        recordings: Option<Recordings>,
        streams: bool,
    ) -> Result<Self> {
        let chain = context.checked.chain;
        let limits = Budget { cost_usd: chain.max_cost.or(chain.file.budget.cost_usd), ..chain.file.budget };
        Ok(Self {
            stdin: spool_input(context.checked, &context.store, context.watcher)?,
            budget: Account::new(limits, context.earlier.spent),
            progress: Progress::new(context),
            worktrees: Worktrees::new(context),
            guards: Guards::new(context),
            context,
            pricer,
            recordings,
            lock,
            streams,
        })
    }

    pub(super) fn warn_of_unknown_costs(&self) {
        self.context.warnings().iter().for_each(|warning| self.context.watcher.warning(warning));
        for (cli, model) in &self.context.checked.costless {
            if self.pricer.knows(model.as_ref().unwrap_or(cli)) {
                continue;
            }
            // Otherwise the CLI may yet name a model that has a price.
            if self.pricer.knows_none() && self.recordings.is_none() {
                self.budget.note_unpriced(cli);
            }
            if self.budget.must_warn_of(cli) {
                self.context.warn(format!(
                    "`{cli}` reports no cost, so the cost budget does not count its calls unless config.toml has a price \
                     for their model"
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
