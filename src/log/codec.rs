//! Any bytes as valid UTF-8, and back. Ordinary text is stored as it is; a NUL, a byte that is
//! not UTF-8 and each byte of a genuine U+FFFD become U+FFFD and two hex digits.

use std::sync::LazyLock;

use data_encoding::HEXLOWER;
use memchr::memmem::Finder;

use crate::base::text::is_unprintable;

const MARK: &[u8] = "\u{fffd}".as_bytes();
/// The most stored bytes for one original byte.
pub(super) const ESCAPE_LEN: usize = 5;

static MARKS: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(MARK));

fn escape(bytes: &[u8], out: &mut Vec<u8>) {
    for &byte in bytes {
        let mut digits = [0; 2];
        HEXLOWER.encode_mut(&[byte], &mut digits);
        out.extend_from_slice(MARK);
        out.extend_from_slice(&digits);
    }
}

/// Appends `bytes`, escaping what is not UTF-8 and the characters that `special` picks.
fn encode_into(bytes: &[u8], special: impl Fn(char) -> bool, out: &mut Vec<u8>) {
    for chunk in bytes.utf8_chunks() {
        let text = chunk.valid();
        let mut done = 0;
        for (at, found) in text.match_indices(|c| c == '\0' || c == '\u{fffd}' || special(c)) {
            out.extend_from_slice(&text.as_bytes()[done..at]);
            escape(found.as_bytes(), out);
            done = at + found.len();
        }
        out.extend_from_slice(&text.as_bytes()[done..]);
        escape(chunk.invalid(), out);
    }
}

fn encode_to_string(bytes: &[u8], special: impl Fn(char) -> bool) -> String {
    let mut out = Vec::with_capacity(bytes.len());
    encode_into(bytes, special, &mut out);
    String::from_utf8(out).expect("everything else was escaped")
}

pub(super) fn encode(bytes: &[u8]) -> String {
    encode_to_string(bytes, |_| false)
}

/// Escapes control characters too, so that the value stays on its line of the header.
pub(super) fn encode_line(bytes: &[u8]) -> String {
    encode_to_string(bytes, is_unprintable)
}

pub(super) fn decode(stored: &[u8]) -> Vec<u8> {
    let mut bytes = stored.to_vec();
    let (decoded, used) = decode_in_place(&mut bytes);
    bytes.drain(decoded..used);
    bytes
}

/// Decodes to the start of the buffer. Returns the decoded length and the stored bytes used,
/// which leaves out an escape that the buffer's end cuts short.
pub(super) fn decode_in_place(buffer: &mut [u8]) -> (usize, usize) {
    let cut_short = |length: &usize| {
        let end = &buffer[buffer.len() - length..];
        end.starts_with(MARK) || MARK.starts_with(end)
    };
    let usable = buffer.len() - (1..ESCAPE_LEN.min(buffer.len() + 1)).rfind(cut_short).unwrap_or(0);
    let (mut read, mut written) = (0, 0);
    while read < usable {
        let rest = &buffer[read..usable];
        let plain = if rest.starts_with(MARK) { 0 } else { MARKS.find(rest).unwrap_or(rest.len()) };
        if read != written {
            buffer.copy_within(read..read + plain, written);
        }
        (read, written) = (read + plain, written + plain);
        if read < usable {
            // Only a damaged log has a mark without its digits. It stays as it is, and the
            // stream's digest then shows the damage.
            let digits = buffer[..usable].get(read + MARK.len()..read + ESCAPE_LEN);
            let (byte, width) = digits.and_then(unhex).map_or((buffer[read], 1), |byte| (byte, ESCAPE_LEN));
            buffer[written] = byte;
            (read, written) = (read + width, written + 1);
        }
    }
    (written, usable)
}

/// Lower case only: one spelling for each byte means that no change to a log goes unseen.
fn unhex(digits: &[u8]) -> Option<u8> {
    let mut byte = [0];
    HEXLOWER.decode_mut(digits, &mut byte).ok().map(|_| byte[0])
}

/// Encodes a stream whose chunks may split a character.
#[derive(Default)]
pub(super) struct Encoder {
    /// The start of a character that the next chunk may complete.
    held: Vec<u8>,
    out: Vec<u8>,
}

impl Encoder {
    /// What to store for this chunk, in two pieces, so that clean text is never copied.
    pub(super) fn encode<'a>(&'a mut self, mut chunk: &'a [u8]) -> [&'a [u8]; 2] {
        self.out.clear();
        while let (false, Some((&next, rest))) = (self.held.is_empty(), chunk.split_first()) {
            let continues = next & 0xc0 == 0x80;
            if continues {
                self.held.push(next);
                chunk = rest;
            }
            if !continues || unfinished(&self.held) != self.held.len() {
                encode_into(&self.held, |_| false, &mut self.out);
                self.held.clear();
            }
        }
        let (whole, cut) = chunk.split_at(chunk.len() - unfinished(chunk));
        self.held.extend_from_slice(cut);
        let clean = memchr::memchr(0, whole).is_none()
            && MARKS.find(whole).is_none()
            && simdutf8::basic::from_utf8(whole).is_ok();
        if clean {
            return [&self.out, whole];
        }
        encode_into(whole, |_| false, &mut self.out);
        [&self.out, &[]]
    }

    pub(super) fn finish(&mut self) -> String {
        encode(&std::mem::take(&mut self.held))
    }
}

/// How many bytes at the end are the start of a character and no more.
fn unfinished(bytes: &[u8]) -> usize {
    let is_start = |length: &usize| {
        let error = std::str::from_utf8(&bytes[bytes.len() - length..]).err();
        error.is_some_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (1..=bytes.len().min(3)).find(is_start).unwrap_or(0)
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Bytes that are rich in what the format must take care over.
    pub(in crate::log) fn awkward_bytes() -> impl Strategy<Value = Vec<u8>> {
        let known: Vec<&[u8]> =
            ["\u{fffd}", "41", "\0", "收", "😀", "\r\n", "--- END ---\n", "\u{feff}"].map(str::as_bytes).into();
        let piece = prop_oneof![
            prop::sample::select(known.clone()).prop_map(<[u8]>::to_vec),
            (prop::sample::select(known), 1..3_usize).prop_map(|(bytes, cut)| bytes[..cut.min(bytes.len())].to_vec()),
            prop::collection::vec(any::<u8>(), 0..4),
        ];
        prop::collection::vec(piece, 0..24).prop_map(|pieces| pieces.concat())
    }

    #[test]
    fn ordinary_text_is_stored_as_it_is() {
        assert_eq!(encode("收到\r\n\x1b[0m".as_bytes()), "收到\r\n\x1b[0m");
        assert_eq!(encode(b"caf\xe9\0"), "caf\u{fffd}e9\u{fffd}00");
        assert_eq!(encode_line(b"a\nb"), "a\u{fffd}0ab");
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn chunking_does_not_change_what_is_stored(bytes in awkward_bytes(), size in 1..9_usize) {
            let mut encoder = Encoder::default();
            let mut stored: Vec<u8> = bytes.chunks(size).flat_map(|chunk| encoder.encode(chunk).concat()).collect();
            stored.extend(encoder.finish().bytes());
            prop_assert_eq!(&stored, &encode(&bytes).into_bytes());
            prop_assert_eq!(decode(&stored), bytes);
        }

        #[test]
        fn a_cut_anywhere_decodes_to_a_prefix(bytes in awkward_bytes(), cut in any::<prop::sample::Index>()) {
            let mut stored = encode(&bytes).into_bytes();
            stored.truncate(cut.index(stored.len() + 1));
            let (length, _) = decode_in_place(&mut stored);
            prop_assert!(bytes.starts_with(&stored[..length]));
        }

        #[test]
        fn a_header_value_stays_on_one_line(bytes in awkward_bytes()) {
            let line = encode_line(&bytes);
            prop_assert!(!line.contains(is_unprintable));
            prop_assert_eq!(decode(line.as_bytes()), bytes);
        }
    }
}
