//! Writing a log so that it is readable, and true, at whatever moment the gateway dies.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::codec::Encoder;
use super::header::{self, Header, Sizes};
use super::siblings::{Alive, Sibling};
use super::timing::TimingEntry;
use super::{END, SEAL, STDERR, STDIN, TIMING, Trailer};
use crate::base::digest::Hasher;
use crate::base::files;
use crate::base::offload::Offload;
use crate::exec::sys;
use crate::model::Stream;

/// How much goes into the log between two requests to write it back.
const WRITEBACK: u64 = 8 << 20;

/// Where one section's stored bytes go: the log itself for stdout, a spool for the rest.
struct SectionFile {
    path: PathBuf,
    /// A spool is created by its first byte, which spares most calls the cost.
    file: Option<File>,
    stored: u64,
    ends_line: bool,
}

impl SectionFile {
    fn new(path: PathBuf, file: Option<File>) -> Self {
        Self { path, file, stored: 0, ends_line: true }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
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
    fn gap(&self) -> &'static str {
        if self.ends_line { "" } else { "\n" }
    }

    fn contents(&self) -> io::Result<Option<io::Take<&File>>> {
        let Some(mut file) = self.file.as_ref() else { return Ok(None) };
        file.rewind()?;
        Ok(Some(file.take(self.stored)))
    }
}

/// Writes all it can. On a full disk, what fits is kept up to the last whole character.
fn append(mut file: &File, bytes: &[u8]) -> io::Result<()> {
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
    /// The newest timing entry, which may still grow.
    entry: Option<TimingEntry>,
    alive: Alive,
    /// Whether a large log is likely to be read again soon.
    pub(crate) keep_cached: bool,
}

impl Writer {
    pub(crate) fn create(path: &Path, header: &Header) -> io::Result<Self> {
        let (before_slot, after_slot) = header.render();
        // Under another name until the header is whole, so that no log is ever empty.
        let new = Sibling::New.of(path);
        let mut log = files::create_private(&new)?;
        let opened = Alive::take(&log, path).and_then(|alive| {
            log.write_all(
                [&before_slot, &header::slot(0, None), &after_slot].map(String::as_bytes).concat().as_slice(),
            )?;
            fs::rename(&new, path).map(|()| alive)
        });
        let alive = opened.inspect_err(|_| drop(fs::remove_file(&new)))?;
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
        let timing = SectionFile::new(Sibling::Timing.of(path), None);
        Ok(Self { log, before_slot, after_slot, pid: 0, tracks, timing, entry: None, alive, keep_cached: true })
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
            self.timing.write(finished.to_string().as_bytes())?;
        }
        Ok(ms)
    }

    /// Gathers the spools into the log, seals and syncs it, and returns the seal.
    /// `on_sealed` runs while the call still counts as running.
    pub(crate) fn finish<T>(mut self, mut trailer: Trailer, on_sealed: impl FnOnce(&str) -> T) -> io::Result<T> {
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
        lines.text("stdin_size", stdin.stored);
        lines.text("timing_size", timing_size);

        frame.add(&[stdout.gap(), STDERR]);
        frame.add_section(stderr)?;
        frame.add(&[END, &lines.0]);
        if stdin.stored > 0 {
            frame.add(&[STDIN]);
            frame.add_section(stdin)?;
        }
        if timing_size > 0 {
            frame.add(&[TIMING]);
            frame.add_sealed(&self.timing)?;
            frame.add(&[&last_entry, "\n"]);
        }
        let seal = frame.close()?;

        for spool in [stderr, stdin, &self.timing].into_iter().filter(|target| target.file.is_some()) {
            // One that stays does no harm: a finished log never looks at its spools.
            let _ = fs::remove_file(&spool.path);
        }
        let outcome = on_sealed(&seal);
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

    fn add_section(&mut self, target: &SectionFile) -> io::Result<()> {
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
        self.log.sync_data()?;
        Ok(seal)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::log::Log;
    use crate::log::codec::tests::awkward_bytes;

    fn write(dir: &Path, argv: &[Vec<u8>], chunks: &[(usize, Vec<u8>)]) -> (PathBuf, Writer) {
        let path = dir.join("call.log");
        let header = Header { argv: argv.to_vec(), ..Header::default() };
        let mut writer = Writer::create(&path, &header).unwrap();
        writer.set_pid(4321).unwrap();
        for (ms, (stream, chunk)) in (0..).step_by(7).zip(chunks) {
            writer.record(Stream::ALL[*stream], chunk, ms).unwrap();
        }
        (path, writer)
    }

    fn sent(chunks: &[(usize, Vec<u8>)], stream: Stream) -> Vec<u8> {
        let own = chunks.iter().filter(|(index, _)| *index == stream as usize);
        own.flat_map(|(_, chunk)| chunk.clone()).collect()
    }

    fn chunks() -> impl Strategy<Value = Vec<(usize, Vec<u8>)>> {
        prop::collection::vec((0..3_usize, awkward_bytes()), 0..6)
    }

    proptest! {
        #![proptest_config(crate::seeded(128))]

        #[test]
        fn any_bytes_in_any_chunks_replay_exactly(argv in prop::collection::vec(awkward_bytes(), 1..3), chunks in chunks()) {
            let dir = tempfile::tempdir().unwrap();
            let (path, writer) = write(dir.path(), &argv, &chunks);
            writer.finish(Trailer::default(), |_| ()).unwrap();
            prop_assert!(fs::read_to_string(&path).is_ok());
            let log = Log::open(&path).unwrap();
            prop_assert_eq!(log.damage().unwrap(), None);
            prop_assert_eq!(&log.header.argv, &argv);
            for stream in Stream::ALL {
                prop_assert_eq!(log.stream(stream).to_vec().unwrap(), sent(&chunks, stream));
                let timed: u64 = log.timing_entries().filter(|entry| entry.stream == stream).map(|entry| entry.bytes).sum();
                prop_assert_eq!(timed, sent(&chunks, stream).len() as u64);
            }
        }

        #[test]
        fn an_unfinished_log_holds_a_prefix_of_each_stream(chunks in chunks()) {
            let dir = tempfile::tempdir().unwrap();
            let (path, _) = write(dir.path(), &[b"x".to_vec()], &chunks);
            let log = Log::open(&path).unwrap();
            prop_assert!(log.trailer.is_none());
            for stream in Stream::ALL {
                let (kept, sent) = (log.stream(stream).to_vec().unwrap(), sent(&chunks, stream));
                prop_assert!(sent.starts_with(&kept) && kept.len() + 3 >= sent.len());
            }
        }
    }

    proptest! {
        // Each case writes thousands of files, which is slow on Windows.
        #![proptest_config(crate::seeded(if cfg!(windows) { 1 } else { 6 }))]

        #[test]
        fn every_changed_byte_and_every_cut_is_caught(chunks in chunks(), flip in 1..=255_u8) {
            let dir = tempfile::tempdir().unwrap();
            let (path, writer) = write(dir.path(), &[b"x".to_vec()], &chunks);
            writer.finish(Trailer::default(), |_| ()).unwrap();
            let whole = fs::read(&path).unwrap();
            let passes = |bytes: &[u8]| {
                fs::write(&path, bytes).unwrap();
                Log::open(&path).is_ok_and(|log| log.damage().unwrap().is_none())
            };
            prop_assert!(passes(&whole));
            for at in 0..whole.len() {
                let mut changed = whole.clone();
                changed[at] ^= if at % 2 == 0 { flip } else { 0x20 };
                prop_assert!(!passes(&changed), "byte {} changed", at);
                prop_assert!(!passes(&whole[..at]), "cut at {}", at);
            }
            prop_assert!(!passes(&[&whole[..], b"\n"].concat()));
        }
    }
}
