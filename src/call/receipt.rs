//! The one line that vouches for a call.

use super::GatewayResult;
use crate::base::text::printable;
use crate::model::Verdict;

impl GatewayResult {
    /// The line to put in a report: `cli-gateway: seal=... exit=0 duration=12ms log=PATH`. It has `verdict=` first if
    /// the call exited 0 with a verdict other than `ok`, and `playback=` if its CLI did not run. A call that has not
    /// been finished has none.
    pub fn receipt(&self) -> Option<String> {
        let misleading = self.exit_code? == 0 && self.verdict != Verdict::Ok;
        let verdict = if misleading { format!("verdict={} ", self.verdict) } else { String::new() };
        let seal = self.seal.as_ref().map(|seal| format!("seal={} ", printable(&seal[..seal.floor_char_boundary(16)])));
        let playback =
            self.playback.as_ref().map(|source| format!("playback={} ", printable(source))).unwrap_or_default();
        Some(format!("cli-gateway: {playback}{verdict}{}{}", seal.unwrap_or_default(), self.summary_line()))
    }

    /// `exit=0 duration=12ms log=PATH`, which is also the Python tool's summary line.
    pub(crate) fn summary_line(&self) -> String {
        let (exit, duration) = (self.exit_code.unwrap_or_default(), self.duration_ms.unwrap_or_default());
        format!("exit={exit} duration={duration}ms log={}", printable(&self.log_path.to_string_lossy()))
    }
}
