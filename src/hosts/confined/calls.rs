//! The calls that a confined caller may make. Each is detached, so that it outlives the caller.

use std::path::Path;
use std::time::{Duration, Instant};

use super::{Confined, plain_name};
use crate::call::{GatewayResult, Recording};
use crate::engine::live;
use crate::exec::Cancel;
use crate::gateway::{Cancellation, Request};
use crate::model::{Error, Result};
use crate::plan::Options;
use crate::spec::cli::Access;

/// How soon a wait notices that it was given up.
const TURN: Duration = Duration::from_millis(100);

/// What any confined call may choose.
pub(crate) struct Common {
    pub(crate) task: Option<String>,
    pub(crate) cwd: Option<String>,
    pub(crate) timeout: Option<Duration>,
}

/// A prompt for an agent.
pub(crate) struct Ask {
    pub(crate) cli: String,
    pub(crate) prompt: String,
    /// Default: that of the call that is resumed, as far as the cap allows, or else `read`.
    pub(crate) access: Option<Access>,
    pub(crate) model: Option<String>,
    pub(crate) resume: Option<String>,
}

impl Common {
    fn options(&self, folder: &Path) -> Result<Options> {
        let options = self.timeout.into_iter().fold(Options::new().cwd(folder).capture(true), Options::timeout);
        let task = self.task.as_deref().map(|task| plain_name("a task's id", task)).transpose()?;
        Ok(task.into_iter().fold(options, Options::task))
    }
}

impl Confined {
    /// Starts the call, and gives its result so far. A CLI that cannot hold the level is refused on the record.
    pub(crate) fn ask(&self, ask: &Ask, common: &Common) -> Result<GatewayResult> {
        if ask.prompt.trim().is_empty() {
            return Err(Error::usage("the prompt is empty"));
        }
        let earlier = ask.resume.as_deref().map(|call| self.open(call)).transpose()?;
        let header = earlier.as_ref().map(|earlier| &earlier.log.header);
        let folder = self.folder_to_run_in(common.cwd.as_deref().or_else(|| header?.cwd.as_deref()))?;
        let kept = header.and_then(|header| header.access.as_deref()?.parse::<Access>().ok());
        let access = ask.access.unwrap_or_else(|| kept.map_or(Access::Read, |kept| kept.min(self.cap)));
        if access > self.cap {
            let cap = self.cap;
            return Err(Error::usage(format!(
                "access `{access}` is more than this server allows, which is `{cap}`; only its user can change that"
            )));
        }
        let agent = self.spec_of(&ask.cli)?;
        if let Some(why) = self.settings_fault(&agent, &folder) {
            return Err(Error::usage(why));
        }

        let mut options = Options { untrusted: true, ..common.options(&folder)?.access(access) };
        if let Some(model) = &ask.model {
            options = options.model(plain_name("a model's name", model)?);
        }
        if let Some(earlier) = &earlier {
            options = options.resume(earlier.path().to_string_lossy());
        }
        self.gateway.prepare(&Request::prompt(&ask.cli, &ask.prompt).options(options))?.detach()
    }

    /// Starts a registered CLI that is no agent, and gives its result so far.
    pub(crate) fn run_cli(&self, cli: &str, args: &[String], common: &Common) -> Result<GatewayResult> {
        let folder = self.folder_to_run_in(common.cwd.as_deref())?;
        self.check_command(cli, args, &folder)?;
        self.gateway.prepare(&Request::cli(cli).args(args).options(common.options(&folder)?))?.detach()
    }

    /// What must hold beyond the CLI's own policy.
    pub(crate) fn check_command(&self, cli: &str, args: &[String], folder: &Path) -> Result<()> {
        let merged = self.spec_of(cli)?;
        if self.is_agent(&merged) {
            return Err(Error::usage(format!("`{cli}` is an agent, so it can only be asked, and takes no arguments")));
        }
        // Flags such as git's `-C` and `--git-dir` move a command to where its other arguments were not checked.
        let has_subcommands = merged.policies.iter().any(|(policy, _)| policy.allow_subcommands.is_some());
        if has_subcommands && args.len() > 1 && args[0].starts_with('-') {
            return Err(Error::usage(format!("the subcommand of `{cli}` must come first, before any flag")));
        }
        args.iter().try_for_each(|arg| self.fence.check_argument(folder, arg))
    }

    /// The call's record once it has ended, the time is up or the wait is given up.
    pub(crate) fn wait(&self, call: &str, until: Instant, given_up: &Cancel) -> Result<Recording> {
        let call = self.open(call)?;
        let left = || until.saturating_duration_since(Instant::now());
        while !live::wait(call.path(), Some(left().min(TURN))) && !left().is_zero() && !given_up.is_cancelled() {}
        call.reopen()
    }

    pub(crate) fn cancel(&self, call: &str) -> Result<Cancellation> {
        self.gateway.cancel(self.open(call)?.path())
    }
}
