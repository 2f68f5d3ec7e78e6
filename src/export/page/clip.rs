//! Keeping the two ends of a text that is too long for a page.

use std::io::{self, Write};

use super::{Page, escape};
use crate::base::units::show_size;

struct Clip {
    /// How much is kept of each end.
    each: usize,
    head: Vec<u8>,
    tail: Vec<u8>,
    total: u64,
}

impl Write for Clip {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (first, rest) = bytes.split_at(bytes.len().min(self.each - self.head.len()));
        self.head.extend_from_slice(first);
        self.tail.extend_from_slice(&rest[rest.len().saturating_sub(self.each)..]);
        self.tail.drain(..self.tail.len().saturating_sub(self.each));
        self.total += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Page {
    /// What `fill` writes as a `<pre>`, or nothing if it writes nothing. It is masked before it is
    /// cut, so that no cut leaves half a secret.
    pub(super) fn block(
        &mut self,
        limit: usize,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<String> {
        let mut clip = Clip { each: limit / 2, head: Vec::new(), tail: Vec::new(), total: 0 };
        self.redactor.stream(&mut clip, fill)?;
        let text = |bytes: &[u8]| escape(&String::from_utf8_lossy(bytes));
        Ok(match clip.total - (clip.head.len() + clip.tail.len()) as u64 {
            _ if clip.total == 0 => String::new(),
            0 => format!("<pre>\n{}</pre>", text(&[clip.head, clip.tail].concat())),
            cut => format!(
                "<pre>\n{}<span class=\"cut\">… {} cut here; the log has all of it …</span>{}</pre>",
                text(&clip.head).trim_end_matches('\u{fffd}'),
                show_size(cut),
                text(&clip.tail).trim_start_matches('\u{fffd}')
            ),
        })
    }
}
