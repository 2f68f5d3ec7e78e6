//! What a recipe's rules make of each line, and what carries over to the next.

use std::collections::BTreeSet;
use std::ops::Range;

use super::answer::Draft;
use super::events::{Emit, EventKind};
use super::findings::{Findings, Open};
use super::lines::LineBuffer;
use super::rule_index::{Candidate, RuleIndex};
use super::rules::{Found, Scope, write_member, write_raw};
use crate::spec::recipe::{Recipe, Rule, RuleKind};

/// In a run of lines that are not JSON, this many get a note each and the rest share one.
const PLAIN_NOTES: u64 = 20;

pub(super) struct Reading<'r> {
    pub(super) recipe: &'r Recipe,
    /// Whether the rules say where the answer is.
    pub(super) names_answer: bool,
    pub(super) found: Findings,
    pub(super) draft: Draft,
    tools: Open,
    background: Open,
    marks: BTreeSet<&'r str>,
    pub(super) understood: bool,
    /// Whether a closing line has come, and nothing has reopened the work.
    pub(super) closed: bool,
    pub(super) model_ran: bool,
    last_line_closed: bool,
    plain_run: u64,
    /// Plain lines that await their shared note.
    plain_span: Option<Range<u64>>,
    pub(super) raw_budget: usize,
    payload: Vec<u8>,
}

impl<'r> Reading<'r> {
    pub(super) fn new(recipe: &'r Recipe) -> Self {
        Self {
            recipe,
            names_answer: recipe.rule.iter().any(Rule::names_answer),
            found: Findings { stdout: Some(Vec::new()), ..Findings::default() },
            draft: Draft::default(),
            tools: Open::default(),
            background: Open::default(),
            marks: BTreeSet::new(),
            understood: false,
            closed: false,
            model_ran: false,
            last_line_closed: false,
            plain_run: 0,
            plain_span: None,
            raw_budget: 0,
            payload: Vec::new(),
        }
    }

    /// Whether the stream has just closed and shows no work still open.
    pub(super) fn is_at_rest(&self) -> bool {
        self.last_line_closed && self.tools.is_empty() && self.background.is_empty()
    }

    /// Applies the rules of a side file to its document, and returns whether one of them closes it.
    pub(super) fn side_file(&mut self, rules: &'r [Rule], scope: Scope<'_>) -> bool {
        let mut closed = false;
        each_match(&RuleIndex::new(rules), scope, |rule, scope| {
            if self.has_marks_for(rule) {
                self.learn(rule, scope);
                closed |= rule.closes;
            }
        });
        closed
    }

    pub(super) fn unknown(&mut self, line: &LineBuffer, alone: bool, out: &mut dyn Emit) {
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

    pub(super) fn end_plain_run(&mut self, out: &mut dyn Emit) {
        if let Some(span) = self.plain_span.take() {
            self.payload = b"{".to_vec();
            write_member(&mut self.payload, "lines", &(self.plain_run - PLAIN_NOTES));
            self.send(EventKind::Note, &span, out);
        }
        self.plain_run = 0;
    }

    pub(super) fn json(&mut self, index: &RuleIndex<'r>, scope: Scope<'_>, span: Range<u64>, out: &mut dyn Emit) {
        self.end_plain_run(out);
        self.last_line_closed = false;
        let recipe = self.recipe;
        let parent = recipe.parent.as_ref().and_then(|pointer| scope.words(pointer));
        let (mut known, mut emitted) = (false, false);
        each_match(index, scope, |rule, scope| {
            known = true;
            if !self.has_marks_for(rule) {
                return;
            }
            let is_news = self.follow_work(rule, scope);
            self.found.meter.read_interim(rule, scope);
            if parent.is_none() {
                if is_news && rule.kind == Some(RuleKind::ToolCall) {
                    self.draft.tool_called();
                }
                self.learn(rule, scope);
                self.follow_answer(rule, scope, out);
                self.last_line_closed |= rule.closes;
                self.closed = rule.closes || (self.closed && !rule.reopens);
            } else {
                // A tool that was refused to a subagent matters as much as any other.
                self.warn(rule, scope);
            }
            if let Some(kind) = rule.kind.filter(|_| is_news) {
                self.emit(kind.into(), Some(rule), scope, parent.as_deref(), &span, out);
                self.found.notes += u64::from(kind == RuleKind::Note);
                self.found.tool_calls += usize::from(kind == RuleKind::ToolCall);
                emitted = true;
            }
        });
        self.understood |= known;
        self.found.notes += u64::from(!known);
        if !emitted {
            let kind = if known { EventKind::System } else { EventKind::Note };
            self.emit(kind, None, scope, parent.as_deref(), &span, out);
        }
    }

    fn has_marks_for(&self, rule: &Rule) -> bool {
        rule.if_marked.iter().all(|mark| self.marks.contains(mark.as_str()))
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
    fn learn(&mut self, rule: &'r Rule, scope: Scope<'_>) {
        rule.unmarks.iter().for_each(|mark| _ = self.marks.remove(mark.as_str()));
        self.marks.extend(rule.marks.iter().map(String::as_str));
        let found = &mut self.found;
        for (name, fact) in [("session_id", &mut found.session_id), ("model", &mut found.model)] {
            if let Some(value) = scope.named(rule, name).filter(Found::is_string) {
                *fact = Some(value.words().chars().take(1000).collect());
            }
        }
        found.meter.read_reports(rule, scope);
        found.is_partial |= rule.partial;
        self.model_ran |= rule.ran;
        match rule.verdict {
            Some(verdict) => found.condemn(verdict, rule.failure),
            None => found.likely_failure = rule.failure.or(found.likely_failure.filter(|_| !rule.reopens)),
        }
        let message = || scope.named(rule, "message").filter(|_| rule.kind == Some(RuleKind::Error));
        if let Some(reason) = rule.reason.as_ref().and_then(|field| scope.field(field)).or_else(message) {
            let remarks = if rule.verdict.is_some() { &mut found.reasons } else { &mut found.hints };
            remarks.add(&reason.words());
        }
        self.warn(rule, scope);
    }

    fn warn(&mut self, rule: &Rule, scope: Scope<'_>) {
        if let Some(warning) = rule.warning.as_ref().and_then(|field| scope.field(field)) {
            self.found.warnings.add(&warning.words());
        }
    }

    fn follow_answer(&mut self, rule: &Rule, scope: Scope<'_>, out: &mut dyn Emit) {
        if rule.clears_answer {
            self.draft.clear();
        }
        let text = match &rule.answer {
            Some(pointer) => scope.find(pointer).map(Found::Json),
            None if rule.kind == Some(RuleKind::Text) && !self.names_answer => scope.named(rule, "text"),
            None => None,
        };
        let value = rule.answer_json.as_ref().and_then(|pointer| scope.find(pointer)).map(Found::Json);
        if let Some(found @ Found::Json(said)) = &value.or(text.filter(Found::is_string)) {
            let literal = scope.placement.locate(said.range());
            let words = scope.placement.is_whole(&said.range()).then(|| found.words());
            if self.draft.take(rule, literal.clone(), words.as_deref()) {
                out.answer_piece(rule.join.as_deref().unwrap_or_default(), literal);
            }
        }
        if let Some(separator) = &rule.ends_part {
            self.draft.end_part(separator, rule.closes);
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
        if out.wants_raw() && !scope.placement.oversize && raw.len() <= self.raw_budget {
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

/// Visits each rule that matches. The rules of a group share one pass over their array.
fn each_match<'a, 'r: 'a>(index: &RuleIndex<'r>, scope: Scope<'a>, mut visit: impl FnMut(&'r Rule, Scope<'a>)) {
    for group in index.groups_for(scope) {
        let mut try_on = |item| {
            let scope = Scope { item, ..scope };
            for Candidate { rule, tests } in group {
                if tests.iter().all(|(pointer, test)| scope.passes(pointer, test)) && scope.suits(rule) {
                    visit(rule, scope);
                }
            }
        };
        match &group[0].rule.each {
            None => try_on(None),
            Some(each) => scope.find(each).into_iter().flat_map(|list| list.items()).map(Some).for_each(try_on),
        }
    }
}
