//! One line on a call, which stands in the list of calls and above the call itself.

use serde::Serialize;

use crate::base::units::show_ms;
use crate::log::call_label;
use crate::model::Verdict;
use crate::share::clip::first_words;
use crate::share::mask::Redactor;
use crate::share::review::Review;
use crate::task::{Atom, Task};

#[derive(Serialize)]
pub(crate) struct Heading {
    pub(crate) number: usize,
    /// Its part in the task, such as `step` or `try 2`.
    pub(crate) kind: String,
    /// It is the check of a step's gate.
    is_check: bool,
    is_orders_check: bool,
    pub(crate) step: Option<String>,
    pub(crate) element: String,
    /// The number of the call that it was made inside.
    inside: Option<usize>,
    pub(crate) tone: Verdict,
    pub(crate) label: String,
    /// The call ended well, and its step's gate refused it.
    failed_gate: bool,
    /// The start of its prompt or command line.
    about: String,
    /// Its bar in the timeline, in percentages of the task's time.
    left: String,
    width: String,
    took: String,
    cost: String,
    /// Why its log cannot be vouched for.
    pub(crate) damage: Option<String>,
    /// Its log was sealed, and is no longer as it was.
    pub(crate) is_altered: bool,
    pub(crate) is_played_back: bool,
}

pub(crate) fn of_task(review: &Review<'_>, redactor: &mut Redactor) -> Vec<Heading> {
    let task = review.task;
    let (span_ms, numbers, mut headings) = (task.span_ms().max(1), task.numbers(), Vec::new());
    for (number, atom) in (1..).zip(&task.atoms) {
        let mut heading = Heading::new(task, atom, number, span_ms, redactor);
        heading.inside = atom.result.parent.as_deref().and_then(|parent| numbers.get(parent).copied());
        heading.is_altered = review.is_altered(atom);
        heading.damage = review.fault(atom).map(|fault| redactor.text(fault));
        if heading.is_altered {
            (heading.tone, heading.label) = (Verdict::Failed, "altered".into());
        } else if heading.tone == Verdict::Ok && (heading.is_played_back || heading.damage.is_some()) {
            heading.tone = Verdict::Incomplete;
            heading.label += if heading.damage.is_some() { " (unsealed)" } else { "" };
        }
        headings.push(heading);
    }
    headings
}

impl Heading {
    fn new(task: &Task, atom: &Atom, number: usize, span_ms: u64, redactor: &mut Redactor) -> Self {
        let (result, judgement) = (&atom.result, atom.judgement.as_ref());
        let mut orders_checks = task.standing.acceptance.iter().flat_map(|acceptance| &acceptance.checks);
        let is_orders_check = orders_checks.any(|check| check.call.as_ref() == Some(&result.id));
        let is_check = judgement.is_some_and(|judgement| judgement.check);
        let kind = match judgement.and_then(|judgement| judgement.attempt) {
            Some(attempt) if is_check => format!("check of try {attempt}"),
            Some(attempt) => format!("try {attempt}"),
            None if is_check => "check".into(),
            None if is_orders_check => "order's check".into(),
            None if judgement.is_some() => "step".into(),
            None => "call".into(),
        };
        let share = |ms: u64| ms as f64 * 100.0 / span_ms as f64;
        Self {
            number,
            kind,
            is_check,
            is_orders_check,
            step: judgement.map(|judgement| redactor.text(&call_label(&judgement.step, judgement.item, None, false))),
            element: redactor.text(&result.element),
            inside: None,
            tone: atom.status().tone(),
            label: redactor.text(&atom.status().label()),
            failed_gate: result.verdict == Verdict::Ok && judgement.is_some_and(|judgement| judgement.failed()),
            about: first_words(&atom.question, redactor),
            left: format!("{:.2}", share(task.offset_ms(atom)).min(97.0)),
            width: format!("{:.2}", share(result.duration_ms.unwrap_or(0))),
            took: result.duration_ms.map_or(result.state.to_string(), show_ms),
            cost: if atom.spend.is_nothing() { String::new() } else { atom.spend.short_cost() },
            damage: None,
            is_altered: false,
            is_played_back: result.playback.is_some(),
        }
    }
}
