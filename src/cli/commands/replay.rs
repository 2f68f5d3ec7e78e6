use std::cell::RefCell;
use std::io::{BufWriter, LineWriter, Write};
use std::path::PathBuf;
use std::time::Duration;

use super::task::stat;
use crate::base::files::FnWriter;
use crate::base::text::count;
use crate::base::units::parse_duration;
use crate::call::{ReplayNotice, ReplayView};
use crate::cli::ui::event_lines::EventLines;
use crate::cli::ui::fit::terminal_width;
use crate::cli::ui::output;
use crate::cli::ui::output::{notice, print, print_text};
use crate::gateway::{Followers, Pace};
use crate::model::{Context, Format};
use crate::{Gateway, Masking, Recording, Result, State, Stream};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway replay last --stdout\n  cli-gateway replay last --diff --stat")]
pub(crate) struct Args {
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
    /// What the call changed, as a patch that `git apply` takes
    #[arg(long, group = "view")]
    diff: bool,
    /// With --diff: only the files and their line counts
    #[arg(long, requires = "diff", conflicts_with_all = ["stdout", "stderr", "stdin", "answer", "events", "json", "timed", "follow"])]
    stat: bool,
    /// Both streams, in their order and at their pace
    #[arg(long, group = "view")]
    timed: bool,
    /// Go on until the call ends: with --stdout, --stderr or --events, or alone for both streams. On a terminal, an
    /// agent's stream is shown as readable lines
    #[arg(long, conflicts_with_all = ["stdin", "answer", "json", "diff", "timed", "speed", "max_wait"])]
    follow: bool,
    /// With --timed: play this many times as fast
    #[arg(long, value_name = "FACTOR", requires = "timed", conflicts_with_all = ["answer", "events", "json", "diff", "stdout", "stderr", "stdin"], value_parser = speed)]
    speed: Option<f64>,
    /// With --timed: shorten longer pauses to this
    #[arg(long, value_name = "T", requires = "timed", conflicts_with_all = ["answer", "events", "json", "diff", "stdout", "stderr", "stdin"], value_parser = parse_duration)]
    max_wait: Option<Duration>,
    /// Mask secrets, for sharing
    #[arg(long, conflicts_with_all = ["timed", "follow"])]
    redact: bool,
}

fn speed(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|speed: &f64| *speed > 0.0).ok_or("give a number above zero, such as 2 or 0.5")
}

impl Args {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let call = gateway.replay(&self.call)?;
        for warning in call.log_warnings() {
            notice(format!("warning: {warning}"));
        }
        if self.follow {
            return self.follow(gateway, &call).map(|()| call.alteration.is_some().into());
        }
        if self.timed {
            return self.play(gateway, &call).map(|()| call.alteration.is_some().into());
        }
        let notices = call.notices(self.view())?;
        self.show(gateway, &call, &notices)?;
        // A script must not take a part of a patch, or none, for the whole, nor an unread answer for an empty one.
        let is_lacking = notices.iter().any(|remark| match remark {
            ReplayNotice::ChangesNotRecorded => true,
            ReplayNotice::NotInPatch(_) => !self.stat,
            ReplayNotice::RecipeMissing { is_unreadable, .. } => self.answer && *is_unreadable,
            _ => false,
        });
        Ok((is_lacking || call.alteration.is_some()).into())
    }

    fn show(&self, gateway: &Gateway, call: &Recording, notices: &[ReplayNotice]) -> Result<()> {
        notices.iter().for_each(tell);
        if self.stat {
            let Some(changes) = call.brief()?.changes else { return Ok(()) };
            let text = stat(&changes.files);
            return print_text(if self.redact { gateway.mask(&text)?.text } else { text });
        }
        let masking = if self.redact { Masking::On } else { Masking::Off };
        let written = print(|out| Ok(gateway.replay_view(call, self.view(), masking, out)))??;
        if self.redact {
            notice(format!("{} masked", count(written.secrets_masked, "secret")));
        }
        Ok(())
    }

    fn view(&self) -> ReplayView {
        let flags = [
            (self.stdout, ReplayView::Stream(Stream::Stdout)),
            (self.stderr, ReplayView::Stream(Stream::Stderr)),
            (self.stdin, ReplayView::Stream(Stream::Stdin)),
            (self.answer, ReplayView::Answer),
            (self.events, ReplayView::Events),
            (self.json, ReplayView::Result),
            (self.diff, ReplayView::Diff),
        ];
        flags.into_iter().find_map(|(given, view)| given.then_some(view)).unwrap_or(ReplayView::Log)
    }

    fn play(&self, gateway: &Gateway, call: &Recording) -> Result<()> {
        let sink = |stream| output::sink(stream).doing(|| "replay the call".into());
        let (mut stdout, mut stderr) = (sink(Stream::Stdout)?, sink(Stream::Stderr)?);
        let pace = Pace::new().speed(self.speed.unwrap_or(1.0)).max_wait(self.max_wait.unwrap_or(Duration::MAX));
        gateway.replay_timed(call, pace, &mut stdout, &mut stderr)
    }

    fn follow(&self, gateway: &Gateway, call: &Recording) -> Result<()> {
        let sink = |stream| output::sink(stream).doing(|| "replay the call".into());
        let (mut out, mut err) = (BufWriter::new(sink(Stream::Stdout)?), sink(Stream::Stderr)?);
        let has_events = call.log.header.observe == Some(Format::Jsonl);
        let readable = terminal_width().filter(|_| has_events && self.view() == ReplayView::Log);
        let view = if readable.is_some() { ReplayView::Events } else { self.view() };
        if view != ReplayView::Log {
            call.notices(view)?.iter().for_each(tell);
        }
        let ended = match (readable, view) {
            (Some(width), _) => follow_in_lines(gateway, call, sink(Stream::Stdout)?, width),
            (_, ReplayView::Events) => gateway.follow(call, Followers::new().events(&mut out)),
            (_, ReplayView::Stream(Stream::Stderr)) => gateway.follow(call, Followers::new().stderr(&mut out)),
            (_, ReplayView::Stream(_)) => gateway.follow(call, Followers::new().stdout(&mut out)),
            _ => gateway.follow(call, Followers::new().stdout(&mut out).stderr(&mut err)),
        }?;
        if ended.log.state == State::Lost {
            notice(ReplayNotice::Unfinished);
        }
        Ok(())
    }
}

fn follow_in_lines(gateway: &Gateway, call: &Recording, out: impl Write, width: usize) -> Result<Recording> {
    let lines = RefCell::new(EventLines::new(LineWriter::new(out), width, call.log.header.started));
    let show = |line: &[u8]| lines.borrow_mut().event(&serde_json::from_slice(line)?);
    let mut stderr = FnWriter(|chunk: &[u8]| lines.borrow_mut().stderr(chunk));
    let ended = gateway.follow(call, Followers::new().events(&mut FnWriter(show)).stderr(&mut stderr))?;
    lines.into_inner().finish().doing(|| "replay the call".into())?;
    Ok(ended)
}

fn tell(remark: &ReplayNotice) {
    match remark {
        ReplayNotice::SpecNotUsed { .. } => notice(format!("warning: {remark}")),
        ReplayNotice::RecipeMissing { is_unreadable: true, .. } => {
            notice(format!("{remark}; register its spec again, or print its stream with --stdout"));
        }
        ReplayNotice::NoAnswer => notice(format!("{remark}; --stdout prints its stream")),
        _ => notice(remark),
    }
}
