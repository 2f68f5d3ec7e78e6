//! The real agent CLIs, against the scripted model. Each test is opt-in.

pub(crate) mod chains;
pub(crate) mod clis;
pub(crate) mod mcp;
pub(crate) mod operators;
pub(crate) mod orders;
