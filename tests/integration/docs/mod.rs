//! The manual, followed as a reader would.

pub(crate) mod guides;
mod layout;
pub(crate) mod manual;
