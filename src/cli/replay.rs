use std::path::PathBuf;
use std::time::Duration;

use super::output::{self, notice, print, print_text};
use super::task::stat;
use crate::base::text::count;
use crate::base::units::parse_duration;
use crate::model::Context;
use crate::{Gateway, Masking, Pace, Recording, ReplayNotice, ReplayView, Result, Stream};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway replay last --stdout\n  cli-gateway replay last --diff --stat")]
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
    /// What the call changed, as a patch that `git apply` takes
    #[arg(long, group = "view")]
    diff: bool,
    /// With --diff: only the files and their line counts
    #[arg(long, requires = "diff", conflicts_with_all = ["stdout", "stderr", "stdin", "answer", "events", "json", "timed", "follow"])]
    stat: bool,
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

impl Args {
    pub(super) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let call = gateway.replay(&self.call)?;
        for warning in call.log_warnings() {
            notice(format!("warning: {warning}"));
        }
        if self.timed || self.follow {
            return self.play(gateway, &call).map(|()| 0);
        }
        let notices = call.notices(self.view())?;
        self.show(gateway, &call, &notices)?;
        // A script must not take a part of a patch, or none, for the whole.
        let is_lacking = notices.iter().any(|remark| match remark {
            ReplayNotice::ChangesNotRecorded => true,
            ReplayNotice::NotInPatch(_) => !self.stat,
            _ => false,
        });
        Ok(is_lacking.into())
    }

    fn show(&self, gateway: &Gateway, call: &Recording, notices: &[ReplayNotice]) -> Result<()> {
        for remark in notices {
            match remark {
                ReplayNotice::SpecNotUsed { .. } => notice(format!("warning: {remark}")),
                ReplayNotice::NoAnswer => notice(format!("{remark}; --stdout prints its stream")),
                _ => notice(remark),
            }
        }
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
        if self.follow {
            return gateway.replay_follow(call, &mut stdout, &mut stderr);
        }
        let pace = Pace::new().speed(self.speed.unwrap_or(1.0)).max_wait(self.max_wait.unwrap_or(Duration::MAX));
        gateway.replay_timed(call, pace, &mut stdout, &mut stderr)
    }
}
