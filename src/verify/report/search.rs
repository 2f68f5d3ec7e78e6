//! Looking for many quotations in one pass over a stream, in flat memory.

use std::io::{self, Write};
use std::ops::Range;

use memchr::memmem;
use regex::bytes::{RegexSet, RegexSetBuilder};

use crate::base::text::EscapeFilter;

const WINDOW: usize = 256 << 10;
/// How much of a line is kept on each side of a match.
const CONTEXT: usize = 240;
/// How many needles share an automaton, and how much of each it knows. They keep its size in bounds.
const BATCH: usize = 256;
const PREFIX: usize = 128;

/// Text without what a report cannot be expected to keep: colours, indentation and where lines break.
#[derive(Default)]
struct Flat {
    /// None where escape sequences are compared like any other text.
    escapes: Option<EscapeFilter>,
    bytes: Vec<u8>,
    /// Where each line ends in `bytes`.
    line_ends: Vec<usize>,
    gap: bool,
}

impl Flat {
    fn new(keeps_escapes: bool) -> Self {
        Self { escapes: (!keeps_escapes).then(EscapeFilter::default), ..Self::default() }
    }

    fn push(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if let Some(escapes) = &mut self.escapes
                && !escapes.keeps(byte)
            {
                continue;
            }
            if byte.is_ascii_whitespace() {
                if matches!(byte, b'\n' | b'\r') && self.line_ends.last() != Some(&self.bytes.len()) {
                    self.line_ends.push(self.bytes.len());
                }
                self.gap = true;
                continue;
            }
            // Chinese is wrapped anywhere, with no space to take the break's place.
            if self.gap && byte.is_ascii() && self.bytes.last().is_some_and(u8::is_ascii) {
                self.bytes.push(b' ');
            }
            self.gap = false;
            self.bytes.push(byte);
        }
    }

    /// Whether a cut here would split a word or a number, as in `1,078`, `2.5` or `-3`.
    fn splits_a_word(&self, at: usize) -> bool {
        let byte = |index: usize| self.bytes.get(index).copied().unwrap_or(b' ');
        match [byte(at.wrapping_sub(2)), byte(at.wrapping_sub(1)), byte(at), byte(at + 1)] {
            [_, before, after, _] if before.is_ascii_alphanumeric() && after.is_ascii_alphanumeric() => true,
            [b'0'..=b'9', b',' | b'.' | b'_' | b'\'', b'0'..=b'9', _] => true,
            [_, b'0'..=b'9', b',' | b'.' | b'_' | b'\'', b'0'..=b'9'] => true,
            [b' ' | b'=' | b'(', b'-' | b'.', b'0'..=b'9', _] => true,
            _ => false,
        }
    }

    fn hit(&self, found: Range<usize>) -> Hit {
        let before = self.line_ends.partition_point(|&end| end <= found.start);
        let start = before.checked_sub(1).map_or(0, |line| self.line_ends[line]);
        let after = self.line_ends.partition_point(|&end| end < found.end);
        let end = self.line_ends.get(after).copied().unwrap_or(self.bytes.len());
        if self.bytes[start..found.start].trim_ascii().is_empty() && end == found.end {
            return Hit::Lines;
        }
        let shown = start.max(found.start.saturating_sub(CONTEXT))..end.min(found.end + CONTEXT);
        let cut = |is_cut: bool| if is_cut { "…" } else { "" };
        let text = String::from_utf8_lossy(&self.bytes[shown.clone()]);
        Hit::Part(format!(
            "{}{}{}",
            cut(shown.start > start),
            text.trim_matches([' ', '\u{fffd}']),
            cut(shown.end < end)
        ))
    }
}

/// How a needle was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Hit {
    /// It is one or more whole lines.
    Lines,
    /// It is a part of this line.
    Part(String),
}

/// A title or a link can hold any words. If they were dropped from a quotation, a report could show words that
/// nobody checked, so such a quotation is compared with its sequences in place.
fn has_wordy_escapes(text: &str) -> bool {
    let is_colour = |after_esc: &str| {
        let ending = after_esc.strip_prefix('[').map(|rest| rest.trim_start_matches(|c| matches!(c, ' '..='?')));
        after_esc.starts_with("(B") || ending.is_some_and(|ending| ending.starts_with(|c| matches!(c, '@'..='~')))
    };
    !text.split('\x1b').skip(1).all(is_colour)
}

struct Needle {
    /// Its place among the texts that are sought.
    place: usize,
    bytes: Vec<u8>,
}

/// Needles, and an automaton that tells in one pass which of them may be in a window.
struct Batch {
    needles: Vec<Needle>,
    sieve: RegexSet,
}

impl Batch {
    fn new(needles: Vec<Needle>) -> io::Result<Self> {
        let pattern =
            |needle: &Needle| needle.bytes.iter().take(PREFIX).map(|byte| format!(r"\x{byte:02x}")).collect::<String>();
        let sieve = RegexSetBuilder::new(needles.iter().map(pattern)).unicode(false).dfa_size_limit(32 << 20).build();
        Ok(Self { needles, sieve: sieve.map_err(io::Error::other)? })
    }
}

/// Takes the stream as a writer.
pub(crate) struct Search {
    /// One for the needles that are compared without escape sequences, and one for the rest.
    lanes: Vec<Lane>,
    hits: Vec<Option<Hit>>,
}

struct Lane {
    flat: Flat,
    batches: Vec<Batch>,
    overlap: usize,
    /// Where a match may start. What lies before was judged in the last window.
    from: usize,
}

impl Search {
    /// For each text, how it occurs in what `fill` writes. It never starts or ends inside a word or a number.
    pub(crate) fn run(
        texts: &[&str],
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Vec<Option<Hit>>> {
        let mut search = Self { lanes: Vec::new(), hits: vec![None; texts.len()] };
        for keeps_escapes in [false, true] {
            let needle = |(place, text): (usize, &&str)| {
                let mut flat = Flat::new(keeps_escapes);
                flat.push(text.as_bytes());
                let belongs = has_wordy_escapes(text) == keeps_escapes && !flat.bytes.is_empty();
                belongs.then_some(Needle { place, bytes: flat.bytes })
            };
            let mut needles: Vec<Needle> = texts.iter().enumerate().filter_map(needle).collect();
            let Some(longest) = needles.iter().map(|needle| needle.bytes.len()).max() else { continue };
            let mut batches = Vec::new();
            while !needles.is_empty() {
                batches.push(Batch::new(needles.split_off(needles.len().saturating_sub(BATCH)))?);
            }
            search.lanes.push(Lane {
                flat: Flat::new(keeps_escapes),
                batches,
                overlap: longest + 3 * CONTEXT,
                from: 0,
            });
        }
        if !search.lanes.is_empty() {
            fill(&mut search)?;
        }
        for lane in &search.lanes {
            lane.look(lane.flat.bytes.len(), &mut search.hits);
        }
        Ok(search.hits)
    }
}

impl Lane {
    /// Notes the matches that end by `until`. Whole lines are preferred to a part of one.
    fn look(&self, until: usize, hits: &mut [Option<Hit>]) {
        let window = &self.flat.bytes[..until];
        for batch in &self.batches {
            for Needle { place, bytes } in batch.sieve.matches(window).iter().map(|index| &batch.needles[index]) {
                let (finder, hit, mut from) = (memmem::Finder::new(bytes), &mut hits[*place], self.from);
                while *hit != Some(Hit::Lines)
                    && let Some(offset) = finder.find(&window[from..])
                {
                    let found = from + offset..from + offset + bytes.len();
                    from = found.start + 1;
                    if self.flat.splits_a_word(found.start) || self.flat.splits_a_word(found.end) {
                        continue;
                    }
                    from = found.end;
                    let here = self.flat.hit(found);
                    if hit.is_none() || here == Hit::Lines {
                        *hit = Some(here);
                    }
                }
            }
        }
    }

    fn slide(&mut self) {
        let dropped = self.flat.bytes.len() - self.overlap;
        self.flat.bytes.drain(..dropped);
        self.flat.line_ends = self.flat.line_ends.iter().filter_map(|end| end.checked_sub(dropped)).collect();
        self.from = CONTEXT + 1;
    }
}

impl Write for Search {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(WINDOW)];
        for lane in &mut self.lanes {
            lane.flat.push(bytes);
            if lane.flat.bytes.len() > WINDOW + 2 * lane.overlap {
                // A match near the window's end depends on what follows, so the next window judges it.
                lane.look(lane.flat.bytes.len() - CONTEXT - 1, &mut self.hits);
                lane.slide();
            }
        }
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
    fn the_edge_of_a_window_neither_hides_nor_invents_a_match() {
        let lines: Vec<String> = (0..1200).map(|number| format!("1,{number:04} passed {}", "x".repeat(220))).collect();
        let sought = [1100..1140, 0..1].into_iter().flatten();
        let texts: Vec<&str> = sought.flat_map(|number| [&lines[number][..], &lines[number][2..]]).collect();
        let write = |out: &mut dyn Write| lines.iter().try_for_each(|line| writeln!(out, "{line}"));
        for pair in Search::run(&texts, write).unwrap().chunks(2) {
            assert_eq!(pair, [Some(Hit::Lines), None]);
        }
    }
}
