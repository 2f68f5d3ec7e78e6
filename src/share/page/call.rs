//! What the page shows of one call.

use std::collections::HashMap;
use std::io;

use serde::Serialize;
use serde_json::Value;

use super::diff::DiffView;
use super::heading::Heading;
use super::room::Room;
use crate::base::units::show_ms;
use crate::call::{EntryContent, Recording, ToolCall, ToolResult};
use crate::log::Part;
use crate::model::Stream;
use crate::share::clip::{Clip, first_words};
use crate::share::mask::Redactor;
use crate::task::Atom;

/// How much the page shows of a tool's input or result.
const TOOL_TEXT: usize = 4 << 10;

#[derive(Serialize)]
pub(crate) struct CallView<'a> {
    heading: &'a Heading,
    remarks: Vec<String>,
    /// Whether `question` is a prompt, and not a command line.
    is_prompt: bool,
    question: Clip,
    observed: bool,
    tools: Tools,
    /// The answer of an observed call, and the stdout of any other.
    output: Clip,
    changes: Option<DiffView>,
    streams: Vec<StreamView>,
    facts: Vec<Fact>,
}

#[derive(Serialize)]
struct StreamView {
    name: String,
    text: Clip,
}

#[derive(Serialize)]
pub(crate) struct Fact {
    pub(crate) name: &'static str,
    pub(crate) value: String,
}

#[derive(Default, Serialize)]
struct Tools {
    total: usize,
    shown: Vec<ToolView>,
}

#[derive(Serialize)]
struct ToolView {
    name: String,
    subject: String,
    input: Clip,
    output: Clip,
    /// `None` if it never ended.
    failed: Option<bool>,
    in_subagent: bool,
}

impl<'a> CallView<'a> {
    pub(crate) fn new(
        atom: &Atom,
        call: &Recording,
        heading: &'a Heading,
        room: Room,
        redactor: &mut Redactor,
    ) -> io::Result<Self> {
        redactor.learn(call)?;
        let result = &atom.result;
        let observed = call.log.header.observe.is_some();
        let part = if observed { Part::Answer } else { Part::Stdout };
        let mut streams = Vec::new();
        for stream in Stream::ALL.into_iter().filter(|stream| observed || *stream != Stream::Stdout) {
            let text = Clip::new(room.text, redactor, |out| call.copy(stream, out).map(drop))?;
            if !text.is_empty() {
                streams.push(StreamView { name: stream.to_string(), text });
            }
        }
        Ok(Self {
            heading,
            remarks: atom.status().remarks().iter().map(|remark| redactor.text(remark)).collect(),
            is_prompt: call.log.header.prompt.is_some(),
            question: Clip::of_text(room.text, redactor, &atom.question)?,
            observed,
            tools: if observed { tools(call, room.items, redactor)? } else { Tools::default() },
            output: Clip::new(room.text, redactor, |out| call.write_part(part, out))?,
            changes: result
                .changes
                .as_ref()
                .map(|changed| DiffView::of_call(call, changed, room, redactor))
                .transpose()?,
            streams,
            facts: facts(atom, heading.damage.as_deref(), redactor),
        })
    }
}

fn facts(atom: &Atom, damage: Option<&str>, redactor: &mut Redactor) -> Vec<Fact> {
    let result = &atom.result;
    let ended = match result.exit_code {
        Some(code) => format!("{}, exit code {code}", result.state),
        None => result.state.to_string(),
    };
    let condition = damage.unwrap_or("intact when this page was made");
    let seal = match &result.seal {
        Some(seal) => format!("{seal} · {condition}"),
        None => condition.to_owned(),
    };
    let all = [
        ("ended", Some(ended)),
        ("started", Some(result.timestamp.clone())),
        ("took", result.duration_ms.map(show_ms)),
        ("usage", Some(atom.spend.to_string())),
        ("model", result.model.clone()),
        ("program", result.program.clone()),
        ("folder", result.cwd.clone()),
        ("git HEAD", result.git_head.clone()),
        ("id", Some(result.id.clone())),
        ("seal", Some(seal)),
    ];
    let mut facts = Vec::new();
    for (name, value) in all {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            facts.push(Fact { name, value: redactor.text(&value) });
        }
    }
    facts
}

fn tools(call: &Recording, most: usize, redactor: &mut Redactor) -> io::Result<Tools> {
    let mut tools = Tools { total: call.findings()?.tool_calls, ..Tools::default() };
    // The place of each tool whose result may come in a later turn.
    let mut waiting = HashMap::new();
    let mut is_full = false;
    let read = call.each_turn(|turn| {
        for entry in &turn.entries {
            let result = match &entry.content {
                EntryContent::ToolCall(tool) => {
                    if tools.shown.len() < most {
                        waiting.insert(tool.id.clone(), tools.shown.len());
                        tools.shown.push(ToolView::new(tool, entry.position.depth > 0, redactor)?);
                    }
                    tool.result.as_ref()
                }
                EntryContent::ToolResult(result) => Some(&**result),
                _ => None,
            };
            if let Some(result) = result
                && let Some(place) = waiting.remove(&result.id)
            {
                tools.shown[place].end(result, redactor)?;
            }
        }
        // The rest may be gigabytes, and would only be counted.
        is_full = tools.shown.len() == most && waiting.is_empty();
        if is_full { Err(io::ErrorKind::Other.into()) } else { Ok(()) }
    });
    if is_full { Ok(tools) } else { read.map(|()| tools) }
}

impl ToolView {
    fn new(tool: &ToolCall, in_subagent: bool, redactor: &mut Redactor) -> io::Result<Self> {
        let input = match &tool.input {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        Ok(Self {
            name: redactor.text(&tool.name),
            subject: first_words(&tool.subject, redactor),
            input: Clip::of_text(TOOL_TEXT, redactor, &input)?,
            output: Clip::default(),
            failed: None,
            in_subagent,
        })
    }

    fn end(&mut self, result: &ToolResult, redactor: &mut Redactor) -> io::Result<()> {
        self.output = Clip::of_text(TOOL_TEXT, redactor, &result.text)?;
        self.failed = Some(result.is_error);
        Ok(())
    }
}
