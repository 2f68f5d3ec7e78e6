//! Finding what the last run of a chain already did. The logs are its only state.

use std::collections::HashMap;

use crate::log::ChainMark;
use crate::model::Result;
use crate::store::{Query, Store, chain_key};

#[derive(Default)]
pub(super) struct LastRun {
    pub(super) run: String,
    pub(super) task: Option<String>,
    /// The newest call for each step's id and key.
    pub(super) calls: HashMap<(String, String), String>,
}

pub(super) fn last_run(store: &Store, here: &ChainMark) -> Result<Option<LastRun>> {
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
