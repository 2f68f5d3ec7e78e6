//! Spans in OTLP's JSON encoding, and the lines that carry them.

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::base::digest::Digest;
use crate::share::shown::present;

/// The collector's file receiver splits a line that is over 1 MiB, and then cannot read it.
const LINE: usize = 256 << 10;
const KIND_INTERNAL: u8 = 1;
const STATUS_ERROR: u8 = 2;

/// Ids are digests of what they stand for, so that every export gives the same ones.
pub(crate) fn trace_id(name: &str) -> String {
    Digest::of(format!("trace {name}").as_bytes()).sha256[..32].into()
}

pub(crate) fn span_id(name: &str) -> String {
    Digest::of(format!("span {name}").as_bytes()).sha256[..16].into()
}

#[derive(Default)]
pub(crate) struct Span {
    pub(crate) id: String,
    pub(crate) parent: Option<String>,
    pub(crate) name: String,
    /// In microseconds since the epoch.
    pub(crate) start: i64,
    pub(crate) end: i64,
    /// An object. Its null members are left out.
    pub(crate) attributes: Value,
    pub(crate) links: Vec<Value>,
    pub(crate) dropped_links: usize,
    /// The class of its failure, and the reason.
    pub(crate) error: Option<(String, String)>,
}

/// An object as OTLP's list of keys and typed values.
pub(crate) fn attributes(object: Value) -> Vec<Value> {
    let object = present(object);
    object.as_object().into_iter().flatten().map(|(key, value)| json!({ "key": key, "value": typed(value) })).collect()
}

fn typed(value: &Value) -> Value {
    match value {
        Value::Bool(_) => json!({ "boolValue": value }),
        Value::Number(number) if number.is_i64() => json!({ "intValue": number.to_string() }),
        Value::Number(_) => json!({ "doubleValue": value }),
        Value::Array(items) => json!({ "arrayValue": { "values": items.iter().map(typed).collect::<Vec<_>>() } }),
        _ => json!({ "stringValue": value }),
    }
}

fn nanoseconds(micros: i64) -> String {
    micros.max(0).saturating_mul(1000).to_string()
}

/// Writes the spans of one trace, as many to a line as fit.
pub(crate) struct Lines<'a> {
    pub(crate) trace: String,
    out: &'a mut dyn Write,
    spans: String,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(trace: String, out: &'a mut dyn Write) -> Self {
        Self { trace, out, spans: String::new() }
    }

    pub(crate) fn add(&mut self, mut span: Span) -> io::Result<()> {
        let status = span.error.map(|(class, message)| {
            span.attributes["error.type"] = class.into();
            json!({ "code": STATUS_ERROR, "message": message })
        });
        let encoded = present(json!({
            "traceId": self.trace,
            "spanId": span.id,
            "parentSpanId": span.parent,
            "name": span.name,
            "kind": KIND_INTERNAL,
            "startTimeUnixNano": nanoseconds(span.start),
            "endTimeUnixNano": nanoseconds(span.end.max(span.start)),
            "attributes": attributes(span.attributes),
            "links": span.links,
            "droppedLinksCount": (span.dropped_links > 0).then_some(span.dropped_links),
            "status": status,
        }))
        .to_string();
        if self.spans.len() + encoded.len() > LINE {
            self.flush()?;
        }
        self.spans.extend([if self.spans.is_empty() { "" } else { "," }, &encoded]);
        Ok(())
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        if self.spans.is_empty() {
            return Ok(());
        }
        let resource = json!({ "attributes": attributes(json!({ "service.name": "cli-gateway" })) });
        let scope = json!({ "name": "cli-gateway", "version": env!("CARGO_PKG_VERSION") });
        let spans = std::mem::take(&mut self.spans);
        writeln!(
            self.out,
            r#"{{"resourceSpans":[{{"resource":{resource},"scopeSpans":[{{"scope":{scope},"spans":[{spans}]}}]}}]}}"#
        )
    }
}
