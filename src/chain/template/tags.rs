//! Finding a template's tags, so that what they say can be checked before any step runs.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// A quoted string, in a tag.
pub(super) const STRING: &str = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;

static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)(?<raw>\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\})|\{[{%]").expect("a valid pattern")
});
static DELIMITER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"(?s){STRING}|%\}}|[{{}}]")).expect("a valid pattern"));

/// Where each `{{ }}` and `{% %}` is, with its delimiters. One that is never closed is left to minijinja to refuse.
pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let (mut tags, mut from) = (Vec::new(), 0);
    while let Some(opening) = OPENING.captures_at(text, from) {
        let found = opening.get_match();
        from = found.end();
        if opening.name("raw").is_none() {
            from = end_of_tag(text, from).unwrap_or(text.len());
            tags.push(found.start()..from);
        }
    }
    tags
}

/// Braces that are quoted, or that close a map, do not end a tag.
fn end_of_tag(text: &str, from: usize) -> Option<usize> {
    let mut open_maps = 0_usize;
    for found in DELIMITER.find_iter(&text[from..]) {
        let end = from + found.end();
        match found.as_str() {
            "{" => open_maps += 1,
            "}" if open_maps > 0 => open_maps -= 1,
            "}" if text[end..].starts_with('}') => return Some(end + 1),
            "%}" => return Some(end),
            _ => {}
        }
    }
    None
}
