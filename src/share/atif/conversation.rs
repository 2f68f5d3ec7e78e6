//! A call's transcript as steps. The agent's own are written as they come; its subagents' wait until it has ended.

use std::io::{self, Write};
use std::mem;

use serde_json::{Value, json};

use super::step::{Draft, Steps};
use crate::base::text::count;
use crate::call::{EntryContent, Position, Recording, ToolCall, ToolResult, TurnEntry};
use crate::model::Format;
use crate::share::preview::Preview;
use crate::share::shown::{Shown, present};

/// A step that has grown to this size goes on as another.
const MAX_STEP: usize = 1 << 20;
/// How much of one call's subagents is held. What comes after that is left out, with a notice.
const MAX_HELD: usize = 16 << 20;
/// What an entry takes in memory besides its texts.
const OVERHEAD: usize = 512;
const MAIN: usize = 0;

/// The agent, or one of its subagents.
#[derive(Default)]
struct Speaker {
    draft: Option<Draft>,
    steps: Steps,
    /// A subagent's steps, as they will be written.
    held: Vec<u8>,
    left_out: usize,
    /// The speaker whose tool call started it, once that has been seen.
    starter: Option<usize>,
}

pub(crate) struct Conversation<'a, 'b> {
    id: &'a str,
    pub(crate) shown: &'a mut Shown<'b>,
    out: &'a mut dyn Write,
    pub(crate) preview: Preview,
    /// The agent, and then its subagents in the preview's order.
    speakers: Vec<Speaker>,
    held_bytes: usize,
    /// The agent has said something since its last tool call.
    has_answered: bool,
}

impl<'a, 'b> Conversation<'a, 'b> {
    pub(crate) fn new(id: &'a str, shown: &'a mut Shown<'b>, out: &'a mut dyn Write) -> Self {
        let speakers = vec![Speaker::default()];
        Self { id, shown, out, preview: Preview::default(), speakers, held_bytes: 0, has_answered: false }
    }

    pub(crate) fn add_step(&mut self, step: Value) -> io::Result<()> {
        self.flush(MAIN)?;
        self.emit(MAIN, step)
    }

    pub(crate) fn read(&mut self, call: &Recording) -> io::Result<()> {
        self.shown.redactor.learn(call)?;
        self.preview = Preview::of(call)?;
        self.speakers.resize_with(1 + self.preview.subagents(), Speaker::default);
        if call.format() == Format::Jsonl {
            call.each_turn(|turn| turn.entries.iter().try_for_each(|entry| self.add(entry)))?;
        }
        // Some CLIs give their answer only in their closing line, and a plain command's is its stdout.
        if !self.has_answered {
            let answer = self.shown.stream(|out| call.write_answer(out))?;
            if !answer.is_empty() {
                self.add_step(json!({ "source": "agent", "message": answer }))?;
            }
        }
        Ok(())
    }

    fn add(&mut self, TurnEntry { position, content }: &TurnEntry) -> io::Result<()> {
        let who = match &position.parent {
            None => MAIN,
            Some(parent) => match self.preview.subagent(parent) {
                Some(place) if self.held_bytes < MAX_HELD => place + 1,
                place => {
                    self.speakers[place.map_or(MAIN, |place| place + 1)].left_out += 1;
                    return Ok(());
                }
            },
        };
        match content {
            EntryContent::Text { text } => {
                self.has_answered |= who == MAIN && !text.is_empty();
                self.add_words(who, position, text, |draft| &mut draft.message)
            }
            EntryContent::Reasoning { text } => self.add_words(who, position, text, |draft| &mut draft.reasoning),
            EntryContent::ToolCall(call) => self.add_tool_call(who, position, call),
            EntryContent::ToolResult(result) => self.add_late_result(who, result),
            EntryContent::Error { message } => self.add_remark(who, position, "error", message),
            EntryContent::Note { text } => self.add_remark(who, position, "note", text),
            _ => Ok(()),
        }
    }

    fn add_words(
        &mut self,
        who: usize,
        position: &Position,
        text: &str,
        field: fn(&mut Draft) -> &mut String,
    ) -> io::Result<()> {
        let (text, joint) = (self.shown.piece(text), if self.preview.has_deltas { "" } else { "\n\n" });
        self.end_if_answered(who, position)?;
        let words = field(self.draft(who, position, text.len() + joint.len())?);
        words.extend([if words.is_empty() { "" } else { joint }, &text]);
        Ok(())
    }

    fn add_tool_call(&mut self, who: usize, position: &Position, call: &ToolCall) -> io::Result<()> {
        self.has_answered &= who != MAIN;
        let id = self.shown.id(&call.id, || format!("tool-{}", position.seq));
        let (name, arguments) = (self.shown.text(&call.name), self.shown.arguments(&call.input));
        let tool_call = json!({ "tool_call_id": id, "function_name": name, "arguments": arguments });
        let mut result = call.result.as_ref().map(|result| self.result(result));
        // A subagent shows after its starter, so that none can come to hold itself.
        if let Some(started) = self.preview.subagent(&call.id).map(|place| place + 1).filter(|started| *started > who)
            && *self.speakers[started].starter.get_or_insert(who) == who
        {
            result.get_or_insert_default()["subagent_trajectory_ref"] =
                json!([{ "trajectory_id": self.subagent_id(started) }]);
        }
        result.iter_mut().for_each(|result| result["source_call_id"] = id.as_str().into());
        self.end_if_answered(who, position)?;
        let bytes = OVERHEAD + result.iter().chain([&tool_call]).map(|value| value.to_string().len()).sum::<usize>();
        let draft = self.draft(who, position, bytes)?;
        draft.tool_calls.push(tool_call);
        draft.results.extend(result);
        draft.answered_at = draft.answered_at.max(call.result.as_ref().map(|result| result.position.seq));
        Ok(())
    }

    /// A result may name its call only within that call's step.
    fn add_late_result(&mut self, who: usize, late: &ToolResult) -> io::Result<()> {
        let (id, mut result) = (self.shown.text(&late.id), self.result(late));
        let draft = self.draft(who, &late.position, OVERHEAD + id.len() + result.to_string().len())?;
        if draft.tool_calls.iter().any(|call| call["tool_call_id"] == id.as_str()) {
            result["source_call_id"] = id.into();
        } else {
            result["extra"]["tool_call_id"] = id.into();
        }
        draft.results.push(result);
        draft.answered_at = draft.answered_at.max(Some(late.position.seq));
        Ok(())
    }

    fn result(&mut self, result: &ToolResult) -> Value {
        let extra = result.is_error.then(|| json!({ "is_error": true }));
        present(json!({ "content": self.shown.text(&result.text), "extra": extra }))
    }

    fn add_remark(&mut self, who: usize, position: &Position, kind: &str, text: &str) -> io::Result<()> {
        let message = self.shown.text(text);
        self.hold(who, OVERHEAD + message.len());
        self.flush(who)?;
        self.emit(
            who,
            json!({ "timestamp": position.time, "source": "system", "message": message, "extra": { "kind": kind } }),
        )
    }

    fn end_if_answered(&mut self, who: usize, position: &Position) -> io::Result<()> {
        let answered_at = self.speakers[who].draft.as_ref().and_then(|draft| draft.answered_at);
        if answered_at.is_some_and(|seq| seq < position.seq) { self.flush(who) } else { Ok(()) }
    }

    /// The step that is to take this many more bytes.
    fn draft(&mut self, who: usize, position: &Position, bytes: usize) -> io::Result<&mut Draft> {
        if self.speakers[who].draft.as_ref().is_some_and(|draft| draft.bytes >= MAX_STEP) {
            self.flush(who)?;
        }
        self.hold(who, bytes);
        let draft =
            self.speakers[who].draft.get_or_insert_with(|| Draft { time: position.time.clone(), ..Draft::default() });
        draft.bytes += bytes;
        Ok(draft)
    }

    fn hold(&mut self, who: usize, bytes: usize) {
        self.held_bytes += if who == MAIN { 0 } else { bytes };
    }

    fn flush(&mut self, who: usize) -> io::Result<()> {
        self.speakers[who].draft.take().map_or(Ok(()), |draft| self.emit(who, draft.into_step()))
    }

    fn emit(&mut self, who: usize, step: Value) -> io::Result<()> {
        let Speaker { steps, held, .. } = &mut self.speakers[who];
        steps.write(if who == MAIN { &mut *self.out } else { held }, step)
    }

    fn subagent_id(&self, who: usize) -> String {
        format!("{}/subagent-{who}", self.id)
    }

    /// Writes the subagents, and leaves an array open for the trajectory's end to close.
    pub(crate) fn finish(mut self, agent: &Value) -> io::Result<Steps> {
        for who in 0..self.speakers.len() {
            self.flush(who)?;
            let Speaker { left_out, steps, .. } = &self.speakers[who];
            let message = match *left_out {
                // A trajectory must have a step.
                0 if steps.count == 0 => "The stream shows nothing of this subagent's work.".into(),
                0 => continue,
                cut => format!("[… {} of subagents cut here; the log has all of them …]", count(cut, "event")),
            };
            self.emit(who, json!({ "source": "system", "message": message }))?;
        }
        self.write_subagents(MAIN, agent)?;
        Ok(mem::take(&mut self.speakers[MAIN].steps))
    }

    fn write_subagents(&mut self, starter: usize, agent: &Value) -> io::Result<()> {
        let mut lead = "\n],\"subagent_trajectories\":[\n";
        for who in starter + 1..self.speakers.len() {
            if self.speakers[who].starter.unwrap_or(MAIN) == starter {
                self.out.write_all(mem::replace(&mut lead, ",\n").as_bytes())?;
                let id = self.subagent_id(who);
                super::open(
                    self.out,
                    json!({ "trajectory_id": id, "agent": { "name": agent, "version": "unknown" } }),
                )?;
                self.out.write_all(&mem::take(&mut self.speakers[who].held))?;
                self.write_subagents(who, agent)?;
                self.out.write_all(b"\n]}")?;
            }
        }
        Ok(())
    }
}
