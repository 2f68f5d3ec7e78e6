use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::exec::Cancel;
use crate::spec::cli::{Access, CaptureVia, StdinMode};

/// How to make one call. What is not set comes from the CLI's spec, or has its default.
///
/// ```
/// use std::time::Duration;
///
/// let options = cli_gateway::Options::new().timeout(Duration::from_secs(600)).task("fix-login");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) timeout: Option<Duration>,
    pub(crate) idle_timeout: Option<Duration>,
    pub(crate) max_output: Option<u64>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) env: Vec<(String, OsString)>,
    pub(crate) stdin: Option<StdinMode>,
    pub(crate) input: Option<Vec<u8>>,
    pub(crate) tail: Option<usize>,
    pub(crate) capture: Option<bool>,
    pub(crate) capture_via: Option<CaptureVia>,
    pub(crate) retry_count: u32,
    pub(crate) observe: bool,
    pub(crate) changes: Option<bool>,
    pub(crate) task: Option<String>,
    pub(crate) bonds: Vec<String>,
    pub(crate) resume: Option<String>,
    pub(crate) access: Option<Access>,
    pub(crate) model: Option<String>,
    /// The agent must ignore the project's own settings.
    pub(crate) untrusted: bool,
    /// The commands that it may run under `edit`.
    pub(crate) checks: Vec<String>,
    pub(crate) cancel: Cancel,
}

impl Options {
    /// The defaults: no time limit, output captured, stdin as the spec says.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends the call, and all that it started, after this long.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: Some(limit), ..self }
    }

    /// Ends the call once it has printed nothing for this long.
    pub fn idle_timeout(self, limit: Duration) -> Self {
        Self { idle_timeout: Some(limit), ..self }
    }

    /// Ends the call once it has printed more than this many bytes. Default: 4 GiB.
    pub fn max_output(self, bytes: u64) -> Self {
        Self { max_output: Some(bytes), ..self }
    }

    /// Runs the call in this folder.
    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(folder.into()), ..self }
    }

    /// Sets a variable for the child.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Says what the child gets of this process's stdin.
    pub fn stdin(self, mode: StdinMode) -> Self {
        Self { stdin: Some(mode), ..self }
    }

    /// Gives the child these bytes on stdin instead, after the prompt if there is one.
    pub fn input(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(bytes.into()), ..self }
    }

    /// How many characters of each stream the result holds. Default: 2000.
    pub fn tail(self, characters: usize) -> Self {
        Self { tail: Some(characters), ..self }
    }

    /// With `false`, the child writes straight to this process's stdout and stderr, unrecorded.
    pub fn capture(self, capture: bool) -> Self {
        Self { capture: Some(capture), ..self }
    }

    /// Says whether the child's stdout is a pipe or a file.
    pub fn capture_via(self, via: CaptureVia) -> Self {
        Self { capture_via: Some(via), ..self }
    }

    /// Tries again this many times if the program is not found or cannot start.
    pub fn retry_count(self, count: u32) -> Self {
        Self { retry_count: count, ..self }
    }

    /// Asks the CLI for its JSON stream, and derives events, an answer and usage from it.
    pub fn observe(self, observe: bool) -> Self {
        Self { observe, ..self }
    }

    /// Says whether to record what the call changes in its git work tree. Default: as the spec says, or else if the
    /// call is observed or belongs to a task.
    pub fn changes(self, record: bool) -> Self {
        Self { changes: Some(record), ..self }
    }

    /// Makes the call part of a task.
    pub fn task(self, id: impl Into<String>) -> Self {
        Self { task: Some(id.into()), ..self }
    }

    /// Records that the call's input came from an earlier call, named by its id or path.
    pub fn bond(mut self, call: impl Into<String>) -> Self {
        self.bonds.push(call.into());
        self
    }

    /// With [`ask`](crate::ask): continues an earlier call's conversation, and bonds to it. It runs in that call's
    /// folder, unless [`cwd`](Self::cwd) names another.
    pub fn resume(self, call: impl Into<String>) -> Self {
        Self { resume: Some(call.into()), ..self }
    }

    /// With [`ask`](crate::ask): holds the agent to this level. The call is refused if the CLI's spec lacks the level.
    /// Default: the level of the call that is resumed, or else whatever the CLI does by itself.
    pub fn access(self, level: Access) -> Self {
        Self { access: Some(level), ..self }
    }

    /// With [`ask`](crate::ask): chooses the model, by the name that the CLI knows it by.
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// Lets another thread stop the call.
    pub fn cancel(self, handle: &Cancel) -> Self {
        Self { cancel: handle.clone(), ..self }
    }
}
