//! Exports and bundles.

pub(crate) mod bundles;
pub(crate) mod diffs;
pub(crate) mod exports;
pub(crate) mod net_change;
pub(crate) mod page;
