//! A task's evidence as one zip: writing it, unpacking it and its signature.
//! `docs/reference/bundles.md` is the specification.

pub(crate) mod check;
mod reader;
pub(crate) mod references;
pub(crate) mod secrets;
pub(crate) mod signature;
mod sums;
mod writer;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use reader::{Contents, Unpacked};
use serde::{Deserialize, Serialize};
pub(crate) use writer::BundleWriter;

use crate::log::{Sibling, is_log_name, is_record_name};
use crate::store::ledger;
use crate::task::standing::Standing;

pub(crate) const FORMAT: u32 = 2;
pub(crate) const MANIFEST: &str = "bundle.json";
pub(crate) const SUMS: &str = "SHA256SUMS";
pub(crate) const SIGNATURE: &str = "SHA256SUMS.sig";
pub(crate) const PAGE: &str = "page.html";
pub(crate) const PATCH: &str = "changes.patch";
pub(crate) const README: &str = "README.txt";
pub(crate) const README_TEXT: &str = include_str!("README.txt");
pub(crate) const LOGS: &str = "logs/";
const RECIPES: &str = "recipes/";

/// The most that a bundle may hold once it is unpacked.
const MAX_BYTES: u64 = 8 << 30;
const MAX_FILES: usize = 20_000;

/// The files beside a lost call's log that hold the rest of its streams.
pub(crate) const SPOOLS: [Sibling; 3] = [Sibling::Stderr, Sibling::Stdin, Sibling::Timing];

/// What a bundle says of itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) format: u32,
    pub(crate) task: String,
    /// The version that made it.
    pub(crate) gateway: String,
    pub(crate) created: String,
    /// The head of the log folder's own ledger at that time.
    pub(crate) ledger_head: Option<String>,
    /// That ledger's chain broke after the task began. The bundle's own ledger is new, and cannot show that.
    #[serde(default)]
    pub(crate) ledger_altered: bool,
    /// How the task stood in its folder, which knows of the tree and of the whole ledger. Format 1 has none.
    #[serde(default)]
    pub(crate) outcome: Option<Standing>,
    /// In format 1: the folder had lost a log after the task's latest acceptance.
    #[serde(default, skip_serializing)]
    pub(crate) gap_after_acceptance: bool,
    /// The ids of its calls and records.
    pub(crate) logs: BTreeSet<String>,
    /// The ids of logs that the folder had lost, pruned ones too, and that belong or may belong to the task.
    pub(crate) missing: BTreeSet<String>,
    /// The file that holds each element's recipe.
    pub(crate) recipes: BTreeMap<String, String>,
    /// The logs were not searched for secrets.
    pub(crate) with_secrets: bool,
    /// So that a signature cannot be taken out unnoticed.
    pub(crate) signed: bool,
}

/// Whether a name means the same on every system, and to `sha256sum`.
fn is_plain(name: &str) -> bool {
    name.len() <= 250 && name.chars().all(is_plain_char)
}

fn is_plain_char(c: char) -> bool {
    c.is_alphanumeric() || "._-+".contains(c)
}

/// Whether `logs/` may hold a file of this name. None leads out of its folder or names a device.
pub(crate) fn fits_in_logs(name: &str) -> bool {
    let log = SPOOLS.iter().find_map(|spool| name.strip_suffix(spool.suffix())).unwrap_or(name);
    is_plain(name) && (is_log_name(log) || is_record_name(name) || name == ledger::FILE)
}

/// The digest keeps apart elements whose names differ only in case or in odd characters.
pub(crate) fn recipe_file(element: &str, digest: &str) -> String {
    let name: String = element.chars().take(40).map(|c| if is_plain_char(c) { c } else { '_' }).collect();
    format!("{RECIPES}{name}-{digest:.8}.toml")
}

#[cfg(test)]
mod tests {
    use std::path::{Component, Path};

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn a_name_that_fits_is_one_plain_file_name(word in r"[a-c收./\\: \n]{0,6}", end in r"\.log|\.record|\.log\.stdin\.spool") {
            let name = format!("20260101-000000-{word}-0123abcd{end}");
            prop_assert_eq!(fits_in_logs(&name), !word.contains(['/', '\\', ':', ' ', '\n']));
            if fits_in_logs(&name) {
                prop_assert!(matches!(Path::new(&name).components().collect::<Vec<_>>()[..], [Component::Normal(_)]));
            }
        }
    }
}
