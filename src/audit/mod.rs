//! Checking claims against the record.

mod evidence;
pub(crate) mod folder;
mod handoff;
mod quotation;
mod receipts;
pub(crate) mod report;
pub(crate) mod verify;

pub(crate) use evidence::Evidence;
use serde::Serialize;

/// One thing that was claimed, and what the record says to it.
#[derive(Debug, Serialize)]
pub(crate) struct Check {
    pub(crate) claim: String,
    /// Null if the record can neither confirm nor refute it.
    pub(crate) ok: Option<bool>,
    /// Why not.
    pub(crate) reason: Option<String>,
}

impl Check {
    fn new(claim: impl Into<String>, fault: Option<String>) -> Self {
        Self { claim: claim.into(), ok: Some(fault.is_none()), reason: fault }
    }

    fn open(claim: impl Into<String>, why: impl Into<String>) -> Self {
        Self { claim: claim.into(), ok: None, reason: Some(why.into()) }
    }

    pub(crate) fn failed(&self) -> bool {
        self.ok == Some(false)
    }
}
