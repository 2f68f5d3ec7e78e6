//! Putting an answer together from the pieces that a stream gives.

use std::ops::Range;

use super::INLINE_LIMIT;
use crate::spec::recipe::Rule;

pub(super) const MAX_PARTS: usize = 10_000;

#[derive(Clone, Debug, Default)]
pub(crate) enum Answer {
    /// The stream was understood and holds no answer.
    #[default]
    None,
    /// Stdout from this offset on is the answer.
    Stdout { from: u64 },
    /// The answer is made of JSON values within `parts`. Past the limit, `text` is not kept.
    Said { parts: Vec<AnswerPart>, text: Option<String> },
}

/// A stretch of stdout, all of whose pieces belong to the answer.
#[derive(Clone, Debug)]
pub(crate) struct AnswerPart {
    /// What stands between this part and the one before.
    pub(crate) lead: String,
    pub(crate) span: Range<u64>,
}

/// Some parts and their text, which is `None` once it is too long to keep.
#[derive(Default)]
struct Passage {
    parts: Vec<AnswerPart>,
    text: Option<String>,
    /// What goes before the part that follows.
    separator: String,
}

impl Passage {
    fn add_text(&mut self, separator: &str, more: Option<&str>) {
        let joined = self.text.take().zip(more).map(|(text, more)| text + separator + more);
        self.text = joined.filter(|text| text.len() <= INLINE_LIMIT);
    }

    fn append(&mut self, mut next: Self) {
        let Some(first) = next.parts.first_mut() else { return };
        if self.parts.is_empty() {
            *self = next;
            return;
        }
        first.lead = std::mem::replace(&mut self.separator, next.separator);
        self.add_text(&first.lead, next.text.as_deref());
        self.parts.append(&mut next.parts);
    }
}

/// The answer while the stream lasts.
#[derive(Default)]
pub(super) struct Draft {
    /// The parts that closing lines have ended.
    settled: Passage,
    /// The parts that were cut short and are being continued.
    carried: Passage,
    current: Passage,
    /// Whether a tool was called after the last piece.
    pub(super) precedes_a_tool: bool,
    /// What had been said when that tool was called.
    preamble: Option<String>,
    pub(super) too_many_parts: bool,
}

impl Draft {
    /// Sets the answer or adds to it, and says whether the piece was used. `piece` is `None` if it was too long.
    pub(super) fn take(&mut self, rule: &Rule, literal: Range<u64>, piece: Option<&str>) -> bool {
        let blank = piece.is_some_and(|piece| piece.trim().is_empty());
        let repeats = rule.closes && piece.is_some() && piece.map(str::trim) == self.preamble.as_deref();
        self.precedes_a_tool &= blank || repeats;
        match (self.current.parts.last_mut(), &rule.join) {
            (Some(part), Some(separator)) => {
                part.span.end = literal.end;
                self.current.add_text(separator, piece);
            }
            (Some(_), None) if blank => return false,
            (None, None) if blank && !(self.settled.parts.is_empty() && self.carried.parts.is_empty()) => return false,
            // The part that was cut short was never continued, and the closing line says it again.
            (None, None) if rule.closes && piece.is_some() && piece == self.carried.text.as_deref() => return false,
            _ => {
                self.current.parts = vec![AnswerPart { lead: String::new(), span: literal }];
                self.current.text = piece.map(str::to_owned);
            }
        }
        true
    }

    pub(super) fn tool_called(&mut self) {
        if !self.precedes_a_tool {
            self.preamble = self.current.text.as_deref().map(|text| text.trim().to_owned());
        }
        self.precedes_a_tool = true;
        self.carried = Passage::default();
    }

    pub(super) fn clear(&mut self) {
        (self.carried, self.current) = Default::default();
    }

    pub(super) fn end_part(&mut self, separator: &str, for_good: bool) {
        if self.settled.parts.len() + self.carried.parts.len() + self.current.parts.len() > MAX_PARTS {
            self.too_many_parts = true;
            return;
        }
        self.carried.append(std::mem::take(&mut self.current));
        separator.clone_into(&mut self.carried.separator);
        if for_good {
            self.settled.append(std::mem::take(&mut self.carried));
        }
    }

    pub(super) fn finish(mut self) -> Answer {
        self.settled.append(self.carried);
        self.settled.append(self.current);
        match self.settled {
            Passage { parts, .. } if parts.is_empty() => Answer::None,
            Passage { parts, text, .. } => Answer::Said { parts, text },
        }
    }
}
