//! Following a regular file that a child has as its stdout.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::sys;
use crate::base::files::{self, read_at};

/// The child's output follows this, so that truncation shows even if nothing had been read.
const FIRST_LINE: &[u8] = b"# cli-gateway is following this file; the child's stdout starts below\n";

pub(super) struct CaptureFile {
    file: File,
    offset: u64,
    /// The bytes just before `offset`. If they change, the file was truncated.
    last_seen: Vec<u8>,
    stop: sys::Stop,
    watch: sys::Watch,
    /// The file's length when the child had ended. What background processes add is not waited for.
    end: Option<u64>,
}

impl CaptureFile {
    /// Returns the reader, and the file to give the child.
    pub(super) fn create(path: &Path, stop: sys::Stop) -> io::Result<(Self, File)> {
        let mut file = files::create_private(path)?;
        file.write_all(FIRST_LINE)?;
        // Appending lets `>>/dev/stdout` share the file. On Windows it would make a handle with
        // fewer rights than `>` gives, which some runtimes refuse.
        let mut writer = OpenOptions::new().write(true).append(cfg!(unix)).open(path)?;
        writer.seek(SeekFrom::End(0))?;
        let (offset, last_seen) = (FIRST_LINE.len() as u64, FIRST_LINE.to_vec());
        Ok((Self { file, offset, last_seen, stop, watch: sys::Watch::new(path), end: None }, writer))
    }

    fn was_truncated(&self) -> io::Result<bool> {
        let mut now = vec![0; self.last_seen.len()];
        let read = read_at(&self.file, &mut now, self.offset - self.last_seen.len() as u64)?;
        Ok(now[..read] != self.last_seen)
    }
}

impl Read for CaptureFile {
    /// Reports truncation as `InvalidData`, and then goes on from the file's new start.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if self.end.is_none() && self.stop.is_set() {
                self.end = Some(self.file.metadata()?.len());
            }
            let left = self.end.map_or(u64::MAX, |end| end.saturating_sub(self.offset));
            let wanted = left.min(buffer.len() as u64) as usize;
            let read = read_at(&self.file, &mut buffer[..wanted], self.offset)?;
            if self.was_truncated()? {
                (self.offset, self.last_seen) = (0, Vec::new());
                let warning = "the child truncated its stdout file (as `>/dev/stdout` does), so output may be missing; try --capture-via pipe";
                return Err(io::Error::new(io::ErrorKind::InvalidData, warning));
            }
            if read > 0 || self.end.is_some() {
                self.offset += read as u64;
                self.last_seen.extend_from_slice(&buffer[read.saturating_sub(FIRST_LINE.len())..read]);
                self.last_seen.drain(..self.last_seen.len().saturating_sub(FIRST_LINE.len()));
                return Ok(read);
            }
            self.watch.wait(&self.stop);
        }
    }
}
