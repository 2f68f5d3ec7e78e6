//! Running a project's checks on several trees, and reading how each test went.

mod bench;
mod command;
mod outcome;
mod results;
pub(crate) mod runners;
mod sides;
mod trials;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use bench::{Bench, Site};
pub(crate) use command::words_of;
pub use command::{OrderCheck, SealedProgram};
pub(crate) use trials::Tried;
pub use trials::{Baseline, CheckRun};

use crate::exec::Cancel;

/// How checks are run.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct CheckOptions {
    pub(crate) timeout: Option<Duration>,
    #[serde(skip)]
    pub(crate) cancel: Cancel,
    /// A check must be a registered CLI that is no agent, unless it is one of the `trusted` commands.
    pub(crate) registered_only: bool,
    pub(crate) trusted: Vec<String>,
    #[serde(skip)]
    pub(crate) progress: Option<Teller>,
}

/// It is told what is being done, in a few words.
#[derive(Clone)]
pub(crate) struct Teller(pub(crate) Arc<dyn Fn(&str) + Send + Sync>);

impl fmt::Debug for Teller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Teller")
    }
}

impl CheckOptions {
    pub(crate) fn must_be_registered(&self, command: &str) -> bool {
        self.registered_only && !self.trusted.iter().any(|trusted| trusted == command)
    }

    pub(crate) fn tell(&self, doing: &str) {
        self.progress.iter().for_each(|Teller(tell)| tell(doing));
    }
}

/// The builder methods of a request that has a field `checks`.
macro_rules! check_options {
    () => {
        /// Ends each check after this long. Default: 30 minutes.
        pub fn timeout(mut self, limit: std::time::Duration) -> Self {
            self.checks.timeout = Some(limit);
            self
        }

        /// Lets another thread stop the checks.
        pub fn cancel(mut self, handle: &crate::exec::Cancel) -> Self {
            self.checks.cancel = handle.clone();
            self
        }

        /// With `true`, each check must be a registered CLI that is no agent, and runs within that CLI's policy.
        pub fn registered_checks_only(mut self, only: bool) -> Self {
            self.checks.registered_only = only;
            self
        }

        /// Has `tell` told of each step that may take long, in a few words.
        pub fn progress(mut self, tell: impl Fn(&str) + Send + Sync + 'static) -> Self {
            self.checks.progress = Some(crate::work::checks::Teller(std::sync::Arc::new(tell)));
            self
        }
    };
}
pub(crate) use check_options;
