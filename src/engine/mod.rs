//! One call: open the record, execute, close it.

mod closing;
mod feed;
pub(crate) mod live;
mod open_call;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use open_call::OpenCall;

use crate::base::clock::Moment;
use crate::base::files::{self, real_path};
use crate::call::Recording;
use crate::exec::{Cancel, Cause, Delivery, Launch, Output, Sink, supervise};
use crate::log::{Header, Sibling, Writer, new_id};
use crate::model::{Context, Result, State, Stream};
use crate::observe::Findings;
use crate::plan::{self, Plan, Program, Stdin};
use crate::spec::cli::CaptureVia;
use crate::store::Store;

/// A refused argument may be far longer than any that could run; the log keeps this much of it.
const REFUSED_ARGUMENT: usize = 128 << 10;

/// Whoever follows a call as it runs. By default, nobody.
pub(crate) trait CallWatcher {
    /// Where one of the child's streams is passed on to.
    fn sink(&mut self, _stream: Stream) -> io::Result<Option<Sink>> {
        Ok(None)
    }

    /// Where output goes when it is not captured.
    fn uncaptured(&self) -> Output {
        Output::Inherited
    }

    fn started(&mut self, _log: &Path) {}

    fn progress(&mut self, _found: &Findings) {}

    /// A try that could not start, and that another follows.
    fn retrying(&mut self, _failed: &Recording) {}
}

pub(crate) struct Nobody;

impl CallWatcher for Nobody {}

pub(crate) struct Engine<'a> {
    pub(crate) store: &'a Store,
    pub(crate) cancel: &'a Cancel,
    /// Whether this process runs no other call.
    pub(crate) sole_call: bool,
}

pub(crate) struct Finished {
    pub(crate) recording: Recording,
    /// What the watcher has yet to take.
    pub(crate) delivery: Option<Delivery>,
}

impl Engine<'_> {
    /// An error means that there is no finished record.
    pub(crate) fn call(&self, plan: &Plan, watcher: &mut dyn CallWatcher) -> Result<Finished> {
        let (mut id, mut pause) = (plan.id.clone(), Duration::from_millis(100));
        for _ in 0..plan.retries {
            let finished = self.attempt(plan, id.take(), watcher)?;
            if !matches!(finished.recording.log.state, State::NotFound | State::SpawnError) {
                return Ok(finished);
            }
            watcher.retrying(&finished.recording);
            self.cancel.sleep(pause);
            pause = (pause * 2).min(Duration::from_secs(2));
        }
        self.attempt(plan, id, watcher)
    }

    fn attempt(&self, plan: &Plan, id: Option<String>, watcher: &mut dyn CallWatcher) -> Result<Finished> {
        let program = match &plan.refusal {
            Some(why) => Err((State::Denied, why.clone())),
            None => plan.locate().and_then(|program| {
                program.cannot_take(&plan.args).map_or(Ok(program), |why| Err((State::Denied, why)))
            }),
        };
        let header = header(plan, id, program.as_ref().ok());
        let path = self.store.path_of(&header.id);
        let writer =
            files::create_private_dir(&self.store.dir).and_then(|()| Writer::create(&path, &header)).doing(|| {
                format!(
                    "write a log in {}, so nothing was run (--dir or CLI_GATEWAY_LOG_DIR names another folder)",
                    self.store.dir.display()
                )
            })?;

        let mut open = OpenCall::new(writer, &path, &header, plan, watcher);
        let (trailer, delivery) = match (program, self.cancel.signal()) {
            (Err((state, why)), _) => (closing::unstarted(state, why), None),
            (Ok(_), Some(signal)) => (closing::cancelled(signal), None),
            (Ok(program), None) => {
                let launch = self.launch(plan, &program, &header.id, open.watcher);
                match launch.and_then(|launch| supervise(launch, self.cancel, &mut open)) {
                    Err(error) => (closing::unstarted(State::SpawnError, program.explain(&error)), None),
                    Ok((mut ending, delivery)) => {
                        if let Some(Cause::Failed(error)) =
                            ending.cause.take_if(|cause| matches!(cause, Cause::Failed(_)))
                        {
                            return Err(error).doing(|| {
                                format!(
                                    "go on recording, so the command was ended; what fitted is in {}",
                                    path.display()
                                )
                            });
                        }
                        (closing::ended(ending, &plan.limits), Some(delivery))
                    }
                }
            }
        };
        let (findings, doubts) = open.finish(trailer, self.store).at("finish the log", &path)?;
        // Read back, so that no receipt is given for a log that was removed meanwhile.
        let mut recording = self.store.recipes.open(&path)?.with_findings(findings);
        recording.log.doubts.extend(doubts);
        Ok(Finished { recording, delivery })
    }

    fn launch(&self, plan: &Plan, program: &Program, id: &str, watcher: &mut dyn CallWatcher) -> io::Result<Launch> {
        let output = match plan.capture {
            None => watcher.uncaptured(),
            Some(via) => Output::Captured {
                via_file: (via == CaptureVia::File).then(|| Sibling::Capture.of(&self.store.path_of(id))),
                stdout: if plan.answers { None } else { watcher.sink(Stream::Stdout)? },
                stderr: watcher.sink(Stream::Stderr)?,
            },
        };
        Ok(Launch {
            program: program.executable.clone(),
            argv: [&program.name].into_iter().chain(&program.first_args).chain(&plan.args).cloned().collect(),
            env: plan.child_environment(id, &self.store.dir),
            cwd: plan.cwd.as_ref().map(PathBuf::from),
            stdin: feed::open(&plan.stdin),
            output,
            limits: plan.limits,
            marker: id.to_owned(),
            sole_call: self.sole_call,
        })
    }
}

fn header(plan: &Plan, id: Option<String>, program: Option<&Program>) -> Header {
    let started = Moment::now();
    let name = program.map_or(&plan.commands[0], |program| &program.name);
    let longest = if plan.refusal.is_some() { REFUSED_ARGUMENT } else { usize::MAX };
    let bytes = |arg: &OsString| arg.as_encoded_bytes()[..arg.len().min(longest)].to_vec();
    let argv = |args: &Vec<OsString>| [name].into_iter().chain(args).map(bytes).collect();
    let cwd = plan.cwd.as_ref().map(PathBuf::from).or_else(|| real_path(Path::new(".")).ok());
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let stdin = match plan.stdin {
        Stdin::Inherit => "inherited, not recorded",
        Stdin::Null => "null",
        Stdin::Recorded(_) => "recorded",
    };
    Header {
        id: id.unwrap_or_else(|| new_id(started, &plan.element)),
        started,
        pid: None,
        argv: argv(&plan.args),
        asked: plan.asked.as_ref().map(argv),
        prompt: plan.prompt.clone(),
        capture: plan.capture.is_some(),
        capture_via: plan.capture.map(|via| if via == CaptureVia::File { "file" } else { "pipe" }.into()),
        stdin: Some(stdin.into()),
        git_head: cwd.as_deref().and_then(plan::git_head),
        cwd: cwd.as_deref().map(text),
        env_overrides: plan.masked_environment(),
        timeout: plan.limits.timeout,
        tail: Some(plan.tail),
        task: plan.task.clone(),
        bonds: plan.bonds.clone(),
        inputs: plan.inputs.clone(),
        parent: plan::inherited().parent,
        chain: plan.chain.clone(),
        element: plan.element.clone(),
        observe: plan.observe.as_ref().map(|(format, _)| *format),
        program: program.map(|program| text(&program.executable)),
        program_target: program.and_then(Program::target).as_deref().map(text),
        ..Header::default()
    }
}
