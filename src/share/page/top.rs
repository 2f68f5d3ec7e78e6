//! The top of the page: what was ordered, how it was judged, what changed, what it cost, and the list of calls.

use serde::Serialize;

use super::diagram::{Diagram, MOST_CALLS};
use super::diff::DiffView;
use super::doubts::{Doubts, listed};
use super::heading::Heading;
use super::order::OrderView;
use super::room::Room;
use crate::base::text::count;
use crate::base::units::{show_ms, show_size};
use crate::model::{Context, Result, Verdict};
use crate::share::changes;
use crate::share::mask::Redactor;
use crate::share::review::Review;
use crate::task::Task;
use crate::task::reports::last_of_each;

/// How many changed files the first screen names.
const NAMED: usize = 5;

#[derive(Serialize)]
pub(crate) struct TopView<'a> {
    title: String,
    doubts: Doubts,
    order: Option<OrderView>,
    net_change: Option<DiffView>,
    first_files: Vec<String>,
    /// The files that the acceptance found changed by no delegate and no check.
    stray_files: Option<String>,
    cost: String,
    tokens: String,
    /// The calls and the time that they took.
    effort: String,
    /// How many calls did not end well, in words.
    failed: Option<String>,
    reports: Vec<RunView>,
    runs: Vec<RunView>,
    is_masked: bool,
    calls: &'a [Heading],
    diagram: Option<Diagram>,
    /// What is left out because the task has so many calls.
    crowded: Option<String>,
}

#[derive(Serialize)]
struct RunView {
    tone: Verdict,
    headline: String,
    remarks: Vec<String>,
}

impl<'a> TopView<'a> {
    pub(crate) fn new(review: &Review<'_>, calls: &'a [Heading], redactor: &mut Redactor) -> Result<Self> {
        let task = review.task;
        let net = review.store.net_change(task)?;
        let net_change = net.is_recorded().then(|| DiffView::of_task(&net, redactor)).transpose();
        let first_files = changes::file_lines(&net.changed_files(), NAMED);
        let mut runs = Vec::new();
        for run in &task.runs {
            let remarks = run.remarks().iter().map(|remark| redactor.text(remark)).collect();
            runs.push(RunView { tone: run.tone(), headline: redactor.text(&task.run_headline(run)), remarks });
        }
        let mut reports = Vec::new();
        for report in last_of_each(&task.standing.reports) {
            let remarks = report.remarks().iter().map(|remark| redactor.text(remark)).collect();
            reports.push(RunView { tone: report.tone(), headline: redactor.text(&report.headline()), remarks });
        }
        let mut effort = count(calls.len(), "call");
        if !calls.is_empty() {
            effort += &format!(" in {}: {}", show_ms(task.span_ms()), redactor.text(&task.formula));
        }
        let is_crowded = calls.len() > MOST_CALLS;
        Ok(Self {
            title: redactor.text(&task.id),
            doubts: Doubts::new(review, calls, redactor),
            order: OrderView::new(task, calls, redactor),
            net_change: net_change.doing(|| "read the task's changes".into())?,
            first_files: first_files.iter().map(|line| redactor.text(line)).collect(),
            stray_files: stray_files(task).map(|files| redactor.text(&files)),
            cost: if task.spend.is_nothing() {
                "No agent's usage is on the record".into()
            } else {
                task.spend.long_cost()
            },
            tokens: if task.spend.is_nothing() { String::new() } else { task.spend.tokens() },
            effort,
            failed: (task.spend.failed > 0).then(|| format!("{} of {}", task.spend.failed, count(calls.len(), "call"))),
            reports,
            runs,
            is_masked: redactor.is_on(),
            calls,
            diagram: if is_crowded { None } else { Diagram::new(task, calls) },
            crowded: is_crowded.then(|| crowded(calls.len())),
        })
    }
}

fn stray_files(task: &Task) -> Option<String> {
    let files = task.standing.acceptance.iter().flat_map(|acceptance| &acceptance.files);
    let strays = files.filter(|file| file.status.is_some() && file.authors.is_empty() && file.by_product.is_none());
    let paths: Vec<String> = strays.map(|file| file.path.clone()).collect();
    (!paths.is_empty()).then(|| listed(&paths))
}

fn crowded(calls: usize) -> String {
    let Room { text, items } = Room::among(calls);
    format!(
        "With {calls} calls, the page has no graph, and shows of each call at most {} of a text, {items} tool calls \
         and {items} changed files.",
        show_size(text as u64)
    )
}
