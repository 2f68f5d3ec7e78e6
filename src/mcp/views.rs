//! What a model is told of each outcome: enough to act on, and how to get the rest.

use serde_json::{Value, json};

use super::arguments::View;
use super::login;
use super::page::Page;
use super::reply::Reply;
use crate::base::text::{excerpt, without_colours};
use crate::call::{GatewayResult, Recording, ReplayView};
use crate::gateway::Cancellation;
use crate::hosts::confined::{Confined, JobOutcome, NOT_FOUND, Offer};
use crate::model::{Context, Result, State, Stream, Trial, Verdict};
use crate::store::records::SealedRecord;
use crate::task::{Atom, Task};
use crate::ticket::Done;
use crate::verify::ReportVerification;
use crate::work::acceptance::Acceptance;
use crate::work::order::Order;

/// What the calls of one page of a task may take as JSON.
const TASK_ROOM: usize = 5_000;
const STDERR_TAIL: usize = 1_000;

pub(super) fn offers(gateway: &Confined) -> Reply {
    let offers = gateway.offers();
    let usable = |agents: bool| offers.iter().filter(move |cli| cli.fault.is_none() && cli.is_agent == agents);
    let agent = |cli: &Offer| json!({ "cli": cli.name, "description": cli.description, "access": cli.levels });
    let command =
        |cli: &Offer| json!({ "cli": cli.name, "description": cli.description, "subcommands": cli.subcommands });
    let unusable = offers.iter().filter_map(|cli| Some(json!({ "cli": cli.name, "why": cli.fault.as_ref()? })));
    Reply::new(json!({
        "folder": gateway.folder().to_string_lossy(),
        "access": gateway.cap(),
        "agents": usable(true).map(agent).collect::<Value>(),
        "commands": usable(false).map(command).collect::<Value>(),
        "unavailable": unusable.collect::<Value>(),
    }))
}

/// A call that may still run. `warnings` are those from its start, which its log does not have.
pub(super) fn call(call: &Recording, warnings: &[String]) -> Result<Reply> {
    if call.log.state == State::Running {
        return running(call).map(|reply| reply.with("warnings", warnings));
    }
    match Confined::outcome_of(call) {
        Some(JobOutcome::Judged(found)) => return Ok(acceptance(&call.log.id(), &found)),
        Some(JobOutcome::Done(found)) => return Ok(done(&call.log.id(), &found)),
        None => {}
    }
    let (result, header) = (call.brief()?, &call.log.header);
    let (is_agent, failed) = (header.prompt.is_some(), result.verdict != Verdict::Ok);
    let files = result.changes.as_ref().map(|changes| &changes.files);
    let stderr = call.log.stream(Stream::Stderr).tail(STDERR_TAIL).at("read", call.path())?.0;
    let hint = result.failure.filter(|_| is_agent && result.state == State::Completed);
    let reasons = result.reasons.iter().filter(|reason| Some(*reason) != result.error.as_ref());
    let missing = || format!("command not found: {}; {NOT_FOUND}", result.element);
    let reply = standing(&result)
        .with("access", &header.access)
        .with("failure", result.failure)
        .with("error", (result.state == State::NotFound).then(missing).or_else(|| result.error.clone()))
        .with("reasons", reasons.map(|reason| excerpt(reason, 600)).collect::<Value>())
        .with("hint", hint.and_then(|failure| login::hint(&result.element, failure)))
        .with("warnings", &result.warnings)
        .with("duration_ms", result.duration_ms)
        .with("model", &result.model)
        .with("usage", result.usage)
        .with("files_changed", files.map(Vec::len))
        .with("files", files)
        .with("stderr_tail", (failed || !is_agent).then(|| without_colours(&stderr)));
    with_page(reply.failed(failed), call, main_view(call), 0)
}

fn running(call: &Recording) -> Result<Reply> {
    let tool = call.current_tool().at("read", call.path())?;
    Ok(Reply::new(json!({
        "id": call.log.id(),
        "cli": call.log.header.element,
        "task": call.log.header.task,
        "state": State::Running,
        "doing": tool.map(|tool| format!("{} {}", tool.name, tool.subject)),
        "next": "It has not ended, and goes on by itself. Call `wait` with this id; do not start it again.",
    })))
}

/// What every reply about a call that has ended starts with.
fn standing(result: &GatewayResult) -> Reply {
    Reply::new(json!({
        "id": result.id,
        "cli": result.element,
        "task": result.task,
        "state": result.state,
        "verdict": result.verdict,
        "exit_code": result.exit_code,
        "playback": result.playback_remark(),
        "receipt": result.receipt(),
    }))
}

fn main_view(call: &Recording) -> View {
    if call.log.header.prompt.is_some() { View::Answer } else { View::Stdout }
}

fn replay_view(view: View) -> ReplayView {
    match view {
        View::Answer => ReplayView::Answer,
        View::Stdout => ReplayView::Stream(Stream::Stdout),
        View::Stderr => ReplayView::Stream(Stream::Stderr),
        View::Diff => ReplayView::Diff,
        View::Events => ReplayView::Events,
        View::Result => ReplayView::Result,
    }
}

fn with_page(reply: Reply, call: &Recording, view: View, offset: u64) -> Result<Reply> {
    let page = Page::read(offset, |out| match view {
        // Without the line break that a terminal would get.
        View::Answer => call.write_answer(out),
        _ => call.write_view(replay_view(view), out),
    });
    let Page { text, next_offset } = page.at("read", call.path())?;
    let next = |offset| {
        let arguments = json!({ "id": call.log.id(), "view": view.to_string(), "offset": offset });
        format!("The {view} goes on. For more, call `replay` with {arguments}")
    };
    let reply = next_offset.into_iter().fold(reply, |reply, at| reply.with("next_offset", at).with("next", next(at)));
    Ok(reply.body(view.into(), text))
}

pub(super) fn replay(call: &Recording, view: Option<View>, offset: u64) -> Result<Reply> {
    let view = view.unwrap_or_else(|| main_view(call));
    let reply = if call.log.state == State::Running { running(call)? } else { standing(&call.brief()?) };
    let notices = call.notices(replay_view(view))?;
    let notices = notices.iter().map(ToString::to_string).chain(call.log_warnings().iter().cloned());
    with_page(reply.with("warnings", notices.collect::<Value>()).with("offset", offset), call, view, offset)
}

pub(super) fn cancellation(Cancellation { recording, was_running, .. }: &Cancellation) -> Result<Reply> {
    if recording.log.state == State::Running {
        let next = "It has not stopped yet, and the request stands. Call `wait` with this id.";
        return Ok(running(recording)?.with("next", next).failed(true));
    }
    Ok(standing(&recording.brief()?).with("was_running", was_running))
}

pub(super) fn task(task: &Task, offset: usize) -> Reply {
    let row = |atom: &Atom| {
        let result = &atom.result;
        json!({
            "id": result.id,
            "cli": result.element,
            "state": result.state,
            "verdict": (result.state != State::Running).then_some(result.verdict),
            "failed_in_chain": atom.judgement.as_ref().map(|judgement| judgement.failed()),
            "question": excerpt(&atom.question, 100),
            "receipt": result.receipt(),
        })
    };
    let mut size = 0;
    let rows = task.atoms.iter().skip(offset).map(row).map(without_nulls).take_while(|row| {
        let fits = size < TASK_ROOM;
        size += row.to_string().len();
        fits
    });
    let rows: Vec<Value> = rows.collect();
    let end = offset.saturating_add(rows.len());
    Reply::new(json!({
        "task": task.id,
        "outcome": task.standing.outcome,
        "formula": task.formula,
        "order": task.opening_lines().iter().map(|line| excerpt(line.trim(), 300)).collect::<Value>(),
        "spend": task.spend,
        "remarks": task.closing_lines(),
        "total_calls": task.atoms.len(),
        "next_offset": (end < task.atoms.len()).then_some(end),
        "calls": rows,
    }))
}

fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}

pub(super) fn verification(found: &ReportVerification) -> Reply {
    let claims = |ok: Option<bool>| -> Value {
        found.claims.iter().filter(|claim| claim.check.ok == ok).map(|claim| without_nulls(json!(claim))).collect()
    };
    Reply::new(json!({
        "ok": found.ok,
        "receipts": found.receipts,
        "error": (found.receipts == 0).then_some("the report has no receipt of a call; give its text, not its path"),
        "false_claims": claims(Some(false)),
        "unchecked_claims": claims(None),
        "note": found.note,
        "cited": found.cited,
        "uncited": found.uncited,
    }))
    .failed(!found.ok)
}

pub(super) fn order(order: &Order) -> Reply {
    let record = order.record.as_ref();
    Reply::new(json!({
        "task": order.task,
        "seal": record.map(|record| format!("{:.16}", record.seal)),
        "receipt": record.map(SealedRecord::receipt),
        "warnings": order.warnings,
        "failing_now": order.baseline.as_ref().map(|baseline| &baseline.failing),
        "next": "Give this task to each `ask` and `run_cli`, which stand for the commands in the order. \
                 Change no file yourself. Then call `accept` with the seal.",
        "order": order.markdown(),
    }))
}

fn done(id: &str, done: &Done) -> Reply {
    let unjudged = || Reply::new(json!({ "id": id, "task": done.task, "state": State::Completed }));
    let reply = done.acceptance.as_ref().map_or_else(unjudged, |found| acceptance(id, found));
    let reply = reply.with("outcome", done.outcome).with("branch", &done.branch).with("tries", done.tries);
    let not_landed = done.acceptance.as_ref().and_then(|found| found.apply_error.as_ref());
    reply
        .with("reason", done.reason.as_ref().or(not_landed).map(|it| excerpt(it, 2000)))
        .with("usage", done.usage)
        .failed(!done.has_landed())
}

fn acceptance(id: &str, found: &Acceptance) -> Reply {
    let outcome = match (found.rejected(), found.accepted) {
        (true, _) => "rejected",
        (false, true) => "accepted",
        (false, false) => "no fault found in a dry run",
    };
    let criteria = found.criteria.iter().map(
        |criterion| json!({ "name": criterion.name, "ok": criterion.ok, "summary": excerpt(&criterion.summary, 400) }),
    );
    Reply::new(json!({
        "id": id,
        "task": found.task,
        "state": State::Completed,
        "accepted": found.accepted,
        "outcome": outcome,
        "receipt": found.record.as_ref().map(SealedRecord::receipt),
        "criteria": criteria.collect::<Value>(),
        "faults": found.criteria.iter().flat_map(|criterion| &criterion.faults).collect::<Vec<_>>(),
        "tests": found.tests.as_ref().map(|tests| {
            let mut shown = json!({ "passed": tests.passed, "failed": tests.failed, "skipped": tests.skipped });
            tests.lists().for_each(|(name, ids)| shown[name] = json!(ids[..ids.len().min(20)]));
            shown
        }),
        "checks": found.checks.iter().chain(found.other_runs.iter().filter(|run| run.fault.is_some() && run.trial != Trial::Hidden)).collect::<Vec<_>>(),
        "the_user_can_allow_it_with": found.remedy,
        "files": found.files.iter().map(|file| without_nulls(json!(file))).collect::<Value>(),
        "unreported_files": found.unreported_files,
        "unchanged_files": found.unchanged_files,
        "warnings": found.warnings,
    }))
    .failed(found.rejected())
}
