//! What only a call's own log can tell: the values of its secret variables, and how secrets were split.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};

use memchr::memmem::Finder;
use serde_json::{Map, Value};

use super::pieces::Pieces;
use super::{LONGEST, Redactor, WINDOW, identity};
use crate::call::Recording;
use crate::log::secret_notes;
use crate::model::{Format, Stream};
use crate::observe::EventKind;

#[derive(serde::Deserialize)]
struct Words {
    text: String,
}

/// A text that came in pieces, and where each of them starts.
#[derive(Default)]
struct Joined {
    text: String,
    cuts: Vec<usize>,
}

impl Redactor {
    /// Learns the values of the call's secret variables. They stay known for the calls after it.
    pub(crate) fn learn_values(&mut self, call: &Recording) -> io::Result<()> {
        if !self.is_on {
            return Ok(());
        }
        for value in secret_notes::values(&call.log)? {
            // A command line shows a quote in an argument in the shell's way.
            let quoted = value.split(|byte| *byte == b'\'').collect::<Vec<_>>().join(&br#"'"'"'"#[..]);
            for form in [value, quoted] {
                if !self.values.iter().any(|known| known.needle() == form) {
                    self.values.push(Finder::new(&form).into_owned());
                }
            }
        }
        Ok(())
    }

    /// Prepares for a call, whose model's words may have come in pieces, each in a JSON string of its own.
    pub(crate) fn learn(&mut self, call: &Recording) -> io::Result<()> {
        self.pieces = Pieces::default();
        self.learn_values(call)?;
        if !self.is_on || call.format() == Format::Text {
            return Ok(());
        }
        self.learn_words(call)?;
        self.learn_deltas(call)
    }

    fn learn_words(&mut self, call: &Recording) -> io::Result<()> {
        let mut words = Joined::default();
        call.each_payload(|kind, payload| {
            let is_words = matches!(kind, EventKind::Text | EventKind::Reasoning);
            match is_words.then(|| serde_json::from_str::<Words>(&String::from_utf8_lossy(payload))) {
                Some(Ok(piece)) => self.join(&mut words, &piece.text),
                _ if kind == EventKind::System => {}
                _ => {
                    let Joined { text, cuts } = std::mem::take(&mut words);
                    self.learn_pieces(&text, &cuts);
                }
            }
        })?;
        self.learn_pieces(&words.text, &words.cuts);
        Ok(())
    }

    /// Joins the fields of each `delta` object, which a recipe may pass over, as it does a tool's growing input.
    fn learn_deltas(&mut self, call: &Recording) -> io::Result<()> {
        let (mut stdout, mut line) = (call.stream(Stream::Stdout), Vec::new());
        let (mut fields, name) = (HashMap::<String, Joined>::new(), Finder::new("\"delta\""));
        while (&mut stdout).take(LONGEST as u64).read_until(b'\n', &mut line)? > 0 {
            let document = name.find(&line).and_then(|_| serde_json::from_slice::<Value>(&line).ok());
            let delta = document.as_ref().and_then(delta_in);
            for (field, piece) in delta.into_iter().flatten() {
                if let Some(piece) = piece.as_str() {
                    self.join(fields.entry(field.clone()).or_default(), piece);
                }
            }
            // Any other line ends the text, so that the next one is not taken for the rest of a secret.
            if delta.is_none() {
                fields.drain().for_each(|(_, joined)| self.learn_pieces(&joined.text, &joined.cuts));
            }
            line.clear();
        }
        fields.values().for_each(|joined| self.learn_pieces(&joined.text, &joined.cuts));
        Ok(())
    }

    fn join(&mut self, joined: &mut Joined, piece: &str) {
        // The first piece does not count, so that a long one is not searched again for each that follows.
        let first_piece = joined.cuts.get(1).copied().unwrap_or(joined.text.len());
        if joined.text.len() - first_piece > WINDOW {
            self.learn_pieces(&joined.text, &joined.cuts);
            // The pieces near the end stay, since a secret may go on in the next one.
            let dropped = joined.cuts.partition_point(|cut| cut + LONGEST <= joined.text.len()) - 1;
            let done = joined.cuts[dropped];
            joined.text.drain(..done);
            joined.cuts = joined.cuts[dropped..].iter().map(|cut| cut - done).collect();
        }
        joined.cuts.push(joined.text.len());
        joined.text.push_str(piece);
    }

    pub(crate) fn learn_pieces(&mut self, joined: &str, cuts: &[usize]) {
        if cuts.len() < 2 {
            return;
        }
        for secret in self.secrets(joined.as_bytes()) {
            if self.pieces.add_split(joined.as_bytes(), cuts, &secret.range) {
                self.masked.insert(identity(&joined.as_bytes()[secret.range]));
            }
        }
    }

    /// Prepares for the end of a stream, shown alone, which may start in the middle of a secret.
    pub(crate) fn learn_tail(&mut self, call: &Recording, stream: Stream, tail: &str) -> io::Result<()> {
        if !self.is_on {
            return Ok(());
        }
        let (longer, _) = call.log.stream(stream).tail(tail.chars().count() + LONGEST)?;
        if let Some(before) = longer.strip_suffix(tail) {
            for secret in self.secrets(longer.as_bytes()).into_iter().filter(|it| it.range.end > before.len()) {
                self.pieces.add(
                    tail.as_bytes(),
                    secret.range.start.saturating_sub(before.len())..secret.range.end - before.len(),
                );
                if secret.is_whole {
                    self.masked.insert(identity(&longer.as_bytes()[secret.range]));
                }
            }
        }
        Ok(())
    }
}

fn delta_in(document: &Value) -> Option<&Map<String, Value>> {
    let members = document.as_object()?;
    members.get("delta").and_then(Value::as_object).or_else(|| members.values().find_map(delta_in))
}
