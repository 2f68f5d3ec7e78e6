//! Answering a host agent's hooks.

pub(crate) mod consent;
pub(crate) mod conversation;
pub(crate) mod host;
pub(crate) mod operator;
