//! Logs of the Python tool `ai-cli-gateway`, whose sections have markers but no sizes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use memchr::memmem;

use super::fields::Fields;
use super::section::Section;
use super::{END, Log, STDERR, Trailer};

/// How much is searched at a time, and how near the end the trailer must be.
const WINDOW: u64 = 256 << 10;

pub(super) fn read(
    log: &mut Log,
    file: &Arc<File>,
    fields: &Fields<'_>,
    crlf: bool,
    body: Range<u64>,
) -> io::Result<()> {
    let command = fields.text("command").unwrap_or_default();
    let words = shlex::split(&command).unwrap_or_else(|| command.split(' ').map(Into::into).collect());
    log.header.argv = words.into_iter().map(String::into_bytes).collect();
    log.header.env_overrides = parse_dict(&fields.text("env_overrides").unwrap_or_default());

    let [stderr_marker, end_marker] =
        [STDERR, END].map(|marker| marker.replace('\n', if crlf { "\r\n" } else { "\n" }));
    let near_end = body.end.saturating_sub(WINDOW).max(body.start);
    let last = Section::plain(file, near_end..body.end).to_vec()?;
    let mut end = body.end;
    if let Some(at) = memmem::rfind(&last, end_marker.as_bytes()) {
        let text = String::from_utf8_lossy(&last[at + end_marker.len()..]);
        let mut fields = Fields::parse(&text);
        fields.escaped = false;
        let only_fields = text.lines().all(|line| line.starts_with("# "));
        log.trailer = Trailer::parse(&fields).filter(|_| only_fields);
        if let Some(trailer) = &mut log.trailer {
            trailer.truncated = !trailer.warnings.is_empty();
            end = near_end + at as u64;
        }
    }

    let (markers, last_marker) = find_all(file, body.start..end, stderr_marker.as_bytes())?;
    log.streams[0] = Section::plain(file, body.start..last_marker.unwrap_or(end));
    if let Some(at) = last_marker {
        log.streams[1] = Section::plain(file, at + stderr_marker.len() as u64..end);
    }
    if markers > 1 {
        log.doubts.push(format!(
            "ambiguous split: this Python log has {markers} STDERR markers, so where stdout ends cannot be known; the last one was taken"
        ));
    }
    Ok(())
}

/// How often the marker occurs, and where last.
fn find_all(file: &Arc<File>, range: Range<u64>, marker: &[u8]) -> io::Result<(usize, Option<u64>)> {
    let (mut count, mut last) = (0, None);
    for start in range.clone().step_by(WINDOW as usize) {
        let end = range.end.min(start + WINDOW + marker.len() as u64 - 1);
        for at in memmem::find_iter(&Section::plain(file, start..end).to_vec()?, marker) {
            count += 1;
            last = Some(start + at as u64);
        }
    }
    Ok((count, last))
}

/// Reads Python's `repr` of a dict of strings.
fn parse_dict(literal: &str) -> BTreeMap<String, String> {
    let mut chars = literal.chars();
    let mut next_string = || {
        let quote = chars.find(|c| matches!(c, '\'' | '"'))?;
        let mut text = String::new();
        loop {
            match chars.next()? {
                c if c == quote => return Some(text),
                '\\' => text.push(unescape(&mut chars)?),
                c => text.push(c),
            }
        }
    };
    std::iter::from_fn(|| Some((next_string()?, next_string()?))).collect()
}

fn unescape(chars: &mut impl Iterator<Item = char>) -> Option<char> {
    let digits = match chars.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        itself => return Some(itself),
    };
    let code = u32::from_str_radix(&chars.take(digits).collect::<String>(), 16).ok()?;
    Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_dict_literal_keeps_its_quotes_and_escapes() {
        let dict = super::parse_dict(r#"{'A': "it's", 'B': 'C:\\x\n\x1b', '中': ''}"#);
        let pairs: Vec<_> = dict.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        assert_eq!(pairs, [("A", "it's"), ("B", "C:\\x\n\x1b"), ("中", "")]);
    }
}
