//! Judging a call by its ending and its stream together.

use super::Findings;
use crate::base::text::{excerpt, without_colours};
use crate::model::{State, Verdict};
use crate::spec::recipe::BadVerdict;

/// `error` is the gateway's account of a call that did not complete.
pub(crate) fn judge(
    state: State,
    exit_code: Option<i32>,
    error: Option<&str>,
    stream: Option<&Findings>,
    stderr: &str,
) -> (Verdict, Vec<String>) {
    let nothing = Findings::default();
    let found = stream.unwrap_or(&nothing);
    let ending = match (state, exit_code) {
        (State::Completed, Some(0)) => None,
        (State::Completed, code) => Some((Verdict::Failed, format!("exit code {}", code.unwrap_or(-1)))),
        (State::Running, _) => Some((Verdict::Incomplete, "the call is still running".into())),
        (State::Lost, _) => Some((Verdict::Incomplete, "the gateway stopped before it could finish the log".into())),
        (State::TimedOut | State::Cancelled, _) => Some((Verdict::Incomplete, error.unwrap_or(state.into()).into())),
        _ => Some((Verdict::Failed, error.unwrap_or(state.into()).into())),
    };
    let gap = match (found.unanswered, found.unclosed) {
        (true, _) => Some("the CLI gave no answer"),
        (false, true) => Some("the stream ended without its closing line"),
        (false, false) => None,
    };
    let verdict = match (found.verdict, &ending) {
        (Some(BadVerdict::Failed), _) if state != State::Running => Verdict::Failed,
        (_, Some((verdict, _))) => *verdict,
        (None, None) if gap.is_none() => return (Verdict::Ok, Vec::new()),
        _ => Verdict::Incomplete,
    };

    let own_words = if found.reasons.0.is_empty() { &found.hints } else { &found.reasons };
    let mut reasons: Vec<String> = own_words.0.iter().cloned().collect();
    if reasons.is_empty() && state == State::Completed && stream.is_some() {
        let stderr = without_colours(stderr);
        // Marked, since the last line may be mere noise.
        let last = stderr.lines().rfind(|line| !line.trim().is_empty());
        reasons.extend(last.map(|line| format!("stderr ends: {}", excerpt(line, 500))));
    }
    reasons.extend(ending.map(|(_, reason)| reason).or(gap.filter(|_| found.verdict.is_none()).map(Into::into)));
    if reasons.is_empty() {
        reasons.push("the stream reports a failure".into());
    }
    (verdict, reasons)
}
