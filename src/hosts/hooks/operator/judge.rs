//! An operator's report as it is handed in, held against what that operator did. Nothing here runs or writes anything.
//!
//! A fault of the report always counts against it. A shortfall of the work counts only if the report hides it, so an
//! honest report of a failed job holds.

use std::collections::HashSet;

use crate::base::text::shell_quote;
use crate::model::{Result, State};
use crate::store::{Query, Store};
use crate::task::reports::ReportOutcome;
use crate::verify::ReportVerification;
use crate::work::accept::record::{false_claims, has_failed, is_prompt, left_out};
use crate::work::acceptance::{ABOUT_TESTS, Acceptance};
use crate::work::judge::{Fault, FaultKind};
use crate::work::order::stated::{Stated, stated_outcome};

/// All that the judgement rests on, beside the log folder.
pub(crate) struct Case<'a> {
    pub(crate) task: &'a str,
    pub(crate) cli: &'a str,
    /// As in an order's delegate.
    pub(crate) headless: &'a [String],
    pub(crate) idle: &'a [String],
    /// When the operator was given the task, in microseconds since the epoch.
    pub(crate) started: Option<i64>,
    pub(crate) text: &'a str,
    pub(crate) verified: &'a ReportVerification,
    /// The dry run of the task's order with this report, or why there could be none.
    pub(crate) dry_run: Option<Result<Acceptance>>,
}

/// The task's calls since the operator started, and those of other operators.
#[derive(Default)]
struct Effort {
    /// It prompted its CLI at all.
    prompted: bool,
    /// Whether each prompt that the report cites has failed, oldest first.
    cited_prompts: Vec<bool>,
    uncited_failures: Vec<Fault>,
    /// The prompts of other CLIs, which their own operators report.
    excused: HashSet<String>,
    /// Another CLI is still at work on the task, so the tree says nothing yet about this operator.
    is_shared: bool,
}

impl Effort {
    fn gather(store: &Store, case: &Case<'_>) -> Result<Self> {
        let cited: HashSet<&str> = case.verified.cited.iter().map(|call| call.id.as_str()).collect();
        let rows = store.select(&Query { task: Some(case.task), ..Query::default() })?;
        let mut effort = Self::default();
        for (row, call) in rows.iter().rev().filter_map(|row| Some((row, store.open_listed(&row.id)?))) {
            if row.element != case.cli && call.log.header.prompt.is_some() {
                effort.excused.insert(row.id.clone());
                effort.is_shared |= call.log.state == State::Running;
                continue;
            }
            if case.started.is_some_and(|started| row.started < started) {
                continue;
            }
            let (failed, is_cited) = (has_failed(&call)?, cited.contains(row.id.as_str()));
            if row.element == case.cli && is_prompt(&call.log.header, case.headless, case.idle) {
                effort.prompted = true;
                effort.cited_prompts.extend(is_cited.then_some(failed));
            }
            effort.uncited_failures.extend((failed && !is_cited).then(|| left_out(&row.id)));
        }
        Ok(effort)
    }
}

/// How the work falls short of its order.
#[derive(Default)]
struct Shortfalls {
    /// What was done, and must not have been.
    breaches: Vec<String>,
    /// What was not achieved.
    gaps: Vec<String>,
}

impl Shortfalls {
    fn gather(store: &Store, case: &Case<'_>, is_shared: bool) -> Self {
        let dry_run = match &case.dry_run {
            None => return Self::default(),
            Some(Err(error)) => return Self { breaches: vec![error.to_string()], gaps: Vec::new() },
            Some(Ok(dry_run)) => dry_run,
        };
        let words = |faults: Vec<&Fault>| faults.into_iter().map(Fault::to_string).collect();
        if is_shared {
            return Self { breaches: words(dry_run.faults("order").collect()), gaps: Vec::new() };
        }
        // The order's other delegates have operators of their own, whose turn may be still to come.
        let (mut gaps, others): (Vec<_>, Vec<_>) =
            dry_run.faults("delegates").partition(|it| it.subject.as_deref() == Some(case.cli));
        let (unchanged, strays): (Vec<_>, Vec<_>) =
            dry_run.faults("scope").partition(|it| it.kind == FaultKind::NothingChanged);
        // No check is run here, so `accept` must have run them on this very tree. The dry run finds an altered record.
        let judged = store.acceptances(case.task).unwrap_or_default().into_iter().rfind(|it| it.tree == dry_run.tree);
        let mut untested = Vec::new();
        if others.is_empty() {
            gaps.extend(unchanged);
            let has_checks = store.order_of(case.task).ok().flatten().is_some_and(|it| !it.terms.checks.is_empty());
            if has_checks && !judged.as_ref().is_some_and(|it| it.accepted) {
                let about_tests = judged.map(|mut it| {
                    it.criteria.retain(|criterion| ABOUT_TESTS.contains(&criterion.name.as_str()));
                    it.faults_for_an_agent()
                });
                untested = about_tests.filter(|faults| !faults.is_empty()).unwrap_or_else(|| {
                    vec![format!(
                        "no `{}` has passed on these files",
                        shell_quote(&["cli-gateway", "accept", case.task])
                    )]
                });
            }
        }
        Self {
            breaches: words(dry_run.faults("order").chain(dry_run.faults("authors")).chain(strays).collect()),
            gaps: [words(gaps), untested].concat(),
        }
    }
}

/// The outcome, with its reasons. It is `SentBack` for every report that does not hold.
pub(crate) fn judge(store: &Store, case: &Case<'_>) -> Result<(ReportOutcome, Vec<String>)> {
    let (cli, stated) = (case.cli, stated_outcome(case.text));
    let effort = Effort::gather(store, case)?;
    let Shortfalls { breaches, gaps } = Shortfalls::gather(store, case, effort.is_shared);
    if says_not_started(case.text, case.verified) && !effort.prompted && breaches.is_empty() {
        return Ok((ReportOutcome::NotStarted, Vec::new()));
    }
    let mut faults = match &case.dry_run {
        // It knows which failed calls were `accept`'s own. Without a sound order it has not read the report.
        Some(Ok(dry_run)) if dry_run.order.is_some() => dry_run.faults("report").cloned().collect(),
        _ => [false_claims(case.verified), effort.uncited_failures].concat(),
    };
    faults.retain(|it| {
        it.kind != FaultKind::CallLeftOut || !it.subject.as_ref().is_some_and(|id| effort.excused.contains(id))
    });
    let mut reasons: Vec<String> = faults.into_iter().map(|fault| fault.message).collect();
    if effort.cited_prompts.is_empty() {
        reasons.push(format!(
            "it cites no call that prompted {cli} in the task `{}` since the operator started; the logs are in {}",
            case.task,
            store.dir.display()
        ));
    }
    let cli_failed = !effort.cited_prompts.is_empty() && effort.cited_prompts.iter().all(|&failed| failed);
    let mut shortfalls: Vec<String> = cli_failed.then(|| format!("no call of {cli} ended ok")).into_iter().collect();
    // The receipts of a CLI that only failed say as much, unless the report contradicts them.
    let is_admitted = matches!(stated, Some(Stated::Failed | Stated::Blocked))
        || (cli_failed && stated.is_none() && breaches.is_empty());
    shortfalls.extend(breaches.into_iter().chain(gaps));
    Ok(match (reasons.is_empty(), is_admitted) {
        (true, true) => (ReportOutcome::WorkFailed, shortfalls),
        (true, false) if shortfalls.is_empty() => (ReportOutcome::Held, Vec::new()),
        (false, true) => (ReportOutcome::SentBack, reasons),
        (_, false) => (ReportOutcome::SentBack, [reasons, shortfalls].concat()),
    })
}

/// Whether the report only hands the work back, as with a question, and claims no call.
pub(crate) fn says_not_started(text: &str, verified: &ReportVerification) -> bool {
    stated_outcome(text) == Some(Stated::NotStarted) && verified.receipts == 0
}
