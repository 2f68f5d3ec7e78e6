use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use super::as_usage;
use super::call::CallArgs;
use super::output::notice;
use crate::exec::sys;
use crate::gateway::Gateway;
use crate::model::{Error, Result};
use crate::plan::{Options, Piece};
use crate::spec::cli::{StdinMode, Via};
use crate::spec::source::{read_file, read_text};

const MAX_PROMPT: u64 = 64 << 20;
/// An agent's shell often leaves stdin open with nothing behind it.
const SILENT_PIPE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  git diff | cli-gateway ask --task-id review claude 'Review this diff.' -- --model opus"
)]
pub(super) struct Ask {
    #[command(flatten)]
    call: CallArgs,
    /// Read the prompt from this file
    #[arg(long, value_name = "FILE", conflicts_with = "prompt")]
    prompt_file: Option<PathBuf>,
    /// Continue this call's conversation, and bond to it
    #[arg(long, value_name = "CALL")]
    resume: Option<String>,
    /// A registered CLI
    name: String,
    /// What to ask
    #[arg(allow_hyphen_values = true)]
    prompt: Option<String>,
    /// More arguments for the CLI
    #[arg(last = true, value_name = "ARG")]
    args: Vec<OsString>,
}

fn read_stdin() -> Result<String> {
    read_text(io::stdin().lock(), "stdin", MAX_PROMPT).map_err(as_usage)
}

impl Ask {
    pub(super) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let options = Options { resume: self.resume.clone(), ..self.call.options() };
        let has_stdin = options.stdin.map_or_else(|| !io::stdin().is_terminal(), |mode| mode != StdinMode::Null);
        let (prompt, feed) = match (&self.prompt, self.prompt_file.as_ref().filter(|file| *file != "-")) {
            (Some(prompt), _) => (prompt.clone(), has_stdin),
            (_, Some(file)) => (read_file(file, MAX_PROMPT).map_err(as_usage)?.replace("\r\n", "\n"), has_stdin),
            _ if has_stdin => (read_stdin()?, false),
            _ => (String::new(), false),
        };
        if prompt.trim().is_empty() {
            return Err(Error::usage("the prompt is empty; give it as an argument, with --prompt-file, or on stdin"));
        }
        let feed = if feed { self.what_follows(gateway, &options)? } else { None };
        self.call.perform(
            gateway,
            gateway.plan_prompt(&self.name, &prompt, &self.args, Some(feed.into_iter().collect()), &options)?,
        )
    }

    fn what_follows(&self, gateway: &Gateway, options: &Options) -> Result<Option<Piece>> {
        // A call that will be refused has no use for input.
        let Some(prompt) = gateway.registry.find(&self.name).ok().flatten().and_then(|entry| entry.spec.prompt) else {
            return Ok(None);
        };
        if options.stdin.is_none() && !sys::stdin_has_news(SILENT_PIPE) {
            notice(
                "stdin stayed silent for 3 s, so the prompt goes without it; --stdin record waits, --stdin null does not",
            );
            return Ok(None);
        }
        Ok(Some(match prompt.via {
            Some(Via::Arg) => Piece::Bytes(read_stdin()?.into()),
            _ => Piece::Own { lead: String::new() },
        }))
    }
}
