//! A chain's text, and the caller's choices for one run of it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::playback::Substitutes;
use crate::base::files::real_path;
use crate::exec::Cancel;
use crate::model::{Context, Result};
use crate::spec::chain::{ChainFile, MAX_FILE};
use crate::spec::source::{Source, read_text};
use crate::spec::values::Pattern;
use crate::work::checks::CheckOptions;

/// A chain file, and how to run it.
///
/// ```no_run
/// use cli_gateway::{Chain, Gateway};
///
/// let result = Gateway::new().chain(&Chain::from_file("review.toml")?.var("base", "main"))?;
/// println!("{}: {}", result.task, result.formula);
/// # Ok::<(), cli_gateway::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Chain {
    pub(super) source: Source,
    pub(super) file: ChainFile,
    pub(super) path: PathBuf,
    pub(super) vars: BTreeMap<String, String>,
    pub(super) jobs: usize,
    pub(super) resume: bool,
    pub(crate) task: Option<String>,
    pub(super) input: Option<Vec<u8>>,
    pub(super) approved: Vec<String>,
    pub(super) max_cost: Option<f64>,
    pub(super) substitutes: Substitutes,
    pub(super) cancel: Cancel,
    /// How an order's checks are run.
    pub(crate) checks: CheckOptions,
    /// Its agents must ignore the project's own settings.
    pub(crate) untrusted: bool,
}

impl Chain {
    /// How many steps run at once, unless [`Self::jobs`] says otherwise.
    pub const DEFAULT_JOBS: usize = 8;

    /// Reads a chain file.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid), with the line, if it is no valid chain.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::new(path, Source::read(path, MAX_FILE)?)
    }

    /// Takes a chain's text as if it stood in a file at `path`, which need not exist. Errors show that path, the
    /// chain's relative paths start from its folder, and a resume finds the last run by it.
    ///
    /// # Errors
    /// As [`Self::from_file`].
    pub fn from_text(path: impl AsRef<Path>, text: &str) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let text = read_text(text.as_bytes(), &name, MAX_FILE)?;
        Self::new(path.as_ref(), Source::new(name, &text))
    }

    fn new(path: &Path, source: Source) -> Result<Self> {
        let file: ChainFile = source.parse()?;
        check_patterns(&file, &source)?;
        Ok(Self {
            file,
            source,
            // A pipe, such as `<(...)`, has no real path.
            path: real_path(path).or_else(|_| std::path::absolute(path)).at("find", path)?,
            vars: BTreeMap::new(),
            jobs: Self::DEFAULT_JOBS,
            resume: false,
            task: None,
            input: None,
            approved: Vec::new(),
            max_cost: None,
            substitutes: Substitutes::default(),
            cancel: Cancel::new(),
            checks: CheckOptions::default(),
            untrusted: false,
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

    /// What `from = ["stdin"]` reads, instead of this process's stdin.
    pub fn input(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(bytes.into()), ..self }
    }

    /// Approves a step that has `approve = true`. If the last run stopped to wait, this one resumes it, and the
    /// approval holds only for what that run showed.
    pub fn approve(mut self, step: impl Into<String>) -> Self {
        self.approved.push(step.into());
        self
    }

    /// Starts no further call once the run and its resumes have cost this many US dollars. It replaces the file's
    /// `budget.cost_usd`.
    pub fn max_cost(self, usd: f64) -> Self {
        Self { max_cost: Some(usd), ..self }
    }

    /// Lets another thread stop the chain.
    pub fn cancel(self, handle: &Cancel) -> Self {
        Self { cancel: handle.clone(), ..self }
    }
}

fn check_patterns(file: &ChainFile, source: &Source) -> Result<()> {
    let mut seen = HashSet::new();
    for (place, step) in file.step.iter().enumerate() {
        let of_check = step.expect.check.iter().map(|check| ("expect/check/expect", &check.expect));
        for (table, expect) in [("expect", &step.expect)].into_iter().chain(of_check) {
            for (at, pattern) in expect.matches.iter().enumerate().filter(|(_, pattern)| seen.insert(*pattern)) {
                let key = format!("/step/{place}/{table}/matches/{at}");
                Pattern::try_from(pattern.clone()).map_err(|why| source.error_at(&key, &why))?;
            }
        }
    }
    Ok(())
}
