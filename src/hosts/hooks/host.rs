//! What differs between the agent CLIs that can run a hook. Each has a file in `hosts.d`.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::base::files;
use crate::base::text::{printable, suggestion};
use crate::model::{Error, Result};

const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/hosts.rs"));

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HookHost {
    #[serde(skip)]
    pub(crate) name: &'static str,
    /// Where its settings are, from the home folder, unless the variable names another place.
    folder: String,
    folder_variable: Option<String>,
    /// The file there that holds hooks.
    file: String,
    /// The `version` that a new such file needs.
    pub(crate) version: Option<u32>,
    /// Whether an event's hooks stand in groups.
    #[serde(default = "yes")]
    pub(crate) has_groups: bool,
    pub(crate) prompt_event: String,
    pub(crate) stop_event: String,
    pub(crate) timeout: Timeout,
    #[serde(default)]
    tells_by: Telling,
    /// A stop with one of these in its input is a subagent's, or comes while one still works.
    #[serde(default)]
    not_the_end: Vec<Sign>,
    pub(crate) trust: Option<Trust>,
}

fn yes() -> bool {
    true
}

#[derive(Debug, Deserialize)]
pub(crate) struct Timeout {
    pub(crate) key: String,
    /// In the host's own unit.
    pub(crate) value: u64,
    /// How long it then really waits.
    pub(crate) seconds: u64,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Telling {
    #[default]
    SystemMessage,
    Progress,
}

#[derive(Debug, Deserialize)]
struct Sign {
    key: String,
    /// A part of the value's JSON.
    holds: String,
}

/// Where the host notes the hooks that its user has trusted: under `PATH:EVENT:GROUP:HOOK` in a table of a TOML file.
#[derive(Debug, Deserialize)]
pub(crate) struct Trust {
    pub(crate) file: String,
    pub(crate) table: String,
    /// What it calls the two events there.
    pub(crate) events: [String; 2],
    pub(crate) advice: String,
}

impl HookHost {
    pub(crate) fn names() -> impl Iterator<Item = &'static str> + Clone {
        BUILT_IN.iter().map(|(name, _)| *name)
    }

    pub(crate) fn named(name: &str) -> Result<Self> {
        let Some((name, text)) = BUILT_IN.iter().find(|(known, _)| *known == name) else {
            let message = format!("there is no hook for `{}`{}", printable(name), suggestion(name, Self::names()));
            return Err(Error::usage(message).with_candidates(Self::names()));
        };
        Ok(Self { name, ..toml::from_str(text).map_err(|error| Error::invalid(format!("{name}.toml: {error}")))? })
    }

    pub(crate) fn folder(&self) -> Result<PathBuf> {
        let chosen = self.folder_variable.as_deref().and_then(files::env_path);
        chosen
            .or_else(|| Some(files::home()?.join(&self.folder)))
            .ok_or_else(|| Error::usage("there is no home folder; set HOME"))
    }

    pub(crate) fn file(&self) -> Result<PathBuf> {
        Ok(self.file.split('/').fold(self.folder()?, |path, name| path.join(name)))
    }

    pub(crate) fn is_the_end(&self, input: &Value) -> bool {
        let shows = |sign: &Sign| match input.get(&sign.key) {
            Some(Value::Array(items)) => items.iter().any(|it| it["type"].to_string().contains(&sign.holds)),
            value => value.is_some_and(|it| it.to_string().contains(&sign.holds)),
        };
        !self.not_the_end.iter().any(shows)
    }

    /// What the hook prints, to tell the user this and perhaps to send the agent back.
    pub(crate) fn reply(&self, to_user: &str, to_agent: Option<&str>) -> String {
        let mut last = to_agent.map_or(json!({}), |reason| json!({ "decision": "block", "reason": reason }));
        match self.tells_by {
            Telling::SystemMessage => last["systemMessage"] = to_user.into(),
            Telling::Progress => return format!("{}\n{last}\n", json!({ "type": "progress", "message": to_user })),
        }
        format!("{last}\n")
    }
}

#[cfg(test)]
mod tests {
    use super::HookHost;

    #[test]
    fn every_hosts_file_is_read() {
        assert_eq!(HookHost::names().filter(|name| HookHost::named(name).is_ok()).count(), 5);
    }
}
