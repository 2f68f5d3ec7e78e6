use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use crate::base::files::expand_home;
use crate::base::text::{excerpt, printable, shell_quote};
use crate::base::units::show_ms;
use crate::chain::{Chain, ChainResult, PlannedStep, StepStatus};
use crate::cli::ui::output::{notice, print, print_json, to_stderr};
use crate::cli::ui::step_lines::StepLines;
use crate::cli::ui::table::cell;
use crate::cli::ui::{advice, receipt};
use crate::cli::{package, signals};
use crate::exec::Cancel;
use crate::gateway::Gateway;
use crate::model::{Error, Result};
use crate::spec::cli::MAX_PROMPT;
use crate::spec::source::read_file;

/// `EX_TEMPFAIL` in sysexits.h.
pub(crate) const WAITING: i32 = 75;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway chain review.toml --var base=main --dry-run")]
pub(crate) struct Args {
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
    /// Approve a step that has `approve = true`; may be repeated
    #[arg(long, value_name = "STEP")]
    approve: Vec<String>,
    /// Start no further call once the run and its resumes have cost this many US dollars
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,
    /// Answer each prompted step from its recording in this task or bundle, and run the other steps for real
    #[arg(long, value_name = "TASK|BUNDLE")]
    playback: Option<String>,
    /// Answer a prompted step with this file's text; may be repeated
    #[arg(long, value_name = "STEP=FILE", value_parser = stub)]
    stub: Vec<(String, PathBuf)>,
    /// Run the chain in the background, and print its task id for `wait` and `cancel`
    #[arg(long, conflicts_with = "dry_run")]
    detach: bool,
    /// How many steps and items may run at once; a pipeline counts as one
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

fn stub(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(step, file)| (step.into(), expand_home(file.as_ref()))).ok_or("write it as STEP=FILE")
}

impl Args {
    fn detach(&self, gateway: &Gateway, chain: &Chain, cancel: &Cancel) -> Result<i32> {
        let detached = gateway.detach_chain(chain, &StepLines::new(false, cancel))?;
        detached.warnings.iter().for_each(|warning| notice(format!("warning: {warning}")));
        if self.json { print_json(&detached) } else { print(|out| writeln!(out, "{}", printable(&detached.task))) }
            .map(|()| 0)
    }

    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let cancel = Cancel::new();
        let chain = Chain::from_file(&self.file)?.jobs(self.jobs).resume(self.resume).cancel(&cancel);
        let chain = self.var.iter().fold(chain, |chain, (name, value)| chain.var(name, value));
        let chain = self.task_id.iter().fold(chain, Chain::task);
        let chain = self.approve.iter().fold(chain, Chain::approve);
        let chain = self.max_cost.into_iter().fold(chain, Chain::max_cost);
        let mut chain = self.playback.iter().fold(chain, Chain::playback);
        for (step, file) in &self.stub {
            chain = chain.stub(step, read_file(file, MAX_PROMPT).map_err(Error::into_usage)?);
        }
        if self.detach {
            return self.detach(gateway, &chain, &cancel);
        }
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
        let watcher = StepLines::new(live, &cancel);
        let forwarding = signals::forward_to(&cancel)?;
        let result = prepared.run(&watcher)?;
        drop(forwarding);

        let printed = if self.json { print_json(&result) } else { print(|out| prepared.write_output(&result, out)) };
        to_stderr(&summary(&result));
        let is_plain = |step: &crate::chain::StepResult| step.calls.len() <= 1 && step.status != StepStatus::Reused;
        if self.resume && self.approve.is_empty() && result.steps.iter().all(is_plain) {
            notice("no step of an earlier run in this folder could be reused");
        }
        if let Some(error) = &result.error {
            notice(printable(error));
            return Ok(125);
        }
        printed.or_else(|error| if advice::is_broken_pipe(&error) { Ok(()) } else { Err(error) })?;
        if let Some(command) = self.command_that_approves(&result) {
            notice(printable(&format!("to approve and go on, run: {command}")));
        }
        let status = if result.outcome == "waiting" { WAITING } else { (!result.success).into() };
        Ok(cancel.signal().map_or(status, |signal| 128 + signal))
    }

    /// This command line again, since the next run must have the same variables and log folder.
    fn command_that_approves(&self, result: &ChainResult) -> Option<String> {
        let mut waiting =
            result.steps.iter().filter(|step| step.status == StepStatus::Waiting).map(|step| &step.step).peekable();
        waiting.peek()?;
        let given = package::command_line().into_iter().skip(1).map(|word| word.to_string_lossy().into_owned());
        let mut words: Vec<String> = ["cli-gateway".to_owned()].into_iter().chain(given).collect();
        words.extend((!self.resume).then(|| "--resume".into()));
        words.extend(
            waiting.filter(|step| !self.approve.contains(step)).flat_map(|step| ["--approve".into(), step.clone()]),
        );
        Some(shell_quote(&words))
    }
}

fn summary(result: &ChainResult) -> String {
    // The last step's output may have left a line open.
    let mut text = String::from("\n");
    for step in &result.steps {
        text += &format!("{}: {}\n", step.step, step.status);
        text.extend(step.calls.iter().map(receipt::receipt));
    }
    let outcome = if result.outcome == "cancelled" { "failed" } else { &result.outcome };
    let (own, total) = (result.spend.to_string(), result.total_spend.to_string());
    let parts = [
        format!("task {}: {outcome}", result.task),
        format!("formula: {}", result.formula),
        show_ms(result.duration_ms),
        if own == total { own } else { format!("this resume: {} | in all: {total}", result.spend.long_cost()) },
    ];
    text + &printable(parts.join(" | ").trim_end_matches(" | ")) + "\n"
}

fn write_outline(steps: &[PlannedStep], out: &mut dyn Write) -> io::Result<()> {
    for PlannedStep { step, command, prompt, from, pipe, uses, after, when, for_each, approve, .. } in steps {
        writeln!(out, "{step}: {}", printable(command))?;
        let prompt = cell(prompt.as_ref().map(|prompt| excerpt(prompt, 200)));
        let facts = [
            ("prompt", prompt),
            ("from", from.join(", ")),
            ("pipe from", cell(pipe.as_ref())),
            ("uses", uses.join(", ")),
            ("after", after.join(", ")),
            ("when", cell(when.as_ref().map(|when| excerpt(when, 200)))),
            ("for each", cell(for_each.as_ref().map(|list| excerpt(list, 200)))),
            ("approve", cell(approve.then_some("yes"))),
        ];
        facts
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .try_for_each(|(name, value)| writeln!(out, "    {name}: {value}"))?;
    }
    let known: u64 = steps.iter().filter_map(|step| step.most_calls).sum();
    write!(out, "at most {known} call{}", if known == 1 { "" } else { "s" })?;
    for step in steps.iter().filter(|step| step.most_calls.is_none()) {
        write!(out, ", and {} for each item of `{}`", step.calls_per_item, step.step)?;
    }
    writeln!(out)
}
