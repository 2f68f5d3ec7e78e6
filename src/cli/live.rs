use std::path::PathBuf;
use std::time::Duration;

use super::output::{notice, print_json, to_stderr};
use super::receipt;
use crate::base::text::count;
use crate::base::units::parse_duration;
use crate::engine::live;
use crate::exec::signal;
use crate::model::{Context, Result, State};
use crate::store::Store;

/// Well beyond a supervisor's two graces.
const CANCEL_WAIT: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway run --detach -- cargo test\n  cli-gateway wait last --timeout 9m")]
pub(super) struct Wait {
    /// A log's path, an id or part of one, or `last`
    call: PathBuf,
    /// Give up after this long with status 124, and leave the call running
    #[arg(long, value_name = "T", value_parser = parse_duration, allow_hyphen_values = true)]
    timeout: Option<Duration>,
    /// Print the result object
    #[arg(long)]
    json: bool,
}

impl Wait {
    pub(super) fn execute(&self, store: &Store) -> Result<i32> {
        let path = store.open(&self.call)?.log.path;
        live::wait(&path, self.timeout);
        let call = store.recipes.open(&path)?;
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
        Ok(if result.state == State::Running {
            124
        } else {
            receipt::status(&result, call.log.header.prompt.is_some())
        })
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway cancel last")]
pub(super) struct Cancel {
    /// A log's path, an id or part of one, or `last`
    call: PathBuf,
}

impl Cancel {
    pub(super) fn execute(&self, store: &Store) -> Result<i32> {
        let log = store.open(&self.call)?.log;
        let id = log.id();
        match log.state {
            State::Running => {
                let request = live::request_cancel(&log.path, signal::TERM).at("ask to cancel", &log.path)?;
                if !live::wait(&log.path, Some(CANCEL_WAIT)) {
                    // It stands, for a gateway that is only suspended.
                    std::mem::forget(request);
                    notice(format!("{id} has been asked to stop, but its gateway has not answered yet"));
                    return Ok(125);
                }
                to_stderr(&receipt::receipt(&store.recipes.open(&log.path)?.brief()?));
            }
            State::Lost => {
                notice(format!("{id} was lost; ended {} that it had left", count(live::end_leftovers(&id), "leftover")))
            }
            state => notice(format!("{id} is not running: its state is {state}")),
        }
        Ok(0)
    }
}
