//! What a stream has shown so far.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};
use std::ops::Range;

use super::INLINE_LIMIT;
use crate::model::Usage;
use crate::spec::recipe::BadVerdict;

/// Past this many, open tools and tasks are no longer told apart.
const MAX_OPEN: usize = 10_000;
/// How many of the latest reasons and warnings are kept, and how much of each.
const MAX_REMARKS: usize = 5;
const REMARK_BYTES: usize = 2000;

#[derive(Clone, Debug, Default)]
pub(crate) enum Answer {
    /// The stream was understood and holds no answer.
    #[default]
    None,
    /// Stdout from this offset on is the answer.
    Stdout { from: u64 },
    /// The answer is made of JSON strings within `span`. Past the limit, `text` is not kept.
    Said { span: Range<u64>, text: Option<String> },
}

impl Answer {
    /// Sets the answer, or with a separator adds to it. `piece` is `None` if it was too long.
    pub(super) fn take(&mut self, separator: Option<&str>, literal: Range<u64>, piece: Option<Cow<'_, str>>) {
        match (&mut *self, separator) {
            (Self::Said { span, text }, Some(separator)) => {
                span.end = literal.end;
                let joined = text.take().zip(piece).map(|(text, piece)| text + separator + &piece);
                *text = joined.filter(|text| text.len() <= INLINE_LIMIT);
            }
            _ => *self = Self::Said { span: literal, text: piece.map(Cow::into_owned) },
        }
    }
}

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
    /// As [`Usage::figures`].
    pub(super) figures: [Option<f64>; 4],
    /// The figures that cover the whole session, if the recipe names any.
    pub(crate) session_totals: Option<Usage>,
    /// Lines that no rule knew.
    pub(crate) notes: u64,
    /// The tool that was called last, until it ends.
    pub(crate) tool: Option<String>,
    pub(crate) warnings: Remarks,
    /// What the stream says of the call, if it says that the call went wrong.
    pub(super) verdict: Option<BadVerdict>,
    pub(super) reasons: Remarks,
    /// Errors that may have been overcome.
    pub(super) hints: Remarks,
    /// Whether the recipe has a closing line that has not come.
    pub(super) unclosed: bool,
    /// Whether an answer was due and there is none.
    pub(super) unanswered: bool,
    /// All of stdout, while it is within the limit.
    pub(crate) stdout: Option<Vec<u8>>,
    pub(crate) stdout_len: u64,
}

impl Findings {
    pub(crate) fn usage(&self) -> Usage {
        Usage::from_figures(self.figures)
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
            Answer::Said { span, .. } => (self.answer_text(), span.clone()),
        };
        let found = !matches!(self.answer, Answer::None);
        let mut payload = serde_json::json!({ "found": found, "span": [span.start, span.end] });
        if let Some(text) = text {
            payload["text"] = text.into();
        }
        payload
    }

    pub(super) fn condemn(&mut self, verdict: BadVerdict) {
        if self.verdict != Some(BadVerdict::Failed) {
            self.verdict = Some(verdict);
        }
    }
}
