//! How a task is to be judged, and where its work is to land.

use std::path::PathBuf;

use crate::base::files;
use crate::base::text::shell_quote;
use crate::base::units::show_size;
use crate::model::{Error, Result};
use crate::spec::source::read_file;
use crate::verify::report::MAX_REPORT;
use crate::work::accept::record::Report;
use crate::work::checks::{CheckOptions, check_options};

/// How to judge a task, for [`Gateway::accept`](crate::Gateway::accept).
///
/// ```
/// let request = cli_gateway::AcceptRequest::new("fix-login").report_file("report.md").seal("9c1f03aa5e7b2d10");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct AcceptRequest {
    pub(super) task: String,
    report: Option<ReportSource>,
    pub(super) seal: Option<String>,
    pub(crate) apply: bool,
    pub(crate) onto: Option<String>,
    pub(crate) branch: Option<String>,
    pub(super) dry_run: bool,
    pub(crate) checks: CheckOptions,
}

#[derive(Clone, Debug)]
enum ReportSource {
    File(PathBuf),
    Text(String),
}

impl AcceptRequest {
    /// Judges the task by its order, runs its checks, and records the outcome.
    pub fn new(task: impl Into<String>) -> Self {
        Self { task: task.into(), ..Self::default() }
    }

    /// The operator's report must verify, and cite every failed call. The file may be in the tree.
    pub fn report_file(self, file: impl Into<PathBuf>) -> Self {
        Self { report: Some(ReportSource::File(file.into())), ..self }
    }

    /// As [`Self::report_file`], for a report that is in no file.
    pub fn report_text(self, text: impl Into<String>) -> Self {
        Self { report: Some(ReportSource::Text(text.into())), ..self }
    }

    /// The order's seal must start with these hex digits, of which there must be at least 8.
    pub fn seal(self, digits: impl Into<String>) -> Self {
        Self { seal: Some(digits.into()), ..self }
    }

    /// With `true`, accepted work is brought from the task's worktree into the tree that the order was made in, and
    /// the worktree is removed.
    pub fn apply(self, apply: bool) -> Self {
        Self { apply, ..self }
    }

    /// Lets [`Self::apply`] go ahead if the tree is on this branch, although the order was made on another.
    pub fn onto(self, branch: impl Into<String>) -> Self {
        Self { onto: Some(branch.into()), ..self }
    }

    /// Accepted work becomes a commit on a new branch of this name. The user's tree and index are left alone.
    pub fn branch(self, name: impl Into<String>) -> Self {
        Self { branch: Some(name.into()), ..self }
    }

    /// With `true`, no check is run and no record is written. The work can then be rejected, but never accepted.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    check_options!();

    pub(super) fn validate(&self) -> Result<()> {
        let faults = [
            (self.dry_run && self.lands(), "dry_run", "a dry run accepts nothing, so it cannot land the work"),
            (self.apply && self.branch.is_some(), "branch", "land the work in one way at a time"),
            (self.onto.is_some() && !self.apply, "onto", "only work that is applied goes onto a branch that exists"),
        ];
        let fault = faults.into_iter().find(|(holds, ..)| *holds);
        fault.map_or(Ok(()), |(_, argument, fault)| Err(Error::usage(fault).with_argument(argument)))
    }

    /// The options of the command that say where the work is to land, each after a space.
    pub(super) fn landing_options(&self) -> String {
        let named = [("--onto", &self.onto), ("--branch", &self.branch)];
        let named = named.into_iter().filter_map(|(option, name)| Some(shell_quote(&[option, name.as_ref()?])));
        self.apply.then(|| "--apply".into()).into_iter().chain(named).map(|words| format!(" {words}")).collect()
    }

    pub(super) fn lands(&self) -> bool {
        self.apply || self.branch.is_some()
    }

    pub(super) fn read_report(&self) -> Result<Option<Report>> {
        Ok(match &self.report {
            None => None,
            Some(ReportSource::Text(text)) if text.len() as u64 > MAX_REPORT => {
                return Err(Error::usage(format!("the report is larger than the limit of {}", show_size(MAX_REPORT))));
            }
            Some(ReportSource::Text(text)) => Some(Report { text: text.clone(), file: None }),
            Some(ReportSource::File(file)) => {
                let text = read_file(file, MAX_REPORT).map_err(|error| error.into_usage().with_argument("report"))?;
                Some(Report { text, file: files::real_path(file).ok() })
            }
        })
    }
}
