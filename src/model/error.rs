use std::io;
use std::path::{Path, PathBuf};

/// The crate's result type.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the gateway could not do what it was asked.
///
/// A command that fails, cannot start or is refused is no error: it has a record, and its
/// [`GatewayResult`](crate::GatewayResult) says what happened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request makes no sense, so nothing was started or recorded.
    #[error("{message}")]
    #[non_exhaustive]
    Usage {
        /// What is wrong and what to try.
        message: String,
    },
    /// No log matches.
    #[error("no call `{call}` in {}; `cli-gateway logs` lists the calls there", dir.display())]
    #[non_exhaustive]
    NoSuchCall {
        /// The path or id that was given.
        call: String,
        /// The folder that was searched.
        dir: PathBuf,
    },
    /// The file exists but is not a log that this version can read.
    #[error("{} is not a cli-gateway log: {reason}", path.display())]
    #[non_exhaustive]
    NotALog {
        /// The file.
        path: PathBuf,
        /// What gave it away.
        reason: String,
    },
    /// A spec, chain or configuration file cannot be used.
    #[error("{message}")]
    #[non_exhaustive]
    Invalid {
        /// The fault, with its file and line.
        message: String,
    },
    /// The system refused a read or a write.
    #[error("cannot {action}: {source}")]
    #[non_exhaustive]
    Io {
        /// What was being done, and to which file.
        action: String,
        /// The system's error.
        source: io::Error,
    },
}

impl Error {
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        let message = message.into();
        Self::Usage { message }
    }

    /// Whether it is only that our own reader has gone away.
    pub(crate) fn is_broken_pipe(&self) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == io::ErrorKind::BrokenPipe)
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        let message = message.into();
        Self::Invalid { message }
    }
}

/// Says what was being done when an I/O error came.
pub(crate) trait Context<T>: Sized {
    fn doing(self, action: impl FnOnce() -> String) -> Result<T>;

    fn at(self, verb: &str, path: &Path) -> Result<T> {
        self.doing(|| format!("{verb} {}", path.display()))
    }
}

impl<T> Context<T> for io::Result<T> {
    fn doing(self, action: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|source| Error::Io { action: action(), source })
    }
}
