//! The files that sections are written to while a log is open.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use super::codec::Encoder;
use super::contents::{self, Listed};
use crate::base::digest::Hasher;
use crate::base::files::{self, FnWriter};

/// Where one section's stored bytes go: the log itself for stdout, a spool for the rest.
pub(super) struct SectionFile {
    path: PathBuf,
    /// A spool is created by its first byte, which spares most calls the cost.
    file: Option<File>,
    pub(super) stored: u64,
    ends_line: bool,
}

impl SectionFile {
    pub(super) fn new(path: PathBuf, file: Option<File>) -> Self {
        Self { path, file, stored: 0, ends_line: true }
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(&last) = bytes.last() else { return Ok(()) };
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(files::create_private(&self.path)?),
        };
        append(file, bytes)?;
        self.stored += bytes.len() as u64;
        self.ends_line = last == b'\n';
        Ok(())
    }

    /// What goes between the section and the next marker, so that the marker starts a line.
    pub(super) fn gap(&self) -> &'static str {
        if self.ends_line { "" } else { "\n" }
    }

    /// Removes a spool. One that stays does no harm: a finished log never looks at its spools.
    pub(super) fn remove(&self) {
        if self.file.is_some() {
            let _ = fs::remove_file(&self.path);
        }
    }

    pub(super) fn contents(&self) -> io::Result<Option<io::Take<&File>>> {
        let Some(mut file) = self.file.as_ref() else { return Ok(None) };
        file.rewind()?;
        Ok(Some(file.take(self.stored)))
    }
}

/// Writes all it can. On a full disk, what fits is kept up to the last whole character.
pub(super) fn append(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    let mut done = 0;
    while done < bytes.len() {
        match file.write(&bytes[done..]) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => done += written,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => {
                let whole = (0..=done).rfind(|&at| bytes[at] & 0xc0 != 0x80).unwrap_or(0);
                let _ = file.stream_position().and_then(|end| file.set_len(end - (done - whole) as u64));
                return Err(error);
            }
        }
    }
    Ok(())
}

/// The sections that follow the timing. They share one spool, which has their markers too.
pub(super) struct AddedSections {
    pub(super) spool: SectionFile,
    pub(super) listed: Vec<Listed>,
}

/// No reader looks at this spool, so it goes even if the log is never finished.
impl Drop for AddedSections {
    fn drop(&mut self) {
        self.spool.remove();
    }
}

impl AddedSections {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { spool: SectionFile::new(path, None), listed: Vec::new() }
    }

    pub(super) fn add(&mut self, name: &str, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        if !contents::is_free_name(name) || self.listed.iter().any(|section| section.name == name) {
            let why = format!("the section name {name:?} is taken, or is not made of a-z, 0-9, `.`, `_` and `-`");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, why));
        }
        let start = self.spool.stored;
        if let Some(file) = &mut self.spool.file {
            file.seek(SeekFrom::Start(start))?;
        }
        match self.write(name, fill) {
            Ok(section) => self.listed.push(section),
            Err(error) => {
                // Nothing past `stored` is ever copied. Cutting it off only gives a full disk its room back.
                self.spool.stored = start;
                let _ = self.spool.file.as_ref().map(|file| file.set_len(start));
                return Err(error);
            }
        }
        Ok(())
    }

    fn write(&mut self, name: &str, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Listed> {
        let spool = &mut self.spool;
        spool.write(contents::marker(name).as_bytes())?;
        let start = spool.stored;
        let (mut encoder, mut hasher, mut whole) = (Encoder::default(), Hasher::default(), true);
        let mut out = BufWriter::new(FnWriter(|chunk: &[u8]| {
            hasher.update(chunk);
            encoder.encode(chunk).into_iter().try_for_each(|piece| spool.write(piece)).inspect_err(|_| whole = false)
        }));
        fill(&mut out)?;
        out.flush()?;
        drop(out);
        // `fill` may have ignored a failed write.
        if !whole {
            return Err(io::Error::other(format!("part of the section {name} could not be written")));
        }
        spool.write(encoder.finish().as_bytes())?;
        let stored = spool.stored - start;
        spool.write(spool.gap().as_bytes())?;
        Ok(Listed { name: name.to_owned(), stored, digest: Some(hasher.finish()) })
    }
}
