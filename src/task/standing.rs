//! Where a task stands with its order, as its views show it first.

use super::Task;
use super::reports::last_of_each;
use crate::base::text::{count, excerpt};
use crate::model::Verdict;
use crate::work::acceptance::Acceptance;

/// Its words are not yet masked or made printable.
pub(crate) struct OrderStatus {
    pub(crate) tone: Verdict,
    pub(crate) headline: String,
    pub(crate) remarks: Vec<String>,
}

impl Task {
    /// `None` if the task has no order.
    pub(crate) fn order_status(&self) -> Option<OrderStatus> {
        if let Some(fault) = &self.order_fault {
            let headline = "the order or an acceptance cannot be trusted".into();
            return Some(OrderStatus { tone: Verdict::Failed, headline, remarks: vec![fault.clone()] });
        }
        let mut remarks: Vec<String> = self.order.iter().map(|order| format!("goal: {}", order.goal)).collect();
        let Some(acceptance) = &self.acceptance else {
            let headline = "open order, not yet accepted".into();
            return self.order.is_some().then_some(OrderStatus { tone: Verdict::Incomplete, headline, remarks });
        };
        for criterion in &acceptance.criteria {
            let mark = criterion.ok.map_or("not judged", |ok| if ok { "ok" } else { "FAILED" });
            remarks.push(format!("{} {mark}: {}", criterion.name, criterion.summary));
        }
        remarks.extend(acceptance.applied_to.iter().map(|tree| format!("applied to {tree}")));
        remarks.extend(acceptance.branch.iter().map(|branch| format!("on the branch {branch}")));
        remarks.extend(acceptance.apply_error.iter().map(|error| format!("not applied: {error}")));
        let (mut tone, outcome) =
            if acceptance.accepted { (Verdict::Ok, "accepted") } else { (Verdict::Failed, "rejected") };
        let mut headline = outcome.to_owned();
        headline.extend(acceptance.record.iter().map(|record| format!(" by {}", record.id)));
        let gone = self.calls_gone_from(acceptance);
        if !gone.is_empty() {
            headline += &format!(", but it rests on {} that the task no longer has", count(gone.len(), "call"));
            tone = Verdict::Failed;
        }
        let later = &self.later_calls;
        if !later.is_empty() {
            let joint = if gone.is_empty() { "but" } else { "and" };
            headline += &format!(", {joint} {} came after it", count(later.len(), "call"));
            remarks.push(format!("not judged: {}", excerpt(&later.join(", "), 400)));
            tone = if tone == Verdict::Ok { Verdict::Incomplete } else { tone };
        }
        Some(OrderStatus { tone, headline, remarks })
    }

    /// The calls that passed work rests on, and whose logs were removed or cannot be read.
    fn calls_gone_from<'a>(&self, acceptance: &'a Acceptance) -> Vec<&'a str> {
        let numbers = self.numbers();
        acceptance.calls().into_iter().filter(|id| acceptance.accepted && !numbers.contains_key(id)).collect()
    }

    /// The first lines of the table and of the tree, after the headline. They are not yet made printable.
    pub(crate) fn opening_lines(&self) -> Vec<String> {
        let order = self.order_status().map(|status| (status.headline, status.remarks));
        let reports = last_of_each(&self.reports).into_iter().map(|report| (report.headline(), report.remarks()));
        let mut lines = Vec::new();
        for (headline, remarks) in order.into_iter().chain(reports) {
            lines.push(headline);
            lines.extend(remarks.iter().map(|remark| format!("    {remark}")));
        }
        lines
    }

    /// Whether no call, order or report has this task id.
    pub(crate) fn is_unknown(&self) -> bool {
        self.atoms.is_empty() && self.reports.is_empty() && self.order_status().is_none()
    }
}
