//! The trailer's list of the sections that follow it.

use std::fmt;

use super::fields::Fields;
use crate::base::digest::Digest;

pub(super) const STDIN: &str = "stdin";
pub(super) const TIMING: &str = "timing";

/// One `section` line.
#[derive(Clone, Debug)]
pub(super) struct Listed {
    pub(super) name: String,
    pub(super) stored: u64,
    /// Of the decoded bytes. Format 1 has none.
    pub(super) digest: Option<Digest>,
}

impl Listed {
    fn parse(line: &str) -> Option<Self> {
        let (name, rest) = line.split_once(' ')?;
        let (stored, digest) = rest.split_once(' ')?;
        Some(Self { name: name.to_owned(), stored: stored.parse().ok()?, digest: Some(Digest::parse(digest)?) })
    }
}

impl fmt::Display for Listed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.stored)?;
        self.digest.iter().try_for_each(|digest| write!(f, " {digest}"))
    }
}

/// The sections after the trailer, in order, or `None` if the list is malformed.
pub(super) fn read(fields: &Fields<'_>, format: u32) -> Option<Vec<Listed>> {
    if format > 1 {
        return fields.texts("section").map(|line| Listed::parse(&line)).collect();
    }
    let implied = [(STDIN, "stdin_size"), (TIMING, "timing_size")].into_iter().filter_map(|(name, key)| {
        let stored = fields.value(key).filter(|&stored| stored > 0)?;
        Some(Listed { name: name.to_owned(), stored, digest: None })
    });
    Some(implied.collect())
}

/// The line that comes before a section.
pub(super) fn marker(name: &str) -> String {
    format!("--- {} ---\n", name.to_ascii_uppercase())
}

/// Whether a section that is added to a log may have this name.
pub(super) fn is_free_name(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"._-".contains(&byte);
    !["", "stdout", "stderr", "end", STDIN, TIMING].contains(&name) && name.bytes().all(allowed)
}
