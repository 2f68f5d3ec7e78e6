//! Masking secrets in what is made for sharing. The logs themselves stay exact.

mod binary;
mod digests;
mod json;
mod layers;
mod learn;
mod pieces;
mod settings;
mod shapes;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::io::{self, Write};
use std::ops::Range;

use memchr::memmem::Finder;
use memchr::{memchr_iter, memrchr};
use regex::bytes::Regex;

use self::digests::Digests;
use self::json::Fitter;
use self::pieces::Pieces;
use crate::base::digest::Digest;
use crate::base::files::FnWriter;
use crate::model::Result;
use crate::spec::config::Config;

const MASK: &str = "[REDACTED]";
/// The longest secret that is sure to be masked whole. This much is held back between writes.
const LONGEST: usize = 64 << 10;
const WINDOW: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Redactor {
    is_on: bool,
    /// The user's own patterns.
    patterns: Vec<Regex>,
    /// The values of secret variables.
    values: Vec<Finder<'static>>,
    pieces: Pieces,
    digests: Digests,
    /// A search is told of the secrets alone, and not of what else a view hides.
    is_searching: bool,
    /// The [identities](identity) of the secrets that were masked.
    masked: HashSet<String>,
}

struct Secret {
    range: Range<usize>,
    /// A part of a split secret is not counted as another secret.
    is_whole: bool,
}

/// It is told the line and identity of each secret.
type Report<'a> = &'a mut dyn FnMut(u64, &str);

/// Where masked text goes.
struct Output<'a> {
    out: &'a mut dyn Write,
    report: Option<Report<'a>>,
    line: u64,
}

impl Redactor {
    /// How much of the text on each side of a part must come with it, so that no cut leaves half a secret.
    pub(crate) const MARGIN: usize = LONGEST;

    /// With the user's own patterns from `config.toml`, and values that are known to be secret.
    pub(crate) fn new(values: &[String]) -> Result<Self> {
        let patterns = Config::load()?.redact.patterns.into_iter().map(|pattern| pattern.0).collect();
        let values = values.iter().map(|value| Finder::new(value).into_owned()).collect();
        Ok(Self { is_on: true, patterns, values, ..Self::off() })
    }

    pub(crate) fn off() -> Self {
        Self::default()
    }

    pub(crate) fn is_on(&self) -> bool {
        self.is_on
    }

    /// How many different secrets have been masked.
    pub(crate) fn count(&self) -> usize {
        self.masked.len()
    }

    pub(crate) fn text(&mut self, text: &str) -> String {
        self.part(text.as_bytes(), 0..text.len())
    }

    /// Masks a part of a text that is too long to be read whole. Only the secrets that reach into it are counted.
    pub(crate) fn part(&mut self, text: &[u8], part: Range<usize>) -> String {
        self.masked_part(text, self.secrets(text), part)
    }

    /// Masks the text of one event, which may hold a piece of a secret that [`Self::learn`] found.
    pub(crate) fn piece(&mut self, text: &str) -> String {
        let mut secrets = self.secrets(text.as_bytes());
        let parts = self.pieces.parts_of(text.as_bytes());
        secrets.extend(parts.iter().map(|part| Secret { range: part.clone(), is_whole: false }));
        self.masked_part(text.as_bytes(), merged(secrets), 0..text.len())
    }

    /// Masks all that `fill` writes, however it is split across writes.
    pub(crate) fn stream(
        &mut self,
        out: &mut dyn Write,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        self.stream_reporting(out, None, fill)
    }

    /// Tells `report` of each secret in all that `fill` writes.
    fn search(&mut self, report: Report<'_>, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        self.is_searching = true;
        let searched = self.stream_reporting(&mut io::sink(), Some(&mut |line, secret| report(line, secret)), fill);
        self.is_searching = false;
        searched
    }

    fn stream_reporting<'a>(
        &mut self,
        out: &'a mut dyn Write,
        report: Option<Report<'a>>,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        if !self.is_on {
            return fill(out);
        }
        let mut output = Output { out, report, line: 1 };
        // `window[..done]` has been written, and stays as what precedes a secret.
        let (mut window, mut done) = (Vec::new(), 0);
        fill(&mut FnWriter(|bytes: &[u8]| {
            for part in bytes.chunks(WINDOW) {
                window.extend_from_slice(part);
                if window.len() > WINDOW {
                    // Stopping between lines lets a line of JSON be seen whole.
                    let latest = window.len() - LONGEST;
                    let line_start = memrchr(b'\n', &window[..latest]).filter(|at| *at > WINDOW / 2);
                    let until = line_start.map_or(latest, |at| at + 1);
                    let written = self.write(&window, self.secrets(&window), done..until, &mut output)?;
                    done = written.min(1024);
                    window.drain(..written - done);
                }
            }
            Ok(())
        }))?;
        self.write(&window, self.secrets(&window), done..window.len(), &mut output).map(drop)
    }

    /// What to mask in the text and in each of its layers, in order and apart.
    fn secrets(&self, text: &[u8]) -> Vec<Secret> {
        if !self.is_on {
            return Vec::new();
        }
        // From the deepest layer outwards, so that what is found takes in each layer's escapes whole.
        let mut secrets = Vec::new();
        for layer in layers::peel(text).iter().rev() {
            self.find(&layer.text, &mut secrets);
            for secret in &mut secrets {
                secret.range = layer.source_of(secret.range.clone());
            }
        }
        self.find(text, &mut secrets);
        merged(secrets)
    }

    fn find(&self, text: &[u8], secrets: &mut Vec<Secret>) {
        let (mut whole, mut parts) = (Vec::new(), Vec::new());
        shapes::find(text, &mut whole);
        settings::find(text, &mut whole);
        for pattern in &self.patterns {
            whole.extend(pattern.find_iter(text).map(|found| found.range()));
        }
        for value in &self.values {
            whole.extend(value.find_iter(text).map(|at| at..at + value.needle().len()));
        }
        self.pieces.find(text, &mut parts);
        if !self.is_searching {
            binary::find(text, &mut parts);
        }
        for (ranges, is_whole) in [(whole, true), (parts, false)] {
            let ranges = ranges.into_iter().filter(|range| !range.is_empty());
            secrets.extend(ranges.map(|range| Secret { range: layers::with_whole_escapes(text, range), is_whole }));
        }
    }

    fn masked_part(&mut self, text: &[u8], secrets: Vec<Secret>, part: Range<usize>) -> String {
        let mut masked = Vec::new();
        let mut output = Output { out: &mut masked, report: None, line: 1 };
        self.write(text, secrets, part, &mut output).expect("writing to memory");
        String::from_utf8_lossy(&masked).into_owned()
    }

    /// Writes a part of the text, masked, and says where it stopped, which is later if a secret goes on.
    fn write(
        &mut self,
        text: &[u8],
        mut secrets: Vec<Secret>,
        part: Range<usize>,
        to: &mut Output<'_>,
    ) -> io::Result<usize> {
        let (mut done, mut fitter) = (part.start, Fitter::default());
        if !self.is_searching {
            let digests = self.digests.find(text, !secrets.is_empty());
            secrets.extend(digests.into_iter().map(|range| Secret { range, is_whole: false }));
            secrets = merged(secrets);
        }
        let newlines = |range: Range<usize>| memchr_iter(b'\n', &text[range]).count() as u64;
        for secret in secrets.iter().filter(|secret| secret.range.end > part.start && secret.range.start < part.end) {
            let identity = identity(&text[secret.range.clone()]);
            for blank in fitter.fit(text, &secret.range) {
                if blank.range.end <= done || blank.range.is_empty() {
                    continue;
                }
                let start = blank.range.start.max(done);
                let quote = if blank.needs_quotes { "\"" } else { "" };
                to.out.write_all(&text[done..start])?;
                write!(to.out, "{quote}{MASK}{quote}")?;
                let line = to.line + newlines(done..start);
                to.report.iter_mut().for_each(|report| report(line, &identity));
                to.line += newlines(done..blank.range.end);
                done = blank.range.end;
            }
            if secret.is_whole {
                self.masked.insert(identity);
            }
        }
        let end = part.end.max(done);
        to.line += newlines(done..end);
        to.out.write_all(&text[done..end]).map(|()| end)
    }
}

/// The same for a secret however it is coloured or escaped.
fn identity(secret: &[u8]) -> String {
    Digest::of(layers::peel(secret).last().map_or(secret, |layer| &layer.text)).sha256
}

fn merged(mut secrets: Vec<Secret>) -> Vec<Secret> {
    secrets.sort_by_key(|secret| secret.range.start);
    secrets.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
            kept.is_whole &= next.is_whole;
        }
        overlaps
    });
    secrets
}
