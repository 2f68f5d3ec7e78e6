//! Cutting and wrapping text to the terminal's width.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};

use unicode_width::UnicodeWidthStr;

use crate::base::text::{printable, width};

/// What stands before text that belongs to the line above.
pub(crate) const INDENT: &str = "    ";

/// The width to fit, or `None` if stdout is no terminal. A script may inherit `COLUMNS`, and must lose nothing by it.
pub(crate) fn terminal_width() -> Option<usize> {
    if !io::stdout().is_terminal() {
        return None;
    }
    let given = std::env::var("COLUMNS").ok().and_then(|text| text.trim().parse().ok()).filter(|&width| width > 0);
    let measured = || terminal_size::terminal_size().map(|(width, _)| width.0.into());
    Some(given.or_else(measured).unwrap_or(80))
}

/// Writes `lead` and then the text, made printable. On a terminal, what does not fit goes on below, indented as far
/// as `lead` is wide.
pub(crate) fn write_fitted(out: &mut dyn Write, lead: &str, text: &str) -> io::Result<()> {
    let text = printable(text);
    let Some(room) = terminal_width().filter(|&room| lead.width() + text.width() > room) else {
        return writeln!(out, "{lead}{text}");
    };
    let first = wrap(&text, room.saturating_sub(lead.width())).first().copied().unwrap_or_default();
    writeln!(out, "{lead}{first}")?;
    let indent = if lead.is_empty() { INDENT.len() } else { lead.width() };
    let later = wrap(text[first.len()..].trim_start(), room.saturating_sub(indent));
    later.iter().try_for_each(|line| writeln!(out, "{:indent$}{line}", ""))
}

/// The longest start of the text within `width`. Each start is measured whole, since characters can combine.
fn start_within(text: &str, width: usize) -> &str {
    let ends = text.char_indices().map(|(at, c)| at + c.len_utf8());
    &text[..ends.take_while(|&end| text[..end].width() <= width).last().unwrap_or(0)]
}

pub(crate) fn cut(text: &str, room: usize) -> Cow<'_, str> {
    if width(text) <= room { text.into() } else { format!("{}…", start_within(text, room.saturating_sub(1))).into() }
}

/// Lines within `width`. They break at a space, unless that would waste half a line, as in Chinese or a long path.
pub(crate) fn wrap(text: &str, width: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut rest = text.trim_end();
    while !rest.is_empty() {
        let mut line = start_within(rest, width);
        if line.is_empty() {
            line = &rest[..rest.ceil_char_boundary(1)];
        } else if line.len() < rest.len() && !rest[line.len()..].starts_with(' ') {
            let at_space = line.rsplit_once(' ').map(|(words, _)| words);
            line = at_space.filter(|words| words.width() * 2 >= width).unwrap_or(line);
        }
        lines.push(line.trim_end());
        rest = rest[line.len()..].trim_start();
    }
    lines
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn wrapping_loses_only_spaces(text in "[ab 收到]{0,80}", width in 0..30_usize) {
            prop_assert_eq!(wrap(&text, width).concat().replace(' ', ""), text.replace(' ', ""));
        }
    }
}
