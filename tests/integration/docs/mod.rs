//! The manual, followed as a reader would.

pub(crate) mod guides;
pub(crate) mod manual;
