//! The file types that users write, and the source of their schemas in `schema/`.

pub(crate) mod chain;
pub(crate) mod cli;
pub(crate) mod config;
pub(crate) mod project;
pub(crate) mod recipe;
pub(crate) mod recipe_journal;
pub(crate) mod recipe_text;
pub(crate) mod runner;
pub(crate) mod source;
pub(crate) mod values;
