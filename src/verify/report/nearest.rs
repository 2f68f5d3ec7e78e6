//! What a call said that is most like a false quotation.

use std::io::{self, Write};

use crate::base::text::excerpt;
use crate::call::Recording;

/// How much of each form of the output is searched for the nearest text, and of each line.
const NEAREST_WITHIN: usize = 16 << 20;
const LONGEST_LINE: usize = 4 << 10;
/// The size of the tables that [`pairs`] points into.
const PLACES: usize = 1 << 14;

/// The line of the call's output that is most like the text.
pub(crate) fn nearest(call: &Recording, text: &str) -> io::Result<Option<String>> {
    let mut best = Nearest::new(text);
    call.any_output(|write| {
        best.left = NEAREST_WITHIN;
        // Writing fails at the limit, so that the rest is not read.
        write(&mut best).or_else(|error| if best.left == 0 { Ok(()) } else { Err(error) })?;
        best.end_line();
        Ok(false)
    })?;
    Ok(best.text.map(|text| excerpt(&text, 200)))
}

/// Each two neighbouring characters, hashed to a place in a table. A clash only blurs a hint.
fn pairs(text: &str) -> impl Iterator<Item = usize> {
    let mut previous = 0_u32;
    let place = move |next: char| {
        let pair = (std::mem::replace(&mut previous, next.into()) << 16) ^ u32::from(next);
        (pair.wrapping_mul(0x9e37_79b1) >> (u32::BITS - PLACES.ilog2())) as usize
    };
    text.chars().map(place).skip(1)
}

struct Nearest {
    wanted: Vec<bool>,
    wanted_count: usize,
    /// The number of the last line that held each pair, so that a line counts it once.
    held_by: Vec<u32>,
    number: u32,
    line: Vec<u8>,
    left: usize,
    score: f64,
    text: Option<String>,
}

impl Nearest {
    fn new(quote: &str) -> Self {
        let mut wanted = vec![false; PLACES];
        let wanted_count = pairs(quote).filter(|&pair| !std::mem::replace(&mut wanted[pair], true)).count();
        let held_by = vec![0; PLACES];
        Self { wanted, wanted_count, held_by, number: 0, line: Vec::new(), left: 0, score: 0.0, text: None }
    }

    fn end_line(&mut self) {
        let line = String::from_utf8_lossy(&self.line);
        self.number += 1;
        let (mut own, mut shared) = (0, 0);
        for pair in pairs(line.trim()) {
            let new = std::mem::replace(&mut self.held_by[pair], self.number) != self.number;
            own += u32::from(new);
            shared += u32::from(new & self.wanted[pair]);
        }
        // Mostly how much of the quotation the line holds; among equals, the line with least else.
        let score = f64::from(shared) / (self.wanted_count as f64 + f64::from(own) / 8.0);
        if score > self.score {
            (self.score, self.text) = (score, Some(line.into_owned()));
        }
        self.line.clear();
    }
}

impl Write for Nearest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = &bytes[..bytes.len().min(self.left).min(LONGEST_LINE - self.line.len())];
        let taken = memchr::memchr(b'\n', room).map_or(room, |end| &room[..=end]);
        self.left -= taken.len();
        self.line.extend_from_slice(taken);
        if taken.ends_with(b"\n") || self.line.len() == LONGEST_LINE {
            self.end_line();
        }
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
