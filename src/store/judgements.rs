//! What chains made of their steps, as sealed records, and reading that back.
//!
//! A step that fails gets a `gate` record at once, and a run gets a `chain` record with every step at its end.
//! What no sound record judges is unjudged, so neither a kill nor a damaged record can make a step pass.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::index::of_kinds;
use super::records::Record;
use super::{Among, Query, Row, Store};
use crate::call::{Recording, Summary};
use crate::log::ChainMark;
use crate::model::Result;

pub(crate) const GATE: &str = "gate";
pub(crate) const CHAIN: &str = "chain";
/// The record of a step that brought a patch into the work tree.
pub(crate) const APPLY: &str = "apply";
const UNJUDGED: &str = "unjudged";

/// What a chain made of one step.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Judgement {
    /// The step's id.
    pub step: String,
    /// The id of the call that was judged. Null if the step made none.
    pub call: Option<String>,
    /// That call's seal when it was judged.
    pub seal: Option<String>,
    /// `ok`, `failed`, `skipped`, `reused`, `not_needed` or `waiting`; or `unjudged`, if no record judges the call. Later versions may add
    /// others. Only `ok` and `reused` mean that the step passed.
    pub status: String,
    /// Why it failed or was skipped.
    #[serde(default)]
    pub reasons: Vec<String>,
    /// The chain allows this step to fail.
    #[serde(default)]
    pub allow_failure: bool,
    /// The call's item, from 0, if the step has a `for_each`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<usize>,
    /// The call's try, from 1, if the step has several.
    #[serde(default, rename = "try", skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    /// The call is the step's `expect.check`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub check: bool,
    /// For a step that is waiting, the digest of what it asks to do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<String>,
    /// For a step that has a `pick`, the item that it picked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub picked: Option<usize>,
}

impl Judgement {
    /// Whether the step is known to have passed its gate.
    pub fn passed(&self) -> bool {
        matches!(self.status.as_str(), "ok" | "reused")
    }

    /// Whether the step is known to have failed. One that is skipped or unjudged has neither passed nor failed.
    pub fn failed(&self) -> bool {
        self.status == "failed"
    }

    pub(crate) fn is_unjudged(&self) -> bool {
        self.status == UNJUDGED
    }
}

/// One run of a chain, as its latest resume left it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ChainRun {
    /// The run's id, which its resumes share.
    pub run: String,
    /// The chain's file.
    pub file: String,
    /// `ok`, `failed`, `cancelled`, `waiting` or `over_budget`. Later versions may add others. Null if no outcome is on the record, as when the
    /// run goes on or was killed.
    pub outcome: Option<String>,
    /// The fault of the gateway's own that stopped the run.
    pub error: Option<String>,
    /// Every step's judgement. Without an outcome, only the failures that are on the record.
    pub judgements: Vec<Judgement>,
    /// What deserves a look.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// The name of the work tree's state as the run left it.
    #[serde(default)]
    pub tree: Option<String>,
    /// When a resume last found the tree changed, in microseconds since 1970.
    #[serde(default)]
    pub tree_changed: Option<i64>,
    /// How long this run or resume took, if it has an outcome.
    #[serde(default)]
    pub duration_ms: Option<u64>,
    /// The folder that the chain was run in.
    #[serde(default)]
    pub folder: Option<String>,
}

impl ChainRun {
    /// Whether the run is known to have ended well.
    pub fn passed(&self) -> bool {
        self.outcome.as_deref() == Some("ok")
    }
}

/// All that the records of one task say of its chains.
#[derive(Default)]
pub(crate) struct Judgements {
    /// Why each record that could not be used was passed over.
    pub(crate) faults: Vec<String>,
    /// The sound records, oldest first.
    entries: Vec<Entry>,
    by_call: HashMap<String, Judgement>,
    /// When the newest unusable record was written.
    last_fault: Option<i64>,
}

struct Entry {
    written: i64,
    body: ChainRun,
}

impl Judgements {
    /// The newest judgement of a call, which may be `unjudged`. `None` if no chain made the call.
    pub(crate) fn of(&self, call: &Recording) -> Option<Judgement> {
        Some(self.of_step(call.log.id(), call.log.header.chain.as_ref()?, &call.log.seal))
    }

    pub(crate) fn of_summary(&self, row: &Row, summary: &Summary) -> Option<Judgement> {
        let (mark, seal) = summary.step.as_deref()?;
        Some(self.of_step(row.id.clone(), mark, seal))
    }

    fn of_step(&self, id: String, mark: &ChainMark, seal: &Option<String>) -> Judgement {
        // A judgement is of the log as it was sealed, and not of another that took its name.
        let recorded = self.by_call.get(&id).filter(|judgement| !judgement.passed() || judgement.seal == *seal);
        recorded.cloned().unwrap_or_else(|| Judgement {
            step: mark.step.clone(),
            call: Some(id),
            status: UNJUDGED.into(),
            item: mark.item,
            attempt: mark.attempt,
            check: mark.check,
            ..Judgement::default()
        })
    }

    /// The runs that the records and these calls of the task belong to, oldest first.
    pub(crate) fn runs(&self, calls: &[StepCall]) -> Vec<ChainRun> {
        let mut runs: HashMap<&str, Entry> = HashMap::new();
        for Entry { written, body } in &self.entries {
            match runs.get_mut(body.run.as_str()) {
                Some(open) if open.body.outcome.is_none() && body.outcome.is_none() => {
                    open.body.judgements.extend(body.judgements.iter().cloned());
                }
                _ => drop(runs.insert(&body.run, Entry { written: *written, body: body.clone() })),
            }
        }
        for call in calls {
            // A call that is newer than the outcome belongs to a resume that has not ended.
            let is_covered = |entry: &Entry| entry.body.outcome.is_none() || call.started <= entry.written;
            if !runs.get(call.run.as_str()).is_some_and(is_covered) {
                let body = ChainRun { run: call.run.clone(), file: call.file.clone(), ..ChainRun::default() };
                runs.insert(&call.run, Entry { written: call.started, body });
            }
        }
        let mut runs: Vec<Entry> = runs.into_values().collect();
        runs.sort_by_key(|entry| entry.written);
        for entry in &mut runs {
            // The record that cannot be read may have overruled this one.
            if self.last_fault.is_some_and(|fault| fault >= entry.written) {
                entry.body.outcome = None;
                entry.body.judgements.retain(Judgement::failed);
            }
        }
        runs.into_iter().map(|entry| entry.body).collect()
    }
}

/// What [`Judgements::runs`] needs to know of a call that a chain made.
pub(crate) struct StepCall {
    run: String,
    file: String,
    started: i64,
}

impl StepCall {
    pub(crate) fn of(call: &Recording) -> Option<Self> {
        let header = &call.log.header;
        Some(Self::new(header.chain.as_ref()?, header.started.micros()))
    }

    pub(crate) fn new(mark: &ChainMark, started: i64) -> Self {
        Self { run: mark.run.clone(), file: mark.file.clone(), started }
    }
}

/// Finds the judgements of calls from any task. It lists the folder once, and reads a task's records when first asked.
pub(crate) struct JudgementFinder {
    store: Store,
    unread: HashMap<String, Vec<Row>>,
    read: HashMap<String, Judgements>,
}

impl JudgementFinder {
    /// As [`Judgements::of`].
    pub(crate) fn of(&mut self, call: &Recording) -> Option<Judgement> {
        call.log.header.chain.as_ref()?;
        self.of_task(&call.log.header.task).of(call)
    }

    pub(super) fn of_summary(&mut self, row: &Row, summary: &Summary) -> Option<Judgement> {
        summary.step.as_ref()?;
        self.of_task(&row.task).of_summary(row, summary)
    }

    fn of_task(&mut self, task: &Option<String>) -> &Judgements {
        let read = |task: &String| self.store.read_judgements(&self.unread.remove(task).unwrap_or_default());
        self.read.entry(task.clone().unwrap_or_default()).or_insert_with_key(read)
    }
}

impl Store {
    /// Seals a run's outcome with all its steps or, if it has no outcome yet, the failures that it lists.
    pub(crate) fn write_judgements(&self, task: &str, run: &ChainRun) -> Result<()> {
        self.write_record(if run.outcome.is_some() { CHAIN } else { GATE }, task, run).map(drop)
    }

    pub(crate) fn judgements(&self, task: &str) -> Result<Judgements> {
        Ok(self.read_judgements(&self.judgement_rows(Some(task))?))
    }

    pub(crate) fn judgement_finder(&self) -> Result<JudgementFinder> {
        let mut unread: HashMap<String, Vec<Row>> = HashMap::new();
        for row in self.judgement_rows(None)? {
            unread.entry(row.task.clone().unwrap_or_default()).or_default().push(row);
        }
        Ok(JudgementFinder { store: self.clone(), unread, read: HashMap::new() })
    }

    /// Oldest first.
    fn judgement_rows(&self, task: Option<&str>) -> Result<Vec<Row>> {
        let rows = self.select_oldest_first(Query { among: Among::Records, task, ..Query::default() })?;
        Ok(of_kinds(&rows, &[GATE, CHAIN]))
    }

    pub(crate) fn read_judgements(&self, rows: &[Row]) -> Judgements {
        let mut all = Judgements::default();
        for row in rows {
            match Record::open(&self.path_of(&row.id)).and_then(|record| record.body::<ChainRun>()) {
                Ok(body) => {
                    for judgement in &body.judgements {
                        all.by_call.extend(judgement.call.clone().map(|call| (call, judgement.clone())));
                    }
                    all.entries.push(Entry { written: row.started, body });
                }
                // It was pruned since it was listed, and so were its calls.
                Err(_) if !self.path_of(&row.id).exists() => {}
                Err(error) => {
                    all.faults.push(error.to_string());
                    all.last_fault = Some(row.started);
                }
            }
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_versions_words_are_read_and_never_pass() {
        let body = r#"{"run": "r", "file": "f", "outcome": "waiting", "new": 1,
            "judgements": [{"step": "a", "status": "not_needed", "item": 2}]}"#;
        let run: ChainRun = serde_json::from_str(body).unwrap();
        assert!(!run.passed() && !run.judgements[0].passed() && !run.judgements[0].failed());
    }
}
