//! Keeping the two ends of a text that is too long for a page.

use std::io::{self, Write};

use serde::Serialize;

use crate::base::units::show_size;
use crate::export::mask::Redactor;

/// A masked text: all of it in `head`, or its two ends and the size of what was cut between them.
#[derive(Default, Serialize)]
pub(super) struct Clip {
    pub(super) head: String,
    pub(super) cut: Option<String>,
    pub(super) tail: String,
}

impl Clip {
    /// What `fill` writes is masked before it is cut, so that no cut leaves half a secret.
    pub(super) fn new(
        limit: usize,
        redactor: &mut Redactor,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Self> {
        let mut ends = Ends { each: limit / 2, head: Vec::new(), tail: Vec::new(), total: 0 };
        redactor.stream(&mut ends, fill)?;
        let text = String::from_utf8_lossy;
        Ok(match ends.total - (ends.head.len() + ends.tail.len()) as u64 {
            0 => Self { head: String::from_utf8_lossy(&[ends.head, ends.tail].concat()).into(), ..Self::default() },
            // The cut may have gone through a character.
            cut => Self {
                head: text(&ends.head).trim_end_matches('\u{fffd}').into(),
                cut: Some(show_size(cut)),
                tail: text(&ends.tail).trim_start_matches('\u{fffd}').into(),
            },
        })
    }

    pub(super) fn of_text(limit: usize, redactor: &mut Redactor, text: &str) -> io::Result<Self> {
        Self::new(limit, redactor, |out| out.write_all(text.as_bytes()))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.head.is_empty() && self.cut.is_none()
    }
}

struct Ends {
    /// How much is kept of each end.
    each: usize,
    head: Vec<u8>,
    tail: Vec<u8>,
    total: u64,
}

impl Write for Ends {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (first, rest) = bytes.split_at(bytes.len().min(self.each - self.head.len()));
        self.head.extend_from_slice(first);
        self.tail.extend_from_slice(&rest[rest.len().saturating_sub(self.each)..]);
        self.tail.drain(..self.tail.len().saturating_sub(self.each));
        self.total += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
