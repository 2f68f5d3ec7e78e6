use std::path::{Path, PathBuf};

use toml::Value;

use super::output::{print, print_text};
use super::table::{Table, cell};
use crate::base::text::{count, excerpt, printable};
use crate::call::samples;
use crate::chain::Chain;
use crate::gateway::Gateway;
use crate::model::{Error, Result};
use crate::registry::{MergedSpec, Registry};
use crate::spec::config::Config;
use crate::spec::source::Source;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway registry show git\n  cli-gateway registry check mytool.toml")]
pub(super) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the registered CLIs
    #[command(after_help = "Example:\n  cli-gateway registry list")]
    List,
    /// Show each value of a spec, with the file it came from
    #[command(after_help = "Example:\n  cli-gateway registry show git")]
    Show {
        /// A registered CLI
        name: String,
    },
    /// Check spec or chain files, and run the specs' samples
    #[command(after_help = "Example:\n  cli-gateway registry check mytool.toml review.toml")]
    Check {
        /// The files [default: every registered spec, and config.toml]
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
    },
}

impl Args {
    pub(super) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        match &self.action {
            Action::List => list(&gateway.registry).map(|()| 0),
            Action::Show { name } => show(&gateway.registry.get(name)?).map(|()| 0),
            Action::Check { files } => check(gateway, files),
        }
    }
}

fn list(registry: &Registry) -> Result<()> {
    let mut table = Table::new(["NAME", "STATUS", "COMMAND", "FROM", "DESCRIPTION"]);
    for name in registry.names() {
        table.add(match registry.get(&name) {
            Ok(entry) => {
                let commands: Vec<_> = entry.commands.iter().map(|command| command.to_string_lossy()).collect();
                let files: Vec<&str> = entry
                    .layers
                    .iter()
                    .map(|layer| if layer.built_in { "built-in" } else { &layer.source.name })
                    .collect();
                let status = if entry.disabled().is_some() { "disabled" } else { "enabled" };
                [name, status.into(), commands.join(" or "), files.join(" + "), cell(entry.spec.description.as_ref())]
            }
            Err(error) => [name, "invalid".into(), String::new(), String::new(), excerpt(&error.to_string(), 160)],
        });
    }
    print_text(table)
}

fn show(entry: &MergedSpec) -> Result<()> {
    let origins = entry.origins()?;
    print(|out| {
        let files: Vec<&str> = entry.layers.iter().map(|layer| layer.source.name.as_str()).collect();
        writeln!(out, "{}", printable(&format!("# {}: {}", entry.name, files.join(", then "))))?;
        if !origins.iter().any(|(key, ..)| key == "command") {
            writeln!(
                out,
                "command = {}  # the default: its name",
                printable(&Value::from(entry.name.as_str()).to_string())
            )?;
        }
        for (key, value, file) in &origins {
            let lines = match value {
                Value::Array(tables) if tables.iter().any(Value::is_table) => {
                    (0..).zip(tables).map(|(at, table): (usize, _)| format!("{key}[{at}] = {table}")).collect()
                }
                value => vec![format!("{key} = {value}")],
            };
            lines.iter().try_for_each(|line| writeln!(out, "{}", printable(&format!("{line}  # {file}"))))?;
        }
        Ok(())
    })
}

fn check(gateway: &Gateway, files: &[PathBuf]) -> Result<i32> {
    let mut outcomes: Vec<(String, Result<Vec<String>>)> =
        files.iter().map(|file| (file.display().to_string(), check_file(gateway, file))).collect();
    if files.is_empty() {
        let registry = &gateway.registry;
        outcomes.extend(
            registry
                .names()
                .into_iter()
                .map(|name| (name.clone(), registry.get(&name).and_then(|entry| check_spec(&entry)))),
        );
        outcomes.extend(Config::load().err().map(|error| ("config.toml".into(), Err(error))));
    }
    let failures = outcomes.iter().filter(|(_, outcome)| outcome.is_err()).count();
    print(|out| {
        for (name, outcome) in &outcomes {
            writeln!(out, "{} {}", if outcome.is_ok() { "ok  " } else { "FAIL" }, printable(name))?;
            let messages = outcome.as_ref().map_or_else(|error| vec![error.to_string()], Clone::clone);
            messages
                .iter()
                .flat_map(|message| message.lines())
                .try_for_each(|line| writeln!(out, "     {}", printable(line)))?;
        }
        writeln!(out, "{} checked, {}", outcomes.len(), count(failures, "failure")).map(|()| (failures > 0).into())
    })
}

/// Gives the file's warnings.
fn check_file(gateway: &Gateway, file: &Path) -> Result<Vec<String>> {
    let source = Source::read(file, crate::spec::chain::MAX_FILE)?;
    let keys: toml::Table = source.parse()?;
    if ["step", "steps", "vars", "task"].iter().any(|key| keys.contains_key(*key)) {
        Chain::from_file(file)?.check(gateway).map(|()| Vec::new())
    } else if file.file_name().is_some_and(|name| name == "config.toml") {
        source.parse::<Config>().map(|_| Vec::new())
    } else {
        check_spec(&gateway.registry.with_file(file)?)
    }
}

fn check_spec(entry: &MergedSpec) -> Result<Vec<String>> {
    let origins = entry.origins()?;
    let at = |key: &str, path: &str, message: &str| -> Error {
        let file = origins.iter().find(|(known, ..)| known == key).map(|(.., file)| *file);
        let layer = entry.layers.iter().find(|layer| Some(layer.source.name.as_str()) == file);
        layer.unwrap_or(&entry.layers[0]).source.error_at(path, message)
    };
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
    Ok(idle.map(|value| warn(value).to_string()).collect())
}
