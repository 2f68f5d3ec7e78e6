//! Opening a log, finished or not.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::contents::{self, Listed, STDIN, TIMING};
use super::fields::Fields;
use super::header::{self, Header, Sizes};
use super::section::Section;
use super::timing::{self, TimingEntry};
use super::{END, SEAL, STDERR, STDOUT, Sibling, Trailer, is_running, python};
use crate::base::files::{FnWriter, copy_all};
use crate::model::{Context, Error, Result, State, Stream};

/// Far above what any system lets a command line be.
const MAX_LINES: u64 = 64 << 20;
const SEAL_LINE: u64 = SEAL.len() as u64 + 65;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Native,
    Python,
}

/// A log as it stood when it was opened.
#[derive(Clone, Debug)]
pub(crate) struct Log {
    pub(crate) path: PathBuf,
    pub(crate) origin: Origin,
    pub(crate) header: Header,
    /// `None` while the call runs, and if it was lost.
    pub(crate) trailer: Option<Trailer>,
    pub(crate) seal: Option<String>,
    pub(crate) state: State,
    /// What the reader could not be sure of.
    pub(crate) doubts: Vec<String>,
    /// Whether the gateway had begun to finish the log.
    pub(crate) was_closing: bool,
    pub(super) whole: Section,
    /// By [`Stream`].
    pub(super) streams: [Section; 3],
    pub(super) timing: Section,
    /// Every section after the trailer.
    pub(super) sections: Vec<(Listed, Section)>,
}

impl Log {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let first = Self::read(path)?;
        if first.trailer.is_some() || first.origin == Origin::Python {
            return Ok(first);
        }
        // The call may finish, and remove its spools, at any moment. So take the spools and ask
        // the lock first; if the log is still unfinished after that, both answers hold.
        let spools = [Sibling::Stderr, Sibling::Stdin, Sibling::Timing].map(|spool| {
            let file = File::open(spool.of(path)).ok()?;
            Some((0..file.metadata().ok()?.len(), Arc::new(file)))
        });
        let running = is_running(path);
        let mut log = Self::read(path)?;
        if log.trailer.is_none() {
            log.state = if running { State::Running } else { State::Lost };
            let [_, stderr, stdin] = &mut log.streams;
            for (section, spool) in [stderr, stdin, &mut log.timing].into_iter().zip(spools) {
                if let Some((range, file)) = spool {
                    *section = Section::escaped(&file, range);
                }
            }
        }
        Ok(log)
    }

    fn read(path: &Path) -> Result<Self> {
        let no_log = |reason: &str| Error::NotALog { path: path.to_owned(), reason: reason.to_owned() };
        // Opening a FIFO would wait for a writer.
        if !path.metadata().at("open", path)?.is_file() {
            return Err(no_log("it is not a regular file"));
        }
        let file = Arc::new(File::open(path).at("open", path)?);
        // Before the header is read: if that still has no sizes, all up to here is stdout.
        let length = file.metadata().at("read", path)?.len();
        let text = match read_header(&file).at("read", path)? {
            Some(text) => text,
            None if length == 0 => return Err(no_log("it is empty")),
            None => return Err(no_log("it does not start with a log's header")),
        };
        let body = text.len() as u64;
        let text = String::from_utf8_lossy(&text);
        let mut fields = Fields::parse(&text);
        let format = match fields.text("format") {
            None => None,
            Some(format) => match format.parse() {
                Ok(known @ 1..=header::FORMAT) => Some(known),
                _ => return Err(no_log(&format!("this version cannot read format {format:?}; upgrade cli-gateway"))),
            },
        };
        let origin = if format.is_some() { Origin::Native } else { Origin::Python };
        fields.escaped = origin == Origin::Native;
        let empty = Section::plain(&file, 0..0);
        let mut log = Self {
            path: path.to_owned(),
            origin,
            header: Header::parse(&fields).ok_or_else(|| no_log("its header has no valid timestamp"))?,
            trailer: None,
            seal: None,
            state: State::Lost,
            doubts: Vec::new(),
            was_closing: false,
            whole: Section::plain(&file, 0..length),
            streams: [Section::escaped(&file, body..length), empty.clone(), empty.clone()],
            timing: empty,
            sections: Vec::new(),
        };
        match format {
            Some(format) => log.read_frame(&file, body, header::parse_sizes(&fields), format),
            None => python::read(&mut log, &file, &fields, text.ends_with("\r\n"), body..length),
        }
        .at("read", path)?;
        log.state = log.trailer.as_ref().map_or(State::Lost, |trailer| trailer.state);
        Ok(log)
    }

    /// Walks the sections by their sizes. Where the walk fails, the log counts as unfinished.
    fn read_frame(&mut self, file: &Arc<File>, body: u64, sizes: Sizes, format: u32) -> io::Result<()> {
        let Some([stdout, stderr]) = sizes else { return Ok(()) };
        let length = file.metadata()?.len();
        self.was_closing = true;
        self.whole = Section::plain(file, 0..length);
        let mut walk = Walk { file, at: body, length };
        self.streams[0] = Section::escaped(file, walk.section(stdout));
        if !walk.passes(STDERR)? {
            return Ok(());
        }
        self.streams[1] = Section::escaped(file, walk.section(stderr));
        if !walk.passes(END)? {
            return Ok(());
        }
        let text = walk.trailer()?;
        let fields = Fields::parse(&text);
        let Some(list) = contents::read(&fields, format) else { return Ok(()) };
        for listed in list {
            if !walk.passes(&contents::marker(&listed.name))? {
                return Ok(());
            }
            let section = Section::escaped(file, walk.section(listed.stored));
            match listed.name.as_str() {
                STDIN => self.streams[2] = section.clone(),
                TIMING => self.timing = section.clone(),
                _ => {}
            }
            self.sections.push((listed, section));
        }
        if walk.passes(SEAL)? && walk.at - SEAL.len() as u64 + SEAL_LINE == length {
            let seal = Section::plain(file, walk.at..length).to_vec()?;
            self.seal = String::from_utf8_lossy(&seal).strip_suffix('\n').map(str::to_owned);
            self.trailer = Trailer::parse(&fields).filter(|_| self.seal.is_some());
        }
        Ok(())
    }

    /// The file's name, less `.log`. A record's is its whole name.
    pub(crate) fn id(&self) -> String {
        Self::id_at(&self.path)
    }

    pub(crate) fn id_at(path: &Path) -> String {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.strip_suffix(".log").unwrap_or(&name).to_owned()
    }

    /// The stream's exact bytes.
    pub(crate) fn stream(&self, stream: Stream) -> Section {
        self.streams[stream as usize].clone()
    }

    /// The exact bytes of a section after the trailer. An unfinished log has none, since it may be cut short.
    pub(crate) fn section(&self, name: &str) -> Option<Section> {
        self.trailer.as_ref()?;
        self.sections.iter().find(|(listed, _)| listed.name == name).map(|(_, section)| section.clone())
    }

    /// The file as it stands.
    pub(crate) fn text(&self) -> Section {
        self.whole.clone()
    }

    /// Writes the file with only the line breaks of each stream, so that every other line keeps its number.
    pub(crate) fn write_frame(&self, out: &mut dyn io::Write) -> io::Result<()> {
        let mut done = 0;
        // An unfinished log has all but stdout in other files.
        for stream in &self.streams[..if self.trailer.is_some() { 3 } else { 1 }] {
            if stream.range.start >= done && !stream.range.is_empty() {
                copy_all(self.text().after(done).take(stream.range.start - done), out)?;
                let breaks = |bytes: &[u8]| out.write_all(&vec![b'\n'; memchr::memchr_iter(b'\n', bytes).count()]);
                copy_all(self.text().after(stream.range.start).take(stream.stored_len()), &mut FnWriter(breaks))?;
                done = stream.range.end;
            }
        }
        copy_all(self.text().after(done), out).map(drop)
    }

    /// The part of the file that the seal covers, with the streams still inside.
    pub(super) fn sealed_range(&self) -> Range<u64> {
        0..self.whole.range.end.saturating_sub(SEAL_LINE)
    }

    pub(crate) fn timing_entries(&self) -> impl Iterator<Item = TimingEntry> + use<> {
        timing::read(self.timing.clone())
    }
}

/// The header with its closing marker, or `None` if the file has none.
fn read_header(file: &File) -> io::Result<Option<Vec<u8>>> {
    let mut reader = BufReader::with_capacity(2048, file.take(MAX_LINES));
    if !reader.fill_buf()?.starts_with(b"# command:") {
        return Ok(None);
    }
    let mut text = Vec::new();
    loop {
        let start = text.len();
        if reader.read_until(b'\n', &mut text)? == 0 {
            return Ok(None);
        }
        if text.ends_with(b"\n") && text[start..].trim_ascii_end() == STDOUT.trim_end().as_bytes() {
            return Ok(Some(text));
        }
    }
}

struct Walk<'a> {
    file: &'a Arc<File>,
    at: u64,
    length: u64,
}

impl Walk<'_> {
    fn section(&mut self, size: u64) -> Range<u64> {
        let start = self.at;
        self.at = start.saturating_add(size).min(self.length);
        start..self.at
    }

    /// Steps over a marker, and the newline that may have been added before it.
    fn passes(&mut self, marker: &str) -> io::Result<bool> {
        let ahead = Section::plain(self.file, self.at..self.at + marker.len() as u64 + 1).to_vec()?;
        let gap = usize::from(ahead.starts_with(b"\n"));
        let found = ahead[gap..].starts_with(marker.as_bytes());
        if found {
            self.at += (gap + marker.len()) as u64;
        }
        Ok(found)
    }

    /// The trailer's lines, up to the next marker or the seal.
    fn trailer(&mut self) -> io::Result<String> {
        let mut file: &File = self.file;
        io::Seek::seek(&mut file, io::SeekFrom::Start(self.at))?;
        let mut reader = BufReader::with_capacity(2048, file.take(MAX_LINES));
        let mut text = Vec::new();
        // The writer always ends the trailer with this key.
        let mut last = false;
        while !last && reader.fill_buf()?.starts_with(b"#") {
            let start = text.len();
            reader.read_until(b'\n', &mut text)?;
            last = text[start..].starts_with(b"# timing_size: ");
        }
        self.at += text.len() as u64;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }
}
