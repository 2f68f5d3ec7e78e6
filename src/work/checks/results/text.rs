//! Results in what a check prints, and the part of that which explains a failure.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};

use super::{Collector, MOST_TESTS};
use crate::base::text::{count, excerpt, without_colours};
use crate::spec::runner::{CaseEnding, Output, Pattern};

const LONGEST_LINE: u64 = 16 << 10;
/// How many lines of a stream are shown, and how many of those come before its first failure.
const SHOWN: usize = 30;
const LEAD: usize = 6;
/// The id of the tests that a runner counts and does not name.
const UNNAMED: &str = "(a test that is not named)";

/// One format, in one stream.
struct Reading<'a> {
    format: &'a Output,
    has_begun: bool,
    is_paused: bool,
    is_confirmed: bool,
    /// A later line may say that the last is no test, or that none is.
    held: Vec<(String, CaseEnding)>,
    planned: u64,
    /// The passes, failures and skips that were named, and those that were counted.
    named: [u64; 3],
    counted: [u64; 3],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Line {
    Other,
    Noise,
    Failure,
}

const ENDINGS: [CaseEnding; 3] = [CaseEnding::Passed, CaseEnding::Failed, CaseEnding::Skipped];

impl Reading<'_> {
    fn take(&mut self, line: &str, into: &mut Collector<'_>) -> Line {
        let (format, is) =
            (self.format, |pattern: &Option<Pattern>| pattern.as_ref().is_some_and(|it| it.0.is_match(line)));
        self.has_begun = self.has_begun || format.begins.0.is_match(line);
        if !self.has_begun {
            return Line::Other;
        }
        self.is_confirmed = self.is_confirmed || is(&format.confirmed_by);
        self.is_paused = if self.is_paused { !is(&format.resume) } else { is(&format.pause) };
        if self.is_paused {
            return Line::Other;
        }
        if let Some(case) = format.cases.iter().find(|case| case.line.0.is_match(line)) {
            let id = case.line.0.captures(line).and_then(|found| found.name("id")).map_or("", |id| id.as_str());
            self.flush(into);
            self.held.extend(
                (self.held.len() < MOST_TESTS)
                    .then(|| (if id.is_empty() { UNNAMED } else { id }.replace("\\#", "#"), case.is)),
            );
            self.named[ENDINGS.iter().position(|it| *it == case.is).unwrap_or(1)] += 1;
            return match case.is {
                _ if !self.is_confirmed => Line::Other,
                CaseEnding::Passed | CaseEnding::Skipped => Line::Noise,
                _ => Line::Failure,
            };
        }
        let found = |pattern: &Option<Pattern>| pattern.as_ref().and_then(|it| it.0.captures(line));
        let number =
            |group: Option<regex::Match<'_>>| group.and_then(|it| it.as_str().parse::<u32>().ok()).map_or(0, u64::from);
        self.planned += number(found(&format.planned).and_then(|it| it.get(1)));
        for (totals, (name, sum)) in
            found(&format.totals).iter().cycle().zip(["passed", "failed", "skipped"].iter().zip(&mut self.counted))
        {
            *sum += number(totals.name(name));
        }
        if is(&format.no_test) {
            self.held.pop();
        }
        if is(&format.noise) { Line::Noise } else { Line::Other }
    }

    fn flush(&mut self, into: &mut Collector<'_>) {
        if self.is_confirmed {
            self.held.drain(..).for_each(|(id, ending)| into.add(&id, ending, 1));
        }
    }

    fn finish(mut self, into: &mut Collector<'_>) {
        self.flush(into);
        for (ending, (counted, named)) in ENDINGS.into_iter().zip(self.counted.into_iter().zip(self.named)) {
            into.add(UNNAMED, ending, counted.saturating_sub(named).try_into().unwrap_or(u32::MAX));
        }
        let reported: u64 = if self.format.totals.is_some() { self.counted } else { self.named }.iter().sum();
        if reported < self.planned {
            into.doubt(format!("it began {}, and finished {reported}", count(self.planned as usize, "test")));
        }
    }
}

impl Collector<'_> {
    /// Gives the lines around the first failure, or else the last ones.
    pub(in crate::work::checks) fn read_stream<'a>(
        &mut self,
        mut stream: impl BufRead,
        formats: impl Iterator<Item = &'a Output>,
    ) -> io::Result<String> {
        let begin = |format| Reading {
            format,
            has_begun: false,
            is_paused: false,
            is_confirmed: format.confirmed_by.is_none(),
            held: Vec::new(),
            planned: 0,
            named: [0; 3],
            counted: [0; 3],
        };
        let mut readings: Vec<Reading<'_>> = formats.map(begin).collect();
        let (mut bytes, mut shown, mut has_failed) = (Vec::new(), VecDeque::new(), false);
        while (&mut stream).take(LONGEST_LINE).read_until(b'\n', &mut bytes)? > 0 {
            let line = String::from_utf8_lossy(&bytes);
            let line = if line.contains('\x1b') { without_colours(&line).into() } else { line };
            let line = line.trim_end();
            let kind = readings.iter_mut().map(|reading| reading.take(line, self)).max().unwrap_or(Line::Other);
            if kind == Line::Failure && !std::mem::replace(&mut has_failed, true) {
                shown.drain(..shown.len().saturating_sub(LEAD));
            }
            if kind != Line::Noise && !line.is_empty() && !(has_failed && shown.len() >= SHOWN) {
                shown.drain(..shown.len().saturating_sub(SHOWN - 1));
                shown.push_back(line.to_owned());
            }
            bytes.clear();
        }
        readings.into_iter().for_each(|reading| reading.finish(self));
        let indented = |line: &String| {
            let text = line.trim_start();
            format!(
                "{:.40}{}\n",
                line[..line.len() - text.len()].replace('\t', "    "),
                excerpt(&self.plain(text), 240)
            )
        };
        Ok(shown.iter().map(indented).collect())
    }
}
