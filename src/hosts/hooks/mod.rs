//! Answering a host agent's hooks.

pub(crate) mod operator;
