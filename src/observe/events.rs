//! Events, as programs read them and as lines of JSON.

use std::io::{self, Write};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::rules::{write_json, write_member};
use crate::base::clock::Moment;
use crate::spec::recipe::RuleKind;

/// One thing that happened in a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(title = "cli-gateway event"))]
#[non_exhaustive]
pub struct Event {
    /// The version of this format: 1.
    pub v: u32,
    /// The call's id.
    pub atom: String,
    /// The call's task.
    pub task: Option<String>,
    /// The kind of CLI.
    pub element: String,
    /// When the line arrived, in RFC 3339.
    pub ts: String,
    /// The event's place in its call, from 0.
    pub seq: u64,
    /// What sort of event this is.
    pub kind: EventKind,
    /// The kind's own fields. An event from the stream also has its line in `raw`, that line's
    /// bytes in stdout as `span`, and the tool call that started its subagent in `parent`.
    #[cfg_attr(test, schemars(extend("properties" = payload_schema())))]
    pub payload: Map<String, Value>,
}

impl Event {
    /// A field of the payload: a string as it is, and any other value as JSON.
    pub(crate) fn words(&self, field: &str) -> String {
        self.payload.get(field).map(words).unwrap_or_default()
    }

    pub(crate) fn is_error(&self) -> bool {
        self.payload.get("is_error") == Some(&Value::Bool(true))
    }

    /// What a person would want to see of it.
    pub(crate) fn gist(&self) -> String {
        let fields = ["text", "input", "content", "message", "subtype", "raw"];
        match fields.iter().find_map(|field| self.payload.get(*field).map(|value| (*field, value))) {
            Some(("input", Value::Object(input))) => {
                let subjects = ["command", "file_path", "filePath", "pattern", "path", "url", "query", "description"];
                let subject = subjects.iter().find_map(|name| input.get(*name));
                let first_text = || input.values().find(|value| value.is_string());
                subject.or_else(first_text).or(input.values().next()).map(words).unwrap_or_default()
            }
            Some(("content", Value::Array(parts))) => {
                parts.iter().map(|part| words(part.get("text").unwrap_or(part))).collect::<Vec<_>>().join("\n")
            }
            found => found.map(|(_, value)| words(value)).unwrap_or_default(),
        }
    }
}

fn words(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
fn payload_schema() -> Value {
    serde_json::json!({
        "span": { "type": "array", "items": { "type": "integer", "minimum": 0 }, "minItems": 2, "maxItems": 2 },
        "text": { "type": "string" },
        "id": { "type": ["string", "null"] },
        "name": { "type": ["string", "null"] },
        "is_error": { "type": "boolean" },
        "parent": { "type": "string" },
    })
}

/// What sort of event an [`Event`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// What was asked: `argv`, and `prompt` if there was one. Always first.
    Question,
    /// The CLI's own bookkeeping.
    System,
    /// Something the model said: `text`.
    Text,
    /// Something the model thought: `text`.
    Reasoning,
    /// A tool was called: `id`, `name`, `input`.
    ToolCall,
    /// A tool ended: `id`, `content`, `is_error`.
    ToolResult,
    /// The CLI's closing line.
    Result,
    /// The CLI reported an error, which it may have overcome: `message`.
    Error,
    /// A line that no rule knows.
    Note,
    /// The final answer, or all of stdout if the recipe found none: `text`.
    Answer,
    /// How the call ended. Always last.
    Exit,
}

impl From<RuleKind> for EventKind {
    fn from(kind: RuleKind) -> Self {
        match kind {
            RuleKind::System => Self::System,
            RuleKind::Text => Self::Text,
            RuleKind::Reasoning => Self::Reasoning,
            RuleKind::ToolCall => Self::ToolCall,
            RuleKind::ToolResult => Self::ToolResult,
            RuleKind::Result => Self::Result,
            RuleKind::Error => Self::Error,
            RuleKind::Note => Self::Note,
        }
    }
}

/// Where the observer's output goes.
pub(crate) trait Emit {
    /// Whether payloads are worth building.
    fn wants_events(&self) -> bool {
        false
    }

    /// Whether a payload is to repeat its line.
    fn wants_raw(&self) -> bool {
        true
    }

    fn event(&mut self, _kind: EventKind, _payload: &[u8]) {}

    /// A JSON value in stdout that sets the answer, or is added to it after `separator`.
    fn answer_piece(&mut self, _separator: &str, _literal: Range<u64>) {}

    /// The time into the call that later events get. It never runs backwards.
    fn set_time(&mut self, _ms: u64) {}

    /// Sends what is waiting, and reports the first error since the last flush.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) struct NoEvents;

impl Emit for NoEvents {}

/// Writes events as JSON lines. It stops at the first error and keeps it for [`Emit::flush`].
pub(crate) struct EventWriter<W> {
    out: W,
    /// `{"v":1,"atom":...,"element":...,`
    common: Vec<u8>,
    started: Moment,
    /// The time into the call, and `common` with that time added.
    stamped: (u64, Vec<u8>),
    seq: u64,
    waiting: Vec<u8>,
    error: Option<io::Error>,
}

impl<W: Write> EventWriter<W> {
    pub(crate) fn new(out: W, atom: &str, task: Option<&str>, element: &str, started: Moment) -> Self {
        let mut common = br#"{"v":1,"#.to_vec();
        write_member(&mut common, "atom", &atom);
        write_member(&mut common, "task", &task);
        write_member(&mut common, "element", &element);
        let stamped = (0, Vec::new());
        let mut writer = Self { out, common, started, stamped, seq: 0, waiting: Vec::new(), error: None };
        writer.stamp(0);
        writer
    }

    fn stamp(&mut self, ms: u64) {
        self.stamped = (ms, self.common.clone());
        write_member(&mut self.stamped.1, "ts", &self.started.plus_ms(ms).rfc3339());
    }

    pub(crate) fn value(&mut self, kind: EventKind, payload: &impl Serialize) {
        let mut json = Vec::new();
        write_json(&mut json, payload);
        self.event(kind, &json);
    }

    pub(crate) fn destination(&mut self) -> &mut W {
        &mut self.out
    }

    pub(crate) fn finish(mut self) -> io::Result<W> {
        self.flush().map(|()| self.out)
    }

    fn send(&mut self) {
        if self.error.is_none() && !self.waiting.is_empty() {
            // A line's own bytes are copied into its events, and may be anything.
            self.error = match simdutf8::basic::from_utf8(&self.waiting) {
                Ok(_) => self.out.write_all(&self.waiting),
                Err(_) => self.out.write_all(String::from_utf8_lossy(&self.waiting).as_bytes()),
            }
            .err();
        }
        self.waiting.clear();
    }
}

impl<W: Write> Emit for EventWriter<W> {
    fn wants_events(&self) -> bool {
        true
    }

    fn set_time(&mut self, ms: u64) {
        if ms > self.stamped.0 {
            self.stamp(ms);
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.send();
        self.error.take().map_or(Ok(()), Err)
    }

    fn event(&mut self, kind: EventKind, payload: &[u8]) {
        let out = &mut self.waiting;
        out.extend_from_slice(&self.stamped.1);
        out.extend_from_slice(b"\"seq\":");
        write_json(out, &self.seq);
        out.extend_from_slice(b",\"kind\":");
        write_json(out, &kind);
        out.extend_from_slice(b",\"payload\":");
        out.extend_from_slice(payload);
        out.extend_from_slice(b"}\n");
        self.seq += 1;
        if out.len() > 256 << 10 {
            self.send();
        }
    }
}
