//! Ordering work, and judging it by evidence.

pub(crate) mod accept;
pub(crate) mod acceptance;
pub(crate) mod checks;
pub(crate) mod order;
