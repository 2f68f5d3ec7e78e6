//! A task as text for a terminal: one line for each thing that happened in each call.

use std::io::{self, Write};

use super::mask::Redactor;
use super::{changes, evidence};
use crate::base::text::{excerpt, printable};
use crate::call::{EntryContent, Position, ToolResult, Turn};
use crate::store::Store;
use crate::task::Task;

const COLUMNS: usize = 100;
/// Deeper subagents are not indented any further.
const MAX_INDENT: usize = 20;

struct Branch<'a> {
    position: &'a Position,
    kind: &'static str,
    words: String,
}

/// `system` adds the CLI's own bookkeeping.
pub(crate) fn write(
    store: &Store,
    task: &Task,
    system: bool,
    redactor: &mut Redactor,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "{}", printable(&redactor.text(&task.headline())))?;
    for line in task.opening_lines() {
        writeln!(out, "{}", printable(&redactor.text(&line)))?;
    }
    for (number, atom) in (1..).zip(&task.atoms) {
        writeln!(out, "\n{number}. {}", printable(&redactor.text(&format!("{}  {}", atom.name(), atom.result.id))))?;
        let Some(call) = evidence::open(store, atom).map_err(io::Error::other)? else {
            writeln!(out, "   its log was removed while the task was being read")?;
            continue;
        };
        redactor.learn(&call)?;
        call.each_turn(|turn| {
            for Branch { position, kind, words } in branches(&turn, system) {
                let indent = "│  ".repeat(position.depth.min(MAX_INDENT));
                let fork = if kind == "exit" { "└─" } else { "├─" };
                // Masking comes first, so that the cut leaves no half of a secret.
                let line = format!("{indent}{fork} {kind:<11} {}", excerpt(&redactor.piece(&words), COLUMNS));
                writeln!(out, "{}", line.trim_end())?;
            }
            Ok(())
        })?;
        let standing = atom.status();
        if standing.label() != atom.result.verdict.to_string() {
            writeln!(out, "   {}", printable(&redactor.text(&standing.label())))?;
        }
        let changed = atom.result.changes.iter().flat_map(changes::call_lines);
        for remark in standing.remarks_beyond_reasons().into_iter().chain(changed) {
            writeln!(out, "   {}", printable(&redactor.text(&remark)))?;
        }
    }
    for (place, line) in task.closing_lines().iter().enumerate() {
        let gap = if place == 0 { "\n" } else { "" };
        writeln!(out, "{gap}{}", printable(&redactor.text(line)))?;
    }
    Ok(())
}

/// In the order of time, so a tool's result may stand well below its call.
fn branches(turn: &Turn, system: bool) -> Vec<Branch<'_>> {
    let mut branches = Vec::new();
    for entry in &turn.entries {
        let (kind, words) = match &entry.content {
            EntryContent::System { .. } if !system => continue,
            EntryContent::System { text } => ("system", text.clone()),
            EntryContent::Question { text } => ("question", text.clone()),
            EntryContent::Text { text } => ("text", text.clone()),
            EntryContent::Reasoning { text } => ("reasoning", text.clone()),
            EntryContent::ToolCall(call) => {
                branches.extend(call.result.as_ref().map(result_branch));
                ("tool_call", format!("{}: {}", call.name, call.subject))
            }
            EntryContent::ToolResult(result) => {
                branches.push(result_branch(result));
                continue;
            }
            EntryContent::Result { subtype, message, .. } => ("result", format!("{subtype} {message}")),
            EntryContent::Error { message } => ("error", message.clone()),
            EntryContent::Note { text } => ("note", text.clone()),
            EntryContent::Answer { text } => ("answer", text.as_deref().unwrap_or("(none)").to_owned()),
            EntryContent::Exit { exit_code, verdict, reasons } => {
                let code = exit_code.map(|code| code.to_string()).unwrap_or_default();
                ("exit", format!("{code} {verdict} {}", reasons.join("; ")))
            }
        };
        branches.push(Branch { position: &entry.position, kind, words });
    }
    branches.sort_by_key(|branch| branch.position.seq);
    branches
}

fn result_branch(result: &ToolResult) -> Branch<'_> {
    let mark = if result.is_error { "(error) " } else { "" };
    Branch { position: &result.position, kind: "tool_result", words: format!("{mark}{}", result.text) }
}
