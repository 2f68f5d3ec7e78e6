use std::path::PathBuf;
use std::time::Duration;

use super::verify::report_from_stdin;
use crate::base::files::expand_home;
use crate::base::units::parse_duration;
use crate::cli::signals;
use crate::cli::ui::acceptance::write_acceptance;
use crate::cli::ui::output::{print, print_json, to_stderr};
use crate::cli::ui::progress::Steps;
use crate::exec::Cancel;
use crate::gateway::Gateway;
use crate::model::{Error, Result};
use crate::work::accept::request::AcceptRequest;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway accept fix-login --report report.md --seal 9c1f03aa5e7b2d10")]
pub(crate) struct Args {
    /// The task to judge
    task: String,
    /// The operator's report, which must verify and cite every failed call; `-` is stdin
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The seal from the order's receipt
    #[arg(long, value_name = "HEX")]
    seal: Option<String>,
    /// Bring accepted work from the task's worktree into the tree that the order was made in
    #[arg(long)]
    apply: bool,
    /// Apply it on this branch, which the tree is on now, although the order was made on another
    #[arg(long, value_name = "BRANCH", requires = "apply")]
    onto: Option<String>,
    /// Commit accepted work to a new branch, and leave your tree and index alone
    #[arg(long, value_name = "NAME", conflicts_with = "apply")]
    branch: Option<String>,
    /// Run no check and write no record; the status is 1 only if a fault is found
    #[arg(long, conflicts_with_all = ["apply", "branch"])]
    dry_run: bool,
    /// End each check after this long [default: 30m]
    #[arg(long, value_name = "T", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Print the acceptance as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let (request, cancel) = (self.request()?, Cancel::new());
        let (forwarding, steps) = (signals::forward_to(&cancel)?, Steps::new());
        let acceptance = gateway.accept(&request.cancel(&cancel).progress(steps.teller()))?;
        drop((forwarding, steps));
        if self.json { print_json(&acceptance) } else { print(|out| write_acceptance(&acceptance, out)) }?;
        if let Some(record) = &acceptance.record {
            to_stderr(&(record.receipt() + "\n"));
        }
        Ok(i32::from(acceptance.rejected() || acceptance.apply_error.is_some()))
    }

    fn request(&self) -> Result<AcceptRequest> {
        let request = AcceptRequest::new(&self.task).apply(self.apply).dry_run(self.dry_run);
        let request = self.seal.iter().fold(request, AcceptRequest::seal);
        let request = self.onto.iter().fold(request, AcceptRequest::onto);
        let request = self.branch.iter().fold(request, AcceptRequest::branch);
        let request = self.timeout.into_iter().fold(request, AcceptRequest::timeout);
        Ok(match &self.report {
            None => request,
            Some(file) if file == "-" => request.report_text(report_from_stdin().map_err(Error::into_usage)?),
            Some(file) => request.report_file(expand_home(file)),
        })
    }
}
