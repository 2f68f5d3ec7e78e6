use std::path::PathBuf;
use std::time::Duration;

use super::terms::TermOptions;
use crate::base::files::expand_home;
use crate::base::text::printable;
use crate::base::units::parse_limit;
use crate::cli::signals;
use crate::cli::ui::output::{notice, print_json, print_text, to_stderr};
use crate::cli::ui::progress::Steps;
use crate::exec::Cancel;
use crate::gateway::Gateway;
use crate::model::{Error, Result};
use crate::work::order::make::OrderRequest;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cli-gateway order fix-login --goal 'A password with a space logs in.' --cli codex \
    --scope 'src/auth/**' --protect 'tests/**' --check 'cargo test auth'"
)]
pub(crate) struct Args {
    /// The id that the task's calls will have
    task: String,
    /// What is to be achieved
    #[arg(long, value_name = "TEXT", required_unless_present_any = ["show", "drop", "amend"], allow_hyphen_values = true)]
    goal: Option<String>,
    /// A CLI that must do the work; may be repeated [default: any call of the task may]
    #[arg(long, value_name = "NAME")]
    cli: Vec<String>,
    /// Give the task a git worktree of its own, which starts from the tree as it stands
    #[arg(long)]
    worktree: bool,
    /// Make the order in this folder
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Print the order that the task has, and make none
    #[arg(long, conflicts_with_all = ["goal", "cli", "terms", "worktree", "cwd"])]
    show: bool,
    /// Close the order without accepting its work, and clear its worktree; what only that had is saved
    #[arg(long, conflicts_with_all = ["goal", "cli", "terms", "worktree", "cwd", "show"])]
    drop: bool,
    /// Seal new terms over the same start; --protect, --allow and --known-failure add, and the others replace
    #[arg(long, conflicts_with_all = ["goal", "cli", "worktree", "cwd", "show", "drop"])]
    amend: bool,
    /// End each check of the baseline after this long [default: 30m]
    #[arg(long, value_name = "T", value_parser = parse_limit)]
    timeout: Option<Duration>,
    /// Print the order as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    terms: TermOptions,
}

impl Args {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        if self.drop {
            let dropped = gateway.drop_order(&self.task)?;
            let lines = dropped.notes.iter().cloned().chain([format!("{}: dropped", dropped.task)]);
            let text: String = lines.map(|line| printable(&line) + "\n").collect();
            return if self.json { print_json(&dropped) } else { print_text(text) }.map(|()| 0);
        }
        let order = if self.show {
            let missing = || Error::usage(format!("the task `{}` has no order", self.task)).with_argument("task");
            gateway.order_of(&self.task)?.ok_or_else(missing)?
        } else {
            let (cancel, steps) = (Cancel::new(), Steps::new());
            let _forwarding = signals::forward_to(&cancel)?;
            let request = self.request().cancel(&cancel).progress(steps.teller());
            if self.amend { gateway.amend_order(&request) } else { gateway.order(&request) }?
        };
        let printed = match order.amendments.last().filter(|_| self.amend) {
            _ if self.json => print_json(&order),
            Some(amendment) => {
                print_text(printable(&format!("{}: amended with {}", order.task, amendment.changes)) + "\n")
            }
            None => print_text(order.markdown()),
        };
        order.baseline.iter().filter(|_| !self.show).for_each(|baseline| notice(baseline.in_words()));
        order.warnings.iter().filter(|_| !self.amend).for_each(|warning| notice(format!("warning: {warning}")));
        order.last_record().iter().for_each(|record| to_stderr(&(record.receipt() + "\n")));
        printed.map(|()| 0)
    }

    fn request(&self) -> OrderRequest {
        let request = OrderRequest::new(&self.task, self.goal.clone().unwrap_or_default());
        let request =
            self.cli.iter().fold(request.terms(self.terms.terms()).worktree(self.worktree), OrderRequest::cli);
        let request = self.timeout.into_iter().fold(request, OrderRequest::timeout);
        self.cwd.iter().map(|cwd| expand_home(cwd)).fold(request, OrderRequest::cwd)
    }
}
