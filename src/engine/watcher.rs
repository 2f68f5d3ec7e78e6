//! Following a call while it runs.

use std::io::{self, Write};
use std::path::Path;

use crate::call::GatewayResult;
use crate::model::{Stream, Usage};
use crate::observe::Event;

/// Is told what a call does, as it happens. Every method is optional, and `()` ignores it all.
///
/// The methods run on the thread that keeps the call's time limits, so they should return quickly.
pub trait CallWatcher {
    /// Where to pass stdout or stderr on to, byte for byte. A slow writer holds the child back, and one that fails
    /// closes the child's pipe. Stdout is not offered if the call was asked for its answer.
    ///
    /// # Errors
    /// An error keeps the child from starting.
    fn output(&mut self, _stream: Stream) -> io::Result<Option<Box<dyn Write + Send>>> {
        Ok(None)
    }

    /// Where the output goes if the call is not captured.
    fn uncaptured(&self) -> Uncaptured {
        Uncaptured::Inherited
    }

    /// The child has started, and this is its log.
    fn started(&mut self, _log: &Path) {}

    /// An observed call has printed more.
    fn progress(&mut self, _progress: &Progress<'_>) {}

    /// Whether [`Self::event`] is to be called. It takes time to build the events.
    fn wants_events(&self) -> bool {
        false
    }

    /// The next event of an observed call.
    fn event(&mut self, _event: &Event) {}

    /// The child seems to wait for this process's stdin, which has been open and silent for some seconds. It is said
    /// once, and never of a terminal or of a child that has printed on stdout.
    fn waiting_for_stdin(&mut self) {}

    /// A try could not start, and another follows.
    fn retrying(&mut self, _failed: &GatewayResult) {}
}

impl CallWatcher for () {}

/// Where the output of a call goes when it is not recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Uncaptured {
    /// To this process's stdout and stderr.
    Inherited,
    /// Both streams go to this process's stderr.
    OnStderr,
    /// Nowhere.
    Discarded,
}

/// Where an observed call stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The tool that is running, if one is.
    pub tool: Option<&'a str>,
    /// What the CLI has reported so far.
    pub usage: Usage,
}
