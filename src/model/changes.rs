use serde::{Deserialize, Serialize};
use strum::Display;

/// What a call did to the files of the git work tree that it ran in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Changes {
    /// The files that differ, by path.
    pub files: Vec<ChangedFile>,
    /// A name for the state of the tree before the call. Trees with the same files have the same name.
    pub before: String,
    /// The same after the call.
    pub after: String,
    /// The ids of other calls that ran in the tree meanwhile. Some of the changes may be theirs.
    pub overlaps: Vec<String>,
}

/// One file that differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ChangedFile {
    /// From the work tree's root, with `/`. Bytes that are not UTF-8 show as U+FFFD.
    pub path: String,
    /// How it differs.
    pub status: ChangeStatus,
    /// How many lines it gained. Null if it is binary or too large for the patch.
    pub added: Option<u64>,
    /// How many lines it lost, likewise.
    pub removed: Option<u64>,
    /// The path that a renamed file had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
}

/// How a file differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum ChangeStatus {
    /// It is new.
    Added,
    /// Its content, its mode or its kind is another.
    Modified,
    /// It is gone.
    Deleted,
    /// It has another path, and may also be modified.
    Renamed,
}
