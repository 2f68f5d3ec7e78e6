//! Grouping a call's events into the turns of its transcript.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::{io, mem};

use serde_json::Value;

use super::transcript::{EntryContent, Position, Speaker, ToolCall, ToolResult, Turn, TurnEntry};
use crate::observe::{Event, EventKind};

/// The size at which a turn is full.
const MAX_ENTRIES: usize = 1000;
const MAX_BYTES: usize = 8 << 20;
/// How many of the subagents' tool calls are remembered as possible parents.
const MAX_NESTED: usize = 100_000;

pub(super) struct TurnBuilder {
    question: String,
    speaker: Speaker,
    entries: Vec<TurnEntry>,
    bytes: usize,
    /// The place in `entries` of each tool call that awaits its result, by id.
    open: HashMap<String, usize>,
    has_result: bool,
    /// The depth of each tool call that a subagent made, by the hash of its id, which may be enormous.
    depths: HashMap<u64, usize>,
}

impl TurnBuilder {
    pub(super) fn new(question: String) -> Self {
        Self {
            question,
            speaker: Speaker::Caller,
            entries: Vec::new(),
            bytes: 0,
            open: HashMap::new(),
            has_result: false,
            depths: HashMap::new(),
        }
    }

    /// Gives the turn before this event, if the event starts a new one.
    pub(super) fn add(&mut self, mut event: Event) -> io::Result<Option<Turn>> {
        let position = self.position(&event);
        let speaker = match event.kind {
            EventKind::Question => Speaker::Caller,
            EventKind::Answer | EventKind::Exit => Speaker::Gateway,
            _ => Speaker::Agent,
        };
        let model_speaks =
            position.depth == 0 && matches!(event.kind, EventKind::Text | EventKind::Reasoning | EventKind::ToolCall);
        let tools_ended = self.has_result && self.open.is_empty();
        let full = self.entries.len() >= MAX_ENTRIES || self.bytes >= MAX_BYTES;
        let ends_turn = speaker != self.speaker || (model_speaks && tools_ended) || full;
        let finished = if ends_turn { self.take_turn() } else { None };

        self.speaker = speaker;
        self.bytes += event.payload.values().map(size_in_memory).sum::<usize>();
        let content = self.content(&mut event, &position)?;
        self.push(TurnEntry { position, content });
        Ok(finished)
    }

    /// Ends the turn so far, if anything is in it.
    pub(super) fn take_turn(&mut self) -> Option<Turn> {
        self.open.clear();
        self.bytes = 0;
        self.has_result = false;
        let entries = mem::take(&mut self.entries);
        (!entries.is_empty()).then_some(Turn { speaker: self.speaker, entries })
    }

    fn push(&mut self, entry: TurnEntry) {
        match &entry.content {
            EntryContent::ToolCall(call) => {
                self.open.insert(call.id.clone(), self.entries.len());
                self.remember_depth(&call.id, entry.position.depth);
            }
            EntryContent::ToolResult(result) => {
                self.has_result = true;
                if let Some(place) = self.open.remove(&result.id)
                    && let EntryContent::ToolCall(call) = &mut self.entries[place].content
                {
                    call.result = Some(ToolResult::clone(result));
                    return;
                }
            }
            _ => {}
        }
        self.entries.push(entry);
    }

    fn position(&self, event: &Event) -> Position {
        let parent = event.payload.contains_key("parent").then(|| event.words("parent"));
        let depth = parent.as_ref().map_or(0, |id| self.depths.get(&self.key(id)).unwrap_or(&0) + 1);
        Position { seq: event.seq, time: event.ts.clone(), parent, depth }
    }

    /// The depth outlives the tool's result, because a subagent in the background does too.
    fn remember_depth(&mut self, id: &str, depth: usize) {
        let key = self.key(id);
        if depth == 0 {
            self.depths.remove(&key);
            return;
        }
        if self.depths.len() == MAX_NESTED {
            self.depths.clear();
        }
        self.depths.insert(key, depth);
    }

    fn key(&self, id: &str) -> u64 {
        self.depths.hasher().hash_one(id)
    }

    fn content(&mut self, event: &mut Event, position: &Position) -> io::Result<EntryContent> {
        let text = event.gist();
        Ok(match event.kind {
            EventKind::Question => EntryContent::Question { text: mem::take(&mut self.question) },
            EventKind::System => EntryContent::System { text },
            EventKind::Text => EntryContent::Text { text },
            EventKind::Reasoning => EntryContent::Reasoning { text },
            EventKind::ToolCall => EntryContent::ToolCall(Box::new(ToolCall {
                id: event.words("id"),
                name: event.words("name"),
                input: take(event, "input"),
                subject: text,
                result: None,
            })),
            EventKind::ToolResult => EntryContent::ToolResult(Box::new(ToolResult {
                id: event.words("id"),
                position: position.clone(),
                text,
                is_error: event.is_error(),
            })),
            EventKind::Result => EntryContent::Result {
                subtype: event.words("subtype"),
                message: event.words("message"),
                is_error: event.is_error(),
            },
            EventKind::Error => EntryContent::Error { message: text },
            EventKind::Note => EntryContent::Note { text },
            EventKind::Answer => EntryContent::Answer { text: (take(event, "found") == true).then_some(text) },
            EventKind::Exit => EntryContent::Exit {
                exit_code: serde_json::from_value(take(event, "exit_code"))?,
                verdict: serde_json::from_value(take(event, "verdict"))?,
                reasons: serde_json::from_value(take(event, "reasons"))?,
            },
        })
    }
}

fn take(event: &mut Event, field: &str) -> Value {
    event.payload.get_mut(field).map(Value::take).unwrap_or_default()
}

fn size_in_memory(value: &Value) -> usize {
    let inside = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size_in_memory).sum(),
        Value::Object(members) => members.iter().map(|(key, member)| key.len() + size_in_memory(member)).sum(),
        _ => 0,
    };
    size_of::<Value>() + inside
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn turns(events: impl IntoIterator<Item = (&'static str, Value)>) -> Vec<Turn> {
        let (mut builder, mut turns) = (TurnBuilder::new(String::new()), Vec::new());
        for (seq, (kind, payload)) in events.into_iter().enumerate() {
            let event =
                json!({ "v": 1, "atom": "", "element": "", "ts": "", "seq": seq, "kind": kind, "payload": payload });
            turns.extend(builder.add(serde_json::from_value(event).unwrap()).unwrap());
        }
        turns.extend(builder.take_turn());
        turns
    }

    fn sizes(turns: &[Turn]) -> Vec<usize> {
        turns.iter().map(|turn| turn.entries.len()).collect()
    }

    #[test]
    fn parallel_tools_get_their_own_results_and_share_a_turn() {
        let turns = turns([
            ("tool_call", json!({ "id": "a" })),
            ("tool_call", json!({ "id": "b" })),
            ("tool_result", json!({ "id": "b", "content": "second" })),
            ("text", json!({ "text": "still waiting" })),
            ("tool_result", json!({ "id": "a", "content": "first" })),
            ("text", json!({ "text": "done" })),
        ]);
        assert_eq!(sizes(&turns), [3, 1]);
        let entries = json!(turns[0].entries);
        assert_eq!(entries[0]["content"]["result"]["text"], "first");
        assert_eq!(entries[1]["content"]["result"]["text"], "second");
    }

    #[test]
    fn a_subagent_keeps_its_depth_after_the_tool_that_started_it_has_ended() {
        let turns = turns([
            ("tool_call", json!({ "id": "a" })),
            ("tool_call", json!({ "id": "b", "parent": "a" })),
            ("tool_result", json!({ "id": "b", "parent": "a" })),
            ("text", json!({ "text": "deep", "parent": "b" })),
        ]);
        let depths: Vec<usize> = turns[0].entries.iter().map(|entry| entry.position.depth).collect();
        assert_eq!(depths, [0, 1, 2]);
    }

    #[test]
    fn a_result_that_comes_after_its_turn_was_full_stands_alone() {
        let chatter = vec![("text", json!({ "text": "." })); MAX_ENTRIES];
        let call = [("tool_call", json!({ "id": "a" }))];
        let turns = turns(call.into_iter().chain(chatter).chain([("tool_result", json!({ "id": "a" }))]));
        assert_eq!(sizes(&turns), [MAX_ENTRIES, 2]);
        assert!(matches!(&turns[1].entries[1].content, EntryContent::ToolResult(result) if result.id == "a"));
    }

    #[test]
    fn a_few_large_entries_fill_a_turn() {
        let large = ("text", json!({ "text": "x".repeat(MAX_BYTES / 2) }));
        assert_eq!(sizes(&turns(vec![large; 3])), [2, 1]);
    }
}
