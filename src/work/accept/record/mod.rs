//! A task's work, held against its order. Nothing here runs or writes anything.

mod authors;
mod calls;
mod cautions;
mod files;
mod patches;
mod report;

use std::collections::BTreeSet;
use std::path::Path;

use calls::Calls;
pub(crate) use calls::{has_failed, is_prompt};
pub(crate) use report::{Report, failures_left_out, false_claims, left_out};

use crate::base::text::count;
use crate::model::Result;
use crate::store::Store;
use crate::verify::call::SHORTEST_SEAL;
use crate::work::acceptance::{Acceptance, CheckRun, Criterion};
use crate::work::judge::{Fault, FaultKind};
use crate::work::order::{Order, SealedRecord};
use crate::workspace::trees::Work;
use crate::workspace::{TreePath, TreeState};

/// All that a judgement rests on, beside the log folder.
pub(crate) struct Case<'a> {
    pub(crate) order: &'a Order,
    pub(crate) record: &'a SealedRecord,
    /// Whether the caller gave a seal, which the order was found to have.
    pub(crate) seal_was_given: bool,
    pub(crate) at_order: &'a TreeState,
    /// The tree as `accept` found it.
    pub(crate) before_checks: &'a TreeState,
    pub(crate) now: &'a TreeState,
    /// The tree at the order and now, with no conversion of line ends.
    pub(crate) bytes: &'a Work,
    /// `None` in a dry run.
    pub(crate) checks: Option<&'a [CheckRun]>,
    pub(crate) report: Option<&'a Report>,
    /// The ids of the calls that `accept` runs inside.
    pub(crate) inside: &'a [String],
}

impl Case<'_> {
    fn root(&self) -> &Path {
        Path::new(&self.order.root)
    }
}

pub(crate) struct Judged {
    pub(crate) acceptance: Acceptance,
    /// The changed files that are no part of the work.
    pub(crate) by_products: BTreeSet<TreePath>,
}

pub(crate) fn judge(store: &Store, case: &Case<'_>) -> Result<Judged> {
    let calls = Calls::gather(store, case)?;
    let files = files::judge(store, case, &calls)?;
    let reported = report::judge(store, case, &calls, &files.work)?;
    let cautions = cautions::about(case, &files.work)?;
    let intact = match case.seal_was_given {
        true => "it is intact, and has the seal that was kept",
        false => "it is intact; no seal was given to compare",
    };
    let criteria = vec![
        Criterion::judged("order", intact, calls.damage.clone()),
        calls.judge_delegates(case.order),
        files.authors,
        files.scope,
        judge_checks(case),
        reported.criterion,
    ];
    let mut acceptance = Acceptance {
        task: case.order.task.clone(),
        dry_run: case.checks.is_none(),
        order: Some(case.record.id.clone()),
        criteria,
        files: files.listed,
        checks: case.checks.unwrap_or_default().to_vec(),
        unreported_files: reported.unreported,
        unchanged_files: reported.unchanged,
        warnings: [calls.warnings, files.warnings, cautions].concat(),
        tree: Some(case.now.name()),
        ..Acceptance::default()
    };
    acceptance.accepted = !acceptance.dry_run && !acceptance.rejected();
    Ok(Judged { acceptance, by_products: files.by_products })
}

fn judge_checks(case: &Case<'_>) -> Criterion {
    let Some(runs) = case.checks else { return Criterion::not_judged("checks", "a dry run runs none") };
    // Where the checks ran twice, only the second round saw the tree as it is.
    let runs = &runs[runs.len().saturating_sub(case.order.checks.len())..];
    let faults = runs.iter().filter_map(|run| {
        Some(
            Fault::new(FaultKind::CheckFailed, format!("`{}` {}", run.command, run.fault.as_ref()?))
                .with_subject(&run.command),
        )
    });
    let holds =
        if runs.is_empty() { "the order has none".into() } else { count(runs.len(), "check") + " passed just now" };
    Criterion::judged("checks", holds, faults.collect())
}

/// Why the order is not the one whose seal was kept.
pub(crate) fn seal_fault(record: &SealedRecord, kept: &str) -> Option<String> {
    if kept.len() < SHORTEST_SEAL {
        return Some(format!("a seal needs at least {SHORTEST_SEAL} hex digits"));
    }
    (!record.seal.starts_with(&kept.to_lowercase())).then(|| format!("its seal is {:.16}, and not {kept}", record.seal))
}

/// The rejection of a task whose order cannot be trusted, so that nothing is held against it.
pub(crate) fn without_order(task: &str, fault: String, dry_run: bool) -> Acceptance {
    let rest = ["delegates", "authors", "scope", "checks", "report"];
    let mut criteria = vec![Criterion::judged("order", "", vec![Fault::new(FaultKind::OrderUntrusted, fault)])];
    criteria.extend(rest.map(|name| Criterion::not_judged(name, "the order cannot be used")));
    Acceptance { task: task.into(), dry_run, criteria, ..Acceptance::default() }
}
