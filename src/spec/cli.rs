//! What one TOML file says about one CLI.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::recipe::Recipe;
use super::values::{EnvName, Limit, Many, PathText, Scalar, Size};

/// The largest spec file.
pub(crate) const MAX_FILE: u64 = 1 << 20;
/// The largest prompt that is read from a file or from stdin.
pub(crate) const MAX_PROMPT: u64 = 64 << 20;

/// How cli-gateway runs one CLI. The file's stem is its name, and every key is optional.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(test, schemars(title = "cli-gateway spec"))]
pub(crate) struct Spec {
    /// One line for `registry list`.
    pub(crate) description: Option<String>,
    /// The program, or alternatives of which the first found is run. Default: the spec's name.
    pub(crate) command: Option<Many<PathText>>,
    /// `false` takes the CLI off the whitelist.
    pub(crate) enabled: Option<bool>,
    /// Ends a call after this long. Default: none.
    pub(crate) default_timeout: Option<Limit>,
    /// Ends a call that prints nothing for this long. Default: none.
    pub(crate) idle_timeout: Option<Limit>,
    /// Ends a call that prints more than this. Default: 4 GiB.
    pub(crate) max_output: Option<Size>,
    /// `false` leaves the output unrecorded.
    pub(crate) capture: Option<bool>,
    pub(crate) capture_via: Option<CaptureVia>,
    pub(crate) stdin: Option<StdinMode>,
    /// How many characters of each stream a result holds. Default: 2000.
    pub(crate) tail: Option<usize>,
    /// Whether calls record what they change. Default: if they are observed or belong to a task.
    pub(crate) changes: Option<bool>,
    /// Globs, as in `.gitignore`, for the state that the CLI keeps in a project. It is no part of the work.
    #[serde(default)]
    pub(crate) own_files: Vec<String>,
    /// The folder to run in. Default: the caller's.
    pub(crate) cwd: Option<PathText>,
    /// Only `"spawn"` has an effect: a call that could not start may be retried.
    pub(crate) retry_on: Option<Many<String>>,
    /// Variables that the child does not inherit.
    #[serde(default)]
    pub(crate) env_remove: Vec<String>,
    /// Variables set for the child.
    #[serde(default)]
    pub(crate) env: BTreeMap<EnvName, Scalar>,
    pub(crate) policy: Option<Policy>,
    #[serde(default)]
    pub(crate) probe: Probe,
    pub(crate) prompt: Option<Prompt>,
    pub(crate) observe: Option<Recipe>,
}

/// What the child's stdout is while it is recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, Display, EnumString)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum CaptureVia {
    /// A pipe, which gives back-pressure.
    #[default]
    Pipe,
    /// A regular file, followed live, for programs that exit without flushing a pipe.
    File,
}

/// What the child gets on stdin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Display, EnumString)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum StdinMode {
    /// The caller's stdin, passed on and recorded.
    Record,
    /// The caller's stdin itself, unrecorded.
    Inherit,
    /// Nothing.
    Null,
}

/// Which arguments may be passed. The policy of every layer must hold, so a later one only tightens.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Policy {
    /// The subcommand must be one of these.
    pub(crate) allow_subcommands: Option<Vec<String>>,
    /// Every flag must be one of these, spelled in full.
    pub(crate) allow_flags: Option<Vec<String>>,
    /// Every flag before the subcommand must be one of these.
    pub(crate) allow_leading_flags: Option<Vec<String>>,
    /// No argument may be one of these.
    #[serde(default)]
    pub(crate) deny_args: Vec<String>,
    /// Variables that a caller may not set. A final `*` matches any ending.
    #[serde(default)]
    pub(crate) deny_env: Vec<String>,
    /// The short options that take a value: with `-S` here, `-STODO` is not read as `-S -T -O -D -O`.
    #[serde(default)]
    pub(crate) value_flags: Vec<ShortFlag>,
    /// `false` if the CLI may take a word after `--` for a flag. Default: true.
    pub(crate) double_dash_ends_flags: Option<bool>,
    /// What holds for some subcommands only.
    #[serde(default)]
    pub(crate) subcommand: Vec<SubcommandPolicy>,
}

/// What a policy adds for some subcommands.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct SubcommandPolicy {
    /// The subcommands. Default: every one.
    names: Option<Vec<String>>,
    /// No argument may be one of these.
    #[serde(default)]
    pub(crate) deny_args: Vec<String>,
    /// Arguments that are put right after the subcommand, such as those that turn off what the CLI would start.
    #[serde(default)]
    pub(crate) add_args: Vec<String>,
    /// The short options that take a value.
    #[serde(default)]
    pub(crate) value_flags: Vec<ShortFlag>,
    /// `false` if they may take a word after `--` for a flag.
    pub(crate) double_dash_ends_flags: Option<bool>,
}

impl SubcommandPolicy {
    pub(crate) fn covers(&self, subcommand: &str) -> bool {
        self.names.as_ref().is_none_or(|names| names.iter().any(|name| name == subcommand))
    }
}

/// A dash and one character, such as `-m`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub(crate) struct ShortFlag(pub(crate) char);

impl ShortFlag {
    pub(crate) fn parse(flag: &str) -> Option<Self> {
        flag.strip_prefix('-')?.parse().ok().filter(|&option| option != '-').map(Self)
    }
}

impl TryFrom<String> for ShortFlag {
    type Error = String;

    fn try_from(flag: String) -> Result<Self, String> {
        Self::parse(&flag)
            .ok_or_else(|| format!("{flag:?} is no short option; write a dash and one character, as in `-m`"))
    }
}

/// How `doctor` checks the CLI.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Probe {
    /// Arguments that print the version. Default: `["--version"]`.
    pub(crate) args: Option<Vec<String>>,
    /// Whether `doctor` lists this CLI when it is missing, and fails if the spec is your own. Default: true for your own specs.
    pub(crate) required: Option<bool>,
}

impl Probe {
    pub(crate) fn args(&self) -> Vec<String> {
        self.args.clone().unwrap_or_else(|| vec!["--version".into()])
    }
}

/// How `ask` and a chain's `prompt` reach the CLI.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Prompt {
    /// Arguments that start a headless run.
    #[serde(default)]
    pub(crate) args: Vec<String>,
    pub(crate) via: Option<Via>,
    /// With `via = "arg"`: sends the prompt as `FLAG=PROMPT`, so that it may start with a dash.
    pub(crate) flag: Option<String>,
    /// With `via = "arg"`: a word such as `--` that goes before the prompt, for the same purpose.
    pub(crate) separator: Option<String>,
    /// Arguments that continue a conversation. `{session}` stands for its id.
    pub(crate) resume: Option<Vec<String>>,
    /// What chooses a model. `{model}` stands for its name.
    pub(crate) model: Option<Level>,
    #[serde(default)]
    pub(crate) access: AccessLevels,
    /// The level of a prompt for which neither the caller nor an order names one.
    pub(crate) default_access: Option<Access>,
    #[serde(default)]
    pub(crate) untrusted: Untrusted,
}

/// How the CLI is kept from the project's own settings, whose hooks and plugins would run outside every level. It
/// applies over MCP, where the caller may have written them.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Untrusted {
    /// Arguments that make it ignore them.
    pub(crate) args: Vec<String>,
    /// Variables that make it ignore them.
    pub(crate) env: BTreeMap<EnvName, Scalar>,
    /// Files and folders that it loads even so. A call is refused if its folder, or one above that, has one.
    pub(crate) still_loads: Vec<String>,
}

/// How much an agent may change. Each level allows all that the one before it does.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Deserialize,
    Serialize,
    Display,
    EnumString,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Access {
    /// It may write nothing.
    Read,
    /// It may write inside the folder that it runs in.
    Edit,
    /// It may do all that its user may.
    Full,
}

/// How the CLI is held to each level of access. A level that is left out is refused.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct AccessLevels {
    /// What stops every write, also those of a shell command.
    read: Option<Level>,
    /// What allows writes inside the working folder, and stops those outside it.
    edit: Option<Level>,
    /// What allows everything.
    full: Option<Level>,
    pub(crate) checks: Option<CheckAccess>,
    /// Under `read` and `edit`, every flag of the caller's must be one of these.
    pub(crate) allow_flags: Option<Vec<String>>,
    /// Under `read` and `edit`, no argument of the caller's may be one of these.
    #[serde(default)]
    pub(crate) deny_args: Vec<String>,
    /// Variables that a caller may not set under `read` and `edit`. A final `*` matches any ending.
    #[serde(default)]
    pub(crate) deny_env: Vec<String>,
}

/// What stands in for `edit` under an order with checks: the same, and a shell that runs just those commands.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct CheckAccess {
    /// How one command is allowed. `{command}` stands for it.
    pub(crate) each: String,
    /// In its arguments and variables, `{checks}` stands for all of those, with commas between them.
    pub(crate) level: Level,
}

impl AccessLevels {
    pub(crate) fn get(&self, access: Access) -> Option<&Level> {
        match access {
            Access::Read => self.read.as_ref(),
            Access::Edit => self.edit.as_ref(),
            Access::Full => self.full.as_ref(),
        }
    }
}

/// The arguments that set a level or a model, or a table of arguments and variables.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, deny_unknown_fields, expecting = "expected a list of arguments, or a table with `args` and `env`")]
pub(crate) enum Level {
    Args(Vec<String>),
    Table {
        #[serde(default)]
        args: Vec<String>,
        #[serde(default)]
        env: BTreeMap<EnvName, Scalar>,
    },
}

impl Level {
    pub(crate) fn args(&self) -> &[String] {
        let (Self::Args(args) | Self::Table { args, .. }) = self;
        args
    }

    pub(crate) fn env(&self) -> Vec<(String, String)> {
        let Self::Table { env, .. } = self else { return Vec::new() };
        env.iter().map(|(name, value)| (name.0.clone(), value.to_string())).collect()
    }
}

/// How the prompt travels. Default: on stdin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Via {
    Stdin,
    Arg,
}
