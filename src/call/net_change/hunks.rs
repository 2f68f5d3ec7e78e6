//! Writing a composed file as unified hunks.

use std::io::{self, Write};
use std::ops::Range;

use super::sparse::Piece;

const CONTEXT: usize = 3;

/// A number of lines on each side of a patch.
#[derive(Clone, Copy, Default)]
struct Lines {
    old: u64,
    new: u64,
}

impl Lines {
    fn and(mut self, pieces: &[Piece]) -> Self {
        for piece in pieces {
            let (old, new) = match piece {
                Piece::Unknown(lines) => (*lines, *lines),
                Piece::Kept(_) => (1, 1),
                Piece::Removed(_) => (1, 0),
                Piece::Added(_) => (0, 1),
            };
            self = Self { old: self.old + old, new: self.new + new };
        }
        self
    }
}

pub(crate) fn write(pieces: &[Piece], out: &mut dyn Write) -> io::Result<()> {
    let (mut before, mut done) = (Lines::default(), 0);
    // An empty range names the line before it.
    let range = |before: u64, length: u64| format!("{},{length}", before + u64::from(length > 0));
    for hunk in hunks(pieces) {
        before = before.and(&pieces[done..hunk.start]);
        done = hunk.start;
        let length = Lines::default().and(&pieces[hunk.clone()]);
        writeln!(out, "@@ -{} +{} @@", range(before.old, length.old), range(before.new, length.new))?;
        pieces[hunk].iter().try_for_each(|piece| write_line(piece, out))?;
    }
    Ok(())
}

/// Each change with its context, joined where they touch.
fn hunks(pieces: &[Piece]) -> Vec<Range<usize>> {
    let is_kept = |piece: &&Piece| matches!(piece, Piece::Kept(_));
    let mut hunks: Vec<Range<usize>> = Vec::new();
    for (place, piece) in pieces.iter().enumerate() {
        if !matches!(piece, Piece::Added(_) | Piece::Removed(_)) {
            continue;
        }
        let start = place - pieces[..place].iter().rev().take(CONTEXT).take_while(is_kept).count();
        let end = place + 1 + pieces[place + 1..].iter().take(CONTEXT).take_while(is_kept).count();
        match hunks.last_mut() {
            Some(last) if start <= last.end => last.end = end,
            _ => hunks.push(start..end),
        }
    }
    hunks
}

fn write_line(piece: &Piece, out: &mut dyn Write) -> io::Result<()> {
    let (sign, line) = match piece {
        Piece::Unknown(_) => return Ok(()),
        Piece::Kept(line) => (b" ", line),
        Piece::Removed(line) => (b"-", line),
        Piece::Added(line) => (b"+", line),
    };
    out.write_all(sign)?;
    out.write_all(line)?;
    if !line.ends_with(b"\n") {
        out.write_all(b"\n\\ No newline at end of file\n")?;
    }
    Ok(())
}
