//! Composing hunks over a file of which only the lines that they show are known.

use std::collections::VecDeque;

/// A stretch of the file. A line has its line end, unless it is a last line without one.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    /// So many lines that no hunk has shown.
    Unknown(u64),
    Kept(Vec<u8>),
    Removed(Vec<u8>),
    Added(Vec<u8>),
}

/// Applies one patch's hunks to what earlier ones left. Unknown lines follow the last piece. `None` if they do not fit.
pub(crate) fn apply(pieces: Vec<Piece>, hunks: &[u8]) -> Option<Vec<Piece>> {
    let mut walk = Walk { ahead: pieces.into(), behind: Vec::new(), passed: 0 };
    let mut lines = hunks.split_inclusive(|byte| *byte == b'\n').peekable();
    while let Some(line) = lines.next() {
        let (sign, mut text) = line.split_first()?;
        if lines.next_if(|next| next.starts_with(b"\\")).is_some() {
            text = text.strip_suffix(b"\n")?;
        }
        match sign {
            b'@' => walk.pass(lines_before(line)?.checked_sub(walk.passed)?),
            b'+' => walk.behind.push(Piece::Added(text.to_vec())),
            b' ' => {
                let piece = walk.take_line(text)?;
                walk.behind.push(piece);
            }
            b'-' => {
                if let Piece::Kept(line) = walk.take_line(text)? {
                    walk.behind.push(Piece::Removed(line));
                }
            }
            _ => return None,
        }
    }
    walk.behind.extend(walk.ahead);
    Some(walk.behind)
}

/// How many old lines stand before the hunk with a header such as `@@ -4,7 +4,8 @@`.
fn lines_before(header: &[u8]) -> Option<u64> {
    let range = header.strip_prefix(b"@@ -")?.split(|byte| *byte == b' ').next()?;
    let range = str::from_utf8(range).ok()?;
    let (start, length) = range.split_once(',').unwrap_or((range, "1"));
    // An empty range names the line before it.
    u64::from(start.parse::<u32>().ok()?).checked_sub((length != "0").into())
}

struct Walk {
    ahead: VecDeque<Piece>,
    behind: Vec<Piece>,
    /// How many lines of the patch's old side are behind.
    passed: u64,
}

impl Walk {
    /// The next line of the patch's old side, or up to `most` unknown ones.
    fn next(&mut self, most: u64) -> Piece {
        loop {
            match self.ahead.pop_front().unwrap_or(Piece::Unknown(most)) {
                removed @ Piece::Removed(_) => self.behind.push(removed),
                Piece::Unknown(lines) => {
                    if lines > most {
                        self.ahead.push_front(Piece::Unknown(lines - most));
                    }
                    self.passed += lines.min(most);
                    return Piece::Unknown(lines.min(most));
                }
                line => {
                    self.passed += 1;
                    return line;
                }
            }
        }
    }

    fn pass(&mut self, lines: u64) {
        let goal = self.passed + lines;
        while self.passed < goal {
            let piece = self.next(goal - self.passed);
            self.behind.push(piece);
        }
    }

    /// The next line, which the hunk says is `text`.
    fn take_line(&mut self, text: &[u8]) -> Option<Piece> {
        match self.next(1) {
            Piece::Unknown(_) => Some(Piece::Kept(text.to_vec())),
            Piece::Kept(line) | Piece::Added(line) if line != text => None,
            piece => Some(piece),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::call::net_change::hunks;
    use crate::call::net_change::tidy::tidy;

    fn compose(patches: &[&str]) -> Option<String> {
        let pieces = patches.iter().try_fold(Vec::new(), |pieces, hunks| apply(pieces, hunks.as_bytes()))?;
        let mut text = Vec::new();
        hunks::write(&tidy(pieces), &mut text).unwrap();
        String::from_utf8(text).ok()
    }

    #[test]
    fn a_later_hunk_is_counted_from_the_first_content() {
        let composed = compose(&["@@ -1,1 +1,3 @@\n+a\n+b\n 1\n", "@@ -11,3 +11,2 @@\n 9\n-10\n 11\n"]);
        assert_eq!(composed.unwrap(), "@@ -1,1 +1,3 @@\n+a\n+b\n 1\n@@ -9,3 +11,2 @@\n 9\n-10\n 11\n");
    }

    #[test]
    fn a_hunk_that_contradicts_a_known_line_is_refused() {
        assert_eq!(compose(&["@@ -1 +1 @@\n-a\n+b\n", "@@ -1 +1 @@\n-c\n+d\n"]), None);
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]
        #[test]
        fn no_text_makes_it_panic(texts in prop::collection::vec("(@@ -[0-9](,[01])? @@\n|[-+ \\\\][ab]?\n?){0,8}", 1..4)) {
            compose(&texts.iter().map(String::as_str).collect::<Vec<_>>());
        }
    }
}
