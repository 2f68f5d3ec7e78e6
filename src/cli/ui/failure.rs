//! The gateway's own errors as JSON, for a program that passed `--json`.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::Path;

use clap::error::{ContextKind, ContextValue};
use clap::{Arg, ArgMatches, Command};
use serde::Serialize;

use super::advice;
use crate::base::files::expand_home;
use crate::base::text::printable;
use crate::model::{Error, Setting};

/// Why the gateway could not do what it was asked. Under `--json` it is the last line of stderr.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(title = "cli-gateway error"))]
pub(crate) struct Failure {
    /// The error.
    error: Facts,
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Facts {
    /// What sort of error it is. A later version may add kinds.
    kind: Kind,
    /// What is wrong, in words.
    message: String,
    /// The option or operand at fault as `--help` spells it, such as `--cwd` or `CALL`. Null if it is no single one.
    argument: Option<String>,
    /// What the system said of a file or folder.
    cause: Option<Cause>,
    /// The file or folder at fault.
    file: Option<String>,
    /// The line of the fault in that file, from 1.
    line: Option<u32>,
    /// The character within that line, from 1.
    column: Option<u32>,
    /// The key that was broken or is missing, such as `vars.base`.
    rule: Option<String>,
    /// What may have been meant.
    candidates: Vec<String>,
    /// The exit status.
    status: i32,
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum Kind {
    /// A command or an option is unknown, missing, or cannot go with another.
    Syntax,
    /// A value cannot be used, or the request makes no sense.
    #[default]
    Usage,
    /// No log matches.
    NoSuchCall,
    /// The file is not a log that this version can read.
    NotALog,
    /// No spec has that name.
    NoSuchCli,
    /// A spec, chain or configuration file cannot be used.
    Invalid,
    /// The system refused a read or a write.
    Io,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum Cause {
    NotFound,
    PermissionDenied,
    AlreadyExists,
    NotADirectory,
    IsADirectory,
    StorageFull,
    Other,
}

impl From<ErrorKind> for Cause {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::NotFound => Self::NotFound,
            ErrorKind::PermissionDenied => Self::PermissionDenied,
            ErrorKind::AlreadyExists => Self::AlreadyExists,
            ErrorKind::NotADirectory => Self::NotADirectory,
            ErrorKind::IsADirectory => Self::IsADirectory,
            ErrorKind::StorageFull => Self::StorageFull,
            _ => Self::Other,
        }
    }
}

impl Failure {
    /// For a command line that did not parse.
    pub(crate) fn of_parser(error: &clap::Error) -> Self {
        use clap::error::ErrorKind::{InvalidUtf8, InvalidValue, ValueValidation};
        let words = |context| match error.get(context) {
            Some(ContextValue::String(word)) => vec![word.clone()],
            Some(ContextValue::Strings(words)) => words.clone(),
            _ => Vec::new(),
        };
        let is_about_value = matches!(error.kind(), InvalidValue | ValueValidation | InvalidUtf8);
        // What follows the first paragraph is tips and the usage line.
        let text = error.to_string();
        let message = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        let at_fault = [ContextKind::InvalidArg, ContextKind::InvalidSubcommand].into_iter().flat_map(words).next();
        let candidates = [ContextKind::ValidValue, ContextKind::SuggestedArg, ContextKind::SuggestedSubcommand];
        let error = Facts {
            kind: if is_about_value { Kind::Usage } else { Kind::Syntax },
            message: message.lines().map(str::trim).collect::<Vec<_>>().join(" "),
            argument: at_fault.as_deref().and_then(bare_name),
            candidates: candidates.into_iter().flat_map(words).collect(),
            status: error.exit_code(),
            ..Facts::default()
        };
        Self { error }
    }

    /// For an error of the library, which `given` led to.
    pub(crate) fn of(error: &Error, given: &Given<'_>) -> Self {
        let mut facts = Facts { message: error.to_string(), status: advice::exit_status(error), ..Facts::default() };
        let (mut named, mut path) = (None, None);
        match error {
            Error::Usage { candidates, argument, file, cause, .. } => {
                (facts.candidates, facts.cause) = (candidates.clone(), cause.map(Cause::from));
                (named, path) = (argument.and_then(|id| given.named(id)), file.as_deref());
            }
            Error::NoSuchCall { call, .. } => {
                facts.kind = Kind::NoSuchCall;
                named = given.holding(|value| printable(&value.to_string_lossy()) == *call);
            }
            Error::NotALog { path: file, .. } => (facts.kind, path) = (Kind::NotALog, Some(file.as_path())),
            // Only the registry offers other names without a file or a key that they would stand in.
            Error::Invalid { file: None, span: None, rule: None, candidates, .. } if !candidates.is_empty() => {
                (facts.kind, facts.candidates, named) = (Kind::NoSuchCli, candidates.clone(), given.named("name"));
            }
            Error::Invalid { file, span, rule, candidates, .. } => {
                (facts.kind, facts.rule, facts.candidates) = (Kind::Invalid, rule.clone(), candidates.clone());
                (facts.line, facts.column) = span.map(|span| (span.line, span.column)).unzip();
                named = rule.as_ref().filter(|rule| rule.starts_with("vars.")).and_then(|_| given.named("var"));
                path = file.as_deref();
            }
            Error::Io { source, file, setting, .. } => {
                (facts.kind, facts.cause, path) = (Kind::Io, Some(source.kind().into()), file.as_deref());
                named = (*setting == Some(Setting::LogDir)).then(|| "--dir".into());
            }
        }
        facts.argument = named.or_else(|| given.naming(path?));
        facts.file = path.map(|path| path.to_string_lossy().into_owned());
        Self { error: facts }
    }

    /// With its line break. JSON escapes all others.
    pub(crate) fn line(&self) -> String {
        serde_json::to_string(self).unwrap_or_default() + "\n"
    }
}

/// `--timeout <T>` as `--timeout`, and `<CMD>...` as `CMD`.
fn bare_name(shown: &str) -> Option<String> {
    let name = shown.split(' ').next()?.trim_matches(['<', '>', '[', ']', '.']);
    Some(name.to_owned()).filter(|_| !shown.contains('|'))
}

/// For a command line that did not parse, where only `--` shows that the rest is the child's.
pub(crate) fn mentions_json(words: &[OsString]) -> bool {
    words.iter().take_while(|word| *word != "--").any(|word| word == "--json")
}

/// The subcommand that was given, with its values.
pub(crate) struct Given<'a> {
    command: &'a Command,
    values: &'a ArgMatches,
}

impl<'a> Given<'a> {
    pub(crate) fn new(command: &'a Command, values: &'a ArgMatches) -> Self {
        let inner = values.subcommand().and_then(|(name, values)| Some((command.find_subcommand(name)?, values)));
        inner.map_or(Self { command, values }, |(command, values)| Self::new(command, values))
    }

    pub(crate) fn wants_json(&self) -> bool {
        matches!(self.values.try_get_one("json"), Ok(Some(true)))
    }

    /// The library's `task` is `TASK` in some commands and `--task-id` in others.
    fn named(&self, id: &str) -> Option<String> {
        self.command.get_arguments().find(|arg| arg.get_id().as_str().trim_end_matches("_id") == id).map(spelling)
    }

    fn naming(&self, path: &Path) -> Option<String> {
        let whole = |path: &Path| std::path::absolute(expand_home(path)).ok();
        let path = whole(path)?;
        self.holding(|value| whole(value.as_ref()).is_some_and(|value| value == path))
    }

    /// If two hold the value, it is not known which is at fault. A child's own arguments never are.
    fn holding(&self, is_it: impl Fn(&OsStr) -> bool) -> Option<String> {
        let holds = |arg: &&Arg| {
            let values = self.values.try_get_raw(arg.get_id().as_str()).ok().flatten();
            !arg.is_trailing_var_arg_set() && !arg.is_last_set() && values.into_iter().flatten().any(&is_it)
        };
        let mut holders = self.command.get_arguments().filter(holds);
        holders.next().filter(|_| holders.next().is_none()).map(spelling)
    }
}

fn spelling(arg: &Arg) -> String {
    match (arg.get_long(), arg.get_value_names()) {
        (Some(long), _) => format!("--{long}"),
        (None, Some([name, ..])) => name.to_string(),
        (None, _) => arg.get_id().as_str().to_uppercase(),
    }
}
