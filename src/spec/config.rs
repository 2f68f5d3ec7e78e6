//! `config.toml`: settings that belong to no single CLI.

use serde::Deserialize;

use super::source::Source;
use super::values::Pattern;
use crate::base::files;
use crate::model::Result;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub(crate) redact: Redact,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Redact {
    pub(crate) patterns: Vec<Pattern>,
}

pub(crate) fn folder() -> Option<std::path::PathBuf> {
    Some(files::config_home()?.join("cli-gateway"))
}

impl Config {
    pub(crate) fn load() -> Result<Self> {
        match folder().map(|folder| folder.join("config.toml")) {
            Some(path) if path.exists() => Source::read(&path, super::cli::MAX_FILE)?.parse(),
            _ => Ok(Self::default()),
        }
    }
}
