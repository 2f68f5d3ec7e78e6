//! One call's part of the page.

use std::collections::HashMap;
use std::io;

use super::Page;
use crate::base::text::{count, excerpt};
use crate::base::units::show_ms;
use crate::call::Recording;
use crate::log::Part;
use crate::model::Stream;
use crate::observe::{Event, EventKind};
use crate::store::task::Atom;

/// How much the page shows of a stream or an answer, of a tool's input or result, and how many tools.
const TEXT: usize = 64 << 10;
const TOOL_TEXT: usize = 4 << 10;
const TOOLS: usize = 200;

#[derive(Default)]
struct Tool {
    name: String,
    gist: String,
    input: String,
    /// Whether it failed, and what it gave. `None` if it never ended.
    result: Option<(bool, String)>,
    in_subagent: bool,
}

impl Page {
    pub(super) fn atom(
        &mut self,
        number: usize,
        atom: &Atom,
        call: &Recording,
        damage: Option<String>,
    ) -> io::Result<()> {
        let result = &atom.result;
        self.redactor.learn(call)?;
        let (name, verdict) = (self.safe(&atom.name()), result.verdict);
        self.add(format!("<section id=\"call-{number}\" class=\"{verdict}\">"));
        self.add(format!(
            "<h2><span class=\"number\">{number}</span> {name} <span class=\"badge\">{verdict}</span></h2>"
        ));
        for remark in result.reasons.iter().chain(&result.warnings) {
            let remark = self.safe(remark);
            self.add(format!("<p class=\"remark\">{remark}</p>"));
        }

        let question = self.block(TEXT, |out| out.write_all(atom.question.as_bytes()))?;
        self.add(format!("<h3>Question</h3>{question}"));
        let observed = call.log.header.observe.is_some();
        if observed {
            self.tools(call)?;
        }
        let (title, part) = if observed { ("Answer", Part::Answer) } else { ("Output", Part::Stdout) };
        let main = self.block(TEXT, |out| call.write_part(part, out))?;
        self.add(format!("<h3>{title}</h3>{}", if main.is_empty() { "<p class=\"notice\">None.</p>" } else { &main }));
        for stream in Stream::ALL.into_iter().filter(|stream| observed || *stream != Stream::Stdout) {
            let block = self.block(TEXT, |out| call.copy(stream, out).map(drop))?;
            if !block.is_empty() {
                self.add(format!("<details><summary>{}</summary>{block}</details>", stream));
            }
        }

        let seal = [result.seal.clone(), Some(damage.unwrap_or_else(|| "intact when this page was made".into()))];
        let facts = [
            (
                "ended",
                Some(
                    result
                        .exit_code
                        .map_or(result.state.to_string(), |code| format!("{}, exit code {code}", result.state)),
                ),
            ),
            ("started", Some(result.timestamp.clone())),
            ("took", result.duration_ms.map(show_ms)),
            ("usage", result.usage.map(|usage| usage.to_string())),
            ("model", result.model.clone()),
            ("program", result.program.clone()),
            ("folder", result.cwd.clone()),
            ("git HEAD", result.git_head.clone()),
            ("id", Some(result.id.clone())),
            ("seal", Some(seal.into_iter().flatten().collect::<Vec<_>>().join(" · "))),
        ];
        let fact = |(name, value): (&str, Option<String>)| {
            Some(format!("<dt>{name}</dt><dd>{}</dd>", self.safe(&value.filter(|value| !value.is_empty())?)))
        };
        let facts: String = facts.into_iter().filter_map(fact).collect();
        self.add(format!("<dl>{facts}</dl></section>"));
        Ok(())
    }

    fn tools(&mut self, call: &Recording) -> io::Result<()> {
        let (mut tools, mut places, mut total) = (Vec::<Tool>::new(), HashMap::new(), 0);
        call.each_event(|event: Event| {
            total += usize::from(event.kind == EventKind::ToolCall);
            match (event.kind, event.words("id")) {
                (EventKind::ToolCall, id) if tools.len() < TOOLS => {
                    places.insert(id, tools.len());
                    let input = event.words("input");
                    tools.push(Tool {
                        name: self.safe(&event.words("name")),
                        gist: super::escape(&excerpt(&self.redactor.text(&event.gist()), 100)),
                        input: self.block(TOOL_TEXT, |out| out.write_all(input.as_bytes()))?,
                        result: None,
                        in_subagent: event.payload.contains_key("parent"),
                    });
                }
                (EventKind::ToolResult, id) => {
                    if let Some(place) = places.remove(&id) {
                        let content = self.block(TOOL_TEXT, |out| out.write_all(event.gist().as_bytes()))?;
                        tools[place].result = Some((event.is_error(), content));
                    }
                }
                _ => {}
            }
            Ok(())
        })?;
        if total > 0 {
            self.add(format!("<h3>{}</h3>", count(total, "tool call")));
        }
        for Tool { name, gist, input, result, in_subagent } in &tools {
            let (class, word, content) = match result {
                Some((false, content)) => ("ok", "ok", content.as_str()),
                Some((true, content)) => ("failed", "error", content.as_str()),
                None => ("incomplete", "no result", ""),
            };
            let nested = if *in_subagent { " nested" } else { "" };
            self.add(format!(
                "<details class=\"tool {class}{nested}\"><summary><b>{name}</b> <code>{gist}</code> <span class=\"badge\">{word}</span></summary>{input}{content}</details>"
            ));
        }
        if total > tools.len() {
            self.add(format!(
                "<p class=\"notice\">{} more are cut here; the log has all of them.</p>",
                total - tools.len()
            ));
        }
        Ok(())
    }
}
