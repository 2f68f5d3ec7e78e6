//! JSON-RPC on stdin and stdout, one message a line.

use std::io::{self, BufRead, Read, Write};

use serde_json::{Value, json};

use crate::base::text::without_lone_surrogates;
use crate::base::units::show_size;

/// Well above the largest prompt or report.
const LONGEST_LINE: u64 = 128 << 20;

pub(super) const NO_SUCH_METHOD: i32 = -32601;
pub(super) const BAD_PARAMETERS: i32 = -32602;
pub(super) const INTERNAL: i32 = -32603;
const NOT_JSON: i32 = -32700;
const NO_REQUEST: i32 = -32600;

/// A request, or a notification if it has no id.
pub(super) struct Message {
    pub(super) id: Option<Value>,
    pub(super) method: String,
    pub(super) params: Value,
}

/// The `error` of a reply.
pub(super) fn error(code: i32, message: &str) -> Value {
    json!({ "code": code, "message": message })
}

/// A host that has gone away closes stdin too, which ends the server.
pub(super) fn reply(id: &Value, outcome: Result<Value, Value>) {
    let (name, value) = outcome.map_or_else(|error| ("error", error), |result| ("result", result));
    let line = format!("{}\n", json!({ "jsonrpc": "2.0", "id": id, name: value }));
    let mut stdout = io::stdout().lock();
    let _ = stdout.write_all(line.as_bytes()).and_then(|()| stdout.flush());
}

/// The next message, or `None` at the end. A line that holds none is answered with an error.
pub(super) fn receive(from: &mut impl BufRead) -> io::Result<Option<Message>> {
    loop {
        let mut line = Vec::new();
        if from.take(LONGEST_LINE).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        if line.len() as u64 == LONGEST_LINE && !line.ends_with(b"\n") {
            from.skip_until(b'\n')?;
            let why = format!("the message is larger than the limit of {}", show_size(LONGEST_LINE));
            reply(&Value::Null, Err(error(NO_REQUEST, &why)));
            continue;
        }
        let text = encoding_rs::UTF_8.decode_with_bom_removal(&line).0;
        match serde_json::from_str(&without_lone_surrogates(&text)) {
            _ if text.trim().is_empty() => {}
            Ok(Value::Object(mut fields)) if let Some(Value::String(method)) = fields.get("method").cloned() => {
                let params = fields.remove("params").unwrap_or_default();
                return Ok(Some(Message { id: fields.remove("id"), method, params }));
            }
            Ok(other) => reply(&other["id"], Err(error(NO_REQUEST, "the message must be an object with a method"))),
            Err(fault) => reply(&Value::Null, Err(error(NOT_JSON, &format!("the line is not JSON: {fault}")))),
        }
    }
}
