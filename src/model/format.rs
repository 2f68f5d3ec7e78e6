use serde::{Deserialize, Serialize};
use strum::Display;

/// How an observed call's stdout is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Format {
    /// Line by line, through the recipe's rules.
    Jsonl,
    Text,
}
