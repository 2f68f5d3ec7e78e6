//! All tasks, each with what it has spent and how it stands.

use std::collections::HashMap;

use serde::Serialize;

use super::standing::{Assessment, Facts, Standing};
use super::{formula, unreadable_call};
use crate::base::clock::Moment;
use crate::call::{Pricer, Summary};
use crate::model::{Result, Spend};
use crate::store::index::of_kinds;
use crate::store::index::summaries::Reading;
use crate::store::judgements::{CHAIN, GATE, StepCall};
use crate::store::ledger::history::History;
use crate::store::{Query, Row, Store};

/// What is known of a task without reading its logs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ListedTask {
    /// Its id and its calls.
    #[serde(flatten)]
    pub summary: TaskSummary,
    /// Where it stands.
    pub outcome: Standing,
    /// What all its calls have spent.
    pub spend: Spend,
    /// Why any of its logs or records could not be used.
    pub warnings: Vec<String>,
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
        let ids = |task: &'_ Rows| -> Vec<String> {
            task.calls.iter().chain(&task.records).map(|row| row.id.clone()).collect()
        };
        let ids: Vec<Vec<String>> = tasks.iter().map(ids).collect();
        let wanted =
            tasks.iter().zip(&ids).map(|(task, ids)| (task.id.as_str(), ids.iter().map(String::as_str).collect()));
        let histories = self.histories(&wanted.collect::<Vec<_>>())?;
        let list = |(task, history)| self.list_task(task, &summaries, &pricer, history, warnings.clone());
        Ok(tasks.iter().zip(&histories).map(list).collect())
    }

    fn list_task(
        &self,
        task: &Rows,
        summaries: &HashMap<i64, Result<Summary>>,
        pricer: &Pricer,
        history: &History,
        mut warnings: Vec<String>,
    ) -> ListedTask {
        let judgements = self.read_judgements(&of_kinds(&task.records, &[GATE, CHAIN]));
        warnings.extend(judgements.faults.iter().cloned());
        let (mut spend, mut steps, mut calls) = (Spend::default(), Vec::new(), Vec::new());
        for row in task.calls.iter().rev() {
            match summaries.get(&row.key) {
                None => {}
                Some(Ok(call)) => {
                    let failed_gate = judgements.of_summary(row, call).is_some_and(|step| step.failed());
                    spend += pricer.price(&call.figures).with_gate(failed_gate);
                    steps.extend(call.step.as_deref().map(|(mark, _)| StepCall::new(mark, row.started)));
                    calls.push((row, Standing::of_call(call.state, call.figures.verdict)));
                }
                Some(Err(fault)) => {
                    warnings.push(unreadable_call(fault));
                    spend += Spend::of_unreadable_call();
                    calls.push((row, Standing::Untrusted));
                }
            }
        }
        let facts =
            Facts { calls, records: &task.records, runs: &judgements.runs(&steps), history, checks_every_seal: false };
        let Assessment { outcome, order_fault, damage, .. } = Assessment::of(self, &facts);
        warnings.extend(order_fault.into_iter().chain(damage.iter().map(ToString::to_string)));
        ListedTask { summary: task.summary(), outcome, spend, warnings }
    }
}
