//! Where each file stands in a call's patch, and reading it from there in flat memory.

use std::collections::HashMap;
use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};

use crate::base::files::{copy_all, skip};
use crate::log::{Log, Section};
use crate::workspace::{RecordedChanges, TreePath};

/// No line of a header is longer, and of any other line only the start matters.
const LONGEST_HEADER: usize = 64 << 10;
/// A task may have more calls than a process may have open files.
const OPEN_LOGS: usize = 32;

/// One `diff --git` section, by its offsets in the patch.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FileSection {
    pub(crate) start: u64,
    /// Where its hunks or its binary data start, if it has any.
    pub(crate) body: Option<u64>,
    pub(crate) end: u64,
    pub(crate) is_binary: bool,
    pub(crate) added: u64,
    pub(crate) removed: u64,
}

/// By the file's new name. A file that changed its type has two.
pub(crate) type Sections = HashMap<TreePath, Vec<FileSection>>;

#[derive(Debug)]
pub(crate) struct Patch {
    log_path: PathBuf,
    marks: Vec<Mark>,
}

/// A place where reading can start. The log stores the patch with escapes, so its offsets are not the patch's.
#[derive(Debug)]
struct Mark {
    stored: u64,
    offset: u64,
}

fn open(log_path: &Path) -> io::Result<Option<Section>> {
    Ok(Log::open(log_path).map_err(io::Error::other)?.section(RecordedChanges::PATCH_SECTION))
}

impl Patch {
    pub(crate) fn scan(log_path: &Path) -> io::Result<(Self, Sections)> {
        let mut patch = Self { log_path: log_path.to_owned(), marks: Vec::new() };
        let Some(mut text) = open(log_path)? else { return Ok((patch, Sections::new())) };
        let (mut scanner, stored_len) = (Scanner::default(), text.stored_len());
        let (mut line, mut line_start, mut offset) = (Vec::new(), 0, 0);
        loop {
            patch.marks.push(Mark { stored: stored_len - text.stored_len(), offset });
            let chunk = text.fill_buf()?;
            if chunk.is_empty() {
                scanner.close(offset);
                return Ok((patch, scanner.sections));
            }
            for part in chunk.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(&part[..part.len().min(LONGEST_HEADER - line.len())]);
                offset += part.len() as u64;
                if part.ends_with(b"\n") {
                    scanner.take(line.strip_suffix(b"\n").unwrap_or(&line), line_start);
                    line.clear();
                    line_start = offset;
                }
            }
            let length = chunk.len();
            text.consume(length);
        }
    }
}

#[derive(Default)]
struct Scanner {
    sections: Sections,
    path: Option<TreePath>,
    section: FileSection,
}

impl Scanner {
    fn take(&mut self, line: &[u8], offset: u64) {
        if let Some(names) = line.strip_prefix(b"diff --git ") {
            self.close(offset);
            // Unless the file was renamed, which a later line says, the two names are equally long.
            let second = TreePath::unquote(names.get(names.len() / 2 + 1..).unwrap_or_default());
            self.path = second.as_bytes().strip_prefix(b"b/").map(|path| path.to_vec().into());
            self.section = FileSection { start: offset, ..FileSection::default() };
        } else if self.section.body.is_some() {
            self.section.added += u64::from(line.starts_with(b"+"));
            self.section.removed += u64::from(line.starts_with(b"-"));
        } else if let Some(name) = line.strip_prefix(b"rename to ") {
            self.path = Some(TreePath::unquote(name));
        } else if line.starts_with(b"@@ ") || line == b"GIT binary patch" {
            self.section.body = Some(offset);
            self.section.is_binary = !line.starts_with(b"@@ ");
        }
    }

    fn close(&mut self, end: u64) {
        if let Some(path) = self.path.take() {
            self.sections.entry(path).or_default().push(FileSection { end, ..self.section });
        }
    }
}

/// Keeps its place in each patch, since files are mostly asked for in the patch's own order.
pub(crate) struct PatchReader<'a> {
    patches: &'a [Patch],
    cursors: HashMap<usize, Cursor>,
}

struct Cursor {
    text: Section,
    offset: u64,
}

impl<'a> PatchReader<'a> {
    pub(crate) fn new(patches: &'a [Patch]) -> Self {
        Self { patches, cursors: HashMap::new() }
    }

    /// Copies the bytes from `start` to `end` of one call's patch.
    pub(crate) fn copy(&mut self, call: usize, start: u64, end: u64, out: &mut dyn Write) -> io::Result<()> {
        let patch = &self.patches[call];
        let changed = || io::Error::other(format!("{} changed while it was being read", patch.log_path.display()));
        let mark = &patch.marks[patch.marks.partition_point(|mark| mark.offset <= start) - 1];
        let mut cursor = match self.cursors.remove(&call) {
            Some(cursor) if (mark.offset..=start).contains(&cursor.offset) => cursor,
            _ => Cursor { text: open(&patch.log_path)?.ok_or_else(changed)?.after(mark.stored), offset: mark.offset },
        };
        skip(&mut cursor.text, start - cursor.offset)?;
        if copy_all((&mut cursor.text).take(end - start), out)? != end - start {
            return Err(changed());
        }
        cursor.offset = end;
        if self.cursors.len() < OPEN_LOGS {
            self.cursors.insert(call, cursor);
        }
        Ok(())
    }
}
