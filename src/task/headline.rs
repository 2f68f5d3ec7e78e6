//! A task's standing in words. They are not yet masked or made printable.

use super::Task;
use super::reports::last_of_each;
use super::standing::Standing;
use crate::base::text::{count, excerpt};

impl Task {
    /// The standing's own word, and why it is not what the acceptance says.
    pub(crate) fn outcome_in_words(&self) -> String {
        let found = &self.standing;
        let why = match found.outcome {
            Standing::Open => "the order is not yet accepted".into(),
            Standing::Untrusted if found.order_fault.is_some() => "the order or an acceptance cannot be trusted".into(),
            Standing::Untrusted => "a log is missing or altered".into(),
            Standing::Unverified => "an operator's report did not hold".into(),
            Standing::Stale if found.later_calls.is_empty() => {
                "the work passed, but the tree no longer holds it".into()
            }
            Standing::Stale => format!("the work passed, but {} came after it", count(found.later_calls.len(), "call")),
            outcome => return outcome.to_string(),
        };
        format!("{}: {why}", found.outcome)
    }

    /// Where the work went, and what has happened since it was judged.
    pub(crate) fn outcome_remarks(&self) -> Vec<String> {
        let found = &self.standing;
        let mut remarks: Vec<String> = found.order_fault.iter().cloned().collect();
        remarks.extend(found.blocked.iter().map(|answer| format!("the agent says: {}", excerpt(answer, 1000))));
        remarks.extend(found.acceptance.iter().flat_map(|acceptance| acceptance.landing_remarks()));
        for (label, names) in [("not judged", &found.later_calls), ("changed since", &found.changed_files)] {
            remarks.extend((!names.is_empty()).then(|| format!("{label}: {}", excerpt(&names.join(", "), 400))));
        }
        remarks
    }

    /// The first lines of the table and of the tree, after the headline.
    pub(crate) fn opening_lines(&self) -> Vec<String> {
        let found = &self.standing;
        let mut remarks: Vec<String> = found.order.iter().map(|order| format!("goal: {}", order.goal)).collect();
        for criterion in found.acceptance.iter().flat_map(|acceptance| &acceptance.criteria) {
            let mark = criterion.ok.map_or("not judged", |ok| if ok { "ok" } else { "FAILED" });
            remarks.push(format!("{} {mark}: {}", criterion.label(), criterion.summary));
        }
        remarks.extend(self.outcome_remarks());
        let own = (!self.is_unknown()).then(|| (format!("outcome: {}", self.outcome_in_words()), remarks));
        let reports = last_of_each(&found.reports).into_iter().map(|report| (report.headline(), report.remarks()));
        let mut lines = Vec::new();
        for (headline, remarks) in own.into_iter().chain(reports) {
            lines.push(headline);
            lines.extend(remarks.iter().map(|remark| format!("    {remark}")));
        }
        lines
    }

    /// Whether no call, order or report has this task id.
    pub(crate) fn is_unknown(&self) -> bool {
        let found = &self.standing;
        self.atoms.is_empty() && found.reports.is_empty() && !found.has_order() && found.damage.is_empty()
    }
}
