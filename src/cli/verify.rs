use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::advice::as_usage;
use super::output::{mention_if_slow, print, print_json};
use super::table::cell;
use crate::audit::report::MAX_REPORT;
use crate::audit::verify::SHORTEST_SEAL;
use crate::audit::{Check, Claims, ReportCall, ReportVerification, Subject, Verification, VerificationStatus};
use crate::base::text::{count, excerpt, printable};
use crate::base::units::show_ms;
use crate::export::changes;
use crate::gateway::Gateway;
use crate::model::Result;
use crate::spec::source::{read_file, read_text};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
#[command(after_help = "Example:\n  cli-gateway verify last --exit 0 --contains '80 passed'\n  \
    cli-gateway verify --report report.md --task-id fix-login\n  cli-gateway verify --all")]
pub(super) struct Args {
    /// Logs' paths, ids or parts of them, or `last`
    #[arg(group = "subject", value_name = "CALL")]
    calls: Vec<PathBuf>,
    /// Check each receipt and block quote in this report; `-` is stdin
    #[arg(long, group = "subject", value_name = "FILE", conflicts_with_all = ["seal", "exit", "contains"])]
    report: Option<PathBuf>,
    /// Check every log in the folder against the ledger, and print its head
    #[arg(long, group = "subject", conflicts_with_all = ["seal", "exit", "contains", "cli", "task_id"])]
    all: bool,
    /// With --all: a head that was kept elsewhere, and must still be in the chain
    #[arg(long, value_name = "HEX", conflicts_with_all = ["calls", "report"], value_parser = hex)]
    head: Option<String>,
    /// The seal must start with these digits (at least 8)
    #[arg(long, value_name = "HEX", value_parser = hex)]
    seal: Option<String>,
    /// The exit code must be this
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    exit: Option<i64>,
    /// The call must be of this CLI
    #[arg(long, value_name = "NAME")]
    cli: Option<String>,
    /// The call must belong to this task
    #[arg(long, value_name = "ID")]
    task_id: Option<String>,
    /// The output or the answer must hold this text; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    contains: Vec<String>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

fn hex(text: &str) -> Result<String, String> {
    let valid = text.len() >= SHORTEST_SEAL && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    valid.then(|| text.to_owned()).ok_or_else(|| format!("give at least {SHORTEST_SEAL} hex digits"))
}

pub(super) fn report_from_stdin() -> Result<String> {
    let waiting = "waiting for the report on stdin to end; close it, or give --report a file";
    mention_if_slow(waiting, || read_text(io::stdin().lock(), "stdin", MAX_REPORT))
}

fn mark(check: &Check) -> &'static str {
    check.ok.map_or("note", |ok| if ok { "ok  " } else { "FAIL" })
}

fn words(check: &Check) -> String {
    printable(&format!("{}{}", check.claim, cell(check.reason.as_ref().map(|reason| format!(": {reason}")))))
}

impl Args {
    pub(super) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let ok = match &self.report {
            Some(file) => self.report(gateway, file),
            None if self.all => self.folder(gateway),
            None => self.calls(gateway),
        }?;
        Ok((!ok).into())
    }

    fn claims(&self) -> Claims {
        let mut claims = self.seal.iter().fold(Claims::new(), Claims::seal);
        claims = self.exit.into_iter().fold(claims, Claims::exit);
        claims = self.cli.iter().fold(claims, Claims::cli);
        claims = self.task_id.iter().fold(claims, Claims::task);
        self.contains.iter().fold(claims, Claims::contains)
    }

    fn calls(&self, gateway: &Gateway) -> Result<bool> {
        let verifications = gateway.verify(&self.calls, &self.claims())?;
        if self.json {
            print_json(&verifications)?;
        } else {
            print(|out| verifications.iter().try_for_each(|verification| write_call(verification, out)))?;
        }
        Ok(verifications.iter().all(|verification| verification.ok))
    }

    fn report(&self, gateway: &Gateway, file: &Path) -> Result<bool> {
        let text = if file == "-" { report_from_stdin() } else { read_file(file, MAX_REPORT) };
        let findings = gateway.verify_report(&text.map_err(as_usage)?, &self.claims())?;
        if self.json {
            return print_json(&findings).map(|()| findings.ok);
        }
        print(|out| write_report(&findings, out)).map(|()| findings.ok)
    }

    fn folder(&self, gateway: &Gateway) -> Result<bool> {
        let audit = gateway.verify_folder(self.head.as_deref())?;
        if self.json {
            return print_json(&audit).map(|()| audit.ok);
        }
        print(|out| {
            for (mark, findings) in [("not in the ledger", &audit.unseen), ("FAIL", &audit.failures)] {
                findings.iter().try_for_each(|finding| {
                    writeln!(out, "{mark}: {}", printable(&format!("{}: {}", finding.id, finding.reason)))
                })?;
            }
            let counts =
                format!("{} intact, {} pruned, {} not in the ledger", audit.verified, audit.pruned, audit.unseen.len());
            match audit.failures.len() {
                0 => writeln!(out, "ok: {counts}")?,
                failed => writeln!(out, "FAILED: {}; {counts}", count(failed, "fault"))?,
            }
            writeln!(out, "head: {}", printable(audit.head.as_deref().unwrap_or("none; the ledger is empty")))
                .map(|()| audit.ok)
        })
    }
}

fn write_call(verification: &Verification, out: &mut dyn Write) -> io::Result<()> {
    let (result, program_target) = match &verification.subject {
        Subject::Call { result, program_target } => (result, program_target),
        Subject::Unreadable { log_path } => {
            let reason = cell(verification.checks.first().and_then(|check| check.reason.as_ref()));
            return writeln!(out, "{}", printable(&format!("FAILED {log_path}: {reason}")));
        }
    };
    let status = match verification.status {
        VerificationStatus::Verified => "verified",
        VerificationStatus::Failed => "FAILED",
        VerificationStatus::Unsealed => "unsealed",
    };
    writeln!(out, "{status} {}", printable(&result.id))?;
    let target = cell(program_target.as_ref().map(|target| format!(" -> {target}")));
    let took = cell(result.duration_ms.map(|ms| format!(", for {}", show_ms(ms))));
    let exit = cell(result.exit_code.map(|code| format!(", exit code {code}")));
    let facts = [
        ("command", Some(excerpt(&result.command, 200))),
        ("program", result.program.as_ref().map(|program| format!("{program}{target}"))),
        ("folder", result.cwd.clone()),
        ("git HEAD", result.git_head.clone()),
        ("time", Some(format!("{}{took}", result.timestamp))),
        ("task", result.task.clone()),
        ("outcome", Some(format!("{}{exit}, verdict {}", result.state, result.verdict))),
        ("seal", result.seal.clone()),
        ("changes", result.changes.as_ref().map(|changed| changes::total(&changed.files))),
    ];
    for (name, value) in facts {
        value.iter().try_for_each(|value| writeln!(out, "  {name:<9}{}", printable(value)))?;
    }
    for line in result.changes.iter().flat_map(|changed| changes::file_lines(&changed.files, changes::LISTED)) {
        writeln!(out, "           {}", printable(&line))?;
    }
    verification.checks.iter().try_for_each(|check| writeln!(out, "  {}     {}", mark(check), words(check)))
}

fn write_report(findings: &ReportVerification, out: &mut dyn Write) -> io::Result<()> {
    let mut unshown: HashMap<&String, &ReportCall> = findings.cited.iter().map(|call| (&call.id, call)).collect();
    for claim in &findings.claims {
        if let Some(call) = claim.call.as_ref().and_then(|id| unshown.remove(id)) {
            writeln!(out, "call {}", describe(call))?;
        }
        let call = cell(claim.call.as_ref().map(|id| format!(", {}", printable(id))));
        let nearest = cell(claim.nearest.as_ref().map(|text| format!("; nearest: \"{text}\"")));
        let whole = cell(claim.whole_line.as_ref().map(|text| format!("; part of: \"{}\"", printable(text))));
        writeln!(out, "{} line {}{call}: {}{nearest}{whole}", mark(&claim.check), claim.line, words(&claim.check))?;
    }
    for call in &findings.uncited {
        writeln!(out, "note not cited: {}", describe(call))?;
    }
    let failed = findings.claims.iter().filter(|claim| claim.check.failed()).count();
    let outcome = if findings.ok { "verified".into() } else { format!("FAILED on {}", count(failed, "claim")) };
    writeln!(out, "{outcome}: {}. {}", count(findings.receipts, "receipt"), findings.note)
}

fn describe(call: &ReportCall) -> String {
    let program = cell(call.program.as_ref().map(|program| format!("; program {program}")));
    let exit = cell(call.exit_code.map(|code| format!("; exit code {code}")));
    printable(&format!("{}: {}{program}{exit}; verdict {}", call.id, excerpt(&call.command, 200), call.verdict))
}
