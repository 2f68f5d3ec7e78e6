use std::io;
use std::path::{Path, PathBuf};

use crate::base::text::{count, printable};
use crate::cli::signals;
use crate::cli::ui::findings::{write_bundle, write_call, write_report};
use crate::cli::ui::output::{mention_if_slow, print, print_json};
use crate::gateway::Gateway;
use crate::model::{Error, Result};
use crate::share::bundle::check::BundleClaims;
use crate::spec::source::{read_file, read_text};
use crate::verify::Claims;
use crate::verify::call::SHORTEST_SEAL;
use crate::verify::report::MAX_REPORT;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true).multiple(true))]
#[command(after_help = "Example:\n  cli-gateway verify last --exit 0 --contains '80 passed'\n  \
    cli-gateway verify --report report.md --task-id fix-login\n  cli-gateway verify --bundle fix-login.zip --signers signers.txt\n  \
    cli-gateway verify --all")]
pub(crate) struct Args {
    /// Logs' paths, ids or parts of them, or `last`
    #[arg(group = "subject", value_name = "CALL", conflicts_with_all = ["report", "bundle", "all"])]
    calls: Vec<PathBuf>,
    /// Check each receipt and block quote in this report; `-` is stdin
    #[arg(long, group = "subject", value_name = "FILE", conflicts_with_all = ["exit", "contains"])]
    report: Option<PathBuf>,
    /// Check this bundle's files, seals and hand-offs; it needs no log folder
    #[arg(long, group = "subject", value_name = "FILE", conflicts_with_all = ["exit", "contains"])]
    bundle: Option<PathBuf>,
    /// With --bundle: it must be signed with a key in this file, whose lines are `WHO ssh-ed25519 KEY`
    #[arg(long, value_name = "FILE", requires = "bundle", conflicts_with_all = ["calls", "all"])]
    signers: Option<PathBuf>,
    /// Check every log in the folder against the ledger, and print its head
    #[arg(long, group = "subject", conflicts_with_all = ["report", "bundle", "seal", "exit", "contains", "cli", "task_id"])]
    all: bool,
    /// With --all: a head that was kept elsewhere, and must still be in the chain
    #[arg(long, value_name = "HEX", conflicts_with_all = ["calls", "report", "bundle"], value_parser = hex)]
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

pub(crate) fn report_from_stdin() -> Result<String> {
    let waiting = "waiting for the report on stdin to end; close it, or give --report a file";
    mention_if_slow(waiting, || read_text(io::stdin().lock(), "stdin", MAX_REPORT))
}

fn read_report(file: &Path) -> Result<String> {
    if file == "-" { report_from_stdin() } else { read_file(file, MAX_REPORT) }.map_err(Error::into_usage)
}

impl Args {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let ok = match (&self.bundle, &self.report) {
            (Some(file), _) => self.bundle(gateway, file),
            (None, Some(_)) if self.seal.is_some() => {
                Err(Error::usage("--seal cannot be used with --report, whose receipts have their own seals"))
            }
            (None, Some(file)) => self.report(gateway, file),
            (None, None) if self.all => self.folder(gateway),
            (None, None) => self.calls(gateway),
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
        let findings = gateway.verify_report(&read_report(file)?, &self.claims())?;
        if self.json {
            return print_json(&findings).map(|()| findings.ok);
        }
        print(|out| write_report(&findings, out)).map(|()| findings.ok)
    }

    fn bundle(&self, gateway: &Gateway, file: &Path) -> Result<bool> {
        let report = self.report.as_deref().map(read_report).transpose()?;
        let mut claims = report.into_iter().fold(BundleClaims::new(), BundleClaims::report);
        claims = self.signers.iter().fold(claims, BundleClaims::signers);
        claims = self.seal.iter().fold(claims, BundleClaims::seal);
        claims = self.cli.iter().fold(claims, BundleClaims::cli);
        claims = self.task_id.iter().fold(claims, BundleClaims::task);
        signals::tidy_up_first()?;
        let findings = gateway.verify_bundle(file, &claims)?;
        if self.json {
            return print_json(&findings).map(|()| findings.passes());
        }
        print(|out| write_bundle(&findings, out)).map(|()| findings.passes())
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
