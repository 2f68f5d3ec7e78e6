//! What the page shows of the order, and of how the work was judged against it.

use serde::Serialize;

use super::call::Fact;
use super::heading::Heading;
use crate::model::Verdict;
use crate::share::clip::first_words;
use crate::share::mask::Redactor;
use crate::task::Task;
use crate::work::acceptance::Criterion;
use crate::work::checks::CheckRun;
use crate::work::order::Order;

/// How many of a criterion's faults are shown.
const FAULTS: usize = 5;

#[derive(Serialize)]
pub(crate) struct OrderView {
    tone: Verdict,
    outcome: String,
    remarks: Vec<String>,
    goal: String,
    /// Empty if the order cannot be trusted.
    terms: Vec<Fact>,
    warnings: Vec<String>,
    checks: Vec<Mark>,
    criteria: Vec<Mark>,
}

/// A check or a criterion, and how it went.
#[derive(Serialize)]
struct Mark {
    /// Its class in the style sheet.
    tone: &'static str,
    label: &'static str,
    name: String,
    words: String,
    /// The number of the call that ran it.
    call: Option<usize>,
}

impl OrderView {
    /// `None` if the task has no order.
    pub(crate) fn new(task: &Task, calls: &[Heading], redactor: &mut Redactor) -> Option<Self> {
        let outcome = redactor.text(&task.standing.has_order().then(|| task.outcome_in_words())?);
        let (order, acceptance) = (task.standing.order.as_ref(), task.standing.acceptance.as_ref());
        let criteria = acceptance.map_or(&[][..], |acceptance| &acceptance.criteria);
        let failed = criteria.iter().filter(|criterion| criterion.ok == Some(false));
        let mut remarks: Vec<String> = failed
            .map(|it| format!("{}: {}", it.label(), first_words(&numbered(task, &it.summary), redactor)))
            .collect();
        remarks.extend(task.outcome_remarks().iter().map(|it| redactor.text(&numbered(task, it))));
        let record = acceptance.and_then(|acceptance| acceptance.record.as_ref());
        let mut terms = order.map(|order| terms(order, redactor)).unwrap_or_default();
        terms.extend(record.map(|record| Fact { name: "judged in", value: redactor.text(&record.id) }));
        let warnings = acceptance.map(|it| &it.warnings).or(order.map(|it| &it.warnings));
        Some(Self {
            tone: task.standing.outcome.tone(),
            outcome,
            remarks,
            goal: order.map(|order| redactor.text(&order.goal)).unwrap_or_default(),
            terms,
            warnings: warnings.into_iter().flatten().map(|it| redactor.text(&numbered(task, it))).collect(),
            checks: checks(task, calls, redactor),
            criteria: criteria.iter().map(|criterion| Mark::of_criterion(task, criterion, redactor)).collect(),
        })
    }
}

/// Names each call as the page does, by its number and not by its id.
fn numbered(task: &Task, text: &str) -> String {
    let mut text = text.to_owned();
    for (number, atom) in (1..).zip(&task.atoms) {
        if text.contains(&atom.result.id) {
            text = text.replace(&atom.result.id, &format!("call {number}"));
        }
    }
    text
}

fn terms(order: &Order, redactor: &mut Redactor) -> Vec<Fact> {
    let list = |items: &[String], if_none: &str| if items.is_empty() { if_none.to_owned() } else { items.join(", ") };
    let delegates: Vec<String> = order.delegates.iter().map(|delegate| delegate.name.clone()).collect();
    let scope = if order.terms.read_only { "no file".into() } else { list(&order.terms.scope, "any file") };
    let mut terms = vec![("done by", list(&delegates, "any call of the task")), ("may change", scope)];
    if !order.terms.protect.is_empty() {
        terms.push(("protected", order.terms.protect.join(", ")));
    }
    terms.extend(order.amendments.iter().map(|amendment| ("amended", amendment.changes.clone())));
    terms.extend(order.record.as_ref().map(|record| ("order's seal", record.seal.chars().take(16).collect())));
    terms.into_iter().map(|(name, value)| Fact { name, value: redactor.text(&value) }).collect()
}

/// The checks as the acceptance ran them, or else as they were ordered.
fn checks(task: &Task, calls: &[Heading], redactor: &mut Redactor) -> Vec<Mark> {
    let mut runs = task.standing.acceptance.as_ref().map(|acceptance| acceptance.checks.clone()).unwrap_or_default();
    if runs.is_empty() {
        let ordered = task.standing.order.iter().flat_map(|order| &order.terms.checks);
        runs.extend(ordered.map(|check| CheckRun { command: check.command.clone(), ..CheckRun::default() }));
    }
    let (numbers, mut marks) = (task.numbers(), Vec::new());
    for run in &runs {
        let call = run.call.as_deref().and_then(|id| numbers.get(id).copied());
        // The criterion `checks` says why one failed.
        let (tone, label, words) = match (&run.call, &run.fault) {
            (None, _) => ("unjudged", "not run", ""),
            (_, Some(_)) => ("failed", "failed", ""),
            _ if call.is_none() => ("incomplete", "no log", "It passed, but its log is missing now."),
            _ if call.is_some_and(|number| calls[number - 1].is_altered) => ("failed", "altered", ""),
            _ => ("ok", "passed", ""),
        };
        marks.push(Mark { tone, label, name: redactor.text(&run.command), words: words.into(), call });
    }
    marks
}

impl Mark {
    fn of_criterion(task: &Task, criterion: &Criterion, redactor: &mut Redactor) -> Self {
        let (tone, label) = match criterion.ok {
            Some(true) => ("ok", "ok"),
            Some(false) => ("failed", "failed"),
            None => ("unjudged", "not judged"),
        };
        // The summary is the first fault.
        let mut words = vec![criterion.summary.clone()];
        words.extend(criterion.faults.iter().take(FAULTS).skip(1).map(ToString::to_string));
        if criterion.faults.len() > FAULTS {
            words.push(format!("and {} more", criterion.faults.len() - FAULTS));
        }
        Self {
            tone,
            label,
            name: redactor.text(&criterion.label()),
            words: redactor.text(&numbered(task, &words.join("\n"))),
            call: None,
        }
    }
}
