use std::path::PathBuf;

use crate::base::files::expand_home;
use crate::base::text::printable;
use crate::cli::signals;
use crate::cli::ui::output::{notice, print_json, print_text, to_stderr};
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
    #[arg(long, value_name = "TEXT", required_unless_present_any = ["show", "drop"], allow_hyphen_values = true)]
    goal: Option<String>,
    /// A CLI that must do the work; may be repeated [default: any call of the task may]
    #[arg(long, value_name = "NAME")]
    cli: Vec<String>,
    /// Files that may change, as in .gitignore, from the tree's root; may be repeated [default: all]
    #[arg(long, value_name = "GLOB")]
    scope: Vec<String>,
    /// Files that must not change; may be repeated
    #[arg(long, value_name = "GLOB")]
    protect: Vec<String>,
    /// A command that must pass, which no shell runs; may be repeated
    #[arg(long, value_name = "COMMAND")]
    check: Vec<String>,
    /// No file may change
    #[arg(long)]
    read_only: bool,
    /// Give the task a git worktree of its own, which starts from the tree as it stands
    #[arg(long)]
    worktree: bool,
    /// Make the order in this folder
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Print the order that the task has, and make none
    #[arg(long, conflicts_with_all = ["goal", "cli", "scope", "protect", "check", "read_only", "worktree", "cwd"])]
    show: bool,
    /// Close the order without accepting its work, and clear its worktree; what only that had is saved
    #[arg(long, conflicts_with_all = ["goal", "cli", "scope", "protect", "check", "read_only", "worktree", "cwd", "show"])]
    drop: bool,
    /// Print the order as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        if self.drop {
            let dropped = gateway.drop_order(&self.task)?;
            let lines = dropped.notes.iter().cloned().chain([format!("{}: dropped", dropped.task)]);
            let text: String = lines.map(|line| printable(&line) + "\n").collect();
            return if self.json { print_json(&dropped) } else { print_text(text) }.map(|()| 0);
        }
        let order = match &self.goal {
            Some(goal) => {
                let cancel = Cancel::new();
                let _forwarding = signals::forward_to(&cancel)?;
                gateway.order(&self.request(goal).cancel(&cancel))?
            }
            None => {
                let missing = || Error::usage(format!("the task `{}` has no order", self.task)).with_argument("task");
                gateway.order_of(&self.task)?.ok_or_else(missing)?
            }
        };
        let printed = if self.json { print_json(&order) } else { print_text(order.markdown()) };
        for warning in &order.warnings {
            notice(format!("warning: {warning}"));
        }
        if let Some(record) = &order.record {
            to_stderr(&(record.receipt() + "\n"));
        }
        printed.map(|()| 0)
    }

    fn request(&self, goal: &str) -> OrderRequest {
        let request = OrderRequest::new(&self.task, goal).read_only(self.read_only).worktree(self.worktree);
        let request = self.cli.iter().fold(request, OrderRequest::cli);
        let request = self.scope.iter().fold(request, OrderRequest::scope);
        let request = self.protect.iter().fold(request, OrderRequest::protect);
        let request = self.check.iter().fold(request, OrderRequest::check);
        self.cwd.iter().map(|cwd| expand_home(cwd)).fold(request, OrderRequest::cwd)
    }
}
