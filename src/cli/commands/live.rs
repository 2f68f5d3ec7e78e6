use std::path::PathBuf;
use std::time::Duration;

use super::live_task;
use crate::base::text::count;
use crate::base::units::parse_duration;
use crate::cli::ui::output::{notice, print_json, to_stderr};
use crate::cli::ui::receipt;
use crate::cli::ui::receipt::ReceiptFile;
use crate::gateway::{Cancellation, Gateway};
use crate::model::{Result, State};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway run --detach -- cargo test\n  cli-gateway wait last --timeout 9m")]
pub(crate) struct Wait {
    /// A log's path, an id or part of one, or `last`
    #[arg(required_unless_present = "task_id")]
    call: Option<PathBuf>,
    /// All the chains and calls of this task, instead of one call
    #[arg(long, value_name = "ID", conflicts_with = "call")]
    task_id: Option<String>,
    /// Give up after this long with status 124, and leave the call running
    #[arg(long, value_name = "T", value_parser = parse_duration, allow_hyphen_values = true)]
    timeout: Option<Duration>,
    /// Also append the receipt, and nothing else, to this file
    #[arg(long, value_name = "FILE")]
    receipt_to: Option<PathBuf>,
    /// Print the result object
    #[arg(long)]
    json: bool,
}

impl Wait {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let receipt_file = self.receipt_to.as_deref().map(ReceiptFile::new).transpose()?;
        if let Some(task) = &self.task_id {
            return live_task::wait(gateway, task, self.timeout, self.json, receipt_file);
        }
        let call = gateway.wait(self.call.clone().unwrap_or_default(), self.timeout)?;
        let result = call.result()?;
        if self.json {
            print_json(&result)?;
        }
        match result.state {
            State::Running => notice(format!("{} is still running; wait again, or cancel it", result.id)),
            State::Lost => {
                notice(format!("{} was lost: its gateway died; `replay` shows what was recorded", result.id))
            }
            _ => to_stderr(&(receipt::remarks(&result) + &receipt::receipt(&result))),
        }
        receipt_file.map_or(Ok(()), |file| file.append(&result))?;
        Ok(if result.state == State::Running { 124 } else { receipt::status(&call, &result) })
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway cancel last")]
pub(crate) struct Cancel {
    /// A log's path, an id or part of one, or `last`
    #[arg(required_unless_present = "task_id")]
    call: Option<PathBuf>,
    /// All the chains and calls of this task, instead of one call
    #[arg(long, value_name = "ID", conflicts_with = "call")]
    task_id: Option<String>,
}

impl Cancel {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        if let Some(task) = &self.task_id {
            return live_task::cancel(gateway, task);
        }
        let Cancellation { recording, was_running, leftovers } =
            gateway.cancel(self.call.clone().unwrap_or_default())?;
        let result = recording.brief()?;
        let id = &result.id;
        match result.state {
            State::Running => {
                notice(format!("{id} has been asked to stop, but its gateway has not answered yet"));
                return Ok(125);
            }
            _ if was_running => to_stderr(&receipt::receipt(&result)),
            State::Lost => notice(format!("{id} was lost; ended {} that it had left", count(leftovers, "leftover"))),
            state => notice(format!("{id} is not running: its state is {state}")),
        }
        Ok(0)
    }
}
