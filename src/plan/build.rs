//! Deciding a call: the request over the spec over the defaults.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use super::{Options, Piece, Plan, Stdin, environment, format, policy, program, prompt};
use crate::base::files::real_path;
use crate::exec::Limits;
use crate::model::{Error, Format, Result};
use crate::registry::{MergedSpec, Registry};
use crate::spec::cli::{Spec, StdinMode};
use crate::spec::values::EnvName;

pub(crate) const DEFAULT_TAIL: usize = 2000;
pub(crate) const DEFAULT_MAX_OUTPUT: u64 = 4 << 30;

/// What is to be run.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    /// Any program. A spec of its name lends only its recipe and `capture_via`.
    Command(&'a OsString, &'a Registry),
    /// A registered CLI, or why this name is none.
    Cli(&'a str, Result<&'a MergedSpec, &'a Error>),
}

pub(crate) struct Request<'a> {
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

impl<'a> Request<'a> {
    pub(crate) fn new(target: Target<'a>, args: &'a [OsString], options: &'a Options) -> Self {
        Self { target, args, prompt: None, session: None, feed: None, options, subcommand_known: true }
    }

    /// An error is wrong usage. What the gateway refuses gives a plan with a refusal.
    pub(crate) fn plan(mut self) -> Result<Plan> {
        self.check()?;
        let options = self.options;
        let observed = options.observe || self.prompt.is_some();
        let (mut refusal, mut warnings, mut own_args) = (None, Vec::new(), 0);
        let (lent, blank);
        // `entry` governs the call; `facts` is what is known of the element.
        let (element, commands, entry, facts) = match self.target {
            Target::Cli(name, Ok(entry)) => {
                let commands = entry.commands.iter().map(Into::into).collect();
                (name.to_owned(), commands, Some(entry), Some(entry))
            }
            Target::Cli(name, Err(error)) => {
                refusal = Some(error.to_string());
                (name.to_owned(), vec![name.into()], None, None)
            }
            Target::Command(command, registry) => {
                let argv: Vec<_> = [command].into_iter().chain(self.args).map(|arg| arg.to_string_lossy()).collect();
                let element;
                (element, own_args) = program::element_of(&argv);
                lent = registry.find(&element).unwrap_or_else(|error| {
                    let error = error.to_string();
                    let fault = error.lines().take(2).map(str::trim).collect::<Vec<_>>().join(" ");
                    warnings.push(format!("the spec of `{element}` was not used: {fault}"));
                    None
                });
                (element, vec![command.clone()], None, lent.as_ref())
            }
        };
        blank = Spec::default();
        let [spec, facts] = [entry, facts].map(|entry| entry.map_or(&blank, |entry| &entry.spec));

        let mut feed = self.feed.take().or_else(|| options.input.clone().map(|bytes| vec![Piece::Bytes(bytes)]));
        let mut line = prompt::CommandLine::plain(self.args);
        if let Some(text) = self.prompt {
            match prompt::arrange(&element, spec.prompt.as_ref(), text, self.session, self.args, &mut feed) {
                Ok(arranged) => line = arranged,
                Err(why) => refusal = refusal.or(Some(why)),
            }
        }
        if let Some(entry) = entry {
            let names: Vec<&str> = options.env.iter().map(|(name, _)| name.as_str()).collect();
            let call = policy::Call {
                args: &line.without_prompt(),
                callers: self.args,
                env: &names,
                subcommand_known: self.subcommand_known,
            };
            // A prompt that could not be arranged leaves a line that the policy would misjudge.
            refusal = entry.disabled().or(refusal).or_else(|| policy::check(entry, &call).err());
        }

        let asked = line.joined(&[]);
        let recipe = facts.observe.clone().filter(|_| observed).unwrap_or_default();
        let words: Vec<_> =
            line.without_prompt()[own_args..].iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
        let (format, flags) = format::decide(&recipe, &words, self.prompt.is_some());
        let args = line.joined(&flags);
        refusal = refusal.or_else(|| prompt::check_length(&args).err());

        let cwd = match (&options.cwd, entry.and_then(|entry| entry.cwd.as_ref())) {
            (Some(cwd), _) => Some(folder(cwd).map_err(Error::usage)?),
            (None, Some(cwd)) => folder(cwd)
                .map_err(|why| refusal.get_or_insert(format!("{why}; it is the `cwd` of the spec of `{element}`")))
                .ok(),
            (None, None) => None,
        };
        let from_spec: Vec<_> =
            spec.env.iter().map(|(name, value)| (name.0.clone(), value.to_string().into())).collect();
        let env = environment::overlay(from_spec.clone(), &options.env);
        // A caller's PATH must not put another program behind a registered name.
        let search_path = environment::get(if entry.is_some() { &from_spec } else { &env }, "PATH").cloned();
        let captures = observed || options.capture.or(spec.capture).unwrap_or(true);
        Ok(Plan {
            id: None,
            commands,
            search_path,
            asked: (!flags.is_empty()).then_some(asked),
            args,
            prompt: self.prompt.map(prompt::for_header),
            cwd,
            env,
            env_remove: spec.env_remove.clone(),
            stdin: self.stdin(feed, spec.stdin.or(observed.then_some(StdinMode::Record))),
            capture: captures.then(|| options.capture_via.or(facts.capture_via).unwrap_or_default()),
            limits: Limits {
                timeout: options.timeout.or(spec.default_timeout.map(|limit| limit.0)),
                idle_timeout: options.idle_timeout.or(spec.idle_timeout.map(|limit| limit.0)).filter(|_| captures),
                max_output: options.max_output.or(spec.max_output.map(|size| size.0)).unwrap_or(DEFAULT_MAX_OUTPUT),
            },
            tail: options.tail.or(spec.tail).unwrap_or(DEFAULT_TAIL),
            retries: options.retry_count,
            answers: self.prompt.is_some() || (!flags.is_empty() && format == Format::Jsonl),
            resumes: self.session.is_some() || format::has_any(&words, &recipe.resumes),
            observe: observed.then_some((format, recipe)),
            element,
            task: options.task.clone().or_else(|| environment::inherited().task),
            bonds: Vec::new(),
            inputs: Vec::new(),
            chain: None,
            in_pipeline: false,
            refusal,
            warnings,
        })
    }

    fn check(&self) -> Result<()> {
        let options = self.options;
        let uncaptured = options.capture == Some(false);
        let empty = match self.target {
            Target::Command(command, _) => command.is_empty(),
            Target::Cli(name, _) => name.is_empty(),
        };
        let faults = [
            (empty, "the command is empty; name a program to run"),
            (
                [options.timeout, options.idle_timeout].contains(&Some(Duration::ZERO)),
                "a time limit must be more than zero",
            ),
            (options.max_output == Some(0), "the output limit must be more than zero"),
            (options.task.as_deref() == Some(""), "the task id is empty"),
            (
                uncaptured && (options.observe || self.prompt.is_some()),
                "a call that is not captured cannot be observed",
            ),
            (uncaptured && options.idle_timeout.is_some(), "an idle timeout needs the output to be captured"),
        ];
        if let Some((_, fault)) = faults.into_iter().find(|(holds, _)| *holds) {
            return Err(Error::usage(fault));
        }
        options.env.iter().try_for_each(|(name, _)| EnvName::try_from(name.clone()).map(drop).map_err(Error::usage))
    }

    fn stdin(&self, feed: Option<Vec<Piece>>, default: Option<StdinMode>) -> Stdin {
        // Behind a pipe, a child would take a terminal for input that never ends.
        let default = default.filter(|mode| *mode != StdinMode::Record || !std::io::stdin().is_terminal());
        match (feed, self.options.stdin.or(default)) {
            (Some(pieces), _) if pieces.is_empty() => Stdin::Null,
            (Some(pieces), _) => Stdin::Recorded(pieces),
            (None, Some(StdinMode::Record)) => Stdin::Recorded(vec![Piece::Own { lead: String::new() }]),
            (None, Some(StdinMode::Null)) => Stdin::Null,
            (None, _) => Stdin::Inherit,
        }
    }
}

fn folder(path: &Path) -> Result<OsString, String> {
    match real_path(path) {
        Ok(real) if real.is_dir() => Ok(real.into()),
        Ok(_) => Err(format!("cannot run in {}: it is not a folder", path.display())),
        Err(error) => Err(format!("cannot run in {}: {error}", path.display())),
    }
}
