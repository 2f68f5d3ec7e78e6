//! Keeping the two ends of a text that is too long to be shown whole.

use std::io::{self, Write};

use serde::Serialize;

use super::mask::Redactor;
use crate::base::text::excerpt;
use crate::base::units::show_size;

const MARGIN: usize = Redactor::MARGIN;

/// A masked text: all of it in `head`, or its two ends and the size of what was cut between them.
#[derive(Default, Serialize)]
pub(crate) struct Clip {
    pub(crate) head: String,
    pub(crate) cut: Option<String>,
    pub(crate) tail: String,
}

impl Clip {
    /// Masking reads past each cut by the length of the longest secret, so that no cut leaves half of one.
    /// It never reads the rest, which may be gigabytes.
    pub(crate) fn new(
        limit: usize,
        redactor: &mut Redactor,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Self> {
        let each = limit / 2;
        let mut ends = Ends { kept: each + MARGIN, head: Vec::new(), tail: Vec::new(), total: 0 };
        fill(&mut ends)?;
        let Ends { head, tail, total, kept } = ends;
        if total <= limit as u64 {
            let whole = [head, tail].concat();
            return Ok(Self { head: redactor.part(&whole, 0..whole.len()), ..Self::default() });
        }
        // A short text's end may lie partly in `head`.
        let borrowed = kept.saturating_sub(tail.len()).min(head.len());
        let tail = [&head[head.len() - borrowed..], &tail[tail.len().saturating_sub(kept)..]].concat();
        // The cut may have gone through a character.
        Ok(Self {
            head: redactor.part(&head, 0..each).trim_end_matches('\u{fffd}').into(),
            cut: Some(show_size(total - 2 * each as u64)),
            tail: redactor.part(&tail, tail.len() - each..tail.len()).trim_start_matches('\u{fffd}').into(),
        })
    }

    pub(crate) fn of_text(limit: usize, redactor: &mut Redactor, text: &str) -> io::Result<Self> {
        Self::new(limit, redactor, |out| out.write_all(text.as_bytes()))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.head.is_empty() && self.cut.is_none()
    }
}

/// The start of a text, masked, on one line.
pub(crate) fn first_words(text: &str, redactor: &mut Redactor) -> String {
    const COLUMNS: usize = 100;
    let shown = text.floor_char_boundary(COLUMNS * 16);
    let read = &text.as_bytes()[..text.len().min(shown + MARGIN)];
    excerpt(&redactor.part(read, 0..shown), COLUMNS)
}

struct Ends {
    /// How much is kept of each end.
    kept: usize,
    head: Vec<u8>,
    /// What came after `head`, or at least the last `kept` bytes of that.
    tail: Vec<u8>,
    total: u64,
}

impl Write for Ends {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (first, rest) = bytes.split_at(bytes.len().min(self.kept - self.head.len()));
        self.head.extend_from_slice(first);
        self.tail.extend_from_slice(&rest[rest.len().saturating_sub(self.kept)..]);
        // Letting it grow first spares each small write from moving the whole tail.
        if self.tail.len() > 2 * self.kept {
            self.tail.drain(..self.tail.len() - self.kept);
        }
        self.total += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_within_a_large_limit_is_shown_whole() {
        let text = "x".repeat(4 * MARGIN);
        assert_eq!(Clip::of_text(text.len(), &mut Redactor::off(), &text).unwrap().head.len(), text.len());
    }

    #[test]
    fn the_ends_are_the_texts_own_at_any_length_and_however_it_is_written() {
        let whole: String = (0..80_000).map(|number| format!("{number} ")).collect();
        for length in [0, 100, 101, MARGIN + 50, MARGIN + 60, 2 * MARGIN + 100, 3 * MARGIN + 151, whole.len()] {
            for size in [7, 50_000, whole.len()] {
                let text = &whole[..length];
                let fill = |out: &mut dyn Write| text.as_bytes().chunks(size).try_for_each(|part| out.write_all(part));
                let clip = Clip::new(100, &mut Redactor::off(), fill).unwrap();
                let ends = if length <= 100 { (text, "") } else { (&text[..50], &text[length - 50..]) };
                assert_eq!((clip.head.as_str(), clip.tail.as_str()), ends);
                assert_eq!(clip.cut.is_some(), length > 100);
            }
        }
    }
}
