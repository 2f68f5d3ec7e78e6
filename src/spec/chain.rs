//! What a chain file says.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::cli::Access;
use super::values::{EnvName, Limit, Many, PathText, Scalar};

/// The largest chain file.
pub(crate) const MAX_FILE: u64 = 4 << 20;
pub(crate) const MAX_STEPS: usize = 10_000;
pub(crate) const MAX_ITEMS: usize = 10_000;
pub(crate) const MAX_TRIES: u32 = 100;

/// Calls whose outputs feed one another.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(test, schemars(title = "cli-gateway chain"))]
pub(crate) struct ChainFile {
    /// The start of each run's task id. Default: the file's stem.
    pub(crate) task: Option<String>,
    /// Values for `{{ vars.NAME }}`. `--var` overrides them.
    #[serde(default)]
    pub(crate) vars: BTreeMap<String, Scalar>,
    #[serde(default)]
    pub(crate) budget: Budget,
    #[serde(default)]
    pub(crate) step: Vec<Step>,
}

/// What a run and its resumes may spend. Once one is spent, no further call starts.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Budget {
    /// US dollars, as the CLIs report them.
    pub(crate) cost_usd: Option<f64>,
    /// Input and output tokens together.
    pub(crate) tokens: Option<u64>,
    /// When it is up, the running calls are cancelled too.
    pub(crate) time: Option<Limit>,
}

/// A call of a registered CLI, or a patch to apply.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Step {
    /// Letters, digits, `_` and `-`. Default: `step1`, `step2` and so on.
    pub(crate) id: Option<String>,
    /// The name of a spec. It may be a template over a `for_each` list that is written out.
    pub(crate) cli: Option<String>,
    /// Arguments. Each is a template.
    #[serde(default)]
    pub(crate) args: Vec<String>,
    /// A headless prompt, sent as `ask` sends it. A template.
    pub(crate) prompt: Option<String>,
    /// A file, from the chain file's folder, that holds the prompt.
    pub(crate) prompt_file: Option<PathText>,
    /// What the prompted CLI may do.
    pub(crate) access: Option<Access>,
    /// The model to ask for. A template.
    pub(crate) model: Option<String>,
    /// A step whose conversation the prompt continues.
    pub(crate) resume: Option<String>,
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
    pub(crate) idle_timeout: Option<Limit>,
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
    /// An expression. If it is false, the step is not needed.
    pub(crate) when: Option<String>,
    pub(crate) for_each: Option<ForEach>,
    /// How often the step may be tried until it passes its gate. Default: 1.
    pub(crate) tries: Option<u32>,
    /// The CLIs that take over, in turn, from one that is missing, logged out, out of quota or overloaded.
    #[serde(default)]
    pub(crate) fallback: Many<Fallback>,
    /// Runs each item in a git worktree of its own.
    #[serde(default)]
    pub(crate) worktree: bool,
    pub(crate) pick: Option<Pick>,
    /// Brings the patch of `steps.ID`, or of `steps.ID.items[N]`, into the caller's tree.
    pub(crate) apply: Option<String>,
    /// Asks before the step runs.
    #[serde(default)]
    pub(crate) approve: bool,
    /// `false` runs the step again on every resume. `true` keeps a step with no prompt even if the tree has changed.
    pub(crate) reuse: Option<bool>,
}

/// The step runs once for each item of this list, or of the list that this expression gives.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected a list, or an expression such as \"steps.files.lines\"")]
pub(crate) enum ForEach {
    Expression(String),
    List(Vec<serde_json::Value>),
}

/// A CLI's name, or one with arguments and a model of its own.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, deny_unknown_fields, expecting = "expected a CLI's name, or { cli, args, model }")]
pub(crate) enum Fallback {
    Name(String),
    Call {
        cli: String,
        #[serde(default)]
        args: Vec<String>,
        model: Option<String>,
    },
}

/// Which one item of a `for_each` stands for the step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Pick {
    /// The first that passes. The others are cancelled.
    First,
    /// Of those that pass, the one with the smallest patch.
    Smallest,
}

/// A call that must pass for the step to pass.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Check {
    /// The name of a spec.
    pub(crate) cli: String,
    /// Arguments. Each is a template.
    #[serde(default)]
    pub(crate) args: Vec<String>,
    /// A prompt, which the step's output and patch follow. A template.
    pub(crate) prompt: Option<String>,
    pub(crate) access: Option<Access>,
    pub(crate) model: Option<String>,
    pub(crate) timeout: Option<Limit>,
    /// Variables for the child. Each value is a template.
    #[serde(default)]
    pub(crate) env: BTreeMap<EnvName, Scalar>,
    #[serde(default)]
    pub(crate) expect: Expect,
}

/// `"pipe"` streams the previous step's stdout while both run.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Bond {
    Pipe,
}

/// What must hold for the step to pass.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
    #[cfg_attr(test, schemars(with = "Many<super::values::Pattern>"))]
    pub(crate) matches: Many<String>,
    /// A JSON Schema file, from the chain file's folder, that the output must satisfy.
    pub(crate) schema: Option<PathText>,
    pub(crate) check: Option<Box<Check>>,
    /// The work must be accepted by the order of the chain's task.
    #[serde(default)]
    pub(crate) order: bool,
    /// Globs, as in `.gitignore`. Every file that the step changes must match one.
    pub(crate) scope: Option<Many<String>>,
    /// No file that the step changes may match one of these.
    #[serde(default)]
    pub(crate) protect: Many<String>,
}

impl Expect {
    pub(crate) fn reads_changes(&self) -> bool {
        self.scope.is_some() || !self.protect.is_empty()
    }

    pub(crate) fn reads_output(&self) -> bool {
        !self.contains.is_empty() || !self.matches.is_empty() || self.schema.is_some()
    }
}
