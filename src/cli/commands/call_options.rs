//! The options that `run`, `run-cli` and `ask` share.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};

use crate::base::files::expand_home;
use crate::base::units::{parse_limit, parse_size_limit};
use crate::cli::package;
use crate::cli::package::Mode;
use crate::cli::ui::help::{LIMITS, PRINTING, RECORDING, RUNNING};
use crate::plan::Options;
use crate::spec::cli::{CaptureVia, StdinMode};

#[derive(clap::Args)]
pub(crate) struct CallArgs {
    /// Run in this folder
    #[arg(long, help_heading = RUNNING, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Set a variable for the child; may be repeated
    #[arg(long, help_heading = RUNNING, value_name = "K=V", value_parser = OsStringValueParser::new().try_map(assignment))]
    env: Vec<(String, OsString)>,
    /// What the child gets on stdin [default: inherit; record for agents and observed calls]
    #[arg(long, help_heading = RUNNING, value_name = "MODE", value_parser = PossibleValuesParser::new(["record", "inherit", "null"]).try_map(|name| name.parse::<StdinMode>()))]
    stdin: Option<StdinMode>,
    /// The same as --stdin null
    #[arg(long, help_heading = RUNNING, conflicts_with = "stdin")]
    stdin_devnull: bool,
    /// Run in the background, and print the log's path at once
    #[arg(long, help_heading = RUNNING)]
    pub(crate) detach: bool,
    /// Try again this many times if the program is missing or cannot start
    #[arg(long, help_heading = RUNNING, value_name = "N", default_value_t = 0, hide_default_value = true)]
    retry_count: u32,
    /// End the call, and all it started, after this long (10, 0.5, 90s, 10m)
    #[arg(long, help_heading = LIMITS, value_name = "T", value_parser = parse_limit, allow_hyphen_values = true)]
    timeout: Option<Duration>,
    /// End the call once it has printed nothing for this long
    #[arg(long, help_heading = LIMITS, value_name = "T", value_parser = parse_limit, allow_hyphen_values = true)]
    idle_timeout: Option<Duration>,
    /// End the call once it has printed more than this [default: 4GiB]
    #[arg(long, help_heading = LIMITS, value_name = "BYTES", value_parser = parse_size_limit)]
    max_output: Option<u64>,
    /// Make the call part of this task
    #[arg(long, help_heading = RECORDING, value_name = "ID")]
    task_id: Option<String>,
    /// Record that the input came from this earlier call; may be repeated
    #[arg(long, help_heading = RECORDING, value_name = "CALL")]
    bond: Vec<String>,
    /// Ask the CLI for its JSON stream, and derive events, an answer and usage from it
    #[arg(long, help_heading = RECORDING)]
    observe: bool,
    /// Record what the call changes in its git work tree [default: if it is observed or has a task]
    #[arg(long, help_heading = RECORDING, overrides_with = "no_changes")]
    changes: bool,
    /// Take no snapshot of the work tree
    #[arg(long, help_heading = RECORDING)]
    no_changes: bool,
    /// Record the call but not its output
    #[arg(long, help_heading = RECORDING)]
    no_capture: bool,
    /// What the child's stdout is; a file suits programs that exit without flushing a pipe
    #[arg(long, help_heading = RECORDING, value_name = "KIND", value_parser = PossibleValuesParser::new(["pipe", "file"]).try_map(|name| name.parse::<CaptureVia>()))]
    capture_via: Option<CaptureVia>,
    /// Print the result object instead of the output
    #[arg(long, help_heading = PRINTING, group = "form")]
    json: bool,
    /// Print a summary line and the tails, as the Python tool did
    #[arg(long, help_heading = PRINTING, group = "form")]
    summary: bool,
    /// Print only the receipt
    #[arg(long, help_heading = PRINTING, group = "form")]
    quiet: bool,
    /// How many characters of each stream the result holds [default: 2000]
    #[arg(long, help_heading = PRINTING, value_name = "N")]
    tail: Option<usize>,
    /// Also append the receipt, and nothing else, to this file
    #[arg(long, help_heading = PRINTING, value_name = "FILE", conflicts_with = "detach")]
    pub(crate) receipt_to: Option<PathBuf>,
}

fn assignment(text: OsString) -> Result<(String, OsString), &'static str> {
    let (name, value) =
        text.to_str().and_then(|text| text.split_once('=')).ok_or("write it as NAME=VALUE, in UTF-8")?;
    Ok((name.to_owned(), value.into()))
}

/// What a call prints.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Live,
    Json,
    Summary,
    Quiet,
    /// Nothing of the gateway's own: the result goes to the Python package.
    Reply,
}

impl CallArgs {
    pub(crate) fn options(&self) -> Options {
        Options {
            timeout: self.timeout,
            idle_timeout: self.idle_timeout,
            max_output: self.max_output,
            cwd: self.cwd.as_deref().map(expand_home),
            env: self.env.clone(),
            stdin: self.stdin.or(self.stdin_devnull.then_some(StdinMode::Null)),
            tail: self.tail,
            capture: self.no_capture.then_some(false),
            capture_via: self.capture_via,
            retry_count: self.retry_count,
            observe: self.observe,
            changes: (self.changes || self.no_changes).then_some(self.changes),
            task: self.task_id.clone(),
            bonds: self.bond.clone(),
            ..Options::new()
        }
    }

    pub(crate) fn form(&self) -> Form {
        let by_default = || std::env::var_os("CLI_GATEWAY_OUTPUT").is_some_and(|form| form == "summary");
        match self {
            _ if package::mode() == Some(Mode::Function) => Form::Reply,
            Self { json: true, .. } => Form::Json,
            Self { quiet: true, .. } => Form::Quiet,
            _ if self.summary || package::mode() == Some(Mode::Summary) || by_default() => Form::Summary,
            _ => Form::Live,
        }
    }
}
