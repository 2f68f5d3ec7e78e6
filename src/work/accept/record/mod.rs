//! A task's work, held against its order. Nothing here runs or writes anything.

mod authors;
mod calls;
mod files;
mod patches;
mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use calls::Calls;
pub(crate) use calls::{has_failed, is_prompt};
pub(crate) use report::{Report, failures_left_out, false_claims, left_out};

use crate::model::Result;
use crate::store::Store;
use crate::verify::call::SHORTEST_SEAL;
use crate::work::acceptance::{ABOUT_TESTS, Acceptance, Criterion};
use crate::work::judge::{Fault, FaultKind};
use crate::work::order::Order;
use crate::workspace::trees::Work;
use crate::workspace::{Content, TreePath, TreeState};

/// All that a judgement rests on, beside the log folder and the checks.
#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    pub(crate) order: &'a Order,
    pub(crate) order_id: &'a str,
    /// Whether the caller gave a seal, which the order was found to have.
    pub(crate) seal_was_given: bool,
    pub(crate) at_order: &'a TreeState,
    /// What a call would have taken some of those files for.
    pub(crate) indexed: &'a BTreeMap<TreePath, Content>,
    pub(crate) now: &'a TreeState,
    /// The tree at the order and now, with no conversion of line ends.
    pub(crate) bytes: &'a Work,
    /// The files that the checks make by themselves.
    pub(crate) leftovers: &'a BTreeSet<TreePath>,
    /// The ignored files that have changed.
    pub(crate) untracked: &'a [TreePath],
    pub(crate) report: Option<&'a Report>,
    /// The ids of the calls that `accept` runs inside.
    pub(crate) inside: &'a [&'a str],
}

impl Case<'_> {
    fn root(&self) -> &Path {
        Path::new(&self.order.root)
    }
}

pub(crate) struct Judged {
    /// It has the criteria `order`, `delegates` and `authors`.
    pub(crate) acceptance: Acceptance,
    pub(crate) scope: Vec<Fault>,
    pub(crate) report: Criterion,
    /// The changed files that are no part of the work.
    pub(crate) by_products: BTreeSet<TreePath>,
}

pub(crate) fn judge(store: &Store, case: &Case<'_>) -> Result<Judged> {
    let calls = Calls::gather(store, case)?;
    let files = files::judge(store, case, &calls)?;
    let reported = report::judge(store, case, &calls, &files.work)?;
    let amendments: Vec<String> = case.order.amendments.iter().map(|it| it.changes.clone()).collect();
    let intact = match case.seal_was_given {
        true => "it is intact, and has the seal that was kept",
        false => "it is intact; no seal was given to compare",
    };
    let amended =
        if amendments.is_empty() { String::new() } else { format!("; it was amended: {}", amendments.join(" ")) };
    let order = Criterion::judged("order", format!("{intact}{amended}"), calls.damage.clone());
    let acceptance = Acceptance {
        task: case.order.task.clone(),
        order: Some(case.order_id.into()),
        root: Some(case.order.root.clone()),
        amendments,
        criteria: vec![order, calls.judge_delegates(case.order), files.authors],
        files: files.listed,
        unreported_files: reported.unreported,
        unchanged_files: reported.unchanged,
        warnings: [calls.warnings, files.warnings].concat(),
        tree: Some(case.now.name()),
        ..Acceptance::default()
    };
    Ok(Judged { acceptance, scope: files.scope, report: reported.criterion, by_products: files.by_products })
}

/// Why the order is not the one whose seal was kept.
pub(crate) fn seal_fault(order: &Order, kept: &str) -> Option<String> {
    if kept.len() < SHORTEST_SEAL {
        return Some(format!("a seal needs at least {SHORTEST_SEAL} hex digits"));
    }
    let seal = order.last_record().map_or("", |record| &record.seal);
    let since = order.amendments.last().map(|it| format!("; it was amended: {}", it.changes)).unwrap_or_default();
    (!seal.starts_with(&kept.to_lowercase())).then(|| format!("its seal is {seal:.16}, and not {kept}{since}"))
}

/// The rejection of a task whose order cannot be trusted, so that nothing is held against it.
pub(crate) fn without_order(task: &str, fault: String, dry_run: bool) -> Acceptance {
    let rest = ["delegates", "authors", "scope"].into_iter().chain(ABOUT_TESTS).chain(["report"]);
    let mut criteria = vec![Criterion::judged("order", "", vec![Fault::new(FaultKind::OrderUntrusted, fault)])];
    criteria.extend(rest.map(|name| Criterion::not_judged(name, "the order cannot be used")));
    Acceptance { task: task.into(), dry_run, criteria, ..Acceptance::default() }
}

/// Whether the file came into the worktree as an ignored one, by a rule that was not committed and so did not come
/// along. Git sees it there, but it is the user's own, and must never land.
pub(crate) fn was_carried(order: &Order, at_order: &TreeState, work: &Work, path: &TreePath) -> bool {
    order.origin.is_some() && at_order.get(path).is_some() && work.start.files.get(path).is_none()
}
