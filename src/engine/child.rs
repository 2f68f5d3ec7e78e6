//! Running a call for real, as a child process.

use std::io;
use std::path::PathBuf;

use super::open_call::OpenCall;
use super::runner::{Outcome, Runner, Unstarted};
use super::{Uncaptured, ending, feed, side_file};
use crate::exec::{Cancel, Cause, Launch, Output, WaitListener, supervise};
use crate::log::Sibling;
use crate::model::{Error, Result, State, Stream};
use crate::plan::{Environment, Plan, Program};
use crate::spec::cli::CaptureVia;

pub(super) struct Child<'a> {
    program: Program,
    plan: &'a Plan,
    caller: &'a Environment,
    cancel: &'a Cancel,
    sole_call: bool,
}

impl<'a> Child<'a> {
    pub(super) fn find(
        plan: &'a Plan,
        caller: &'a Environment,
        cancel: &'a Cancel,
        sole_call: bool,
    ) -> Result<Self, Unstarted> {
        if let Some(refusal) = &plan.refusal {
            return Err(Unstarted { state: State::Denied, why: refusal.message.clone() });
        }
        let program = plan.locate(caller).map_err(|(state, why)| Unstarted { state, why })?;
        match program.cannot_take(&plan.args) {
            Some(why) => Err(Unstarted { state: State::Denied, why }),
            None => Ok(Self { program, plan, caller, cancel, sole_call }),
        }
    }

    fn launch(&self, call: &mut OpenCall<'_>) -> io::Result<Launch> {
        let Self { program, plan, .. } = self;
        call.make_side_folder()?;
        let args = side_file::arguments(plan, &call.path);
        let mut env = plan.child_environment(self.caller, call.id(), call.log_dir());
        call.ask_for_journal(self.caller, &mut env);
        Ok(Launch {
            program: program.executable.clone(),
            argv: [&program.name].into_iter().chain(&program.first_args).chain(&args).cloned().collect(),
            env,
            cwd: plan.cwd.as_ref().map(PathBuf::from),
            stdin: feed::open(&plan.stdin),
            output: self.output(call)?,
            limits: plan.limits,
            marker: call.id().to_owned(),
            sole_call: self.sole_call,
        })
    }

    fn output(&self, call: &mut OpenCall<'_>) -> io::Result<Output> {
        let Some(via) = self.plan.capture else {
            return Ok(match call.watcher.uncaptured() {
                Uncaptured::Inherited if self.caller.shares_streams => Output::Inherited,
                Uncaptured::OnStderr if self.caller.shares_streams => Output::OnStderr,
                _ => Output::Discarded,
            });
        };
        Ok(Output::Captured {
            via_file: (via == CaptureVia::File).then(|| Sibling::Capture.of(&call.path)),
            stdout: if self.plan.answers { None } else { call.watcher.output(Stream::Stdout)? },
            stderr: call.watcher.output(Stream::Stderr)?,
        })
    }
}

impl WaitListener for OpenCall<'_> {
    fn waiting_for_stdin(&mut self) {
        self.watcher.waiting_for_stdin();
    }
}

impl Runner for Child<'_> {
    fn program(&self) -> Option<&Program> {
        Some(&self.program)
    }

    fn run(&self, call: &mut OpenCall<'_>) -> Result<Outcome> {
        if let Some(signal) = self.cancel.signal() {
            return Ok(ending::cancelled(signal).into());
        }
        let (mut end, delivery) = match self.launch(call).and_then(|launch| supervise(launch, self.cancel, call)) {
            Ok(ended) => ended,
            Err(error) => return Ok(ending::unstarted(State::SpawnError, self.program.explain(&error)).into()),
        };
        if let Some(Cause::Failed(error)) = end.cause.take_if(|cause| matches!(cause, Cause::Failed(_))) {
            let action =
                format!("go on recording, so the command was ended; what fitted is in {}", call.path.display());
            return Err(Error::io(action, error).with_file(&call.path));
        }
        Ok(Outcome { trailer: ending::ended(end, &self.plan.limits), delivery: Some(delivery) })
    }
}
