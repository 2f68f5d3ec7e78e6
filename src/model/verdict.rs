use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// What the exit code and the stream say together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// Both say that it worked.
    Ok,
    /// One of them says that it did not.
    Failed,
    /// It stopped, or was stopped, before it had finished.
    Incomplete,
}
