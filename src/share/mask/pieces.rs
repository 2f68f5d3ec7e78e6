//! The parts of secrets that were split, so that no JSON string holds one whole.

use std::collections::HashMap;
use std::ops::Range;

use super::json::quotes;
use super::layers::Layer;

/// For each string that holds a part of a secret, the ranges of those parts.
#[derive(Default)]
pub(crate) struct Pieces(HashMap<Vec<u8>, Vec<Range<usize>>>);

impl Pieces {
    pub(crate) fn add(&mut self, piece: &[u8], part: Range<usize>) {
        let parts = self.0.entry(piece.to_vec()).or_default();
        if !part.is_empty() && !parts.contains(&part) {
            parts.push(part);
        }
    }

    /// Notes the parts of a secret in a text whose pieces start at `cuts`. Says whether it was split.
    pub(crate) fn add_split(&mut self, joined: &[u8], cuts: &[usize], secret: &Range<usize>) -> bool {
        let first = cuts.partition_point(|cut| *cut <= secret.start).saturating_sub(1);
        let after = cuts.partition_point(|cut| *cut < secret.end);
        if after < first + 2 {
            return false;
        }
        for index in first..after {
            let (start, end) = (cuts[index], cuts.get(index + 1).copied().unwrap_or(joined.len()));
            self.add(&joined[start..end], secret.start.saturating_sub(start)..secret.end.min(end) - start);
        }
        true
    }

    pub(crate) fn parts_of(&self, piece: &[u8]) -> &[Range<usize>] {
        self.0.get(piece).map_or(&[], Vec::as_slice)
    }

    /// Looks between every two quotes, since a text may start inside a string.
    pub(crate) fn find(&self, text: &[u8], found: &mut Vec<Range<usize>>) {
        if self.0.is_empty() {
            return;
        }
        for (open, close) in quotes(text).zip(quotes(text).skip(1)) {
            let is_key = text.get(close + 1) == Some(&b':');
            let is_value = text[..open].trim_ascii_end().ends_with(b":");
            if is_key || !is_value {
                continue;
            }
            let string = Layer::unescaped(&text[open + 1..close]);
            for part in self.parts_of(&string.text) {
                let source = string.source_of(part.clone());
                found.push(open + 1 + source.start..open + 1 + source.end);
            }
        }
    }
}
