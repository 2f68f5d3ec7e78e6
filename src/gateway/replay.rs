//! Showing a recorded call again: one view of it, or both streams at their own pace.

use std::io::{self, Read, Write};
use std::path::Path;
use std::thread;
use std::time::Duration;

use super::Gateway;
use super::mask::{Masking, Written};
use crate::base::files::copy_all;
use crate::base::units::CENTURY;
use crate::call::{Recording, ReplayView};
use crate::log::Log;
use crate::model::{Context, Error, Result, State, Stream};
use crate::share::changes::without_binary_data;
use crate::store::ledger;

/// How fast [`Gateway::replay_timed`] plays a call.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub(crate) struct Pace {
    speed: f64,
    max_wait: Duration,
}

impl Default for Pace {
    fn default() -> Self {
        Self { speed: 1.0, max_wait: CENTURY }
    }
}

impl Pace {
    /// The pace at which the call ran.
    pub(crate) fn new() -> Self {
        Self::default()
    }

    /// Plays this many times as fast. It must be above zero.
    pub(crate) fn speed(self, speed: f64) -> Self {
        Self { speed, ..self }
    }

    /// Shortens longer pauses to this.
    pub(crate) fn max_wait(self, max_wait: Duration) -> Self {
        Self { max_wait: max_wait.min(CENTURY), ..self }
    }

    fn pause(self, recorded_ms: u64) -> Duration {
        let seconds = recorded_ms as f64 / 1000.0 / self.speed;
        Duration::from_secs_f64(seconds.min(self.max_wait.as_secs_f64()))
    }
}

impl Gateway {
    /// Opens a call by its log's path, its id, a unique start or end of its id, or `last`. If the log was altered,
    /// [`Recording::log_warnings`] says so.
    ///
    /// # Errors
    /// [`Error::NoSuchCall`], or [`Error::NotALog`].
    pub fn replay(&self, call: impl AsRef<Path>) -> Result<Recording> {
        let store = self.store()?;
        let mut call = store.open(call)?;
        let (id, folder) = (call.log.id(), call.path().parent().unwrap_or(&store.dir));
        let entered = ledger::first_seals(folder, |entered| entered == id).unwrap_or_default().remove(&id);
        // A call that has just ended is in the ledger, and was still running when it was opened.
        if entered.is_some() && call.log.state == State::Running {
            call = call.reopen()?;
        }
        call.alteration = store.alteration(&call.log, entered.as_deref())?;
        call.log.doubts.extend(call.alteration.iter().map(|how| format!("the log is {how}")));
        Ok(call)
    }

    /// Writes one view of a call, in flat memory. [`Recording::notices`] says why it may be empty.
    ///
    /// # Errors
    /// If the log cannot be read or `out` cannot be written, or masking cannot use `config.toml`.
    pub(crate) fn replay_view(
        &self,
        call: &Recording,
        view: ReplayView,
        masking: Masking,
        out: &mut dyn Write,
    ) -> Result<Written> {
        let mut redactor = self.redactor(masking)?;
        redactor.learn_whole(call).at("read", call.path())?;
        if view == ReplayView::Result && redactor.is_on() {
            let result = call.result()?;
            for (stream, tail) in [(Stream::Stdout, &result.stdout_tail), (Stream::Stderr, &result.stderr_tail)] {
                redactor.learn_tail(call, stream, tail).at("read", call.path())?;
            }
        }
        let is_masked_patch = matches!(view, ReplayView::Diff | ReplayView::Log) && redactor.is_on();
        let fill = |out: &mut dyn Write| without_binary_data(is_masked_patch, out, |out| call.write_view(view, out));
        redactor.stream(out, fill).doing(|| "write the output".into())?;
        Ok(Written { secrets_masked: redactor.count() })
    }

    /// Writes both streams in their order, with the pauses that the call made. Nothing is masked.
    ///
    /// # Errors
    /// If the speed is not above zero, the log cannot be read, or a writer fails.
    pub(crate) fn replay_timed(
        &self,
        call: &Recording,
        pace: Pace,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<()> {
        if pace.speed.is_nan() || pace.speed <= 0.0 {
            return Err(Error::usage(format!("a replay's speed must be above zero, not {}", pace.speed)));
        }
        play(&call.log, pace, [stdout, stderr]).doing(|| "replay the call".into())
    }
}

fn play(log: &Log, pace: Pace, sinks: [&mut dyn Write; 2]) -> io::Result<()> {
    let mut streams = [Stream::Stdout, Stream::Stderr].map(|stream| log.stream(stream));
    let mut now = 0;
    for entry in log.timing_entries().filter(|entry| entry.stream != Stream::Stdin) {
        thread::sleep(pace.pause(entry.ms.saturating_sub(now)));
        now = entry.ms;
        let place = entry.stream as usize;
        copy_all((&mut streams[place]).take(entry.bytes), sinks[place])?;
        sinks[place].flush()?;
    }
    // A Python log has no timing, so all of it is still to come.
    for (rest, sink) in streams.into_iter().zip(sinks) {
        copy_all(rest, sink)?;
        sink.flush()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Registry;
    use crate::call::EntryContent;
    use crate::call::transcript::Speaker;

    const OBSERVED: &str =
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/20261226-044455-claude-ca0934b5.log");

    fn gateway() -> Gateway {
        Gateway::new().log_dir("unused").registry(Registry::built_in())
    }

    #[test]
    fn a_transcript_runs_from_the_question_to_the_exit_and_pairs_its_tools() {
        let mut turns = Vec::new();
        let mut keep = |turn| {
            turns.push(turn);
            Ok(())
        };
        gateway().replay(OBSERVED).unwrap().each_turn(&mut keep).unwrap();
        assert_eq!((turns[0].speaker, turns[turns.len() - 1].speaker), (Speaker::Caller, Speaker::Gateway));
        let mut ended = Vec::new();
        for entry in turns.iter().flat_map(|turn| &turn.entries) {
            if let EntryContent::ToolCall(tool) = &entry.content {
                ended.push(tool.result.as_ref().is_some_and(|result| result.id == tool.id));
            }
        }
        assert!(!ended.is_empty() && !ended.contains(&false), "{ended:?}");
    }

    #[test]
    fn a_speed_that_is_not_above_zero_is_refused() {
        let call = gateway().replay(OBSERVED).unwrap();
        for speed in [0.0, -1.0, f64::NAN] {
            let played = gateway().replay_timed(&call, Pace::new().speed(speed), &mut io::sink(), &mut io::sink());
            assert!(matches!(played, Err(Error::Usage { .. })), "{speed}");
        }
    }
}
