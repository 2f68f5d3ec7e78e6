//! `verify`: calls, a report, a bundle or the whole folder, against the record.

use std::path::Path;

use super::Gateway;
use crate::model::{Error, Result};
use crate::share::bundle::check;
use crate::share::bundle::check::{BundleClaims, BundleVerification};
use crate::verify::{Claims, Evidence, FolderVerification, ReportVerification, Verification, call, folder, report};
use crate::work::accept::record::failures_left_out;

impl Gateway {
    /// Checks that each call's log is intact and bears out the claims.
    ///
    /// # Errors
    /// [`Error::NoSuchCall`], or [`Error::Io`] if a log cannot be read. A false claim is no error.
    pub fn verify(&self, calls: &[impl AsRef<Path>], claims: &Claims) -> Result<Vec<Verification>> {
        let store = self.store()?;
        let mut evidence = Evidence::new(&store, calls.iter());
        let check = |call| match store.open(call) {
            // A file that no longer reads as a log is a finding, and must not hide the others.
            Err(Error::NotALog { path, reason }) => Ok(call::unreadable(&path, &reason)),
            opened => call::verify(&mut evidence, &opened?, claims),
        };
        calls.iter().map(check).collect()
    }

    /// Checks each receipt and quotation in a Markdown report. Every call that it cites must also have the task and
    /// the CLI that `claims` names, and it must cite every failed call of that task.
    ///
    /// # Errors
    /// [`Error::Usage`] if the report is larger than 4 MiB, and [`Error::Io`] if a log cannot be read.
    pub fn verify_report(&self, report: &str, claims: &Claims) -> Result<ReportVerification> {
        let store = self.store()?;
        let mut verified = report::check(&store, report, claims)?;
        claims.task.iter().try_for_each(|task| failures_left_out(&store, task, &mut verified))?;
        Ok(verified)
    }

    /// Checks a bundle's files, signature, seals and hand-offs. It uses neither the log folder nor the registry.
    ///
    /// # Errors
    /// [`Error::Usage`] if there is no such file or it is past a limit, and [`Error::Io`] if it cannot be unpacked or
    /// its signer cannot be checked. A bundle that was changed is no error.
    pub fn verify_bundle(&self, file: impl AsRef<Path>, claims: &BundleClaims) -> Result<BundleVerification> {
        check::check(file.as_ref(), claims)
    }

    /// Checks every log in the folder against the ledger. `head` is a hash of the ledger, or the start of one, that
    /// was kept elsewhere and must still be in it.
    ///
    /// # Errors
    /// [`Error::Io`] if the ledger cannot be read.
    pub fn verify_folder(&self, head: Option<&str>) -> Result<FolderVerification> {
        folder::audit(&self.store()?, head)
    }
}
