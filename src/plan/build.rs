//! Deciding a call: the request over the spec over the defaults.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use super::choices::Choices;
use super::prompt::CommandLine;
use super::target::Resolved;
use super::{Environment, Options, Piece, Plan, Refusal, Stdin, Target, environment, format, policy, prompt};
use crate::base::files::real_path;
use crate::exec::Limits;
use crate::model::{Error, Format, Result};
use crate::spec::cli::{Spec, StdinMode};
use crate::spec::values::EnvName;

pub(crate) const DEFAULT_TAIL: usize = 2000;
pub(crate) const DEFAULT_MAX_OUTPUT: u64 = 4 << 30;

/// All that a plan is made from.
pub(crate) struct Planner<'a> {
    pub(crate) caller: &'a Environment,
    pub(crate) target: Target<'a>,
    pub(crate) args: &'a [OsString],
    pub(crate) prompt: Option<&'a str>,
    /// The session that the prompt continues.
    pub(crate) session: Option<&'a str>,
    /// What to give the child on stdin, in place of what the options say.
    pub(crate) feed: Option<Vec<Piece>>,
    pub(crate) options: &'a Options,
    /// False while a chain is checked and the subcommand awaits another step's output.
    pub(crate) subcommand_known: bool,
}

impl<'a> Planner<'a> {
    pub(crate) fn new(caller: &'a Environment, target: Target<'a>, args: &'a [OsString], options: &'a Options) -> Self {
        Self { caller, target, args, prompt: None, session: None, feed: None, options, subcommand_known: true }
    }

    /// An error is wrong usage. What the gateway refuses gives a plan with a refusal.
    pub(crate) fn plan(mut self) -> Result<Plan> {
        self.check()?;
        let (options, prompted) = (self.options, self.prompt.is_some());
        let observed = options.observe || prompted;
        let target = self.target.resolve(self.args);
        let no_spec = Spec::default();
        let spec = target.governing.map_or(&no_spec, |merged| &merged.spec);
        let described = target.describing.as_ref().map_or(&no_spec, |merged| &merged.spec);

        let mut feed = self.feed.take().or_else(|| options.input.clone().map(|bytes| vec![Piece::Bytes(bytes)]));
        let access = options.access.or(spec.prompt.as_ref().filter(|_| prompted).and_then(|it| it.default_access));
        let choose = |entry| Choices::new(entry, (access, prompted), options, self.args);
        let (choices, mut refusal) = match target.governing.map(choose) {
            Some(Ok(choices)) => (choices, None),
            Some(Err(refusal)) => (Choices::default(), Some(refusal)),
            None => (Choices::default(), None),
        };
        let given = [&choices.args, self.args].concat();
        let mut line = match self.command_line(&target, &given, &mut feed) {
            Ok(line) => line,
            Err(why) => {
                refusal.get_or_insert(why.into());
                CommandLine::plain(self.args)
            }
        };
        refusal = refusal.or_else(|| self.check_policy(&target, &line, &given, &choices).err());

        let recipe = described.observe.clone().filter(|_| observed).unwrap_or_default();
        line.guard_resume_with(&recipe.flags);
        let own_args = &line.without_prompt()[target.wrapper_args..];
        let words: Vec<_> = own_args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
        let (format, flags) = format::decide(&recipe, &words, prompted);
        let args = target.governing.into_iter().fold(line.joined(&flags), |args, it| policy::with_additions(it, args));
        let asked = Some(line.joined(&[])).filter(|asked| *asked != args);
        refusal = refusal.or_else(|| prompt::check_length(&args).err().map(Into::into));

        let cwd = match &options.cwd {
            Some(cwd) => Some(self.folder(cwd)?),
            None => self.folder_of_spec(&target).unwrap_or_else(|why| {
                refusal.get_or_insert(why);
                None
            }),
        };
        let cwd = cwd.or_else(|| self.caller.folder.clone().filter(|_| self.caller.is_moved).map(Into::into));
        let (env, search_path) = self.variables(spec, &choices, target.governing.is_some());
        let captures = observed || options.capture.or(spec.capture).unwrap_or(true);
        let task = options.task.clone().or_else(|| self.caller.task());
        Ok(Plan {
            id: None,
            search_path,
            asked,
            args,
            prompt: self.prompt.map(prompt::for_header),
            session: self.session.map(Into::into),
            access,
            cwd,
            env,
            env_remove: spec.env_remove.clone(),
            stdin: self.stdin(feed, spec.stdin.or(observed.then_some(StdinMode::Record))),
            capture: captures.then(|| options.capture_via.or(described.capture_via).unwrap_or_default()),
            limits: self.limits(spec, captures),
            tail: options.tail.or(spec.tail).unwrap_or(DEFAULT_TAIL),
            retries: options.retry_count,
            answers: prompted || (!flags.is_empty() && format == Format::Jsonl),
            resumes: self.session.is_some() || format::has_any(&words, &recipe.resumes),
            observe: observed.then_some((format, recipe)),
            tree_rules: None,
            keeps_trees: false,
            trial: None,
            changes: options.changes.or(spec.changes).unwrap_or(observed || task.is_some()),
            task,
            bonds: Vec::new(),
            inputs: Vec::new(),
            chain: None,
            in_pipeline: false,
            refusal: target.refusal.or(refusal),
            element: target.element,
            commands: target.commands,
            warnings: target.warnings,
        })
    }

    /// The arguments, with the prompt among them or at the start of `feed`.
    fn command_line(
        &self,
        target: &Resolved<'_>,
        given: &[OsString],
        feed: &mut Option<Vec<Piece>>,
    ) -> Result<CommandLine, String> {
        let Some(text) = self.prompt else { return Ok(CommandLine::plain(given)) };
        if let Some(spec) = target.governing.and_then(|entry| entry.spec.prompt.as_ref()) {
            return prompt::arrange(&target.element, spec, text, self.session, given, feed);
        }
        *feed = Some(Vec::new());
        Err(target.governing.map_or_else(|| format!("`{}` has no spec", target.element), prompt::missing_table))
    }

    /// What a level or a model adds is judged as if the caller had given it.
    fn check_policy(
        &self,
        target: &Resolved<'_>,
        line: &CommandLine,
        given: &[OsString],
        choices: &Choices,
    ) -> Result<(), Refusal> {
        let Some(spec) = target.governing else { return Ok(()) };
        let names: Vec<&str> = self.options.env.iter().chain(&choices.env).map(|(name, _)| name.as_str()).collect();
        let call = policy::Call {
            args: &line.without_prompt(),
            callers: given,
            env: &names,
            subcommand_known: self.subcommand_known,
        };
        policy::check(spec, &call)
    }

    fn folder(&self, path: &Path) -> Result<OsString> {
        let (why, cause) = match real_path(&self.caller.resolve(path)) {
            Ok(real) if real.is_dir() => return Ok(real.into()),
            Ok(_) => ("it is not a folder".into(), ErrorKind::NotADirectory),
            Err(error) => (error.to_string(), error.kind()),
        };
        Err(Error::usage(format!("cannot run in {}: {why}", path.display())).with_argument("cwd").with_cause(cause))
    }

    fn folder_of_spec(&self, target: &Resolved<'_>) -> Result<Option<OsString>, Refusal> {
        let Some(cwd) = target.governing.and_then(|spec| spec.cwd.as_ref()) else { return Ok(None) };
        self.folder(cwd).map(Some).map_err(|why| Refusal {
            message: format!("{why}; it is the `cwd` of the spec of `{}`", target.element),
            rule: Some("cwd".into()),
        })
    }

    /// The variables to set, and the `PATH` to find the program in if they change it.
    fn variables(
        &self,
        spec: &Spec,
        choices: &Choices,
        registered: bool,
    ) -> (Vec<(String, OsString)>, Option<OsString>) {
        let from_spec: Vec<_> =
            spec.env.iter().map(|(name, value)| (name.0.clone(), value.to_string().into())).collect();
        let mut all = from_spec.clone();
        for (name, value) in self.options.env.iter().chain(&choices.env) {
            environment::set(&mut all, name.clone(), value);
        }
        // A caller's PATH must not put another program behind a registered name.
        let search_path = environment::get(if registered { &from_spec } else { &all }, "PATH").cloned();
        (all, search_path)
    }

    fn limits(&self, spec: &Spec, captures: bool) -> Limits {
        let options = self.options;
        Limits {
            timeout: options.timeout.or(spec.default_timeout.map(|limit| limit.0)),
            idle_timeout: options.idle_timeout.or(spec.idle_timeout.map(|limit| limit.0)).filter(|_| captures),
            max_output: options.max_output.or(spec.max_output.map(|size| size.0)).unwrap_or(DEFAULT_MAX_OUTPUT),
        }
    }

    fn check(&self) -> Result<()> {
        let options = self.options;
        let uncaptured = options.capture == Some(false);
        let faults = [
            (self.target.is_empty(), "argv", "the command is empty; name a program to run"),
            (options.timeout == Some(Duration::ZERO), "timeout", "a time limit must be more than zero"),
            (options.idle_timeout == Some(Duration::ZERO), "idle_timeout", "a time limit must be more than zero"),
            (options.max_output == Some(0), "max_output", "the output limit must be more than zero"),
            (options.task.as_deref() == Some(""), "task", "the task id is empty"),
            (
                self.prompt.is_none() && (options.access.is_some() || options.model.is_some()),
                if options.access.is_some() { "access" } else { "model" },
                "`access` and `model` need a prompt; without one, pass the CLI's own flags",
            ),
            (
                uncaptured && (options.observe || self.prompt.is_some()),
                "no_capture",
                "a call that is not captured cannot be observed",
            ),
            (
                uncaptured && options.idle_timeout.is_some(),
                "idle_timeout",
                "an idle timeout needs the output to be captured",
            ),
        ];
        if let Some((_, argument, fault)) = faults.into_iter().find(|(holds, ..)| *holds) {
            return Err(Error::usage(fault).with_argument(argument));
        }
        let names = options.env.iter().try_for_each(|(name, _)| EnvName::try_from(name.clone()).map(drop));
        names.map_err(|why| Error::usage(why).with_argument("env"))
    }

    fn stdin(&self, feed: Option<Vec<Piece>>, default: Option<StdinMode>) -> Stdin {
        // Behind a pipe, a child would take a terminal for input that never ends.
        let default = default.filter(|mode| *mode != StdinMode::Record || !self.caller.stdin_is_terminal);
        match (feed, self.options.stdin.or(default)) {
            (Some(pieces), _) if pieces.is_empty() => Stdin::Null,
            (Some(pieces), _) => Stdin::Recorded(pieces),
            (None, _) if !self.caller.shares_streams => Stdin::Null,
            (None, Some(StdinMode::Record)) => Stdin::Recorded(vec![Piece::Own { lead: String::new() }]),
            (None, Some(StdinMode::Null)) => Stdin::Null,
            (None, _) => Stdin::Inherit,
        }
    }
}
