//! Searching what calls were asked and what they said.
//!
//! A pattern is matched against decoded text, which is slow to make. So the words that a match must hold are first
//! sought in the log's own bytes, and only a log that may have one is decoded.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::hir::literal::{ExtractKind, Extractor};

use crate::base::seeker::{Needle, Seeker};
use crate::call::{AnswerForm, Recording};
use crate::model::{Error, Result};
use crate::spec::values::Pattern;

/// The size up to which a log is sifted in one piece. A larger one is simply searched.
const MAX_SIFTED: u64 = 4 << 20;

pub(crate) struct Search {
    pattern: Regex,
    /// `None` for a pattern such as `\d+ \w+`, which needs no word in particular.
    sieve: Option<Sieve>,
}

struct Sieve {
    /// Every match holds one of these.
    words: Regex,
    /// The JSON escapes of their characters, behind which they could hide.
    escapes: Regex,
}

impl Search {
    /// `^` and `$` match at each line, as in grep.
    pub(crate) fn new(text: &str) -> Result<Self> {
        let Pattern(plain) = text.to_owned().try_into().map_err(Error::usage)?;
        let pattern = RegexBuilder::new(text).multi_line(true).crlf(true).build().unwrap_or(plain);
        Ok(Self { pattern, sieve: Sieve::new(text) })
    }

    pub(crate) fn finds(&self, call: &Recording) -> bool {
        let (header, pattern) = (&call.log.header, &self.pattern);
        header.argv.iter().chain([&header.argv.join(&b' ')]).any(|arg| pattern.is_match(arg))
            || header.prompt.as_ref().is_some_and(|prompt| pattern.is_match(prompt.as_bytes()))
            || call.any_output(|write| Seeker::finds(Needle::Pattern(pattern), write)).unwrap_or(false)
    }

    /// Of a finished log. `false` is certain.
    pub(crate) fn may_find(&self, log: &Path, answer: &AnswerForm) -> bool {
        let Some(sieve) = &self.sieve else { return true };
        if matches!(answer, AnswerForm::Joined(text) if text.as_ref().is_none_or(|text| sieve.passes(text.as_bytes())))
        {
            return true;
        }
        let read = || {
            let file = File::open(log).ok()?;
            let size = file.metadata().ok().map(|file| file.len()).filter(|size| *size <= MAX_SIFTED)?;
            let mut bytes = Vec::with_capacity(size as usize);
            file.take(size).read_to_end(&mut bytes).ok().map(|_| bytes)
        };
        read().is_none_or(|bytes| sieve.passes(&bytes))
    }
}

impl Sieve {
    fn new(pattern: &str) -> Option<Self> {
        let parsed = regex_syntax::ParserBuilder::new().utf8(false).crlf(true).build().parse(pattern).ok()?;
        let words_at = |end| -> Option<BTreeSet<String>> {
            let literals = Extractor::new().kind(end).extract(&parsed);
            literals.literals()?.iter().map(|literal| longest_word(literal.as_bytes())).collect()
        };
        let shortest = |words: &BTreeSet<String>| words.iter().map(String::len).min();
        let words = [ExtractKind::Suffix, ExtractKind::Prefix].into_iter().filter_map(words_at).max_by_key(shortest)?;
        let units: BTreeSet<u16> = words.iter().flat_map(|word| word.encode_utf16()).collect();
        let escapes = units.iter().map(|unit| format!("{unit:04x}")).collect::<Vec<_>>().join("|");
        // A pattern that ignores case gives each word in hundreds of spellings.
        let folded: BTreeSet<String> = words.iter().map(|word| word.to_ascii_lowercase()).collect();
        let (flags, words) = if folded.len() < words.len() { ("(?i)", folded) } else { ("", words) };
        let words = words.iter().map(|word| regex::escape(word)).collect::<Vec<_>>().join("|");
        let escapes = Regex::new(&format!(r"\\u(?i:{escapes})")).ok()?;
        Some(Self { words: Regex::new(&format!("{flags}{words}")).ok()?, escapes })
    }

    fn passes(&self, bytes: &[u8]) -> bool {
        self.words.is_match(bytes) || self.escapes.is_match(bytes)
    }
}

/// The longest run of characters that neither JSON's short escapes, a shell's quotes nor the log's own escapes touch.
fn longest_word(bytes: &[u8]) -> Option<String> {
    let words =
        bytes.utf8_chunks().flat_map(|chunk| chunk.valid().split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)));
    words.filter(|word| !word.is_empty()).max_by_key(|word| word.len()).map(Into::into)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::observe::Unescaper;

    #[test]
    fn a_log_without_the_words_is_passed_over() {
        for pattern in ["zebra", "(?i)zebra", "^zebra|斑马$", r".*zebra", r"a 'zebra'\s+\d+"] {
            let sieve = Sieve::new(pattern).unwrap();
            assert!(sieve.passes(b"a zebra") && !sieve.passes(br#"{"text": "a horse \u001b[0m"}"#), "{pattern}");
        }
        assert!(Sieve::new(r"\w+").is_none() && Sieve::new("zebra|").is_none());
    }

    proptest! {
        #![proptest_config(crate::seeded(400))]

        #[test]
        fn the_sieve_never_hides_a_match(
            pattern in r"(\(\?i\))?(a|n|收|𠀀|K|a\*|\[an\]|\.|\^|\||\\n|/){1,3}",
            stored in r"(a|A|n|k|\u{212a}|收|𠀀|\\|\\n|\\/|\\u0061|\\u6536|\\uD840\\uDC00){0,6}",
        ) {
            let search = Search::new(&pattern).unwrap();
            let decoded = Unescaper::default().push(stored.as_bytes(), true).to_vec();
            if search.pattern.is_match(stored.as_bytes()) || search.pattern.is_match(&decoded) {
                prop_assert!(search.sieve.is_none_or(|sieve| sieve.passes(stored.as_bytes())));
            }
        }
    }
}
