use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::{MultiProgress, ProgressBar};

use super::output::{notice, notice_text, print, print_json, to_stderr};
use super::table::cell;
use super::{advice, progress, receipt, signals};
use crate::base::text::{excerpt, printable};
use crate::base::units::show_ms;
use crate::chain::{Chain, ChainResult, ChainWatcher, PlannedStep, StepResult, StepStatus};
use crate::engine::Progress;
use crate::exec::Cancel;
use crate::gateway::Gateway;
use crate::model::Result;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway chain review.toml --var base=main --dry-run")]
pub(super) struct Args {
    /// The chain, in TOML
    file: PathBuf,
    /// Set {{ vars.K }}; may be repeated
    #[arg(long, value_name = "K=V", value_parser = variable)]
    var: Vec<(String, String)>,
    /// Check the chain and show its steps, bonds and commands; run nothing
    #[arg(long)]
    dry_run: bool,
    /// Continue this file's last run in this folder, and reuse the steps that passed
    #[arg(long)]
    resume: bool,
    /// How many steps may run at once; a pipeline counts as one
    #[arg(long, value_name = "N", default_value_t = Chain::DEFAULT_JOBS, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    jobs: usize,
    /// The task id [default: a new one that starts with the file's `task`]
    #[arg(long, value_name = "ID")]
    task_id: Option<String>,
    /// Print the run's result instead of the last step's output
    #[arg(long)]
    json: bool,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}

impl Args {
    pub(super) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let cancel = Cancel::new();
        let chain = Chain::from_file(&self.file)?.jobs(self.jobs).resume(self.resume).cancel(&cancel);
        let chain = self.var.iter().fold(chain, |chain, (name, value)| chain.var(name, value));
        let chain = self.task_id.iter().fold(chain, Chain::task);
        let mut prepared = gateway.prepare_chain(&chain)?;
        if self.dry_run {
            return if self.json {
                print_json(&prepared.steps())
            } else {
                print(|out| write_outline(prepared.steps(), out))
            }
            .map(|()| 0);
        }

        let streams = !self.json && prepared.stream_to_stdout();
        // Live lines and a stream cannot share one terminal.
        let live = io::stderr().is_terminal() && !(streams && io::stdout().is_terminal());
        let watcher = StepLines { terminal: live.then(MultiProgress::new), bars: Mutex::default() };
        let forwarding = signals::forward_to(&cancel)?;
        let result = prepared.run(&watcher)?;
        drop(forwarding);

        let printed = if self.json { print_json(&result) } else { print(|out| prepared.write_output(&result, out)) };
        to_stderr(&summary(&result));
        if self.resume && result.steps.iter().all(|step| step.status != StepStatus::Reused) {
            notice("no step of an earlier run in this folder could be reused");
        }
        if let Some(error) = &result.error {
            notice(printable(error));
            return Ok(125);
        }
        printed.or_else(|error| if advice::is_broken_pipe(&error) { Ok(()) } else { Err(error) })?;
        Ok(cancel.signal().map_or((!result.success).into(), |signal| 128 + signal))
    }
}

fn summary(result: &ChainResult) -> String {
    // The last step's output may have left a line open.
    let mut text = String::from("\n");
    for step in &result.steps {
        text += &format!("{}: {}\n{}", step.step, step.status, cell(step.result.as_ref().map(receipt::receipt)));
    }
    let outcome = if result.success { "ok" } else { "failed" };
    let parts = [
        format!("task {}: {outcome}", result.task),
        format!("formula: {}", result.formula),
        show_ms(result.duration_ms),
        result.usage.to_string(),
    ];
    text + &printable(parts.join(" | ").trim_end_matches(" | ")) + "\n"
}

fn write_outline(steps: &[PlannedStep], out: &mut dyn Write) -> io::Result<()> {
    for PlannedStep { step, command, prompt, from, pipe, uses, after, .. } in steps {
        writeln!(out, "{step}: {}", printable(command))?;
        let prompt = cell(prompt.as_ref().map(|prompt| excerpt(prompt, 200)));
        let facts = [
            ("prompt", prompt),
            ("from", from.join(", ")),
            ("pipe from", cell(pipe.as_ref())),
            ("uses", uses.join(", ")),
            ("after", after.join(", ")),
        ];
        facts
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .try_for_each(|(name, value)| writeln!(out, "    {name}: {value}"))?;
    }
    Ok(())
}

/// Says on stderr what each step does: as live lines on a terminal, and as plain ones elsewhere.
struct StepLines {
    terminal: Option<MultiProgress>,
    bars: Mutex<HashMap<String, ProgressBar>>,
}

impl StepLines {
    fn bars(&self) -> MutexGuard<'_, HashMap<String, ProgressBar>> {
        self.bars.lock().unwrap_or_else(PoisonError::into_inner)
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

    fn started(&self, step: &PlannedStep) {
        let name = format!("[{}]", step.step);
        match &self.terminal {
            Some(terminal) => drop(
                self.bars().insert(step.step.clone(), progress::line(terminal.add(ProgressBar::new_spinner()), &name)),
            ),
            None => self.say(&format!("{name} started: {}\n", excerpt(&step.command, 100))),
        }
    }

    fn progress(&self, step: &PlannedStep, now: &Progress<'_>) {
        self.bars().get(&step.step).into_iter().for_each(|bar| progress::update(bar, now));
    }

    fn ended(&self, planned: &PlannedStep, step: &StepResult) {
        self.bars().remove(&step.step).iter().for_each(ProgressBar::finish_and_clear);
        let call = step.result.as_ref().filter(|_| step.status != StepStatus::Reused);
        let failed = step.status == StepStatus::Failed;
        let allowed = if failed && planned.allow_failure { " (allowed)" } else { "" };
        let took = cell(call.and_then(|call| call.duration_ms).map(|ms| format!(" in {}", show_ms(ms))));
        let mut text = format!("[{}] {}{allowed}{took}\n", step.step, step.status);
        let stderr = call.filter(|_| failed).map_or("", |call| call.stderr_tail.as_str());
        let mut last_lines: Vec<&str> = stderr.lines().rev().filter(|line| !line.trim().is_empty()).take(5).collect();
        last_lines.reverse();
        let warnings = call.iter().filter(|_| !planned.feeds_pipe).flat_map(|call| &call.warnings);
        for line in step.reasons.iter().chain(warnings).map(String::as_str).chain(last_lines) {
            text += &format!("    {}\n", excerpt(line, 400));
        }
        self.say(&text);
    }
}
