//! A text file that a user wrote, and errors that point into it.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

use crate::base::text::{printable, suggestion};
use crate::base::units::show_size;
use crate::model::{Context, Error, Result, Span};

/// Reads UTF-8, or UTF-16 with a byte order mark, of at most `limit` bytes.
pub(crate) fn read_text(from: impl Read, name: &str, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    from.take(limit + 1).read_to_end(&mut bytes).doing(|| format!("read {name}"))?;
    if bytes.len() as u64 > limit {
        return Err(Error::invalid(format!("{name} is larger than the limit of {}", show_size(limit))));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    match text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
        None => Ok(text.into_owned()),
        Some(at) => Err(Error::invalid(format!(
            "{name}:{}: the text is not UTF-8 (or UTF-16 with a byte order mark); save it as UTF-8",
            text[..at].matches('\n').count() + 1
        ))),
    }
}

pub(crate) fn read_file(path: &Path, limit: u64) -> Result<String> {
    read_text(File::open(path).at("open", path)?, &path.display().to_string(), limit)
        .map_err(|error| error.with_file(path))
}

/// The text of a TOML file, with the name to show for it.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    /// `None` for text that is built in or was given in code.
    path: Option<PathBuf>,
}

impl Source {
    pub(crate) fn new(name: impl Into<String>, text: &str) -> Self {
        // A multi-line string must not depend on the editor that saved it.
        Self { name: name.into(), text: text.replace("\r\n", "\n"), path: None }
    }

    pub(crate) fn read(path: &Path, limit: u64) -> Result<Self> {
        Ok(Self { path: Some(path.into()), ..Self::new(path.display().to_string(), &read_file(path, limit)?) })
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            let span = error.span().unwrap_or(0..0);
            self.place(self.explain(error.message(), span.start), span)
        })
    }

    /// Adds advice to the parser's own words.
    fn explain(&self, message: &str, at: usize) -> Error {
        if let Some(rest) = message.strip_prefix("unknown field ").or_else(|| message.strip_prefix("unknown variant "))
        {
            let mut names = rest.split('`').skip(1).step_by(2);
            let typed = names.next().unwrap_or_default();
            let what = if message.starts_with("unknown field") { "key" } else { "value" };
            let message = match suggestion(typed, names.clone()) {
                none if none.is_empty() => format!("unknown {what} {rest}"),
                near => format!("unknown {what} `{typed}`{near}"),
            };
            return Error::invalid(message).with_candidates(names);
        }
        let (before, after) = self.text.split_at(self.text.floor_char_boundary(at));
        let start = before.rsplit('\n').next().unwrap_or_default();
        let line = format!("{start}{}", after.lines().next().unwrap_or_default());
        let advice = if message.contains("escape") || message.contains("unicode") {
            "; put text that holds backslashes in 'single quotes'"
        } else if message.ends_with("expected a string") && !message.contains("sequence") && !message.contains("map") {
            "; put it in quotes"
        } else if line.contains(['“', '”', '‘', '’', '＝', '，', '\u{3000}', '\u{a0}'])
            && self.text.parse::<toml::Table>().is_err()
        {
            "; this line has curly quotes, or full-width or no-break characters, where TOML needs plain ASCII"
        } else {
            ""
        };
        Error::invalid(format!("{message}{advice}"))
    }

    /// An error at the value that a path such as `/step/2/cli` leads to, or as near as it leads.
    pub(crate) fn error_at(&self, path: &str, message: &str) -> Error {
        self.blame(path, Error::invalid(message))
    }

    /// Like [`Self::error_at`], and keeps the rule and the candidates that the error has.
    pub(crate) fn blame(&self, path: &str, error: Error) -> Error {
        let root = DeTable::parse(&self.text).map(|table| DeValue::Table(table.into_inner()));
        let mut value = root.as_ref().ok();
        let mut span = 0..0;
        for key in path.split('/').skip(1) {
            let next = value.and_then(|value| match key.parse::<usize>() {
                Ok(index) if value.is_array() => value.get(index),
                _ => value.get(key),
            });
            span = next.map_or(span, toml::Spanned::span);
            value = next.map(toml::Spanned::get_ref);
        }
        self.place(error, span)
    }

    fn place(&self, error: Error, span: Range<usize>) -> Error {
        let start = self.text.floor_char_boundary(span.start);
        let line_end = self.text[start..].find('\n').map_or(self.text.len(), |end| start + end);
        let end = self.text.ceil_char_boundary(span.end.clamp(start, line_end));
        let title = printable(&error.to_string());
        let snippet = Snippet::source(&self.text).path(&self.name).annotation(AnnotationKind::Primary.span(start..end));
        let report = [Level::ERROR.no_name().primary_title(&title).element(snippet)];
        let (rule, candidates) = match error {
            Error::Invalid { rule, candidates, .. } => (rule, candidates),
            _ => (None, Vec::new()),
        };
        let before = &self.text[..start];
        let span = Span {
            line: before.matches('\n').count() as u32 + 1,
            column: before.rsplit('\n').next().unwrap_or_default().chars().count() as u32 + 1,
            length: self.text[start..end].chars().count() as u32,
        };
        let message = Renderer::plain().render(&report);
        Error::Invalid { message, file: self.path.clone(), span: Some(span), rule, candidates }
    }
}
