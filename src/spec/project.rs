//! `.cli-gateway.toml`: a project's own terms.

use serde::{Deserialize, Serialize};

pub(crate) const PROJECT_FILE: &str = ".cli-gateway.toml";

/// The terms by which work on a project is judged. Globs are as in `.gitignore`, and all starts at the tree's root.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(test, schemars(title = "cli-gateway project file"))]
pub(crate) struct ProjectFile {
    /// Commands that must pass. No shell runs them.
    pub(crate) checks: Vec<String>,
    /// Commands that install dependencies, for work that changes a manifest or a lock file.
    pub(crate) setup: Vec<String>,
    /// Globs of the JUnit XML files that the checks write, for a runner that is not known.
    pub(crate) results: Vec<String>,
    /// Globs of more files that are tests or their settings. One that starts with `!` names files that are none.
    pub(crate) tests: Vec<String>,
    /// Globs of the only files that may change.
    pub(crate) scope: Vec<String>,
    /// Globs of the files that must not change.
    pub(crate) protect: Vec<String>,
    /// Tests that fail at the start and may go on failing. `*` matches any part of an id.
    pub(crate) known_failures: Vec<String>,
}
