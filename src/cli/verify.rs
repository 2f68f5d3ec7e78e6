use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::as_usage;
use super::output::{print, print_json};
use super::table::cell;
use crate::audit::verify::{Claims, SHORTEST_SEAL, Status, Verification, verify};
use crate::audit::{Check, Evidence, folder, report};
use crate::base::text::{count, excerpt, printable};
use crate::base::units::show_ms;
use crate::model::{Error, Result};
use crate::spec::source::{read_file, read_text};
use crate::store::Store;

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

fn mark(check: &Check) -> &'static str {
    check.ok.map_or("note", |ok| if ok { "ok  " } else { "FAIL" })
}

fn words(check: &Check) -> String {
    printable(&format!("{}{}", check.claim, cell(check.reason.as_ref().map(|reason| format!(": {reason}")))))
}

impl Args {
    pub(super) fn execute(&self, store: &Store) -> Result<i32> {
        let (seal, cli, task, contains) =
            (self.seal.clone(), self.cli.clone(), self.task_id.clone(), self.contains.clone());
        let claims = Claims { seal, exit: self.exit, verdict: None, cli, task, contains };
        let ok = match &self.report {
            Some(file) => self.report(store, file, &claims),
            None if self.all => self.folder(store),
            None => self.calls(store, &claims),
        }?;
        Ok((!ok).into())
    }

    fn calls(&self, store: &Store, claims: &Claims) -> Result<bool> {
        let mut evidence = Evidence::new(store, self.calls.iter());
        // A file that no longer reads as a log is a finding, and must not hide the others.
        let check = |call: &PathBuf| match store.open(call) {
            Err(Error::NotALog { path, reason }) => Ok(Err((path, format!("altered, or not a log: {reason}")))),
            opened => verify(&mut evidence, &opened?, claims).map(Ok),
        };
        let outcomes: Vec<Result<Verification, (PathBuf, String)>> =
            self.calls.iter().map(check).collect::<Result<_>>()?;
        if self.json {
            let no_log = |(path, reason): &(PathBuf, String)| {
                let check = json!({ "claim": "the log is sealed and intact", "ok": false, "reason": reason });
                json!({ "ok": false, "status": Status::Failed, "checks": [check], "log_path": path.to_string_lossy() })
            };
            print_json(
                &outcomes
                    .iter()
                    .map(|outcome| outcome.as_ref().map_or_else(no_log, |found| json!(found)))
                    .collect::<Value>(),
            )?;
        } else {
            print(|out| {
                outcomes.iter().try_for_each(|outcome| match outcome {
                    Ok(verification) => write_call(verification, out),
                    Err((path, reason)) => {
                        writeln!(out, "{}", printable(&format!("FAILED {}: {reason}", path.display())))
                    }
                })
            })?;
        }
        Ok(outcomes.iter().all(|outcome| outcome.as_ref().is_ok_and(|verification| verification.ok)))
    }

    fn report(&self, store: &Store, file: &Path, claims: &Claims) -> Result<bool> {
        let text = if file == "-" {
            read_text(io::stdin().lock(), "stdin", report::MAX_REPORT)
        } else {
            read_file(file, report::MAX_REPORT)
        };
        let findings = report::check(store, &text.map_err(as_usage)?, claims)?;
        if self.json {
            return print_json(&findings).map(|()| findings.ok);
        }
        print(|out| {
            for line in &findings.claims {
                let call = cell(line.call.as_ref().map(|id| format!(", {}", printable(id))));
                let nearest = cell(line.nearest.as_ref().map(|text| format!("; nearest: \"{text}\"")));
                writeln!(out, "{} line {}{call}: {}{nearest}", mark(&line.check), line.line, words(&line.check))?;
            }
            let failed = findings.claims.iter().filter(|line| line.check.failed()).count();
            let outcome = if findings.ok { "verified".into() } else { format!("FAILED on {}", count(failed, "claim")) };
            writeln!(out, "{outcome}: {}. {}", count(findings.receipts, "receipt"), report::PROSE).map(|()| findings.ok)
        })
    }

    fn folder(&self, store: &Store) -> Result<bool> {
        let audit = folder::audit(store, self.head.as_deref())?;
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
    let result = &verification.result;
    let status = match verification.status {
        Status::Verified => "verified",
        Status::Failed => "FAILED",
        Status::Unsealed => "unsealed",
    };
    writeln!(out, "{status} {}", printable(&result.id))?;
    let target = cell(verification.program_target.as_ref().map(|target| format!(" -> {target}")));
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
    ];
    for (name, value) in facts {
        value.iter().try_for_each(|value| writeln!(out, "  {name:<9}{}", printable(value)))?;
    }
    verification.checks.iter().try_for_each(|check| writeln!(out, "  {}     {}", mark(check), words(check)))
}
