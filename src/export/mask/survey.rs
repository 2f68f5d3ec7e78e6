//! Asking whether masking would hide anything in a log, and where.

use std::collections::HashSet;
use std::io;

use super::Redactor;
use crate::base::files::copy_all;
use crate::call::Recording;
use crate::model::Stream;

/// A line on which a secret, or a part of one, starts.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct SecretLine {
    /// `None` for the rest of the log, such as its header. The line is then that of the log file.
    pub(crate) stream: Option<Stream>,
    /// From 1.
    pub(crate) line: u64,
}

impl Redactor {
    /// Where masking hides something in a call's log. A secret that is in a stream is reported only there.
    #[cfg_attr(not(test), expect(dead_code))]
    pub(crate) fn survey(&mut self, call: &Recording) -> io::Result<Vec<SecretLine>> {
        self.learn(call)?;
        let (mut lines, mut in_streams) = (Vec::new(), HashSet::new());
        for stream in Stream::ALL.map(Some).into_iter().chain([None]) {
            let text = stream.map_or_else(|| call.log.text(), |stream| call.log.stream(stream));
            let mut report = |line, secret: &str| {
                if stream.is_some() {
                    in_streams.insert(secret.to_owned());
                } else if in_streams.contains(secret) {
                    return;
                }
                lines.push(SecretLine { stream, line });
            };
            self.stream_reporting(&mut io::sink(), &mut report, |out| copy_all(text, out).map(drop))?;
        }
        lines.dedup();
        Ok(lines)
    }
}
