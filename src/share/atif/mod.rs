//! A task in the Agent Trajectory Interchange Format, for evaluation tools.
//!
//! A task of one call is that call's trajectory. Any other is the gateway's own, with one step and one embedded
//! trajectory for each call.

mod conversation;
mod step;

use std::io::{self, Write};

use serde_json::{Value, json};

use self::conversation::Conversation;
use self::step::Steps;
use super::mask::Redactor;
use super::review::Review;
use super::shown::{Shown, present};
use crate::base::text::count;
use crate::model::{Spend, Stream};
use crate::store::Store;
use crate::task::{Atom, Task};

const VERSION: &str = "ATIF-v1.8";
const TEXT: usize = 64 << 10;

pub(crate) fn write(store: &Store, task: &Task, redactor: &mut Redactor, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = Writer { review: Review::new(store, task)?, shown: Shown { redactor, limit: TEXT }, out };
    match &task.atoms[..] {
        [atom] => writer.call(1, atom, true)?,
        _ => writer.task()?,
    }
    writeln!(writer.out)
}

struct Writer<'a> {
    review: Review<'a>,
    shown: Shown<'a>,
    out: &'a mut dyn Write,
}

impl Writer<'_> {
    fn task(&mut self) -> io::Result<()> {
        let task = self.review.task;
        let agent = json!({ "name": "cli-gateway", "version": env!("CARGO_PKG_VERSION") });
        open(self.out, json!({ "session_id": self.shown.text(&task.id), "agent": agent }))?;
        let mut steps = Steps::default();
        let first = match &task.standing.order {
            Some(order) => json!({ "source": "user", "message": self.shown.text(&order.goal) }),
            None => json!({ "source": "system", "message": self.shown.text(&task.headline()) }),
        };
        steps.write(self.out, first)?;
        for (number, atom) in (1..).zip(&task.atoms) {
            let step = self.delegation(number, atom);
            steps.write(self.out, step)?;
        }
        self.out.write_all(b"\n],\"subagent_trajectories\":[")?;
        for (number, atom) in (1..).zip(&task.atoms) {
            self.out.write_all(if number == 1 { b"\n" } else { b",\n" })?;
            self.call(number, atom, false)?;
        }
        let extra = json!({ "task": self.task_facts() });
        close(self.out, &self.review.cautions(), task.spend, &steps, extra)
    }

    /// The gateway's step that makes a call. No model decided on it.
    fn delegation(&mut self, number: usize, atom: &Atom) -> Value {
        let id = self.trajectory_id(number, atom);
        json!({
            "timestamp": atom.result.timestamp,
            "source": "agent",
            "message": self.shown.text(&atom.name()),
            "llm_call_count": 0,
            "tool_calls": [{
                "tool_call_id": id,
                "function_name": self.shown.text(&atom.result.element),
                "arguments": { "question": self.shown.text(&atom.question) },
            }],
            "observation": { "results": [{
                "source_call_id": id,
                "content": self.shown.text(&self.review.label(atom)),
                "subagent_trajectory_ref": [{ "trajectory_id": id }],
            }] },
        })
    }

    fn trajectory_id(&mut self, number: usize, atom: &Atom) -> String {
        self.shown.id(&atom.result.id, || format!("call-{number}"))
    }

    fn call(&mut self, number: usize, atom: &Atom, is_root: bool) -> io::Result<()> {
        let (result, call) = (&atom.result, self.review.open(atom)?);
        let id = self.trajectory_id(number, atom);
        let model = result.model.as_ref().map(|model| self.shown.text(model));
        // The format needs a version, and a log does not have the CLI's.
        let agent =
            present(json!({ "name": self.shown.text(&result.element), "version": "unknown", "model_name": model }));
        let session = result.session_id.as_ref().map(|session| self.shown.text(session));
        open(self.out, json!({ "session_id": session, "trajectory_id": id, "agent": agent }))?;

        let mut notes = if is_root { self.review.cautions() } else { Vec::new() };
        notes.extend(self.shown.texts(&self.review.remarks(atom)));
        let question = self.shown.text(&atom.question);
        let mut conversation = Conversation::new(&id, &mut self.shown, self.out);
        conversation.add_step(json!({ "timestamp": result.timestamp, "source": "user", "message": question }))?;
        let mut stderr = String::new();
        if let Some(call) = &call {
            conversation.read(call)?;
            stderr = conversation.shown.stream(|out| call.copy(Stream::Stderr, out).map(drop))?;
        }
        let code = result.exit_code.map(|code| format!(", exit code {code}")).unwrap_or_default();
        let mut ending =
            json!({ "source": "system", "message": conversation.shown.text(&(self.review.label(atom) + &code)) });
        if !stderr.is_empty() {
            ending["extra"] = json!({ "stderr": stderr });
        }
        conversation.add_step(ending)?;
        if conversation.preview.oversized > 0 {
            let lines = count(conversation.preview.oversized, "event");
            notes.push(format!(
                "{lines} came from a line over 4 MiB, whose long texts are left out here; the log has them."
            ));
        }
        let steps = conversation.finish(&agent["name"])?;

        let extra = present(json!({ "call": self.call_facts(atom), "task": is_root.then(|| self.task_facts()) }));
        close(self.out, &notes, atom.spend, &steps, extra)
    }

    fn call_facts(&mut self, atom: &Atom) -> Value {
        let (result, shown) = (&atom.result, &mut self.shown);
        let files = result.changes.as_ref().map(|changes| &changes.files[..]).unwrap_or_default();
        present(json!({
            "ok": self.review.is_ok(atom),
            "state": result.state,
            "exit_code": result.exit_code,
            "verdict": result.verdict,
            "failure": result.failure,
            "duration_ms": result.duration_ms,
            "step": result.step.as_ref().map(|step| shown.text(step)),
            "step_status": atom.judgement.as_ref().map(|judgement| shown.text(&judgement.status)),
            "parent": result.parent.as_ref().map(|parent| shown.text(parent)),
            "bonds": shown.texts(&result.bonds),
            "playback": result.playback.as_ref().map(|playback| shown.text(playback)),
            "changed_files": files.iter().map(|file| shown.text(&file.path)).collect::<Vec<_>>(),
            "seal": result.seal,
            "log": self.review.fault(atom).unwrap_or("intact"),
        }))
    }

    fn task_facts(&mut self) -> Value {
        let task = self.review.task;
        present(json!({
            "id": self.shown.text(&task.id),
            "outcome": self.review.task.standing.outcome.to_string(),
            "goal": task.standing.order.as_ref().map(|order| self.shown.text(&order.goal)),
            "chains": task.runs.iter().map(|run| self.shown.text(&task.run_headline(run))).collect::<Vec<_>>(),
            "warnings": self.shown.texts(&task.warnings),
            "masked": self.shown.redactor.is_on(),
        }))
    }
}

/// Starts a trajectory with these members, up to where its first step goes.
fn open(out: &mut dyn Write, members: Value) -> io::Result<()> {
    write!(out, "{{\"schema_version\":\"{VERSION}\"")?;
    write_members(out, members)?;
    out.write_all(b",\"steps\":[")
}

/// Ends the array that is open, and the trajectory.
fn close(out: &mut dyn Write, notes: &[String], spend: Spend, steps: &Steps, extra: Value) -> io::Result<()> {
    // A reader takes these for the whole, so a part or an estimate stands only in `extra`, which says what it is.
    let whole = |tokens: Option<u64>| tokens.filter(|_| spend.uncounted_calls == 0);
    let metrics = present(json!({
        "total_prompt_tokens": whole(spend.input_tokens),
        "total_completion_tokens": whole(spend.output_tokens),
        "total_cached_tokens": whole(spend.cached_tokens),
        "total_cost_usd": spend.cost_usd.filter(|_| spend.unpriced_calls == 0 && spend.estimated_calls == 0),
        "total_steps": steps.count,
        "extra": spend,
    }));
    out.write_all(b"\n]")?;
    let notes = (!notes.is_empty()).then(|| notes.join("\n"));
    write_members(out, json!({ "notes": notes, "final_metrics": metrics, "extra": extra }))?;
    out.write_all(b"}")
}

fn write_members(out: &mut dyn Write, members: Value) -> io::Result<()> {
    let members = present(members);
    members.as_object().into_iter().flatten().try_for_each(|(key, value)| write!(out, ",\"{key}\":{value}"))
}
