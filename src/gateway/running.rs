//! `wait` and `cancel`, for calls that another process runs.

use std::path::Path;
use std::time::Duration;

use super::Gateway;
use crate::call::Recording;
use crate::engine::live;
use crate::exec::signal;
use crate::model::{Context, Result, State};

/// Well beyond a supervisor's two graces.
pub(super) const CANCEL_WAIT: Duration = Duration::from_secs(15);

/// What came of [`Gateway::cancel`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Cancellation {
    /// The call's record afterwards. If it is still [`Running`](State::Running), its gateway has not answered within
    /// 15 seconds, and the request stands.
    pub recording: Recording,
    /// Whether the call was running when it was asked to stop.
    pub was_running: bool,
    /// How many processes of a [`Lost`](State::Lost) call were ended.
    pub leftovers: usize,
}

impl Gateway {
    /// Waits for a call to end, or for `timeout` to pass, and gives its record as it then stands.
    ///
    /// # Errors
    /// [`Error::NoSuchCall`](crate::Error::NoSuchCall), or [`Error::NotALog`](crate::Error::NotALog).
    pub fn wait(&self, call: impl AsRef<Path>, timeout: Option<Duration>) -> Result<Recording> {
        let store = self.store()?;
        let path = store.open_call(call)?.log.path;
        live::wait(&path, timeout);
        store.recipes.open(&path)
    }

    /// Stops a running call and all that it started, or ends what a lost call left running.
    ///
    /// # Errors
    /// As [`Self::wait`], or if the request cannot be left in the log folder.
    pub fn cancel(&self, call: impl AsRef<Path>) -> Result<Cancellation> {
        let store = self.store()?;
        let log = store.open_call(call)?.log;
        let was_running = log.state == State::Running;
        if was_running {
            let request = live::request_cancel(&log.path, signal::TERM).at("ask to cancel", &log.path)?;
            if !live::wait(&log.path, Some(CANCEL_WAIT)) {
                // The request stays on disk, for a gateway that is only suspended.
                std::mem::forget(request);
            }
        }
        let leftovers = if log.state == State::Lost { live::end_leftovers(&log.id()) } else { 0 };
        Ok(Cancellation { recording: store.recipes.open(&log.path)?, was_running, leftovers })
    }
}
