//! All tasks, each with what it has spent and how it stands.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::latest_acceptance::LatestAcceptance;
use super::lost::LostLogs;
use super::{formula, unreadable_call};
use crate::base::clock::Moment;
use crate::call::{Pricer, Summary};
use crate::log::is_record_name;
use crate::model::{Error, Result, Spend, State, Verdict};
use crate::store::index::of_kinds;
use crate::store::index::summaries::Reading;
use crate::store::judgements::{CHAIN, ChainRun, GATE, StepCall};
use crate::store::ledger::Entries;
use crate::store::records::Record;
use crate::store::{Query, Row, Store};
use crate::work::acceptance::ACCEPTANCE;
use crate::work::order::{ORDER, Order};

/// What is known of a task without reading its logs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct TaskSummary {
    /// The task's id.
    #[serde(rename = "task")]
    pub id: String,
    /// How many calls it has.
    pub atoms: usize,
    /// When its latest call started, in RFC 3339.
    pub timestamp: String,
    /// Its calls counted by element, such as `mytool×2 + git×1`.
    pub formula: String,
}

/// One line of the list of tasks, as `task --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ListedTask {
    /// Its id and its calls.
    #[serde(flatten)]
    pub summary: TaskSummary,
    /// `running` while a call or a chain is. Else, with an order: `accepted`, `rejected`, `open`, `reopened` (by a call
    /// after its acceptance) or `untrusted`. Else the worst of its chains' latest outcomes or, without a chain, of its
    /// outermost calls: `ok`, `waiting`, `over_budget`, `cancelled`, `incomplete` or `failed`. In place of `ok`,
    /// `open` and `accepted` it is `unverified` if an operator's last report did not hold. Later versions may add others.
    pub outcome: String,
    /// What all its calls have spent.
    pub spend: Spend,
    /// Why any of its logs or records could not be used.
    pub warnings: Vec<String>,
}

/// From the best to the worst. A later version's word counts as worse still.
const OUTCOMES: [&str; 6] = ["ok", "waiting", "over_budget", "cancelled", INCOMPLETE, "failed"];
const INCOMPLETE: &str = "incomplete";
/// It names no task, so that one lost log makes one warning.
const LOST_LATER: &str = "a log that was sealed after an acceptance could not be read or found, and may hold later \
                          work; `cli-gateway verify --all` names it";

fn worst<'a>(outcomes: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    outcomes.max_by_key(|outcome| OUTCOMES.iter().position(|known| known == outcome).unwrap_or(usize::MAX))
}

/// As `wait` has it, only the newest run of each file counts.
fn outcome_of_runs(runs: &[ChainRun]) -> Option<&str> {
    let mut files = HashSet::new();
    worst(runs.iter().rev().filter(|run| files.insert(&run.file)).map(|run| match &run.error {
        Some(_) => "failed",
        None => run.outcome.as_deref().unwrap_or(INCOMPLETE),
    }))
}

/// The rows of one task. Its calls come newest first, and its records oldest first.
struct Rows {
    id: String,
    calls: Vec<Row>,
    records: Vec<Row>,
}

impl Rows {
    fn summary(&self) -> TaskSummary {
        TaskSummary {
            id: self.id.clone(),
            atoms: self.calls.len(),
            timestamp: Moment::from_micros(self.calls[0].started).rfc3339(),
            formula: formula(self.calls.iter().rev().map(|row| row.element.as_str())),
        }
    }
}

fn by_task(calls: Vec<Row>) -> Vec<Rows> {
    let (mut tasks, mut places) = (Vec::new(), HashMap::new());
    for mut row in calls {
        let place = *places.entry(row.task.take().unwrap_or_default()).or_insert_with_key(|id: &String| {
            tasks.push(Rows { id: id.clone(), calls: Vec::new(), records: Vec::new() });
            tasks.len() - 1
        });
        tasks[place].calls.push(row);
    }
    tasks
}

impl Store {
    /// The task with the latest call comes first.
    pub(crate) fn tasks(&self) -> Result<Vec<TaskSummary>> {
        let calls = self.select(&Query { in_a_task: true, ..Query::default() })?;
        Ok(by_task(calls).iter().map(Rows::summary).collect())
    }

    /// The same tasks, or those with a call since a time. The folder and the ledger are read for them all together.
    pub(crate) fn listed_tasks(&self, since: Option<i64>) -> Result<Vec<ListedTask>> {
        let (all_records, calls) = self.select_with_records(Query { in_a_task: true, ..Query::default() })?;
        let mut records: HashMap<String, Vec<Row>> = HashMap::new();
        for mut row in all_records {
            records.entry(row.task.take().unwrap_or_default()).or_default().push(row);
        }
        let mut tasks = by_task(calls);
        tasks.retain(|task| since.is_none_or(|since| task.calls[0].started >= since));
        let mut warnings = Vec::new();
        let pricer = Pricer::load_or_warn(&mut warnings);
        let calls = tasks.iter().flat_map(|task| task.calls.iter().cloned()).collect();
        let summaries = self.summaries(calls, Reading::default()).map(|(row, summary)| (row.key, summary)).collect();
        for task in &mut tasks {
            task.records = records.remove(&task.id).unwrap_or_default();
        }
        let judged = tasks.iter().filter(|task| !of_kinds(&task.records, &[ACCEPTANCE]).is_empty());
        let judged: HashSet<&str> = judged.flat_map(|task| &task.calls).map(|row| row.id.as_str()).collect();
        // Without the ledger no order can be trusted, which each task that has one then says.
        let seals = self.entered_seals(|id| is_record_name(id) || judged.contains(id)).unwrap_or_default();
        let list = |task| self.list_task(task, &summaries, &pricer, &seals, warnings.clone());
        let mut listed: Vec<ListedTask> = tasks.iter().map(list).collect();
        self.warn_each_of_lost_logs(&tasks, &mut listed)?;
        Ok(listed)
    }

    fn warn_each_of_lost_logs(&self, tasks: &[Rows], listed: &mut [ListedTask]) -> Result<()> {
        let accepted = tasks.iter().zip(listed).filter(|(_, line)| line.outcome == "accepted");
        let by_acceptance: HashMap<String, &mut ListedTask> = accepted
            .filter_map(|(task, line)| Some((of_kinds(&task.records, &[ACCEPTANCE]).pop()?.id, line)))
            .collect();
        if !by_acceptance.is_empty() {
            let lost = LostLogs::find(self, |id| by_acceptance.contains_key(id))?;
            for (acceptance, line) in by_acceptance {
                line.warnings.extend((lost.after(&acceptance) > 0).then(|| LOST_LATER.into()));
                line.warnings.extend(lost.ledger_warning(&acceptance));
            }
        }
        Ok(())
    }

    fn list_task(
        &self,
        task: &Rows,
        summaries: &HashMap<i64, Result<Summary>>,
        pricer: &Pricer,
        seals: &Entries,
        mut warnings: Vec<String>,
    ) -> ListedTask {
        let judgements = self.read_judgements(&of_kinds(&task.records, &[GATE, CHAIN]));
        warnings.extend(judgements.faults.iter().cloned());
        let ids: HashSet<&str> = task.calls.iter().map(|row| row.id.as_str()).collect();
        let (mut spend, mut is_running) = (Spend::default(), false);
        let (mut steps, mut endings, mut ends) = (Vec::new(), Vec::new(), Vec::new());
        for row in task.calls.iter().rev() {
            match summaries.get(&row.key) {
                None => {}
                Some(Ok(call)) => {
                    let failed_gate = judgements.of_summary(row, call).is_some_and(|step| step.failed());
                    spend += pricer.price(&call.figures).with_gate(failed_gate);
                    is_running |= call.state == State::Running;
                    steps.extend(call.step.as_deref().map(|(mark, _)| StepCall::new(mark, row.started)));
                    ends.push((&row.id, call.ended_micros));
                    if !row.parent.as_deref().is_some_and(|parent| ids.contains(parent)) {
                        endings.push(match call.figures.verdict {
                            Some(Verdict::Ok) => "ok",
                            _ if call.state == State::Cancelled => "cancelled",
                            Some(Verdict::Failed) => "failed",
                            _ => INCOMPLETE,
                        });
                    }
                }
                Some(Err(fault)) => {
                    warnings.push(unreadable_call(fault));
                    spend += Spend::of_unreadable_call();
                    endings.push(INCOMPLETE);
                    ends.push((&row.id, row.started));
                }
            }
        }
        let runs = judgements.runs(&steps);
        is_running |= runs.iter().any(|run| run.outcome.is_none() && self.run_is_live(&run.run));
        let of_order = self.outcome_of_order(task, seals, &ends).unwrap_or_else(|fault| {
            warnings.push(fault.to_string());
            Some("untrusted")
        });
        let outcome = (is_running.then_some("running").or(of_order))
            .or(outcome_of_runs(&runs))
            .or(worst(endings.into_iter()))
            .unwrap_or(INCOMPLETE);
        let outcome = self.outcome_by_reports(&task.records, seals, outcome);
        ListedTask { summary: task.summary(), outcome: outcome.into(), spend, warnings }
    }

    /// `ends` has each call's id, and when it ended.
    fn outcome_of_order(&self, task: &Rows, seals: &Entries, ends: &[(&String, i64)]) -> Result<Option<&'static str>> {
        let open = |row: &Row| Record::open(&self.path_of(&row.id));
        let orders = of_kinds(&task.records, &[ORDER]);
        let has_order = match &orders[..] {
            [] => false,
            [order] => Self::body_by_seals::<Order>(&open(order)?, seals).map(|_| true)?,
            _ => self.order_of(&task.id)?.is_some(),
        };
        let acceptances = of_kinds(&task.records, &[ACCEPTANCE]).iter().map(open).collect::<Result<Vec<_>>>()?;
        Ok(match LatestAcceptance::among(&acceptances, seals)? {
            None => has_order.then_some("open"),
            Some(latest) if !latest.acceptance.accepted => Some("rejected"),
            Some(latest) => {
                let readable: HashSet<&str> = ends.iter().map(|(id, _)| id.as_str()).collect();
                if let Some(gone) = latest.acceptance.calls().into_iter().find(|id| !readable.contains(id)) {
                    let task = &task.id;
                    return Err(Error::invalid(format!(
                        "the acceptance of `{task}` rests on a call that is gone: {gone}"
                    )));
                }
                let has_later_call = ends.iter().any(|&(id, ended)| latest.precedes(id, ended, seals));
                Some(if has_later_call { "reopened" } else { "accepted" })
            }
        })
    }
}
