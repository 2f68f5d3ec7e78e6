//! Ordering work, and judging it by evidence.

pub(crate) mod accept;
pub(crate) mod acceptance;
pub(crate) mod checks;
pub(crate) mod judge;
pub(crate) mod order;

use std::path::Path;

use crate::model::Result;
use crate::plan::Environment;
use crate::registry::Registry;
use crate::store::Store;
use crate::workspace::{Rules, Workspace};

/// Where work is ordered and judged: the log folder, the whitelist, and the caller's surroundings.
#[derive(Clone)]
pub(crate) struct Desk {
    pub(crate) store: Store,
    pub(crate) registry: Registry,
    pub(crate) caller: Environment,
}

impl Desk {
    pub(crate) fn workspace(&self, root: &Path, rules: Option<Rules>) -> Result<Workspace> {
        Workspace::open(root, &self.caller.variables, &self.store.dir, rules)
    }
}
