//! The words in which every view says how a call or a run went. None is yet masked or made printable.

use crate::call::{GatewayResult, Summary, playback_remark};
use crate::model::{Failure, Trial, Verdict};
use crate::store::judgements::{ChainRun, Judgement};

/// A call's verdict and its step's judgement, taken together.
#[derive(Clone, Copy)]
pub(crate) struct CallStatus<'a> {
    element: &'a str,
    verdict: Verdict,
    reasons: &'a [String],
    failure: Option<Failure>,
    playback: Option<&'a str>,
    warnings: &'a [String],
    judgement: Option<&'a Judgement>,
    /// It is a check that ran on the old code.
    may_fail: bool,
}

impl<'a> CallStatus<'a> {
    pub(crate) fn of_result(result: &'a GatewayResult, judgement: Option<&'a Judgement>) -> Self {
        let GatewayResult { element, verdict, reasons, failure, playback, warnings, .. } = result;
        Self {
            element,
            verdict: *verdict,
            reasons,
            failure: *failure,
            playback: playback.as_deref(),
            warnings,
            judgement,
            may_fail: result.trial.is_some_and(Trial::is_on_old_code),
        }
    }

    pub(crate) fn of_summary(element: &'a str, summary: &'a Summary, judgement: Option<&'a Judgement>) -> Self {
        let Summary { verdict, reasons, failure, playback, warnings, .. } = summary;
        Self {
            element,
            verdict: *verdict,
            reasons,
            failure: *failure,
            playback: playback.as_deref(),
            warnings,
            judgement,
            may_fail: false,
        }
    }

    /// The worse of the two, for a colour.
    pub(crate) fn tone(self) -> Verdict {
        match self.judgement {
            _ if self.may_fail => Verdict::Ok,
            _ if self.verdict != Verdict::Ok => self.verdict,
            Some(judgement) if judgement.failed() => Verdict::Failed,
            Some(judgement) if !judgement.passed() => Verdict::Incomplete,
            _ => Verdict::Ok,
        }
    }

    /// It is `ok` only if both are, and the CLI really ran.
    pub(crate) fn label(self) -> String {
        let mark = if self.playback.is_some() { " (playback)" } else { "" };
        self.ending() + mark
    }

    fn ending(self) -> String {
        let verdict = self.verdict;
        match self.judgement {
            Some(judgement) if verdict == Verdict::Ok && judgement.failed() => "failed gate".into(),
            Some(judgement) if verdict == Verdict::Ok && !judgement.passed() => judgement.status.clone(),
            Some(judgement) if verdict != Verdict::Ok && judgement.passed() => format!("{verdict} (expected)"),
            _ if verdict != Verdict::Ok && self.may_fail => format!("{verdict} (old code)"),
            _ => verdict.to_string(),
        }
    }

    /// Why it is not `ok`, and then its warnings.
    pub(crate) fn remarks(self) -> Vec<String> {
        let mut remarks = self.reasons.to_vec();
        remarks.extend(self.remarks_beyond_reasons());
        remarks
    }

    /// For a view that shows the call's own reasons elsewhere.
    pub(crate) fn remarks_beyond_reasons(self) -> Vec<String> {
        // `other` says no more than the verdict does.
        let class = self.failure.filter(|class| *class != Failure::Other);
        let mut remarks: Vec<String> = class.iter().map(|class| format!("failure: {class}")).collect();
        remarks.extend(self.playback.map(|playback| playback_remark(playback, self.element)));
        if let Some(judgement) = self.judgement {
            let own = judgement.reasons.iter().filter(|reason| !self.reasons.contains(reason));
            remarks.extend(own.map(|reason| format!("gate: {reason}")));
            if judgement.failed() && judgement.allow_failure {
                remarks.push("the chain allows this step to fail".into());
            }
            if judgement.is_unjudged() && self.verdict == Verdict::Ok {
                remarks.push("no record says whether this step passed its gate".into());
            }
        }
        remarks.extend(self.warnings.iter().map(|warning| format!("warning: {warning}")));
        remarks
    }
}

impl ChainRun {
    pub(crate) fn tone(&self) -> Verdict {
        match self.outcome.as_deref() {
            Some("ok") => Verdict::Ok,
            Some("failed") => Verdict::Failed,
            _ => Verdict::Incomplete,
        }
    }

    pub(crate) fn headline(&self, is_live: bool) -> String {
        let outcome = match (&self.outcome, &self.error) {
            (None, _) if is_live => "no outcome yet: it is still running".into(),
            (None, _) => "no outcome is on the record".into(),
            (Some(outcome), None) => outcome.clone(),
            (Some(outcome), Some(error)) => format!("{outcome}: {error}"),
        };
        format!("chain run {}: {outcome}", self.run)
    }

    /// A line for each step that did not simply run and pass.
    pub(crate) fn remarks(&self) -> Vec<String> {
        self.judgements
            .iter()
            .filter(|judgement| judgement.status != "ok")
            // A step that was reused is named once, and not with each of its calls.
            .filter(|judgement| {
                !judgement.passed() || (judgement.item.is_none() && judgement.attempt.is_none() && !judgement.check)
            })
            .map(Judgement::describe)
            .chain(self.warnings.iter().map(|warning| format!("warning: {warning}")))
            .collect()
    }
}

impl Judgement {
    pub(crate) fn describe(&self) -> String {
        let allowed = if self.failed() && self.allow_failure { " (allowed)" } else { "" };
        let colon = if self.reasons.is_empty() { "" } else { ": " };
        let label = crate::log::call_label(&self.step, self.item, self.attempt, self.check);
        format!("{label}: {}{allowed}{colon}{}", self.status, self.reasons.join("; "))
    }
}
