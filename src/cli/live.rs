use std::path::PathBuf;
use std::time::Duration;

use super::output::{notice, print_json, to_stderr};
use super::receipt::{self, ReceiptFile};
use crate::base::text::count;
use crate::base::units::parse_duration;
use crate::gateway::{Cancellation, Gateway};
use crate::model::{Result, State};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway run --detach -- cargo test\n  cli-gateway wait last --timeout 9m")]
pub(super) struct Wait {
    /// A log's path, an id or part of one, or `last`
    call: PathBuf,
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
    pub(super) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let receipt_file = self.receipt_to.as_deref().map(ReceiptFile::new).transpose()?;
        let call = gateway.wait(&self.call, self.timeout)?;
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
pub(super) struct Cancel {
    /// A log's path, an id or part of one, or `last`
    call: PathBuf,
}

impl Cancel {
    pub(super) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let Cancellation { recording, was_running, leftovers } = gateway.cancel(&self.call)?;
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
