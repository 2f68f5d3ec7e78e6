use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use super::output::{self, notice, print, write_json};
use crate::base::files::copy_all;
use crate::base::text::count;
use crate::base::units::{CENTURY, parse_duration};
use crate::call::Recording;
use crate::exec::Sink;
use crate::export::mask::Redactor;
use crate::log::{Log, Origin};
use crate::model::{Context, Result, State, Stream};
use crate::observe::Answer;
use crate::store::Store;

const FOLLOW_POLL: Duration = Duration::from_millis(15);

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway replay last --stdout")]
pub(super) struct Args {
    /// A log's path, an id or part of one, or `last`
    call: PathBuf,
    /// Exactly the bytes of stdout
    #[arg(long, group = "view")]
    stdout: bool,
    /// Exactly the bytes of stderr
    #[arg(long, group = "view")]
    stderr: bool,
    /// Exactly the bytes of stdin, if it was recorded
    #[arg(long, group = "view")]
    stdin: bool,
    /// The final answer, derived with today's recipe
    #[arg(long, group = "view")]
    answer: bool,
    /// The events as JSON lines, derived with today's recipe
    #[arg(long, group = "view")]
    events: bool,
    /// The result object
    #[arg(long, group = "view")]
    json: bool,
    /// Both streams, in their order and at their pace
    #[arg(long, group = "view")]
    timed: bool,
    /// Both streams so far, and then as they come, until the call ends
    #[arg(long, group = "view")]
    follow: bool,
    /// With --timed: play this many times as fast
    #[arg(long, value_name = "FACTOR", requires = "timed", value_parser = speed)]
    speed: Option<f64>,
    /// With --timed: shorten longer pauses to this
    #[arg(long, value_name = "T", requires = "timed", value_parser = parse_duration)]
    max_wait: Option<Duration>,
    /// Mask secrets, for sharing
    #[arg(long, conflicts_with_all = ["timed", "follow"])]
    redact: bool,
}

fn speed(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|speed: &f64| *speed > 0.0).ok_or("give a number above zero, such as 2 or 0.5")
}

fn sinks() -> io::Result<[Sink; 2]> {
    Ok([output::sink(Stream::Stdout)?, output::sink(Stream::Stderr)?])
}

impl Args {
    pub(super) fn execute(&self, store: &Store) -> Result<i32> {
        let call = store.open(&self.call)?;
        call.log.doubts.iter().for_each(|doubt| notice(format!("warning: {doubt}")));
        if self.timed || self.follow {
            return if self.timed { self.play(&call.log) } else { follow(call.log) }
                .doing(|| "replay the call".into())
                .map(|()| 0);
        }
        if let Some(fault) = (self.answer || self.events).then(|| call.recipe_fault()).flatten() {
            notice(format!("warning: the spec of `{}` was not used: {fault}", call.log.header.element));
        }
        let mut redactor = if self.redact { Redactor::new()? } else { Redactor::off() };
        redactor.learn(&call).at("read", call.path())?;
        print(|out| redactor.stream(out, |out| self.write(&call, out)))?;
        if self.redact {
            notice(format!("{} masked", count(redactor.count(), "secret")));
        }
        Ok(0)
    }

    fn write(&self, call: &Recording, out: &mut dyn Write) -> io::Result<()> {
        let (header, chosen) = (&call.log.header, [self.stdout, self.stderr, self.stdin]);
        if let Some(stream) = Stream::ALL.into_iter().find(|stream| chosen[*stream as usize]) {
            let recorded =
                if self.stdin { matches!(header.stdin.as_deref(), Some("recorded" | "null")) } else { header.capture };
            if !recorded {
                notice(format!("this call's {} was not recorded", stream));
            }
            call.copy(stream, out).map(drop)
        } else if self.answer {
            if matches!(call.findings()?.answer, Answer::None) {
                notice("the call gave no answer; --stdout prints its stream");
            }
            call.print_answer(out)
        } else if self.events {
            call.write_events(out)
        } else if self.json {
            write_json(out, &call.result().map_err(io::Error::other)?)
        } else {
            write_log(&call.log, out)
        }
    }

    fn play(&self, log: &Log) -> io::Result<()> {
        let (mut sinks, mut streams) = (sinks()?, [Stream::Stdout, Stream::Stderr].map(|stream| log.stream(stream)));
        let mut now = 0;
        for entry in log.timing_entries().filter(|entry| entry.stream != Stream::Stdin) {
            let pause = entry.ms.saturating_sub(now) as f64 / 1000.0 / self.speed.unwrap_or(1.0);
            thread::sleep(Duration::from_secs_f64(pause.min(self.max_wait.unwrap_or(CENTURY).as_secs_f64())));
            now = entry.ms;
            copy_all((&mut streams[entry.stream as usize]).take(entry.bytes), &mut sinks[entry.stream as usize])?;
        }
        // All of a Python log, which has no timing.
        streams.into_iter().zip(&mut sinks).try_for_each(|(rest, sink)| copy_all(rest, sink).map(drop))
    }
}

/// An unfinished log still has its stderr in a spool, and nothing that says where it stands.
fn write_log(log: &Log, out: &mut dyn Write) -> io::Result<()> {
    copy_all(log.text(), out)?;
    if log.trailer.is_none() && log.origin == Origin::Native && !log.was_closing {
        out.write_all(b"\n--- STDERR ---\n")?;
        copy_all(log.stream(Stream::Stderr), out)?;
        writeln!(out, "\n--- END ---\n# state: {}", log.state)?;
    } else if log.trailer.is_none() {
        notice("this log is unfinished or damaged, so the call counts as lost");
    }
    Ok(())
}

fn follow(mut log: Log) -> io::Result<()> {
    let (mut sinks, mut shown) = (sinks()?, [0; 2]);
    loop {
        for (stream, (sink, shown)) in Stream::ALL.into_iter().zip(sinks.iter_mut().zip(&mut shown)) {
            let mut news = log.stream(stream).after(*shown);
            *shown += news.stored_len();
            copy_all(&mut news, sink)?;
            // The start of an escape, whose end is yet to be written.
            *shown -= news.stored_len();
        }
        if log.state != State::Running {
            return Ok(());
        }
        thread::sleep(FOLLOW_POLL);
        log = Log::open(&log.path).map_err(io::Error::other)?;
    }
}
