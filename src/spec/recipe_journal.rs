//! A record that a CLI keeps for itself, and that shows an ending which its output hides.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::recipe::{Conditions, Pointer, Rule};
use super::values::{Many, Pattern};

/// The CLI's own record of a run, such as its session file. One entry of it is kept in the log.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Journal {
    /// Where it is: the first of these that leads to a file. A path may start with `~`, `$VARIABLE`, `...` for the
    /// nearest folder upwards that has the file, or `{side}`, which is a private place beside the log. It may hold
    /// `{session}`, and a name may start with `*`.
    pub(crate) path: Many<String>,
    /// Variables that have the CLI write it. `{side}` stands for that place.
    #[serde(default)]
    pub(crate) env: BTreeMap<String, String>,
    /// Where the user's own choices show that `env` must not be set. The run then has no journal.
    #[serde(default)]
    pub(crate) yields_to: UsersChoices,
    /// The file holds JSON documents, and the entry is the last one that passes these tests.
    #[serde(default)]
    pub(crate) last: Conditions,
    /// The file is an SQLite database, and this query gives the entry as JSON. It may use `:started`, in seconds since
    /// 1970, and `:stdout`.
    #[serde(default)]
    pub(crate) query: Option<String>,
    /// Only these members of the entry are kept. By default all are.
    #[serde(default)]
    pub(crate) keep: Vec<Pointer>,
    /// They read the entry as one line, and give no event and no answer.
    #[serde(default)]
    pub(crate) rule: Vec<Rule>,
}

/// Any one of these counts.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct UsersChoices {
    /// Variables that are set, besides those of `env`.
    pub(crate) variables: Vec<String>,
    /// Flags that are given.
    pub(crate) flags: Vec<String>,
    /// Files of settings, named as in `path`, whose text `matches`.
    pub(crate) files: Vec<String>,
    /// What to look for in `files`.
    pub(crate) matches: Option<Pattern>,
}
