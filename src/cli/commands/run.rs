use std::ffi::OsString;

use super::call::perform;
use super::call_options::CallArgs;
use crate::gateway::{Gateway, Request};
use crate::model::Result;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway run --timeout 10m --task-id fix-login -- cargo test")]
pub(crate) struct Run {
    #[command(flatten)]
    call: CallArgs,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    argv: Vec<OsString>,
}

impl Run {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        perform(gateway, Request::command(&self.argv), self.call.options(), &self.call)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway run-cli git log --oneline -5")]
pub(crate) struct RunCli {
    #[command(flatten)]
    call: CallArgs,
    /// The CLI's name, then its arguments; all after the name is its own, --help too
    #[arg(required = true, trailing_var_arg = true, value_name = "NAME")]
    argv: Vec<OsString>,
}

impl RunCli {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let (name, args) = (self.argv[0].to_string_lossy(), &self.argv[1..]);
        perform(gateway, Request::cli(name).args(args), self.call.options(), &self.call)
    }
}
