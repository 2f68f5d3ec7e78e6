//! The options that `judge`, `order` and `do` share.

use std::path::PathBuf;

use crate::base::files::expand_home;
use crate::work::terms::Terms;

#[derive(clap::Args)]
#[command(next_help_heading = "Terms (over those of .cli-gateway.toml; most may be repeated)")]
#[group(id = "terms")]
pub(crate) struct TermOptions {
    /// A command that must pass, which no shell runs
    #[arg(long, value_name = "COMMAND")]
    check: Vec<String>,
    /// A command that installs dependencies, if a manifest or a lock file has changed
    #[arg(long, value_name = "COMMAND")]
    setup: Vec<String>,
    /// JUnit XML files that the checks write, for a runner that is not known
    #[arg(long, value_name = "GLOB")]
    results: Vec<String>,
    /// More files that are tests or their settings; with `!`, files that are none
    #[arg(long, value_name = "GLOB")]
    tests: Vec<String>,
    /// The only files that may change, as in .gitignore, from the tree's root
    #[arg(long, value_name = "GLOB")]
    scope: Vec<String>,
    /// Files that must not change, beside those that the project protects
    #[arg(long, value_name = "GLOB")]
    protect: Vec<String>,
    /// Tests that fail at the start and may go on failing; `*` matches any part of an id
    #[arg(long, value_name = "PATTERN")]
    known_failure: Vec<String>,
    /// Files that anyone may change; tests in them may be altered or removed
    #[arg(long, value_name = "GLOB")]
    allow: Vec<String>,
    /// No test need turn green, as in a refactor or a change to the docs
    #[arg(long)]
    keep_green: bool,
    /// Tests that the agent never sees: the folder's files are laid over the copy for one more run
    #[arg(long, value_name = "DIR")]
    hidden: Option<PathBuf>,
    /// The command for that run [default: the checks]
    #[arg(long, value_name = "COMMAND")]
    hidden_check: Vec<String>,
    /// No file may change
    #[arg(long)]
    read_only: bool,
}

impl TermOptions {
    pub(crate) fn terms(&self) -> Terms {
        Terms {
            checks: self.check.clone(),
            setup: self.setup.clone(),
            results: self.results.clone(),
            tests: self.tests.clone(),
            scope: self.scope.clone(),
            protect: self.protect.clone(),
            known_failures: self.known_failure.clone(),
            allow: self.allow.clone(),
            keep_green: self.keep_green,
            hidden: self.hidden.as_deref().map(expand_home),
            hidden_checks: self.hidden_check.clone(),
            read_only: self.read_only,
        }
    }
}
