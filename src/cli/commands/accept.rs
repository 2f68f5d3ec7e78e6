use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use super::verify::report_from_stdin;
use crate::base::files::expand_home;
use crate::base::text::printable;
use crate::base::units::parse_duration;
use crate::cli::signals;
use crate::cli::ui::fit::write_fitted;
use crate::cli::ui::output::{print, print_json, to_stderr};
use crate::cli::ui::table::{Column, Table, cell};
use crate::exec::Cancel;
use crate::gateway::Gateway;
use crate::model::{Error, Result};
use crate::work::accept::request::AcceptRequest;
use crate::work::acceptance::{Acceptance, JudgedFile};

/// How many faults of one criterion are printed. The JSON has them all.
const MOST_FAULTS: usize = 20;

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
    /// End each check after this long
    #[arg(long, value_name = "T", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Print the acceptance as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let (request, cancel) = (self.request()?, Cancel::new());
        let forwarding = signals::forward_to(&cancel)?;
        let acceptance = gateway.accept(&request.cancel(&cancel))?;
        drop(forwarding);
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

fn write_acceptance(acceptance: &Acceptance, out: &mut dyn Write) -> io::Result<()> {
    for criterion in &acceptance.criteria {
        let mark = criterion.ok.map_or("-", |ok| if ok { "ok" } else { "FAILED" });
        write_fitted(out, &format!("{mark:<6}  {:<9}  ", criterion.name), &criterion.summary)?;
        for fault in criterion.faults.iter().take(MOST_FAULTS).skip(1) {
            write_fitted(out, &" ".repeat(19), &fault.message)?;
        }
        if criterion.faults.len() > MOST_FAULTS {
            writeln!(out, "{:19}and {} more", "", criterion.faults.len() - MOST_FAULTS)?;
        }
    }
    if !acceptance.files.is_empty() {
        let mut table = Table::new([Column::new("STATUS"), Column::new("FILE"), Column::new("BY").moves_below()]);
        for file in &acceptance.files {
            table.add([cell(file.status), file.path.clone(), who_changed(file)]);
        }
        write!(out, "\n{table}")?;
    }
    writeln!(out)?;
    let remarks = [
        ("changed, but not named in the report", &acceptance.unreported_files),
        ("named as changed in the report, but not changed", &acceptance.unchanged_files),
        ("warning", &acceptance.warnings),
    ];
    for (label, items) in remarks {
        items.iter().try_for_each(|item| write_fitted(out, "", &format!("{label}: {item}")))?;
    }
    if let Some(error) = &acceptance.apply_error {
        writeln!(out, "not applied: {}", printable(error))?;
    }
    if let Some(folder) = &acceptance.replaced_files {
        writeln!(out, "to get back a file that was replaced or deleted, copy it from {}", printable(folder))?;
    }
    let applied = acceptance.applied_to.iter().map(|tree| format!("applied to {tree}"));
    let places = applied.chain(acceptance.branch.iter().map(|branch| format!("on the branch {branch}")));
    let outcome = match places.collect::<Vec<_>>().join(" and ") {
        _ if acceptance.rejected() => "rejected".into(),
        places if places.is_empty() => {
            (if acceptance.accepted { "accepted" } else { "no fault found in a dry run" }).into()
        }
        places if !acceptance.accepted => places,
        places if acceptance.applied_to.is_some() => format!("accepted, and {places}"),
        places => format!("accepted, {places}"),
    };
    writeln!(out, "{}", printable(&format!("{}: {outcome}", acceptance.task)))
}

fn who_changed(file: &JudgedFile) -> String {
    let mut parts: Vec<String> = file.authors.iter().map(|author| author.call.clone()).collect();
    if parts.is_empty() && file.by_product.is_none() {
        parts.push("no call that counts".into());
    }
    let note = match &file.by_product {
        _ if !file.faults.is_empty() => " (at fault)".into(),
        Some(kind) => format!(" (by-product: {})", kind.replace('_', " ")),
        None => String::new(),
    };
    (parts.join(", ") + &note).trim_start().into()
}
