//! An order's checks: from a line of text to a sealed command, and from that to a call.

use std::ffi::OsString;
use std::path::Path;

use crate::base::text::{excerpt, printable};
use crate::call::GatewayResult;
use crate::engine::Engine;
use crate::model::{Error, Result, Verdict};
use crate::plan::{Options, Planner, Target};
use crate::spec::cli::StdinMode;
use crate::work::Desk;
use crate::work::acceptance::CheckRun;
use crate::work::order::{OrderCheck, SealedProgram};

const SHELL_WORDS: [&str; 10] = ["&&", "||", "|", ";", "&", ">", ">>", "<", "2>", "2>&1"];

impl Desk {
    pub(crate) fn seal_check(&self, command: &str, folder: &Path, registered: bool) -> Result<OrderCheck> {
        let refuse = |why: String| {
            Error::usage(printable(&format!("cannot use the check `{command}`: {why}"))).with_argument("check")
        };
        let argv = split(command, cfg!(windows)).map_err(refuse)?;
        let program = self.program_of_check(&argv, folder, registered).map_err(refuse)?;
        Ok(OrderCheck { command: command.into(), argv, program, registered })
    }

    fn program_of_check(&self, argv: &[String], folder: &Path, registered: bool) -> Result<SealedProgram, String> {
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

    /// `options` has the task and the limits.
    pub(crate) fn run_check(
        &self,
        check: &OrderCheck,
        folder: &Path,
        options: &Options,
        registered_only: bool,
    ) -> Result<CheckRun> {
        let not_run = |why: String| {
            Ok(CheckRun { command: check.command.clone(), call: None, fault: Some(format!("was not run: {why}")) })
        };
        if options.cancel.is_cancelled() {
            return not_run("the acceptance was cancelled".into());
        }
        let registered = check.registered || registered_only;
        match self.program_of_check(&check.argv, folder, registered) {
            Err(why) => return not_run(why),
            Ok(now) if now != check.program => {
                return not_run(format!("it leads to {now}, and the order has {}", check.program));
            }
            Ok(_) => {}
        }
        let options = options.clone().cwd(folder).stdin(StdinMode::Null).capture(true).changes(true);
        let (name, args) = (&check.argv[0], check.argv[1..].iter().map(Into::into).collect::<Vec<_>>());
        let (program, spec) = (name.into(), registered.then(|| self.registry.get(name)));
        let target =
            spec.as_ref().map_or(Target::Command(&program, &self.registry), |spec| Target::Cli(name, spec.as_ref()));
        let mut plan = Planner::new(&self.caller, target, &args, &options).plan()?;
        plan.keep_worktree_apart(&self.caller);
        let engine = Engine { store: &self.store, caller: &self.caller, cancel: &options.cancel, sole_call: false };
        let result = engine.call(&plan, &mut ())?.recording.result()?;
        Ok(CheckRun { command: check.command.clone(), fault: fault_of(&result), call: Some(result.id) })
    }
}

fn fault_of(result: &GatewayResult) -> Option<String> {
    if result.verdict == Verdict::Ok {
        return None;
    }
    let ending = result.error.clone().unwrap_or_else(|| format!("exit code {}", result.exit_status()));
    let last_words = result.stdout_tail.lines().chain(result.stderr_tail.lines()).rfind(|line| !line.trim().is_empty());
    let last_words = last_words.map(|line| format!(": {}", excerpt(line.trim(), 200))).unwrap_or_default();
    Some(format!("fails now, with {ending}, in {}{last_words}", result.id))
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
