//! Orders and acceptances for a confined caller. Their checks are held to the same rules as its other commands.

use std::ffi::OsString;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Confined, plain_name};
use crate::base::text::printable;
use crate::call::Recording;
use crate::engine::live;
use crate::exec::Cancel;
use crate::gateway::Gateway;
use crate::model::{Error, Result, State, Stream};
use crate::plan::{Options, Planner, Target};
use crate::registry::PackedRegistry;
use crate::spec::cli::Access;
use crate::spec::project::ProjectFile;
use crate::ticket::{DoRequest, Done};
use crate::work::accept::request::AcceptRequest;
use crate::work::acceptance::Acceptance;
use crate::work::change::JudgeRequest;
use crate::work::checks::CheckOptions;
use crate::work::order::Order;
use crate::work::order::make::OrderRequest;
use crate::work::terms::Terms;

/// The hidden flag with which the recorder runs [`judge`].
pub(crate) const JUDGE_FLAG: &str = "judge-stdin";
/// The element of the call in which work is judged.
const JUDGE: &str = "accept";

/// An order to make. It has no worktree, since that would lie outside the folder.
pub(crate) struct Commission {
    pub(crate) task: String,
    pub(crate) goal: String,
    pub(crate) clis: Vec<String>,
    pub(crate) terms: Terms,
    pub(crate) cwd: Option<String>,
}

/// Work to judge.
#[derive(Serialize, Deserialize)]
pub(crate) struct Judging {
    pub(crate) task: String,
    pub(crate) report: Option<String>,
    pub(crate) seal: Option<String>,
    pub(crate) dry_run: bool,
}

/// What may take longer than a host waits, and so runs as a detached call.
#[derive(Serialize, Deserialize)]
enum Job {
    Accept(Judging),
    Judge { since: Option<String>, terms: Terms },
    Do(Box<DoRequest>),
}

/// What a job prints.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum JobOutcome {
    Done(Box<Done>),
    Judged(Box<Acceptance>),
}

/// All that the job's process needs.
#[derive(Serialize, Deserialize)]
struct Brief {
    job: Job,
    log_dir: OsString,
    registry: PackedRegistry,
    trusted: Vec<String>,
}

impl Confined {
    pub(crate) fn order(&self, wanted: &Commission) -> Result<Order> {
        let folder = self.folder_for(&wanted.terms, wanted.cwd.as_deref())?;
        let request = OrderRequest::new(plain_name("a task's id", &wanted.task)?, &wanted.goal);
        let mut request = wanted.clis.iter().fold(request, OrderRequest::cli).terms(wanted.terms.clone());
        request.checks.trusted.clone_from(&self.trusted_commands);
        self.gateway.order(&request.cwd(folder).registered_checks_only(true))
    }

    /// An agent may have rewritten it since the server started.
    fn check_project_file(&self, folder: &Path) -> Result<()> {
        let (root, _) = self.gateway.desk()?.tree_around(Some(folder))?;
        let file = ProjectFile::at(&root)?.unwrap_or_default();
        file.checks.iter().chain(&file.setup).try_for_each(|command| self.check_check(command, &root))
    }

    fn check_check(&self, command: &str, folder: &Path) -> Result<()> {
        if self.trusted_commands.iter().any(|trusted| trusted == command) {
            return Ok(());
        }
        let argv = self.gateway.desk()?.seal_check(command, folder, true)?.argv;
        self.check_command(&argv[0], &argv[1..], folder)
            .map_err(|why| Error::usage(printable(&format!("cannot use the check `{command}`: {why}"))))
    }

    /// Judges in a detached call of no task, and gives that call's id. It can be waited for and cancelled as any other.
    ///
    /// An order that was made elsewhere may have checks that cannot run here. That is an error and no rejection, since
    /// the work may well be good.
    pub(crate) fn accept(&self, judging: Judging) -> Result<String> {
        let order = self.gateway.store()?.order_of(&judging.task)?.ok_or_else(|| {
            Error::usage(printable(&format!(
                "the task `{}` has no order; make one before the work starts",
                judging.task
            )))
        })?;
        let folder = self.folder_to_run_in(Some(&order.folder))?;
        let terms = &order.terms;
        for check in terms.checks.iter().chain(&terms.setup).chain(&terms.hidden_checks).filter(|_| !judging.dry_run) {
            self.check_check(&check.command, &folder).map_err(|why| {
                Error::usage(format!(
                    "{why}\nNothing was judged. Try a dry run, or have the user run `cli-gateway accept`."
                ))
            })?;
        }
        self.start(Job::Accept(judging), folder)
    }

    pub(crate) fn judge(&self, since: Option<String>, terms: Terms, cwd: Option<&str>) -> Result<String> {
        let folder = self.folder_for(&terms, cwd)?;
        self.start(Job::Judge { since, terms }, folder)
    }

    /// The work lands on a branch, and never in the user's tree.
    pub(crate) fn do_task(&self, request: DoRequest, cwd: Option<&str>) -> Result<String> {
        if self.cap < Access::Edit {
            return Err(Error::usage("this server lets agents only read; its user can start it with `--access edit`"));
        }
        let folder = self.folder_for(&request.terms, cwd)?;
        for cli in request.clis.iter().chain(&request.examiner) {
            let agent = self.spec_of(cli)?;
            self.settings_fault(&agent, &folder).map_or(Ok(()), |why| Err(Error::usage(why)))?;
        }
        request.task.iter().chain(&request.model).try_for_each(|name| plain_name("a name", name).map(drop))?;
        self.start(
            Job::Do(DoRequest { untrusted: true, access: Some(Access::Edit), apply: false, ..request }.into()),
            folder,
        )
    }

    fn folder_for(&self, terms: &Terms, cwd: Option<&str>) -> Result<PathBuf> {
        let folder = self.folder_to_run_in(cwd)?;
        terms.checks.iter().try_for_each(|command| self.check_check(command, &folder))?;
        self.check_project_file(&folder).map(|()| folder)
    }

    fn start(&self, job: Job, folder: PathBuf) -> Result<String> {
        let (store, caller) = (self.gateway.store()?, self.gateway.environment());
        let recorder = self.gateway.recorder.as_ref().ok_or_else(|| Error::usage("there is no recorder"))?;
        let brief = Brief {
            job,
            log_dir: store.dir.clone().into(),
            registry: PackedRegistry::of(&self.gateway.registry),
            trusted: self.trusted_commands.clone(),
        };
        let brief = serde_json::to_vec(&brief).map_err(|error| Error::usage(error.to_string()))?;
        let options = Options::new().cwd(folder).input(brief).changes(false);
        let (program, args) = (recorder.into(), judge_args().map(OsString::from));
        let mut plan =
            Planner::new(&caller, Target::Command(&program, &self.gateway.registry), &args, &options).plan()?;
        // In the task, it would count as work that came after its own acceptance.
        (plan.element, plan.task) = (JUDGE.into(), None);
        live::detach(&store, recorder, &plan, &caller)
    }

    /// What a job has found, once it has completed. `None` for any other call.
    pub(crate) fn outcome_of(call: &Recording) -> Option<JobOutcome> {
        let header = &call.log.header;
        let is_judge = header.element == JUDGE && header.argv_text().get(1..).is_some_and(|args| args == judge_args());
        let read = || serde_json::from_reader(BufReader::new(call.stream(Stream::Stdout))).ok();
        (is_judge && call.log.state == State::Completed).then(read)?
    }
}

fn judge_args() -> [String; 2] {
    ["mcp".into(), format!("--{JUDGE_FLAG}")]
}

/// The other end of a job.
pub(crate) fn judge(brief: impl Read, cancel: &Cancel) -> Result<JobOutcome> {
    let Brief { job, log_dir, registry, trusted } =
        serde_json::from_reader(brief).map_err(|error| Error::usage(format!("cannot read what to judge: {error}")))?;
    let gateway = Gateway::new().log_dir(PathBuf::from(log_dir)).registry(registry.unpack()?).share_streams(false);
    let gateway = Gateway { own_logs_only: true, ..gateway };
    let checks = CheckOptions { cancel: cancel.clone(), registered_only: true, trusted, ..CheckOptions::default() };
    let judged = match job {
        Job::Accept(Judging { task, report, seal, dry_run }) => {
            let request =
                report.into_iter().fold(AcceptRequest::new(task).dry_run(dry_run), AcceptRequest::report_text);
            let mut request = seal.into_iter().fold(request, AcceptRequest::seal);
            request.checks = checks;
            gateway.accept(&request)
        }
        Job::Judge { since, terms } => {
            let mut request = since.into_iter().fold(JudgeRequest::new().terms(terms), JudgeRequest::since);
            request.checks = checks;
            gateway.judge(&request)
        }
        Job::Do(request) => {
            return gateway.do_task(&DoRequest { checks, ..*request }).map(|it| JobOutcome::Done(it.into()));
        }
    };
    judged.map(|acceptance| JobOutcome::Judged(acceptance.into()))
}
