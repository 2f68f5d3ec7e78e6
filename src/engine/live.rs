//! Calls that another process runs: handing one over, waiting for it and stopping it.
//! The log folder is the only channel, so there is no daemon and no stored pid to trust.

use std::io::{self, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Playback;
use crate::base::clock::Moment;
use crate::base::files::{self, Scratch};
use crate::exec::{recorders, signal, sys};
use crate::log::{Sibling, is_running, new_id};
use crate::model::{Context, Error, Result};
use crate::plan::{Environment, Plan};
use crate::store::Store;

const POLL: Duration = Duration::from_millis(20);
const GRACE: Duration = Duration::from_secs(2);

/// Writes a plan where a recorder can take it. It may hold secrets, so it is private and short-lived.
pub(crate) fn hand_over(store: &Store, plan: &Plan, playback: Option<&Playback>) -> Result<Scratch> {
    let id = plan.id.clone().unwrap_or_else(|| new_id(Moment::now(), &plan.element));
    write_plan(store, &id, &(plan, playback))
}

/// As [`hand_over`], for any work that a recorder can take.
pub(crate) fn write_plan(store: &Store, id: &str, plan: &impl Serialize) -> Result<Scratch> {
    let path = Scratch(Sibling::Plan.of(&store.path_of(id)));
    let write = || {
        files::create_private_dir(&store.dir)?;
        files::create_private(&path.0)?.write_all(&serde_json::to_vec(plan)?)
    };
    write().at("write a log in", &store.dir).map(|()| path)
}

/// The other end of [`hand_over`].
pub(crate) fn take_over<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let plan = fs::read(path).at("read", path)?;
    fs::remove_file(path).at("remove", path)?;
    serde_json::from_slice(&plan).map_err(|error| {
        Error::invalid(format!("{} is no plan for this version of cli-gateway: {error}", path.display()))
    })
}

/// Starts the call in a recorder that outlives this process, and returns its id once it has a log.
pub(crate) fn detach(store: &Store, recorder: &Path, plan: &Plan, caller: &Environment) -> Result<String> {
    let file = hand_over(store, plan, None)?;
    let stdin = if plan.reads_own_stdin() { Stdio::inherit() } else { Stdio::null() };
    recorders::detach(recorder, "--announce", &file.0, stdin, caller.variable("PATH"))
        .doing(|| "start the call in the background".into())
}

/// Returns whether the call ended within the time.
pub(crate) fn wait(log: &Path, limit: Option<Duration>) -> bool {
    let start = Instant::now();
    while is_running(log) {
        if limit.is_some_and(|limit| start.elapsed() >= limit) {
            return false;
        }
        thread::sleep(POLL);
    }
    true
}

/// Asks the call's own supervisor to stop. The request is withdrawn when this is dropped.
pub(crate) fn request_cancel(log: &Path, signal: i32) -> io::Result<Scratch> {
    let path = Scratch(Sibling::Cancel.of(log));
    files::private().create(true).truncate(true).open(&path.0)?.write_all(signal.to_string().as_bytes()).map(|()| path)
}

/// Ends what a lost call left running, and says how many processes that was.
pub(crate) fn end_leftovers(id: &str) -> usize {
    let Some(mut tree) = sys::Tree::of_lost_call(id) else { return 0 };
    let (found, start) = (tree.survivors().len(), Instant::now());
    tree.signal(signal::TERM);
    while !tree.survivors().is_empty() && start.elapsed() < 2 * GRACE {
        if start.elapsed() >= GRACE {
            tree.signal(signal::KILL);
        }
        thread::sleep(POLL);
    }
    found
}
