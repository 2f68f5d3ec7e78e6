//! The binary hunks of a patch, which git compresses and writes in base 85. A search looks inside, and a view hides them.

use std::io::{self, BufRead, Read, Write};
use std::ops::Range;
use std::sync::LazyLock;

use flate2::write::ZlibDecoder;
use regex::bytes::Regex;

use super::Redactor;
use crate::base::files::FnWriter;

const DIGITS: &[u8; 85] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// A line of data is shorter, so a longer one is read in parts.
const LONGEST_LINE: u64 = 4096;

impl Redactor {
    /// Whether masking would hide anything in the data of the text's binary hunks, as bytes or as UTF-16.
    pub(crate) fn finds_in_binary_hunks(&mut self, text: impl BufRead + Clone) -> io::Result<bool> {
        let (mut is_found, mut has_hunks) = (false, self.is_on);
        for keeps_zeros in [true, false] {
            if has_hunks {
                self.search(&mut |_, _| is_found = true, |out| {
                    let mut out = FnWriter(|bytes: &[u8]| match keeps_zeros {
                        true => out.write_all(bytes),
                        false => bytes.split(|byte| *byte == 0).try_for_each(|part| out.write_all(part)),
                    });
                    unpack(text.clone(), &mut out).map(|found| has_hunks = found)
                })?;
            }
        }
        Ok(is_found)
    }
}

/// The data of each hunk in a text, which may start in the middle of one.
pub(super) fn find(text: &[u8], found: &mut Vec<Range<usize>>) {
    static HUNK: LazyLock<Regex> = LazyLock::new(|| {
        let digit = "[0-9A-Za-z!#$%&()*+;<=>?@^_`{|}~-]";
        let (line, full) = (format!(r"[A-Za-z](?:{digit}{{5}})+\r?\n"), format!(r"z{digit}{{65}}\r?\n"));
        let pattern = format!(r"(?-u)\n(?:(?:literal|delta) [0-9]+\r?\n((?:{line})+)|({full}{full}(?:{line})*))");
        Regex::new(&pattern).expect("a valid pattern")
    });
    let data = HUNK.captures_iter(text).filter_map(|hunk| hunk.get(1).or(hunk.get(2)));
    found.extend(data.map(|data| data.start()..data.end() - 1));
}

/// Writes the data of each hunk, and says whether there was one.
fn unpack(mut text: impl BufRead, out: &mut dyn Write) -> io::Result<bool> {
    let (mut line, mut has_hunks) = (Vec::new(), false);
    let mut next = |line: &mut Vec<u8>| {
        line.clear();
        (&mut text).take(LONGEST_LINE).read_until(b'\n', line).map(|length| length > 0)
    };
    while next(&mut line)? {
        if line.starts_with(b"literal ") || line.starts_with(b"delta ") {
            // Other text may start so too. It is then no zlib stream, and is searched as the text that it is.
            let mut data = ZlibDecoder::new(&mut *out);
            while next(&mut line)? && decode(line.trim_ascii_end()).is_some_and(|it| data.write_all(&it).is_ok()) {
                has_hunks = true;
            }
            drop(data);
            out.write_all(b"\n")?;
        }
    }
    Ok(has_hunks)
}

/// The first letter gives the number of bytes.
fn decode(line: &[u8]) -> Option<Vec<u8>> {
    let value = |digit: &u8| DIGITS.iter().position(|it| it == digit).map(|at| at as u32);
    let (length, digits) = line.split_first().filter(|(first, _)| first.is_ascii_alphabetic())?;
    let mut bytes = Vec::new();
    for group in digits.chunks(5) {
        let word = group.iter().try_fold(0_u32, |sum, digit| sum.checked_mul(85)?.checked_add(value(digit)?))?;
        bytes.extend(word.to_be_bytes());
    }
    bytes.truncate(value(length)? as usize - 9);
    Some(bytes)
}
