//! One reason why work is not accepted.

use serde::{Deserialize, Deserializer, Serialize};

/// One reason why work is not accepted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Fault {
    /// What sort of fault it is. Decide by this, since the words may change.
    pub kind: FaultKind,
    /// The file, test, command, call or CLI that it is about.
    pub subject: Option<String>,
    /// The fault in words.
    pub message: String,
}

/// What sort of [`Fault`] it is. Later versions may add others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FaultKind {
    /// The order was altered, or lacks the seal that was kept.
    OrderUntrusted,
    /// A log of the task is missing or altered, or the ledger is.
    RecordDamaged,
    /// A delegate has no call that prompted it and ended well.
    DelegateIdle,
    /// A call of the task has not ended.
    CallRunning,
    /// A file changed outside the calls that count.
    AuthorUnknown,
    /// A protected file changed.
    Protected,
    /// A new ignore rule hides a protected file.
    ProtectedHidden,
    /// A file outside the scope changed.
    OutOfScope,
    /// Something changed, and nothing may.
    ReadOnly,
    /// No file changed.
    NothingChanged,
    /// The tree changed while the checks ran.
    TreeChanged,
    /// A check failed, and no test's result says why.
    CheckFailed,
    /// A check could not be started, or was cancelled. The work may well be good.
    CheckNotRun,
    /// A `setup` command failed.
    SetupFailed,
    /// A check gave no results for its tests, or they cannot be read, or they break off.
    ResultsMissing,
    /// A test passed at the start, and fails now.
    TestBroken,
    /// A test that is new, or that failed at the start too, fails.
    TestFails,
    /// A test ran at the start, and is gone.
    TestLost,
    /// A test ran at the start, and is skipped now.
    TestSkipped,
    /// An old test or check does not pass as it was written.
    OldTestChanged,
    /// The work passes only with a file that git ignores, and that the old code did not need.
    NeedsIgnoredFile,
    /// Nothing that fails on the old code passes on the new.
    NoProof,
    /// A hidden test does not pass.
    HiddenFails,
    /// The report makes a claim that the record refutes.
    FalseClaim,
    /// The report does not cite a failed call.
    CallLeftOut,
    /// It was recorded by a version that had no kinds, or that has more.
    #[serde(other)]
    Unknown,
}

impl FaultKind {
    /// Whether whoever did the work could mend it by doing more.
    pub(crate) fn is_the_works(self) -> bool {
        !matches!(
            self,
            Self::OrderUntrusted
                | Self::RecordDamaged
                | Self::CallRunning
                | Self::AuthorUnknown
                | Self::TreeChanged
                | Self::CheckNotRun
        )
    }
}

impl Fault {
    pub(crate) fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, subject: None, message: message.into() }
    }

    /// `words` follow the subject.
    pub(crate) fn about(kind: FaultKind, subject: impl ToString, words: &str) -> Self {
        let subject = subject.to_string();
        Self { kind, message: format!("{subject} {words}"), subject: Some(subject) }
    }

    /// `None` if no file did.
    pub(crate) fn tree_changed(paths: &[crate::workspace::TreePath]) -> Option<Self> {
        let paths = crate::workspace::list(paths)?;
        Some(Self::new(FaultKind::TreeChanged, format!("{paths} changed while the checks ran; try again")))
    }

    pub(crate) fn with_subject(self, subject: impl ToString) -> Self {
        Self { subject: Some(subject.to_string()), ..self }
    }

    /// An older record has only the words of each.
    pub(crate) fn read_all<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Self>, D::Error> {
        let read = |value: serde_json::Value| match value {
            serde_json::Value::String(message) => Ok(Self::new(FaultKind::Unknown, message)),
            value => serde_json::from_value(value).map_err(serde::de::Error::custom),
        };
        Vec::deserialize(from)?.into_iter().map(read).collect()
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}
