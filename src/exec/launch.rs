//! What to start, and starting it.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::capture_file::CaptureFile;
use super::job::{Job, Member};
use super::lane::{LaneSpec, Sink, Source};
use super::{spawning, sys};
use crate::base::files::Scratch;
use crate::model::Stream;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub(crate) timeout: Option<Duration>,
    pub(crate) idle_timeout: Option<Duration>,
    /// For stdout and stderr together, and again for a recorded stdin.
    pub(crate) max_output: u64,
}

pub(crate) enum Feed {
    Inherit,
    Null,
    /// Made from the lane's stop switch, so that a wait for more input can be broken off.
    Recorded {
        source: Box<dyn FnOnce(sys::Stop) -> Source>,
        /// A source that is sure to end is recorded whole, however little of it the child reads.
        finite: bool,
    },
}

pub(crate) enum Output {
    Captured {
        /// A file to use as the child's stdout, in place of a pipe.
        via_file: Option<PathBuf>,
        stdout: Option<Sink>,
        stderr: Option<Sink>,
    },
    Inherited,
    /// Both streams go to this process's stderr, which leaves its stdout to the result.
    OnStderr,
    Discarded,
}

pub(crate) struct Launch {
    pub(crate) program: PathBuf,
    /// With the program's name as it was typed, which some programs act on.
    pub(crate) argv: Vec<OsString>,
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) stdin: Feed,
    pub(crate) output: Output,
    pub(crate) limits: Limits,
    /// The call's id in [`super::LINEAGE`].
    pub(crate) marker: String,
    /// Whether this process runs no other call, so that every orphan it adopts is this one's.
    pub(crate) sole_call: bool,
}

pub(super) struct Started {
    pub(super) handle: duct::Handle,
    pub(super) pid: u32,
    pub(super) tree: Member,
    pub(super) lanes: Vec<LaneSpec>,
    pub(super) capture_file: Option<Scratch>,
}

impl Launch {
    pub(super) fn start(self, job: &Job) -> io::Result<Started> {
        let name = self.argv[0].clone();
        let mut command = duct::cmd(&self.program, &self.argv[1..]).full_env(self.env).unchecked();
        command = command.before_spawn(move |command| {
            sys::isolate(command, Some(&name));
            Ok(())
        });
        if let Some(cwd) = &self.cwd {
            command = command.dir(cwd);
        }
        let (mut lanes, mut capture_file) = (Vec::new(), None);
        command = match self.stdin {
            Feed::Inherit => command,
            Feed::Null => command.stdin_null(),
            Feed::Recorded { source, finite } => {
                let ((reader, writer), stop) = (spawning::pipe()?, sys::Stop::new()?);
                let sink: Sink = Box::new(sys::PipeSink::new(writer));
                lanes.push(LaneSpec {
                    stream: Stream::Stdin,
                    source: source(stop.clone()),
                    stop,
                    sink: Some(sink),
                    finite,
                });
                command.stdin_file(reader)
            }
        };
        command = match self.output {
            Output::Inherited => command,
            Output::OnStderr => command.stdout_to_stderr(),
            Output::Discarded => command.stdout_null().stderr_null(),
            Output::Captured { via_file, stdout, stderr } => {
                let mut pipe = |stream, sink| {
                    let ((reader, writer), stop) = (spawning::pipe()?, sys::Stop::new()?);
                    let source = Box::new(sys::PipeSource::new(reader, stop.clone()));
                    lanes.push(LaneSpec { stream, source, stop, sink, finite: false });
                    io::Result::Ok(writer)
                };
                command = command.stderr_file(pipe(Stream::Stderr, stderr)?);
                match via_file {
                    None => command.stdout_file(pipe(Stream::Stdout, stdout)?),
                    Some(path) => {
                        let stop = sys::Stop::new()?;
                        let (source, writer) =
                            CaptureFile::create(&capture_file.insert(Scratch(path)).0, stop.clone())?;
                        lanes.push(LaneSpec {
                            stream: Stream::Stdout,
                            source: Box::new(source),
                            stop,
                            sink: stdout,
                            finite: true,
                        });
                        command.stdout_file(writer)
                    }
                }
            }
        };
        let handle = spawning::alone(|| command.start())?;
        // The expression holds the child's ends of the pipes, and no reader sees EOF while it does.
        drop(command);
        let pid = handle.pids()[0];
        let tree = sys::Tree::adopt(pid, self.marker, self.sole_call).inspect_err(|_| drop(handle.kill()))?;
        Ok(Started { handle, pid, tree: job.add(tree), lanes, capture_file })
    }
}
