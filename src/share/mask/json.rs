//! Masking a line of JSON so that it stays JSON.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr};
use serde::de::IgnoredAny;

/// The places of the quotes that no backslash escapes.
pub(crate) fn quotes(text: &[u8]) -> impl Iterator<Item = usize> {
    memchr_iter(b'"', text).filter(|at| text[..*at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0)
}

/// A number, or the inside of a string.
struct Scalar {
    range: Range<usize>,
    is_number: bool,
}

/// A range to replace with the mask, which needs quotes of its own if it stands for a number.
pub(crate) struct Blank {
    pub(crate) range: Range<usize>,
    pub(crate) needs_quotes: bool,
}

/// Fits secrets, taken in order, to the lines that they are on. Each line is parsed once.
#[derive(Default)]
pub(crate) struct Fitter {
    line_end: usize,
    /// Empty if the line is not JSON.
    scalars: Vec<Scalar>,
}

impl Fitter {
    pub(crate) fn fit(&mut self, text: &[u8], secret: &Range<usize>) -> Vec<Blank> {
        if secret.start >= self.line_end {
            let start = memrchr(b'\n', &text[..secret.start]).map_or(0, |at| at + 1);
            self.line_end = memchr(b'\n', &text[secret.start..]).map_or(text.len(), |at| secret.start + at);
            self.scalars = scalars(&text[..self.line_end], start);
        }
        let first = self.scalars.partition_point(|scalar| scalar.range.end <= secret.start);
        let mut blanks = Vec::new();
        for Scalar { range, is_number } in self.scalars[first..].iter().take_while(|it| it.range.start < secret.end) {
            let overlap = range.start.max(secret.start)..range.end.min(secret.end);
            blanks.push(Blank { range: if *is_number { range.clone() } else { overlap }, needs_quotes: *is_number });
        }
        if blanks.is_empty() || secret.end > self.line_end {
            return vec![Blank { range: secret.clone(), needs_quotes: false }];
        }
        blanks
    }
}

/// Whether the line is a document, or a member or an item of an indented one.
fn is_json(line: &[u8]) -> bool {
    let parses = |text: &[u8]| serde_json::from_slice::<IgnoredAny>(text).is_ok();
    let line = line.trim_ascii();
    let line = line.strip_suffix(b",").unwrap_or(line);
    matches!(line.first(), Some(b'{' | b'[' | b'"')) && (parses(line) || parses(&[b"{", line, b"}"].concat()))
}

fn scalars(text: &[u8], mut at: usize) -> Vec<Scalar> {
    let mut scalars = Vec::new();
    if !is_json(&text[at..]) {
        return scalars;
    }
    while let Some(byte) = text.get(at) {
        if *byte == b'"' {
            let end = quotes(&text[at + 1..]).next().map_or(text.len(), |length| at + 1 + length);
            scalars.push(Scalar { range: at + 1..end, is_number: false });
            at = end;
        } else if byte.is_ascii_digit() || *byte == b'-' {
            let length = text[at..].iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
            scalars.push(Scalar { range: at..at + length, is_number: true });
            at += length - 1;
        }
        at += 1;
    }
    scalars
}
