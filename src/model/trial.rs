//! The runs in which work is tried.

use serde::{Deserialize, Serialize};

/// On which code and which tests a check ran.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Trial {
    /// The old code, with the old tests.
    Baseline,
    /// The command installs dependencies.
    Setup,
    /// The new code, with the new tests.
    #[default]
    Delivered,
    /// The new code, with the old tests.
    OldTests,
    /// The old code, with the new tests.
    Proof,
    /// The old code, with the hidden tests.
    HiddenBaseline,
    /// The new code, with the hidden tests.
    Hidden,
    /// The work, merged with what has changed since.
    Merged,
}

impl Trial {
    /// A check may well fail there.
    pub(crate) fn is_on_old_code(self) -> bool {
        matches!(self, Self::Baseline | Self::Proof | Self::HiddenBaseline)
    }

    /// It follows the command.
    pub(crate) fn in_words(self) -> &'static str {
        match self {
            Self::Baseline => "on the old code",
            Self::Setup => "to install the dependencies",
            Self::Delivered => "on the new code",
            Self::OldTests => "with the old tests",
            Self::Proof => "with the new tests on the old code",
            Self::HiddenBaseline => "with the hidden tests on the old code",
            Self::Hidden => "with the hidden tests",
            Self::Merged => "on the merged result",
        }
    }
}
