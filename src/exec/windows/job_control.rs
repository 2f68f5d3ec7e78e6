//! Windows has no job control, and cannot say what a process is waiting for.

use super::Tree;

pub(crate) fn times_continued() -> Option<u32> {
    None
}

/// A console gives Ctrl-C to the shell too, which ends its own loop.
pub(crate) fn end_if_interrupted() {}

impl Tree {
    pub(crate) fn outlive_leader(&mut self) {}

    pub(crate) fn keep_track(&mut self) {}

    pub(crate) fn reads_our_stdin(&mut self) -> bool {
        false
    }
}
