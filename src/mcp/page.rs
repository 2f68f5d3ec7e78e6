//! One page of an output of any size.

use std::io::{self, Write};

use crate::base::files::FnWriter;

/// What a page's text may take as JSON, in bytes.
const ROOM: usize = 7_000;
/// One host cuts a result at 2,000 lines.
const LINES: usize = 1_000;
/// The longest character. This much more is read, so that a page never ends inside one.
const SLACK: usize = 4;

pub(super) struct Page {
    /// Bytes that are not UTF-8 show as U+FFFD.
    pub(super) text: String,
    /// Where the next page starts in the output, if there is one.
    pub(super) next_offset: Option<u64>,
}

impl Page {
    /// `write` gives the whole output, and is stopped as soon as the page is full.
    pub(super) fn read(offset: u64, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Self> {
        let (mut bytes, mut to_skip) = (Vec::new(), offset);
        let written = write(&mut FnWriter(|piece: &[u8]| {
            let skipped = to_skip.min(piece.len() as u64);
            to_skip -= skipped;
            bytes.extend(piece[skipped as usize..].iter().take(ROOM + SLACK - bytes.len()));
            if bytes.len() < ROOM + SLACK { Ok(()) } else { Err(io::Error::other("the page is full")) }
        }));
        if bytes.len() < ROOM + SLACK {
            written?;
        }
        let characters = bytes.utf8_chunks().flat_map(|chunk| {
            let broken = Some((char::REPLACEMENT_CHARACTER, chunk.invalid().len())).filter(|(_, length)| *length > 0);
            chunk.valid().chars().map(|c| (c, c.len_utf8())).chain(broken)
        });
        let (mut text, mut size, mut lines, mut taken) = (String::new(), 0, 0, 0);
        for (character, length) in characters {
            size += size_in_json(character);
            if size > ROOM || lines == LINES {
                break;
            }
            text.push(character);
            lines += usize::from(character == '\n');
            taken += length;
        }
        Ok(Self { text, next_offset: (taken < bytes.len()).then(|| offset + taken as u64) })
    }
}

fn size_in_json(character: char) -> usize {
    match character {
        '"' | '\\' | '\n' | '\r' | '\t' => 2,
        ..' ' => 6,
        _ => character.len_utf8(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(20))]

        #[test]
        fn the_pages_fit_and_add_up_to_the_output(
            words in "[a收😀\"\n\\x01]{1,9}",
            broken in prop::collection::vec(any::<u8>(), 0..4),
            piece in 1..70_000_usize,
        ) {
            let output = [words.as_bytes(), &broken].concat().repeat(2500);
            let (mut text, mut offset) = (String::new(), Some(0));
            while let Some(at) = offset {
                let page = Page::read(at, |out| output.chunks(piece).try_for_each(|piece| out.write_all(piece))).unwrap();
                prop_assert!(serde_json::to_string(&page.text).unwrap().len() <= ROOM + 2);
                prop_assert!(page.text.lines().count() <= LINES);
                text += &page.text;
                offset = page.next_offset;
            }
            prop_assert!(text == String::from_utf8_lossy(&output));
        }
    }
}
