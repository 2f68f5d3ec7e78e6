//! Judging a call by its ending and its stream together.

use super::Findings;
use super::failure::by_common_wording;
use crate::base::text::{excerpt, without_colours};
use crate::model::{Failure, State, Verdict};
use crate::spec::recipe::BadVerdict;

/// How many of stderr's last lines may give a failure its class.
const TELLING_LINES: usize = 5;

/// How the child ended, as the gateway saw it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Exit<'a> {
    pub(crate) state: State,
    pub(crate) code: Option<i32>,
    /// The gateway's account of a call that did not complete.
    pub(crate) error: Option<&'a str>,
    /// Whether one of the gateway's limits ended it.
    pub(crate) limited: bool,
}

pub(crate) struct Judgement {
    pub(crate) verdict: Verdict,
    pub(crate) reasons: Vec<String>,
    pub(crate) failure: Option<Failure>,
}

pub(crate) fn judge(exit: Exit<'_>, stream: Option<&Findings>) -> Judgement {
    let Exit { state, error, .. } = exit;
    let nothing = Findings::default();
    let found = stream.unwrap_or(&nothing);
    let ending = match (state, exit.code) {
        (State::Completed, Some(0)) => None,
        (State::Completed, code) => Some((Verdict::Failed, format!("exit code {}", code.unwrap_or(-1)))),
        (State::Running, _) => Some((Verdict::Incomplete, "the call is still running".into())),
        (State::Lost, _) => Some((Verdict::Incomplete, "the gateway stopped before it could finish the log".into())),
        (State::TimedOut | State::Cancelled, _) => Some((Verdict::Incomplete, error.unwrap_or(state.into()).into())),
        _ => Some((Verdict::Failed, error.unwrap_or(state.into()).into())),
    };
    let verdict = match (found.verdict, &ending) {
        (Some(BadVerdict::Failed), _) if state != State::Running => Verdict::Failed,
        (_, Some((verdict, _))) => *verdict,
        (None, None) if found.gap.is_none() => {
            return Judgement { verdict: Verdict::Ok, reasons: Vec::new(), failure: None };
        }
        _ => Verdict::Incomplete,
    };

    let mut reasons: Vec<String> = found.own_words().0.iter().cloned().collect();
    let stderr = if state == State::Completed { without_colours(&found.stderr_tail) } else { String::new() };
    let last_lines: Vec<&str> = stderr.lines().rev().filter(|line| !line.trim().is_empty()).collect();
    let failure = class(exit, found, &last_lines);
    if reasons.is_empty() {
        // Marked, since the last line may be mere noise.
        reasons.extend(last_lines.first().map(|line| format!("stderr ends: {}", excerpt(line, 500))));
    }
    reasons.extend(ending.map(|(_, reason)| reason).or(found.gap.clone().filter(|_| found.verdict.is_none())));
    if reasons.is_empty() {
        reasons.push("the stream reports a failure".into());
    }
    Judgement { verdict, reasons, failure: Some(failure) }
}

/// `stderr` is that stream's lines, from the last back.
fn class(exit: Exit<'_>, found: &Findings, stderr: &[&str]) -> Failure {
    let limit =
        (exit.state == State::TimedOut || (exit.limited && exit.state == State::Killed)).then_some(Failure::Limit);
    let by_wording = || {
        let own_words = found.own_words().0.iter().rev().map(String::as_str);
        // The stderr of a test run or a build may mention any status at all.
        let stderr = stderr.iter().copied().take(if found.has_recipe { TELLING_LINES } else { 0 });
        own_words.chain(stderr).find_map(by_common_wording)
    };
    let by_recipe = found.failure.or(limit).or(found.failure_by_words).or(found.likely_failure);
    by_recipe.or_else(by_wording).unwrap_or(Failure::Other)
}
