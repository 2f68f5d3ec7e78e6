//! `agents`: the operators, and installing them where a host agent reads them.

use std::fs;
use std::path::PathBuf;

use strum::{Display, EnumString, VariantNames};

use super::Gateway;
use crate::base::files;
use crate::model::{Context, Error, Result, Setting};

const OPERATORS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/operators.rs"));

/// A subagent's prompt, for driving one CLI through the gateway.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Operator {
    /// The CLI that it drives.
    pub name: String,
    /// What it is good for.
    pub description: String,
    /// The prompt, in Markdown with frontmatter.
    pub text: String,
}

/// An agent that hands work to operators.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Host {
    /// ZCode.
    Zcode,
    /// Claude Code.
    Claude,
    /// opencode.
    Opencode,
}

/// Where [`Gateway::install_operators`] writes.
#[derive(Clone, Debug)]
#[must_use]
pub struct InstallRequest {
    host: Host,
    project: bool,
    force: bool,
}

impl InstallRequest {
    /// Installs for this host in the user's home, and keeps files that were edited.
    pub fn new(host: Host) -> Self {
        Self { host, project: false, force: false }
    }

    /// With `true`, installs into the project in the working directory.
    pub fn project(self, project: bool) -> Self {
        Self { project, ..self }
    }

    /// With `true`, overwrites files that were edited.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }
}

/// One file of an installation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InstalledFile {
    /// Where it is.
    pub path: PathBuf,
    /// What happened to it.
    pub outcome: InstallOutcome,
}

/// What happened to one file of an installation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum InstallOutcome {
    /// It was written.
    Installed,
    /// It was already as it should be.
    Unchanged,
    /// It was edited, or is from another version, and was left alone.
    Kept,
}

impl Gateway {
    /// The operators that come with this version.
    pub fn operators(&self) -> Vec<Operator> {
        let operator = |&(name, text): &(&str, &str)| Operator {
            name: name.into(),
            description: text.lines().find_map(|line| line.strip_prefix("description: ")).unwrap_or_default().into(),
            text: text.into(),
        };
        OPERATORS.iter().map(operator).collect()
    }

    /// Writes the operators where a host reads them, in its form.
    ///
    /// # Errors
    /// If there is no home folder, or a file cannot be written.
    pub fn install_operators(&self, request: &InstallRequest) -> Result<Vec<InstalledFile>> {
        let no_home = || Error::usage("there is no home folder; set HOME").with_setting(Setting::Project);
        let folder = request.host.folder(request.project).ok_or_else(no_home)?;
        fs::create_dir_all(&folder).at("create", &folder)?;
        let install = |(name, text): &(&str, &str)| {
            let (path, text) = (folder.join(format!("{name}.md")), request.host.adapt(text));
            let outcome = match path.exists().then(|| fs::read(&path).at("read", &path)).transpose()? {
                Some(present) if present == text.as_bytes() => InstallOutcome::Unchanged,
                Some(_) if !request.force => InstallOutcome::Kept,
                _ => fs::write(&path, text).at("write", &path).map(|()| InstallOutcome::Installed)?,
            };
            Ok(InstalledFile { path, outcome })
        };
        OPERATORS.iter().map(install).collect()
    }
}

impl Host {
    fn folder(self, project: bool) -> Option<PathBuf> {
        let own = match self {
            Self::Zcode => ".zcode",
            Self::Claude => ".claude",
            Self::Opencode => ".opencode",
        };
        let base = match self {
            _ if project => own.into(),
            Self::Opencode => files::config_home()?.join(&own[1..]),
            _ => files::home()?.join(own),
        };
        Some(base.join("agents"))
    }

    /// The operator with only the frontmatter that this host takes.
    fn adapt(self, operator: &str) -> String {
        let operator = operator.replace("\r\n", "\n");
        let (keys, added): (&[&str], &str) = match self {
            Self::Zcode => return operator,
            Self::Claude => (&["name:", "description:", "tools:"], ""),
            Self::Opencode => (&["description:"], "mode: subagent\n"),
        };
        let (frontmatter, body) = operator.split_once("\n---\n").unwrap_or_default();
        let kept = frontmatter.lines().filter(|line| keys.iter().any(|key| line.starts_with(key)));
        format!("---\n{}\n{added}---\n{body}", kept.collect::<Vec<_>>().join("\n"))
    }
}
