//! What each tool takes. The comments on the fields are what a model reads.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::JsonObject;
use crate::base::text::excerpt;
use crate::model::{Error, Result};
use crate::spec::cli::Access;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListClis {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Ask {
    /// An agent from `list_clis`.
    pub(super) cli: String,
    /// All that the agent needs to know. It does not see your conversation.
    pub(super) prompt: String,
    /// The id of the task that the call belongs to.
    pub(super) task: Option<String>,
    /// `read` (the default) writes nothing. `edit` may write inside the project, if the server allows it.
    #[schemars(with = "Option<String>", extend("enum" = ["read", "edit"]))]
    pub(super) access: Option<Access>,
    /// The model, by the name that the CLI knows it by.
    pub(super) model: Option<String>,
    /// The id of an earlier call of this CLI, to continue its conversation.
    pub(super) resume: Option<String>,
    /// The folder to run in, within the project. Default: the project.
    pub(super) cwd: Option<String>,
    /// How long to wait before returning the id of a call that still runs. Default: 45. At most 50 count.
    pub(super) wait_seconds: Option<f64>,
    /// Ends the call after this long. Default: as the CLI's spec says, which is usually never.
    pub(super) timeout_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RunCli {
    /// A command from `list_clis`.
    #[serde(alias = "name")]
    pub(super) cli: String,
    /// Its arguments, with the subcommand first. No shell runs them, and none may lead outside the project.
    #[serde(default)]
    pub(super) args: Vec<String>,
    /// The id of the task that the call belongs to.
    pub(super) task: Option<String>,
    /// The folder to run in, within the project. Default: the project.
    pub(super) cwd: Option<String>,
    /// How long to wait before returning the id of a call that still runs. Default: 45. At most 50 count.
    pub(super) wait_seconds: Option<f64>,
    /// Ends the call after this long.
    pub(super) timeout_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Wait {
    /// The call's id.
    #[serde(alias = "call")]
    pub(super) id: String,
    /// How long to wait. Default: 45. At most 50 count.
    pub(super) wait_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Cancel {
    /// The call's id.
    #[serde(alias = "call")]
    pub(super) id: String,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(super) enum View {
    Answer,
    Stdout,
    Stderr,
    Diff,
    Events,
    Result,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Replay {
    /// The call's id.
    #[serde(alias = "call")]
    pub(super) id: String,
    /// `diff` is what the call changed, and `events` what an agent did. Default: an agent's answer, or else stdout.
    pub(super) view: Option<View>,
    /// The `next_offset` of the page before. Default: 0.
    pub(super) offset: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Task {
    /// The task's id.
    #[serde(alias = "id")]
    pub(super) task: String,
    /// The `next_offset` of the page before. Default: 0.
    pub(super) offset: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct VerifyReport {
    /// The report's Markdown text, not its path. A block quote after a receipt must be that call's exact words.
    pub(super) report: String,
    /// Every call that it cites must belong to this task.
    pub(super) task: Option<String>,
    /// Every call that it cites must be one of this CLI.
    pub(super) cli: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Order {
    /// A new task id. A task has one order.
    pub(super) task: String,
    /// What is to be achieved.
    pub(super) goal: String,
    /// The agents that must do the work. Default: any call of the task may.
    #[serde(default)]
    pub(super) clis: Vec<String>,
    /// Globs, as in .gitignore, of the only files that may change.
    #[serde(default)]
    pub(super) scope: Vec<String>,
    /// Globs of the files that must not change.
    #[serde(default)]
    pub(super) protect: Vec<String>,
    /// Command lines that must pass, such as `cargo test`. Each must be one that `run_cli` would run. Default: those
    /// of the project's .cli-gateway.toml.
    #[serde(default)]
    pub(super) checks: Vec<String>,
    /// Tests that fail now and may go on failing. `*` matches any part of an id.
    #[serde(default)]
    pub(super) known_failures: Vec<String>,
    /// No test need turn green, as in a refactor.
    #[serde(default)]
    pub(super) keep_green: bool,
    /// No file may change.
    #[serde(default)]
    pub(super) read_only: bool,
    /// The folder in which the checks run, within the project. Default: the project.
    pub(super) cwd: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Accept {
    /// The task to judge.
    pub(super) task: String,
    /// The report's Markdown text, not its path. It must verify, and cite every failed call.
    pub(super) report: Option<String>,
    /// The seal that `order` gave.
    pub(super) seal: Option<String>,
    /// Run no check and seal nothing. The work can then be rejected, but not accepted.
    #[serde(default)]
    pub(super) dry_run: bool,
    /// How long to wait before returning an id for `wait`. Default: 45. At most 50 count.
    pub(super) wait_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Judge {
    /// Judge all that has changed since HEAD left this branch or commit. Default: since HEAD.
    pub(super) since: Option<String>,
    /// Command lines that must pass. Each must be one that `run_cli` would run. Default: the project's own.
    #[serde(default)]
    pub(super) checks: Vec<String>,
    /// No test need turn green, as in a refactor.
    #[serde(default)]
    pub(super) keep_green: bool,
    /// The folder in which the checks run, within the project. Default: the project.
    pub(super) cwd: Option<String>,
    /// How long to wait before returning an id for `wait`. Default: 45. At most 50 count.
    pub(super) wait_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Do {
    /// An agent that `list_clis` shows with the access `edit`.
    pub(super) cli: String,
    /// What is to be achieved. The work starts from HEAD.
    pub(super) goal: String,
    /// The task's id. That of an earlier `do` goes on with it. Default: a new one.
    pub(super) task: Option<String>,
    /// Command lines that must pass. Each must be one that `run_cli` would run. Default: the project's own.
    #[serde(default)]
    pub(super) checks: Vec<String>,
    /// Globs, as in .gitignore, of the only files that may change.
    #[serde(default)]
    pub(super) scope: Vec<String>,
    /// No test need turn green, as in a refactor.
    #[serde(default)]
    pub(super) keep_green: bool,
    /// How often the agent may try. Default: 3.
    pub(super) tries: Option<u32>,
    /// An agent that first writes hidden tests from the goal.
    pub(super) examiner: Option<String>,
    /// The model, by the name that the CLI knows it by.
    pub(super) model: Option<String>,
    /// The folder to work in, within the project. Default: the project.
    pub(super) cwd: Option<String>,
    /// How long to wait before returning an id for `wait`. Default: 45. At most 50 count.
    pub(super) wait_seconds: Option<f64>,
}

pub(super) fn parse<T: DeserializeOwned>(mut arguments: JsonObject) -> Result<T> {
    // Some models send null for all that they leave out.
    arguments.retain(|_, value| !value.is_null());
    serde_json::from_value(Value::Object(arguments))
        .map_err(|error| Error::usage(format!("cannot use the arguments: {}", excerpt(&error.to_string(), 600))))
}

/// In the plain part of JSON Schema that every model's API takes: no references, formats or lists of types.
pub(super) fn schema<T: JsonSchema>() -> JsonObject {
    let generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    let whole = generator.into_root_schema_for::<T>();
    let mut properties = whole.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    for property in properties.values_mut().filter_map(Value::as_object_mut) {
        property.retain(|key, _| key != "format" && key != "default");
        if let Some(first) = property.get("type").and_then(|types| types.get(0)).cloned() {
            property.insert("type".into(), first);
        }
        if let Some(Value::Array(choices)) = property.get_mut("enum") {
            choices.retain(|choice| !choice.is_null());
        }
    }
    let required = whole.get("required").cloned().unwrap_or_else(|| json!([]));
    let parts = [
        ("type", json!("object")),
        ("properties", properties.into()),
        ("required", required),
        ("additionalProperties", json!(false)),
    ];
    parts.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}
