//! `do`, which is a keyword in Rust.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::terms::TermOptions;
use crate::base::files::expand_home;
use crate::base::text::{count, excerpt, printable, shell_quote};
use crate::base::units::{parse_limit, show_ms};
use crate::cli::signals;
use crate::cli::ui::acceptance::{write_criteria, write_failing_output, write_remedy};
use crate::cli::ui::output::{mention_if_slow, notice, print, print_json, print_text, to_stderr};
use crate::cli::ui::progress::Steps;
use crate::exec::Cancel;
use crate::gateway::Gateway;
use crate::model::{Error, Result};
use crate::spec::cli::Access;
use crate::spec::source::read_text;
use crate::ticket::{DoOutcome, DoRequest, Done, Listener, News};

const MAX_GOAL: u64 = 1 << 20;
const BLOCKED: i32 = 3;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cli-gateway do codex 'ordinal(1011) gives 1011st'\n  gh issue view 12 | cli-gateway do codex,claude"
)]
pub(crate) struct Args {
    /// The agent; with several, the first whose work is accepted wins
    #[arg(value_name = "CLI[,CLI...]")]
    cli: String,
    /// What is to be achieved [default: stdin]
    goal: Option<String>,
    /// The task's id; that of an earlier `do` goes on with it [default: a new one, made from the goal]
    #[arg(long, value_name = "ID")]
    task_id: Option<String>,
    /// How often the agent may try [default: 3]
    #[arg(long, value_name = "N")]
    tries: Option<u32>,
    /// Start from the tree as it is and land there, and not from HEAD and on the branch cli-gateway/TASK
    #[arg(long)]
    apply: bool,
    /// Have this agent write hidden tests from the goal first
    #[arg(long, value_name = "CLI")]
    examiner: Option<String>,
    /// What the agent may do [default: edit, and run the checks]
    #[arg(long, value_name = "LEVEL", value_parser = PossibleValuesParser::new(["edit", "full"]).try_map(|level| level.parse::<Access>()))]
    access: Option<Access>,
    /// The model, by the name that the CLI knows it by
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Start no further call once this many US dollars are spent
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,
    /// End each try and each check after this long [default: only a check, after 30m]
    #[arg(long, value_name = "T", value_parser = parse_limit)]
    timeout: Option<Duration>,
    /// Work on the tree that this folder is in
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Go on in the background once the order is sealed, and print the id for `wait --task-id` and `cancel --task-id`
    #[arg(long)]
    detach: bool,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    terms: TermOptions,
}

impl Args {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let mut request = self.request(gateway)?;
        if self.detach {
            let detached = gateway.detach_work(&request)?;
            detached.warnings.iter().for_each(|warning| notice(format!("warning: {warning}")));
            return if self.json { print_json(&detached) } else { print_text(printable(&detached.task) + "\n") }
                .map(|()| 0);
        }
        let (cancel, steps, began) = (Cancel::new(), Arc::new(Steps::new()), Instant::now());
        let (shown, is_quiet, is_race) = (steps.clone(), self.json, request.clis.len() > 1);
        request.listener = Some(Listener(Arc::new(move |news| shown.aside(|| tell(&news, is_quiet, is_race)))));
        let forwarding = signals::forward_to(&cancel)?;
        let done = gateway.do_task(&request.cancel(&cancel).progress(steps.teller()))?;
        drop((forwarding, steps));
        if self.json { print_json(&done) } else { print(|out| self.write(&done, began.elapsed(), out)) }?;
        done.acceptance.iter().flat_map(|it| &it.record).for_each(|record| to_stderr(&(record.receipt() + "\n")));
        let status = if done.outcome == DoOutcome::Blocked { BLOCKED } else { (!done.has_landed()).into() };
        Ok(cancel.signal().map_or(status, |signal| 128 + signal))
    }

    fn request(&self, gateway: &Gateway) -> Result<DoRequest> {
        let clis: Vec<String> = self.cli.split(',').map(|cli| cli.trim().into()).collect();
        let tasks = self.task_id.iter().flat_map(|task| [task.clone(), format!("{task}-{}", clis[0])]);
        let earlier = tasks.filter_map(|task| gateway.order_in_force(Some(&task))).next();
        let goal = match (&self.goal, earlier) {
            (Some(goal), _) => goal.clone(),
            (None, Some(order)) => order.goal,
            (None, None) if io::stdin().is_terminal() => String::new(),
            (None, None) => {
                let read = || read_text(io::stdin().lock(), "stdin", MAX_GOAL).map_err(Error::into_usage);
                mention_if_slow("waiting for stdin to give the goal", read)?.replace("\r\n", "\n")
            }
        };
        if goal.trim().is_empty() {
            return Err(Error::usage("the goal is empty; give it as an argument or on stdin").with_argument("goal"));
        }
        let request = DoRequest {
            clis,
            goal,
            terms: self.terms.terms(),
            task: self.task_id.clone(),
            tries: self.tries,
            apply: self.apply,
            examiner: self.examiner.clone(),
            access: self.access,
            model: self.model.clone(),
            max_cost: self.max_cost,
            cwd: self.cwd.as_deref().map(expand_home),
            ..DoRequest::default()
        };
        Ok(self.timeout.into_iter().fold(request, DoRequest::timeout))
    }

    fn write(&self, done: &Done, took: Duration, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out)?;
        let mut outcome = done.outcome.to_string();
        if let Some(acceptance) = &done.acceptance {
            let is_of_the_record = |name: &str| ["order", "delegates", "authors", "report"].contains(&name);
            let is_news = |name: &str| name == "order" && !acceptance.amendments.is_empty();
            write_criteria(
                acceptance
                    .criteria
                    .iter()
                    .filter(|it| it.ok == Some(false) || !is_of_the_record(&it.name) || is_news(&it.name)),
                out,
            )?;
            write_failing_output(acceptance, out)?;
            writeln!(out)?;
            acceptance.warnings.iter().try_for_each(|warning| writeln!(out, "warning: {}", printable(warning)))?;
            acceptance.landing_remarks().iter().for_each(|remark| outcome += &format!(", {remark}"));
        }
        let examined = done
            .examiners_tests
            .iter()
            .map(|patch| ("Only the examiner's tests reject the work, and they may be wrong:", patch));
        let heading =
            if done.outcome == DoOutcome::Blocked { "The agent says:" } else { "The last try was not judged:" };
        for (heading, text) in examined.chain(done.reason.iter().map(|reason| (heading, reason))) {
            writeln!(out, "{heading}")?;
            text.lines().take(400).try_for_each(|line| writeln!(out, "  | {}", printable(line)))?;
            writeln!(out)?;
        }
        let cost = if !done.spend.is_nothing() { format!(", {}", done.spend.short_cost()) } else { Default::default() };
        let (calls, took) = (count(done.spend.calls, "call"), show_ms(took.as_millis() as u64));
        writeln!(out, "{}   {calls}, {took}{cost}", printable(&format!("{}: {outcome}", done.task)))?;
        if done.outcome != DoOutcome::Accepted {
            let quoted = |words: &[&str]| printable(&shell_quote(&[&["cli-gateway"], words].concat()));
            let (diff, drop) = (quoted(&["task", &done.task, "--diff"]), quoted(&["order", &done.task, "--drop"]));
            writeln!(out, "The work is kept: `{diff}` shows it, and `{drop}` clears it.")?;
            if !self.cli.contains(',') {
                let apply = if self.apply { " --apply" } else { "" };
                writeln!(
                    out,
                    "To go on, with more --tries or other terms: {}{apply}",
                    quoted(&["do", &self.cli, "--task-id", &done.task])
                )?;
            }
        }
        done.acceptance.iter().try_for_each(|acceptance| write_remedy(acceptance, out))
    }
}

fn tell(news: &News<'_>, is_quiet: bool, is_race: bool) {
    match *news {
        News::Began { .. } => {}
        News::Note(note) => notice(note),
        News::Tried { cli, number, word, reasons } => {
            let outcome = reasons.first().map_or(word.into(), |first| format!("{word}: {}", excerpt(first, 200)));
            let line =
                format!("{}try {number}  {outcome}\n", if is_race { printable(cli) + " " } else { String::new() });
            // If stdout is gone, the last lines will say so.
            if is_quiet { to_stderr(&line) } else { _ = print_text(line) }
        }
    }
}
