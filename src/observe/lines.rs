//! Gathering one line of stdout, however long it is.

use std::ops::Range;

use super::INLINE_LIMIT;
use crate::base::text::EscapeFilter;

/// In a line past the limit, strings longer than this are left out.
const KEPT_STRING: usize = 4 << 10;

/// Where a line's bytes lie in stdout.
#[derive(Default)]
pub(super) struct Placement {
    pub(super) span: Range<u64>,
    /// Whether the line passed the limit, and so lost its long strings.
    pub(super) oversize: bool,
    /// Whether terminal codes stand around the line's JSON.
    pub(super) had_codes: bool,
    /// For each string that was emptied: where it is in the kept text, and the bytes left out
    /// up to and including it.
    gaps: Vec<(usize, u64)>,
}

impl Placement {
    fn left_out_before(&self, at: usize) -> u64 {
        let before = self.gaps.partition_point(|&(gap, _)| gap < at);
        before.checked_sub(1).map_or(0, |last| self.gaps[last].1)
    }

    /// Where a range of the kept text lies in stdout.
    pub(super) fn locate(&self, kept: Range<usize>) -> Range<u64> {
        let place = |at: usize| self.span.start + at as u64 + self.left_out_before(at);
        place(kept.start)..place(kept.end)
    }

    pub(super) fn is_whole(&self, kept: &Range<usize>) -> bool {
        self.left_out_before(kept.start) == self.left_out_before(kept.end)
    }
}

/// The line being gathered. Past the limit it keeps its shape and drops its long strings, so
/// that a 200 MB tool result is still a `tool_result` with its id.
#[derive(Default)]
pub(super) struct LineBuffer {
    pub(super) text: Vec<u8>,
    pub(super) placement: Placement,
    /// Where the open string's text starts, and how long it has been so far.
    string: Option<(usize, u64)>,
    after_backslash: bool,
    /// Too long even without its strings.
    abandoned: bool,
}

impl LineBuffer {
    pub(super) fn push(&mut self, piece: &[u8]) {
        self.placement.span.end += piece.len() as u64;
        if !self.placement.oversize {
            if self.text.len() + piece.len() <= INLINE_LIMIT {
                return self.text.extend_from_slice(piece);
            }
            self.placement.oversize = true;
            let so_far = std::mem::take(&mut self.text);
            self.shorten(&so_far);
        }
        self.shorten(piece);
    }

    fn shorten(&mut self, mut piece: &[u8]) {
        while !piece.is_empty() && !self.abandoned {
            let taken = match self.string {
                Some((start, length)) => self.take_string(piece, start, length),
                None => {
                    let quote = memchr::memchr(b'"', piece);
                    let taken = quote.map_or(piece.len(), |at| at + 1);
                    self.text.extend_from_slice(&piece[..taken]);
                    self.string = quote.map(|_| (self.text.len(), 0));
                    taken
                }
            };
            piece = &piece[taken..];
            if self.text.len() > INLINE_LIMIT {
                self.abandoned = true;
                self.text.clear();
            }
        }
    }

    /// Takes the open string up to its next quote or backslash. Returns the bytes taken.
    fn take_string(&mut self, piece: &[u8], start: usize, length: u64) -> usize {
        let from = usize::from(self.after_backslash);
        let special = memchr::memchr2(b'"', b'\\', &piece[from..]).map(|at| from + at);
        let closes = special.is_some_and(|at| piece[at] == b'"');
        self.after_backslash = special.is_some() && !closes;
        let taken = special.map_or(piece.len(), |at| at + 1);
        let inside = &piece[..taken - usize::from(closes)];
        let length = length + inside.len() as u64;
        let kept = length <= KEPT_STRING as u64;
        if kept {
            self.text.extend_from_slice(inside);
        } else {
            self.text.truncate(start);
        }
        self.string = (!closes).then_some((start, length));
        if closes {
            self.text.push(b'"');
            if !kept {
                let gaps = &mut self.placement.gaps;
                gaps.push((start, gaps.last().map_or(0, |&(_, before)| before) + length));
            }
        }
        taken
    }

    /// Turns the terminal codes around a JSON value into spaces, which leaves each byte in its place.
    /// Returns whether there were any.
    pub(super) fn blank_out_codes(&mut self) -> bool {
        const ESC: u8 = 0x1b;
        let trimmed = self.text.trim_ascii();
        let is_bare = matches!((trimmed.first(), trimmed.last()), (Some(b'{' | b'['), Some(b'}' | b']')));
        if is_bare || !matches!(trimmed.first(), Some(&ESC | b'{' | b'[')) || !trimmed.contains(&ESC) {
            return false;
        }
        let (mut escapes, mut shown) = (EscapeFilter::default(), None::<Range<usize>>);
        for (at, &byte) in self.text.iter().enumerate() {
            if escapes.keeps(byte) && !byte.is_ascii_whitespace() {
                shown.get_or_insert(at..at).end = at + 1;
            }
        }
        let Some(shown) = shown.filter(|shown| matches!(self.text[shown.start], b'{' | b'[')) else { return false };
        self.text[..shown.start].fill(b' ');
        self.text[shown.end..].fill(b' ');
        true
    }

    /// Whether the line is the first of a pretty-printed document.
    pub(super) fn opens_document(&self) -> bool {
        matches!(self.text.trim_ascii(), b"{" | b"[")
    }

    /// Begins the line that starts at this offset.
    pub(super) fn restart(&mut self, offset: u64) {
        let mut text = std::mem::take(&mut self.text);
        text.clear();
        *self = Self { text, ..Self::default() };
        self.placement.span = offset..offset;
    }
}
