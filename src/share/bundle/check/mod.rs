//! A bundle, held against its own list, its signature and its logs' seals.

mod logs;
mod patch;

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::signature::Finding;
use super::{Contents, SUMS, Unpacked, signature};
use crate::base::digest::Digest;
use crate::base::files::expand_home;
use crate::base::text::count;
use crate::call::Recording;
use crate::log::record_kind;
use crate::model::{Error, Result, Verdict};
use crate::spec::source::read_file;
use crate::task::reports::last_of_each;
use crate::task::standing::Standing;
use crate::verify::call::{SHORTEST_SEAL, differs};
use crate::verify::{Check, Claims, ReportVerification, report};
use crate::work::accept::record::failures_left_out;
use crate::work::order::ORDER;

const MAX_SIGNERS: u64 = 4 << 20;

/// What is claimed of a bundle, beyond its being intact, for [`Gateway::verify_bundle`](crate::Gateway::verify_bundle).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BundleClaims {
    signers: Option<PathBuf>,
    report: Option<String>,
    /// The bundle's seal and task, and the CLI of the report's calls.
    claims: Claims,
}

impl BundleClaims {
    /// Only that its files, seals and hand-offs hold.
    pub fn new() -> Self {
        Self::default()
    }

    /// It is signed with a key that this file allows. The file is one of `ssh-keygen`'s allowed signers.
    pub fn signers(self, file: impl Into<PathBuf>) -> Self {
        Self { signers: Some(file.into()), ..self }
    }

    /// Its logs bear out this Markdown report.
    pub fn report(self, text: impl Into<String>) -> Self {
        Self { report: Some(text.into()), ..self }
    }

    /// Every call that the report cites is of this CLI.
    pub fn cli(self, name: impl Into<String>) -> Self {
        Self { claims: self.claims.cli(name), ..self }
    }

    /// It is a bundle of this task.
    pub fn task(self, id: impl Into<String>) -> Self {
        Self { claims: self.claims.task(id), ..self }
    }

    /// Its seal starts with these hex digits, of which there must be at least 8.
    pub fn seal(self, digits: impl Into<String>) -> Self {
        Self { claims: self.claims.seal(digits), ..self }
    }
}

/// A bundle, held against what is claimed of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(title = "cli-gateway bundle verification"))]
#[non_exhaustive]
pub struct BundleVerification {
    /// No check failed, and the report holds if one was given. It does not say that the work is good: see `accepted`.
    pub ok: bool,
    /// The task's id. It is null, as is most else, if the files are not those of the bundle's list.
    pub task: Option<String>,
    /// When the bundle says that it was made, in RFC 3339.
    pub created: Option<String>,
    /// The SHA-256 of its `SHA256SUMS`.
    pub seal: Option<String>,
    /// The task's calls counted by element.
    pub formula: Option<String>,
    /// The commit that the task's first call started on.
    pub git_head: Option<String>,
    /// Whether it has a signature, good or not.
    pub signed: bool,
    /// The name that the file of signers has for the key that signed it. Null unless that was checked and holds.
    pub signer: Option<String>,
    /// `ok` holds, and `outcome` is `accepted`.
    pub accepted: bool,
    /// Whether the task has an order.
    pub ordered: bool,
    /// Where the task stood when it was bundled. It is `untrusted` unless the bundle is intact.
    pub outcome: Standing,
    /// The same in words, with its chains, and how many of its calls did not pass.
    pub summary: Vec<String>,
    /// Each thing that was checked, or that could not be.
    pub checks: Vec<Check>,
    /// The findings on the report, if one was given.
    pub report: Option<ReportVerification>,
}

pub(crate) fn check(path: &Path, claims: &BundleClaims) -> Result<BundleVerification> {
    if claims.claims.cli.is_some() && claims.report.is_none() {
        return Err(Error::usage("a CLI can be claimed only of the calls that a report cites; give the report too"));
    }
    let read_signers = |file: &PathBuf| read_file(&expand_home(file), MAX_SIGNERS);
    let signers = claims.signers.as_ref().map(read_signers).transpose();
    let signers = signers.map_err(Error::into_usage)?;
    let bundle = match Contents::unpack(path)? {
        Contents::Whole(bundle) => bundle,
        Contents::Faulty(faults) => {
            let checks = faults.into_iter().map(|fault| Check::new("its files are as listed", Some(fault))).collect();
            return Ok(BundleVerification { checks, outcome: Standing::Untrusted, ..BundleVerification::default() });
        }
    };
    let (manifest, store) = (&bundle.manifest, &bundle.store);
    let seal = Digest::of(&bundle.sums_text).sha256;
    let mut found = BundleVerification {
        task: Some(manifest.task.clone()),
        created: Some(manifest.created.clone()),
        seal: Some(seal.clone()),
        signed: manifest.signed,
        ..BundleVerification::default()
    };
    found.checks.push(Check::new(format!("its {} are just those of {SUMS}", count(bundle.sums.len(), "file")), None));
    found.checks.extend(claims.claims.seal.iter().map(|claimed| {
        let holds = claimed.len() >= SHORTEST_SEAL && seal.starts_with(&claimed.to_lowercase());
        Check::new(format!("seal={claimed}"), differs(holds, format!("its seal is {seal}")))
    }));
    found.checks.extend(claims.claims.task.iter().map(|claimed| {
        let instead = format!("its task is {}", manifest.task);
        Check::new(format!("task={claimed}"), differs(*claimed == manifest.task, instead))
    }));
    found.check_signature(&bundle, signers.as_deref())?;
    let before_logs = found.checks.len();
    found.checks.extend(logs::check(&bundle)?);
    // What altered logs say of the work is worth nothing.
    if !found.checks[before_logs..].iter().any(Check::failed) {
        found.check_task(&bundle)?;
    }
    if let Some(text) = &claims.report {
        let of_its_calls = Claims { task: Some(manifest.task.clone()), ..claims.claims.clone() };
        failures_left_out(store, &manifest.task, found.report.insert(report::check(store, text, &of_its_calls)?))?;
    }
    found.ok = !found.checks.iter().any(Check::failed) && found.report.as_ref().is_none_or(|report| report.ok);
    if found.checks.iter().any(Check::failed) {
        found.outcome = Standing::Untrusted;
    }
    found.accepted = found.ok && found.outcome == Standing::Accepted;
    Ok(found)
}

impl BundleVerification {
    /// Whether it is intact and, if its work was ordered, that work is accepted.
    pub fn passes(&self) -> bool {
        self.ok && (self.accepted || !self.ordered)
    }

    fn check_signature(&mut self, bundle: &Unpacked, signers: Option<&str>) -> Result<()> {
        const TRUSTED: &str = "it is signed by one of the signers";
        let Some(signature) = &bundle.signature else {
            self.checks.push(match signers {
                Some(_) => Check::new(TRUSTED, Some("it is unsigned".into())),
                None => Check::open("it is unsigned", "anyone could have made it, or changed it and its list together"),
            });
            return Ok(());
        };
        let check = match signature::check(&bundle.sums_text, signature, signers) {
            Ok(Finding::Good { key, signer: Some(signer) }) => {
                let claim = format!("it is signed by {signer}, with the {key}");
                self.signer = Some(signer);
                Check::new(claim, None)
            }
            Ok(Finding::Good { key, .. }) => {
                Check::open(format!("it is signed with the {key}"), "no signers were given, so that could be anyone's")
            }
            Ok(Finding::Stranger { key, why }) => Check::new(
                TRUSTED,
                Some(format!("no line of theirs, `WHO KEY-TYPE KEY`, allows the {key} that signed it{why}")),
            ),
            Ok(Finding::Bad { why }) => {
                Check::new("its signature holds", Some(format!("it is not one of this {SUMS}{why}")))
            }
            Err(error) if signers.is_none() => Check::open("its signature was not checked", error.to_string()),
            Err(error) => return Err(error),
        };
        self.checks.push(check);
        Ok(())
    }

    fn check_task(&mut self, bundle: &Unpacked) -> Result<()> {
        let task = bundle.store.task(&bundle.manifest.task, Recording::brief)?;
        if task.is_unknown() {
            self.checks.push(Check::new("it holds its task", Some("none of its logs belongs to that task".into())));
        }
        self.checks
            .extend(task.standing.order_fault.iter().map(|fault| Check::new("its order holds", Some(fault.clone()))));
        self.checks.extend(patch::check(bundle, &task)?);
        self.checks.push(Check::open("the page", "it is as it was packed, and was not drawn again from the logs"));

        let manifest = &bundle.manifest;
        self.ordered = task.standing.has_order() || manifest.missing.iter().any(|id| record_kind(id) == Some(ORDER));
        self.outcome = match (task.standing.outcome, manifest.outcome) {
            (Standing::Accepted, _) if manifest.gap_after_acceptance => Standing::Untrusted,
            (Standing::Accepted, _) if !bundle.store.net_change(&task)?.is_whole() => Standing::Incomplete,
            (Standing::Accepted, Some(then)) | (_, Some(then @ Standing::Untrusted)) => then,
            (found, _) => found,
        };
        let in_words =
            if self.outcome == task.standing.outcome { task.outcome_in_words() } else { self.outcome.to_string() };
        self.summary.push(in_words);
        self.summary.extend((!self.ordered).then(|| "the task has no order, so nothing judged its work".into()));
        self.summary.extend(last_of_each(&task.standing.reports).iter().map(|report| report.headline()));
        self.summary.extend(task.runs.iter().map(|run| task.run_headline(run)));
        let not_ok = task.atoms.iter().filter(|atom| atom.status().tone() != Verdict::Ok).count();
        self.summary
            .extend((not_ok > 0).then(|| format!("{not_ok} of {} did not pass", count(task.atoms.len(), "call"))));
        self.git_head = task.atoms.first().and_then(|atom| atom.result.git_head.clone());
        self.formula = Some(task.formula);
        Ok(())
    }
}
