//! A task in the forms that are made for sharing, one file a format, and the masking that they share.

pub(crate) mod mask;
pub(crate) mod page;
