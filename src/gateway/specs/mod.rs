//! `registry`: listing, showing and checking specs.

mod rule_doubts;

use std::path::{Path, PathBuf};
use std::slice;

use toml::Value;

use super::Gateway;
use crate::call::samples;
use crate::chain::Chain;
use crate::model::{Error, Result};
use crate::registry::MergedSpec;
use crate::spec::config::Config;
use crate::spec::source::Source;
use crate::workspace::Globs;

/// One registered CLI.
#[derive(Debug, Default)]
pub(crate) struct SpecSummary {
    /// Its name.
    pub name: String,
    /// Whether it may run.
    pub enabled: bool,
    /// The programs that are tried, in order.
    pub commands: Vec<PathBuf>,
    /// Where its spec comes from: `built-in`, or a file for each layer.
    pub layers: Vec<String>,
    /// Its `description`.
    pub description: Option<String>,
    /// Why its spec cannot be used. Only the name is then known.
    pub error: Option<Error>,
}

/// All that a CLI's spec sets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SpecDetail {
    /// The CLI's name.
    pub name: String,
    /// Its layers, later over earlier.
    pub files: Vec<String>,
    /// Each value that holds.
    pub values: Vec<SpecValue>,
}

/// One value of a spec.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SpecValue {
    /// Its key, such as `policy.deny_args` or `observe.rule[2]`.
    pub key: String,
    /// The value, in TOML.
    pub toml: String,
    /// The layer that sets it. `None` for a default.
    pub file: Option<String>,
}

/// What [`Gateway::check_specs`] found in one spec or file.
#[derive(Debug)]
pub(crate) struct SpecCheck {
    /// The CLI's name, or the file's.
    pub name: String,
    /// The first fault.
    pub error: Option<Error>,
    /// What is allowed, but probably not meant.
    pub warnings: Vec<String>,
}

impl SpecCheck {
    fn new(name: String, outcome: Result<Vec<String>>) -> Self {
        match outcome {
            Ok(warnings) => Self { name, error: None, warnings },
            Err(error) => Self { name, error: Some(error), warnings: Vec::new() },
        }
    }
}

impl Gateway {
    /// Every registered CLI, by name.
    pub(crate) fn specs(&self) -> Vec<SpecSummary> {
        let summary = |name: String| match self.registry.get(&name) {
            Ok(merged) => SpecSummary {
                name,
                enabled: merged.disabled().is_none(),
                commands: merged.commands,
                layers: merged
                    .layers
                    .into_iter()
                    .map(|layer| if layer.built_in { "built-in".into() } else { layer.source.name })
                    .collect(),
                description: merged.spec.description,
                error: None,
            },
            Err(error) => SpecSummary { name, error: Some(error), ..SpecSummary::default() },
        };
        self.registry.names().into_iter().map(summary).collect()
    }

    /// Each value of a CLI's spec, with the file that it came from.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the name is not registered, or its spec cannot be used.
    pub(crate) fn spec(&self, name: &str) -> Result<SpecDetail> {
        let merged = self.registry.get(name)?;
        let origins = merged.origins()?;
        let mut values = Vec::new();
        if !origins.iter().any(|(key, ..)| key == "command") {
            values.push(SpecValue { key: "command".into(), toml: Value::from(name).to_string(), file: None });
        }
        for (key, value, file) in origins {
            let mut add =
                |key, value: &Value| values.push(SpecValue { key, toml: value.to_string(), file: Some(file.into()) });
            match &value {
                Value::Array(tables) if tables.iter().any(Value::is_table) => {
                    tables.iter().enumerate().for_each(|(at, table)| add(format!("{key}[{at}]"), table));
                }
                value => add(key, value),
            }
        }
        let files = merged.layers.iter().map(|layer| layer.source.name.clone()).collect();
        Ok(SpecDetail { name: name.into(), files, values })
    }

    /// Checks spec, chain and configuration files, and runs the specs' samples. With no files, it checks every
    /// registered spec and `config.toml`.
    pub(crate) fn check_specs(&self, files: &[PathBuf]) -> Vec<SpecCheck> {
        if !files.is_empty() {
            return files
                .iter()
                .map(|file| SpecCheck::new(file.display().to_string(), self.check_file(file)))
                .collect();
        }
        let registered = self.registry.names().into_iter().map(|name| {
            let outcome = self.registry.get(&name).and_then(|merged| check_spec(&merged));
            SpecCheck::new(name, outcome)
        });
        registered.chain(Config::load().err().map(|error| SpecCheck::new("config.toml".into(), Err(error)))).collect()
    }

    /// Gives the file's warnings.
    fn check_file(&self, file: &Path) -> Result<Vec<String>> {
        let source = Source::read(file, crate::spec::chain::MAX_FILE)?;
        let keys: toml::Table = source.parse()?;
        if ["step", "steps", "vars", "task"].iter().any(|key| keys.contains_key(*key)) {
            self.prepare_chain(&Chain::from_file(file)?).map(|_| Vec::new())
        } else if file.file_name().is_some_and(|name| name == "config.toml") {
            source.parse::<Config>().map(|_| Vec::new())
        } else {
            check_spec(&self.registry.with_file(file)?)
        }
    }
}

fn check_spec(entry: &MergedSpec) -> Result<Vec<String>> {
    let origins = entry.origins()?;
    let at = |key: &str, path: &str, message: &str| -> Error {
        let file = origins.iter().find(|(known, ..)| known == key).map(|(.., file)| *file);
        let layer = entry.layers.iter().find(|layer| Some(layer.source.name.as_str()) == file);
        layer.unwrap_or(&entry.layers[0]).source.error_at(path, message)
    };
    for (place, glob) in entry.spec.own_files.iter().enumerate() {
        Globs::new(slice::from_ref(glob))
            .map_err(|error| at("own_files", &format!("/own_files/{place}"), &error.to_string()))?;
    }
    // The built-in samples are for the built-in rules.
    let file_of =
        |key: &str| origins.iter().find(|(known, ..)| known == key).map(|(.., file)| file.starts_with("built-in"));
    let outdated = file_of("observe.sample") == Some(true) && file_of("observe.rule") == Some(false);
    for recipe in entry.spec.observe.iter().filter(|_| !outdated) {
        for (place, sample) in recipe.sample.iter().enumerate() {
            samples::run(recipe, sample)
                .map_err(|(key, why)| at("observe.sample", &format!("/observe/sample/{place}/{key}"), &why))?;
        }
    }
    let idle = entry.spec.retry_on.iter().flat_map(|values| values.iter()).filter(|value| *value != "spawn");
    let warn = |value| {
        at(
            "retry_on",
            "/retry_on",
            &format!(
                "warning: `retry_on = \"{value}\"` has no effect; only a call that could not start is ever retried"
            ),
        )
    };
    let mut warnings: Vec<String> = idle.map(|value| warn(value).to_string()).collect();
    warnings.extend(rule_doubts::warnings(entry, outdated)?);
    Ok(warnings)
}
