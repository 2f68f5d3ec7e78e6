//! Telling what an agent said from the prompt that its CLI repeats.

use std::io::{self, Write};

use crate::call::Recording;
use crate::model::{Format, Stream};
use crate::observe::{Answer, EventKind};

pub(crate) const ONLY_THE_PROMPT: &str = "this is only in the prompt, which the CLI repeated";

/// Writes all that an agent was given, and nothing for a call of another program.
pub(crate) fn write_prompt(call: &Recording, out: &mut dyn Write) -> io::Result<()> {
    let header = &call.log.header;
    match &header.prompt {
        Some(prompt) => writeln!(out, "{prompt}")?,
        None if call.format() == Format::Jsonl => writeln!(out, "{}", header.asked_text().join("\n"))?,
        None => return Ok(()),
    }
    call.copy(Stream::Stdin, out).map(drop)
}

/// Writes what the agent and its tools said. Plain text does not show who spoke, so there it is all of stdout.
pub(crate) fn write_own_words(call: &Recording, out: &mut dyn Write) -> io::Result<()> {
    if call.format() != Format::Jsonl {
        return call.copy(Stream::Stdout, out).map(drop);
    }
    if matches!(call.findings()?.answer, Answer::Said { .. }) {
        call.print_answer(out)?;
    }
    call.each_event(|event| match event.kind {
        EventKind::Text if event.payload.get("delta") == Some(&true.into()) => write!(out, "{}", event.gist()),
        EventKind::Text | EventKind::ToolResult | EventKind::Error => writeln!(out, "\n{}", event.gist()),
        _ => Ok(()),
    })
}
