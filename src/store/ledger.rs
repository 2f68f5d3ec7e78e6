//! A hash chain of the calls and records that were sealed or pruned in a folder. Each line is
//! `HASH KIND SEAL ID`, where the hash covers the hash before it and the rest of the line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use crate::base::digest::Digest;
use crate::base::files::{self, read_at};

pub(crate) const FILE: &str = "ledger.txt";
/// What the first line chains from.
pub(crate) const GENESIS: &str = "0000000000000000000000000000000000000000000000000000000000000000";
/// Room for two lines of the longest file name.
const TAIL: u64 = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LedgerKind {
    Sealed,
    Pruned,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LedgerLine<'a> {
    pub(crate) kind: LedgerKind,
    /// `-` for a pruned log that had none.
    pub(crate) seal: &'a str,
    pub(crate) id: &'a str,
}

impl LedgerLine<'_> {
    fn text(&self) -> String {
        format!("{} {} {}", if self.kind == LedgerKind::Sealed { "sealed" } else { "pruned" }, self.seal, self.id)
    }
}

/// A line as it was read.
pub(crate) struct Link<'a> {
    pub(crate) hash: &'a str,
    /// All that follows the hash.
    text: &'a str,
    /// `None` for a kind that this version does not know.
    pub(crate) entry: Option<LedgerLine<'a>>,
}

impl Link<'_> {
    pub(crate) fn follows(&self, previous: &str) -> bool {
        hash_after(previous, self.text) == self.hash
    }
}

fn hash_after(previous: &str, text: &str) -> String {
    Digest::of(format!("{previous} {text}").as_bytes()).sha256
}

pub(crate) fn append(dir: &Path, entries: &[LedgerLine<'_>]) -> io::Result<()> {
    let mut file = files::private().read(true).create(true).truncate(false).open(dir.join(FILE))?;
    file.lock()?;
    let length = file.metadata()?.len();
    let start = length.saturating_sub(TAIL);
    let mut tail = vec![0; (length - start) as usize];
    let read = read_at(&file, &mut tail, start)?;
    // A line that a crash cut short was never part of the chain.
    let whole = memchr::memrchr(b'\n', &tail[..read]).map_or(0, |newline| newline + 1);
    if whole < tail.len() {
        file.set_len(start + whole as u64)?;
    }
    let text = String::from_utf8_lossy(&tail[..whole]);
    let mut previous = text.lines().next_back().and_then(|line| line.split(' ').next()).unwrap_or(GENESIS).to_owned();
    let mut lines = String::new();
    for entry in entries {
        previous = hash_after(&previous, &entry.text());
        lines.extend([&previous, " ", &entry.text(), "\n"]);
    }
    file.seek(SeekFrom::Start(start + whole as u64))?;
    file.write_all(lines.as_bytes())?;
    // A lost `sealed` line leaves a log unseen, but a lost `pruned` line would look like tampering.
    if entries.iter().any(|entry| entry.kind == LedgerKind::Pruned) { file.sync_data() } else { Ok(()) }
}

/// Visits each whole line in order. One that is malformed is `None`.
pub(crate) fn read(dir: &Path, mut visit: impl FnMut(Option<Link<'_>>)) -> io::Result<()> {
    let file = match File::open(dir.join(FILE)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    file.lock_shared()?;
    let (mut reader, mut line) = (BufReader::with_capacity(64 << 10, file), Vec::new());
    while (&mut reader).take(TAIL).read_until(b'\n', &mut line)? > 0 {
        if line.ends_with(b"\n") || line.len() as u64 == TAIL {
            visit(std::str::from_utf8(&line).ok().and_then(parse));
        }
        line.clear();
    }
    Ok(())
}

fn parse(line: &str) -> Option<Link<'_>> {
    let (hash, text) = line.lines().next()?.split_once(' ')?;
    let (kind, rest) = text.split_once(' ')?;
    let kind = match kind {
        "sealed" => LedgerKind::Sealed,
        "pruned" => LedgerKind::Pruned,
        _ => return Some(Link { hash, text, entry: None }),
    };
    let (seal, id) = rest.split_once(' ')?;
    Some(Link { hash, text, entry: Some(LedgerLine { kind, seal, id }) })
}
