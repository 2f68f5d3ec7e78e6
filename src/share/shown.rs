//! Texts and arguments as the exports for programs hold them: masked, and then cut with a notice.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::clip::Clip;
use super::mask::Redactor;

pub(crate) struct Shown<'a> {
    pub(crate) redactor: &'a mut Redactor,
    /// How many bytes of a text are kept, half from each end.
    pub(crate) limit: usize,
}

impl Shown<'_> {
    pub(crate) fn text(&mut self, text: &str) -> String {
        self.stream(|out| out.write_all(text.as_bytes())).expect("writing to memory")
    }

    pub(crate) fn texts(&mut self, texts: &[String]) -> Vec<String> {
        texts.iter().map(|text| self.text(text)).collect()
    }

    pub(crate) fn stream(&mut self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<String> {
        Clip::new(self.limit, self.redactor, fill).map(joined)
    }

    /// A model's words, which may hold a part of a secret that was split over deltas.
    pub(crate) fn piece(&mut self, text: &str) -> String {
        let masked = self.redactor.piece(text);
        self.cut(&masked)
    }

    /// An id must stay apart from all others, so one that is empty, long or masked gives way to `other`.
    pub(crate) fn id(&mut self, id: &str, other: impl FnOnce() -> String) -> String {
        if !id.is_empty() && self.text(id) == id { id.into() } else { other() }
    }

    /// A tool's arguments, always as an object. They are masked as a whole, since a key may give its value away.
    pub(crate) fn arguments(&mut self, input: &Value) -> Value {
        let whole = match input {
            Value::Null => return json!({}),
            Value::Object(_) => input.to_string(),
            other => json!({ "input": other }).to_string(),
        };
        let masked = self.redactor.text(&whole);
        if let Ok(mut arguments) = serde_json::from_str(&masked) {
            self.cut_strings(&mut arguments);
            if arguments.to_string().len() <= 4 * self.limit {
                return arguments;
            }
        }
        json!({ "input": self.cut(&masked) })
    }

    fn cut_strings(&self, value: &mut Value) {
        match value {
            Value::String(text) if text.len() > self.limit => *text = self.cut(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.cut_strings(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.cut_strings(member)),
            _ => {}
        }
    }

    fn cut(&self, masked: &str) -> String {
        Shown { redactor: &mut Redactor::off(), limit: self.limit }.text(masked)
    }
}

fn joined(Clip { head, cut, tail }: Clip) -> String {
    match cut {
        Some(size) => format!("{head}\n[… {size} cut here; the log has all of it …]\n{tail}"),
        None => head,
    }
}

/// The object without its members that are null or an empty array.
pub(crate) fn present(mut object: Value) -> Value {
    if let Value::Object(members) = &mut object {
        members.retain(|_, value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty));
    }
    object
}
