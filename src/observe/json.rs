//! A JSON line as a flat list of byte ranges.
//!
//! serde_json cannot say where in its input a value lies, rejects the lone surrogates that Node
//! programs write, and builds a tree that would only be written out again.

use std::borrow::Cow;
use std::ops::Range;

/// Leaves room for an event's own nesting within the 128 levels that serde_json reads.
const MAX_DEPTH: usize = 100;
const MAX_VALUES: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Node {
    start: u32,
    end: u32,
    /// The index of the first node after this one's contents.
    next: u32,
    /// For a string, its [`mark`], or [`UNKNOWN`] if it holds an escape. For an object, the [`bit`] of each key.
    summary: u32,
}

/// No string has this mark, and it has every bit.
const UNKNOWN: u32 = u32::MAX;

/// Tells most strings apart without a look at all their bytes.
#[inline(always)]
fn mark(text: &[u8]) -> u32 {
    let ends = text.first().zip(text.last()).map_or(0, |(first, last)| u32::from(*first) << 8 | u32::from(*last));
    (text.len() as u32 & 0x7fff) << 16 | ends
}

/// Most keys that rules ask for are absent, which this shows at once.
#[inline(always)]
fn bit(mark: u32) -> u32 {
    if mark == UNKNOWN { UNKNOWN } else { 1 << (mark.wrapping_mul(0x9e37_79b1) >> 27) }
}

/// Keys are short, so comparing their two ends beats a call of `memcmp`.
#[inline(always)]
fn same(one: &[u8], other: &[u8]) -> bool {
    match one.len() {
        length if length != other.len() => false,
        4..=8 => one.first_chunk::<4>() == other.first_chunk() && one.last_chunk::<4>() == other.last_chunk(),
        9..=16 => one.first_chunk::<8>() == other.first_chunk() && one.last_chunk::<8>() == other.last_chunk(),
        _ => one == other,
    }
}

/// Every value of a line in reading order. An object's keys and values take turns.
#[derive(Default)]
pub(super) struct Tape(Vec<Node>);

impl Tape {
    /// Scans one JSON value, and overwrites each lone surrogate with `\ufffd`.
    pub(super) fn scan<'a>(&'a mut self, line: &'a mut [u8]) -> Option<Json<'a>> {
        self.0.clear();
        let end = self.value(line, skip_space(line, 0), 0)?;
        (skip_space(line, end) == line.len()).then_some(Json { line, tape: &self.0, index: 0 })
    }

    #[inline(always)]
    fn value(&mut self, line: &mut [u8], start: usize, depth: usize) -> Option<usize> {
        let index = self.0.len();
        if depth > MAX_DEPTH || index > MAX_VALUES {
            return None;
        }
        if *line.get(start)? == b'"' {
            return self.string(line, start);
        }
        self.0.push(Node { start: start as u32, end: 0, next: 0, summary: 0 });
        let word = |line: &[u8], word: &[u8]| line[start..].starts_with(word).then_some(start + word.len());
        let end = match line[start] {
            b'{' => self.contents(line, start, b'}', depth)?,
            b'[' => self.contents(line, start, b']', depth)?,
            b't' => word(line, b"true")?,
            b'f' => word(line, b"false")?,
            b'n' => word(line, b"null")?,
            _ => number_end(line, start)?,
        };
        (self.0[index].end, self.0[index].next) = (end as u32, self.0.len() as u32);
        Some(end)
    }

    #[inline(always)]
    fn string(&mut self, line: &mut [u8], start: usize) -> Option<usize> {
        let plain = next_special(line, start + 1)?;
        let escaped = line[plain] != b'"';
        let end = if escaped { string_end(line, plain)? } else { plain + 1 };
        let summary = if escaped { UNKNOWN } else { mark(&line[start + 1..plain]) };
        self.0.push(Node { start: start as u32, end: end as u32, next: self.0.len() as u32 + 1, summary });
        Some(end)
    }

    fn contents(&mut self, line: &mut [u8], open: usize, close: u8, depth: usize) -> Option<usize> {
        let (index, mut at) = (self.0.len() - 1, skip_space(line, open + 1));
        if *line.get(at)? == close {
            return Some(at + 1);
        }
        loop {
            if close == b'}' {
                (*line.get(at)? == b'"').then_some(())?;
                let end = self.string(line, at)?;
                self.0[index].summary |= bit(self.0.last()?.summary);
                at = skip_space(line, end);
                (*line.get(at)? == b':').then_some(())?;
                at = skip_space(line, at + 1);
            }
            let end = self.value(line, at, depth + 1)?;
            at = skip_space(line, end);
            match *line.get(at)? {
                b',' => at = skip_space(line, at + 1),
                found => return (found == close).then_some(at + 1),
            }
        }
    }
}

#[inline(always)]
fn skip_space(line: &[u8], mut at: usize) -> usize {
    while matches!(line.get(at), Some(b' ' | b'\t' | b'\r' | b'\n')) {
        at += 1;
    }
    at
}

/// The position of the next quote, backslash or control byte, found eight bytes at a time.
#[inline(always)]
fn next_special(line: &[u8], mut at: usize) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    while let Some(word) = line.get(at..).and_then(<[u8]>::first_chunk::<8>) {
        let word = u64::from_le_bytes(*word);
        let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let found = (below(word, 0x20) | equal(b'"') | equal(b'\\')) & (ONES << 7);
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    Some(at + line.get(at..)?.iter().position(|byte| matches!(byte, b'"' | b'\\' | 0..0x20))?)
}

fn string_end(line: &mut [u8], mut at: usize) -> Option<usize> {
    loop {
        at = next_special(line, at)?;
        match line[at] {
            b'"' => return Some(at + 1),
            b'\\' => {
                let (c, width) = escape(&line[at..])?;
                if c == char::REPLACEMENT_CHARACTER {
                    line[at..at + width].copy_from_slice(br"\ufffd");
                }
                at += width;
            }
            _ => return None,
        }
    }
}

/// The character that the escape at the start of `bytes` stands for, and the escape's length.
fn escape(bytes: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(br"\u")?;
        digits.iter().try_fold(0, |code, &digit| Some(code << 4 | char::from(digit).to_digit(16)? as u16))
    };
    let c = match *bytes.get(1)? {
        b'n' => '\n',
        b't' => '\t',
        b'r' => '\r',
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        itself @ (b'"' | b'\\' | b'/') => char::from(itself),
        _ => {
            let units = [unit(0)?].into_iter().chain(std::iter::once(6).filter_map(unit));
            let c = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((c, 6 * c.len_utf16()));
        }
    };
    Some((c, 2))
}

fn number_end(line: &[u8], start: usize) -> Option<usize> {
    let digits = |from: usize| {
        let count = line[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(from + count)
    };
    let whole = start + usize::from(line[start] == b'-');
    let mut at = digits(whole).filter(|&end| line[whole] != b'0' || end == whole + 1)?;
    if line.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    let scaled = matches!(line.get(at), Some(b'e' | b'E'));
    if scaled {
        at = digits(at + 1 + usize::from(matches!(line.get(at + 1), Some(b'+' | b'-'))))?;
    }
    // An event must stay readable to parsers that refuse a number beyond a double's range.
    let in_range = (!scaled && at - start < 300) || serde_json::from_slice::<f64>(&line[start..at]).is_ok();
    in_range.then_some(at)
}

/// One value of a scanned line.
#[derive(Clone, Copy)]
pub(super) struct Json<'a> {
    line: &'a [u8],
    tape: &'a [Node],
    index: usize,
}

impl<'a> Json<'a> {
    #[inline(always)]
    pub(super) fn range(self) -> Range<usize> {
        self.tape[self.index].start as usize..self.tape[self.index].end as usize
    }

    #[inline(always)]
    pub(super) fn raw(self) -> &'a [u8] {
        &self.line[self.range()]
    }

    #[inline(always)]
    pub(super) fn is_null(self) -> bool {
        self.first_byte() == b'n'
    }

    #[inline(always)]
    pub(super) fn is_array(self) -> bool {
        self.first_byte() == b'['
    }

    #[inline(always)]
    pub(super) fn is_string(self) -> bool {
        self.first_byte() == b'"'
    }

    #[inline(always)]
    fn first_byte(self) -> u8 {
        self.line[self.tape[self.index].start as usize]
    }

    #[inline(always)]
    fn children(self) -> impl Iterator<Item = Self> {
        let (mut next, end) = (self.index + 1, self.tape[self.index].next as usize);
        std::iter::from_fn(move || {
            let index = Some(next).filter(|&index| index < end)?;
            next = self.tape[index].next as usize;
            Some(Self { index, ..self })
        })
    }

    /// An array's items; nothing for any other value.
    pub(super) fn items(self) -> impl Iterator<Item = Self> {
        self.children().take(if self.is_array() { usize::MAX } else { 0 })
    }

    /// An array's items or an object's values.
    pub(super) fn members(self) -> impl Iterator<Item = Self> {
        let keys = usize::from(!self.is_array());
        self.children().skip(keys).step_by(keys + 1)
    }

    #[inline(always)]
    pub(super) fn get(self, key: &str) -> Option<Self> {
        let (Node { next: end, summary, .. }, mark) = (self.tape[self.index], mark(key.as_bytes()));
        match self.first_byte() {
            b'{' if summary & bit(mark) != 0 => {}
            b'[' => return self.item(key),
            _ => return None,
        }
        let mut index = self.index + 1;
        while index < end as usize {
            if (Self { index, ..self }).has_text(key, mark) {
                return Some(Self { index: index + 1, ..self });
            }
            index = self.tape[index + 1].next as usize;
        }
        None
    }

    fn item(self, place: &str) -> Option<Self> {
        self.children().nth(place.parse().ok()?)
    }

    /// Whether this is a string with just this text.
    #[inline(always)]
    pub(super) fn is(self, text: &str) -> bool {
        self.is_string() && self.has_text(text, mark(text.as_bytes()))
    }

    /// Of a string. One without an escape is compared without being decoded.
    #[inline(always)]
    fn has_text(self, text: &str, mark: u32) -> bool {
        match self.tape[self.index] {
            Node { summary: UNKNOWN, .. } => self.decodes_to(text),
            Node { summary, start, end, .. } => {
                summary == mark && same(&self.line[start as usize + 1..end as usize - 1], text.as_bytes())
            }
        }
    }

    #[cold]
    fn decodes_to(self, text: &str) -> bool {
        // An escape has at most six bytes for each that it stands for.
        self.range().len() <= 6 * text.len() + 2 && self.text().is_some_and(|own| own == text)
    }

    pub(super) fn text(self) -> Option<Cow<'a, str>> {
        let inner = self.raw().strip_prefix(b"\"")?.strip_suffix(b"\"")?;
        if memchr::memchr(b'\\', inner).is_none() {
            return Some(String::from_utf8_lossy(inner));
        }
        let mut bytes = Vec::with_capacity(inner.len());
        unescape(inner, true, &mut bytes);
        Some(Cow::Owned(
            String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()),
        ))
    }

    pub(super) fn number(self) -> Option<f64> {
        // Counts of tokens are most of what is read.
        if let digits @ [b'0'..=b'9', ..] = self.raw()
            && digits.len() < 16
            && digits.iter().all(u8::is_ascii_digit)
        {
            return Some(digits.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0')) as f64);
        }
        let starts_number = matches!(self.first_byte(), b'-' | b'0'..=b'9');
        std::str::from_utf8(Some(self.raw()).filter(|_| starts_number)?).ok()?.parse().ok()
    }
}

/// Decodes the inside of a JSON string, and returns how much of it was used: unless this is the
/// `last` piece, an escape near the end waits for more.
fn unescape(inner: &[u8], last: bool, out: &mut Vec<u8>) -> usize {
    const LONGEST_ESCAPE: usize = 12;
    let mut done = 0;
    while let Some(offset) = memchr::memchr(b'\\', &inner[done..]) {
        out.extend_from_slice(&inner[done..done + offset]);
        done += offset;
        if !last && inner.len() - done < LONGEST_ESCAPE {
            return done;
        }
        let (c, width) = escape(&inner[done..]).unwrap_or(('\\', 1));
        out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
        done += width;
    }
    out.extend_from_slice(&inner[done..]);
    inner.len()
}

/// Decodes the inside of a JSON string of any length, piece by piece.
#[derive(Default)]
pub(crate) struct Unescaper {
    waiting: Vec<u8>,
    decoded: Vec<u8>,
}

impl Unescaper {
    pub(crate) fn push(&mut self, piece: &[u8], last: bool) -> &[u8] {
        self.waiting.extend_from_slice(piece);
        self.decoded.clear();
        let used = unescape(&self.waiting, last, &mut self.decoded);
        self.waiting.drain(..used);
        &self.decoded
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    fn rebuild(json: Json<'_>) -> Value {
        match json.raw()[0] {
            b'"' => json.text().unwrap().into(),
            b'[' => json.items().map(rebuild).collect(),
            b'{' => {
                let children: Vec<_> = json.children().collect();
                children.chunks(2).map(|pair| (pair[0].text().unwrap(), rebuild(pair[1]))).collect()
            }
            _ => serde_json::from_slice(json.raw()).unwrap(),
        }
    }

    #[test]
    fn a_lone_surrogate_is_replaced_and_a_pair_is_kept() {
        let mut line = br#"["\ud83d", "\ud83d\ude00", "\ude00\u0041"]"#.to_vec();
        let value = rebuild(Tape::default().scan(&mut line).unwrap());
        assert_eq!(value, serde_json::json!(["\u{fffd}", "😀", "\u{fffd}A"]));
        assert_eq!(serde_json::from_slice::<Value>(&line).unwrap(), value);
    }

    #[test]
    fn keys_match_however_they_are_escaped() {
        let (mut tape, mut line) = (Tape::default(), br#"{"ab":1,"\u0061":2,"a\\":3}"#.to_vec());
        let json = tape.scan(&mut line).unwrap();
        let found = ["ab", "a", "a\\", "abc"].map(|key| json.get(key).and_then(Json::number));
        assert_eq!(found, [Some(1.0), Some(2.0), Some(3.0), None]);
    }

    proptest! {
        #![proptest_config(crate::seeded(5000))]

        #[test]
        fn the_scanner_agrees_with_serde_json(
            tokens in prop::collection::vec(prop::sample::select(vec![
                "{", "}", "[", "]", "[", "]", ",", ":", "\"k\":", "\"", "\"a long text, 收到\"", r#""\n\u00e9\\""#,
                "\\", "0", "12", "-", ".5", "e9", "e999", "true", "null", " ", "\t", "{\"a\":[1,{}]}",
            ]), 0..7)
        ) {
            let text = tokens.concat();
            let ours = Tape::default().scan(&mut text.clone().into_bytes()).map(rebuild);
            prop_assert_eq!(ours, serde_json::from_str::<Value>(&text).ok());
        }

        #[test]
        fn a_string_decodes_the_same_in_any_pieces(text in "[a\"\\\\\n收😀\u{1}]{0,20}", size in 1..15_usize) {
            let literal = serde_json::to_string(&text).unwrap().replace('😀', r"\ud83d\ude00");
            let mut unescaper = Unescaper::default();
            let inner = &literal.as_bytes()[1..literal.len() - 1];
            let mut bytes: Vec<u8> = inner.chunks(size).flat_map(|piece| unescaper.push(piece, false).to_vec()).collect();
            bytes.extend(unescaper.push(&[], true));
            prop_assert_eq!(bytes, text.into_bytes());
        }
    }
}
