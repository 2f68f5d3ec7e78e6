//! When each stream said how much: entries such as `12:o:6`, separated by spaces.

use std::fmt;
use std::io::BufRead;

use crate::model::Stream;

/// Chunks of one stream that come within this long of the first share an entry.
const SAME_MOMENT_MS: u64 = 10;
const LETTERS: [&str; 3] = ["o", "e", "i"];

#[derive(Clone, Copy, Debug)]
pub(crate) struct TimingEntry {
    /// Since the call started.
    pub(crate) ms: u64,
    pub(crate) stream: Stream,
    pub(crate) bytes: u64,
}

impl TimingEntry {
    /// Takes the next chunk into this entry, if it belongs there.
    pub(super) fn absorbs(&mut self, next: Self) -> bool {
        let same = self.stream == next.stream && next.ms < self.ms + SAME_MOMENT_MS;
        if same {
            self.bytes += next.bytes;
        }
        same
    }

    fn parse(entry: &[u8]) -> Option<Self> {
        let mut parts = std::str::from_utf8(entry).ok()?.split(':');
        let (ms, letter, bytes) = (parts.next()?, parts.next()?, parts.next()?);
        let stream = Stream::ALL[LETTERS.iter().position(|known| *known == letter)?];
        Some(Self { ms: ms.parse().ok()?, stream, bytes: bytes.parse().ok()? })
    }
}

impl fmt::Display for TimingEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{} ", self.ms, LETTERS[self.stream as usize], self.bytes)
    }
}

pub(super) fn read(section: impl BufRead) -> impl Iterator<Item = TimingEntry> {
    section.split(b' ').map_while(|entry| TimingEntry::parse(&entry.ok()?))
}
