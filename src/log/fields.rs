//! The `# key: value` lines of a header or trailer.

use std::fmt::{Display, Write as _};
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::codec;
use crate::base::text::is_unprintable;

/// Lines being written. Every value is escaped, so none can start a line of its own.
#[derive(Default)]
pub(super) struct Lines(pub(super) String);

impl Lines {
    pub(super) fn text(&mut self, key: &str, value: impl Display) {
        let value = codec::encode_line(value.to_string().as_bytes());
        let _ = writeln!(self.0, "# {key}: {value}");
    }

    /// One line for each value, so none for `None`.
    pub(super) fn each<T: Display>(&mut self, key: &str, values: impl IntoIterator<Item = T>) {
        values.into_iter().for_each(|value| self.text(key, value));
    }

    pub(super) fn json<T: Serialize>(&mut self, key: &str, values: impl IntoIterator<Item = T>) {
        for value in values {
            let json = serde_json::to_string(&value).expect("plain data with string keys");
            let _ = write!(self.0, "# {key}: ");
            for c in json.chars() {
                if is_unprintable(c) {
                    let _ = write!(self.0, "\\u{:04x}", u32::from(c));
                } else {
                    self.0.push(c);
                }
            }
            self.0.push('\n');
        }
    }
}

/// Lines that were read.
pub(super) struct Fields<'a> {
    pairs: Vec<(&'a str, &'a str)>,
    /// The Python tool escapes nothing.
    pub(super) escaped: bool,
}

impl<'a> Fields<'a> {
    pub(super) fn parse(text: &'a str) -> Self {
        let pairs = text.lines().filter_map(|line| {
            let (key, value) = line.strip_prefix("# ")?.split_once(':')?;
            Some((key, value.strip_prefix(' ').unwrap_or(value)))
        });
        Self { pairs: pairs.collect(), escaped: true }
    }

    fn raw(&self, key: &'static str) -> impl Iterator<Item = &'a str> {
        self.pairs.iter().filter(move |(known, _)| *known == key).map(|(_, value)| *value)
    }

    pub(super) fn texts(&self, key: &'static str) -> impl Iterator<Item = String> {
        self.raw(key).map(|value| match self.escaped {
            true => String::from_utf8_lossy(&codec::decode(value.as_bytes())).into_owned(),
            false => value.to_owned(),
        })
    }

    pub(super) fn text(&self, key: &'static str) -> Option<String> {
        self.texts(key).next().filter(|value| !value.is_empty())
    }

    pub(super) fn value<T: FromStr>(&self, key: &'static str) -> Option<T> {
        self.raw(key).next()?.parse().ok()
    }

    pub(super) fn json<T: DeserializeOwned>(&self, key: &'static str) -> impl Iterator<Item = T> {
        self.raw(key).filter_map(|value| serde_json::from_str(value).ok())
    }
}
