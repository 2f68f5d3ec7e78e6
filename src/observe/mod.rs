//! From a recipe and a CLI's stdout to events, an answer and a verdict. No I/O happens here.

mod events;
mod findings;
mod json;
mod lines;
mod observer;
mod rule_index;
mod rules;
mod verdict;

pub(crate) use events::{Emit, EventWriter, NoEvents};
pub use events::{Event, EventKind};
pub(crate) use findings::{Answer, Findings};
pub(crate) use json::Unescaper;
pub(crate) use observer::Observer;
pub(crate) use verdict::judge;

/// The longest line, and the longest answer, that events and results hold as text.
/// Past it they give a byte range of stdout instead, which keeps memory flat.
pub(crate) const INLINE_LIMIT: usize = 4 << 20;
