//! Where a task stands. Every view shows this one answer, under the name `outcome`.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::reports::{OperatorReport, REPORT, ReportOutcome};
use crate::model::{Result, State, Verdict};
use crate::store::index::of_kinds;
use crate::store::judgements::ChainRun;
use crate::store::ledger::history::{Damage, History};
use crate::store::{Row, Store};
use crate::work::acceptance::{ACCEPTANCE, Acceptance};
use crate::work::order::{AMENDMENT, BLOCKED, DROP, ORDER, Order};

/// Where a task stands. Later versions may add others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    // Without an order, from the best to the worst.
    /// Its chains or, without a chain, its outermost calls all went well.
    Ok,
    /// A chain awaits an approval.
    Waiting,
    /// A chain ran out of budget.
    OverBudget,
    /// A chain or a call was cancelled.
    Cancelled,
    /// A chain or a call did not come to an end, or a bundle lacks a part of the work.
    #[default]
    Incomplete,
    /// A chain or a call failed.
    Failed,
    /// A call or a chain is running.
    Running,
    /// Its order has not been judged.
    Open,
    /// Its order was closed with `order --drop`.
    Dropped,
    /// Its agent said that the work cannot be done by the terms.
    Blocked,
    /// Its work was judged, and did not pass.
    Rejected,
    /// Its work passed, its logs are intact, nothing came after, and the tree still holds the work.
    Accepted,
    /// Its work passed, but a call came after that, or the tree no longer holds the work.
    Stale,
    /// An operator's last report did not hold against the record.
    Unverified,
    /// A log of it is missing or altered.
    Untrusted,
}

impl Standing {
    pub(crate) fn tone(self) -> Verdict {
        match self {
            Self::Ok | Self::Accepted => Verdict::Ok,
            Self::Failed | Self::Rejected | Self::Unverified | Self::Untrusted => Verdict::Failed,
            _ => Verdict::Incomplete,
        }
    }

    pub(super) fn of_call(state: State, verdict: Option<Verdict>) -> Self {
        match (state, verdict) {
            (State::Running, _) => Self::Running,
            (_, Some(Verdict::Ok)) => Self::Ok,
            (State::Cancelled, _) => Self::Cancelled,
            (_, Some(Verdict::Failed)) => Self::Failed,
            _ => Self::Incomplete,
        }
    }

    fn of_run(run: &ChainRun) -> Self {
        let known =
            run.outcome.as_ref().map(|word| serde_json::from_value(word.as_str().into()).unwrap_or(Self::Failed));
        if run.error.is_some() { Self::Failed } else { known.unwrap_or_default() }
    }
}

/// What the standing is worked out from.
pub(super) struct Facts<'a> {
    /// Each call, with how it ended.
    pub(super) calls: Vec<(&'a Row, Standing)>,
    pub(super) records: &'a [Row],
    pub(super) runs: &'a [ChainRun],
    pub(super) history: &'a History,
    /// Whether to check the seals of a task that has no order too. That reads all its logs.
    pub(super) checks_every_seal: bool,
}

/// A standing, with its reasons.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Assessment {
    /// Where the task stands.
    pub outcome: Standing,
    /// Its order. Null if it has none, or if that cannot be trusted.
    pub order: Option<Order>,
    /// The latest judgement of its work against the order. It says how things stood then; `outcome` is for now.
    pub acceptance: Option<Acceptance>,
    /// Why its order or an acceptance cannot be trusted. Both are then null.
    pub order_fault: Option<String>,
    /// What the hook made of each report that an operator handed in, oldest first.
    pub reports: Vec<OperatorReport>,
    /// The answer of an agent that is blocked, unless the work has gone on since.
    pub blocked: Option<String>,
    /// The calls that had not ended when the acceptance was written.
    #[serde(skip)]
    pub(crate) later_calls: Vec<String>,
    /// The files of accepted work that are no longer as it left them.
    #[serde(skip)]
    pub(crate) changed_files: Vec<String>,
    #[serde(skip)]
    pub(crate) damage: Vec<Damage>,
    #[serde(skip)]
    pub(crate) is_dropped: bool,
}

impl Assessment {
    pub(super) fn of(store: &Store, facts: &Facts<'_>) -> Self {
        let Facts { records, history, .. } = facts;
        let open = |kind| store.open_records(&of_kinds(records, &[kind]));
        let read_sealed = || -> Result<_> {
            Ok((
                Order::among(&open(ORDER)?, &open(AMENDMENT)?, history)?,
                Acceptance::all_of(&open(ACCEPTANCE)?, history)?,
            ))
        };
        let (order_fault, (order, mut acceptances)) = match read_sealed() {
            Ok(sealed) => (None, sealed),
            Err(fault) => (Some(fault.to_string()), Default::default()),
        };
        let line_of = |id: &str| history.entry(id).sealed;
        let ordered = order.as_ref().and_then(|order| line_of(&order.record.as_ref()?.id));
        let listed: HashSet<&str> =
            facts.calls.iter().map(|(row, _)| *row).chain(*records).map(|row| row.id.as_str()).collect();
        let damage = match facts.checks_every_seal || order.is_some() || !acceptances.is_empty() {
            true => history.damage(store, ordered),
            false => history.losses(None, |id| listed.contains(id) || store.path_of(id).exists()),
        };
        let reports = OperatorReport::all_of(store, &of_kinds(records, &[REPORT]), history);
        // A report that `accept` has found to hold outdates those before it.
        let vouched = acceptances
            .iter()
            .rfind(|it| it.criteria.iter().any(|it| it.name == "report" && it.ok == Some(true)) && it.accepted);
        let vouched = vouched.and_then(|it| line_of(&it.record.as_ref()?.id));
        let open_reports =
            reports.iter().filter(|it| vouched.is_none() || it.record.as_deref().and_then(line_of) > vouched);
        let last_reports: HashMap<&str, ReportOutcome> = open_reports.map(|it| (it.cli.as_str(), it.outcome)).collect();
        let last_reports: Vec<ReportOutcome> = last_reports.into_values().collect();

        let is_dropped = !of_kinds(records, &[DROP]).is_empty();
        let mut found =
            Self { order, acceptance: acceptances.pop(), order_fault, reports, damage, is_dropped, ..Self::default() };
        if let Some(acceptance) = &found.acceptance {
            let judged = acceptance.record.as_ref().and_then(|record| line_of(&record.id));
            // A call that the ledger cannot place may have come at any time.
            let is_later = |row: &&Row| {
                let entry = history.entry(&row.id);
                entry.sealed.or(entry.started).is_none_or(|line| Some(line) > judged)
            };
            found.later_calls =
                facts.calls.iter().map(|(row, _)| *row).filter(is_later).map(|row| row.id.clone()).collect();
            if acceptance.accepted && !store.stands_alone {
                found.changed_files = acceptance.files_changed_since(store, found.order.as_ref());
            }
        }
        let last_step =
            facts.calls.iter().map(|(row, _)| (*row).clone()).chain(of_kinds(records, &[ACCEPTANCE, AMENDMENT]));
        let last_step = last_step.filter_map(|row| line_of(&row.id)).max();
        let blocked = open(BLOCKED).unwrap_or_default().into_iter().rfind(|it| line_of(&it.log.id()) > last_step);
        found.blocked = blocked.and_then(|record| history.verified_body(&record).ok());
        found.outcome = found.decide(store, facts, &last_reports);
        found
    }

    fn decide(&self, store: &Store, facts: &Facts<'_>, reports: &[ReportOutcome]) -> Standing {
        let is_live = |run: &ChainRun| run.outcome.is_none() && store.run_is_live(&run.run);
        let plain = match &self.acceptance {
            _ if self.order_fault.is_some() || !self.damage.is_empty() => Standing::Untrusted,
            _ if facts.calls.iter().any(|(_, call)| *call == Standing::Running) || facts.runs.iter().any(is_live) => {
                Standing::Running
            }
            _ if self.is_dropped => Standing::Dropped,
            _ if self.blocked.is_some() => Standing::Blocked,
            Some(judged)
                if judged.order.is_some()
                    && self.order.as_ref().is_some_and(|it| it.amendments.len() > judged.amendments.len()) =>
            {
                Standing::Open
            }
            Some(acceptance) if !acceptance.accepted => Standing::Rejected,
            Some(acceptance) if acceptance.order.is_some() && self.order.is_none() => Standing::Untrusted,
            Some(_) if self.later_calls.is_empty() && self.changed_files.is_empty() => Standing::Accepted,
            Some(_) => Standing::Stale,
            None if self.order.is_some() => Standing::Open,
            None => by_calls(facts),
        };
        match plain {
            Standing::Ok | Standing::Open | Standing::Accepted if reports.iter().any(|it| it.is_unverified()) => {
                Standing::Unverified
            }
            Standing::Ok if reports.contains(&ReportOutcome::WorkFailed) => Standing::Failed,
            Standing::Ok if reports.contains(&ReportOutcome::NotStarted) => Standing::Incomplete,
            plain => plain,
        }
    }

    pub(crate) fn has_order(&self) -> bool {
        self.order.is_some() || self.order_fault.is_some() || self.acceptance.is_some()
    }
}

/// As `wait` has it, only the newest run of each chain file counts.
fn by_calls(facts: &Facts<'_>) -> Standing {
    let (mut files, ids) = (HashSet::new(), facts.calls.iter().map(|(row, _)| row.id.as_str()).collect::<HashSet<_>>());
    let of_runs = facts.runs.iter().rev().filter(|run| files.insert(&run.file)).map(Standing::of_run).max();
    let outermost =
        facts.calls.iter().filter(|(row, _)| !row.parent.as_deref().is_some_and(|parent| ids.contains(parent)));
    of_runs.or(outermost.map(|(_, call)| *call).max()).unwrap_or_default()
}
