//! A task in the forms that are made for sharing, one file a format, and the masking that they share.

pub(crate) mod atif;
pub(crate) mod bundle;
pub(crate) mod changes;
mod clip;
mod evidence;
pub(crate) mod graph;
pub(crate) mod markdown;
pub(crate) mod mask;
pub(crate) mod mermaid;
pub(crate) mod otlp;
pub(crate) mod page;
mod preview;
mod review;
mod shown;
pub(crate) mod tree;
