//! Looking up one ref in git's binary format, which <https://git-scm.com/docs/reftable> describes.

use std::cmp::Ordering;
use std::io::{BufRead, Read, Seek, SeekFrom};
use std::path::Path;

use data_encoding::HEXLOWER;

use super::{MAX_LINE, Value, open};

/// What one table says of a ref.
enum Entry {
    Absent,
    Deleted,
    Present(Value),
}

/// The newest table that mentions the ref decides. One that cannot be read ends the search, since
/// an older table could name a commit that the ref has since left.
pub(super) fn find(folder: &Path, name: &str) -> Option<Value> {
    let list = open(&folder.join("tables.list"))?.take(MAX_LINE * 16);
    let tables: Vec<String> = list.lines().collect::<Result<_, _>>().ok()?;
    for table in tables.iter().rev() {
        match search(open(&folder.join(table))?, name.as_bytes())? {
            Entry::Absent => {}
            Entry::Deleted => return None,
            Entry::Present(value) => return Some(value),
        }
    }
    None
}

/// Reads a table's ref blocks, which come first and are sorted. `None` if the table is damaged.
fn search(mut table: impl Read + Seek, name: &[u8]) -> Option<Entry> {
    let mut header = [0; 28];
    table.read_exact(&mut header).ok()?;
    let (header_size, id_size) = match (&header[..5], &header[24..]) {
        (b"REFT\x01", _) => (24, 20),
        (b"REFT\x02", b"sha1") => (28, 20),
        (b"REFT\x02", b"s256") => (28, 32),
        _ => return None,
    };
    let block_size = big_endian(&header[5..8]);
    // The first block counts the file's header as a part of itself.
    let (mut start, mut skipped) = (0, header_size);
    loop {
        let mut lead = [0; 4];
        table.seek(SeekFrom::Start((start + skipped) as u64)).and_then(|_| table.read_exact(&mut lead)).ok()?;
        match lead[0] {
            b'r' => {}
            // An index, object or log block, or the footer.
            b'i' | b'o' | b'g' | b'R' => return Some(Entry::Absent),
            _ => return None,
        }
        let length = big_endian(&lead[1..]);
        let mut block = vec![0; length.checked_sub(skipped + lead.len())?];
        let mut next = [0];
        table.read_exact(&mut block).and_then(|()| table.read_exact(&mut next)).ok()?;

        let mut records = Records::of_block(&block, id_size)?;
        while !records.rest.is_empty() {
            let entry = records.read()?;
            match records.name.as_slice().cmp(name) {
                Ordering::Less => {}
                Ordering::Equal => return Some(entry),
                Ordering::Greater => return Some(Entry::Absent),
            }
        }
        let is_padded = next == [0];
        start += if is_padded { block_size.max(length) } else { length };
        skipped = 0;
    }
}

fn big_endian(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

struct Records<'a> {
    rest: &'a [u8],
    /// The name in the record that was read last. The next stores only how it differs.
    name: Vec<u8>,
    id_size: usize,
}

impl<'a> Records<'a> {
    /// A block ends in a list of three-byte offsets, and then their count.
    fn of_block(block: &'a [u8], id_size: usize) -> Option<Self> {
        let (body, count) = block.split_last_chunk::<2>()?;
        let end = body.len().checked_sub(3 * big_endian(count))?;
        Some(Self { rest: &body[..end], name: Vec::new(), id_size })
    }

    fn read(&mut self) -> Option<Entry> {
        let kept = self.number()?;
        let length_and_kind = self.number()?;
        let suffix = self.bytes(length_and_kind >> 3)?;
        self.name.truncate(kept);
        self.name.extend(suffix);
        let _update_index = self.number()?;
        let value = match length_and_kind & 7 {
            0 => return Some(Entry::Deleted),
            1 => Value::Commit(HEXLOWER.encode(self.bytes(self.id_size)?)),
            // An annotated tag, and then the commit that it names.
            2 => Value::Commit(HEXLOWER.encode(&self.bytes(2 * self.id_size)?[self.id_size..])),
            3 => {
                let length = self.number()?;
                Value::Symbolic(String::from_utf8_lossy(self.bytes(length)?).into_owned())
            }
            _ => return None,
        };
        Some(Entry::Present(value))
    }

    fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count)
    }

    /// Seven bits a byte, the highest first, with one added for each byte that has another after it.
    fn number(&mut self) -> Option<usize> {
        let mut number = 0_usize;
        loop {
            let byte = *self.rest.split_off_first()?;
            number |= usize::from(byte & 0x7f);
            if byte < 0x80 {
                return Some(number);
            }
            number = number.checked_add(1)?.checked_mul(0x80)?;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    const TABLE: &[u8] =
        include_bytes!("../../../tests/fixtures/reftable/sha1/0x000000000001-0x000000000021-fbc0d533.ref");

    #[test]
    fn a_table_that_is_cut_short_never_passes_for_one_without_the_ref() {
        for length in 0..TABLE.len() {
            assert!(!matches!(search(Cursor::new(&TABLE[..length]), b"refs/heads/main"), Some(Entry::Absent)));
        }
    }

    #[test]
    fn a_changed_byte_causes_no_panic_and_no_endless_search() {
        for at in 0..TABLE.len() {
            for byte in [0, 0x7f, 0xff] {
                let mut table = TABLE.to_vec();
                table[at] = byte;
                assert!(!matches!(search(Cursor::new(table), b"refs/zzz"), Some(Entry::Present(_))));
            }
        }
    }
}
