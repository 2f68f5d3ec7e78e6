//! From a line of text to a sealed command.

use std::ffi::OsString;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::text::printable;
use crate::model::{Error, Result};
use crate::plan::{Options, Planner, Target};
use crate::work::Desk;

/// The file that a command led to when the order was made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SealedProgram {
    /// The absolute path that is run.
    pub path: String,
    /// Where that leads, if it is a link or a shim.
    pub target: Option<String>,
}

impl std::fmt::Display for SealedProgram {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.target {
            Some(target) => write!(f, "{} -> {target}", self.path),
            None => f.write_str(&self.path),
        }
    }
}

/// A command that must pass for the work to be accepted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct OrderCheck {
    /// The command as it was given.
    pub command: String,
    /// Its words.
    pub argv: Vec<String>,
    /// What its first word led to.
    pub program: SealedProgram,
    /// Whether it runs as a registered CLI, within that CLI's policy.
    pub registered: bool,
    /// Whether it runs in the tree's root, as those of the project's file do, and not in the order's folder.
    #[serde(default)]
    pub in_root: bool,
}

const SHELL_WORDS: [&str; 10] = ["&&", "||", "|", ";", "&", ">", ">>", "<", "2>", "2>&1"];

impl Desk {
    pub(crate) fn seal_check(&self, command: &str, folder: &Path, registered: bool) -> Result<OrderCheck> {
        let refuse = |why: String| {
            Error::usage(printable(&format!("cannot use the check `{command}`: {why}"))).with_argument("check")
        };
        let argv = words_of(command).map_err(refuse)?;
        let program = self.program_of_check(&argv, folder, registered).map_err(refuse)?;
        Ok(OrderCheck { command: command.into(), argv, program, registered, in_root: false })
    }

    pub(super) fn program_of_check(
        &self,
        argv: &[String],
        folder: &Path,
        registered: bool,
    ) -> Result<SealedProgram, String> {
        let (name, args) = argv.split_first().ok_or("it is empty")?;
        let args: Vec<OsString> = args.iter().map(Into::into).collect();
        if !registered {
            return self.program_of(Target::Command(&name.into(), &self.registry), &args, folder, true);
        }
        let spec = self.registry.get(name).map_err(|error| error.to_string())?;
        if spec.spec.prompt.is_some() {
            return Err(format!("`{name}` is an agent, and only a registered CLI that is none may be a check here"));
        }
        self.program_of(Target::Cli(name, Ok(&spec)), &args, folder, true)
    }

    /// What a call in `folder` would start. With `must_be_allowed`, one that would be refused is an error.
    pub(crate) fn program_of(
        &self,
        target: Target<'_>,
        args: &[OsString],
        folder: &Path,
        must_be_allowed: bool,
    ) -> Result<SealedProgram, String> {
        let (caller, options) = (self.caller.clone(), Options::new().cwd(folder));
        let plan = Planner::new(&caller, target, args, &options).plan().map_err(|error| error.to_string())?;
        if let Some(refusal) = plan.refusal.as_ref().filter(|_| must_be_allowed) {
            return Err(refusal.message.clone());
        }
        let program = plan.locate(&caller).map_err(|(_, why)| why)?;
        let text = |path: &Path| path.to_string_lossy().into_owned();
        Ok(SealedProgram { path: text(&program.executable), target: program.target().as_deref().map(text) })
    }
}

pub(crate) fn words_of(command: &str) -> Result<Vec<String>, String> {
    Some(split(command, cfg!(windows))?).filter(|words| !words.is_empty()).ok_or_else(|| "it is empty".into())
}

/// Splits as a POSIX shell does, except that on Windows a backslash is part of a path and escapes nothing.
fn split(command: &str, keeps_backslashes: bool) -> Result<Vec<String>, String> {
    if command.contains('\0') {
        return Err("it holds a NUL byte".into());
    }
    let guarded = if keeps_backslashes { command.trim().replace('\\', "\0") } else { command.trim().to_owned() };
    let words = shlex::split(&guarded).ok_or("a quote is not closed")?;
    // One that was quoted is meant for the program, as in `find -exec ... ';'`.
    let is_bare = |word: &str| command.split_whitespace().any(|bare| bare == word);
    match words.iter().find(|word| SHELL_WORDS.contains(&word.as_str()) && is_bare(word)) {
        Some(word) => Err(format!(
            "no shell runs it, so `{word}` would be an argument; give each command as a check, or use a script"
        )),
        None => Ok(words.iter().map(|word| word.replace('\0', "\\")).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn a_windows_path_keeps_its_backslashes() {
        let words = split(r#""C:\Program Files\t.exe" tests\a.py 'b\' "c\""#, true).unwrap();
        assert_eq!(words, [r"C:\Program Files\t.exe", r"tests\a.py", r"b\", r"c\"]);
    }

    #[test]
    fn only_a_bare_shell_operator_is_refused() {
        assert!(split("a && b", false).unwrap_err().contains("no shell"));
        assert_eq!(split("sh -c 'a && b' ';'", false).unwrap(), ["sh", "-c", "a && b", ";"]);
    }
}
