//! `agents`: the operators and the foreman's skill, and installing them where a host agent reads them.

pub(crate) mod hooks;
mod host;
mod settings;

use std::fs;
use std::path::{Path, PathBuf};

pub use host::Host;
use settings::{Hook, Settings};
use strum::Display;

use crate::base::digest::Digest;
use crate::base::text::{printable, shell_quote};
use crate::gateway::Gateway;
use crate::model::{Context, Error, Result, Setting};

const OPERATORS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/operators.rs"));
const FOREMAN: &str = include_str!("../../../agents/cli-gateway-foreman/SKILL.md");
const TEMPLATE: &str = include_str!("../../../agents/operator.md");
const STAMP: &str = "\n<!-- installed by cli-gateway: ";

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

/// Where [`Gateway::install_operators`] writes.
#[derive(Clone, Debug)]
#[must_use]
pub struct InstallRequest {
    host: Host,
    project: bool,
    force: bool,
    only: Vec<String>,
    hook_program: Option<PathBuf>,
}

impl InstallRequest {
    /// Installs for this host in the user's home, and keeps files that were edited.
    pub fn new(host: Host) -> Self {
        Self { host, project: false, force: false, only: Vec::new(), hook_program: None }
    }

    /// With `true`, installs into the project in the working directory.
    pub fn project(self, project: bool) -> Self {
        Self { project, ..self }
    }

    /// With `true`, overwrites files that were edited.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Installs this operator, and no other that is not named too. Default: all.
    pub fn only(mut self, name: impl Into<String>) -> Self {
        self.only.push(name.into());
        self
    }

    /// Adds the hook that checks the operators' reports to the host's settings. `program` is a `cli-gateway` binary.
    /// Only [`Host::Claude`] has such a hook.
    pub fn hooks(self, program: impl Into<PathBuf>) -> Self {
        Self { hook_program: Some(program.into()), ..self }
    }

    /// Each chosen operator's CLI and facts.
    fn chosen(&self) -> Result<Vec<(&'static str, &'static str)>> {
        let is_named = |name: &String, cli: &str| name == cli || *name == self.host.agent_name(cli);
        if let Some(name) = self.only.iter().find(|name| !OPERATORS.iter().any(|(cli, _)| is_named(name, cli))) {
            let known: Vec<&str> = OPERATORS.iter().map(|&(cli, _)| cli).collect();
            let message = format!("there is no operator `{}`; there are {}", printable(name), known.join(", "));
            return Err(Error::usage(message).with_candidates(known));
        }
        let is_chosen = |cli: &str| self.only.is_empty() || self.only.iter().any(|name| is_named(name, cli));
        Ok(OPERATORS.iter().copied().filter(|(cli, _)| is_chosen(cli)).collect())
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
    /// It was edited, or is someone else's, and was left alone.
    Kept,
}

impl Gateway {
    /// The operators that come with this version.
    pub fn operators(&self) -> Vec<Operator> {
        let operator = |&(name, facts): &(&str, &str)| {
            let text = operator_text(name, facts);
            let description = text.lines().find_map(|line| line.strip_prefix("description: ")).unwrap_or_default();
            Operator { name: name.into(), description: description.into(), text }
        };
        OPERATORS.iter().map(operator).collect()
    }

    /// Writes the operators and the foreman's skill where a host reads them, in its form, and adds the hook if asked.
    ///
    /// # Errors
    /// If there is no home folder, or a file cannot be written. [`Error::Usage`], before anything is written, for an
    /// unknown operator, a host that has no hook, or settings that cannot be understood.
    pub fn install_operators(&self, request: &InstallRequest) -> Result<Vec<InstalledFile>> {
        let no_home = || Error::usage("there is no home folder; set HOME").with_setting(Setting::Project);
        let (host, chosen) = (request.host, request.chosen()?);
        let folder = host.folder(request.project).ok_or_else(no_home)?;
        let hook = match &request.hook_program {
            None => None,
            Some(_) if host != Host::Claude => {
                return Err(Error::usage(format!("{host} has no hook for a subagent's stop; only claude has")));
            }
            Some(program) => {
                let (program, mut settings) =
                    (self.hook_program(program)?, Settings::read(folder.join("settings.json"))?);
                // What cannot be understood is refused before anything is written.
                operator_hooks(&program, "").iter().try_for_each(|hook| settings.set(hook, true))?;
                Some((program, settings))
            }
        };
        let file_of = |name: &str| folder.join("agents").join(format!("{name}.md"));
        let mut done = Vec::new();
        for (cli, facts) in chosen {
            done.push(install(
                file_of(&host.agent_name(cli)),
                &host.adapt(cli, &operator_text(cli, facts)),
                request.force,
            )?);
        }
        let skill = folder.join("skills").join("cli-gateway-foreman").join("SKILL.md");
        done.push(install(skill, &FOREMAN.replace("\r\n", "\n"), request.force)?);
        if let Some((program, mut settings)) = hook {
            // An agent of the user's own that merely has an operator's name must not be held to our rules.
            let is_foreign =
                |name: &str| matches!(read(&file_of(name)), Ok(Some(text)) if !text.contains("cli-gateway"));
            let names = OPERATORS.iter().map(|(cli, _)| host.agent_name(cli)).filter(|name| !is_foreign(name));
            let matcher = format!("^({})$", names.collect::<Vec<_>>().join("|"));
            operator_hooks(&program, &matcher).iter().try_for_each(|hook| settings.set(hook, true))?;
            let changed = settings.save()?;
            let outcome = if changed { InstallOutcome::Installed } else { InstallOutcome::Unchanged };
            done.push(InstalledFile { path: settings.path, outcome });
        }
        Ok(done)
    }

    /// The start of the line that the host gives to a POSIX shell, which on Windows is Git Bash.
    fn hook_program(&self, program: &Path) -> Result<String> {
        let word = |path: &Path| match path.to_str() {
            Some(text) if cfg!(windows) => Ok(text.replace('\\', "/")),
            Some(text) => Ok(text.to_owned()),
            None => Err(Error::usage(format!("{} is not UTF-8, so no settings file can name it", path.display()))),
        };
        let mut words = vec![word(program)?];
        if self.log_dir.is_some() {
            words.extend(["--dir".into(), word(&self.log_folder()?)?]);
        }
        Ok(shell_quote(&words))
    }
}

/// In auto mode a subagent reports through a tool, and a block of its stop is discarded.
fn operator_hooks<'a>(program: &'a str, agents: &'a str) -> [Hook<'a>; 2] {
    [("SubagentStop", agents), ("PreToolUse", "SubagentHandback")].map(|(event, matcher)| Hook {
        event,
        matcher: Some(matcher),
        program,
        words: &["hook", "subagent-stop"],
        timeout: None,
        has_groups: true,
    })
}

/// The file's text as it was before an editor or git changed its encoding or its line ends.
fn read(path: &Path) -> Result<Option<String>> {
    let bytes = path.exists().then(|| fs::read(path).at("read", path)).transpose()?;
    Ok(bytes.map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n")))
}

fn operator_text(name: &str, facts: &str) -> String {
    let mut facts: toml::Table = facts.parse().expect("an operator's file is TOML");
    facts.insert("name".into(), name.into());
    let text = minijinja::Environment::new().render_str(TEMPLATE, minijinja::value::Serde(&facts));
    text.expect("the operators' template is sound") + "\n"
}

/// The text with a last line by which any later version can tell that nobody has edited it.
fn stamped(text: &str) -> String {
    format!("{text}{STAMP}{:.16} -->\n", Digest::of(text.as_bytes()).sha256)
}

fn install(path: PathBuf, text: &str, force: bool) -> Result<InstalledFile> {
    let is_unedited = |present: &str| present.rsplit_once(STAMP).is_some_and(|(text, _)| stamped(text) == present);
    let outcome = match read(&path)? {
        Some(present) if present == stamped(text) => InstallOutcome::Unchanged,
        Some(present) if !force && !is_unedited(&present) => InstallOutcome::Kept,
        _ => {
            path.parent().into_iter().try_for_each(|folder| fs::create_dir_all(folder).at("create", folder))?;
            fs::write(&path, stamped(text)).at("write", &path).map(|()| InstallOutcome::Installed)?
        }
    };
    Ok(InstalledFile { path, outcome })
}
