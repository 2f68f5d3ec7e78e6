//! A call as a conversation: turns, and tool calls with their results. The exports are drawn from it.

use std::io;

use serde::Serialize;
use serde_json::Value;

use super::Recording;
use super::turns::TurnBuilder;
use crate::model::Verdict;

/// One round of a conversation.
///
/// An agent's turn is what its model said, the tools that it called, and all that happened until
/// they had ended, its subagents' work included. A turn that grows past 1,000 entries or about
/// 8 MiB goes on as another.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Turn {
    /// Whose turn it is.
    pub speaker: Speaker,
    /// In the order they began. There is at least one.
    pub entries: Vec<TurnEntry>,
}

/// Whose [`Turn`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Speaker {
    /// Whoever made the call. This turn holds the question.
    Caller,
    /// The CLI that was called.
    Agent,
    /// The gateway, which closes the call with its answer and its exit.
    Gateway,
}

/// One thing that happened in a [`Turn`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct TurnEntry {
    /// When it happened, and in which subagent.
    pub position: Position,
    /// What happened.
    pub content: EntryContent,
}

/// When something happened in a call, and in which subagent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Position {
    /// The `seq` of the event that it came from.
    pub seq: u64,
    /// When its line arrived, in RFC 3339.
    pub time: String,
    /// The id of the tool call that started its subagent.
    pub parent: Option<String>,
    /// 0 in the main conversation, 1 in a subagent, 2 in that one's subagent, and so on.
    pub depth: usize,
}

/// What a [`TurnEntry`] holds. A text that was too long for an event is empty; the log has all of it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum EntryContent {
    /// What was asked.
    #[non_exhaustive]
    Question {
        /// The prompt, or else the command line as it was asked for.
        text: String,
    },
    /// Something the model said.
    #[non_exhaustive]
    Text {
        /// Its words.
        text: String,
    },
    /// Something the model thought.
    #[non_exhaustive]
    Reasoning {
        /// Its words.
        text: String,
    },
    /// A tool was called.
    ToolCall(Box<ToolCall>),
    /// A result whose call is not in this turn: the turn was full, or the stream never showed the call.
    ToolResult(Box<ToolResult>),
    /// The CLI's closing line.
    #[non_exhaustive]
    Result {
        /// The CLI's own word for how it ended, if it gave one.
        subtype: String,
        /// What it said about that, if anything.
        message: String,
        /// Whether it reports a failure.
        is_error: bool,
    },
    /// The CLI reported an error, which it may have overcome.
    #[non_exhaustive]
    Error {
        /// The CLI's words.
        message: String,
    },
    /// The CLI's own bookkeeping.
    #[non_exhaustive]
    System {
        /// What the line is about, or else the line itself.
        text: String,
    },
    /// A line that no rule knows.
    #[non_exhaustive]
    Note {
        /// The line.
        text: String,
    },
    /// The final answer.
    #[non_exhaustive]
    Answer {
        /// Null if the stream holds no answer.
        text: Option<String>,
    },
    /// How the call ended.
    #[non_exhaustive]
    Exit {
        /// As in the call's result.
        exit_code: Option<i32>,
        /// What the exit code and the stream say together.
        verdict: Verdict,
        /// Why the verdict is not `ok`.
        reasons: Vec<String>,
    },
}

/// A tool call, with its result.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct ToolCall {
    /// The CLI's id for it. Empty if it gave none.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// Its arguments, as the CLI gave them.
    pub input: Value,
    /// Its first argument, which is usually its command or its file.
    pub subject: String,
    /// Null if it did not end within this turn.
    pub result: Option<ToolResult>,
}

/// What a tool gave back.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct ToolResult {
    /// The id of its [`ToolCall`].
    pub id: String,
    /// When the tool ended.
    pub position: Position,
    /// Its output, as text.
    pub text: String,
    /// Whether the tool failed.
    pub is_error: bool,
}

impl Recording {
    /// Gives the transcript turn after turn, in flat memory.
    ///
    /// # Errors
    /// If the log cannot be read, or `visit` fails.
    pub(crate) fn each_turn(&self, mut visit: impl FnMut(Turn) -> io::Result<()>) -> io::Result<()> {
        let mut builder = TurnBuilder::new(self.question());
        self.each_event(|event| builder.add(event)?.map_or(Ok(()), &mut visit))?;
        builder.take_turn().map_or(Ok(()), visit)
    }
}
