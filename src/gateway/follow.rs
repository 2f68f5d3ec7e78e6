//! Showing a call as it goes on.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::thread;
use std::time::Duration;

use memchr::memmem;

use super::Gateway;
use crate::base::files::{FnWriter, copy_all};
use crate::call::Recording;
use crate::log::Sibling;
use crate::model::{Context, Result, State, Stream};

const POLL: Duration = Duration::from_millis(15);

/// Where [`Gateway::follow`] writes. What is given no writer is not read.
#[derive(Default)]
#[must_use]
pub(crate) struct Followers<'a> {
    streams: [Option<&'a mut dyn Write>; 2],
    events: Option<&'a mut dyn Write>,
}

impl std::fmt::Debug for Followers<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Followers").finish_non_exhaustive()
    }
}

impl<'a> Followers<'a> {
    /// No writer yet.
    pub(crate) fn new() -> Self {
        Self::default()
    }

    /// Gets exactly the bytes of stdout.
    pub(crate) fn stdout(mut self, out: &'a mut dyn Write) -> Self {
        self.streams[Stream::Stdout as usize] = Some(out);
        self
    }

    /// Gets exactly the bytes of stderr.
    pub(crate) fn stderr(mut self, out: &'a mut dyn Write) -> Self {
        self.streams[Stream::Stderr as usize] = Some(out);
        self
    }

    /// Gets the events, one line of JSON in each write. Those of a call that is not observed come when it ends.
    pub(crate) fn events(self, out: &'a mut dyn Write) -> Self {
        Self { events: Some(out), ..self }
    }
}

impl Gateway {
    /// Writes what a call has given so far, and then what comes, until it ends or is lost. Gives its record as it then
    /// stands. Nothing is masked.
    ///
    /// # Errors
    /// If the log cannot be read, or a writer fails.
    pub(crate) fn follow(&self, call: &Recording, mut followers: Followers<'_>) -> Result<Recording> {
        let (mut shown, mut events) = ([0; 2], EventFeed::default());
        let mut now = call.reopen()?;
        loop {
            let state = now.log.state;
            if state == State::Lost {
                // Its stderr was measured before it was found dead, and may have grown in between.
                now = call.reopen()?;
            }
            let mut pass_on = || {
                let closing = match &mut followers.events {
                    Some(out) if state == State::Running => events.pass_on(&now, out).map(|()| Vec::new())?,
                    Some(out) => events.finish(&now, out)?,
                    None => Vec::new(),
                };
                for (place, out) in followers.streams.iter_mut().enumerate() {
                    let Some(out) = out else { continue };
                    let mut news = now.log.stream(Stream::ALL[place]).after(shown[place]);
                    shown[place] += news.stored_len();
                    copy_all(&mut news, out)?;
                    out.flush()?;
                    // What is left is the start of an escape, whose end is yet to be written.
                    shown[place] -= news.stored_len();
                }
                let Some(out) = &mut followers.events else { return Ok(()) };
                closing.iter().try_for_each(|line| out.write_all(line))?;
                out.flush()
            };
            pass_on().doing(|| "replay the call".into())?;
            if state != State::Running {
                return Ok(now);
            }
            thread::sleep(POLL);
            now = call.reopen()?;
        }
    }
}

/// While a call runs, its events come from the file beside its log, since the log learns a line's time only later.
/// That file may stop short, so the last events are derived from the log.
#[derive(Default)]
struct EventFeed {
    file: Option<BufReader<File>>,
    /// The start of a line whose end is yet to be written.
    line: Vec<u8>,
    shown: u64,
}

impl EventFeed {
    fn pass_on(&mut self, call: &Recording, out: &mut dyn Write) -> io::Result<()> {
        if self.file.is_none() {
            self.file = File::open(Sibling::Events.of(call.path())).ok().map(BufReader::new);
        }
        let Some(file) = &mut self.file else { return Ok(()) };
        while file.read_until(b'\n', &mut self.line)? > 0 && self.line.ends_with(b"\n") {
            // The file has the verdict before the log is sealed, and the call may yet be lost.
            if !is_closing(&self.line) {
                out.write_all(&self.line)?;
                self.shown += 1;
            }
            self.line.clear();
        }
        Ok(())
    }

    /// Writes the remaining events, but for the closing ones, which it gives back to be written after all else.
    fn finish(&mut self, call: &Recording, out: &mut dyn Write) -> io::Result<Vec<Vec<u8>>> {
        // Another recipe counts the events otherwise, so it cannot go on where the file stopped.
        let can_go_on = self.shown == 0 || call.has_same_recipe();
        if !can_go_on {
            self.pass_on(call, out)?;
        }
        let (mut number, mut closing) = (0, Vec::new());
        call.write_events(&mut FnWriter(|lines: &[u8]| {
            for line in lines.split_inclusive(|&byte| byte == b'\n') {
                number += 1;
                if is_closing(line) {
                    closing.push(line.to_vec());
                } else if can_go_on && number > self.shown {
                    out.write_all(line)?;
                }
            }
            Ok(())
        }))?;
        Ok(closing)
    }
}

/// Whether it is the `answer` or the `exit`. An event's own kind comes before its payload.
fn is_closing(line: &[u8]) -> bool {
    const KIND: &[u8] = br#","kind":""#;
    let kind = memmem::find(line, KIND).map_or(&[][..], |at| &line[at + KIND.len()..]);
    kind.starts_with(b"answer\"") || kind.starts_with(b"exit\"")
}
