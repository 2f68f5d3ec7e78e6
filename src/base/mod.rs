//! Small helpers that know nothing of calls or logs. Nothing here imports from the rest of the crate.

pub(crate) mod clock;
pub(crate) mod digest;
pub(crate) mod files;
pub(crate) mod locks;
pub(crate) mod offload;
pub(crate) mod parallel;
pub(crate) mod seeker;
pub(crate) mod temporary;
pub(crate) mod text;
pub(crate) mod units;
