//! The gateway for a caller that may do less than its user, such as an agent inside a sandbox.
//!
//! Such a caller can write files in the project, and must not get them run, nor pass them off as logs.

mod calls;
mod fence;
mod orders;
mod trust;

use std::path::{Path, PathBuf};

pub(crate) use calls::{Ask, Common};
use fence::Fence;
pub(crate) use orders::{Commission, JUDGE_FLAG, JobOutcome, Judging, judge};

use crate::base::text::{excerpt, printable, suggestion};
use crate::call::{GatewayResult, Recording};
use crate::gateway::Gateway;
use crate::model::{Error, Result, Trial};
use crate::plan::{Target, element_of};
use crate::registry::MergedSpec;
use crate::spec::cli::Access;
use crate::spec::project::ProjectFile;
use crate::task::Task;
use crate::verify::{Claims, ReportVerification};
use crate::workspace::GitSettings;

/// A gateway that is held to one folder and to a level of access. It runs only registered CLIs, sets no variable,
/// and shares no stream with its calls.
#[derive(Debug)]
pub(crate) struct Confined {
    gateway: Gateway,
    fence: Fence,
    cap: Access,
    /// As they were at the start, which is how the user trusted them.
    git_settings: GitSettings,
    /// The commands of the project's file, as they were then. They need not be registered CLIs.
    trusted_commands: Vec<String>,
}

/// The usual advice would have the caller put back on `PATH` what was taken off it.
pub(crate) const NOT_FOUND: &str =
    "it is not installed outside the project, and the server starts no program from inside it";

/// A registered CLI, as a confined caller sees it.
pub(crate) struct Offer {
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    pub(crate) is_agent: bool,
    /// The levels, up to the cap, at which it can be asked.
    pub(crate) levels: Vec<Access>,
    /// The subcommands that every layer of its policy allows, if any layer lists them.
    pub(crate) subcommands: Option<Vec<String>>,
    /// Its spec says that it changes nothing.
    pub(crate) only_reads: bool,
    /// Why it cannot be used.
    pub(crate) fault: Option<String>,
}

impl Gateway {
    /// The gateway needs a [`recorder`](Self::recorder), since every call is detached.
    pub(crate) fn confine(self, folder: &Path, cap: Access) -> Result<Confined> {
        let fence = Fence::around(folder)?;
        trust::check_own_files(&self, &fence)?;
        let search_path = trust::search_path(&self, &fence)?;
        let gateway = Self { own_logs_only: true, search_path, ..self.share_streams(false) };
        // What cannot be read now is reported by the first call.
        let git_settings = GitSettings::read(fence.root(), &gateway.environment().variables).unwrap_or_default();
        let file = ProjectFile::at(fence.root()).ok().flatten().unwrap_or_default();
        Ok(Confined { gateway, fence, cap, git_settings, trusted_commands: [file.checks, file.setup].concat() })
    }
}

impl Confined {
    pub(crate) fn folder(&self) -> &Path {
        self.fence.root()
    }

    pub(crate) fn cap(&self) -> Access {
        self.cap
    }

    /// Only the user can register a CLI, so the caller is not told how.
    fn spec_of(&self, cli: &str) -> Result<MergedSpec> {
        self.gateway.registry.find(plain_name("a CLI's name", cli)?)?.ok_or_else(|| {
            let near = suggestion(cli, self.gateway.registry.names().iter().map(String::as_str));
            let end = if near.is_empty() { "." } else { &near };
            Error::invalid(printable(&format!("`{cli}` is not a registered CLI{end} `list_clis` names those that are")))
        })
    }

    /// Every registered CLI, by name. None is started.
    pub(crate) fn offers(&self) -> Vec<Offer> {
        let offer = |name: String| match self.gateway.registry.get(&name) {
            Ok(merged) => self.offer(merged),
            Err(error) => Offer {
                name,
                description: None,
                is_agent: false,
                levels: Vec::new(),
                subcommands: None,
                only_reads: false,
                fault: Some(excerpt(&error.to_string(), 300)),
            },
        };
        self.gateway.registry.names().into_iter().map(offer).collect()
    }

    fn offer(&self, merged: MergedSpec) -> Offer {
        let (is_agent, prompt) = (self.is_agent(&merged), merged.spec.prompt.as_ref());
        let mut levels = vec![Access::Read, Access::Edit];
        levels.retain(|&level| level <= self.cap && prompt.is_some_and(|prompt| prompt.access.get(level).is_some()));
        let lists = merged.policies.iter().filter_map(|(policy, _)| policy.allow_subcommands.clone());
        let subcommands = lists.reduce(|all, next| all.into_iter().filter(|name| next.contains(name)).collect());
        let target = Target::Cli(&merged.name, Ok(&merged));
        let fault = merged.disabled().or_else(|| {
            let cannot_be_held = format!("it cannot be held to access `{}`", self.cap);
            let missing =
                self.gateway.desk().is_ok_and(|desk| desk.program_of(target, &[], self.folder(), false).is_err());
            let missing = missing.then(|| NOT_FOUND.into());
            let fault = missing.or((is_agent && levels.is_empty()).then_some(cannot_be_held));
            fault.or_else(|| self.settings_fault(&merged, self.folder()))
        });
        let only_reads = merged.spec.changes == Some(false);
        Offer {
            name: merged.name,
            description: merged.spec.description,
            is_agent,
            levels,
            subcommands,
            only_reads,
            fault,
        }
    }

    /// An agent's arguments could lift any level, so a doubt counts: a recipe, or another name for an agent's program.
    fn is_agent(&self, merged: &MergedSpec) -> bool {
        let is_described = |merged: &MergedSpec| merged.spec.prompt.is_some() || merged.spec.observe.is_some();
        let runs_an_agent = |command: &PathBuf| {
            let (element, _) = element_of(&[command.to_string_lossy()]);
            // The gateway itself can run anything.
            element == env!("CARGO_PKG_NAME")
                || self.gateway.registry.find(&element).map_or(true, |found| found.as_ref().is_some_and(is_described))
        };
        is_described(merged) || merged.commands.iter().any(runs_an_agent)
    }

    /// Opens a call that ran in the folder, by its id, a unique start or end of that, its log's path, or `last`.
    pub(crate) fn open(&self, call: &str) -> Result<Recording> {
        let store = self.gateway.store()?;
        let missing = || Error::NoSuchCall { call: excerpt(call, 200), dir: store.dir.clone() };
        let name = Path::new(call).strip_prefix(&store.dir).ok().and_then(Path::to_str).unwrap_or(call);
        let id = name.strip_suffix(".log").unwrap_or(name);
        if id.contains(['/', '\\', ':', '\0']) {
            return Err(missing());
        }
        // The store would also take a file in the working directory.
        let path = store.find(id.as_ref())?;
        if path.parent() != Some(&store.dir) {
            return Err(missing());
        }
        let recording = store.open_call(path)?;
        let header = &recording.log.header;
        if matches!(header.trial, Some(Trial::Hidden | Trial::HiddenBaseline)) {
            return Err(Error::usage("that call ran hidden tests, which only the user may read"));
        }
        if !self.fence.holds(header.cwd.as_deref()) && header.task.as_ref().is_none_or(|task| self.task(task).is_err())
        {
            return Err(self.fence.outside(&format!("the call {} ran", recording.log.id())));
        }
        Ok(recording)
    }

    /// A task's outline. One that reaches outside the folder is refused, since a part would pass for the whole.
    pub(crate) fn task(&self, id: &str) -> Result<Task> {
        let task = self.gateway.task_outline(id)?;
        if task.is_unknown() {
            return Err(Error::usage(printable(&format!("no call and no order belongs to the task `{id}`"))));
        }
        let (order, judged) = (task.standing.order.as_ref(), task.standing.acceptance.as_ref());
        let home = order.map(|it| it.origin.as_ref().unwrap_or(&it.folder)).or(judged.and_then(|it| it.root.as_ref()));
        // The checks run in a copy, and the agent of a `do` in a worktree.
        let is_in_worktree =
            |cwd: &String| order.is_some_and(|it| it.origin.is_some() && Path::new(cwd).starts_with(&it.root));
        let is_apart = |call: &GatewayResult| {
            home.is_some() && (call.trial.is_some() || call.cwd.as_ref().is_some_and(is_in_worktree))
        };
        let folders = task.atoms.iter().filter(|atom| !is_apart(&atom.result)).map(|atom| atom.result.cwd.as_deref());
        if !folders.chain(home.map(|folder| Some(folder.as_str()))).all(|cwd| self.fence.holds(cwd)) {
            return Err(self.fence.outside(&format!("the task `{id}` has work")));
        }
        Ok(task)
    }

    /// Only logs in the log folder count, whatever path a receipt has. One that may not be replayed refuses the report.
    pub(crate) fn verify_report(&self, report: &str, claims: &Claims) -> Result<ReportVerification> {
        let (verification, store) = (self.gateway.verify_report(report, claims)?, self.gateway.store()?);
        let named = verification.claims.iter().filter_map(|claim| claim.call.as_ref());
        let named: std::collections::BTreeSet<&String> = named.collect();
        for log in named.into_iter().filter_map(|id| store.open_listed(id)).map(|call| call.log) {
            match (&log.header.record, &log.header.task) {
                (Some(_), Some(task)) => drop(self.task(task)?),
                _ => drop(self.open(&log.id())?),
            }
        }
        claims.task.iter().try_for_each(|task| self.task(task).map(drop)).map(|()| verification)
    }
}

/// For a name that goes into a log's header, a variable or an argument.
fn plain_name<'a>(what: &str, name: &'a str) -> Result<&'a str> {
    const LONGEST: usize = 256;
    if name.trim().is_empty() || name.len() > LONGEST || name.contains(char::is_control) {
        return Err(Error::usage(format!("{what} must be one line of 1 to {LONGEST} bytes")));
    }
    Ok(name)
}
