//! Small things that every layer uses. Nothing here imports from the rest of the crate.

pub(crate) mod clock;
pub(crate) mod digest;
pub(crate) mod error;
pub(crate) mod files;
pub(crate) mod offload;
pub(crate) mod outcome;
pub(crate) mod seeker;
pub(crate) mod stream;
pub(crate) mod text;
pub(crate) mod units;
