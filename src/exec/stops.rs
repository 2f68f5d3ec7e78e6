//! Measuring the time that this process spent stopped, which counts toward no limit.
//!
//! Nothing announces a STOP. It shows afterwards, as a turn of a loop that took too long, and a CONT.

use std::thread;
use std::time::{Duration, Instant};

use super::sys;

/// How much longer than planned a turn may take without being looked into.
const SLACK: Duration = Duration::from_millis(50);
/// The thread that takes the CONT may wake later than the one that keeps time.
const WAKING: Duration = Duration::from_millis(200);

pub(super) struct Stops {
    turn_began: Instant,
    /// The last turn that took too long, until a CONT explains it.
    long_turn: Duration,
    continued: Option<u32>,
}

pub(super) struct Turn {
    pub(super) now: Instant,
    pub(super) stopped: Duration,
}

impl Stops {
    pub(super) fn new() -> Self {
        Self { turn_began: Instant::now(), long_turn: Duration::ZERO, continued: sys::times_continued() }
    }

    /// Ends a turn that was to last until `planned` at most. `due` is when something would next be ended.
    pub(super) fn turn(&mut self, planned: Instant, due: Option<Instant>) -> Turn {
        let mut continued = sys::times_continued();
        let now = Instant::now();
        if now > planned.max(self.turn_began) + SLACK {
            self.long_turn = now - self.turn_began;
            let matters = continued.is_some() && due.is_some_and(|due| due <= now);
            while matters && continued == self.continued && now.elapsed() < WAKING {
                thread::sleep(Duration::from_millis(2));
                continued = sys::times_continued();
            }
        }
        self.turn_began = now;
        if continued == self.continued || self.long_turn.is_zero() {
            return Turn { now, stopped: Duration::ZERO };
        }
        self.continued = continued;
        Turn { now, stopped: std::mem::take(&mut self.long_turn) }
    }
}
