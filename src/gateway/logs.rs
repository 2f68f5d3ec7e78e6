//! `logs`: listing calls.

use std::path::PathBuf;

use serde::Serialize;

use super::Gateway;
use crate::call::{GatewayResult, Recording};
use crate::model::{Result, State};
use crate::store::Filter;
use crate::store::judgements::Judgement;

/// One call, as `logs --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct ListedCall {
    /// The call's result.
    #[serde(flatten)]
    pub result: GatewayResult,
    /// What its chain made of it. Absent if no chain made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judgement: Option<Judgement>,
    /// How long it has been running. Absent unless it still is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elapsed_ms: Option<u64>,
    /// The tool that a running agent called last, of those that have not ended. Absent if there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The start of that tool's first argument, which is usually its command or its file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_subject: Option<String>,
}

impl Gateway {
    /// The logs of the calls that pass the filter, newest first.
    ///
    /// # Errors
    /// If the folder cannot be listed, or the filter's pattern is no regular expression.
    pub(crate) fn logs(&self, filter: &Filter) -> Result<Vec<PathBuf>> {
        let store = self.store()?;
        Ok(store.list(filter)?.iter().map(|id| store.path_of(id)).collect())
    }

    /// The same calls, each opened when its turn comes. One that was removed meanwhile is passed over.
    ///
    /// # Errors
    /// If the log folder cannot be read.
    pub fn calls(&self, filter: &Filter) -> Result<impl Iterator<Item = Recording> + use<>> {
        let store = self.store()?;
        Ok(store.list(filter)?.into_iter().filter_map(move |id| store.open_listed(&id)))
    }

    /// The same calls' results, each with its chain's judgement. One that cannot be read is passed over.
    ///
    /// # Errors
    /// As [`Self::logs`].
    pub(crate) fn listed_calls(&self, filter: &Filter) -> Result<impl Iterator<Item = ListedCall> + use<>> {
        let calls = self.calls(filter)?;
        let mut judgements = self.store()?.judgement_finder()?;
        Ok(calls.filter_map(move |call| {
            let judgement = judgements.of(&call);
            // A step that was pruned meanwhile has lost its records too.
            if judgement.as_ref().is_some_and(Judgement::is_unjudged) && !call.path().exists() {
                return None;
            }
            let elapsed_ms = (call.log.state == State::Running).then(|| call.log.header.started.ms_ago());
            let (tool, tool_subject) = call.current_tool().ok().flatten().map(|tool| (tool.name, tool.subject)).unzip();
            let result = call.result_so_far().ok()?;
            let tool_subject = tool_subject.filter(|subject| !subject.is_empty());
            Some(ListedCall { result, judgement, elapsed_ms, tool, tool_subject })
        }))
    }

    /// As [`Self::listed_calls`], but only what a table shows, which the index keeps.
    #[cfg(feature = "cli")]
    pub(crate) fn summaries(&self, filter: &Filter) -> Result<impl Iterator<Item = crate::store::Chosen> + use<>> {
        self.store()?.choose(filter)
    }
}
