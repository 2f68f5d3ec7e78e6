use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::call::perform;
use super::call_options::CallArgs;
use crate::cli::ui::help::ASKING;
use crate::cli::ui::output::mention_if_slow;
use crate::gateway::{Gateway, Request, stdin_is_idle};
use crate::model::{Error, Result};
use crate::plan::Options;
use crate::spec::cli::{Access, MAX_PROMPT, StdinMode};
use crate::spec::source::read_file;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  git diff | cli-gateway ask --task-id review --access read claude 'Review this diff.'"
)]
pub(crate) struct Ask {
    /// Read the prompt from this file
    #[arg(long, help_heading = ASKING, value_name = "FILE", conflicts_with = "prompt")]
    prompt_file: Option<PathBuf>,
    /// Continue this call's conversation, and bond to it
    #[arg(long, help_heading = ASKING, value_name = "CALL")]
    resume: Option<String>,
    /// What the agent may change: nothing, its folder, or anything
    #[arg(long, help_heading = ASKING, value_name = "LEVEL", value_parser = PossibleValuesParser::new(["read", "edit", "full"]).try_map(|level| level.parse::<Access>()))]
    access: Option<Access>,
    /// The model, by the name that the CLI knows it by
    #[arg(long, help_heading = ASKING, value_name = "NAME")]
    model: Option<String>,
    #[command(flatten)]
    call: CallArgs,
    /// A registered CLI
    name: String,
    /// What to ask [default: stdin, or else the goal and the terms of the task's order]
    #[arg(allow_hyphen_values = true)]
    prompt: Option<String>,
    /// More arguments for the CLI
    #[arg(last = true, value_name = "ARG")]
    args: Vec<OsString>,
}

impl Ask {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let options = Options {
            resume: self.resume.clone(),
            access: self.access,
            model: self.model.clone(),
            ..self.call.options()
        };
        let has_stdin = options.stdin.map_or_else(|| !io::stdin().is_terminal(), |mode| mode != StdinMode::Null);
        let waiting = "waiting for stdin to give the prompt; send it, or give it as an argument or with --prompt-file";
        let read_stdin = || mention_if_slow(waiting, || gateway.read_stdin(&self.name, &options));
        let (prompt, stdin_follows) = match (&self.prompt, self.prompt_file.as_ref().filter(|file| *file != "-")) {
            (Some(prompt), _) => (prompt.clone(), has_stdin),
            (_, Some(file)) => {
                (read_file(file, MAX_PROMPT).map_err(Error::into_usage)?.replace("\r\n", "\n"), has_stdin)
            }
            _ if let Some(order) =
                gateway.order_in_force(options.task.as_ref()).filter(|_| self.prompt_file.is_none()) =>
            {
                // A prompt on stdin takes the order's place, as an argument does.
                let piped = (has_stdin && !stdin_is_idle(&options)).then(read_stdin);
                (piped.transpose()?.filter(|text| !text.trim().is_empty()).unwrap_or_else(|| order.prompt()), false)
            }
            _ if has_stdin => (read_stdin()?, false),
            _ => (String::new(), false),
        };
        if prompt.trim().is_empty() {
            return Err(Error::usage("the prompt is empty; give it as an argument, with --prompt-file, or on stdin")
                .with_argument("prompt"));
        }
        let request = Request::prompt(&self.name, prompt).args(&self.args).stdin_follows(stdin_follows);
        perform(gateway, request, options, &self.call)
    }
}
