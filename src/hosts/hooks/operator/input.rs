//! What Claude Code hands a `SubagentStop` hook, and the foreman's messages in the transcript that it names.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::base::clock::Moment;
use crate::base::text::without_lone_surrogates;
use crate::model::{Context, Error, Result};

/// The most that the input, or one line of the transcript, may hold.
pub(crate) const MAX_INPUT: u64 = 32 << 20;

#[derive(Deserialize)]
pub(crate) struct Stop {
    pub(crate) agent_type: Option<String>,
    pub(crate) agent_id: Option<String>,
    pub(crate) last_assistant_message: Option<String>,
    /// A hook has sent the subagent back since the foreman last spoke to it.
    pub(crate) stop_hook_active: Option<bool>,
    pub(crate) agent_transcript_path: Option<PathBuf>,
    pub(crate) transcript_path: Option<PathBuf>,
    /// In auto mode the report is the input of a tool.
    pub(crate) tool_input: Option<Handback>,
}

#[derive(Deserialize)]
pub(crate) struct Handback {
    #[serde(default)]
    pub(crate) message: String,
}

impl Stop {
    pub(crate) fn parse(input: &str) -> Result<Self> {
        serde_json::from_str(&without_lone_surrogates(input))
            .map_err(|error| Error::usage(format!("the input is not the JSON of a SubagentStop hook: {error}")))
    }
}

/// One message of the foreman to the operator.
pub(crate) struct Message {
    pub(crate) text: String,
    /// In microseconds since the epoch.
    pub(crate) sent: Option<i64>,
}

/// The first line's message, and any that the foreman sent later. There is at least one.
pub(crate) fn foremans_messages(transcript: &Path) -> Result<Vec<Message>> {
    let mut reader = BufReader::new(File::open(transcript).at("open", transcript)?);
    let (mut messages, mut line) = (Vec::new(), Vec::new());
    while (&mut reader).take(MAX_INPUT).read_until(b'\n', &mut line).at("read", transcript)? > 0 {
        if messages.is_empty() {
            let unread = || Error::usage(format!("the first line of {} holds no message", transcript.display()));
            messages.push(entry(&line).as_ref().and_then(message_in).ok_or_else(unread)?);
        } else if memchr::memmem::find(&line, b"\"coordinator\"").is_some() {
            let later = entry(&line).filter(|entry| entry["origin"]["kind"] == "coordinator");
            messages.extend(later.as_ref().and_then(message_in));
        }
        line.clear();
    }
    if messages.is_empty() {
        return Err(Error::usage(format!("{} is empty", transcript.display())));
    }
    Ok(messages)
}

fn entry(line: &[u8]) -> Option<Value> {
    serde_json::from_str(&without_lone_surrogates(&encoding_rs::UTF_8.decode(line).0)).ok()
}

fn message_in(entry: &Value) -> Option<Message> {
    let text = match &entry["message"]["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n"),
        content => content.as_str()?.to_owned(),
    };
    Some(Message { text, sent: entry["timestamp"].as_str().and_then(Moment::parse).map(Moment::micros) })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn any_string_that_node_writes_is_read(units in prop::collection::vec(0xd7f0..0xe010_u16, 0..8)) {
            let escaped: String = units.iter().map(|unit| format!("\\u{unit:04x}")).collect();
            let stop = Stop::parse(&format!(r#"{{"last_assistant_message": "\\ud800{escaped}"}}"#)).unwrap();
            let wanted = format!(r"\ud800{}", String::from_utf16_lossy(&units));
            prop_assert_eq!(stop.last_assistant_message, Some(wanted));
        }
    }
}
