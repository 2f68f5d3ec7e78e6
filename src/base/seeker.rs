//! Searching a stream of any length in flat memory.

use std::io::{self, Write};

use memchr::memmem;
use regex::bytes::Regex;

/// The longest match of a regular expression that is sure to be found.
const OVERLAP: usize = 1 << 20;
const WINDOW: usize = 4 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Needle<'a> {
    Text(&'a [u8]),
    Pattern(&'a Regex),
}

/// Takes the stream as a writer.
pub(crate) struct Seeker<'a> {
    needle: Needle<'a>,
    window: Vec<u8>,
    /// 1 once the window has moved: its first byte is then only what precedes a match.
    from: usize,
    found: bool,
}

impl<'a> Seeker<'a> {
    /// Whether the needle is in what `fill` writes. Once it is found, writing fails, to stop `fill`.
    pub(crate) fn finds<T, E>(
        needle: Needle<'a>,
        fill: impl FnOnce(&mut dyn Write) -> Result<T, E>,
    ) -> Result<bool, E> {
        let mut seeker = Self { needle, window: Vec::new(), from: 0, found: false };
        let filled = fill(&mut seeker);
        if seeker.found { Ok(true) } else { filled.map(|_| seeker.match_end().is_some()) }
    }

    fn match_end(&self) -> Option<usize> {
        let window = &self.window[..];
        let next = |text: &[u8], from: usize| Some(from + memmem::find(window.get(from..)?, text)?);
        match self.needle {
            Needle::Text(text) => next(text, self.from).map(|start| start + text.len()),
            Needle::Pattern(pattern) => pattern.shortest_match_at(window, self.from),
        }
    }
}

impl Write for Seeker<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let overlap = match self.needle {
            Needle::Text(text) => text.len() + 1,
            Needle::Pattern(_) => OVERLAP,
        };
        if self.found {
            return Err(io::Error::other("the search is over"));
        }
        self.window.extend_from_slice(bytes);
        if self.window.len() > WINDOW + overlap {
            // A match that reaches the window's end may depend on what follows.
            self.found = self.match_end().is_some_and(|end| end < self.window.len());
            self.window.drain(..self.window.len() - overlap);
            self.from = 1;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finds(needle: Needle<'_>, pieces: &[&[u8]]) -> bool {
        Seeker::finds(needle, |out| pieces.iter().try_for_each(|piece| out.write_all(piece))).unwrap()
    }

    #[test]
    fn the_edge_of_a_window_neither_hides_nor_invents_a_match() {
        let filler = [vec![b'.'; WINDOW + OVERLAP], b"80 te".to_vec()].concat();
        let pieces = [&filler[..], b"sts pass"];
        assert!(finds(Needle::Text(b".80"), &pieces));
        assert!(finds(Needle::Text(b"0 tests"), &pieces));
        assert!(finds(Needle::Pattern(&Regex::new(r"\d+ tests pass$").unwrap()), &pieces));
        assert!(!finds(Needle::Pattern(&Regex::new("te$").unwrap()), &pieces));
    }
}
