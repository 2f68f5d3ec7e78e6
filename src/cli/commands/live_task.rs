//! `wait --task-id` and `cancel --task-id`.

use std::time::Duration;

use super::chain::WAITING;
use crate::base::text::{count, printable, shell_quote};
use crate::cli::ui::output::{notice, print_json, to_stderr};
use crate::cli::ui::receipt;
use crate::cli::ui::receipt::ReceiptFile;
use crate::exec::signal;
use crate::gateway::{Gateway, TaskCancellation, TaskStatus};
use crate::model::{Result, Verdict};
use crate::store::judgements::ChainRun;

pub(crate) fn wait(
    gateway: &Gateway,
    task: &str,
    timeout: Option<Duration>,
    json: bool,
    receipt_file: Option<ReceiptFile>,
) -> Result<i32> {
    let status = gateway.wait_for_task(task, timeout)?;
    if json {
        print_json(&status)?;
    }
    if status.running {
        notice(printable(&format!("the task {task} is still running; wait again, or cancel it")));
        return Ok(124);
    }
    for call in &status.calls {
        to_stderr(&(receipt::remarks(call) + &receipt::receipt(call)));
        receipt_file.iter().try_for_each(|file| file.append(call))?;
    }
    status.runs.iter().for_each(show);
    Ok(exit_status(&status))
}

fn show(run: &ChainRun) {
    for line in run.judgements.iter().map(|judgement| judgement.describe()).chain([run.headline(false)]) {
        to_stderr(&(printable(&line) + "\n"));
    }
    if run.outcome.is_none() {
        notice("the chain died before it ended; `chain --resume` goes on from what it finished");
    }
    for waiting in run.judgements.iter().filter(|judgement| judgement.status == "waiting") {
        let command = ["cli-gateway", "chain", &run.file, "--resume", "--approve", &waiting.step].map(String::from);
        notice(printable(&format!(
            "to go on, run this with the chain's folder and options: {}",
            shell_quote(&command)
        )));
    }
}

/// The chains decide it, and the calls only in a task that has none. The worst ending counts.
fn exit_status(status: &TaskStatus) -> i32 {
    let of_run = |run: &ChainRun| match run.outcome.as_deref().filter(|_| run.error.is_none()) {
        None => 125,
        Some("ok") => 0,
        Some("waiting") => WAITING,
        Some("cancelled") => 128 + signal::TERM,
        Some(_) => 1,
    };
    let of_calls = status.calls.iter().map(|call| match call.exit_code {
        None => 125,
        Some(_) => (call.verdict != Verdict::Ok).into(),
    });
    // Waiting is not as bad as failing.
    let worst = status.runs.iter().map(of_run).max_by_key(|&code| (code != 0, code != WAITING, code));
    worst.or(of_calls.max()).unwrap_or(0)
}

pub(crate) fn cancel(gateway: &Gateway, task: &str) -> Result<i32> {
    let TaskCancellation { runs, calls, leftovers, stopped } = gateway.cancel_task(task)?;
    let task = printable(task);
    if !stopped {
        notice(format!("the task {task} has been asked to stop, but not all of it has answered yet"));
        return Ok(125);
    }
    let parts = [(runs, "chain"), (calls, "call"), (leftovers, "leftover")];
    let ended: Vec<String> =
        parts.iter().filter(|part| part.0 > 0).map(|(number, kind)| count(*number, kind)).collect();
    match ended[..] {
        [] => notice(format!("nothing of the task {task} is running")),
        _ => notice(format!("stopped {} of the task {task}", ended.join(" and "))),
    }
    Ok(0)
}
