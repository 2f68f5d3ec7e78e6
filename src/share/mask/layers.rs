//! A text as its reader will see it: without colour codes, and with its escapes spelled out.

use std::ops::Range;

use memchr::{memchr, memchr2};

use crate::base::text::EscapeFilter;

const ESC: u8 = 0x1b;
const LOG_MARK: &[u8] = "\u{fffd}".as_bytes();
/// Enough for coloured JSON, in a tool's result, in a field of another JSON document.
const DEEPEST: usize = 5;

/// A text with one kind of disguise taken off, and the way back to where each byte came from.
#[derive(Default)]
pub(crate) struct Layer {
    pub(crate) text: Vec<u8>,
    changes: Vec<Change>,
}

struct Change {
    source: Range<usize>,
    shown: Range<usize>,
}

impl Layer {
    pub(crate) fn unescaped(source: &[u8]) -> Self {
        let (mut layer, mut at) = (Self::default(), 0);
        while let Some(plain) = memchr2(b'\\', LOG_MARK[0], &source[at..]) {
            layer.text.extend_from_slice(&source[at..at + plain]);
            at += plain;
            let start = layer.text.len();
            let Some(length) = unescape(&source[at..], &mut layer.text) else {
                layer.text.push(source[at]);
                at += 1;
                continue;
            };
            layer.changes.push(Change { source: at..at + length, shown: start..layer.text.len() });
            at += length;
        }
        layer.text.extend_from_slice(&source[at..]);
        layer
    }

    fn without_colours(source: &[u8]) -> Self {
        let (mut layer, mut escapes) = (Self::default(), EscapeFilter::default());
        for (at, &byte) in source.iter().enumerate() {
            if escapes.keeps(byte) {
                layer.text.push(byte);
                continue;
            }
            match layer.changes.last_mut() {
                Some(change) if change.source.end == at => change.source.end += 1,
                _ => layer.changes.push(Change { source: at..at + 1, shown: layer.text.len()..layer.text.len() }),
            }
        }
        layer
    }

    /// Where a range that is not empty came from. It takes in each escape whole.
    pub(crate) fn source_of(&self, range: Range<usize>) -> Range<usize> {
        self.source_of_byte(range.start).start..self.source_of_byte(range.end - 1).end
    }

    fn source_of_byte(&self, at: usize) -> Range<usize> {
        let before = self.changes.partition_point(|change| change.shown.start <= at);
        let source = match self.changes[..before].last() {
            Some(change) if at < change.shown.end => return change.source.clone(),
            Some(change) => change.source.end + (at - change.shown.end),
            None => at,
        };
        source..source + 1
    }
}

/// Each layer is made from the one before it. A plain text has none.
pub(crate) fn peel(text: &[u8]) -> Vec<Layer> {
    let mut layers: Vec<Layer> = Vec::new();
    while layers.len() < DEEPEST {
        let source = layers.last().map_or(text, |layer| &layer.text);
        let plain = memchr(ESC, source).map(|_| Layer::without_colours(source));
        let layer = plain.filter(|layer| !layer.changes.is_empty()).unwrap_or_else(|| Layer::unescaped(source));
        if layer.changes.is_empty() {
            break;
        }
        layers.push(layer);
    }
    layers
}

/// Appends what the escape at the start of `text` stands for, and gives its length.
fn unescape(text: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    if let Some(digits) = text.strip_prefix(LOG_MARK) {
        out.extend(data_encoding::HEXLOWER.decode(digits.get(..2)?).ok()?);
        return Some(LOG_MARK.len() + 2);
    }
    let byte = match text.strip_prefix(b"\\")?.first()? {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 0x08,
        b'f' => 0x0c,
        same @ (b'"' | b'\\' | b'/') => *same,
        b'u' => {
            let units = [code_unit(text), text.get(6..).and_then(code_unit)];
            let character = char::decode_utf16(units.into_iter().map_while(|unit| unit)).next()?.ok()?;
            out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            return Some(6 * character.len_utf16());
        }
        _ => return None,
    };
    out.push(byte);
    Some(2)
}

fn code_unit(text: &[u8]) -> Option<u16> {
    u16::from_str_radix(str::from_utf8(text.strip_prefix(br"\u")?.get(..4)?).ok()?, 16).ok()
}

/// Widens a range that starts or ends inside an escape of JSON, since half of one is not JSON.
pub(crate) fn with_whole_escapes(text: &[u8], range: Range<usize>) -> Range<usize> {
    let escape_around = |at: usize| {
        let start = (at.saturating_sub(5)..at).rfind(|start| text[*start] == b'\\')?;
        let is_escaped = text[..start].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
        let end = start + unescape(&text[start..], &mut Vec::new())?;
        (!is_escaped && at < end).then_some(start..end)
    };
    let start = escape_around(range.start).map_or(range.start, |escape| escape.start);
    start..escape_around(range.end).map_or(range.end, |escape| escape.end)
}
