//! From a recipe and a CLI's stdout to events, an answer and a verdict. No I/O happens here.

mod answer;
mod events;
mod failure;
mod findings;
mod json;
mod lines;
mod meter;
mod observer;
mod reading;
mod rule_index;
mod rules;
mod text;
mod verdict;

pub(crate) use answer::{Answer, AnswerPart};
pub(crate) use events::{Emit, EventWriter, NoEvents};
pub use events::{Event, EventKind};
pub(crate) use findings::Findings;
pub(crate) use json::Unescaper;
pub(crate) use observer::{Asides, Asked, Observer};
pub(crate) use text::TEXT_WINDOW;
pub(crate) use verdict::{Exit, Judgement, judge};

/// The longest line, and the longest answer, that events and results hold as text.
/// Past it they give a byte range of stdout instead, which keeps memory flat.
pub(crate) const INLINE_LIMIT: usize = 4 << 20;
