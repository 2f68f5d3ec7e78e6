//! Claims against the record.

pub(crate) mod calls;
pub(crate) mod report_claims;
pub(crate) mod reports;
