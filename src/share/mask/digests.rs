//! Digests that stand beside a secret. With one, a reader could test guesses at what was masked.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// The blobs that a patch names before each file.
const BLOBS: &str = r"index ([0-9a-f]{7,}\.\.[0-9a-f]{7,})";

#[derive(Clone, Copy, Default)]
pub(super) enum Digests {
    /// Those of a patch's files, wherever the same text has a secret.
    #[default]
    OfPatches,
    /// Every one, since the whole of what it covers may be in view.
    All,
}

impl Digests {
    pub(super) fn find(self, text: &[u8], has_secret: bool) -> Vec<Range<usize>> {
        static OF_PATCHES: LazyLock<Regex> = LazyLock::new(|| compile(BLOBS));
        static ALL: LazyLock<Regex> = LazyLock::new(|| compile(&format!("{BLOBS}|([0-9a-f]{{40,}})")));
        let pattern = match self {
            Self::OfPatches if !has_secret => return Vec::new(),
            Self::OfPatches => &OF_PATCHES,
            Self::All => &ALL,
        };
        pattern.captures_iter(text).filter_map(|found| Some(found.get(1).or(found.get(2))?.range())).collect()
    }
}

fn compile(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("a valid pattern")
}
