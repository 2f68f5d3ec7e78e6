//! Where calls are recorded and which CLIs they may run, and planning a call there.

pub(crate) mod mask;
pub(crate) mod replay;
pub(crate) mod task;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::model::{Error, Result};
use crate::plan::{Options, Piece, Plan, Request, Target};
use crate::registry::Registry;
use crate::store::Store;

/// Where calls are recorded, and which CLIs they may run. Every function of the crate takes one.
///
/// ```
/// use cli_gateway::{Gateway, Registry};
///
/// let gateway = Gateway::new().log_dir("logs").registry(Registry::built_in());
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Gateway {
    log_dir: Option<PathBuf>,
    pub(crate) registry: Registry,
    pub(crate) recorder: Option<PathBuf>,
}

impl Gateway {
    /// The user's own specs and log folder, as the command line has them.
    pub fn new() -> Self {
        Self::default()
    }

    /// The log folder. Default: `CLI_GATEWAY_LOG_DIR`, else `~/.cli-gateway/logs`.
    pub fn log_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { log_dir: Some(dir.into()), ..self }
    }

    /// The whitelist. Default: [`Registry::new`].
    pub fn registry(self, registry: Registry) -> Self {
        Self { registry, ..self }
    }

    /// A `cli-gateway` binary of this version. Chains with `bond = "pipe"` run each stage in one.
    pub fn recorder(self, program: impl Into<PathBuf>) -> Self {
        Self { recorder: Some(program.into()), ..self }
    }

    pub(crate) fn store(&self) -> Result<Store> {
        Store::new(self.log_dir.as_deref(), &self.registry)
    }

    pub(crate) fn plan_command(&self, argv: &[OsString], options: &Options) -> Result<Plan> {
        let nothing = OsString::new();
        let (command, args) = argv.split_first().unwrap_or((&nothing, &[]));
        self.plan(Request::new(Target::Command(command, &self.registry), args, options))
    }

    pub(crate) fn plan_cli(&self, name: &str, args: &[OsString], options: &Options) -> Result<Plan> {
        let entry = self.registry.get(name);
        self.plan(Request::new(Target::Cli(name, entry.as_ref()), args, options))
    }

    /// `feed` follows the prompt.
    pub(crate) fn plan_prompt(
        &self,
        name: &str,
        prompt: &str,
        args: &[OsString],
        feed: Option<Vec<Piece>>,
        options: &Options,
    ) -> Result<Plan> {
        let entry = self.registry.get(name);
        let resumed = options.resume.as_deref().map(|call| self.conversation(name, call.as_ref())).transpose()?;
        let (call, session) = resumed.unzip();
        let request = Request::new(Target::Cli(name, entry.as_ref()), args, options);
        let mut plan = self.plan(Request { prompt: Some(prompt), session: session.as_deref(), feed, ..request })?;
        plan.bonds.extend(call.filter(|call| !plan.bonds.contains(call)));
        Ok(plan)
    }

    fn plan(&self, request: Request<'_>) -> Result<Plan> {
        let options = request.options;
        let mut plan = request.plan()?;
        for call in &options.bonds {
            let id = self.store()?.open(call)?.log.id();
            if !plan.bonds.contains(&id) {
                plan.bonds.push(id);
            }
        }
        Ok(plan)
    }

    /// The id of an earlier call, and of its session.
    fn conversation(&self, name: &str, call: &Path) -> Result<(String, String)> {
        let earlier = self.store()?.open(call)?.brief()?;
        match earlier.session_id {
            _ if earlier.element != name => Err(Error::usage(format!(
                "{} is a call of `{}`, so `{name}` cannot resume it",
                earlier.id, earlier.element
            ))),
            Some(session) => Ok((earlier.id, session)),
            None => Err(Error::usage(format!(
                "{} names no session to resume; only an observed call of a CLI that reports one does",
                earlier.id
            ))),
        }
    }
}
