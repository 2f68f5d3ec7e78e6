//! What a streaming export must know of a call's events before it reaches them.

use std::collections::HashMap;
use std::io;

use serde_json::Value;

use crate::base::digest::Digest;
use crate::call::Recording;
use crate::model::Format;
use crate::observe::{EventKind, INLINE_LIMIT};

const MAX_SUBAGENTS: usize = 1000;

#[derive(Default)]
pub(crate) struct Preview {
    /// The place of each subagent, by the digest of the id of the tool call that started it. An id may be enormous.
    subagents: HashMap<String, usize>,
    /// The model's words come as pieces of a message, and not as whole ones.
    pub(crate) has_deltas: bool,
    /// How many events were too long to hold all their text.
    pub(crate) oversized: usize,
}

impl Preview {
    pub(crate) fn of(call: &Recording) -> io::Result<Self> {
        let mut preview = Self::default();
        if call.format() == Format::Text {
            return Ok(preview);
        }
        call.each_event(|event| {
            preview.has_deltas |=
                event.kind == EventKind::Text && event.payload.get("delta") == Some(&Value::Bool(true));
            let end = |place: usize| event.payload.get("span").and_then(|span| span[place].as_u64()).unwrap_or(0);
            let is_long = end(1).saturating_sub(end(0)) > INLINE_LIMIT as u64;
            preview.oversized += usize::from(is_long && event.kind != EventKind::Answer);
            let place = preview.subagents.len();
            if event.payload.contains_key("parent") && place < MAX_SUBAGENTS {
                preview.subagents.entry(key(&event.words("parent"))).or_insert(place);
            }
            Ok(())
        })?;
        Ok(preview)
    }

    pub(crate) fn subagents(&self) -> usize {
        self.subagents.len()
    }

    /// The place of the subagent that this tool call started, from 0, in the order they first showed.
    pub(crate) fn subagent(&self, tool_id: &str) -> Option<usize> {
        if self.subagents.is_empty() { None } else { self.subagents.get(&key(tool_id)).copied() }
    }
}

pub(crate) fn key(id: &str) -> String {
    Digest::of(id.as_bytes()).sha256
}
