//! What the ledger lists after an order, and whether all of that is still there.

use std::collections::HashMap;

use crate::model::{Context, Result};
use crate::store::Store;
use crate::store::ledger::{self, Since};

pub(crate) struct History {
    /// The calls and records that are intact, each with its line in the ledger, which is the order of their ends.
    pub(crate) intact: HashMap<String, usize>,
    /// A log that is gone or altered cannot say which task it had, so each of these counts against every order.
    pub(crate) damage: Vec<String>,
}

pub(crate) fn since(store: &Store, order_id: &str) -> Result<History> {
    let since = Since::read(&store.dir, |id| id == order_id).at("read", &store.dir.join(ledger::FILE))?;
    let altered = |line| format!("the ledger was altered at line {line}, so a failed call may have been hidden");
    let mut history = History { intact: HashMap::new(), damage: since.breaks.iter().map(altered).collect() };
    // The first entry is the order's own.
    for entry in since.entries.into_iter().skip(1) {
        match store.fault_of_entry(&entry) {
            None => drop(history.intact.insert(entry.id, entry.line)),
            Some(fault) => {
                history.damage.push(format!("{} is {fault}, so a failed call may have been hidden", entry.id))
            }
        }
    }
    Ok(history)
}
