//! Checking claims against the record.

pub(crate) mod call;
mod evidence;
pub(crate) mod folder;
pub(crate) mod handoff;
pub(crate) mod report;

pub use call::{Claims, Subject, Verification, VerificationStatus};
pub(crate) use evidence::Evidence;
pub use folder::{FolderFinding, FolderVerification};
pub use report::{ReportCall, ReportClaim, ReportVerification};
use serde::Serialize;

/// One thing that was claimed, and what the record says to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Check {
    /// What was claimed.
    pub claim: String,
    /// Whether it holds. Null if the record can neither confirm nor refute it.
    pub ok: Option<bool>,
    /// Why it does not, or cannot be known.
    pub reason: Option<String>,
}

impl Check {
    pub(crate) fn new(claim: impl Into<String>, fault: Option<String>) -> Self {
        Self { claim: claim.into(), ok: Some(fault.is_none()), reason: fault }
    }

    pub(crate) fn open(claim: impl Into<String>, why: impl Into<String>) -> Self {
        Self { claim: claim.into(), ok: None, reason: Some(why.into()) }
    }

    /// Whether the record refutes the claim.
    pub fn failed(&self) -> bool {
        self.ok == Some(false)
    }
}
