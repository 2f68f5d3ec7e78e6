//! A tool's result. Some hosts show a model only the text and others only the structure, so both come from one value.

use std::fmt::Write;

use serde::Serialize;
use serde_json::{Value, json};

use super::JsonObject;
use crate::base::text::printable;

/// What a whole reply may take as JSON, in bytes. The strictest host passes on about 12,000.
const ROOM: usize = 11_000;

pub(super) struct Reply {
    fields: JsonObject,
    /// Text of any length that is shown last and as it is, and its field's name.
    body: Option<(&'static str, String)>,
    failed: bool,
}

impl Reply {
    /// `fields` is an object. Those that are null or empty are left out.
    pub(super) fn new(fields: Value) -> Self {
        let Value::Object(fields) = fields else { unreachable!("a reply is made from an object") };
        Self { fields, body: None, failed: false }
    }

    pub(super) fn error(message: &str) -> Self {
        Self::new(json!({ "error": message })).failed(true)
    }

    pub(super) fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.fields.insert(name.into(), json!(value));
        self
    }

    pub(super) fn body(self, name: &'static str, text: String) -> Self {
        Self { body: Some((name, text)), ..self }
    }

    pub(super) fn failed(self, failed: bool) -> Self {
        Self { failed, ..self }
    }

    pub(super) fn into_result(mut self) -> Value {
        self.fields.retain(|_, value| !(value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)));
        let body = self.body.as_ref().map_or(0, |(_, body)| json!(body).to_string().len());
        fit(&mut self.fields, ROOM.saturating_sub(body));
        let mut text = String::new();
        for (name, value) in &self.fields {
            let _ = match value {
                Value::Array(items) => {
                    writeln!(text, "{name}:").and(items.iter().try_for_each(|item| writeln!(text, "- {}", line(item))))
                }
                value => writeln!(text, "{name}: {}", line(value)),
            };
        }
        if let Some((name, body)) = self.body {
            let _ = write!(text, "{name} (all that follows):\n{body}");
            self.fields.insert(name.into(), body.into());
        }
        json!({ "content": [{ "type": "text", "text": text }], "structuredContent": self.fields, "isError": self.failed })
    }
}

/// Further lines are indented, so that no text of a child's can pass for another field.
fn line(value: &Value) -> String {
    let indented = |text: &str| text.lines().map(printable).collect::<Vec<_>>().join("\n    ");
    value.as_str().map_or_else(|| printable(&value.to_string()), indented)
}

/// Halves the largest field until all fit, and names those that were cut. A host would cut wherever it happened to be.
fn fit(fields: &mut JsonObject, room: usize) {
    let size = |value: &Value| value.to_string().len();
    let mut cut: Vec<String> = Vec::new();
    while fields.values().map(size).sum::<usize>() > room {
        let Some((name, value)) = fields.iter_mut().max_by_key(|(_, value)| size(value)) else { break };
        match value {
            Value::Array(items) => items.truncate(items.len() / 2),
            Value::String(text) => text.truncate(text.floor_char_boundary(text.len() / 2)),
            _ => *value = Value::Null,
        }
        if !cut.contains(name) {
            cut.push(name.clone());
        }
    }
    if !cut.is_empty() {
        fields.insert("cut_short".into(), cut.into());
    }
}
