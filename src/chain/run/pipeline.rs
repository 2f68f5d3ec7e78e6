//! Running steps as one pipeline. Each stage is a recorder process, which writes its own log.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::{io, thread};

use super::prepare::Prepared;
use crate::base::locks::locked;
use crate::call::Recording;
use crate::chain::ChainWatcher;
use crate::engine::live;
use crate::exec::recorders::Pipeline;
use crate::exec::{Cancel, SILENT_STDIN};
use crate::log::Log;
use crate::model::{Context, Error, Result, Stream};
use crate::plan::Plan;
use crate::store::Store;
use crate::store::runs::RunLock;

/// With `streams`, the last stage writes to this process's stdout.
pub(crate) fn run(
    store: &Store,
    lock: &RunLock,
    recorder: &Path,
    stages: &[Prepared],
    streams: bool,
    cancel: &Cancel,
    watcher: &dyn ChainWatcher,
) -> Result<Vec<Recording>> {
    let plans: Vec<&Plan> = stages.iter().map(|stage| &stage.plan).collect();
    for id in plans.iter().filter_map(|plan| plan.id.as_deref()) {
        lock.note_plan(id).at("write a log in", &store.dir)?;
    }
    let files = stages
        .iter()
        .map(|stage| live::hand_over(store, &stage.plan, stage.playback.as_ref()))
        .collect::<Result<Vec<_>>>()?;
    let paths: Vec<PathBuf> = files.iter().map(|file| file.0.clone()).collect();
    let logs: Vec<PathBuf> = plans.iter().map(|plan| store.path_of(plan.id.as_deref().unwrap_or_default())).collect();

    let requests = Arc::new(Mutex::new(Vec::new()));
    let _listening = cancel.listen({
        let (logs, requests) = (logs.clone(), requests.clone());
        move |signal| {
            let made = logs.iter().filter_map(|log| live::request_cancel(log, signal).ok());
            locked(&requests).extend(made);
        }
    });
    let pipeline = Pipeline::start(recorder, &paths, plans[0].reads_own_stdin(), streams, cancel.job());
    let wait = |pipeline: Pipeline| match plans[0].reads_own_stdin() {
        true => wait_minding_stdin(pipeline, &logs[0], watcher),
        false => pipeline.wait(),
    };
    let complaints = pipeline.and_then(wait).at("run the recorder", recorder)?;
    if !complaints.is_empty() {
        return Err(Error::io("record a stage of the pipeline", io::Error::other(complaints)));
    }
    logs.iter().map(|log| store.recipes.open(log)).collect()
}

/// The first stage reads our stdin in another process, so only its log shows whether anything has come.
fn wait_minding_stdin(pipeline: Pipeline, first_log: &Path, watcher: &dyn ChainWatcher) -> io::Result<String> {
    let (running, ended) = mpsc::channel::<()>();
    let mind = move || {
        while ended.recv_timeout(SILENT_STDIN) == Err(RecvTimeoutError::Timeout) {
            let Ok(log) = Log::open(first_log) else { continue };
            let is_empty = |stream| log.stream(stream).tail(1).is_ok_and(|(last, _)| last.is_empty());
            if is_empty(Stream::Stdin) && is_empty(Stream::Stdout) {
                watcher.waiting_for_stdin();
            }
            return;
        }
    };
    thread::scope(|scope| {
        // Without the thread, only the notice is lost.
        let _ = thread::Builder::new().spawn_scoped(scope, mind);
        let complaints = pipeline.wait();
        drop(running);
        complaints
    })
}
