//! Making text from users and children safe to show.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::sync::LazyLock;

use anstream::adapter::StripBytes;
use regex::{Captures, Regex};
use unicode_width::UnicodeWidthChar;

/// Whether a character could break a line, steer a terminal or reorder what is shown.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether each byte is one printable terminal cell. A table of many rows spends its time on such texts.
fn is_plain_ascii(text: &str) -> bool {
    text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'))
}

/// How many terminal cells it takes.
pub(crate) fn width(text: &str) -> usize {
    if is_plain_ascii(text) { text.len() } else { unicode_width::UnicodeWidthStr::width(text) }
}

/// The text on one line, with each control character spelled out.
pub(crate) fn printable(text: &str) -> String {
    if is_plain_ascii(text) {
        return text.to_owned();
    }
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) {
            let _ = write!(out, "{}", c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

const ESC: u8 = 0x1b;

/// Picks out the terminal's escape sequences in a stream: colours, cursor moves, titles and links.
///
/// The parser is shown only the sequences. Given all the text, it would also drop control
/// characters and bytes that are not UTF-8, which a reader should still be told of.
#[derive(Default)]
pub(crate) struct EscapeFilter {
    /// The parser, while a sequence is open.
    sequence: Option<StripBytes>,
    previous: u8,
}

impl EscapeFilter {
    /// Whether the stream's next byte is text, and no part of a sequence.
    pub(crate) fn keeps(&mut self, byte: u8) -> bool {
        let follows_a_stray_esc = std::mem::replace(&mut self.previous, byte) == ESC && !byte.is_ascii();
        // A sequence that is never closed must not hide the lines after it.
        if byte == b'\n' || follows_a_stray_esc {
            self.sequence = None;
        } else if byte == ESC {
            self.sequence.get_or_insert_default();
        }
        let Some(parser) = &mut self.sequence else { return true };
        let is_text = parser.strip_next(&[byte]).next().is_some();
        if *parser == StripBytes::new() {
            self.sequence = None;
        }
        is_text
    }
}

/// Node writes half an emoji as an escape that serde_json refuses.
pub(crate) fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?<lone>\\ud[89a-f][0-9a-f]{2})";
        Regex::new(pattern).expect("a valid pattern")
    });
    ESCAPE.replace_all(json, |found: &Captures<'_>| found.name("lone").map_or(&found[0], |_| "\u{fffd}").to_owned())
}

/// The text without its escape sequences. Other control characters stay.
pub(crate) fn without_colours(text: &str) -> String {
    let mut escapes = EscapeFilter::default();
    let kept: Vec<u8> = text.bytes().filter(|&byte| escapes.keeps(byte)).collect();
    String::from_utf8_lossy(&kept).into_owned()
}

/// The start of the text as one printable line of at most `columns` terminal cells.
pub(crate) fn excerpt(text: &str, columns: usize) -> String {
    if text.len() <= columns && is_plain_ascii(text) && !text.contains(' ') {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(columns.saturating_mul(16))];
    let words = without_colours(start);
    let line = printable(&words.split_whitespace().collect::<Vec<_>>().join(" "));
    let width = |c: char| c.width().unwrap_or(0);
    if start.len() == text.len() && line.chars().map(width).sum::<usize>() <= columns {
        return line;
    }
    let mut used = 0;
    let fits = |&c: &char| {
        used += width(c);
        used < columns
    };
    line.chars().take_while(fits).chain(['…']).collect()
}

/// A command line that a POSIX shell splits back into these words.
pub(crate) fn shell_quote<S: AsRef<str>>(words: &[S]) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "@%+=:,./-_".contains(c);
    let quote = |word: &S| match word.as_ref() {
        word if !word.is_empty() && word.chars().all(plain) => word.to_owned(),
        word => format!("'{}'", word.replace('\'', r#"'"'"'"#)),
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// "; did you mean `x`?" for the nearest candidate, or nothing if none is near.
pub(crate) fn suggestion<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let lower = typed.to_lowercase();
    let distance = |candidate: &str| match strsim::damerau_levenshtein(&lower, candidate) {
        far if far > 2 && lower.len() > 3 && candidate.contains(&lower) => 2,
        distance => distance,
    };
    let within = (typed.chars().count() / 3).clamp(1, 3) + usize::from(typed.len() > 3);
    candidates
        .into_iter()
        .map(|candidate| (distance(candidate), candidate))
        .filter(|&(distance, _)| distance <= within)
        .min_by_key(|&(distance, _)| distance)
        .map_or_else(String::new, |(_, name)| format!("; did you mean `{name}`?"))
}

/// "1 atom", "2 atoms".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_excerpt_counts_cells_and_drops_control_codes() {
        assert_eq!(excerpt("收到收到收到", 7), "收到收…");
        assert_eq!(excerpt("\x1b[31mred\x1b[0m\n\x07 next", 40), r"red \u{7} next");
    }

    #[test]
    fn each_kind_of_escape_sequence_is_dropped() {
        for sequence in
            ["\x1b[1;31m", "\x1b[?25l", "\x1b(B", "\x1b]0;本地\x07", "\x1b]8;;file:///a\x1b\\", "\x1bPq#0\x1b\\"]
        {
            assert_eq!(without_colours(&format!("a{sequence}收到{sequence}b")), "a收到b", "{sequence:?}");
        }
    }

    #[test]
    fn a_sequence_that_is_never_closed_ends_with_its_line() {
        for start in ["\x1b]0;title", "\x1bPdata", "\x1b_data", "\x1b[1;", "\x1b"] {
            assert_eq!(without_colours(&format!("one{start}\ntwo\n")), "one\ntwo\n", "{start:?}");
        }
    }

    #[test]
    fn a_stray_esc_hides_no_chinese() {
        assert_eq!(without_colours("测试\x1b未通过 ok"), "测试未通过 ok");
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn text_between_colours_is_kept_with_its_control_characters(text in "[\\x00-\\x1a\\x1c-\\xff收到]{0,20}") {
            prop_assert_eq!(without_colours(&format!("{text}\x1b[31m{text}\x1b[0m{text}")), text.repeat(3));
        }

        #[test]
        fn a_quoted_command_splits_back(words in prop::collection::vec("[^\0]{0,12}", 1..5)) {
            prop_assert_eq!(shlex::split(&shell_quote(&words)), Some(words));
        }
    }
}
