//! Finding where the values of secret variables occur in a call, so that they can be masked later.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use memchr::memmem::Finder;
use memchr::{memchr_iter, memrchr};

use crate::base::files;
use crate::log::secret_notes::{self, LONGEST_VALUE, Note, Place};
use crate::log::{Header, Sibling};

/// A longer line is no delta.
const LONGEST_DELTA: usize = 16 << 10;
/// The most bytes between two parts of a split value.
const WIDEST_GAP: u64 = 4 << 10;

/// Each value is looked for until it has been found once.
#[derive(Default)]
pub(in crate::engine) struct SecretSearch {
    wanted: Vec<Wanted>,
    pub(super) notes: Vec<Note>,
    /// How many of them are in the spool.
    spooled: usize,
    /// For each stream, and for the patch.
    seen: [Seen; 4],
    /// Whether stdout may hold JSON strings that are pieces of one text.
    has_deltas: bool,
    /// The unfinished line of stdout.
    line: Vec<u8>,
}

#[derive(Default)]
struct Seen {
    length: u64,
    /// The last bytes, in which a value may have started.
    end: Vec<u8>,
}

struct Wanted {
    forms: Vec<Form>,
    /// The value as it stands in a JSON string.
    in_json: Vec<u8>,
    /// The parts of each start of `in_json` that recent strings have spelled, by the length of that start.
    starts: BTreeMap<usize, Vec<[u64; 2]>>,
}

struct Form {
    finder: Finder<'static>,
    escaped: u8,
}

impl SecretSearch {
    pub(super) fn new(values: &[String], header: &Header) -> Self {
        let wanted = values.iter().filter(|value| value.len() <= LONGEST_VALUE).map(|value| Wanted::new(value));
        let mut search = Self { wanted: wanted.collect(), has_deltas: header.observe.is_some(), ..Self::default() };
        for place in Place::IN_HEADER {
            if !search.wanted.is_empty() {
                search.look_in(place, &place.in_header(header), 0);
            }
        }
        search
    }

    pub(in crate::engine) fn feed(&mut self, place: Place, chunk: &[u8]) {
        let slot = (place as usize).min(3);
        let forms = self.wanted.iter().flat_map(|wanted| &wanted.forms);
        let Some(longest) = forms.map(|form| form.finder.needle().len()).max() else { return };
        let Seen { length, mut end } = std::mem::take(&mut self.seen[slot]);
        let seam_start = length - end.len() as u64;
        end.extend_from_slice(&chunk[..chunk.len().min(longest)]);
        self.look_in(place, &end, seam_start);
        if chunk.len() > longest {
            self.look_in(place, chunk, length);
            end.extend_from_slice(&chunk[longest.max(chunk.len() - longest)..]);
        }
        end.drain(..end.len().saturating_sub(longest));
        self.seen[slot] = Seen { length: length + chunk.len() as u64, end };
        if matches!(place, Place::Stdout) && self.has_deltas {
            self.feed_lines(chunk, length);
        }
    }

    /// Writes the new notes beside the log, where they outlive a kill.
    pub(super) fn spool_notes(&mut self, log: &Path) -> io::Result<()> {
        let new = &self.notes[std::mem::replace(&mut self.spooled, self.notes.len())..];
        if new.is_empty() {
            return Ok(());
        }
        secret_notes::write(new, &mut files::private().create(true).append(true).open(Sibling::Secrets.of(log))?)
    }

    pub(super) fn remove_spool(&self, log: &Path) {
        if self.spooled > 0 {
            // `prune` takes what could not be removed here.
            let _ = fs::remove_file(Sibling::Secrets.of(log));
        }
    }

    fn look_in(&mut self, place: Place, text: &[u8], offset: u64) {
        self.wanted.retain(|wanted| {
            for Form { finder, escaped } in &wanted.forms {
                if let Some(start) = finder.find(text).map(|at| offset + at as u64) {
                    let parts = vec![[start, start + finder.needle().len() as u64]];
                    self.notes.push(Note { place, escaped: *escaped, parts });
                    return false;
                }
            }
            true
        });
    }

    fn feed_lines(&mut self, chunk: &[u8], offset: u64) {
        let mut text = std::mem::take(&mut self.line);
        let offset = offset - text.len() as u64;
        text.extend_from_slice(chunk);
        let mut start = 0;
        for end in memchr_iter(b'\n', &text) {
            if end - start <= LONGEST_DELTA {
                self.look_in_strings(&text[start..end], offset + start as u64);
            }
            start = end + 1;
        }
        text.drain(..start.max(text.len().saturating_sub(LONGEST_DELTA + 1)));
        self.line = text;
    }

    fn look_in_strings(&mut self, line: &[u8], offset: u64) {
        let is_escaped = |at: usize| line[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
        let mut quotes = memchr_iter(b'"', line).filter(|at| !is_escaped(*at));
        while let (Some(open), Some(close)) = (quotes.next(), quotes.next()) {
            if line.get(close + 1) == Some(&b':') || close == open + 1 {
                continue;
            }
            self.wanted.retain_mut(|wanted| {
                let Some(parts) = wanted.continue_with(&line[open + 1..close], offset + open as u64 + 1) else {
                    return true;
                };
                self.notes.push(Note { place: Place::Stdout, escaped: 1, parts });
                false
            });
        }
    }
}

impl Wanted {
    fn new(value: &str) -> Self {
        let in_json = escape(value);
        let mut forms: Vec<Form> = Vec::new();
        let spellings = [
            (value.to_owned(), 0),
            (in_json.clone(), 1),
            // Python escapes all that is not ASCII, Go the signs of HTML, and PHP the slash.
            (escape_also(&in_json, |c| !c.is_ascii()), 1),
            (escape_also(&in_json, |c| "<>&".contains(c)), 1),
            (in_json.replace('/', r"\/"), 1),
            (escape(&in_json), 2),
        ];
        for (text, escaped) in spellings {
            if !forms.iter().any(|form| form.finder.needle() == text.as_bytes()) {
                forms.push(Form { finder: Finder::new(&text).into_owned(), escaped });
            }
        }
        Self { forms, in_json: in_json.into(), starts: BTreeMap::new() }
    }

    /// Takes the next string of the stream, and gives the value's parts if the string completes it.
    fn continue_with(&mut self, string: &[u8], offset: u64) -> Option<Vec<[u64; 2]>> {
        let end = offset + string.len() as u64;
        self.starts.retain(|_, parts| parts.last().is_some_and(|[_, end]| end + WIDEST_GAP >= offset));
        let mut longer = Vec::new();
        for (length, parts) in &self.starts {
            let rest = &self.in_json[*length..];
            if string.starts_with(rest) {
                return Some([parts, &[[offset, offset + rest.len() as u64]][..]].concat());
            }
            if rest.starts_with(string) {
                longer.push((length + string.len(), [parts, &[[offset, end]][..]].concat()));
            }
        }
        self.starts.extend(longer);
        let mut within = &self.in_json[..string.len().min(self.in_json.len() - 1)];
        while let Some(last) = memrchr(*string.last()?, within) {
            if string.ends_with(&within[..=last]) {
                self.starts.insert(last + 1, vec![[end - last as u64 - 1, end]]);
            }
            within = &within[..last];
        }
        None
    }
}

fn escape(text: &str) -> String {
    let literal = serde_json::Value::from(text).to_string();
    literal[1..literal.len() - 1].to_owned()
}

fn escape_also(text: &str, picks: impl Fn(char) -> bool) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if picks(c) {
            escaped.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\u{unit:04x}")));
        } else {
            escaped.push(c);
        }
    }
    escaped
}
