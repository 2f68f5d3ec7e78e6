//! Writing one file's history as sections of a patch.

use std::io::{self, Write};

use super::history::{History, Step, Version};
use super::sections::PatchReader;
use super::sparse::{self, Piece};
use super::{hunks, tidy};
use crate::workspace::{FileChange, TreePath};

/// Composing holds a file's hunks in memory. More bytes of them than this are given in sequence instead.
const MOST_COMPOSED: u64 = 2 << 20;
/// git checks a binary deletion by the old content's id, so it needs no data.
const NO_DATA: &[u8] = b"GIT binary patch\nliteral 0\nHcmV?d00001\n\n";

/// How a file stands in the net patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// The section of the one call that touched it.
    Verbatim,
    /// Only its name or its mode changed.
    HeaderOnly,
    Composed {
        added: u64,
        removed: u64,
    },
    /// `git apply` would leave the file in place if it were given an edit and then the deletion.
    DeletionById,
    /// Each call's hunks or binary data in turn.
    Sequence,
    /// It was too large for a call's patch.
    Missing,
}

impl Form {
    pub(crate) fn choose(history: &History, reader: &mut PatchReader<'_>) -> io::Result<Self> {
        if matches!(&history.steps[..], [only] if only.section.is_some()) {
            return Ok(Self::Verbatim);
        }
        if history.start().zip(history.end()).is_some_and(|(old, new)| old.content.id == new.content.id) {
            return Ok(Self::HeaderOnly);
        }
        if let Some(pieces) = compose(history, reader)? {
            let added = pieces.iter().filter(|piece| matches!(piece, Piece::Added(_))).count() as u64;
            let removed = pieces.iter().filter(|piece| matches!(piece, Piece::Removed(_))).count() as u64;
            return Ok(Self::Composed { added, removed });
        }
        Ok(if history.end().is_none() {
            Self::DeletionById
        } else if edits(history).all(|step| step.section.is_some()) {
            Self::Sequence
        } else {
            Self::Missing
        })
    }

    pub(crate) fn change(self, history: &History) -> FileChange {
        let (added, removed) = match (self, history.steps[0].section) {
            (Self::Verbatim, Some(section)) if !section.is_binary => (Some(section.added), Some(section.removed)),
            (Self::Composed { added, removed }, _) => (Some(added), Some(removed)),
            (Self::HeaderOnly, _) => (Some(0), Some(0)),
            _ => (None, None),
        };
        FileChange {
            path: history.path().clone(),
            from: history.start().map(|old| old.path.clone()).filter(|from| from != history.path()),
            old: history.start().map(|old| old.content.clone()),
            new: history.end().map(|new| new.content.clone()),
            added,
            removed,
            in_patch: self != Self::Missing,
        }
    }

    pub(crate) fn write(self, history: &History, reader: &mut PatchReader<'_>, out: &mut dyn Write) -> io::Result<()> {
        let header = Header { old: history.start(), new: history.end() };
        match self {
            Self::Verbatim => {
                let Step { call, section, .. } = &history.steps[0];
                section.iter().try_for_each(|section| reader.copy(*call, section.start, section.end, out))
            }
            Self::HeaderOnly | Self::Composed { added: 0, removed: 0 } => header.write(out),
            Self::Composed { .. } => {
                let pieces = compose(history, reader)?;
                let pieces = pieces.ok_or_else(|| io::Error::other("a log changed while it was being read"))?;
                header.write(out)?;
                header.write_names(out)?;
                hunks::write(&pieces, out)
            }
            Self::DeletionById => header.write(out).and_then(|()| out.write_all(NO_DATA)),
            Self::Sequence => write_sequence(history, reader, out),
            Self::Missing => Ok(()),
        }
    }
}

/// The steps that changed the file's bytes.
fn edits(history: &History) -> impl Iterator<Item = &Step> {
    history.steps.iter().filter(|step| !step.keeps_bytes())
}

fn compose(history: &History, reader: &mut PatchReader<'_>) -> io::Result<Option<Vec<Piece>>> {
    let size: u64 = edits(history).filter_map(|step| step.section).map(|section| section.end - section.start).sum();
    if !history.is_text() || size > MOST_COMPOSED {
        return Ok(None);
    }
    let mut pieces = Vec::new();
    for step in edits(history) {
        let mut hunks = Vec::new();
        copy_body(step, reader, &mut hunks)?;
        let Some(applied) = sparse::apply(pieces, &hunks) else { return Ok(None) };
        pieces = applied;
    }
    Ok(Some(tidy::tidy(pieces)))
}

fn copy_body(step: &Step, reader: &mut PatchReader<'_>, out: &mut dyn Write) -> io::Result<()> {
    match step.section.and_then(|section| section.body.zip(Some(section.end))) {
        Some((start, end)) => reader.copy(step.call, start, end, out),
        None => Ok(()),
    }
}

/// `git apply` reads the source of a rename from the tree, and not from an earlier section. So the first section
/// takes the file to its last name and mode, and the others edit it there.
fn write_sequence(history: &History, reader: &mut PatchReader<'_>, out: &mut dyn Write) -> io::Result<()> {
    let Some(end) = history.end() else { return Ok(()) };
    let mut old = history.start().cloned();
    for step in edits(history) {
        let mut new = end.clone();
        // Between a deletion and an addition, both of text, the file is empty and git reads no id.
        new.content.id =
            step.new.as_ref().map_or_else(|| "e".repeat(end.content.id.len()).into(), |it| it.content.id.clone());
        let has_hunks = step.section.is_some_and(|section| section.body.is_some() && !section.is_binary);
        // A section that neither adds, edits nor moves is an error to git.
        if old.is_some() && step.section.is_some_and(|section| section.body.is_none()) {
            continue;
        }
        let header = Header { old: old.as_ref(), new: Some(&new) };
        header.write(out)?;
        if has_hunks {
            header.write_names(out)?;
        }
        copy_body(step, reader, out)?;
        old = Some(new);
    }
    Ok(())
}

struct Header<'a> {
    old: Option<&'a Version>,
    new: Option<&'a Version>,
}

impl Header<'_> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (Some(first), Some(last)) = (self.old.or(self.new), self.new.or(self.old)) else { return Ok(()) };
        let (old, new) = (&first.content, &last.content);
        out.write_all(&[b"diff --git ", &name("a/", &first.path)[..], b" ", &name("b/", &last.path), b"\n"].concat())?;
        let nothing = "0".repeat(old.id.len());
        if self.old.is_none() {
            return writeln!(out, "new file mode {:06o}\nindex {nothing}..{}", new.mode, new.id);
        }
        if self.new.is_none() {
            return writeln!(out, "deleted file mode {:06o}\nindex {}..{nothing}", old.mode, old.id);
        }
        if old.mode != new.mode {
            writeln!(out, "old mode {:06o}\nnew mode {:06o}", old.mode, new.mode)?;
        }
        if first.path != last.path {
            let (from, to) = (name("", &first.path), name("", &last.path));
            out.write_all(&[b"rename from ", &from[..], b"\nrename to ", &to, b"\n"].concat())?;
        }
        if old.id != new.id {
            let mode = if old.mode == new.mode { format!(" {:06o}", old.mode) } else { String::new() };
            writeln!(out, "index {}..{}{mode}", old.id, new.id)?;
        }
        Ok(())
    }

    /// The two lines that stand before hunks.
    fn write_names(&self, out: &mut dyn Write) -> io::Result<()> {
        for (lead, prefix, version) in [(b"--- ", "a/", self.old), (b"+++ ", "b/", self.new)] {
            let name = version.map_or_else(|| b"/dev/null".to_vec(), |version| name(prefix, &version.path));
            // The tab shows where a name with spaces ends.
            let end: &[u8] = if name.contains(&b' ') { b"\t\n" } else { b"\n" };
            out.write_all(&[lead, &name[..], end].concat())?;
        }
        Ok(())
    }
}

fn name(prefix: &str, path: &TreePath) -> Vec<u8> {
    TreePath::from([prefix.as_bytes(), path.as_bytes()].concat()).quoted().into_owned().into_bytes()
}
