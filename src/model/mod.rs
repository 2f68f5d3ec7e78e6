//! The words that every layer and the library's users share: states, verdicts, usage and errors.

mod changes;
mod error;
mod failure;
mod format;
mod spend;
mod state;
mod stream;
mod trial;
mod usage;
mod verdict;

pub use changes::{ChangeStatus, ChangedFile, Changes};
pub(crate) use error::Context;
pub use error::{Error, Result, Setting, Span};
pub use failure::Failure;
pub(crate) use format::Format;
pub use spend::Spend;
pub use state::State;
pub use stream::Stream;
pub use trial::Trial;
pub use usage::Usage;
pub use verdict::Verdict;
