//! Writing a log so that it is readable, and true, at whatever moment the gateway dies.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::alive::Alive;
use super::codec::Encoder;
use super::contents::{self, Listed, STDIN, TIMING};
use super::header::{self, Header, Sizes};
use super::siblings::Sibling;
use super::spool::{AddedSections, SectionFile, append};
use super::timing::TimingEntry;
use super::{END, SEAL, STDERR, Trailer};
use crate::base::digest::{Hasher, random_salt};
use crate::base::files::{self, Scratch};
use crate::base::locks;
use crate::base::offload::Offload;
use crate::exec::sys;
use crate::model::Stream;

/// How much goes into the log between two requests to write it back.
const WRITEBACK: u64 = 8 << 20;

struct Track {
    target: SectionFile,
    encoder: Encoder,
    hasher: Offload<Hasher>,
}

pub(crate) struct Writer {
    log: File,
    before_slot: String,
    after_slot: String,
    pid: u32,
    /// By [`Stream`].
    tracks: [Track; 3],
    timing: SectionFile,
    timing_hasher: Hasher,
    added: AddedSections,
    /// The newest timing entry, which may still grow.
    entry: Option<TimingEntry>,
    alive: Alive,
    path: PathBuf,
    /// The file's name until it is sealed, if nobody is to see it unfinished.
    draft: Option<Scratch>,
    /// Whether a large log is likely to be read again soon.
    pub(crate) keep_cached: bool,
}

impl Writer {
    /// Starts a log that can be read while it grows.
    pub(crate) fn create(path: &Path, header: &Header) -> io::Result<Self> {
        // Under another name until the header is whole, so that no log is ever empty.
        let mut writer = Self::create_hidden(path, header)?;
        writer.publish()?;
        Ok(writer)
    }

    /// Starts a log that gets its name only once it is sealed.
    pub(crate) fn create_hidden(path: &Path, header: &Header) -> io::Result<Self> {
        let (before_slot, after_slot) = header.render();
        let new = Sibling::New.of(path);
        let mut log = files::create_private(&new)?;
        let draft = Scratch(new);
        let alive = Alive::take(&log, path)?;
        log.write_all([&before_slot, &header::slot(0, None), &after_slot].map(String::as_bytes).concat().as_slice())?;
        let targets = [
            SectionFile::new(path.to_owned(), Some(log.try_clone()?)),
            SectionFile::new(Sibling::Stderr.of(path), None),
            SectionFile::new(Sibling::Stdin.of(path), None),
        ];
        let tracks = targets.map(|target| Track {
            target,
            encoder: Encoder::default(),
            hasher: Offload::new(Hasher::default()),
        });
        Ok(Self {
            log,
            before_slot,
            after_slot,
            pid: 0,
            tracks,
            timing: SectionFile::new(Sibling::Timing.of(path), None),
            timing_hasher: Hasher::default(),
            added: AddedSections::new(Sibling::Sections.of(path)),
            entry: None,
            alive,
            path: path.to_owned(),
            draft: Some(draft),
            keep_cached: true,
        })
    }

    fn publish(&mut self) -> io::Result<()> {
        self.draft.take().map_or(Ok(()), |draft| fs::rename(&draft.0, &self.path))
    }

    pub(crate) fn set_pid(&mut self, pid: u32) -> io::Result<()> {
        self.pid = pid;
        self.rewrite_slot(None).map(drop)
    }

    fn rewrite_slot(&mut self, sizes: Sizes) -> io::Result<String> {
        let slot = header::slot(self.pid, sizes);
        self.log.seek(SeekFrom::Start(self.before_slot.len() as u64))?;
        self.log.write_all(slot.as_bytes())?;
        self.log.seek(SeekFrom::End(0))?;
        Ok(slot)
    }

    /// Records a chunk that came `ms` into the call. Returns the time that the log gives it.
    pub(crate) fn record(&mut self, stream: Stream, chunk: &[u8], ms: u64) -> io::Result<u64> {
        let Track { target, encoder, hasher } = &mut self.tracks[stream as usize];
        let before = target.stored;
        encoder.encode(chunk).into_iter().try_for_each(|piece| target.write(piece))?;
        if stream == Stream::Stdout && target.stored / WRITEBACK > before / WRITEBACK {
            sys::start_writeback(&self.log, self.keep_cached);
        }
        hasher.write_all(chunk)?;
        let next = TimingEntry { ms, stream, bytes: chunk.len() as u64 };
        if let Some(entry) = &mut self.entry
            && entry.absorbs(next)
        {
            return Ok(entry.ms);
        }
        if let Some(finished) = self.entry.replace(next) {
            let text = finished.to_string();
            self.timing.write(text.as_bytes())?;
            self.timing_hasher.update(text.as_bytes());
        }
        Ok(ms)
    }

    /// Adds a named section that holds whatever bytes `fill` writes, in flat memory.
    /// After an error the section is left out, and the log can still be finished.
    pub(crate) fn add_section(
        &mut self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        self.added.add(name, fill)
    }

    /// Gathers the spools into the log, seals and syncs it, and returns the seal.
    /// `on_sealed` runs while the call still counts as running, and before a hidden log has its name.
    pub(crate) fn finish<T>(mut self, mut trailer: Trailer, on_sealed: impl FnOnce(&str) -> T) -> io::Result<T> {
        trailer.warnings.extend(self.alive.warning());
        for (track, digest) in self.tracks.iter_mut().zip(&mut trailer.digests) {
            track.target.write(track.encoder.finish().as_bytes())?;
            *digest = Some(track.hasher.finish()?.finish());
        }
        // Before anything is appended: until the sizes are set, all after the header is stdout.
        let slot = self.rewrite_slot(Some([0, 1].map(|index| self.tracks[index].target.stored)))?;
        let [stdout, stderr, stdin] = self.tracks.each_ref().map(|track| &track.target);
        let mut frame =
            Frame { log: &self.log, keep_cached: self.keep_cached, seal: Hasher::default(), waiting: String::new() };
        for text in [&self.before_slot, &slot, &self.after_slot] {
            frame.seal.update(text.as_bytes());
        }

        let last_entry = self.entry.map(|entry| entry.to_string()).unwrap_or_default();
        let timing_size = self.timing.stored + last_entry.len() as u64;
        let mut lines = trailer.render();
        self.timing_hasher.update(last_entry.as_bytes());
        let standard = [
            Listed { name: STDIN.into(), stored: stdin.stored, digest: trailer.digest(Stream::Stdin).cloned() },
            Listed { name: TIMING.into(), stored: timing_size, digest: Some(self.timing_hasher.clone().finish()) },
        ];
        lines.each("section", standard.iter().filter(|section| section.stored > 0).chain(&self.added.listed));
        // A page or a receipt shows the seal and not this, so the seal cannot confirm a guess at a masked secret.
        lines.text("salt", random_salt());
        lines.text("stdin_size", stdin.stored);
        lines.text("timing_size", timing_size);

        frame.add(&[stdout.gap(), STDERR]);
        frame.add_stream(stderr)?;
        frame.add(&[END, &lines.0]);
        if stdin.stored > 0 {
            frame.add(&[&contents::marker(STDIN)]);
            frame.add_stream(stdin)?;
        }
        if timing_size > 0 {
            frame.add(&[&contents::marker(TIMING)]);
            frame.add_sealed(&self.timing)?;
            frame.add(&[&last_entry, "\n"]);
        }
        frame.add_sealed(&self.added.spool)?;
        let seal = frame.close()?;

        for spool in [stderr, stdin, &self.timing] {
            spool.remove();
        }
        let outcome = on_sealed(&seal);
        self.publish()?;
        drop(self.alive);
        Ok(outcome)
    }
}

/// The end of the log as it is written. The seal covers all but the three streams, for which
/// their digests in the trailer stand.
struct Frame<'a> {
    log: &'a File,
    keep_cached: bool,
    seal: Hasher,
    waiting: String,
}

impl Frame<'_> {
    fn add(&mut self, texts: &[&str]) {
        for text in texts {
            self.seal.update(text.as_bytes());
            self.waiting.push_str(text);
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        append(self.log, std::mem::take(&mut self.waiting).as_bytes())
    }

    fn copy(&mut self, target: &SectionFile) -> io::Result<()> {
        if let Some(mut contents) = target.contents()? {
            self.flush()?;
            while io::copy(&mut (&mut contents).take(WRITEBACK), &mut self.log)? == WRITEBACK {
                sys::start_writeback(self.log, self.keep_cached);
            }
        }
        Ok(())
    }

    fn add_stream(&mut self, target: &SectionFile) -> io::Result<()> {
        self.copy(target)?;
        self.add(&[target.gap()]);
        Ok(())
    }

    fn add_sealed(&mut self, target: &SectionFile) -> io::Result<()> {
        if let Some(mut contents) = target.contents()? {
            io::copy(&mut contents, &mut self.seal)?;
        }
        self.copy(target)
    }

    fn close(mut self) -> io::Result<String> {
        let seal = std::mem::take(&mut self.seal).finish().sha256;
        self.waiting.extend([SEAL, &seal, "\n"]);
        self.flush()?;
        locks::sync(self.log)?;
        Ok(seal)
    }
}
