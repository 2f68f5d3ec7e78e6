//! The seam between a call's log and whatever produces its output.

use super::ending;
use super::open_call::OpenCall;
use crate::exec::Delivery;
use crate::log::Trailer;
use crate::model::{Result, State};
use crate::plan::Program;

/// What runs between the opening and the closing of a log.
pub(super) trait Runner {
    /// The program that the header names, if one will start.
    fn program(&self) -> Option<&Program> {
        None
    }

    /// What the header names as standing in for the program.
    fn playback(&self) -> Option<String> {
        None
    }

    /// Whether anything will happen that could change a file.
    fn starts(&self) -> bool {
        true
    }

    /// Tells the call of all that happens, and says how it ended. An error leaves the log unfinished.
    fn run(&self, call: &mut OpenCall<'_>) -> Result<Outcome>;
}

pub(super) struct Outcome {
    pub(super) trailer: Trailer,
    pub(super) delivery: Option<Delivery>,
}

impl From<Trailer> for Outcome {
    fn from(trailer: Trailer) -> Self {
        Self { trailer, delivery: None }
    }
}

/// A call that was refused, or whose program cannot run. It has a log all the same.
pub(super) struct Unstarted {
    pub(super) state: State,
    pub(super) why: String,
}

impl Runner for Unstarted {
    fn starts(&self) -> bool {
        false
    }

    fn run(&self, _call: &mut OpenCall<'_>) -> Result<Outcome> {
        Ok(ending::unstarted(self.state, self.why.clone()).into())
    }
}
