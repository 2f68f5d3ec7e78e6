//! Finding what the last run of a chain already did. The logs are its only state.

use std::collections::HashMap;

use crate::base::clock::Moment;
use crate::base::digest::random_tag;
use crate::log::ChainMark;
use crate::model::{Error, Result};
use crate::store::runs::RunLock;
use crate::store::{Query, Store, chain_key};

#[derive(Default)]
pub(super) struct LastRun {
    pub(super) run: String,
    pub(super) task: Option<String>,
    /// The newest call for each step's id and key.
    pub(super) calls: HashMap<(String, String), String>,
}

/// Chooses the run to go on with, or a new one, and marks it as live.
pub(super) fn claim(store: &Store, here: &ChainMark, resume: bool) -> Result<(LastRun, RunLock)> {
    let key = chain_key(&here.file, &here.folder);
    store.clear_dead_runs();
    let _turn = resume.then(|| store.take_turn_to_resume()).transpose()?;
    if resume && let Some(first) = store.live_run_of(&key) {
        return Err(Error::usage(format!(
            "cannot resume {}: its run {} is still going, in process {}; wait for that to end, or stop it",
            here.file, first.run, first.pid
        )));
    }
    let earlier = if resume { last_run(store, here)? } else { None };
    let earlier = earlier.unwrap_or_else(|| LastRun {
        run: format!("{}-{}", Moment::now().compact(), random_tag()),
        ..LastRun::default()
    });
    let lock = store.lock_run(&key, &earlier.run)?;
    Ok((earlier, lock))
}

fn last_run(store: &Store, here: &ChainMark) -> Result<Option<LastRun>> {
    let rows = store.select(&Query { chain: Some(&chain_key(&here.file, &here.folder)), ..Query::default() })?;
    let mut last: Option<LastRun> = None;
    for row in rows {
        let Some(mark) = store.open_listed(&row.id).and_then(|call| call.log.header.chain) else { continue };
        let last = last.get_or_insert_with(|| LastRun { run: mark.run.clone(), task: row.task, ..LastRun::default() });
        if mark.run == last.run {
            last.calls.entry((mark.step, mark.key)).or_insert(row.id);
        }
    }
    Ok(last)
}
