//! A task as an OpenTelemetry trace in OTLP's JSON lines: a span for the task, for each call and for each tool.

mod span;
mod tools;

use std::collections::HashMap;
use std::io::{self, Write};

use serde_json::{Value, json};

use self::span::{Lines, Span, attributes, span_id, trace_id};
use super::mask::Redactor;
use super::review::Review;
use super::shown::Shown;
use crate::base::clock::Moment;
use crate::model::{Format, Spend, State, Verdict};
use crate::store::records::SealedRecord;
use crate::store::{Query, Store};
use crate::task::standing::Standing;
use crate::task::{Atom, Link, LinkKind, Task};
use crate::work::order::Order;

const TEXT: usize = 2 << 10;
/// The limit that OpenTelemetry's own libraries have by default.
const MAX_LINKS: usize = 128;

pub(crate) fn write(store: &Store, task: &Task, redactor: &mut Redactor, out: &mut dyn Write) -> io::Result<()> {
    let first = task.atoms.first().map(|atom| (micros(&atom.result.timestamp), atom.result.id.clone()));
    let Some((start, origin)) = origin(first, task.standing.order.as_ref()).or_else(|| untrusted_origin(store, task))
    else {
        return Ok(());
    };
    let mut writer = Writer {
        review: Review::new(store, task)?,
        shown: Shown { redactor, limit: TEXT },
        lines: Lines::new(trace_id(&origin), out),
        root: span_id(&format!("task {origin}")),
        numbers: task.numbers(),
        other_traces: HashMap::new(),
    };
    let mut links: HashMap<String, Vec<Link>> = HashMap::new();
    task.links().into_iter().for_each(|link| links.entry(link.target.clone()).or_default().push(link));
    let mut end =
        task.standing.acceptance.iter().flat_map(|it| &it.record).map(|it| micros(&it.timestamp)).fold(start, i64::max);
    for atom in &task.atoms {
        end = end.max(writer.call(atom, links.remove(&atom.result.id).unwrap_or_default())?);
    }
    writer.task(start, end)?;
    writer.lines.flush()
}

fn micros(time: &str) -> i64 {
    Moment::parse(time).unwrap_or_default().micros()
}

/// The time and the id of a task's first call or its order, whichever came first. The trace is named after that,
/// since two machines may well use one task id.
fn origin(first_call: Option<(i64, String)>, order: Option<&Order>) -> Option<(i64, String)> {
    let ordered = order.and_then(|order| order.record.as_ref()).map(|it| (micros(&it.timestamp), it.id.clone()));
    first_call.into_iter().chain(ordered).min()
}

/// A task may have nothing but an order that cannot be read.
fn untrusted_origin(store: &Store, task: &Task) -> Option<(i64, String)> {
    let record = SealedRecord::of(store.records(&task.id, None).ok()?.first()?);
    Some((micros(&record.timestamp), record.id))
}

struct Writer<'a> {
    review: Review<'a>,
    shown: Shown<'a>,
    lines: Lines<'a>,
    root: String,
    numbers: HashMap<&'a str, usize>,
    /// The trace of each other task that a link leads to.
    other_traces: HashMap<String, Option<String>>,
}

impl Writer<'_> {
    fn task(&mut self, start: i64, end: i64) -> io::Result<()> {
        let (task, outcome) = (self.review.task, self.review.task.standing.outcome);
        let (id, cautions) = (self.shown.text(&task.id), self.review.cautions());
        let chains: Vec<String> = task.runs.iter().map(|run| task.run_headline(run)).collect();
        let failed_run = task.runs.last().filter(|run| run.tone() == Verdict::Failed);
        let error = match outcome {
            Standing::Untrusted => Some(("untrusted", cautions.join(" "))),
            Standing::Rejected => {
                let faults =
                    task.standing.acceptance.iter().flat_map(|it| &it.criteria).flat_map(|it| it.faults.first());
                Some(("rejected", faults.map(ToString::to_string).collect::<Vec<_>>().join("\n")))
            }
            Standing::Accepted => None,
            _ => failed_run.map(|run| ("chain_failed", run.remarks().join("\n"))),
        };
        let mut attributes = json!({
            "cli_gateway.task.id": id,
            "cli_gateway.task.outcome": outcome.to_string(),
            "cli_gateway.task.goal": task.standing.order.as_ref().map(|order| self.shown.text(&order.goal)),
            "cli_gateway.task.calls": task.atoms.len(),
            "cli_gateway.task.chains": self.lines_of(&chains),
            "cli_gateway.remarks": self.lines_of(&[cautions, task.warnings.clone()].concat()),
            "cli_gateway.masked": self.shown.redactor.is_on(),
        });
        // Other names than the calls have, so that a sum over all spans counts nothing twice.
        add_cost(&mut attributes, "cli_gateway.task", task.spend);
        let error = error.map(|(class, reason)| (class.into(), self.shown.text(&reason)));
        self.lines.add(Span {
            id: self.root.clone(),
            name: format!("task {id}"),
            start,
            end,
            attributes,
            error,
            ..Span::default()
        })
    }

    /// Gives the end of its span.
    fn call(&mut self, atom: &Atom, mut links: Vec<Link>) -> io::Result<i64> {
        let (result, call) = (&atom.result, self.review.open(atom)?);
        let started = Moment::parse(&result.timestamp).unwrap_or_default();
        let latest = call.as_ref().map(|call| tools::write(call, &mut self.shown, &mut self.lines)).transpose()?;
        let end = result.duration_ms.map(|ms| started.plus_ms(ms).micros()).or(latest).unwrap_or(started.micros());

        // A parent that started later could only close a circle.
        let is_inside =
            |id: &&String| self.numbers.get(id.as_str()).is_some_and(|n| *n < self.numbers[result.id.as_str()]);
        let parent = result.parent.as_ref().filter(is_inside);
        links.retain(|link| link.kind != LinkKind::Parent || parent.is_none());
        let is_agent = call.is_some_and(|call| {
            let header = &call.log.header;
            header.prompt.is_some() || header.observe.is_some() || call.format() == Format::Jsonl
        });
        let operation = if is_agent { "invoke_agent" } else { "run" };
        let span = Span {
            id: span_id(&result.id),
            parent: Some(parent.map_or_else(|| self.root.clone(), |id| span_id(id))),
            name: format!("{operation} {}", self.shown.text(&result.element)),
            start: started.micros(),
            end,
            attributes: self.call_attributes(atom, is_agent),
            links: links.iter().take(MAX_LINKS).map(|link| self.link(link)).collect(),
            dropped_links: links.len().saturating_sub(MAX_LINKS),
            error: self.error(atom),
        };
        self.lines.add(span).map(|()| end)
    }

    fn call_attributes(&mut self, atom: &Atom, is_agent: bool) -> Value {
        let (result, spend) = (&atom.result, atom.spend);
        let remarks = self.lines_of(&self.review.remarks(atom));
        let mut text = |text: Option<&String>| text.map(|text| self.shown.text(text));
        let tokens = |tokens: Option<u64>| tokens.filter(|_| is_agent && spend.uncounted_calls == 0);
        let mut attributes = json!({
            "gen_ai.operation.name": is_agent.then_some("invoke_agent"),
            "gen_ai.agent.name": text(is_agent.then_some(&result.element)),
            "gen_ai.conversation.id": text(result.session_id.as_ref()),
            "gen_ai.request.model": text(result.model.as_ref()),
            "gen_ai.usage.input_tokens": tokens(spend.input_tokens),
            "gen_ai.usage.cache_read.input_tokens": tokens(spend.cached_tokens),
            "gen_ai.usage.output_tokens": tokens(spend.output_tokens),
            "process.executable.name": text(Some(&result.element)),
            "process.exit.code": result.exit_code,
            "cli_gateway.task.id": text(result.task.as_ref()),
            "cli_gateway.call.id": text(Some(&result.id)),
            "cli_gateway.step": text(result.step.as_ref().map(|_| atom.name()).as_ref()),
            "cli_gateway.step.status": text(atom.judgement.as_ref().map(|judgement| &judgement.status)),
            "cli_gateway.question": text(Some(&atom.question)),
            "cli_gateway.state": result.state,
            "cli_gateway.verdict": result.verdict,
            "cli_gateway.playback": text(result.playback.as_ref()),
            "cli_gateway.changed_files": result.changes.as_ref().map(|changes| changes.files.len()),
            "cli_gateway.seal": result.seal,
            "cli_gateway.log": self.review.fault(atom).unwrap_or("intact"),
            "cli_gateway.remarks": remarks,
        });
        add_cost(&mut attributes, "cli_gateway", spend);
        attributes
    }

    fn error(&mut self, atom: &Atom) -> Option<(String, String)> {
        let class = match atom.result.failure {
            _ if self.review.is_altered(atom) => "untrusted".into(),
            _ if atom.result.state == State::Running => return None,
            Some(failure) => failure.to_string(),
            None if atom.status().tone() == Verdict::Failed => "failed_gate".into(),
            None => return None,
        };
        Some((class, self.lines_of(&self.review.remarks(atom)).unwrap_or_default()))
    }

    fn link(&mut self, Link { source, kind, .. }: &Link) -> Value {
        let trace = match self.numbers.contains_key(source.as_str()) {
            true => self.lines.trace.clone(),
            // A call that has no task is in no trace, but the link still names it.
            false => self.trace_of(source).unwrap_or_else(|| trace_id(source)),
        };
        let facts = json!({ "cli_gateway.link": kind, "cli_gateway.call.id": self.shown.text(source) });
        json!({ "traceId": trace, "spanId": span_id(source), "attributes": attributes(facts) })
    }

    fn trace_of(&mut self, call: &str) -> Option<String> {
        let store = self.review.store;
        let find = |task: &String| {
            let first = store.select(&Query { task: Some(task), ..Query::default() }).ok()?.pop();
            let order = store.order_of(task).ok().flatten();
            origin(first.map(|row| (row.started, row.id)), order.as_ref()).map(|(_, id)| trace_id(&id))
        };
        self.other_traces.entry(store.open_listed(call)?.log.header.task.clone()?).or_insert_with_key(find).clone()
    }

    /// One text, so that any number of lines is cut as one.
    fn lines_of(&mut self, lines: &[String]) -> Option<String> {
        (!lines.is_empty()).then(|| self.shown.text(&lines.join("\n")))
    }
}

/// The number stands only if it is the whole cost as the CLIs reported it. The words say what else is known.
fn add_cost(attributes: &mut Value, prefix: &str, spend: Spend) {
    let is_exact = spend.unpriced_calls == 0 && spend.estimated_calls == 0;
    attributes[format!("{prefix}.cost_usd")] = spend.cost_usd.filter(|_| is_exact).into();
    attributes[format!("{prefix}.spend")] = (!spend.is_nothing()).then(|| spend.to_string()).into();
    attributes[format!("{prefix}.unpriced_calls")] = spend.unpriced_calls.into();
}
