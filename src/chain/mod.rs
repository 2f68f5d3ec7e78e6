//! Chains: calls whose outputs feed one another, checked before any of them starts.

mod check;
mod gate;
mod graph;
mod outcome;
mod pipeline;
mod prepare;
mod resume;
mod schedule;
mod template;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub(crate) use check::Checked;
pub(crate) use graph::{Feeder, Node};
pub use outcome::{ChainResult, StepResult, StepStatus};
pub(crate) use schedule::Watcher;

use crate::base::files::real_path;
use crate::exec::Cancel;
use crate::gateway::Gateway;
use crate::model::{Context, Result};
use crate::spec::chain::{ChainFile, MAX_FILE};
use crate::spec::source::Source;

pub(crate) const DEFAULT_JOBS: usize = 8;

/// A chain file, and how to run it.
///
/// ```no_run
/// use cli_gateway::{Chain, Gateway};
///
/// let result = Chain::from_file("review.toml")?.var("base", "main").run(&Gateway::new())?;
/// println!("{}: {}", result.task, result.formula);
/// # Ok::<(), cli_gateway::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Chain {
    source: Source,
    file: ChainFile,
    path: PathBuf,
    vars: BTreeMap<String, String>,
    jobs: usize,
    resume: bool,
    task: Option<String>,
    cancel: Cancel,
}

impl Chain {
    /// Reads a chain file.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid), with the line, if it is no valid chain.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let source = Source::read(path, MAX_FILE)?;
        Ok(Self {
            file: source.parse()?,
            source,
            // A pipe, such as `<(...)`, has no real path.
            path: real_path(path).or_else(|_| std::path::absolute(path)).at("find", path)?,
            vars: BTreeMap::new(),
            jobs: DEFAULT_JOBS,
            resume: false,
            task: None,
            cancel: Cancel::new(),
        })
    }

    /// Sets `{{ vars.NAME }}`, over the file's own value.
    pub fn var(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.vars.insert(name.into(), value.into());
        self
    }

    /// How many steps may run at once. A pipeline counts as one. Default: 8.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: jobs.max(1), ..self }
    }

    /// With `true`, continues this file's last run in this folder and reuses what passed there.
    pub fn resume(self, resume: bool) -> Self {
        Self { resume, ..self }
    }

    /// The task id. Default: a new one that starts with the file's `task`.
    pub fn task(self, id: impl Into<String>) -> Self {
        Self { task: Some(id.into()), ..self }
    }

    /// Lets another thread stop the chain.
    pub fn cancel(self, handle: &Cancel) -> Self {
        Self { cancel: handle.clone(), ..self }
    }

    /// Checks all that can be known before a step runs, and runs nothing.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid), with the file and line of the first fault.
    pub fn check(&self, gateway: &Gateway) -> Result<()> {
        self.checked(gateway).map(drop)
    }

    /// Checks the chain, and runs it.
    ///
    /// # Errors
    /// As [`Self::check`], or if a log cannot be written. A step that fails is no error.
    pub fn run(&self, gateway: &Gateway) -> Result<ChainResult> {
        self.checked(gateway)?.run(&schedule::Unwatched, false)
    }
}
