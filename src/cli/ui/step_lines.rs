//! What a running chain shows on stderr.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::sync::{Mutex, MutexGuard, mpsc};
use std::thread;

use indicatif::{MultiProgress, ProgressBar};

use super::output::{notice_text, to_stderr};
use super::progress;
use super::table::cell;
use crate::base::locks::locked;
use crate::base::text::{excerpt, printable};
use crate::base::units::show_ms;
use crate::call::GatewayResult;
use crate::chain::{ApprovalRequest, ChainWatcher, PlannedStep, StepCall, StepResult, StepStatus};
use crate::engine::Progress;
use crate::exec::Cancel;
use crate::model::State;

/// Says on stderr what each step does: as live lines on a terminal, and as plain ones elsewhere.
pub(crate) struct StepLines {
    cancel: Cancel,
    terminal: Option<MultiProgress>,
    bars: Mutex<HashMap<String, ProgressBar>>,
}

impl StepLines {
    pub(crate) fn new(is_live: bool, cancel: &Cancel) -> Self {
        Self { cancel: cancel.clone(), terminal: is_live.then(MultiProgress::new), bars: Mutex::default() }
    }

    /// `None` if the input ends or the chain is cancelled first.
    fn ask(&self, question: &str) -> Option<bool> {
        to_stderr(question);
        let (sender, answers) = mpsc::channel();
        let on_cancel = sender.clone();
        let _listening = self.cancel.listen(move |_| drop(on_cancel.send(None)));
        thread::Builder::new().spawn(move || sender.send(io::stdin().lines().next().and_then(Result::ok))).ok()?;
        Some(matches!(answers.recv().ok()??.trim().to_lowercase().as_str(), "y" | "yes"))
    }

    fn bars(&self) -> MutexGuard<'_, HashMap<String, ProgressBar>> {
        locked(&self.bars)
    }

    fn say(&self, text: &str) {
        match &self.terminal {
            Some(terminal) => terminal.suspend(|| to_stderr(text)),
            None => to_stderr(text),
        }
    }
}

impl ChainWatcher for StepLines {
    fn began(&self, task: &str) {
        self.say(&format!("task {}\n", printable(task)));
    }

    fn waiting_for_stdin(&self) {
        let end = if cfg!(windows) { "Ctrl-Z and Enter" } else { "Ctrl-D" };
        self.say(&notice_text(format!(
            "waiting for stdin, which a step reads; pipe the input in, or type it and end with {end}"
        )));
    }

    fn started(&self, call: &StepCall<'_>) {
        let name = format!("[{call}]");
        match &self.terminal {
            Some(terminal) => {
                // Adding a line waits while a question is open, and must not hold the others meanwhile.
                let bar = progress::line(terminal.add(ProgressBar::new_spinner()), &name);
                self.bars().insert(call.to_string(), bar);
            }
            None => self.say(&format!("{name} started: {}\n", excerpt(call.command, 100))),
        }
    }

    fn progress(&self, call: &StepCall<'_>, now: &Progress<'_>) {
        self.bars().get(&call.to_string()).into_iter().for_each(|bar| progress::update(bar, now));
    }

    fn call_ended(&self, call: &StepCall<'_>, result: &GatewayResult, reasons: &[String]) {
        self.bars().remove(&call.to_string()).iter().for_each(ProgressBar::finish_and_clear);
        if !is_one_call(call.step) {
            let status = if reasons.is_empty() { "ok" } else { "failed" };
            self.say(&ending(
                &format!("[{call}] {}", if call.is_check || !reasons.is_empty() { status } else { "done" }),
                call.step,
                Some(result),
                reasons,
            ));
        }
    }

    fn approve(&self, request: &ApprovalRequest<'_>) -> Option<bool> {
        let lines = request.actions.iter().flat_map(|action| action.lines()).chain(request.patch.lines());
        let shown: String = lines.map(|line| format!("    {}\n", printable(&line.replace('\t', "    ")))).collect();
        self.say(&format!("[{}] asks to be approved:\n{shown}", request.step.step));
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return None;
        }
        let ask = || self.ask(&format!("Run `{}`? [y/N] ", request.step.step));
        self.terminal.as_ref().map_or_else(ask, |terminal| terminal.suspend(ask))
    }

    fn warning(&self, text: &str) {
        self.say(&notice_text(format!("warning: {}", printable(text))));
    }

    fn ended(&self, planned: &PlannedStep, step: &StepResult) {
        self.bars().remove(&step.step).iter().for_each(ProgressBar::finish_and_clear);
        let call = step.result.as_ref().filter(|_| step.status != StepStatus::Reused && is_one_call(planned));
        let was_cancelled = step.result.as_ref().is_some_and(|call| call.state == State::Cancelled);
        let allowed = if step.status == StepStatus::Failed && planned.allow_failure && !was_cancelled {
            " (allowed)"
        } else {
            ""
        };
        self.say(&ending(&format!("[{}] {}{allowed}", step.step, step.status), planned, call, &step.reasons));
    }
}

/// Such a step's own line says all that there is to say of its call.
fn is_one_call(step: &PlannedStep) -> bool {
    step.calls_per_item == 1 && step.for_each.is_none()
}

fn ending(headline: &str, step: &PlannedStep, call: Option<&GatewayResult>, reasons: &[String]) -> String {
    let took = cell(call.and_then(|call| call.duration_ms).map(|ms| format!(" in {}", show_ms(ms))));
    let stderr = call.filter(|_| !reasons.is_empty()).map_or("", |call| call.stderr_tail.as_str());
    let mut last_lines: Vec<&str> = stderr.lines().rev().filter(|line| !line.trim().is_empty()).take(5).collect();
    last_lines.reverse();
    let warnings = call.iter().filter(|_| !step.feeds_pipe).flat_map(|call| &call.warnings);
    let details = reasons.iter().chain(warnings).map(String::as_str).chain(last_lines);
    details.fold(format!("{headline}{took}\n"), |text, line| text + &format!("    {}\n", excerpt(line, 400)))
}
