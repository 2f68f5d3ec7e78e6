//! Cutting a stream into lines for a recipe, and summing it up at its end.

use std::time::Duration;

use super::answer::MAX_PARTS;
use super::events::Emit;
use super::json::Tape;
use super::lines::{LineBuffer, Placement};
use super::reading::Reading;
use super::rule_index::RuleIndex;
use super::rules::Scope;
use super::text::{self, Ends};
use super::{Answer, Findings, INLINE_LIMIT};
use crate::base::text::without_colours;
use crate::model::{Failure, Format};
use crate::spec::recipe::{BadVerdict, Conditions, Recipe, Rule, RuleKind};

/// How much one line's events may spend on repeating it as `raw`.
const RAW_BUDGET: usize = 2 * INLINE_LIMIT;
/// A byte order mark, as PowerShell and .NET programs print one.
const BOM: &[u8] = "\u{feff}".as_bytes();

/// What the command line asked of the CLI.
#[derive(Default)]
pub(crate) struct Asked {
    /// An answer is due, whatever the format.
    pub(crate) prompted: bool,
    /// The call resumes or forks a session.
    pub(crate) continues: bool,
    pub(crate) forks: bool,
    pub(crate) session: Option<String>,
    pub(crate) model: Option<String>,
}

/// What a CLI wrote beside its streams.
#[derive(Default)]
pub(crate) struct Asides {
    /// Empty if it was asked for and not written.
    pub(crate) side_file: Option<Vec<u8>>,
    /// The one entry that is kept.
    pub(crate) journal: Option<Vec<u8>>,
}

/// Where the stream stands in a pretty-printed document, which is gathered as if it were one line.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Document {
    Outside,
    BetweenLines,
    InLine,
    InLastLine,
}

pub(crate) struct Observer<'r> {
    format: Format,
    line: LineBuffer,
    document: Document,
    tape: Tape,
    index: RuleIndex<'r>,
    stdout: Ends,
    stderr: Ends,
    reading: Reading<'r>,
}

impl<'r> Observer<'r> {
    pub(crate) fn new(recipe: &'r Recipe, format: Format) -> Self {
        Self {
            format,
            line: LineBuffer::default(),
            document: Document::Outside,
            tape: Tape::default(),
            index: RuleIndex::new(&recipe.rule),
            stdout: Ends::default(),
            stderr: Ends::default(),
            reading: Reading::new(recipe),
        }
    }

    pub(crate) fn recipe(&self) -> &'r Recipe {
        self.reading.recipe
    }

    pub(crate) fn so_far(&self) -> &Findings {
        &self.reading.found
    }

    /// The recipe's grace, if the stream has just closed and shows no work still open.
    pub(crate) fn grace(&self) -> Option<Duration> {
        Some(self.recipe().grace?.0).filter(|_| self.reading.is_at_rest() && self.line.placement.span.is_empty())
    }

    pub(crate) fn feed_stderr(&mut self, chunk: &[u8]) {
        self.stderr.push(chunk);
    }

    pub(crate) fn feed(&mut self, chunk: &[u8], out: &mut dyn Emit) {
        let found = &mut self.reading.found;
        found.stdout_len += chunk.len() as u64;
        found.stdout.take_if(|_| found.stdout_len > INLINE_LIMIT as u64);
        found.stdout.iter_mut().for_each(|stdout| stdout.extend_from_slice(chunk));
        self.stdout.push(chunk);
        if self.format == Format::Text {
            return;
        }
        let mut done = 0;
        for newline in memchr::memchr_iter(b'\n', chunk) {
            self.push(&chunk[done..newline], out);
            self.newline(out);
            done = newline + 1;
        }
        self.push(&chunk[done..], out);
    }

    fn push(&mut self, piece: &[u8], out: &mut dyn Emit) {
        if let (Document::BetweenLines, Some(first)) = (self.document, piece.first()) {
            match first {
                b' ' | b'\t' | b'\r' => self.continue_document(Document::InLine),
                b'}' | b']' => self.continue_document(Document::InLastLine),
                // It was no document after all, and this line must not be lost in it.
                _ => self.end_line(out),
            }
        }
        self.line.push(piece);
    }

    /// An event holds the document on one line, so its line ends become spaces.
    fn continue_document(&mut self, next: Document) {
        if let Some(last @ b'\r') = self.line.text.last_mut() {
            *last = b' ';
        }
        self.line.push(b" ");
        self.document = next;
    }

    fn newline(&mut self, out: &mut dyn Emit) {
        match self.document {
            Document::BetweenLines => self.continue_document(Document::BetweenLines),
            Document::InLine => self.document = Document::BetweenLines,
            Document::InLastLine => self.end_line(out),
            Document::Outside => {
                self.undress();
                if self.line.opens_document() {
                    self.document = Document::BetweenLines;
                } else {
                    self.end_line(out);
                }
            }
        }
    }

    /// Blanks out what stands around a line's JSON.
    fn undress(&mut self) {
        if self.line.placement.span.start == 0 && self.line.text.starts_with(BOM) {
            self.line.text[..BOM.len()].fill(b' ');
        }
        self.line.placement.had_codes |= self.line.blank_out_codes();
    }

    fn end_line(&mut self, out: &mut dyn Emit) {
        self.document = Document::Outside;
        let next = self.line.placement.span.end + 1;
        if self.line.text.pop_if(|last| *last == b'\r').is_some() {
            self.line.placement.span.end -= 1;
        }
        self.undress();
        let LineBuffer { text, placement, .. } = &mut self.line;
        self.reading.raw_budget = RAW_BUDGET;
        match text.trim_ascii_start().first() {
            None if !placement.oversize => {}
            Some(b'{' | b'[') => match self.tape.scan(text) {
                // Some CLIs print their whole stream as one array.
                Some(list) if list.items().next().is_some_and(|first| first.raw()[0] == b'{') => {
                    for line in list.items() {
                        self.reading.json(
                            &self.index,
                            Scope { line, item: None, placement },
                            placement.locate(line.range()),
                            out,
                        );
                    }
                }
                Some(line) => {
                    let span =
                        if placement.had_codes { placement.locate(line.range()) } else { placement.span.clone() };
                    self.reading.json(&self.index, Scope { line, item: None, placement }, span, out);
                }
                None => {
                    // A broken object always gets its own note; `[info] ...` is plain text.
                    let broken = text.trim_ascii_start().starts_with(b"{");
                    self.reading.unknown(&self.line, broken, out);
                }
            },
            _ => self.reading.unknown(&self.line, false, out),
        }
        self.line.restart(next);
    }

    /// Whether this JSON document passes the tests.
    pub(crate) fn passes(&mut self, document: &mut [u8], tests: &Conditions) -> bool {
        let placement = &Placement::default();
        self.tape.scan(document).is_some_and(|line| Scope { line, item: None, placement }.holds(tests))
    }

    /// Applies rules to a document that is no part of the stream, and returns whether one of them closes it.
    fn read_aside(&mut self, rules: &'r [Rule], document: Option<Vec<u8>>) -> bool {
        let mut document = document.unwrap_or_default();
        let start = if document.starts_with(BOM) { BOM.len() } else { 0 };
        self.tape.scan(&mut document[start..]).is_some_and(|line| {
            self.reading.side_file(rules, Scope { line, item: None, placement: &Placement::default() })
        })
    }

    pub(crate) fn finish(
        mut self,
        asked: &Asked,
        Asides { side_file, journal }: Asides,
        out: &mut dyn Emit,
    ) -> Findings {
        self.end_line(out);
        self.reading.end_plain_run(out);
        let recipe = self.recipe();
        let draft = std::mem::take(&mut self.reading.draft);
        let is_preamble = draft.precedes_a_tool && recipe.answer_after_tools != Some(false);
        if draft.too_many_parts {
            self.reading.found.condemn(BadVerdict::Incomplete, Some(Failure::Limit));
            self.reading.found.reasons.add(&format!("the answer has more than {MAX_PARTS} parts"));
        }
        self.reading.found.answer = draft.finish();
        let (answer, is_blank) = if self.reading.understood { self.said_answer() } else { self.plain_answer() };
        text::apply(&recipe.text.rule, &answer, &self.stderr, &mut self.reading.found);

        let rules = if self.format == Format::Jsonl { recipe.rule.as_slice() } else { &[] };
        let side_rules = recipe.side_file.as_ref().filter(|_| side_file.is_some()).map_or(&[][..], |side| &side.rule);
        let side_file_closed = self.read_aside(side_rules, side_file);
        self.read_aside(recipe.journal.as_ref().map_or(&[], |journal| &journal.rule), journal);

        let Reading { mut found, names_answer, closed, model_ran, .. } = self.reading;
        let expects_answer = match self.format {
            Format::Jsonl => names_answer || rules.iter().any(|rule| rule.kind == Some(RuleKind::Text)),
            Format::Text => asked.prompted,
        };
        found.is_unclosed = !closed && rules.iter().any(|rule| rule.closes);
        let gaps = [
            (expects_answer && is_blank, "the CLI gave no answer"),
            (found.is_unclosed, "the stream ended without its closing line"),
            (
                !side_file_closed && side_rules.iter().any(|rule| rule.closes),
                "the CLI's side file shows no finished run",
            ),
            (!model_ran && rules.iter().chain(side_rules).any(|rule| rule.ran), "nothing shows that the model ran"),
            (expects_answer && is_preamble, "the CLI gave no answer after its last tool"),
        ];
        found.gap = gaps.into_iter().find(|(holds, _)| *holds).map(|(_, gap)| gap.into());
        found.has_recipe =
            !(recipe.rule.is_empty() && recipe.text.rule.is_empty() && recipe.text.fails.is_none()) || asked.prompted;
        found.stderr_tail = String::from_utf8_lossy(&self.stderr.tail).into_owned();
        let session = recipe.text.session_id.as_ref().and_then(|id| id.0.captures(&self.stderr.tail)?.get(1));
        found.session_id = found.session_id.or(session.map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned()));
        if !recipe.session_totals.is_empty() {
            found.session_totals = Some(found.meter.settle(recipe));
            found.continues = asked.continues;
        }
        compare(asked, &mut found);
        found
    }

    /// The ends of the answer that the rules found, and whether it is blank.
    fn said_answer(&self) -> (Ends, bool) {
        let mut ends = Ends::default();
        let is_blank = match &self.reading.found.answer {
            Answer::Said { text: Some(text), .. } => {
                ends.push(text.as_bytes());
                text.trim().is_empty()
            }
            answer => matches!(answer, Answer::None),
        };
        (ends, is_blank)
    }

    /// Takes stdout, less its banner, for the answer. Returns its ends, and whether it is blank.
    fn plain_answer(&mut self) -> (Ends, bool) {
        let (rules, found) = (&self.reading.recipe.text, &mut self.reading.found);
        let mut ends = std::mem::take(&mut self.stdout);
        let banner = rules.banner.as_ref().and_then(|banner| banner.0.find(&ends.head));
        let from = banner.filter(|banner| banner.start() == 0).map_or(0, |banner| banner.end());
        let is_whole = found.stdout_len == ends.head.len() as u64;
        ends.head.drain(..from);
        if is_whole {
            ends.tail.drain(..from);
        }
        if rules.fails.as_ref().is_some_and(|fails| fails.0.is_match(&ends.head)) {
            found.condemn(BadVerdict::Failed, None);
            found.reasons.add(&String::from_utf8_lossy(&ends.head));
        }
        found.answer = Answer::Stdout { from: from as u64 };
        let is_blank = is_whole && without_colours(&String::from_utf8_lossy(&ends.head)).trim().is_empty();
        (ends, is_blank)
    }
}

/// Holds what the CLI said against what it was asked for.
fn compare(asked: &Asked, found: &mut Findings) {
    found.model = found.model.take().or_else(|| asked.model.clone());
    if let (Some(wanted), Some(given)) = (&asked.session, &found.session_id)
        && wanted != given
        && !asked.forks
    {
        let reason = format!("the session {wanted} was to be resumed, but the CLI answered in the session {given}");
        found.condemn(BadVerdict::Incomplete, None);
        found.reasons.add(&reason);
    }
}
