//! What a chain file says.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{EnvName, Limit, Many, PathText, Pattern, Scalar};

/// The largest chain file.
pub(crate) const MAX_FILE: u64 = 4 << 20;
pub(crate) const MAX_STEPS: usize = 10_000;

/// Calls whose outputs feed one another.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "cli-gateway chain")]
pub(crate) struct ChainFile {
    /// The start of each run's task id. Default: the file's stem.
    pub(crate) task: Option<String>,
    /// Values for `{{ vars.NAME }}`. `--var` overrides them.
    #[serde(default)]
    pub(crate) vars: BTreeMap<String, Scalar>,
    #[serde(default)]
    pub(crate) step: Vec<Step>,
}

/// One call of a registered CLI.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Step {
    /// Letters, digits, `_` and `-`. Default: `step1`, `step2` and so on.
    pub(crate) id: Option<String>,
    /// The name of a spec.
    pub(crate) cli: String,
    /// Arguments. Each is a template.
    #[serde(default)]
    pub(crate) args: Vec<String>,
    /// A headless prompt, sent as `ask` sends it. A template.
    pub(crate) prompt: Option<String>,
    /// Makes the step's output its answer. A step with a `prompt` is always observed.
    #[serde(default)]
    pub(crate) observe: bool,
    /// Steps whose outputs go to stdin, or `"stdin"` for the chain's own. Default: the step before.
    pub(crate) from: Option<Many<String>>,
    /// Steps that must finish first, and pass no data.
    #[serde(default)]
    pub(crate) after: Many<String>,
    pub(crate) bond: Option<Bond>,
    pub(crate) timeout: Option<Limit>,
    /// The folder to run in, from the caller's. A template.
    pub(crate) cwd: Option<PathText>,
    /// Variables for the child. Each value is a template.
    #[serde(default)]
    pub(crate) env: BTreeMap<EnvName, Scalar>,
    #[serde(default)]
    pub(crate) expect: Expect,
    /// Lets the steps that depend on this one run, and the chain succeed, although it fails.
    #[serde(default)]
    pub(crate) allow_failure: bool,
}

/// `"pipe"` streams the previous step's stdout while both run.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Bond {
    Pipe,
}

/// What must hold for the step to pass.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Expect {
    /// The exit codes that pass. Default: 0.
    pub(crate) exit: Option<Many<i32>>,
    /// Text that the output must hold.
    #[serde(default)]
    pub(crate) contains: Many<String>,
    /// Regular expressions that must match somewhere in the output.
    // Kept as text, because one that is compiled can take megabytes.
    #[serde(default)]
    #[schemars(with = "Many<Pattern>")]
    pub(crate) matches: Many<String>,
    /// A JSON Schema file, from the chain file's folder, that the output must satisfy.
    pub(crate) schema: Option<PathText>,
}

impl Expect {
    pub(crate) fn reads_output(&self) -> bool {
        !self.contains.is_empty() || !self.matches.is_empty() || self.schema.is_some()
    }
}
