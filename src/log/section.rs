//! A stretch of a log or spool, read in flat memory.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::Arc;

use super::codec::{self, ESCAPE_LEN};
use crate::base::files::read_at;

const BUFFER: usize = 128 << 10;

#[derive(Clone, Debug)]
pub(crate) struct Section {
    file: Arc<File>,
    /// The stored bytes that are still to be read.
    pub(super) range: Range<u64>,
    escaped: bool,
    buffer: Vec<u8>,
    unread: Range<usize>,
}

impl Section {
    /// Bytes that are read as they are.
    pub(super) fn plain(file: &Arc<File>, range: Range<u64>) -> Self {
        let range = range.start..range.end.max(range.start);
        Self { file: file.clone(), range, escaped: false, buffer: Vec::new(), unread: 0..0 }
    }

    /// Bytes that are decoded as they are read.
    pub(super) fn escaped(file: &Arc<File>, range: Range<u64>) -> Self {
        Self { escaped: true, ..Self::plain(file, range) }
    }

    /// How many stored bytes are left to read, which is the measure that [`Self::after`] takes.
    pub(crate) fn stored_len(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Leaves out this many stored bytes at the start.
    pub(crate) fn after(mut self, stored: u64) -> Self {
        self.range.start = self.range.start.saturating_add(stored).min(self.range.end);
        self
    }

    /// The last `characters` characters, and whether there are more before them.
    pub(crate) fn tail(&self, characters: usize) -> io::Result<(String, bool)> {
        // One character can be three escaped bytes. The spare ones absorb a cut escape.
        let enough = (characters as u64).saturating_add(4).saturating_mul(3 * ESCAPE_LEN as u64);
        let mut bytes = Vec::new();
        self.clone().after(self.stored_len().saturating_sub(enough)).read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        let start = text.char_indices().rev().take(characters).last().map_or(text.len(), |(at, _)| at);
        Ok((text[start..].to_owned(), start > 0))
    }

    pub(super) fn to_vec(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.clone().read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

impl BufRead for Section {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() && !self.range.is_empty() {
            let wanted = self.stored_len().min(BUFFER as u64) as usize;
            self.buffer.resize(wanted, 0);
            let read = read_at(&self.file, &mut self.buffer, self.range.start)?;
            let (length, used) = match self.escaped {
                true => codec::decode_in_place(&mut self.buffer[..read]),
                false => (read, read),
            };
            self.range.start += used as u64;
            self.unread = 0..length;
        }
        Ok(&self.buffer[self.unread.clone()])
    }

    fn consume(&mut self, length: usize) {
        self.unread.start += length;
    }
}

impl Read for Section {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(out)?;
        self.consume(length);
        Ok(length)
    }
}
