//! Masking secrets in what is made for sharing. The logs themselves stay exact.

use std::collections::HashSet;
use std::io::{self, Write};
use std::ops::Range;

use regex::bytes::Regex;

use crate::base::digest::Digest;
use crate::call::Recording;
use crate::model::{Format, Result};
use crate::observe::EventKind;
use crate::spec::config::Config;

const MASK: &str = "[REDACTED]";
/// The longest secret that is sure to be masked whole. This much is held back between writes.
const LONGEST: usize = 64 << 10;
const WINDOW: usize = 1 << 20;

/// Tokens that are known by their shape.
const TOKENS: [&str; 14] = [
    r"sk-[\w-]{16,}",
    r"[sr]k_(?:live|test)_\w{16,}",
    r"gh[pousr]_\w{20,}",
    r"github_pat_\w{20,}",
    r"glpat-[\w-]{16,}",
    r"(?:xox[a-z]|xapp)-[\w-]{10,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    r"(?:LTAI|AKID)[A-Za-z0-9]{12,}",
    r"AIza[\w-]{30,}",
    r"ya29\.[\w.-]{20,}",
    r"(?:npm|hf)_[A-Za-z0-9]{30,}",
    r"pypi-[\w-]{40,}",
    r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}",
    r"SG\.[\w-]{20,}\.[\w-]{20,}",
];
/// A token does not start inside a word. An escape also ends in a letter or a digit, and is no word.
const BEFORE_TOKEN: [&str; 6] = [
    r"\b",
    "_",
    // Of JSON and of string literals; of URLs; of the log; and colour codes.
    r"\\(?:[bfnrt0]|u[[:xdigit:]]{4}|x[[:xdigit:]]{2})",
    r"%[[:xdigit:]]{2}",
    r"\xEF\xBF\xBD[0-9a-f]{2}",
    r"\[[0-9;]*[mK]",
];
/// Secrets that are known by what surrounds them. The group is the part to mask.
const SETTINGS: [&str; 4] = [
    // A key whose end is missing is masked as far as it goes.
    r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[\w+/=:,.\s\\]|\xEF\xBF\xBD|-[^-])*(?:-----END [A-Z ]*-----)?)",
    r#"://[^\s:/@"\\]*:([^\s/"\\]+)@"#,
    r#"(?i:bearer|authorization\\?"?: ?\\?"?(?:basic|token)) +([\w.~+/=-]{16,})"#,
    r#"(?i:api[_-]?key|secret(?:[_-]access)?(?:[_-]key)?|[_-]token|password|passwd|密码|密钥|口令)\\?["']? ?(?:[=:]|：) ?\\?["']?([\w.~+/=!@#%^*-]{8,})"#,
];

pub(crate) struct Redactor {
    /// Each pattern, and whether its first group is the secret rather than all that it matches.
    patterns: Vec<(Regex, bool)>,
    /// Pieces of secrets that a stream split over several lines.
    fragments: Vec<Regex>,
    /// The digests of the secrets that were masked.
    masked: HashSet<String>,
}

impl Redactor {
    /// With the user's own patterns from `config.toml`.
    pub(crate) fn new() -> Result<Self> {
        let tokens = format!("(?:{})({})", BEFORE_TOKEN.join("|"), TOKENS.join("|"));
        let built_in = [tokens.as_str()]
            .into_iter()
            .chain(SETTINGS)
            .map(|text| (Regex::new(&format!("(?-u){text}")).expect("a valid pattern"), true));
        let own = Config::load()?.redact.patterns.into_iter().map(|pattern| (pattern.0, false));
        Ok(Self { patterns: built_in.chain(own).collect(), ..Self::off() })
    }

    pub(crate) fn off() -> Self {
        Self { patterns: Vec::new(), fragments: Vec::new(), masked: HashSet::new() }
    }

    pub(crate) fn is_on(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// How many different secrets have been masked.
    pub(crate) fn count(&self) -> usize {
        self.masked.len()
    }

    /// Prepares for a call whose model's words came in pieces, each in a JSON string of its own.
    pub(crate) fn learn(&mut self, call: &Recording) -> io::Result<()> {
        self.fragments.clear();
        if !self.is_on() || call.format() == Format::Text {
            return Ok(());
        }
        let (mut joined, mut cuts) = (String::new(), Vec::new());
        call.each_event(|event| {
            let piece = event.payload.get("text").and_then(|text| text.as_str());
            let piece = piece.filter(|_| matches!(event.kind, EventKind::Text | EventKind::Reasoning));
            if let Some(piece) = piece {
                cuts.push(joined.len());
                joined.push_str(piece);
            }
            if (piece.is_none() && event.kind != EventKind::System) || joined.len() > WINDOW {
                self.learn_fragments(&joined, &cuts);
                let done =
                    if piece.is_some() { joined.floor_char_boundary(joined.len() - LONGEST) } else { joined.len() };
                joined.drain(..done);
                cuts = cuts.iter().filter_map(|cut| cut.checked_sub(done)).collect();
            }
            Ok(())
        })
    }

    fn learn_fragments(&mut self, joined: &str, cuts: &[usize]) {
        for (secret, _) in self.secrets(joined.as_bytes(), 0) {
            let inner = cuts.iter().copied().filter(|cut| secret.start < *cut && *cut < secret.end);
            let edges: Vec<usize> = [secret.start].into_iter().chain(inner).chain([secret.end]).collect();
            for pair in edges.windows(2).filter(|pair| edges.len() > 2 && pair[0] < pair[1]) {
                let literal =
                    serde_json::Value::from(String::from_utf8_lossy(&joined.as_bytes()[pair[0]..pair[1]])).to_string();
                let quote = |is_cut: bool| if is_cut { r#"\\?""# } else { "" };
                let (before, after) = (quote(pair[0] > secret.start), quote(pair[1] < secret.end));
                let inside = regex::escape(&literal[1..literal.len() - 1]).replace(r"\\", r"\\{1,2}");
                self.fragments.extend(Regex::new(&format!("{before}({inside}){after}")));
                self.masked.insert(Digest::of(&joined.as_bytes()[secret.clone()]).sha256);
            }
        }
    }

    /// The ranges to mask, in order and apart, and whether each is a whole secret.
    fn secrets(&self, text: &[u8], from: usize) -> Vec<(Range<usize>, bool)> {
        let whole = self.patterns.iter().map(|(pattern, grouped)| (pattern, usize::from(*grouped), true));
        let mut found = Vec::new();
        for (pattern, group, is_whole) in whole.chain(self.fragments.iter().map(|pattern| (pattern, 1, false))) {
            let ranges = pattern.captures_iter(text).filter_map(|captures| Some(captures.get(group)?.range()));
            found
                .extend(ranges.filter(|range| range.start >= from && !range.is_empty()).map(|range| (range, is_whole)));
        }
        found.sort_by_key(|(range, _)| range.start);
        found.dedup_by(|(next, next_whole), (kept, kept_whole)| {
            let overlaps = next.start < kept.end;
            if overlaps {
                (kept.end, *kept_whole) = (kept.end.max(next.end), *kept_whole && *next_whole);
            }
            overlaps
        });
        found
    }

    /// Writes the text from `from` to about `until`, masked, and says where it stopped.
    fn write(&mut self, text: &[u8], mut from: usize, until: usize, out: &mut dyn Write) -> io::Result<usize> {
        for (secret, is_whole) in self.secrets(text, from).into_iter().filter(|(secret, _)| secret.start < until) {
            out.write_all(&text[from..secret.start])?;
            out.write_all(MASK.as_bytes())?;
            // A backslash at the end escapes the JSON quote that follows, and is no part of the secret.
            let end = secret.end - usize::from(text[secret.end - 1] == b'\\' && text.get(secret.end) == Some(&b'"'));
            if is_whole {
                self.masked.insert(Digest::of(&text[secret.start..end]).sha256);
            }
            from = end;
        }
        out.write_all(&text[from..until.max(from)]).map(|()| until.max(from))
    }

    /// Masks all that `fill` writes, however it is split across writes.
    pub(crate) fn stream(
        &mut self,
        out: &mut dyn Write,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        if !self.is_on() {
            return fill(out);
        }
        // `window[..done]` has been written, and stays as what precedes a secret.
        let (mut window, mut done) = (Vec::new(), 0);
        fill(&mut crate::base::files::FnWriter(|bytes: &[u8]| {
            window.extend_from_slice(bytes);
            if window.len() > WINDOW {
                let written = self.write(&window, done, window.len() - LONGEST, out)?;
                done = written.min(1024);
                window.drain(..written - done);
            }
            Ok(())
        }))?;
        self.write(&window, done, window.len(), out).map(drop)
    }

    pub(crate) fn text(&mut self, text: &str) -> String {
        let mut masked = Vec::new();
        self.write(text.as_bytes(), 0, text.len(), &mut masked).expect("writing to memory");
        String::from_utf8_lossy(&masked).into_owned()
    }

    /// Masks the text of one event, which may hold a piece of a secret that [`Self::learn`] found.
    pub(crate) fn piece(&mut self, text: &str) -> String {
        let text = self.text(text);
        if self.fragments.is_empty() {
            return text;
        }
        // Pieces are known as they stand in the stream, inside a JSON string.
        let patterns = std::mem::take(&mut self.patterns);
        let literal = self.text(&serde_json::Value::from(text).to_string());
        self.patterns = patterns;
        serde_json::from_str(&literal).unwrap_or(literal)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_token_is_masked_behind_any_escape_but_not_inside_a_word() {
        let (mut redactor, token) = (Redactor::new().unwrap(), "sk-0123456789abcdefgh");
        for before in ["", "密钥", "KEY_", r"\n", r"\u94a5", r"\x00", "%3D", "\u{fffd}00", "\x1b[1;31m", "\x1b[K"] {
            assert_eq!(redactor.text(&format!("{before}{token}")), format!("{before}{MASK}"));
        }
        assert_eq!(redactor.text(&format!("ta{token}")), format!("ta{token}"));
    }

    #[test]
    fn a_password_is_masked_behind_its_name_in_either_language() {
        let masked = Redactor::new().unwrap().text("password: hunter2222, 密码：hunter3333。密码：太短");
        assert_eq!(masked, "password: [REDACTED], 密码：[REDACTED]。密码：太短");
    }

    #[test]
    fn each_piece_of_a_split_secret_is_masked_in_its_own_event() {
        let (mut redactor, pieces) = (Redactor::new().unwrap(), ["key sk-012345", "6789abcdefghij \"end\""]);
        redactor.learn_fragments(&pieces.concat(), &[0, pieces[0].len()]);
        assert_eq!(pieces.map(|piece| redactor.piece(piece)), ["key [REDACTED]", "[REDACTED] \"end\""]);
        assert_eq!(redactor.count(), 1);
    }

    proptest! {
        #![proptest_config(crate::seeded(8))]

        #[test]
        fn a_secret_is_masked_wherever_the_window_ends(shift in 0..40_usize, at in prop::sample::select(vec![WINDOW, WINDOW - LONGEST])) {
            let filler = " ".repeat(at - shift);
            let text = format!("{filler}https://me:hunter2@host ghp_{}{}", "a".repeat(30), " ".repeat(2 * LONGEST));
            let (mut redactor, mut out) = (Redactor::new().unwrap(), Vec::new());
            let (start, rest) = text.as_bytes().split_at(WINDOW + 1);
            redactor.stream(&mut out, |to| to.write_all(start).and_then(|()| to.write_all(rest))).unwrap();
            prop_assert_eq!(out.trim_ascii(), b"https://me:[REDACTED]@host [REDACTED]");
            prop_assert_eq!(redactor.count(), 2);
        }
    }
}
