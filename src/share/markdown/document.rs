//! Markdown in which text from users and children stays text, and which has a known greatest size.
//!
//! Such text stands only in code spans. Escapes would not do: a forge makes mentions, references and links of the
//! text that is left after them.

use std::collections::HashSet;

use crate::base::text::{count, excerpt};
use crate::share::mask::Redactor;

pub(crate) struct Document<'a> {
    pub(crate) redactor: &'a mut Redactor,
    pub(crate) text: String,
}

impl Document<'_> {
    /// Masking comes first, so that the cut leaves no half of a secret.
    pub(crate) fn code(&mut self, text: &str, columns: usize) -> String {
        span(&excerpt(&self.redactor.text(text), columns))
    }

    /// As [`Self::code`], for a cell of a table, which a bar would end even inside a code span.
    pub(crate) fn cell(&mut self, text: &str, columns: usize) -> String {
        self.code(text, columns).replace('|', "\\|")
    }

    pub(crate) fn paragraph(&mut self, markdown: impl AsRef<str>) {
        self.text.extend([markdown.as_ref(), "\n\n"]);
    }

    /// Adds `head` and as many lines as fit in `room` bytes, and says how many `noun`s that leaves out.
    pub(crate) fn block(&mut self, head: &str, lines: &[String], room: usize, noun: &str) {
        let shown = fitting(lines.iter(), room);
        if shown > 0 {
            self.paragraph(format!("{head}{}", lines[..shown].join("\n")));
        }
        self.left_out(lines.len() - shown, noun);
    }

    pub(crate) fn left_out(&mut self, number: usize, noun: &str) {
        if number > 0 {
            self.paragraph(format!("*Cut to fit: {}.*", count(number, &format!("more {noun}"))));
        }
    }

    /// A list of texts, each on its own.
    pub(crate) fn list(&mut self, texts: &[String], room: usize, noun: &str) {
        let lines: Vec<String> = texts.iter().map(|text| format!("- {}", self.code(text, 400))).collect();
        self.block("", &lines, room, noun);
    }
}

/// How many of the lines fit in `room` bytes.
pub(crate) fn fitting<'a>(lines: impl Iterator<Item = &'a String>, room: usize) -> usize {
    let mut used = 0;
    lines
        .take_while(|line| {
            used += line.len() + 1;
            used <= room
        })
        .count()
}

/// The head of a table with these columns.
pub(crate) fn table(columns: &[&str]) -> String {
    format!("{}\n{}|\n", row(columns), "|---".repeat(columns.len()))
}

pub(crate) fn row(cells: &[impl AsRef<str>]) -> String {
    format!("| {} |", cells.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(" | "))
}

/// The line as a code span. Its fence is the shortest that it lacks, since GitHub knows none over 80 backticks.
pub(crate) fn span(line: &str) -> String {
    if line.is_empty() {
        return String::new();
    }
    let runs: HashSet<usize> = line.split(|c| c != '`').map(str::len).collect();
    let fence = "`".repeat((1..).find(|length| !runs.contains(length)).unwrap_or(1));
    let pad = if line.starts_with('`') || line.ends_with('`') { " " } else { "" };
    format!("{fence}{pad}{line}{pad}{fence}")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn any_text_stays_in_its_cell_as_code(text in r"a[`|\\<>@#*_\[\]()!&$:\n\r a收-]{0,24}") {
            let mut document = Document { redactor: &mut Redactor::off(), text: String::new() };
            let cells = [document.cell(&text, 200), document.cell(&text[1..], 200), "end".into()];
            let markdown = table(&["x", "y", "z"]) + &row(&cells);
            let found: Vec<String> = Parser::new_ext(&markdown, Options::ENABLE_TABLES)
                .skip_while(|event| *event != Event::Start(Tag::TableRow))
                .filter_map(|event| match event {
                    Event::Code(code) => Some(code.to_string()),
                    Event::Start(Tag::TableRow | Tag::TableCell) | Event::End(_) => None,
                    Event::Text(text) => Some(format!("text {text}")),
                    other => Some(format!("{other:?}")),
                })
                .collect();
            let mut wanted = vec![excerpt(&text, 200), excerpt(&text[1..], 200), "text end".into()];
            wanted.retain(|cell| !cell.is_empty());
            prop_assert_eq!(found, wanted);
        }
    }

    #[test]
    fn a_long_run_of_backticks_gets_a_short_fence() {
        assert_eq!(span(&"`".repeat(90)), format!("` {} `", "`".repeat(90)));
    }
}
