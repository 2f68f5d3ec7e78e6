//! What the hook made of each report that an operator handed in, as it is sealed and shown.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::model::{Result, Verdict};
use crate::store::ledger::history::History;
use crate::store::records::Record;
use crate::store::{Among, Query, Row, Store};

pub(crate) const REPORT: &str = "report";
/// The section of the record that holds the report's text.
const TEXT_SECTION: &str = "report";
/// How many reasons a view shows for one report.
const SHOWN: usize = 5;

/// What came of one report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReportOutcome {
    /// No fault was found. If the order has checks, `accept` has passed on these files.
    Held,
    /// The report is true to the record, and the work failed.
    WorkFailed,
    /// The operator says that it did not start, and it made no call.
    NotStarted,
    /// It did not hold, and the operator was sent back to work.
    SentBack,
    /// It did not hold, and reached the foreman because the operator had been sent back often enough.
    NeverHeld,
    /// The record was altered or cannot be read.
    Untrusted,
}

/// An operator's report, as the hook judged it when the operator stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct OperatorReport {
    /// The task's id. If none was found, `unassigned-` and the agent's id.
    pub task: String,
    /// The CLI that the operator drives.
    pub cli: String,
    /// The host's id for this run of the operator.
    pub agent_id: String,
    /// 1, and one more for each time that the operator was sent back.
    pub attempt: u32,
    /// What came of it.
    pub outcome: ReportOutcome,
    /// Why it did not hold, or how the work failed.
    pub reasons: Vec<String>,
    /// The ids of the calls that it cites.
    pub cited: Vec<String>,
    /// It came through Claude Code's tool `SubagentHandback`, and not as the operator's last message.
    #[serde(default)]
    pub handed_back: bool,
    /// The id of the record that holds it. It is null inside that record.
    pub record: Option<String>,
}

impl ReportOutcome {
    /// The foreman may have been handed a report that is not true to the record.
    pub(crate) fn is_unverified(self) -> bool {
        matches!(self, Self::SentBack | Self::NeverHeld | Self::Untrusted)
    }
}

impl OperatorReport {
    /// One that cannot be used still counts, lest a report that never held vanish with its record.
    pub(crate) fn all_of(store: &Store, rows: &[Row], history: &History) -> Vec<Self> {
        let read = |row: &Row| {
            let read = Record::open(&store.path_of(&row.id)).and_then(|record| history.verified_body(&record));
            let report = read.unwrap_or_else(|fault| Self {
                task: row.task.clone().unwrap_or_default(),
                cli: String::new(),
                agent_id: row.id.clone(),
                attempt: 1,
                outcome: ReportOutcome::Untrusted,
                reasons: vec![fault.to_string()],
                cited: Vec::new(),
                handed_back: false,
                record: None,
            });
            Self { record: Some(row.id.clone()), ..report }
        };
        rows.iter().map(read).collect()
    }

    pub(crate) fn tone(&self) -> Verdict {
        match self.outcome {
            ReportOutcome::Held => Verdict::Ok,
            ReportOutcome::NotStarted => Verdict::Incomplete,
            _ => Verdict::Failed,
        }
    }

    /// It is not yet masked or made printable.
    pub(crate) fn headline(&self) -> String {
        let outcome = match self.outcome {
            ReportOutcome::Held => "holds",
            ReportOutcome::WorkFailed => "holds, and the work FAILED",
            ReportOutcome::NotStarted => "says that the work was not started",
            ReportOutcome::SentBack => "DID NOT HOLD: it was sent back, and no other has come",
            ReportOutcome::NeverHeld => "NEVER HELD: do not rely on it",
            ReportOutcome::Untrusted => return "the record of an operator's report cannot be trusted".into(),
        };
        let attempt = if self.attempt > 1 { format!(", at attempt {},", self.attempt) } else { String::new() };
        format!("the {} operator's report{attempt} {outcome}", self.cli)
    }

    pub(crate) fn remarks(&self) -> Vec<String> {
        first_reasons(&self.reasons, SHOWN)
    }
}

pub(crate) fn first_reasons(reasons: &[String], most: usize) -> Vec<String> {
    let rest = (reasons.len() > most).then(|| format!("and {} more", reasons.len() - most));
    reasons.iter().take(most).cloned().chain(rest).collect()
}

/// The last report of each run of an operator, oldest first.
pub(crate) fn last_of_each(reports: &[OperatorReport]) -> Vec<&OperatorReport> {
    let mut seen = HashSet::new();
    let mut last: Vec<_> = reports.iter().rev().filter(|report| seen.insert(&report.agent_id)).collect();
    last.reverse();
    last
}

impl Store {
    pub(crate) fn write_operator_report(&self, report: &OperatorReport, text: &str) -> Result<Record> {
        self.write_record_with(REPORT, &report.task, report, |writer| {
            writer.add_section(TEXT_SECTION, |out| out.write_all(text.as_bytes()))
        })
    }

    /// The reports of all tasks since a time in microseconds, oldest first.
    pub(crate) fn operator_reports(&self, since: Option<i64>) -> Result<Vec<OperatorReport>> {
        let rows =
            self.select_oldest_first(Query { among: Among::RecordsOfKind(REPORT), since, ..Query::default() })?;
        let history = self.histories(&[("", rows.iter().map(|row| row.id.as_str()).collect())])?.remove(0);
        Ok(OperatorReport::all_of(self, &rows, &history))
    }
}
