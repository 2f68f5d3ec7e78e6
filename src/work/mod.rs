//! Ordering work, and judging it by evidence.

pub(crate) mod accept;
pub(crate) mod acceptance;
pub(crate) mod change;
pub(crate) mod checks;
pub(crate) mod judge;
pub(crate) mod order;
pub(crate) mod terms;

use std::path::{Path, PathBuf};

use crate::base::files::real_path;
use crate::model::{Context, Error, Result};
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
    /// The root of the work tree that a folder is in, and that folder. By default it is the working directory.
    pub(crate) fn tree_around(&self, folder: Option<&Path>) -> Result<(PathBuf, PathBuf)> {
        let folder = self.caller.resolve(folder.unwrap_or(Path::new(".")));
        let folder = real_path(&folder).at("find", &folder).map_err(|error| error.into_usage().with_argument("cwd"))?;
        let outside =
            || Error::usage(format!("{} is in no git work tree, and this needs one; try `git init`", folder.display()));
        Ok((Workspace::root_of(&folder, &self.caller.variables).ok_or_else(outside)?, folder))
    }

    pub(crate) fn workspace(&self, root: &Path, rules: Option<Rules>) -> Result<Workspace> {
        Workspace::open(root, &self.caller.variables, &self.store.dir, rules)
    }
}
