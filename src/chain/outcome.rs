//! What a run of a chain gives.

use serde::{Deserialize, Serialize};

use crate::call::GatewayResult;
use crate::model::{Spend, Usage};

/// What happened in one run of a chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(title = "cli-gateway chain result"))]
#[non_exhaustive]
pub struct ChainResult {
    /// The run's task id.
    pub task: String,
    /// The steps that ran or were reused, counted by element.
    pub formula: String,
    /// Every step passed, or was allowed to fail.
    pub success: bool,
    /// How long this run took.
    pub duration_ms: u64,
    /// The sum of what this run's calls reported. It does not say which calls reported nothing; `spend` does.
    pub usage: Usage,
    /// What this run spent, with estimates and the number of calls that had no price. Reused steps do not count.
    #[serde(default)]
    pub spend: Spend,
    /// The same with all that was spent before this resume, which is what a budget counts.
    #[serde(default)]
    pub total_spend: Spend,
    /// In the order of the file.
    pub steps: Vec<StepResult>,
    /// `ok`, `failed`, `cancelled`, `waiting` (for an approval) or `over_budget`. Later versions may add others.
    #[serde(default)]
    pub outcome: String,
    /// What deserves a look, such as steps that were reused although the work tree has changed.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// The fault of the gateway's own that stopped the run, such as a log that could not be written.
    #[serde(default)]
    pub error: Option<String>,
}

/// What happened to one step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct StepResult {
    /// The step's id.
    pub step: String,
    /// Whether it passed.
    pub status: StepStatus,
    /// Why it failed or was skipped.
    pub reasons: Vec<String>,
    /// Its last call other than a check, or that of the item that it picked. Null if it made none.
    pub result: Option<GatewayResult>,
    /// The calls of all its items, tries, fallbacks and checks, in the order of the items.
    #[serde(default)]
    pub calls: Vec<GatewayResult>,
    /// The ids of those calls whose outputs, in this order, are the step's output.
    #[serde(default)]
    pub outputs: Vec<String>,
}

/// Whether a step passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum StepStatus {
    /// It ran and passed.
    Ok,
    /// It ran, or was refused, and did not pass.
    Failed,
    /// It did not start.
    Skipped,
    /// It passed in the run that this one resumes.
    Reused,
    /// Its `when` was false.
    NotNeeded,
    /// It awaits an approval.
    Waiting,
}
