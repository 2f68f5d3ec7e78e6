//! A call's events as lines for a person who watches it.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::fit::wrap;
use crate::base::clock::Moment;
use crate::base::digest::{Digest, Hasher};
use crate::base::text::{excerpt, printable, without_colours};
use crate::observe::{Event, EventKind};

/// A line of stderr that grows past this is shown without waiting for its end.
const LONGEST_LINE: usize = 8 << 10;
const NARROWEST_TEXT: usize = 20;

pub(crate) struct EventLines<W> {
    out: W,
    width: usize,
    started: Moment,
    /// What the model is saying, while more of it may come.
    speech: Option<Speech>,
    /// Of what it said last, so that the answer is not shown twice.
    said: Hasher,
    stderr: Vec<u8>,
}

struct Speech {
    kind: EventKind,
    lead: String,
    unshown: String,
}

impl<W: Write> EventLines<W> {
    pub(crate) fn new(out: W, width: usize, started: Moment) -> Self {
        Self { out, width, started, speech: None, said: Hasher::default(), stderr: Vec::new() }
    }

    pub(crate) fn event(&mut self, event: &Event) -> io::Result<()> {
        let gist = event.gist();
        let (label, words) = match event.kind {
            EventKind::System => return Ok(()),
            EventKind::Result if !event.is_error() => return self.end_speech(),
            EventKind::Text | EventKind::Reasoning => return self.speak(event, &gist),
            EventKind::Answer => return self.answer(event, &gist),
            EventKind::Exit => return self.exit(event),
            EventKind::Error | EventKind::Result => return self.whole(event, "error", &gist),
            EventKind::Question if event.payload.contains_key("prompt") => ("asked", event.words("prompt")),
            EventKind::Question => ("asked", strings(event, "argv").join(" ")),
            EventKind::ToolCall => ("tool", format!("{}: {gist}", event.words("name"))),
            EventKind::ToolResult => (if event.is_error() { "failed" } else { "gave" }, gist),
            EventKind::Note => ("note", gist),
        };
        self.end_speech()?;
        let lead = self.lead(event, label);
        let line = format!("{lead}{}", excerpt(&words, self.room(&lead)));
        writeln!(self.out, "{}", line.trim_end())
    }

    pub(crate) fn stderr(&mut self, chunk: &[u8]) -> io::Result<()> {
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            self.stderr.extend(piece);
            if piece.ends_with(b"\n") || self.stderr.len() > LONGEST_LINE {
                self.end_stderr()?;
            }
        }
        Ok(())
    }

    fn end_stderr(&mut self) -> io::Result<()> {
        let line = String::from_utf8_lossy(&std::mem::take(&mut self.stderr)).into_owned();
        self.write_wrapped(&mut format!("{:7} stderr ", ""), &line)
    }

    pub(crate) fn finish(&mut self) -> io::Result<()> {
        self.end_speech().and_then(|()| self.end_stderr())
    }

    /// Some CLIs send their words in pieces, which are joined into lines.
    fn speak(&mut self, event: &Event, words: &str) -> io::Result<()> {
        let is_piece = event.payload.get("delta") == Some(&true.into());
        if !is_piece || self.speech.as_ref().is_none_or(|speech| speech.kind != event.kind) {
            self.end_speech()?;
            if event.kind == EventKind::Text {
                self.said = Hasher::default();
            }
            let lead = self.lead(event, if event.kind == EventKind::Text { "says" } else { "thinks" });
            self.speech = Some(Speech { kind: event.kind, lead, unshown: String::new() });
        }
        if event.kind == EventKind::Text {
            self.said.update(words.as_bytes());
        }
        let Some(mut speech) = self.speech.take() else { return Ok(()) };
        speech.unshown += words;
        let ready = match speech.unshown.rfind('\n') {
            _ if !is_piece || speech.unshown.len() > LONGEST_LINE => speech.unshown.len(),
            newline => newline.map_or(0, |at| at + 1),
        };
        self.write_wrapped(&mut speech.lead, speech.unshown.drain(..ready).as_str())?;
        self.speech = is_piece.then_some(speech);
        Ok(())
    }

    fn end_speech(&mut self) -> io::Result<()> {
        self.speech.take().map_or(Ok(()), |mut speech| self.write_wrapped(&mut speech.lead, &speech.unshown))
    }

    fn answer(&mut self, event: &Event, text: &str) -> io::Result<()> {
        let is_found = event.payload.get("found") == Some(&true.into());
        let is_news = is_found && std::mem::take(&mut self.said).finish() != Digest::of(text.as_bytes());
        self.whole(event, "answer", if is_news { text } else { "" })
    }

    fn exit(&mut self, event: &Event) -> io::Result<()> {
        self.finish()?;
        let code = event.words("exit_code");
        let ending = if code.is_empty() { event.words("state") } else { format!("exit code {code}") };
        let reasons = strings(event, "reasons").into_iter().filter(|reason| *reason != ending);
        let reasons: String = reasons.map(|reason| format!("\n{reason}")).collect();
        self.whole(event, "ended", &format!("{} ({ending}){reasons}", event.words("verdict")))
    }

    fn whole(&mut self, event: &Event, label: &str, text: &str) -> io::Result<()> {
        self.end_speech()?;
        self.write_wrapped(&mut self.lead(event, label), text)
    }

    /// The time into the call, the label, and a bar if a subagent speaks.
    fn lead(&self, event: &Event, label: &str) -> String {
        let seconds = Moment::parse(&event.ts).map_or(0, |at| (at.micros() - self.started.micros()).max(0) / 1_000_000);
        // A lost call has no duration.
        let is_timed = event.kind != EventKind::Exit || !event.words("duration_ms").is_empty();
        let time = if is_timed { format!("{}:{:02}", seconds / 60, seconds % 60) } else { String::new() };
        format!("{time:>7} {label:<6} {}", if event.payload.contains_key("parent") { "│ " } else { "" })
    }

    fn room(&self, lead: &str) -> usize {
        self.width.saturating_sub(lead.width()).max(NARROWEST_TEXT)
    }

    /// `lead` goes before the first line, and is left blank for the later ones.
    fn write_wrapped(&mut self, lead: &mut String, text: &str) -> io::Result<()> {
        for paragraph in without_colours(text).lines() {
            for line in wrap(&printable(&paragraph.replace('\t', "    ")), self.room(lead)) {
                writeln!(self.out, "{lead}{line}")?;
                *lead = " ".repeat(lead.width());
            }
        }
        Ok(())
    }
}

fn strings<'a>(event: &'a Event, field: &str) -> Vec<&'a str> {
    let items = event.payload.get(field).and_then(|list| list.as_array());
    items.into_iter().flatten().filter_map(|item| item.as_str()).collect()
}
