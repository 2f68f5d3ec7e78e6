//! The terms by which work is judged: as a user gives them, and as they are sealed.

pub(crate) mod project;
mod sealed;

use std::path::PathBuf;

pub use sealed::SealedTerms;
pub(crate) use sealed::Sealer;

use crate::base::text::shell_quote;
use crate::work::judge::Remedy;
use crate::workspace::Globs;

/// How work is to be judged. Each term replaces the one in the project's `.cli-gateway.toml`, except that
/// [`protect`](Self::protect) adds to it. Globs are as in `.gitignore`, from the work tree's root.
///
/// ```
/// let terms = cli_gateway::Terms::new().check("cargo test").protect(".github/**");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[must_use]
pub struct Terms {
    pub(crate) checks: Vec<String>,
    pub(crate) setup: Vec<String>,
    pub(crate) results: Vec<String>,
    pub(crate) tests: Vec<String>,
    pub(crate) scope: Vec<String>,
    pub(crate) protect: Vec<String>,
    pub(crate) known_failures: Vec<String>,
    pub(crate) allow: Vec<String>,
    pub(crate) keep_green: bool,
    pub(crate) hidden: Option<PathBuf>,
    pub(crate) hidden_checks: Vec<String>,
    pub(crate) read_only: bool,
}

macro_rules! adders {
    ($($(#[$doc:meta])* $method:ident => $field:ident,)*) => {$(
        $(#[$doc])*
        pub fn $method(mut self, value: impl Into<String>) -> Self {
            self.$field.push(value.into());
            self
        }
    )*};
}

impl Terms {
    /// Just those of the project.
    pub fn new() -> Self {
        Self::default()
    }

    adders! {
        /// Adds a command that must pass. It is split into words, and no shell runs it.
        check => checks,
        /// Adds a command that installs dependencies, for work that changes a manifest or a lock file.
        setup => setup,
        /// Adds a glob of JUnit XML files that the checks write.
        results => results,
        /// Adds a glob of files that are tests or their settings.
        tests => tests,
        /// Adds a glob of files that may change. No others may then.
        scope => scope,
        /// Adds a glob of files that must not change.
        protect => protect,
        /// Adds a pattern of tests that fail at the start and may go on failing.
        known_failure => known_failures,
        /// Adds a glob of files that anyone may change. Tests in them may be altered or removed.
        allow => allow,
        /// Adds a command for the hidden tests. Without one, the checks run them.
        hidden_check => hidden_checks,
    }

    /// With `true`, no test need turn green.
    pub fn keep_green(self, keep_green: bool) -> Self {
        Self { keep_green, ..self }
    }

    /// The files in this folder are laid over the copy for one more run.
    pub fn hidden(self, folder: impl Into<PathBuf>) -> Self {
        Self { hidden: Some(folder.into()), ..self }
    }

    /// With `true`, no file may change.
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// As options of the command, after these words.
    pub(crate) fn command_line(&self, start: &[&str]) -> String {
        let hidden = self.hidden.iter().map(|folder| folder.to_string_lossy().into_owned()).collect();
        let lists = [
            ("check", &self.checks),
            ("setup", &self.setup),
            ("results", &self.results),
            ("tests", &self.tests),
            ("scope", &self.scope),
            ("protect", &self.protect),
            ("known-failure", &self.known_failures),
            ("allow", &self.allow),
            ("hidden", &hidden),
            ("hidden-check", &self.hidden_checks),
        ];
        let mut words: Vec<String> = start.iter().map(ToString::to_string).collect();
        for (name, value) in lists.iter().flat_map(|(name, values)| values.iter().map(move |value| (name, value))) {
            match value.starts_with('-') {
                true => words.push(format!("--{name}={value}")),
                false => words.extend([format!("--{name}"), value.clone()]),
            }
        }
        let switches = [("--keep-green", self.keep_green), ("--read-only", self.read_only)];
        words.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| name.into()));
        shell_quote(&words)
    }

    /// These terms, and what the remedy adds. `None` if it adds nothing.
    pub(crate) fn with_remedy(mut self, remedy: Remedy) -> Option<Self> {
        let is_any = remedy != Remedy::default();
        self.allow.extend(remedy.allow.iter().map(|path| Globs::exactly(path)));
        self.known_failures.extend(remedy.known_failures);
        self.keep_green |= remedy.keep_green;
        is_any.then_some(self)
    }
}
