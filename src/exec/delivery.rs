//! A call's lanes, which outlast its record while a slow reader catches up.

use std::io;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use super::cancel::Listening;
use super::lane::{Chunk, Lane, Message};
use crate::model::Stream;

/// How long a reader may take nothing before a call that is being ended goes on without it.
const STALL: Duration = Duration::from_millis(300);

/// Output that is recorded but that the gateway's own reader has yet to take.
pub(crate) struct Delivery {
    pub(super) lanes: Vec<Lane>,
    pub(super) messages: Receiver<Message>,
    /// Whether a stalled reader is left behind. After a normal exit it never is.
    pub(super) hurried: bool,
    error: Option<io::Error>,
    _listening: Listening,
}

impl Delivery {
    pub(super) fn new(messages: Receiver<Message>, listening: Listening) -> Self {
        Self { lanes: Vec::new(), messages, hurried: false, error: None, _listening: listening }
    }

    pub(super) fn delivered(&mut self, stream: Stream, chunk: Chunk) {
        if let Some(lane) = self.lane(stream) {
            lane.delivered(chunk);
        }
    }

    pub(super) fn lane(&mut self, stream: Stream) -> Option<&mut Lane> {
        self.lanes.iter_mut().find(|lane| lane.stream == stream)
    }

    pub(super) fn leave_stalled_readers(&mut self, now: Instant) {
        let stalled = |lane: &&mut Lane| lane.undelivered > 0 && now >= lane.moved + STALL;
        if self.hurried {
            self.lanes.iter_mut().filter(stalled).for_each(Lane::give_up);
        }
    }

    /// A reader that went away is no fault; a full disk behind our stdout is.
    pub(super) fn note(&mut self, error: io::Error) {
        if error.kind() != io::ErrorKind::BrokenPipe {
            self.error = Some(error);
        }
    }

    pub(crate) fn wait(mut self) -> io::Result<()> {
        while self.lanes.iter().any(|lane| lane.undelivered > 0) {
            match self.messages.recv_timeout(if self.hurried { STALL / 10 } else { Duration::MAX }) {
                Ok(Message::Delivered(stream, chunk)) => self.delivered(stream, chunk),
                Ok(Message::SinkFailed(stream, error)) if stream != Stream::Stdin => {
                    self.lane(stream).into_iter().for_each(Lane::give_up);
                    self.note(error);
                }
                Ok(Message::Cancel(_)) => self.hurried = true,
                _ => {}
            }
            self.leave_stalled_readers(Instant::now());
        }
        self.error.map_or(Ok(()), Err)
    }
}
