//! Reading a stream line by line through a recipe.

use std::ops::Range;
use std::time::Duration;

use super::INLINE_LIMIT;
use super::events::{Emit, EventKind};
use super::findings::{Answer, Findings, Open};
use super::json::Tape;
use super::lines::LineBuffer;
use super::rule_index::RuleIndex;
use super::rules::{Found, Scope, write_member, write_raw};
use crate::model::{Format, Usage};
use crate::spec::recipe::{BadVerdict, Recipe, Rule, RuleKind};

/// How much of plain text the recipe's patterns see.
const TEXT_WINDOW: usize = 4 << 10;
/// In a run of lines that are not JSON, this many get a note each and the rest share one.
const PLAIN_NOTES: u64 = 20;
/// How much one line's events may spend on repeating it as `raw`.
const RAW_BUDGET: usize = 2 * INLINE_LIMIT;

pub(crate) struct Observer<'r> {
    format: Format,
    line: LineBuffer,
    tape: Tape,
    index: RuleIndex<'r>,
    /// The start of stdout and the end of stderr, for the text rules.
    head: Vec<u8>,
    stderr: Vec<u8>,
    reading: Reading<'r>,
}

/// What carries over from line to line.
struct Reading<'r> {
    recipe: &'r Recipe,
    /// Whether the rules say where the answer is.
    names_answer: bool,
    found: Findings,
    tools: Open,
    background: Open,
    understood: bool,
    last_line_closed: bool,
    plain_run: u64,
    /// Plain lines that await their shared note.
    plain_span: Option<Range<u64>>,
    raw_budget: usize,
    payload: Vec<u8>,
}

impl<'r> Observer<'r> {
    pub(crate) fn new(recipe: &'r Recipe, format: Format) -> Self {
        let unclosed = format == Format::Jsonl && recipe.rule.iter().any(|rule| rule.closes);
        let reading = Reading {
            recipe,
            names_answer: recipe.rule.iter().any(|rule| rule.answer.is_some()),
            found: Findings { stdout: Some(Vec::new()), unclosed, ..Findings::default() },
            tools: Open::default(),
            background: Open::default(),
            understood: false,
            last_line_closed: false,
            plain_run: 0,
            plain_span: None,
            raw_budget: 0,
            payload: Vec::new(),
        };
        let index = RuleIndex::new(&recipe.rule);
        Self {
            format,
            line: LineBuffer::default(),
            tape: Tape::default(),
            index,
            head: Vec::new(),
            stderr: Vec::new(),
            reading,
        }
    }

    pub(crate) fn so_far(&self) -> &Findings {
        &self.reading.found
    }

    /// The recipe's grace, if the stream has just closed and shows no work still open.
    pub(crate) fn grace(&self) -> Option<Duration> {
        let Reading { recipe, last_line_closed, tools, background, .. } = &self.reading;
        let quiet = *last_line_closed && self.line.placement.span.is_empty();
        Some(recipe.grace?.0).filter(|_| quiet && tools.is_empty() && background.is_empty())
    }

    pub(crate) fn stderr_tail(&self) -> String {
        String::from_utf8_lossy(&self.stderr).into_owned()
    }

    pub(crate) fn feed_stderr(&mut self, chunk: &[u8]) {
        self.stderr.extend_from_slice(&chunk[chunk.len().saturating_sub(TEXT_WINDOW)..]);
        self.stderr.drain(..self.stderr.len().saturating_sub(TEXT_WINDOW));
    }

    pub(crate) fn feed(&mut self, chunk: &[u8], out: &mut dyn Emit) {
        let found = &mut self.reading.found;
        found.stdout_len += chunk.len() as u64;
        found.stdout.take_if(|_| found.stdout_len > INLINE_LIMIT as u64);
        found.stdout.iter_mut().for_each(|stdout| stdout.extend_from_slice(chunk));
        self.head.extend(chunk.iter().take(TEXT_WINDOW - self.head.len()));
        if self.format == Format::Text {
            return;
        }
        let mut done = 0;
        for newline in memchr::memchr_iter(b'\n', chunk) {
            self.line.push(&chunk[done..newline]);
            self.end_line(out);
            done = newline + 1;
        }
        self.line.push(&chunk[done..]);
    }

    fn end_line(&mut self, out: &mut dyn Emit) {
        let LineBuffer { text, placement, .. } = &mut self.line;
        let next = placement.span.end + 1;
        if text.pop_if(|last| *last == b'\r').is_some() {
            placement.span.end -= 1;
        }
        // A byte order mark, as PowerShell and .NET programs print one.
        if placement.span.start == 0 && text.starts_with("\u{feff}".as_bytes()) {
            text[..3].fill(b' ');
        }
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
                    self.reading.json(&self.index, Scope { line, item: None, placement }, placement.span.clone(), out)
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

    /// `prompted` says that an answer is due, whatever the format.
    pub(crate) fn finish(mut self, prompted: bool, out: &mut dyn Emit) -> Findings {
        self.end_line(out);
        self.reading.end_plain_run(out);
        let Reading { recipe, mut found, understood, names_answer, .. } = self.reading;
        let mut blank = false;
        if !understood {
            let banner = recipe.text.banner.as_ref().and_then(|banner| banner.0.find(&self.head));
            let from = banner.filter(|banner| banner.start() == 0).map_or(0, |banner| banner.end());
            let start = &self.head[from..];
            if recipe.text.fails.as_ref().is_some_and(|fails| fails.0.is_match(start)) {
                found.condemn(BadVerdict::Failed);
                found.reasons.add(&String::from_utf8_lossy(start));
            }
            found.answer = Answer::Stdout { from: from as u64 };
            blank = start.trim_ascii().is_empty() && found.stdout_len == self.head.len() as u64;
        }
        let expects_answer = match self.format {
            Format::Jsonl => names_answer || recipe.rule.iter().any(|rule| rule.kind == Some(RuleKind::Text)),
            Format::Text => prompted,
        };
        let empty = match &found.answer {
            Answer::None => true,
            Answer::Said { text, .. } => text.as_ref().is_some_and(|text| text.trim().is_empty()),
            Answer::Stdout { .. } => blank,
        };
        found.unanswered = expects_answer && empty;
        let session = recipe.text.session_id.as_ref().and_then(|pattern| pattern.0.captures(&self.stderr)?.get(1));
        found.session_id = found.session_id.or(session.map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned()));
        if !recipe.session_totals.is_empty() {
            let listed = |index| recipe.session_totals.iter().any(|figure| *figure as usize == index);
            found.session_totals =
                Some(Usage::from_figures(std::array::from_fn(|index| found.figures[index].filter(|_| listed(index)))));
        }
        found
    }
}

impl Reading<'_> {
    fn unknown(&mut self, line: &LineBuffer, alone: bool, out: &mut dyn Emit) {
        if alone {
            self.end_plain_run(out);
        }
        self.found.notes += 1;
        self.last_line_closed = false;
        self.plain_run += u64::from(!alone);
        let span = line.placement.span.clone();
        if self.plain_run > PLAIN_NOTES {
            self.plain_span.get_or_insert(span.clone()).end = span.end;
        } else if out.wants_events() {
            self.payload = b"{".to_vec();
            if !line.placement.oversize {
                write_member(&mut self.payload, "raw", &String::from_utf8_lossy(&line.text));
            }
            self.send(EventKind::Note, &span, out);
        }
    }

    fn end_plain_run(&mut self, out: &mut dyn Emit) {
        if let Some(span) = self.plain_span.take() {
            self.payload = b"{".to_vec();
            write_member(&mut self.payload, "lines", &(self.plain_run - PLAIN_NOTES));
            self.send(EventKind::Note, &span, out);
        }
        self.plain_run = 0;
    }

    fn json(&mut self, index: &RuleIndex<'_>, scope: Scope<'_>, span: Range<u64>, out: &mut dyn Emit) {
        self.end_plain_run(out);
        self.last_line_closed = false;
        let recipe = self.recipe;
        let parent = recipe.parent.as_ref().and_then(|pointer| scope.words(pointer));
        let (mut known, mut emitted) = (false, false);
        for rules in index.groups_for(scope) {
            let items =
                rules[0].each.as_ref().and_then(|each| scope.find(each)).into_iter().flat_map(|list| list.items());
            for item in items.map(Some).chain(rules[0].each.is_none().then_some(None)) {
                let scope = Scope { item, ..scope };
                for rule in rules.iter().filter(|rule| scope.matches(rule)) {
                    known = true;
                    if parent.is_none() {
                        self.learn(rule, scope, out);
                    }
                    if let Some(kind) = rule.kind.filter(|_| self.follow_work(rule, scope)) {
                        self.emit(kind.into(), Some(rule), scope, parent.as_deref(), &span, out);
                        self.found.notes += u64::from(kind == RuleKind::Note);
                        emitted = true;
                    } else if rule.kind.is_none() {
                        self.follow_work(rule, scope);
                    }
                }
            }
        }
        self.understood |= known;
        self.found.notes += u64::from(!known);
        if !emitted {
            let kind = if known { EventKind::System } else { EventKind::Note };
            self.emit(kind, None, scope, parent.as_deref(), &span, out);
        }
    }

    /// Tracks open tools and tasks. Returns false for a tool call that was already announced.
    fn follow_work(&mut self, rule: &Rule, scope: Scope<'_>) -> bool {
        if let Some(id) = rule.starts.as_ref().and_then(|pointer| scope.words(pointer)) {
            self.background.begin(&id);
        }
        if let Some(id) = rule.ends.as_ref().and_then(|pointer| scope.words(pointer)) {
            self.background.end(&id);
        }
        let words = |name| scope.named(rule, name).map(|found| found.words());
        match rule.kind {
            Some(RuleKind::ToolCall) => {
                self.found.tool = words("name").map(Into::into);
                return words("id").is_none_or(|id| self.tools.begin(&id));
            }
            Some(RuleKind::ToolResult) => {
                self.found.tool = None;
                words("id").iter().for_each(|id| self.tools.end(id));
            }
            _ => {}
        }
        true
    }

    /// Notes what a line of the main conversation says about the call as a whole.
    fn learn(&mut self, rule: &Rule, scope: Scope<'_>, out: &mut dyn Emit) {
        let found = &mut self.found;
        for (name, fact) in [("session_id", &mut found.session_id), ("model", &mut found.model)] {
            if let Some(value) = scope.named(rule, name).filter(Found::is_string) {
                *fact = Some(value.words().chars().take(1000).collect());
            }
        }
        for (figures, adds) in [(&rule.usage, true), (&rule.totals, false)] {
            for (figure, pointers) in figures {
                let numbers = pointers.iter().filter_map(|pointer| scope.find(pointer)?.number());
                if let Some(sum) = numbers.filter(|number| *number >= 0.0).reduce(|a, b| a + b) {
                    let known = &mut found.figures[*figure as usize];
                    *known = Some(sum + known.filter(|_| adds).unwrap_or(0.0));
                }
            }
        }

        if rule.clears_answer {
            found.answer = Answer::None;
        }
        let said = match &rule.answer {
            Some(pointer) => scope.find(pointer).map(Found::Json),
            None if rule.kind == Some(RuleKind::Text) && !self.names_answer => scope.named(rule, "text"),
            None => None,
        };
        if let Some(Found::Json(said)) = said.filter(Found::is_string) {
            let literal = scope.placement.locate(said.range());
            let text = said.text().filter(|_| scope.placement.is_whole(&said.range()));
            found.answer.take(rule.join.as_deref(), literal.clone(), text);
            out.answer_piece(rule.join.as_deref().unwrap_or_default(), literal);
        }

        self.last_line_closed |= rule.closes;
        found.unclosed &= !rule.closes;
        rule.verdict.into_iter().for_each(|verdict| found.condemn(verdict));
        let message = || scope.named(rule, "message").filter(|_| rule.kind == Some(RuleKind::Error));
        if let Some(reason) = rule.reason.as_ref().and_then(|field| scope.field(field)).or_else(message) {
            let remarks = if rule.verdict.is_some() { &mut found.reasons } else { &mut found.hints };
            remarks.add(&reason.words());
        }
        if let Some(warning) = rule.warning.as_ref().and_then(|field| scope.field(field)) {
            found.warnings.add(&warning.words());
        }
    }

    fn emit(
        &mut self,
        kind: EventKind,
        rule: Option<&Rule>,
        scope: Scope<'_>,
        parent: Option<&str>,
        span: &Range<u64>,
        out: &mut dyn Emit,
    ) {
        if !out.wants_events() {
            return;
        }
        self.payload.clear();
        self.payload.push(b'{');
        rule.into_iter().for_each(|rule| scope.write_fields(rule, &mut self.payload));
        parent.iter().for_each(|parent| write_member(&mut self.payload, "parent", parent));
        let raw = scope.line.raw();
        if !scope.placement.oversize && raw.len() <= self.raw_budget {
            self.raw_budget -= raw.len();
            write_raw(&mut self.payload, "raw", raw);
        }
        self.send(kind, span, out);
    }

    fn send(&mut self, kind: EventKind, span: &Range<u64>, out: &mut dyn Emit) {
        write_member(&mut self.payload, "span", &[span.start, span.end]);
        self.payload.pop();
        self.payload.push(b'}');
        out.event(kind, &self.payload);
    }
}
