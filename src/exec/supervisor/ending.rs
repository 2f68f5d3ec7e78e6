//! Ending a child and all that it started: first by asking, and then by force.

use std::time::{Duration, Instant};

use super::{Cause, Supervisor};
use crate::exec::lane::Lane;
use crate::exec::signal;
use crate::model::Stream;

/// From the request to end until the kill.
const GRACE: Duration = Duration::from_secs(2);

impl Supervisor<'_> {
    pub(super) fn on_cancel(&mut self, signal: i32) {
        if self.kill_at.is_some() {
            self.kill_at = self.kill_at.min(Some(Instant::now()));
            self.next_tick = Instant::now();
        } else if self.exited.is_none() {
            self.end(Cause::Cancelled(signal));
        }
        self.delivery.hurried = true;
    }

    /// Asks the tree to end. The first cause stands, unless the record itself has failed.
    pub(super) fn end(&mut self, cause: Cause) {
        let signal = if let Cause::Cancelled(signal) = cause { signal } else { signal::TERM };
        if self.kill_at.is_none() {
            let now = Instant::now();
            self.kill_at = Some(if self.tree.lock().signal(signal) { now + GRACE } else { now });
            self.next_tick = now;
            self.delivery.hurried = !matches!(cause, Cause::ClosingGrace);
            self.delivery.lane(Stream::Stdin).into_iter().for_each(Lane::cut_off);
        }
        match (&self.ending.cause, &cause) {
            (Some(Cause::Failed(_)), _) => {}
            (_, Cause::Failed(_)) => {
                self.delivery.lanes.iter_mut().for_each(Lane::cut_off);
                self.ending.cause = Some(cause);
            }
            (None, _) => self.ending.cause = Some(cause),
            (Some(_), _) => {}
        }
    }

    pub(super) fn finish_tree(&mut self, now: Instant, kill_at: Instant) {
        let survivors = self.tree.lock().survivors();
        if survivors.is_empty() && self.exited.is_some() {
            self.tree_ended = true;
        } else if now >= kill_at + GRACE {
            let pids: Vec<String> = survivors.iter().map(u32::to_string).collect();
            self.ending.warnings.push(format!("these processes could not be ended: {}", pids.join(", ")));
            self.tree_ended = true;
            if self.exited.is_none() {
                self.on_exit(Ok(0), now);
                self.ending.exit_code = None;
            }
        } else if now >= kill_at {
            self.tree.lock().signal(signal::KILL);
        }
    }
}
