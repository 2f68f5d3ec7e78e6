//! `wait` and `cancel`, for all that runs under a task.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::Gateway;
use super::running::CANCEL_WAIT;
use crate::base::text::printable;
use crate::call::{GatewayResult, Recording};
use crate::engine::live;
use crate::exec::signal;
use crate::model::{Context, Error, Result, State};
use crate::store::judgements::{ChainRun, StepCall};
use crate::store::runs::Holder;
use crate::store::{Among, Query, Store};

const POLL: Duration = Duration::from_millis(20);

/// Where a task stands after [`Gateway::wait_for_task`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(title = "cli-gateway task status"))]
pub(crate) struct TaskStatus {
    /// The task's id.
    pub task: String,
    /// A chain or a call of the task has not ended yet.
    pub running: bool,
    /// The newest run of each of its chain files, oldest first. Unless `running` is true, one without an outcome died.
    pub runs: Vec<ChainRun>,
    /// Its calls that no chain made and no call of it started, oldest first, without their tails and answers.
    pub calls: Vec<GatewayResult>,
}

/// What came of [`Gateway::cancel_task`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TaskCancellation {
    /// How many runs of chains were asked to stop. Each ends its own calls.
    pub runs: usize,
    /// How many other calls were asked to stop.
    pub calls: usize,
    /// How many processes of [`Lost`](State::Lost) calls were ended.
    pub leftovers: usize,
    /// Whether all of them have stopped. A request that was not answered within 15 seconds stands.
    pub stopped: bool,
}

impl Gateway {
    /// Waits until no chain and no call of a task is running, or for `timeout` to pass. The calls that this process
    /// runs inside, and their chains, are not waited for.
    ///
    /// # Errors
    /// [`Error::Usage`] if the log folder has nothing of the task.
    pub(crate) fn wait_for_task(&self, task: &str, timeout: Option<Duration>) -> Result<TaskStatus> {
        let (store, start) = (self.store()?, Instant::now());
        must_know(&store, task)?;
        let caller = self.environment();
        let around = caller.lineage();
        let own_runs: Vec<String> =
            around.iter().filter_map(|id| Some(store.open_listed(id)?.log.header.chain?.run)).collect();
        let left = || timeout.map(|limit| limit.saturating_sub(start.elapsed()));
        let running = loop {
            // A run makes its calls while it holds its lock, so the runs are looked at first.
            let mut runs = store.runs_of_task(task);
            runs.retain(|run| run.is_live() && !own_runs.contains(&run.run));
            let mut calls = calls_in(&store, task, State::Running)?;
            calls.retain(|id| !around.contains(&id.as_str()));
            if runs.is_empty() && calls.is_empty() {
                break false;
            }
            if !(wait_for_runs(&runs, left()) && calls.iter().all(|id| live::wait(&store.path_of(id), left()))) {
                break true;
            }
        };
        status(&store, task, running, &around, &own_runs)
    }

    /// Stops a task's chains as a signal would, so that they start no further step, and then its other calls.
    ///
    /// # Errors
    /// As [`Self::wait_for_task`], or if a request cannot be left in the log folder.
    pub(crate) fn cancel_task(&self, task: &str) -> Result<TaskCancellation> {
        let store = self.store()?;
        must_know(&store, task)?;
        let mut runs = store.runs_of_task(task);
        runs.retain(Holder::is_live);
        let mut requests = Vec::new();
        for run in &runs {
            requests.push(run.request_cancel().at("ask a chain to stop in", &store.dir)?);
        }
        // A call that heard from both its chain and us would take that as a second request, and kill at once.
        let mut stopped = wait_for_runs(&runs, Some(CANCEL_WAIT));

        let logs: Vec<_> = calls_in(&store, task, State::Running)?.iter().map(|id| store.path_of(id)).collect();
        for log in &logs {
            requests.push(live::request_cancel(log, signal::TERM).at("ask to cancel", log)?);
        }
        stopped &= logs.iter().all(|log| live::wait(log, Some(CANCEL_WAIT)));
        if !stopped {
            // The requests stay on disk, for a gateway that is only suspended.
            requests.into_iter().for_each(std::mem::forget);
        }
        let leftovers = calls_in(&store, task, State::Lost)?.iter().map(|id| live::end_leftovers(id)).sum();
        Ok(TaskCancellation { runs: runs.len(), calls: logs.len(), leftovers, stopped })
    }
}

fn must_know(store: &Store, task: &str) -> Result<()> {
    let any_log = Query { among: Among::All, task: Some(task), limit: Some(1), ..Query::default() };
    if !store.runs_of_task(task).is_empty() || !store.select(&any_log)?.is_empty() {
        return Ok(());
    }
    let why =
        format!("nothing in {} belongs to the task `{task}`; `cli-gateway task` lists the tasks", store.dir.display());
    Err(Error::usage(printable(&why)))
}

fn calls_in(store: &Store, task: &str, state: State) -> Result<Vec<String>> {
    let rows = store.select(&Query { task: Some(task), state: Some(state), ..Query::default() })?;
    Ok(rows.into_iter().map(|row| row.id).collect())
}

/// Returns whether all of them ended within the time.
fn wait_for_runs(runs: &[Holder], limit: Option<Duration>) -> bool {
    let start = Instant::now();
    while runs.iter().any(Holder::is_live) {
        if limit.is_some_and(|limit| start.elapsed() >= limit) {
            return false;
        }
        thread::sleep(POLL);
    }
    true
}

fn status(store: &Store, task: &str, running: bool, around: &[&str], own_runs: &[String]) -> Result<TaskStatus> {
    let rows = store.select(&Query { task: Some(task), ..Query::default() })?;
    let ids: HashSet<&str> = rows.iter().map(|row| row.id.as_str()).filter(|id| !around.contains(id)).collect();
    let is_nested = |call: &Recording| call.log.header.parent.as_deref().is_some_and(|parent| ids.contains(parent));
    let (mut steps, mut calls) = (Vec::new(), Vec::new());
    for call in
        rows.iter().rev().filter(|row| ids.contains(row.id.as_str())).filter_map(|row| store.open_listed(&row.id))
    {
        match StepCall::of(&call) {
            Some(step) => steps.push(step),
            None if is_nested(&call) || call.log.header.trial.is_some() => {}
            None => calls.push(call.brief()?),
        }
    }

    let mut runs = store.judgements(task)?.runs(&steps);
    // A run that has made no call yet is known only by its lock, and an outcome from before its resume is not its own.
    for holder in store.runs_of_task(task) {
        match runs.iter_mut().find(|run| run.run == holder.run) {
            Some(run) => run.outcome = None,
            None => runs.push(ChainRun { run: holder.run, ..ChainRun::default() }),
        }
    }
    let mut files = HashSet::new();
    runs.reverse();
    runs.retain(|run| !own_runs.contains(&run.run) && files.insert(run.file.clone()));
    runs.reverse();
    Ok(TaskStatus { task: task.into(), running, runs, calls })
}
