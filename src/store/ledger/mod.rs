//! A hash chain of the calls and records that were started, sealed or pruned in a folder. Each line is
//! `HASH KIND SEAL ID TASK`, where the hash covers the hash before it and the rest of the line.

pub(crate) mod history;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use crate::base::digest::Digest;
use crate::base::files::{self, Scratch, read_at};
use crate::base::locks;
use crate::log::{Sibling, file_name_of};

pub(crate) const FILE: &str = "ledger.txt";
/// What the first line chains from.
pub(crate) const GENESIS: &str = "0000000000000000000000000000000000000000000000000000000000000000";
/// Room for two lines of the longest file name.
const TAIL: u64 = 2048;
/// How long anyone waits for the ledger.
const PATIENCE: Duration = Duration::from_secs(3);
/// The folder of the lines that are promised and not yet entered, each in a file named by its id and kind.
const PENDING: &str = ".pending";
/// Stands in for the lock in a folder that offers none.
const TURN_FILE: &str = "ledger.txt.lock";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum LedgerKind {
    Started,
    Sealed,
    Pruned,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LedgerLine<'a> {
    pub(crate) kind: LedgerKind,
    /// `-` for a log that has none.
    pub(crate) seal: &'a str,
    pub(crate) id: &'a str,
    /// From [`owner_of`]. Older lines have none.
    pub(crate) owner: Option<&'a str>,
}

impl LedgerLine<'_> {
    fn text(&self) -> String {
        let owner = self.owner.map(|owner| format!(" {owner}")).unwrap_or_default();
        format!("{} {} {}{owner}", self.kind, self.seal, self.id)
    }
}

/// A task as a line names it: one word of a bounded length.
pub(crate) fn owner_of(task: Option<&str>) -> String {
    match task {
        None => "task=".into(),
        Some(task) if task.len() <= 100 && task.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c)) => {
            format!("task={task}")
        }
        Some(task) => format!("task=#{:.32}", Digest::of(task.as_bytes()).sha256),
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

fn chained(mut previous: String, texts: impl Iterator<Item = String>) -> String {
    let mut lines = String::new();
    for text in texts {
        previous = hash_after(&previous, &text);
        lines.extend([&previous, " ", &text, "\n"]);
    }
    lines
}

/// A busy ledger delays the line, and does not lose it.
pub(crate) fn enter(dir: &Path, line: LedgerLine<'_>) -> io::Result<()> {
    append(dir, &[line]).or_else(|error| if is_busy(&error) { promise(dir, line) } else { Err(error) })
}

pub(crate) fn is_busy(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::TimedOut
}

/// Leaves a line for the next writer or reader to enter, once its log exists.
pub(crate) fn promise(dir: &Path, line: LedgerLine<'_>) -> io::Result<()> {
    files::create_private_dir(&dir.join(PENDING))?;
    files::create_private(&dir.join(PENDING).join(format!("{}.{}", line.id, line.kind)))?
        .write_all(format!("{}\n", line.text()).as_bytes())
}

/// The files and texts of the promised lines that are due, oldest first.
fn due(dir: &Path) -> Vec<(PathBuf, String)> {
    let mut lines = Vec::new();
    for entry in fs::read_dir(dir.join(PENDING)).into_iter().flatten().flatten() {
        let log = dir.join(file_name_of(&entry.path().file_stem().unwrap_or_default().to_string_lossy()));
        let (is_drafted, text) = (Sibling::New.of(&log).exists(), fs::read_to_string(entry.path()).unwrap_or_default());
        match text.strip_suffix('\n') {
            Some(text) if log.exists() => {
                lines.push((entry.metadata().and_then(|it| it.modified()).ok(), entry.path(), text.into()))
            }
            _ if is_drafted || log.exists() => {}
            _ => drop(fs::remove_file(entry.path())),
        }
    }
    // A start and an end may have the same time.
    lines.sort_by_key(|(time, _, text): &(_, _, String)| (*time, !text.starts_with("started")));
    lines.into_iter().map(|(_, file, text)| (file, text)).collect()
}

/// Enters the lines that are due, and then these.
pub(crate) fn append(dir: &Path, entries: &[LedgerLine<'_>]) -> io::Result<()> {
    let mut file = files::private().read(true).create(true).truncate(false).open(dir.join(FILE))?;
    let _turn = take_turn(dir, &file)?;
    let End { length, hash } = end_of(&file)?;
    if length < file.metadata()?.len() {
        file.set_len(length)?;
    }
    // A writer may have been killed between entering a promised line and removing its file.
    let due = due(dir);
    let recent = bytes_between(&file, length.saturating_sub(if due.is_empty() { 0 } else { 1 << 16 }), length)?;
    let late = due.iter().map(|(_, text)| text.clone());
    let late = late.filter(|text| memchr::memmem::find(&recent, text.as_bytes()).is_none());
    file.seek(SeekFrom::Start(length))?;
    file.write_all(chained(hash, late.chain(entries.iter().map(LedgerLine::text))).as_bytes())?;
    due.iter().for_each(|(file, _)| drop(fs::remove_file(file)));
    // A lost `sealed` line leaves a log unseen, but a lost `pruned` line would look like tampering.
    if entries.iter().any(|entry| entry.kind == LedgerKind::Pruned) { locks::sync(&file) } else { Ok(()) }
}

/// Keeps other writers out until the file and the result are dropped.
fn take_turn(dir: &Path, file: &File) -> io::Result<Option<Scratch>> {
    match locks::lock_within(file, PATIENCE, "another process holds it; continue or end any that is suspended") {
        Err(error) if locks::is_not_offered(&error) => {}
        locked => return locked.map(|()| None),
    }
    let path = dir.join(TURN_FILE);
    let is_taken = |error: &io::Error| error.kind() == io::ErrorKind::AlreadyExists;
    match patiently(is_taken, || files::create_private(&path)) {
        Err(error) if is_taken(&error) => {
            Err(io::Error::other(format!("{} is in the way; delete it if no call is running", path.display())))
        }
        created => created.map(|_| Some(Scratch(path))),
    }
}

fn patiently<T>(may_pass: impl Fn(&io::Error) -> bool, mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(error) if may_pass(&error) && start.elapsed() < PATIENCE => thread::sleep(locks::POLL),
            outcome => return outcome,
        }
    }
}

/// Reads from an offset. Where locks are mandatory, it waits for a writer to let go.
struct Unlocked<'a> {
    file: &'a File,
    at: u64,
}

impl Read for Unlocked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = patiently(locks::is_locked_out, || read_at(self.file, buffer, self.at))?;
        self.at += read as u64;
        Ok(read)
    }
}

fn bytes_between(file: &File, start: u64, end: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity((end - start) as usize);
    Unlocked { file, at: start }.take(end - start).read_to_end(&mut bytes).map(|_| bytes)
}

/// Where the last whole line ends, and its hash. No writer ever changes what comes before.
struct End {
    length: u64,
    hash: String,
}

/// A line that a crash cut short, or left NULs in, was never part of the chain.
fn end_of(file: &File) -> io::Result<End> {
    let mut length = line_start(file, file.metadata()?.len())?;
    while length > 0 {
        let start = line_start(file, length - 1)?;
        let line = bytes_between(file, start, length.min(start + TAIL))?;
        if !line.contains(&0) {
            let hash = String::from_utf8_lossy(&line).split([' ', '\r', '\n']).next().unwrap_or_default().to_owned();
            return Ok(End { length, hash });
        }
        length = start;
    }
    Ok(End { length, hash: GENESIS.into() })
}

/// The offset after the last newline before `end`, or 0.
fn line_start(file: &File, mut end: u64) -> io::Result<u64> {
    while end > 0 {
        let start = end.saturating_sub(TAIL);
        if let Some(newline) = memchr::memrchr(b'\n', &bytes_between(file, start, end)?) {
            return Ok(start + newline as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}

/// Visits each whole line in order. One that is malformed is `None`. It takes no lock, so it holds up no writer.
pub(crate) fn read(dir: &Path, mut visit: impl FnMut(Option<Link<'_>>)) -> io::Result<()> {
    if !due(dir).is_empty() {
        // A reader that may not write does without them.
        let _ = append(dir, &[]);
    }
    let file = match File::open(dir.join(FILE)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    let whole = Unlocked { file: &file, at: 0 }.take(end_of(&file)?.length);
    let (mut reader, mut line) = (BufReader::with_capacity(64 << 10, whole), Vec::new());
    while (&mut reader).take(TAIL).read_until(b'\n', &mut line)? > 0 {
        if line.ends_with(b"\n") || line.len() as u64 == TAIL {
            visit(std::str::from_utf8(&line).ok().and_then(parse));
        }
        line.clear();
    }
    Ok(())
}

/// The first seal that was entered for each wanted id. A later line cannot replace it.
pub(crate) fn first_seals(dir: &Path, is_wanted: impl Fn(&str) -> bool) -> io::Result<BTreeMap<String, String>> {
    let mut seals = BTreeMap::new();
    read(dir, |link| {
        if let Some(LedgerLine { kind: LedgerKind::Sealed, id, seal, .. }) = link.and_then(|link| link.entry)
            && is_wanted(id)
        {
            seals.entry(id.into()).or_insert_with(|| seal.into());
        }
    })?;
    Ok(seals)
}

fn parse(line: &str) -> Option<Link<'_>> {
    let (hash, text) = line.lines().next()?.split_once(' ')?;
    let (kind, rest) = text.split_once(' ')?;
    let Ok(kind) = kind.parse() else { return Some(Link { hash, text, entry: None }) };
    let (seal, rest) = rest.split_once(' ')?;
    let named = rest.rsplit_once(' ').filter(|(_, owner)| owner.starts_with("task="));
    let (id, owner) = named.map_or((rest, None), |(id, owner)| (id, Some(owner)));
    Some(Link { hash, text, entry: Some(LedgerLine { kind, seal, id, owner }) })
}
