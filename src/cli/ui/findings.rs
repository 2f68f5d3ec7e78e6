//! What `verify` found, as lines for people.

use std::collections::HashMap;
use std::io::{self, Write};

use super::table::cell;
use crate::base::text::{count, excerpt, printable};
use crate::base::units::show_ms;
use crate::share::bundle::check::BundleVerification;
use crate::share::changes;
use crate::verify::{Check, ReportCall, ReportVerification, Subject, Verification, VerificationStatus};

fn mark(check: &Check) -> &'static str {
    check.ok.map_or("note", |ok| if ok { "ok  " } else { "FAIL" })
}

fn words(check: &Check) -> String {
    printable(&format!("{}{}", check.claim, cell(check.reason.as_ref().map(|reason| format!(": {reason}")))))
}

pub(crate) fn write_call(verification: &Verification, out: &mut dyn Write) -> io::Result<()> {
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

fn write_claims(findings: &ReportVerification, out: &mut dyn Write) -> io::Result<()> {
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
    findings.uncited.iter().try_for_each(|call| writeln!(out, "note not cited: {}", describe(call)))
}

pub(crate) fn write_report(findings: &ReportVerification, out: &mut dyn Write) -> io::Result<()> {
    write_claims(findings, out)?;
    let failed = findings.claims.iter().filter(|claim| claim.check.failed()).count();
    let outcome = if findings.ok { "verified".into() } else { format!("FAILED on {}", count(failed, "claim")) };
    writeln!(out, "{outcome}: {}. {}", count(findings.receipts, "receipt"), findings.note)
}

pub(crate) fn write_bundle(findings: &BundleVerification, out: &mut dyn Write) -> io::Result<()> {
    let facts = [
        ("task", &findings.task),
        ("calls", &findings.formula),
        ("git HEAD", &findings.git_head),
        ("bundled", &findings.created),
        ("seal", &findings.seal),
    ];
    let facts = facts.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    for (name, value) in facts.chain(findings.summary.iter().map(|line| ("outcome", line))) {
        writeln!(out, "{name:<9}{}", printable(value))?;
    }
    findings.checks.iter().try_for_each(|check| writeln!(out, "{} {}", mark(check), words(check)))?;
    if let Some(report) = &findings.report {
        write_claims(report, out)?;
        writeln!(
            out,
            "{} the report: {}. {}",
            if report.ok { "ok  " } else { "FAIL" },
            count(report.receipts, "receipt"),
            report.note
        )?;
    }
    if !findings.ok {
        return writeln!(out, "FAILED: see the lines that start with FAIL");
    }
    let signed = match &findings.signer {
        Some(signer) => format!("signed by {}", printable(signer)),
        None if findings.signed => "its signer was not checked".into(),
        None => "unsigned".into(),
    };
    writeln!(
        out,
        "verified: the bundle is intact, and {signed}. Its work is {}accepted.",
        if findings.accepted { "" } else { "not " }
    )
}

fn describe(call: &ReportCall) -> String {
    let program = cell(call.program.as_ref().map(|program| format!("; program {program}")));
    let exit = cell(call.exit_code.map(|code| format!("; exit code {code}")));
    printable(&format!("{}: {}{program}{exit}; verdict {}", call.id, excerpt(&call.command, 200), call.verdict))
}
