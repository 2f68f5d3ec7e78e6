//! The library's operations, one a file. Each is a method of [`Gateway`]: a request in, typed data out.

mod bundle;
mod call;
mod chain;
pub(crate) mod detached_chain;
mod detached_work;
mod doctor;
mod follow;
pub(crate) mod logs;
mod mask;
mod prune;
mod replay;
mod request;
mod running;
mod running_task;
mod specs;
mod stdin;
mod task;
mod task_list;
mod usage;
mod verify;
mod work;

use std::ffi::OsString;
use std::path::PathBuf;

pub use bundle::{BundleRequest, Bundled};
pub use call::{FinishedCall, PreparedCall};
pub use chain::PreparedChain;
pub use doctor::{Diagnosis, DoctorRequest};
pub(crate) use follow::Followers;
pub use mask::{Masking, Written};
pub use prune::{PruneRequest, Pruned};
pub(crate) use replay::Pace;
pub use request::Request;
pub use running::Cancellation;
pub(crate) use running_task::{TaskCancellation, TaskStatus};
pub(crate) use specs::{SpecCheck, SpecDetail};
pub(crate) use stdin::stdin_is_idle;
pub use task::ExportFormat;
pub(crate) use usage::{UsageGroup, UsageKey, UsageReport};

use crate::model::Result;
use crate::plan::Environment;
use crate::registry::Registry;
use crate::store::Store;

/// Where calls are recorded, and which CLIs they may run.
///
/// ```
/// use cli_gateway::{Gateway, Registry};
///
/// let gateway = Gateway::new().log_dir("logs").registry(Registry::built_in());
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Gateway {
    pub(crate) log_dir: Option<PathBuf>,
    pub(crate) registry: Registry,
    pub(crate) recorder: Option<PathBuf>,
    pub(crate) keeps_streams: bool,
    pub(crate) own_logs_only: bool,
    /// It replaces this process's `PATH`.
    pub(crate) search_path: Option<OsString>,
}

impl Gateway {
    /// The user's own specs and log folder, as the command line has them.
    pub fn new() -> Self {
        Self::default()
    }

    /// The log folder. Default: `CLI_GATEWAY_LOG_DIR`, else `~/.cli-gateway/logs`.
    pub fn log_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { log_dir: Some(dir.into()), ..self }
    }

    /// The whitelist. Default: [`Registry::new`].
    pub fn registry(self, registry: Registry) -> Self {
        Self { registry, ..self }
    }

    /// A `cli-gateway` binary of this version. A detached call runs in one, as does each stage of a pipeline.
    pub fn recorder(self, program: impl Into<PathBuf>) -> Self {
        Self { recorder: Some(program.into()), ..self }
    }

    /// With `false`, no call reads this process's stdin or writes to its stdout or stderr, as a server needs. A call
    /// then gets only the input that its request holds, and output that is not captured is dropped. Default: `true`.
    pub fn share_streams(self, share: bool) -> Self {
        Self { keeps_streams: !share, ..self }
    }

    /// The log folder in use, as an absolute path. It need not exist yet.
    ///
    /// # Errors
    /// [`Error::Usage`](crate::Error::Usage) if none is set and there is no home folder.
    pub fn log_folder(&self) -> Result<PathBuf> {
        Ok(self.store()?.dir)
    }

    /// Finishes or undoes each landing that was killed, and says what the user should know of that. Whatever reads a
    /// work tree does so too, without a word.
    pub(crate) fn recover(&self) -> Vec<String> {
        self.store().map(|store| crate::workspace::landing::recover(&store.dir)).unwrap_or_default()
    }

    pub(crate) fn store(&self) -> Result<Store> {
        Ok(Store { own_logs_only: self.own_logs_only, ..Store::new(self.log_dir.as_deref(), &self.registry)? })
    }

    pub(crate) fn environment(&self) -> Environment {
        self.search_path.iter().fold(Environment::of_this_process(!self.keeps_streams), Environment::with_search_path)
    }
}
