//! Whether a step that has run passes.

use std::io;
use std::path::Path;

use regex::bytes::RegexBuilder;
use serde_json::Value;

use super::document;
use crate::base::digest::Digest;
use crate::base::files::FnWriter;
use crate::base::seeker::{Needle, Seeker};
use crate::base::text::excerpt;
use crate::call::{GatewayResult, Recording};
use crate::chain::Checked;
use crate::chain::check::command::Command;
use crate::exec::signal;
use crate::log::Part;
use crate::model::{Error, Result, State, Verdict};
use crate::spec::chain::MAX_FILE;
use crate::spec::source::read_file;

pub(crate) struct Schema {
    validator: jsonschema::Validator,
    pub(crate) digest: Digest,
}

impl Schema {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let text = read_file(path, MAX_FILE)?;
        let fault =
            |why: String| Error::invalid(format!("{} is no JSON Schema that works offline: {why}", path.display()));
        let schema: Value = serde_json::from_str(&text).map_err(|error| fault(error.to_string()))?;
        let validator = jsonschema::validator_for(&schema).map_err(|error| fault(error.to_string()))?;
        Ok(Self { validator, digest: Digest::of(schema.to_string().as_bytes()) })
    }

    fn fault(&self, output: &str) -> Option<String> {
        let value = match document::find(output) {
            Ok(value) => value,
            Err(why) => return Some(why),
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

impl Checked<'_> {
    /// Why a call did not pass the gate on its ending and its output. Nothing, if it did.
    pub(crate) fn gate(
        &self,
        place: usize,
        command: &Command<'_>,
        call: &Recording,
        result: &GatewayResult,
    ) -> io::Result<Vec<String>> {
        let expect = command.expect;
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

        let holds = |needle| Seeker::finds(needle, |out| call.write_part(command.output(), out));
        let mut reasons = Vec::new();
        for text in expect.contains.iter() {
            if !holds(Needle::Text(text.as_bytes()))? {
                reasons.push(format!("the output does not contain {text:?}"));
            }
        }
        for pattern in expect.matches.iter() {
            if !matches(call, command.output(), pattern)? {
                reasons.push(format!("the output does not match `{pattern}`"));
            }
        }
        if let Some(name) = &expect.schema {
            let output = call.load(command.output()).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            reasons.extend(
                output.map_or_else(|error| Some(error.to_string()), |output| self.schemas[&name.0].fault(&output)),
            );
        }
        Ok(reasons)
    }
}

/// As in Perl and Python, `$` also matches before the output's final line break.
fn matches(call: &Recording, part: Part, pattern: &str) -> io::Result<bool> {
    let regex = RegexBuilder::new(pattern).crlf(true).build().map_err(io::Error::other)?;
    if Seeker::finds(Needle::Pattern(&regex), |out| call.write_part(part, out))? {
        return Ok(true);
    }
    let without_final_break = |out: &mut dyn io::Write| {
        let mut held = Vec::new();
        call.write_part(
            part,
            &mut FnWriter(|bytes: &[u8]| {
                held.extend_from_slice(bytes);
                let sure = held.len().saturating_sub("\r\n".len());
                out.write_all(held.drain(..sure).as_slice())
            }),
        )?;
        out.write_all(held.strip_suffix(b"\r\n").or(held.strip_suffix(b"\n")).unwrap_or(&held))
    };
    Ok(pattern.contains('$') && Seeker::finds(Needle::Pattern(&regex), without_final_break)?)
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
