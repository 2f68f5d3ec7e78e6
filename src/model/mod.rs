//! The words that every layer and the library's users share: states, verdicts, usage and errors.

pub(crate) mod error;
pub(crate) mod outcome;
pub(crate) mod stream;
