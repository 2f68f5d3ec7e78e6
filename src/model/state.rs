use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// Where a call stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// The command ran to its end, with any exit code.
    #[default]
    Completed,
    /// A time limit ended it.
    TimedOut,
    /// There is no such program.
    NotFound,
    /// The program exists but could not start.
    SpawnError,
    /// A signal or the output limit ended it.
    Killed,
    /// It has not ended yet.
    Running,
    /// The gateway was told to stop.
    Cancelled,
    /// The gateway died before it could finish the log.
    Lost,
    /// The gateway refused to run it.
    Denied,
    /// A later version wrote an ending that this one does not know. It never counts as a success.
    Unknown,
}

/// The states that a user may ask for, which `Unknown` is not.
impl VariantArray for State {
    const VARIANTS: &'static [Self] = &[
        Self::Completed,
        Self::TimedOut,
        Self::NotFound,
        Self::SpawnError,
        Self::Killed,
        Self::Running,
        Self::Cancelled,
        Self::Lost,
        Self::Denied,
    ];
}
