//! The order, the acceptance and the checks.

use super::document::{Document, row, span, table};
use crate::base::text::excerpt;
use crate::share::review::Review;
use crate::store::records::SealedRecord;
use crate::task::standing::Standing;
use crate::work::order::Order;

pub(super) fn quotation(document: &mut Document<'_>, text: &str) {
    // A secret may span lines, so the text is masked whole.
    let text = document.redactor.text(text);
    let lines = text.lines().map(|line| span(&excerpt(line, 1000))).filter(|line| !line.is_empty());
    // Two spaces end a line without ending the quotation.
    let lines: Vec<String> = lines.map(|line| format!("> {line}  ")).collect();
    document.block("", &lines, 5000, "line");
}

pub(crate) fn order(document: &mut Document<'_>, order: &Order) {
    document.paragraph("### Order");
    quotation(document, &order.goal);
    let delegates: Vec<String> = order.delegates.iter().map(|delegate| delegate.name.clone()).collect();
    let mut terms = Vec::new();
    if order.terms.read_only {
        terms.push("- Read-only: no file may change.".into());
    }
    for (name, values) in
        [("To be done by", &delegates), ("May change", &order.terms.scope), ("Must not change", &order.terms.protect)]
    {
        if !values.is_empty() {
            terms.push(format!("- {name}: {}", document.code(&values.join(", "), 400)));
        }
    }
    terms.extend(order.record.as_ref().map(|record| format!("- Ordered {}", sealed(document, record))));
    terms.extend(order.amendments.iter().map(|it| format!("- Amended: {}", document.code(&it.changes, 400))));
    terms.extend(order.warnings.iter().map(|warning| format!("- Warning: {}", document.code(warning, 400))));
    document.block("", &terms, 3000, "term");
}

fn sealed(document: &mut Document<'_>, record: &SealedRecord) -> String {
    let seal = document.code(&format!("{:.16}", record.seal), 16);
    format!("at {}, with the seal {seal}", document.code(&record.timestamp, 40))
}

pub(crate) fn acceptance(document: &mut Document<'_>, review: &Review<'_>) {
    let task = review.task;
    if let Some(fault) = &task.standing.order_fault {
        document.paragraph("### Order");
        let fault = document.code(fault, 400);
        return document.paragraph(format!("It cannot be trusted: {fault}"));
    }
    let Some(acceptance) = &task.standing.acceptance else { return };
    document.paragraph("### Acceptance");
    let when = acceptance.record.as_ref().map(|record| sealed(document, record)).unwrap_or_default();
    document.paragraph(match review.task.standing.outcome {
        _ if !acceptance.accepted => format!("**Rejected** {when}."),
        Standing::Accepted => format!("**Accepted** {when}."),
        _ => format!("**No longer holds.** The work passed {when}, and the table shows how it stood then."),
    });
    let (numbers, later) = (task.numbers(), &task.standing.later_calls);
    if !later.is_empty() {
        let later: Vec<String> = later.iter().map(|id| numbers[id.as_str()].to_string()).collect();
        document
            .paragraph(format!("These calls came after it, and were not judged: {}.", excerpt(&later.join(", "), 200)));
    }
    let (mut rows, mut remarks) = (Vec::new(), Vec::new());
    for criterion in &acceptance.criteria {
        let mark = criterion.ok.map_or("not judged", |ok| if ok { "ok" } else { "**FAILED**" });
        rows.push(row(&[document.cell(&criterion.label(), 20), mark.into(), document.cell(&criterion.summary, 240)]));
        // The summary is the first fault.
        remarks.extend(criterion.faults.iter().skip(1).map(|fault| format!("{}: {fault}", criterion.label())));
    }
    document.block(&table(&["Criterion", "Result", "Why"]), &rows, 4000, "row");
    if let Some(tests) = &acceptance.tests {
        document
            .paragraph(format!("Tests: {} passed, {} failed, {} skipped.", tests.passed, tests.failed, tests.skipped));
        remarks.extend(
            tests
                .lists()
                .map(|(label, ids)| format!("{label} ({}): {}", ids.len(), ids[..ids.len().min(10)].join(", "))),
        );
    }
    remarks.extend(acceptance.remedy.iter().map(|command| format!("to allow it: {command}")));
    let changed = task.standing.changed_files.iter().map(|path| format!("changed since: {path}"));
    let landing = acceptance.landing_remarks().into_iter().chain(changed);
    let warnings = acceptance.warnings.iter().map(|warning| format!("warning: {warning}"));
    document.list(&landing.chain(remarks).chain(warnings).collect::<Vec<_>>(), 3000, "remark");
}

/// The order's checks as `accept` ran them, and then those of the chains' steps.
pub(crate) fn checks(document: &mut Document<'_>, review: &Review<'_>) {
    let (task, numbers, mut rows) = (review.task, review.task.numbers(), Vec::new());
    let passed =
        if review.task.standing.outcome == Standing::Accepted { "passed" } else { "passed when it was judged" };
    for check in task.standing.acceptance.iter().flat_map(|acceptance| &acceptance.checks) {
        let result = match (&check.fault, &check.call) {
            (Some(fault), _) => format!("**FAILED** {}", document.cell(fault, 200)),
            (None, None) => "not run".into(),
            (None, Some(_)) => passed.into(),
        };
        let number = check.call.as_ref().and_then(|id| numbers.get(id.as_str()));
        rows.push(row(&[document.cell(&check.command, 120), result, number.map(usize::to_string).unwrap_or_default()]));
    }
    if rows.is_empty() {
        for check in task.standing.order.iter().flat_map(|order| &order.terms.checks) {
            rows.push(row(&[&document.cell(&check.command, 120), "not judged", ""]));
        }
    }
    for (number, atom) in (1_usize..).zip(&task.atoms) {
        if atom.judgement.as_ref().is_some_and(|judgement| judgement.check) {
            let result = super::verdict(document, review, atom);
            rows.push(row(&[document.cell(&atom.question, 120), result, number.to_string()]));
        }
    }
    if !rows.is_empty() {
        document.paragraph("### Checks");
        document.block(&table(&["Command", "Result", "Call"]), &rows, 3000, "check");
    }
}
