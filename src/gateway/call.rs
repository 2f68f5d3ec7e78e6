//! Making one call: `run`, `run-cli` and `ask`.

use std::path::{Path, PathBuf};

use super::request::Subject;
use super::{Gateway, Request, stdin_is_idle};
use crate::base::text::printable;
use crate::call::{GatewayResult, Recording};
use crate::engine::{CallWatcher, Engine, Finished, Playback, live};
use crate::exec::{Cancel, sys};
use crate::model::{Context, Error, Result};
use crate::plan::{Environment, Options, Piece, Plan, Planner, Stdin, Target};
use crate::spec::cli::Via;
use crate::store::Store;

/// A call that is planned, and has neither a log nor a process yet. [`Gateway::prepare`] gives one.
#[derive(Debug)]
#[must_use]
pub struct PreparedCall<'a> {
    gateway: &'a Gateway,
    store: Store,
    caller: Environment,
    plan: Plan,
    playback: Option<Playback>,
    cancel: Cancel,
    dropped_stdin: bool,
    sole_call: bool,
}

/// A call whose log is sealed.
#[derive(Debug)]
#[non_exhaustive]
pub struct FinishedCall {
    /// Its record, which gives its result.
    pub recording: Recording,
    /// Why a writer of the watcher did not take all the output. The log has all of it.
    pub output_error: Option<Error>,
}

impl Gateway {
    /// Makes a call, and waits for it.
    ///
    /// # Errors
    /// Only if the request makes no sense or its log cannot be written. A command that fails, cannot start or is
    /// refused has a result.
    pub fn call(&self, request: &Request) -> Result<GatewayResult> {
        self.prepare(request)?.run(&mut ())?.recording.result()
    }

    /// Plans a call, which can then be run under a watcher or detached.
    ///
    /// # Errors
    /// If the request makes no sense, or names an earlier call that does not exist.
    pub fn prepare(&self, request: &Request) -> Result<PreparedCall<'_>> {
        let (store, args, options) = (self.store()?, &request.args, &request.options);
        let caller = match options.cwd.is_none() && options.resume.is_none() {
            true => self.caller_in_task(options.task.as_ref(), matches!(request.subject, Subject::Prompt { .. }))?,
            false => self.environment(),
        };
        let (mut resumed_call, mut dropped_stdin) = (None, false);
        let mut plan = match &request.subject {
            Subject::Command(command) => {
                Planner::new(&caller, Target::Command(command, &self.registry), args, options).plan()
            }
            Subject::Cli(name) => {
                Planner::new(&caller, Target::Cli(name, self.registry.get(name).as_ref()), args, options).plan()
            }
            Subject::Prompt { cli, text } => {
                let spec = self.registry.get(cli);
                let resumed =
                    options.resume.as_deref().map(|call| conversation(&store, cli, call.as_ref())).transpose()?;
                let continued = resumed.as_ref().map(|earlier| earlier.continued_with(options)).transpose()?;
                let options = continued.as_ref().unwrap_or(options);
                let order = options.task.clone().or_else(|| caller.task()).and_then(|task| store.sound_order_of(&task));
                let ordered = order.as_ref().map(|order| Options {
                    // The caller's own arguments may be there to set a level in the CLI's own words.
                    access: options
                        .access
                        .or_else(|| order.access_for(&spec.as_ref().ok()?.spec).filter(|_| args.is_empty())),
                    checks: order.terms.check_commands(),
                    ..options.clone()
                });
                let options = ordered.as_ref().unwrap_or(options);
                let mut feed = None;
                // A call that will be refused has no use for input.
                if let Some(prompt) = spec.as_ref().ok().and_then(|merged| merged.spec.prompt.as_ref())
                    && request.stdin_follows
                    && caller.shares_streams
                {
                    dropped_stdin = stdin_is_idle(options);
                    feed = match prompt.via {
                        _ if dropped_stdin => None,
                        Some(Via::Arg) => Some(vec![Piece::Bytes(self.read_stdin(cli, options)?.into())]),
                        _ => Some(vec![Piece::Own { lead: String::new() }]),
                    };
                }
                let session = resumed.as_ref().map(|earlier| earlier.session.as_str());
                let planner = Planner::new(&caller, Target::Cli(cli, spec.as_ref()), args, options);
                let plan = Planner { prompt: Some(text), session, feed, ..planner }.plan();
                resumed_call = resumed.map(|earlier| earlier.call);
                plan
            }
        }?;
        let named = options.bonds.iter().map(|call| Ok(store.open_call(call)?.log.id()));
        for id in named.collect::<Result<Vec<_>>>()?.into_iter().chain(resumed_call) {
            if !plan.bonds.contains(&id) {
                plan.bonds.push(id);
            }
        }
        Ok(PreparedCall {
            gateway: self,
            store,
            caller,
            plan,
            playback: None,
            cancel: options.cancel.clone(),
            dropped_stdin,
            sole_call: false,
        })
    }

    /// Takes up a call that another gateway planned and handed over in a file.
    pub(crate) fn take_over(&self, file: &Path, cancel: &Cancel) -> Result<PreparedCall<'_>> {
        let (plan, playback): (Plan, Option<Playback>) = live::take_over(file)?;
        let store = Store::new(file.parent(), &self.registry)?;
        if let Some((_, recipe)) = &plan.observe {
            store.recipes.pin(&plan.element, recipe);
        }
        let caller = self.environment();
        Ok(PreparedCall {
            gateway: self,
            store,
            caller,
            plan,
            playback,
            cancel: cancel.clone(),
            dropped_stdin: false,
            sole_call: false,
        })
    }
}

/// Why a call or a chain that was just detached may not outlive its caller.
#[cfg_attr(not(windows), allow(unused_variables))]
pub(super) fn confinement_warning(work: &str) -> Option<String> {
    #[cfg(windows)]
    if sys::detached_is_confined() {
        let warning = format!(
            "the {work} could not leave its caller's job object, so it ends if the caller ends that job; keep the caller running until `cli-gateway wait` returns"
        );
        return Some(warning);
    }
    None
}

/// An earlier call that a prompt continues.
struct Conversation {
    call: String,
    session: String,
    folder: Option<PathBuf>,
    access: Option<String>,
}

impl Conversation {
    /// A conversation keeps its level of access unless another is asked for, since the CLI's default may be wider.
    fn continued_with(&self, options: &Options) -> Result<Options> {
        let options = self.options_in_folder(options)?;
        let (None, Some(level)) = (options.access, &self.access) else { return Ok(options) };
        let unknown = format!("cannot resume {}: its access, {level:?}, is unknown; name one with --access", self.call);
        Ok(options.access(level.parse().map_err(|_| Error::usage(unknown))?))
    }

    /// The conversation is about the files where it began, and some CLIs find a session only from there.
    fn options_in_folder(&self, options: &Options) -> Result<Options> {
        match &self.folder {
            Some(folder) if options.cwd.is_none() && folder.is_dir() => Ok(options.clone().cwd(folder)),
            Some(folder) if options.cwd.is_none() => Err(Error::usage(printable(&format!(
                "cannot resume {}: the folder that it ran in, {}, is gone; name another with --cwd",
                self.call,
                folder.display()
            )))),
            _ => Ok(options.clone()),
        }
    }
}

fn conversation(store: &Store, cli: &str, call: &Path) -> Result<Conversation> {
    let recording = store.open_call(call)?;
    let GatewayResult { id, element, session_id, playback, .. } = recording.brief()?;
    let folder = recording.log.header.cwd.as_ref().filter(|cwd| !cwd.is_empty()).map(PathBuf::from);
    let access = recording.log.header.access.clone();
    match session_id {
        _ if element != cli => {
            Err(Error::usage(format!("{id} is a call of `{element}`, so `{cli}` cannot resume it"))
                .with_argument("resume"))
        }
        _ if playback.is_some() => {
            Err(Error::usage(format!("{id} was played back, so it has no session to resume")).with_argument("resume"))
        }
        Some(session) => Ok(Conversation { call: id, session, folder, access }),
        None => Err(Error::usage(format!(
            "{id} names no session to resume; only an observed call of a CLI that reports one does"
        ))),
    }
}

impl PreparedCall<'_> {
    /// The kind of CLI that will run.
    pub fn element(&self) -> &str {
        &self.plan.element
    }

    /// Whether the CLI is made to print a stream that the caller did not ask for. Its answer is then what the caller
    /// wants to see, and stdout is not passed on.
    pub fn gives_answer(&self) -> bool {
        self.plan.answers
    }

    /// Whether stdin was to follow the prompt, and was left out because it was an agent host's and stayed silent.
    pub fn dropped_stdin(&self) -> bool {
        self.dropped_stdin
    }

    /// Says that this process makes no other call, so that every orphan that comes to it can be ended with the call.
    /// It holds for the whole process.
    pub(crate) fn owning_the_process(self) -> Self {
        sys::adopt_orphans();
        Self { sole_call: true, ..self }
    }

    /// Runs the call, and waits until its log is sealed and the watcher has taken its output.
    ///
    /// # Errors
    /// [`Error::Io`] if the log cannot be written.
    pub fn run(self, watcher: &mut dyn CallWatcher) -> Result<FinishedCall> {
        let engine =
            Engine { store: &self.store, caller: &self.caller, cancel: &self.cancel, sole_call: self.sole_call };
        let Finished { recording, delivery } = match &self.playback {
            Some(playback) => engine.play(&self.plan, playback, watcher)?,
            None => engine.call(&self.plan, watcher)?,
        };
        let delivered = delivery.map_or(Ok(()), |delivery| delivery.wait());
        Ok(FinishedCall { recording, output_error: delivered.doing(|| "pass the output on".into()).err() })
    }

    /// Starts the call in a process that outlives this one, and gives its result so far as soon as it has a log.
    /// [`Gateway::wait`] and [`Gateway::cancel`] take it from there. On Windows, the result has a warning if the call
    /// could not leave a job object that this process is in.
    ///
    /// # Errors
    /// If the gateway has no [`recorder`](Gateway::recorder), or that cannot start or write the log.
    pub fn detach(mut self) -> Result<GatewayResult> {
        let recorder = self.gateway.recorder.as_ref().ok_or_else(|| {
            Error::usage("a detached call needs a cli-gateway binary to record it; name one with `Gateway::recorder`")
        })?;
        // As with `nohup`: the terminal goes back to the shell.
        if matches!(self.plan.stdin, Stdin::Inherit) && self.caller.stdin_is_terminal {
            self.plan.stdin = Stdin::Null;
        }
        let id = live::detach(&self.store, recorder, &self.plan, &self.caller)?;
        let mut result = self.store.recipes.open(&self.store.path_of(&id))?.result()?;
        result.warnings.extend(confinement_warning("call"));
        Ok(result)
    }
}
