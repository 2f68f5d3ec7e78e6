use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::{MultiProgress, ProgressBar};

use super::output::{notice, print, print_json, to_stderr};
use super::table::cell;
use super::{progress, receipt, signals};
use crate::base::text::{excerpt, printable};
use crate::base::units::show_ms;
use crate::chain::{Chain, ChainResult, Checked, DEFAULT_JOBS, Feeder, StepResult, StepStatus, Watcher};
use crate::exec::Cancel;
use crate::gateway::Gateway;
use crate::log::Part;
use crate::model::Result;
use crate::observe::Findings;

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
    #[arg(long, value_name = "N", default_value_t = DEFAULT_JOBS, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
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
        let checked = chain.checked(gateway)?;
        if self.dry_run {
            return if self.json { print_json(&outline(&checked)) } else { print(|out| write_outline(&checked, out)) }
                .map(|()| 0);
        }

        let streams = !self.json && checked.can_stream();
        // Live lines and a stream cannot share one terminal.
        let live = io::stderr().is_terminal() && !(streams && io::stdout().is_terminal());
        let watcher = Progress { checked: &checked, terminal: live.then(MultiProgress::new), bars: Mutex::default() };
        let forwarding = signals::forward_to(&cancel)?;
        let result = checked.run(&watcher, streams)?;
        drop(forwarding);

        let printed = if self.json { print_json(&result) } else { print_output(gateway, &checked, &result, streams) };
        to_stderr(&summary(&result));
        if self.resume && result.steps.iter().all(|step| step.status != StepStatus::Reused) {
            notice("no step of an earlier run in this folder could be reused");
        }
        printed.or_else(|error| if error.is_broken_pipe() { Ok(()) } else { Err(error) })?;
        Ok(cancel.signal().map_or((!result.success).into(), |signal| 128 + signal))
    }
}

fn print_output(gateway: &Gateway, checked: &Checked<'_>, result: &ChainResult, streams: bool) -> Result<()> {
    let last = result.steps.last().filter(|last| !streams || last.status == StepStatus::Reused);
    let Some((node, call)) = checked.nodes.last().zip(last.and_then(|last| last.result.as_ref())) else {
        return Ok(());
    };
    let call = gateway.store()?.recipes.open(&call.log_path)?;
    print(|out| if node.output() == Part::Answer { call.print_answer(out) } else { call.write_part(Part::Stdout, out) })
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

#[derive(serde::Serialize)]
struct Planned<'a> {
    step: &'a str,
    command: &'a str,
    prompt: Option<&'a str>,
    from: Vec<&'a str>,
    pipe: Option<&'a str>,
    uses: Vec<&'a str>,
    after: Vec<&'a str>,
}

fn outline<'a>(checked: &'a Checked<'_>) -> Vec<Planned<'a>> {
    let id = |place: usize| checked.nodes[place].id.as_str();
    let planned = |(place, node): (usize, &'a crate::chain::Node<'_>)| Planned {
        step: &node.id,
        command: &checked.commands[place],
        prompt: node.prompt_so_far(),
        from: node
            .from
            .iter()
            .map(|feeder| if let Feeder::Step(step) = feeder { id(*step) } else { "stdin" })
            .collect(),
        pipe: node.piped.then(|| id(place - 1)),
        uses: node.named().into_iter().map(id).collect(),
        after: node.after.iter().copied().map(id).collect(),
    };
    checked.nodes.iter().enumerate().map(planned).collect()
}

fn write_outline(checked: &Checked<'_>, out: &mut dyn Write) -> io::Result<()> {
    for Planned { step, command, prompt, from, pipe, uses, after } in outline(checked) {
        writeln!(out, "{step}: {}", printable(command))?;
        let prompt = cell(prompt.map(|prompt| excerpt(prompt, 200)));
        let facts = [
            ("prompt", prompt),
            ("from", from.join(", ")),
            ("pipe from", cell(pipe)),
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

struct Progress<'a> {
    checked: &'a Checked<'a>,
    terminal: Option<MultiProgress>,
    bars: Mutex<HashMap<usize, ProgressBar>>,
}

impl Progress<'_> {
    fn bars(&self) -> MutexGuard<'_, HashMap<usize, ProgressBar>> {
        self.bars.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn say(&self, text: &str) {
        match &self.terminal {
            Some(terminal) => terminal.suspend(|| to_stderr(text)),
            None => to_stderr(text),
        }
    }
}

impl Watcher for Progress<'_> {
    fn began(&self, task: &str) {
        self.say(&format!("task {}\n", printable(task)));
    }

    fn started(&self, step: usize) {
        let name = format!("[{}]", self.checked.nodes[step].id);
        match &self.terminal {
            Some(terminal) => {
                drop(self.bars().insert(step, progress::line(terminal.add(ProgressBar::new_spinner()), &name)))
            }
            None => self.say(&format!("{name} started: {}\n", excerpt(&self.checked.commands[step], 100))),
        }
    }

    fn progress(&self, step: usize, found: &Findings) {
        self.bars().get(&step).into_iter().for_each(|bar| progress::update(bar, found));
    }

    fn ended(&self, place: usize, step: &StepResult) {
        self.bars().remove(&place).iter().for_each(ProgressBar::finish_and_clear);
        let call = step.result.as_ref().filter(|_| step.status != StepStatus::Reused);
        let failed = step.status == StepStatus::Failed;
        let allowed = if failed && self.checked.nodes[place].step.allow_failure { " (allowed)" } else { "" };
        let took = cell(call.and_then(|call| call.duration_ms).map(|ms| format!(" in {}", show_ms(ms))));
        let mut text = format!("[{}] {}{allowed}{took}\n", step.step, step.status);
        let stderr = call.filter(|_| failed).map_or("", |call| call.stderr_tail.as_str());
        let mut last_lines: Vec<&str> = stderr.lines().rev().filter(|line| !line.trim().is_empty()).take(5).collect();
        last_lines.reverse();
        let warnings = call.iter().filter(|_| !self.checked.feeds_a_pipe(place)).flat_map(|call| &call.warnings);
        for line in step.reasons.iter().chain(warnings).map(String::as_str).chain(last_lines) {
            text += &format!("    {}\n", excerpt(line, 400));
        }
        self.say(&text);
    }
}
