use strum::Display;

/// One of a call's three byte streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Stream {
    /// What the command wrote to standard output.
    Stdout,
    /// What the command wrote to standard error.
    Stderr,
    /// What the command was given, when that was recorded.
    Stdin,
}

impl Stream {
    /// In the order of the discriminants, which index per-stream arrays.
    pub(crate) const ALL: [Self; 3] = [Self::Stdout, Self::Stderr, Self::Stdin];
}
