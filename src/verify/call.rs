//! One call: is its log intact, and does it bear out what is claimed of it?

use std::io;
use std::path::Path;

use serde::Serialize;

use super::report::echo;
use super::{Check, Evidence, handoff};
use crate::base::seeker::{Needle, Seeker};
use crate::base::text::excerpt;
use crate::call::{GatewayResult, Recording};
use crate::model::{Context, Result, Verdict};

/// Fewer digits would be easy to hit by trying.
pub(crate) const SHORTEST_SEAL: usize = 8;

/// What is claimed of a call, beyond its log being intact. All that is set must hold.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Claims {
    pub(crate) seal: Option<String>,
    pub(crate) exit: Option<i64>,
    pub(crate) cli: Option<String>,
    pub(crate) task: Option<String>,
    pub(crate) contains: Vec<String>,
    /// No recording or stub stood in for its CLI.
    pub(crate) really_ran: bool,
}

impl Claims {
    /// Only that the log is sealed and intact.
    pub fn new() -> Self {
        Self::default()
    }

    /// Its seal starts with these hex digits, of which there must be at least 8.
    pub fn seal(self, digits: impl Into<String>) -> Self {
        Self { seal: Some(digits.into()), ..self }
    }

    /// It ended with this exit code.
    pub fn exit(self, code: i64) -> Self {
        Self { exit: Some(code), ..self }
    }

    /// It is a call of this CLI, and was not played back.
    pub fn cli(self, name: impl Into<String>) -> Self {
        Self { cli: Some(name.into()), ..self }
    }

    /// It belongs to this task.
    pub fn task(self, id: impl Into<String>) -> Self {
        Self { task: Some(id.into()), ..self }
    }

    /// Its output or its answer holds this text. It may be claimed of several.
    pub fn contains(mut self, text: impl Into<String>) -> Self {
        self.contains.push(text.into());
        self
    }
}

/// Whether the record bears out what was claimed of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum VerificationStatus {
    /// The log is intact, and no claim is false.
    Verified,
    /// The log was altered, or a claim is false.
    Failed,
    /// Nothing is refuted, but the log has no seal to vouch for it.
    Unsealed,
}

/// One call, held against what is claimed of it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Verification {
    /// The status is `verified`.
    pub ok: bool,
    /// The outcome.
    pub status: VerificationStatus,
    /// Each claim, starting with the log being intact.
    pub checks: Vec<Check>,
    /// What was checked.
    #[serde(flatten)]
    pub subject: Subject,
}

/// What a [`Verification`] is about.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
#[non_exhaustive]
pub enum Subject {
    /// A log that could be read.
    #[non_exhaustive]
    Call {
        /// Where its `program` leads, if that is a link or a shim.
        program_target: Option<String>,
        /// Its result, without the tails and the answer.
        #[serde(flatten)]
        result: Box<GatewayResult>,
    },
    /// A file that does not read as a log.
    #[non_exhaustive]
    Unreadable {
        /// The file.
        log_path: String,
    },
}

const INTACT: &str = "the log is sealed and intact";

pub(crate) fn unreadable(path: &Path, reason: &str) -> Verification {
    Verification {
        ok: false,
        status: VerificationStatus::Failed,
        checks: vec![Check::new(INTACT, Some(format!("altered, or not a log: {reason}")))],
        subject: Subject::Unreadable { log_path: path.to_string_lossy().into() },
    }
}

pub(crate) fn verify(evidence: &mut Evidence<'_>, call: &Recording, claims: &Claims) -> Result<Verification> {
    let result = call.brief()?;
    let damage = evidence.damage(&call.log)?;
    let unsealed = damage.is_some() && call.log.is_unsealed();
    let mut checks = vec![Check::new(INTACT, damage)];
    // A log that was rewritten and sealed anew agrees with itself, but not with its folder's ledger.
    if let Some(entered) = evidence.entered_seal(&call.log) {
        let fault = (call.log.seal.as_ref() != Some(entered)).then(|| format!("altered: it was sealed as {entered}"));
        checks.push(Check::new("the ledger has this seal", fault));
    }

    checks.extend(claims.seal.iter().map(|seal| check_seal(&result, seal)));
    checks.extend(claims.exit.map(|exit| check_exit(&result, exit)));
    let facts = [("cli", &claims.cli, Some(&result.element)), ("task", &claims.task, result.task.as_ref())];
    for (name, claimed, actual) in facts {
        let Some(claimed) = claimed else { continue };
        let instead = actual.map_or_else(|| format!("it has no {name}"), |actual| format!("its {name} is {actual}"));
        checks.push(Check::new(format!("{name}={claimed}"), differs(actual == Some(claimed), instead)));
    }
    if let Some(remark) = result.playback_remark() {
        let is_claimed = claims.really_ran || claims.cli.is_some();
        let claim = "its CLI really ran";
        checks.push(if is_claimed { Check::new(claim, Some(remark)) } else { Check::open(claim, remark) });
    }
    for text in &claims.contains {
        let fault = lacks(call, text).at("read", call.path())?;
        checks.push(Check::new(format!("contains \"{}\"", excerpt(text, 80)), fault.map(Into::into)));
    }
    checks.extend(handoff::check(evidence, call).at("read", call.path())?);
    checks.extend(remarks(call, &result).at("read", call.path())?);
    if let Some(judgement) = evidence.judgement(call)?.filter(|judgement| !judgement.passed()) {
        let claim =
            if judgement.failed() { "its step failed its gate" } else { "its step is not known to have passed" };
        checks.push(Check::open(claim, excerpt(&judgement.describe(), 600)));
    }

    let status = match checks.iter().filter(|check| check.failed()).count() {
        0 => VerificationStatus::Verified,
        1 if unsealed => VerificationStatus::Unsealed,
        _ => VerificationStatus::Failed,
    };
    Ok(Verification {
        ok: status == VerificationStatus::Verified,
        status,
        checks,
        subject: Subject::Call { program_target: call.log.header.program_target.clone(), result: result.into() },
    })
}

pub(crate) fn differs(holds: bool, actual: String) -> Option<String> {
    (!holds).then_some(actual)
}

pub(crate) fn check_seal(result: &GatewayResult, seal: &str) -> Check {
    let fault = match &result.seal {
        _ if seal.len() < SHORTEST_SEAL => Some(format!("a seal needs at least {SHORTEST_SEAL} hex digits")),
        Some(own) => differs(own.starts_with(&seal.to_lowercase()), format!("its seal is {own}")),
        None => Some("it has no seal".into()),
    };
    Check::new(format!("seal={seal}"), fault)
}

pub(crate) fn check_exit(result: &GatewayResult, exit: i64) -> Check {
    // A shell shows 143 where the result has -15.
    let holds = result
        .exit_code
        .is_some_and(|code| [code.into(), i64::from(code as u32), result.exit_status().into()].contains(&exit));
    let actual = result.exit_code.map_or_else(
        || format!("it is {}, with no exit code", result.state),
        |code| format!("its exit code is {code}"),
    );
    Check::new(format!("exit={exit}"), differs(holds, actual))
}

/// The verdict as it was judged when the call ended. Today's recipe may judge the stream differently.
pub(crate) fn sealed_verdict(call: &Recording) -> Option<Verdict> {
    call.log.trailer.as_ref()?.verdict
}

/// Why the call cannot be said to hold the text.
fn lacks(call: &Recording, text: &str) -> io::Result<Option<&'static str>> {
    let needle = Needle::Text(text.as_bytes());
    if !call.any_output(|write| Seeker::finds(needle, write))? {
        return Ok(Some("the text is in neither its output nor its answer"));
    }
    let is_echo = Seeker::finds(needle, |out| echo::write_prompt(call, out))?
        && !Seeker::finds(needle, |out| echo::write_own_words(call, out))?;
    Ok(is_echo.then_some(echo::ONLY_THE_PROMPT))
}

/// What a reader should know of a call, though it refutes no claim.
fn remarks(call: &Recording, result: &GatewayResult) -> io::Result<Vec<Check>> {
    let mut remarks = Vec::new();
    let mut already_said = None;
    if result.verdict != Verdict::Ok && result.exit_code.is_some() {
        let lead = if result.success { "it exited 0, but its" } else { "its" };
        let why = format!("{lead} verdict is {}: {}", result.verdict, excerpt(&result.reasons.join("; "), 600));
        remarks.push(Check::open("the call succeeded", why));
    }
    if let Some(sealed) = sealed_verdict(call).filter(|sealed| *sealed != result.verdict) {
        let reasons = call.log.trailer.iter().flat_map(|trailer| &trailer.reasons);
        let reasons: String = reasons.map(|reason| format!(" ({})", excerpt(reason, 200))).collect();
        let why = format!("it was sealed as {sealed}{reasons}, but the recipe here says {}", result.verdict);
        remarks.push(Check::open("its verdict is the sealed one", why));
        already_said = call.conclusion()?.disagreement;
    }
    if let Some(changes) = result.changes.as_ref().filter(|changes| !changes.overlaps.is_empty()) {
        let why = format!("it overlapped with {} in the same tree", excerpt(&changes.overlaps.join(", "), 600));
        remarks.push(Check::open("its changes are its own", why));
    }
    let warnings = result.warnings.iter().filter(|warning| Some(*warning) != already_said.as_ref());
    remarks.extend(warnings.map(|warning| Check::open("warning", excerpt(warning, 600))));
    Ok(remarks)
}
