//! Whether a call said something word for word, and what it said instead.

use std::collections::HashSet;
use std::io::{self, Write};

use crate::base::files::Each;
use crate::base::seeker::{Needle, Seeker};
use crate::base::text::{Escapes, excerpt};
use crate::recording::Recording;

/// How much of each form of the output is searched for the nearest text, and of each line.
const NEAREST_WITHIN: usize = 16 << 20;
const LONGEST_LINE: usize = 4 << 10;

/// Drops what a report cannot be expected to keep: colours, indentation and where lines break.
#[derive(Default)]
struct Flattener {
    escapes: Escapes,
    last: Option<u8>,
    gap: bool,
}

impl Flattener {
    fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut flat = Vec::with_capacity(bytes.len());
        for &byte in bytes.iter().filter(|&&byte| !self.escapes.swallows(byte)) {
            if byte.is_ascii_whitespace() {
                self.gap = true;
                continue;
            }
            // Chinese is wrapped anywhere, with no space to take the break's place.
            if std::mem::take(&mut self.gap) && self.last.is_some_and(|last| last.is_ascii() && byte.is_ascii()) {
                flat.push(b' ');
            }
            flat.push(*self.last.insert(byte));
        }
        flat
    }
}

pub(super) fn occurs(call: &Recording, quote: &str) -> io::Result<bool> {
    let pairs = [('`', '`'), ('"', '"'), ('“', '”'), ('「', '」')];
    let unwrapped = pairs.iter().find_map(|&(open, close)| quote.strip_prefix(open)?.strip_suffix(close));
    for text in [quote].into_iter().chain(unwrapped) {
        let needle = Flattener::default().push(text.as_bytes());
        let found = call.any_output(|write| {
            let mut flattener = Flattener::default();
            Seeker::finds(Needle::Words(&needle), |out| {
                write(&mut Each(|bytes: &[u8]| out.write_all(&flattener.push(bytes))))
            })
        })?;
        if found {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The line of the call's output that is most like the quotation, or like its first false line.
pub(super) fn nearest(call: &Recording, quote: &str) -> io::Result<Option<String>> {
    let false_line = quote.lines().take(50).find(|line| !occurs(call, line).unwrap_or(true));
    let mut best =
        Nearest { wanted: pairs(false_line.unwrap_or(quote)), line: Vec::new(), left: 0, score: 0.0, text: None };
    call.any_output(|write| {
        best.left = NEAREST_WITHIN;
        write(&mut best)?;
        best.end_line();
        Ok(false)
    })?;
    Ok(best.text.map(|text| excerpt(&text, 200)))
}

fn pairs(text: &str) -> HashSet<(char, char)> {
    text.chars().zip(text.chars().skip(1)).collect()
}

struct Nearest {
    wanted: HashSet<(char, char)>,
    line: Vec<u8>,
    left: usize,
    score: f64,
    text: Option<String>,
}

impl Nearest {
    fn end_line(&mut self) {
        let line = String::from_utf8_lossy(&self.line);
        let own = pairs(line.trim());
        // Mostly how much of the quotation the line holds; among equals, the line with least else.
        let score = own.intersection(&self.wanted).count() as f64 / (self.wanted.len() as f64 + own.len() as f64 / 8.0);
        if score > self.score {
            (self.score, self.text) = (score, Some(line.into_owned()));
        }
        self.line.clear();
    }
}

impl Write for Nearest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = &bytes[..bytes.len().min(self.left)];
        self.left -= taken.len();
        for &byte in taken {
            self.line.push(byte);
            if byte == b'\n' || self.line.len() == LONGEST_LINE {
                self.end_line();
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
