//! Choosing calls.

use std::time::SystemTime;

use super::index::search::Search;
use super::index::summaries::Reading;
use super::index::{self, Selection};
use super::judgements::Judgement;
use super::{Query, Row, Store};
use crate::call::Summary;
use crate::log::is_record_name;
use crate::model::{Error, Result, State, Verdict};

/// Which calls [`list_logs`](crate::list_logs) gives. All that is set must hold.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Filter {
    pub(crate) task: Option<String>,
    pub(crate) cli: Option<String>,
    pub(crate) state: Option<State>,
    pub(crate) failed: bool,
    /// In microseconds since the epoch.
    pub(crate) since: Option<i64>,
    pub(crate) until: Option<i64>,
    pub(crate) grep: Option<String>,
    pub(crate) limit: Option<usize>,
}

pub(crate) fn micros(time: SystemTime) -> Option<i64> {
    Some(
        time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_micros().try_into().unwrap_or(i64::MAX)),
    )
}

impl Filter {
    /// Every call.
    pub fn new() -> Self {
        Self::default()
    }

    /// The calls of one task.
    pub fn task(self, id: impl Into<String>) -> Self {
        Self { task: Some(id.into()), ..self }
    }

    /// The calls of one element.
    pub fn cli(self, name: impl Into<String>) -> Self {
        Self { cli: Some(name.into()), ..self }
    }

    /// The calls in one state.
    pub fn state(self, state: State) -> Self {
        Self { state: Some(state), ..self }
    }

    /// With `true`, the calls that have ended with a verdict other than `ok`, or failed their step's gate.
    pub fn failed(self, failed: bool) -> Self {
        Self { failed, ..self }
    }

    /// The calls that started at or after this time.
    pub fn since(self, time: SystemTime) -> Self {
        Self { since: micros(time), ..self }
    }

    /// The calls that started at or before this time.
    pub fn until(self, time: SystemTime) -> Self {
        Self { until: micros(time), ..self }
    }

    /// The calls whose arguments, prompt, output or answer match a regular expression.
    pub fn grep(self, pattern: impl Into<String>) -> Self {
        Self { grep: Some(pattern.into()), ..self }
    }

    /// The newest few.
    pub fn limit(self, count: usize) -> Self {
        Self { limit: Some(count), ..self }
    }
}

/// A call that passes a filter.
pub(crate) struct Chosen {
    pub(crate) row: Row,
    /// An error if its log can no longer be read.
    pub(crate) summary: Result<Summary>,
    pub(crate) judgement: Option<Judgement>,
}

impl Filter {
    /// Whether it asks for more than the index's rows can say.
    fn needs_summaries(&self) -> bool {
        self.failed || self.grep.is_some()
    }

    fn query(&self) -> Query<'_> {
        Query {
            task: self.task.as_deref(),
            element: self.cli.as_deref(),
            state: self.state,
            may_have_failed: self.failed,
            since: self.since,
            until: self.until,
            limit: self.limit.filter(|_| !self.needs_summaries()),
            ..Query::default()
        }
    }
}

impl Chosen {
    pub(crate) fn failed_its_gate(&self) -> bool {
        self.judgement.as_ref().is_some_and(Judgement::failed)
    }
}

impl Store {
    /// The ids of the calls that pass, newest first.
    pub(crate) fn list(&self, filter: &Filter) -> Result<Vec<String>> {
        Ok(match filter.needs_summaries() {
            true => self.choose(filter)?.map(|chosen| chosen.row.id).collect(),
            false => self.select(&filter.query())?.into_iter().map(|row| row.id).collect(),
        })
    }

    /// The same calls, summed up. The figures of one that is running may be missing.
    pub(crate) fn choose(&self, filter: &Filter) -> Result<impl Iterator<Item = Chosen> + use<>> {
        self.choose_among(self.select(&filter.query())?, filter, true)
    }

    /// For a total, which must not pass over a log unsaid: the calls with all their figures, and why each file that
    /// is named like a log but is not listed cannot be read.
    pub(crate) fn choose_for_total(
        &self,
        filter: &Filter,
    ) -> Result<(impl Iterator<Item = Chosen> + use<>, Vec<Error>)> {
        let Selection { rows, mut unreadable, .. } = index::select(&self.dir, &filter.query())?;
        unreadable.retain(|id| !is_record_name(id));
        unreadable.sort();
        let faults = unreadable.iter().filter_map(|id| self.read_listed(id, |_| Ok(()))?.err()).collect();
        Ok((self.choose_among(rows, filter, false)?, faults))
    }

    fn choose_among(
        &self,
        rows: Vec<Row>,
        filter: &Filter,
        skims: bool,
    ) -> Result<impl Iterator<Item = Chosen> + use<>> {
        let reading = Reading { skims, search: filter.grep.as_deref().map(Search::new).transpose()? };
        let mut judgements = rows.iter().any(|row| row.is_step).then(|| self.judgement_finder()).transpose()?;
        let judge = move |(row, summary): (Row, Result<Summary>)| {
            let judgement = judgements.as_mut().and_then(|finder| finder.of_summary(&row, summary.as_ref().ok()?));
            Chosen { row, summary, judgement }
        };
        let (only_failed, needs_summary, store) = (filter.failed, filter.needs_summaries(), self.clone());
        let passes = move |call: &Chosen| match &call.summary {
            Err(_) => !needs_summary,
            // A step that was pruned meanwhile has lost its records too.
            Ok(_)
                if call.judgement.as_ref().is_some_and(Judgement::is_unjudged)
                    && !store.path_of(&call.row.id).exists() =>
            {
                false
            }
            Ok(summary) => !only_failed || summary.verdict != Verdict::Ok || call.failed_its_gate(),
        };
        Ok(self.summaries(rows, reading).map(judge).filter(passes).take(filter.limit.unwrap_or(usize::MAX)))
    }
}
