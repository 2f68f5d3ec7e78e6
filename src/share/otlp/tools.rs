//! The spans of one call's tools. A subagent's lie under the tool call that started it.

use std::collections::{BTreeMap, HashMap};
use std::io;

use serde_json::json;

use super::span::{Lines, Span, span_id};
use crate::base::clock::Moment;
use crate::call::{EntryContent, Position, Recording, ToolCall, ToolResult};
use crate::model::{Format, State};
use crate::share::preview::{Preview, key};
use crate::share::shown::Shown;

/// How many tools may wait for their results at once. One more is written as if it never got its own.
const MAX_WAITING: usize = 1000;

/// Gives the time of the call's last event, which is all that is known of the end of one that is lost or running.
pub(crate) fn write(call: &Recording, shown: &mut Shown<'_>, lines: &mut Lines<'_>) -> io::Result<i64> {
    let mut latest = call.ended_micros();
    if call.format() == Format::Text {
        return Ok(latest);
    }
    shown.redactor.learn(call)?;
    let preview = Preview::of(call)?;
    // The span of the tool call that started each subagent, and the spans that have no end yet.
    let (mut starters, mut waiting) = (HashMap::<usize, String>::new(), BTreeMap::new());
    call.each_turn(|turn| {
        for entry in &turn.entries {
            latest = latest.max(micros(&entry.position));
            let (span, result) = match &entry.content {
                EntryContent::ToolCall(tool) => {
                    let starter = entry.position.parent.as_ref().and_then(|id| starters.get(&preview.subagent(id)?));
                    let parent = starter.cloned().unwrap_or_else(|| span_id(&call.log.id()));
                    let span = start(call, tool, &entry.position, parent, shown);
                    starters.extend(preview.subagent(&tool.id).map(|place| (place, span.id.clone())));
                    let Some(result) = &tool.result else {
                        let is_full = waiting.len() == MAX_WAITING;
                        let displaced = if is_full { Some(span) } else { waiting.insert(key(&tool.id), span) };
                        displaced.map_or(Ok(()), |span| lines.add(unfinished(span, call, latest)))?;
                        continue;
                    };
                    (span, result)
                }
                EntryContent::ToolResult(result) => match waiting.remove(&key(&result.id)) {
                    Some(span) => (span, &**result),
                    None => continue,
                },
                _ => continue,
            };
            latest = latest.max(micros(&result.position));
            lines.add(ended(span, result, shown))?;
        }
        Ok(())
    })?;
    waiting.into_values().try_for_each(|span| lines.add(unfinished(span, call, latest)))?;
    Ok(latest)
}

fn micros(position: &Position) -> i64 {
    Moment::parse(&position.time).unwrap_or_default().micros()
}

fn start(call: &Recording, tool: &ToolCall, position: &Position, parent: String, shown: &mut Shown<'_>) -> Span {
    let name = shown.text(&tool.name);
    Span {
        // A CLI's own ids may be missing, or repeat.
        id: span_id(&format!("{} {}", call.log.id(), position.seq)),
        parent: Some(parent),
        name: format!("execute_tool {name}"),
        start: micros(position),
        attributes: json!({
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": (!tool.id.is_empty()).then(|| shown.text(&tool.id)),
            "gen_ai.tool.call.arguments": shown.arguments(&tool.input).to_string(),
        }),
        ..Span::default()
    }
}

fn ended(span: Span, result: &ToolResult, shown: &mut Shown<'_>) -> Span {
    let error = result.is_error.then(|| ("tool_error".into(), shown.text(&result.text)));
    Span { end: micros(&result.position), error, ..span }
}

fn unfinished(mut span: Span, call: &Recording, end: i64) -> Span {
    if call.log.state == State::Running {
        span.attributes["cli_gateway.state"] = "running".into();
    } else {
        span.error = Some(("no_result".into(), "the stream shows no result for it".into()));
    }
    Span { end, ..span }
}
