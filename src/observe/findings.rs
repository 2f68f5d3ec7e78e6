//! What a stream has shown so far.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};

use super::Answer;
use super::meter::Meter;
use crate::model::{Failure, Usage};
use crate::spec::recipe::BadVerdict;

/// Past this many, open tools and tasks are no longer told apart.
const MAX_OPEN: usize = 10_000;
/// How many of the latest reasons and warnings are kept, and how much of each.
const MAX_REMARKS: usize = 5;
const REMARK_BYTES: usize = 2000;

/// The last few distinct things that a CLI said about a fault.
#[derive(Clone, Debug, Default)]
pub(crate) struct Remarks(pub(crate) VecDeque<String>);

impl Remarks {
    pub(super) fn add(&mut self, words: &str) {
        let words = words.trim();
        let words = &words[..words.floor_char_boundary(REMARK_BYTES)];
        if !words.is_empty() && !self.0.iter().any(|known| known == words) {
            if self.0.len() == MAX_REMARKS {
                self.0.pop_front();
            }
            self.0.push_back(words.to_owned());
        }
    }
}

/// The ids of work that has begun and not ended.
#[derive(Clone, Debug, Default)]
pub(super) struct Open {
    /// Hashes, so that an enormous id costs nothing to keep.
    ids: HashSet<u64>,
    overflowed: bool,
}

impl Open {
    fn key(&self, id: &str) -> u64 {
        std::hash::BuildHasher::hash_one(self.ids.hasher(), id)
    }

    /// Whether this is news.
    pub(super) fn begin(&mut self, id: &str) -> bool {
        self.overflowed |= self.ids.len() == MAX_OPEN;
        self.ids.len() == MAX_OPEN || self.ids.insert(self.key(id))
    }

    pub(super) fn end(&mut self, id: &str) {
        self.ids.remove(&self.key(id));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.ids.is_empty() && !self.overflowed
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Findings {
    pub(crate) answer: Answer,
    pub(crate) session_id: Option<String>,
    pub(crate) model: Option<String>,
    pub(super) meter: Meter,
    /// Whether the call continues a session whose totals the CLI reports.
    pub(crate) continues: bool,
    /// The figures that cover the whole session, if the recipe names any.
    pub(crate) session_totals: Option<Usage>,
    /// Lines that no rule knew.
    pub(crate) notes: u64,
    /// With those of subagents.
    pub(crate) tool_calls: usize,
    /// The tool that was called last, until it ends.
    pub(crate) tool: Option<String>,
    pub(crate) warnings: Remarks,
    /// What the stream says of the call, if it says that the call went wrong.
    pub(super) verdict: Option<BadVerdict>,
    pub(super) reasons: Remarks,
    /// Errors that may have been overcome.
    pub(super) hints: Remarks,
    /// The class that came with the verdict.
    pub(super) failure: Option<Failure>,
    /// The classes that a text rule, and a line's rule, gave in case the call went wrong.
    pub(super) failure_by_words: Option<Failure>,
    pub(super) likely_failure: Option<Failure>,
    /// What `ok` needs and the stream lacks.
    pub(super) gap: Option<String>,
    /// The stream lacks the closing line that the recipe expects.
    pub(crate) is_unclosed: bool,
    /// The figures leave something out, such as a subagent.
    pub(crate) is_partial: bool,
    /// Whether the recipe says anything of the CLI.
    pub(super) has_recipe: bool,
    pub(super) stderr_tail: String,
    /// All of stdout, while it is within the limit.
    pub(crate) stdout: Option<Vec<u8>>,
    pub(crate) stdout_len: u64,
}

impl Findings {
    pub(crate) fn usage(&self) -> Usage {
        self.usage_since(None)
    }

    /// The usage, less what the session had reported before this call.
    pub(crate) fn usage_since(&self, before: Option<Usage>) -> Usage {
        self.meter.usage(before.or(self.continues.then(Usage::default)))
    }

    /// What the CLI said about a fault.
    pub(super) fn own_words(&self) -> &Remarks {
        if self.reasons.0.is_empty() { &self.hints } else { &self.reasons }
    }

    /// The answer, if there is one within the limit.
    pub(crate) fn answer_text(&self) -> Option<Cow<'_, str>> {
        match &self.answer {
            Answer::None => None,
            Answer::Said { text, .. } => text.as_deref().map(Cow::from),
            Answer::Stdout { from } => Some(String::from_utf8_lossy(self.stdout.as_ref()?.get(*from as usize..)?)),
        }
    }

    /// The payload of the `answer` event.
    pub(crate) fn answer_payload(&self) -> serde_json::Value {
        let (text, span) = match &self.answer {
            Answer::None => (self.stdout.as_deref().map(String::from_utf8_lossy), 0..self.stdout_len),
            Answer::Stdout { from } => (self.answer_text(), *from..self.stdout_len),
            Answer::Said { parts, .. } => {
                let start = parts.first().map_or(0, |first| first.span.start);
                (self.answer_text(), start..parts.last().map_or(start, |last| last.span.end))
            }
        };
        let found = !matches!(self.answer, Answer::None);
        let mut payload = serde_json::json!({ "found": found, "span": [span.start, span.end] });
        if let Some(text) = text {
            payload["text"] = text.into();
        }
        payload
    }

    pub(super) fn condemn(&mut self, verdict: BadVerdict, failure: Option<Failure>) {
        // The class follows the verdict: a milder one does not take the place of a failure's.
        if verdict == BadVerdict::Failed || self.verdict != Some(BadVerdict::Failed) {
            self.failure = failure.or(self.failure);
        }
        if self.verdict != Some(BadVerdict::Failed) {
            self.verdict = Some(verdict);
        }
    }
}
