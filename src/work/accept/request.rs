//! `accept`: holding a task's work against its order.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::files;
use crate::base::text::printable;
use crate::base::units::show_size;
use crate::exec::{Cancel, LINEAGE};
use crate::gateway::Gateway;
use crate::model::{Context, Error, Result};
use crate::plan::Options;
use crate::spec::source::read_file;
use crate::store::judgements::APPLY;
use crate::store::records::{Draft, Record};
use crate::store::{Among, Query, Store};
use crate::verify::report::MAX_REPORT;
use crate::work::accept::record;
use crate::work::accept::record::{Case, Judged, Report};
use crate::work::acceptance::{ACCEPTANCE, Acceptance};
use crate::work::order::opened::Ordered;
use crate::work::order::{ORDER, Order, SealedRecord, TREE_SECTION};
use crate::workspace::trees::{Tree, Work};
use crate::workspace::{TreePath, TreeState, list, worktree};

/// The section of an acceptance's record that holds the report which was judged.
const REPORT_SECTION: &str = "report";

/// How to judge a task, for [`Gateway::accept`].
///
/// ```
/// let request = cli_gateway::AcceptRequest::new("fix-login").report_file("report.md").seal("9c1f03aa5e7b2d10");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct AcceptRequest {
    task: String,
    report: Option<ReportSource>,
    seal: Option<String>,
    pub(crate) apply: bool,
    pub(crate) onto: Option<String>,
    pub(crate) branch: Option<String>,
    dry_run: bool,
    pub(crate) registered_checks_only: bool,
    /// What each check's call gets.
    pub(crate) options: Options,
}

#[derive(Clone, Debug)]
enum ReportSource {
    File(PathBuf),
    Text(String),
}

impl AcceptRequest {
    /// Judges the task by its order, runs its checks, and records the outcome.
    pub fn new(task: impl Into<String>) -> Self {
        let task = task.into();
        let options = Options::new().task(&task);
        Self {
            task,
            report: None,
            seal: None,
            apply: false,
            onto: None,
            branch: None,
            dry_run: false,
            registered_checks_only: false,
            options,
        }
    }

    /// The operator's report must verify, and cite every failed call. The file may be in the tree.
    pub fn report_file(self, file: impl Into<PathBuf>) -> Self {
        Self { report: Some(ReportSource::File(file.into())), ..self }
    }

    /// As [`Self::report_file`], for a report that is in no file.
    pub fn report_text(self, text: impl Into<String>) -> Self {
        Self { report: Some(ReportSource::Text(text.into())), ..self }
    }

    /// The order's seal must start with these hex digits, of which there must be at least 8.
    pub fn seal(self, digits: impl Into<String>) -> Self {
        Self { seal: Some(digits.into()), ..self }
    }

    /// With `true`, accepted work is brought from the task's worktree into the tree that the order was made in, and
    /// the worktree is removed.
    pub fn apply(self, apply: bool) -> Self {
        Self { apply, ..self }
    }

    /// Lets [`Self::apply`] go ahead if the tree is on this branch, although the order was made on another.
    pub fn onto(self, branch: impl Into<String>) -> Self {
        Self { onto: Some(branch.into()), ..self }
    }

    /// Accepted work becomes a commit on a new branch of this name. The user's tree and index are left alone.
    pub fn branch(self, name: impl Into<String>) -> Self {
        Self { branch: Some(name.into()), ..self }
    }

    /// With `true`, no check is run and no record is written. The work can then be rejected, but never accepted.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// With `true`, a check fails unrun unless it is a registered CLI that is no agent, within that CLI's policy.
    pub fn registered_checks_only(self, only: bool) -> Self {
        Self { registered_checks_only: only, ..self }
    }

    /// Ends each check after this long.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { options: self.options.timeout(limit), ..self }
    }

    /// Lets another thread stop the checks, which rejects the work.
    pub fn cancel(self, handle: &Cancel) -> Self {
        Self { options: self.options.cancel(handle), ..self }
    }

    fn validate(&self) -> Result<()> {
        let faults = [
            (self.dry_run && self.lands(), "dry_run", "a dry run accepts nothing, so it cannot land the work"),
            (self.apply && self.branch.is_some(), "branch", "land the work in one way at a time"),
            (self.onto.is_some() && !self.apply, "onto", "only work that is applied goes onto a branch that exists"),
        ];
        let fault = faults.into_iter().find(|(holds, ..)| *holds);
        fault.map_or(Ok(()), |(_, argument, fault)| Err(Error::usage(fault).with_argument(argument)))
    }

    fn lands(&self) -> bool {
        self.apply || self.branch.is_some()
    }

    fn read_report(&self) -> Result<Option<Report>> {
        Ok(match &self.report {
            None => None,
            Some(ReportSource::Text(text)) if text.len() as u64 > MAX_REPORT => {
                return Err(Error::usage(format!("the report is larger than the limit of {}", show_size(MAX_REPORT))));
            }
            Some(ReportSource::Text(text)) => Some(Report { text: text.clone(), file: None }),
            Some(ReportSource::File(file)) => {
                let text = read_file(file, MAX_REPORT).map_err(|error| error.into_usage().with_argument("report"))?;
                Some(Report { text, file: files::real_path(file).ok() })
            }
        })
    }
}

impl Gateway {
    /// Holds a task's work against its order, and seals the outcome as a record. Work that has left its worktree is not
    /// judged again: its acceptance is given as it was sealed.
    ///
    /// # Errors
    /// [`Error::Usage`] if the task has no order, its tree is gone, or the report cannot be read. A rejection is no error.
    pub fn accept(&self, request: &AcceptRequest) -> Result<Acceptance> {
        let (store, task) = (self.store()?, request.task.as_str());
        request.validate()?;
        let record = order_record(&store, task)?;
        let _lock = if request.dry_run { None } else { Some(store.lock_task(task)?) };
        let sealed = SealedRecord::of(&record);
        let order = match trusted_order(&store, request, &sealed) {
            Ok(order) => order,
            Err(fault) => return write(&store, record::without_order(task, fault, request.dry_run), None),
        };
        if request.apply && order.origin.is_none() {
            return Err(Error::usage(
                "the order has no worktree, so its work is in place and there is nothing to apply",
            ));
        }
        if store.is_dropped(task)? {
            return Err(Error::usage(printable(&format!(
                "the order of `{task}` was dropped; make one with another task id"
            ))));
        }
        let ordered = Ordered::open(self, &store, &record)?;
        request.branch.iter().try_for_each(|name| ordered.origin()?.check_branch_name(name))?;
        let cleared = if request.dry_run { Vec::new() } else { worktree::clear_dead(&self.environment().variables) };
        let mut acceptance = match ordered.landed()? {
            Some(landed) => {
                let report = judged_report(&store, request, &landed)?;
                match request.dry_run {
                    true => Acceptance { accepted: false, dry_run: true, ..landed },
                    false => ordered.land_again(landed, request, report.as_ref())?,
                }
            }
            None => {
                let report = request.read_report()?;
                let (acceptance, work, end) = self.judge(&ordered, request, &record, report.as_ref())?;
                match request.lands() && acceptance.accepted {
                    true => ordered.land(acceptance, (&work, &end), request, report.as_ref())?,
                    false => write(&store, acceptance, report.as_ref())?,
                }
            }
        };
        acceptance.warnings.extend(cleared);
        Ok(acceptance)
    }

    /// Also gives the work, and the whole tree that was judged.
    fn judge(
        &self,
        ordered: &Ordered<'_>,
        request: &AcceptRequest,
        record: &Record,
        report: Option<&Report>,
    ) -> Result<(Acceptance, Work, Tree)> {
        let (Ordered { store, order, .. }, caller) = (ordered, self.environment());
        if !Path::new(&order.root).is_dir() {
            return Err(Error::usage(printable(&format!("the order's tree, {}, is gone", order.root))));
        }
        let section = record.log.section(TREE_SECTION).ok_or_else(|| io::Error::other("it lists no files"));
        let at_order = section.and_then(TreeState::read).at("read", &record.log.path)?;
        let mut workspace = ordered.workspace_at(&order.root)?;
        let mut read_tree = || workspace.read_every_file(&known_paths(store, order, &at_order)?);
        let run_checks =
            || if request.dry_run { Ok(Vec::new()) } else { ordered.run_checks(order.root.as_ref(), request) };

        let before_checks = read_tree()?;
        let mut checks = run_checks()?;
        let mut after_checks = if checks.is_empty() { None } else { Some(read_tree()?) };
        // A check that rewrote a file, as a formatter does, has outdated what it and the checks before it found.
        if after_checks.as_ref().is_some_and(|after| rewrote_a_file(&before_checks, after)) {
            checks.extend(run_checks()?);
            after_checks = Some(read_tree()?);
        }
        let now = after_checks.as_ref().unwrap_or(&before_checks);
        let trees = workspace.trees(&order.task)?;
        let end = trees.read(order.root.as_ref(), now.paths())?;
        // What is kept must be what is judged.
        if let Some(paths) = list(&workspace.read_every_file(&known_paths(store, order, &at_order)?)?.differences(now))
        {
            return Err(Error::invalid(format!("{paths} changed while the work was being read; try again")));
        }
        let start = ordered.start_tree(&trees, (&at_order, now), &end)?;
        let lineage = caller.variable(LINEAGE).map(|ids| ids.to_string_lossy()).unwrap_or_default();
        let whole = Work { start, end: end.clone() };
        let case = Case {
            order,
            record: &SealedRecord::of(record),
            seal_was_given: request.seal.is_some(),
            at_order: &at_order,
            before_checks: &before_checks,
            now,
            bytes: &whole,
            checks: (!request.dry_run).then_some(&checks),
            report,
            inside: &lineage.split(' ').map(String::from).collect::<Vec<_>>(),
        };
        let Judged { mut acceptance, by_products } = record::judge(store, &case)?;
        let work = whole.only(|path| !by_products.contains(path));
        acceptance.warnings.extend(ordered.changes_outside(&trees)?);
        if !request.dry_run {
            trees.keep(&work.start).and(trees.keep(&end))?;
            acceptance.kept_tree = Some(trees.keep(&work.end)?.0);
        }
        Ok((acceptance, work, end))
    }
}

pub(crate) fn order_record(store: &Store, task: &str) -> Result<Record> {
    store.records(task, Some(ORDER))?.pop().ok_or_else(|| {
        let (task, dir) = (printable(task), store.dir.display());
        Error::usage(format!("the task `{task}` has no order in {dir}; make one before the work starts"))
            .with_argument("task")
    })
}

/// The order, or why none of it can be believed. Its checks must then not be run.
fn trusted_order(store: &Store, request: &AcceptRequest, sealed: &SealedRecord) -> Result<Order, String> {
    let order = store.order_of(&request.task).map_err(|error| error.to_string())?.ok_or("it is gone")?;
    match request.seal.as_ref().and_then(|kept| record::seal_fault(sealed, kept)) {
        Some(fault) => Err(fault),
        None => Ok(order),
    }
}

/// The report that landed work was judged with. That work is not judged again, so its acceptance must not seem to
/// vouch for another.
fn judged_report(store: &Store, request: &AcceptRequest, landed: &Acceptance) -> Result<Option<Report>> {
    let Some(record) = &landed.record else { return Ok(None) };
    let log = store.open(&record.id)?.log;
    let judged = log.section(REPORT_SECTION).map(io::read_to_string).transpose().at("read", &log.path)?;
    match request.read_report() {
        // The report may have gone with the worktree.
        Err(error) if judged.is_none() => Err(error),
        Ok(Some(given)) if Some(&given.text) != judged.as_ref() => Err(Error::usage(
            "the work was applied without this report, and is not judged again; use `verify --report`",
        )),
        _ => Ok(judged.map(|text| Report { text, file: None })),
    }
}

/// A file that is merely new is taken for a check's output.
fn rewrote_a_file(before: &TreeState, after: &TreeState) -> bool {
    before.iter().any(|(path, content)| after.get(path) != Some(content))
}

/// The files that the order or a call has seen, which a later ignore rule must not hide.
fn known_paths(store: &Store, order: &Order, at_order: &TreeState) -> Result<Vec<TreePath>> {
    let mut paths: Vec<TreePath> = at_order.iter().map(|(path, _)| path.clone()).collect();
    let rows = store.select(&Query { among: Among::All, task: Some(&order.task), ..Query::default() })?;
    for row in rows.iter().filter(|row| row.record.as_deref().is_none_or(|kind| kind == APPLY)) {
        // A log that cannot be read is found when the calls are judged.
        let changes = store.open_listed(&row.id).and_then(|call| call.recorded_changes().ok()?);
        if let Some(changes) = changes.filter(|changes| changes.root == order.root) {
            paths.extend(changes.files.into_iter().map(|file| file.path));
        }
    }
    Ok(paths)
}

pub(crate) fn write(store: &Store, acceptance: Acceptance, report: Option<&Report>) -> Result<Acceptance> {
    match acceptance.dry_run {
        true => Ok(acceptance),
        false => seal(&store.draft_record(ACCEPTANCE, &acceptance.task), acceptance, report),
    }
}

pub(crate) fn seal(draft: &Draft<'_>, acceptance: Acceptance, report: Option<&Report>) -> Result<Acceptance> {
    let acceptance = Acceptance { record: None, ..acceptance };
    let record = draft.write(&acceptance, |writer| match report {
        Some(report) => writer.add_section(REPORT_SECTION, |out| out.write_all(report.text.as_bytes())),
        None => Ok(()),
    })?;
    Ok(Acceptance { record: Some(SealedRecord::of(&record)), ..acceptance })
}
