//! Whether a step that has run passes.

use std::io;
use std::path::Path;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use serde_json::Value;

use super::Checked;
use crate::base::digest::Digest;
use crate::base::seeker::{Needle, Seeker};
use crate::base::text::excerpt;
use crate::call::{GatewayResult, Recording};
use crate::exec::signal;
use crate::model::{Error, Result, State, Verdict};
use crate::spec::chain::MAX_FILE;
use crate::spec::source::read_file;

pub(super) struct Schema {
    validator: jsonschema::Validator,
    pub(super) digest: Digest,
}

impl Schema {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let text = read_file(path, MAX_FILE)?;
        let fault =
            |why: String| Error::invalid(format!("{} is no JSON Schema that works offline: {why}", path.display()));
        let schema: Value = serde_json::from_str(&text).map_err(|error| fault(error.to_string()))?;
        let validator = jsonschema::validator_for(&schema).map_err(|error| fault(error.to_string()))?;
        Ok(Self { validator, digest: Digest::of(schema.to_string().as_bytes()) })
    }

    fn fault(&self, output: &str) -> Option<String> {
        let Some(value) = find_json(output) else {
            return Some("the output is not JSON, and holds no fenced code block that is".into());
        };
        let error = self.validator.validate(&value).err()?;
        let place =
            Some(error.instance_path().to_string()).filter(|path| !path.is_empty()).map(|path| format!(" at {path}"));
        Some(format!(
            "the output does not fit the schema{}: {}",
            place.unwrap_or_default(),
            excerpt(&error.to_string(), 300)
        ))
    }
}

/// The whole text, or else its last fenced code block that is JSON.
fn find_json(text: &str) -> Option<Value> {
    let (mut last, mut block) = (None, None::<String>);
    for event in Parser::new(text) {
        match (event, &mut block) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))), _) => block = Some(String::new()),
            (Event::Text(piece), Some(inside)) => inside.push_str(&piece),
            (Event::End(TagEnd::CodeBlock), Some(inside)) => {
                last = serde_json::from_str(inside).ok().or(last);
                block = None;
            }
            _ => {}
        }
    }
    serde_json::from_str(text.trim_start_matches('\u{feff}')).ok().or(last)
}

impl Checked<'_> {
    /// Why the step did not pass. Nothing, if it did.
    pub(super) fn gate(&self, place: usize, call: &Recording, result: &GatewayResult) -> io::Result<Vec<String>> {
        let (node, expect) = (&self.nodes[place], &self.nodes[place].step.expect);

        match (&expect.exit, result.exit_code.filter(|_| result.state == State::Completed)) {
            _ if self.feeds_a_pipe(place) && was_no_longer_read(call, result) => {}
            (Some(wanted), Some(code)) if !wanted.contains(&code) => {
                let wanted: Vec<String> = wanted.iter().map(i32::to_string).collect();
                return Ok(vec![format!("exit code {code}, where {} was expected", wanted.join(" or "))]);
            }
            (Some(_), Some(code)) if code != 0 => {}
            _ if result.verdict != Verdict::Ok => return Ok(result.reasons.clone()),
            _ => {}
        }

        let holds = |needle| Seeker::finds(needle, |out| call.write_part(node.output(), out));
        let mut reasons = Vec::new();
        for text in expect.contains.iter() {
            if !holds(Needle::Text(text.as_bytes()))? {
                reasons.push(format!("the output does not contain {text:?}"));
            }
        }
        for pattern in expect.matches.iter() {
            if !holds(Needle::Pattern(&pattern.0))? {
                reasons.push(format!("the output does not match `{}`", pattern.0));
            }
        }
        if let Some(name) = &expect.schema {
            let output = call.load(node.output()).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            reasons.extend(
                output.map_or_else(
                    |error| Some(error.to_string()),
                    |output| self.schemas[name.0.as_str()].fault(&output),
                ),
            );
        }
        Ok(reasons)
    }
}

/// Whether a stage ended only because the next one had read enough, as `yes` does before `head`.
fn was_no_longer_read(call: &Recording, result: &GatewayResult) -> bool {
    let by_signal = [Some(-signal::PIPE), Some(128 + signal::PIPE)].contains(&result.exit_code);
    // Runtimes that ignore the signal report the error, and Windows has only the error.
    let stderr = result.stderr_tail.to_lowercase().replace(' ', "");
    let by_error = result.state == State::Completed
        && (cfg!(windows) || stderr.contains("brokenpipe") || stderr.contains("epipe"));
    call.log.trailer.as_ref().is_some_and(|trailer| trailer.reader_closed) && (by_signal || by_error)
}
