//! Making one call.

pub(crate) mod access;
pub(crate) mod agents;
pub(crate) mod ask;
pub(crate) mod changes;
pub(crate) mod doctor;
pub(crate) mod endings;
pub(crate) mod following;
pub(crate) mod journals;
pub(crate) mod json_errors;
pub(crate) mod library;
pub(crate) mod missing_recipes;
pub(crate) mod pipes;
#[cfg(unix)]
pub(crate) mod policy;
pub(crate) mod registry;
pub(crate) mod running;
pub(crate) mod streams;
pub(crate) mod supervision;
#[cfg(unix)]
pub(crate) mod terminal;
pub(crate) mod verdicts;
#[cfg(windows)]
pub(crate) mod windows;
