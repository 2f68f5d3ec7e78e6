//! Asking whether masking would hide anything in a log, and where.

use std::cell::Cell;
use std::collections::HashSet;
use std::io::{self, Read};

use super::digests::Digests;
use super::{Redactor, WINDOW};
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
    /// Prepares for a view that may show all of a call's log, stream or patch.
    pub(crate) fn learn_whole(&mut self, call: &Recording) -> io::Result<()> {
        if !self.survey(call, 1)?.is_empty() || self.finds_in_binary_hunks(call.log.text())? {
            self.digests = Digests::All;
        }
        // Only what the view shows is counted.
        self.masked.clear();
        self.learn(call)
    }

    /// The first `most` lines of a call's log on which masking hides something. A secret that is in a stream is reported only there.
    pub(crate) fn survey(&mut self, call: &Recording, most: usize) -> io::Result<Vec<SecretLine>> {
        if !self.is_on {
            return Ok(Vec::new());
        }
        self.learn(call)?;
        let (mut lines, mut in_streams, is_full) = (Vec::new(), HashSet::new(), Cell::new(false));
        for stream in Stream::ALL.map(Some).into_iter().chain([None]) {
            let mut report = |line, secret: &str| {
                if lines.len() == most {
                    return;
                }
                if stream.is_some() {
                    in_streams.insert(secret.to_owned());
                } else if in_streams.contains(secret) {
                    return;
                }
                let found = SecretLine { stream, line };
                if lines.last() != Some(&found) {
                    lines.push(found);
                    is_full.set(lines.len() == most);
                }
            };
            self.search(&mut report, |out| {
                let Some(mut text) = stream.map(|stream| call.log.stream(stream)) else {
                    return call.log.write_frame(out);
                };
                while !is_full.get() && copy_all((&mut text).take(WINDOW as u64), out)? > 0 {}
                Ok(())
            })?;
        }
        Ok(lines)
    }
}
