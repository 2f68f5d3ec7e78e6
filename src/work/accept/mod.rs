//! `accept`: holding a task's work against its order.

mod landing;
pub(crate) mod record;
pub(crate) mod request;
mod sealing;

use std::io;
use std::path::Path;

use self::request::AcceptRequest;
use self::sealing::{Attached, REPORT_SECTION};
use crate::base::text::printable;
use crate::exec::LINEAGE;
use crate::model::{Context, Error, Result};
use crate::store::judgements::APPLY;
use crate::store::records::Record;
use crate::store::{Among, Query, Store};
use crate::work::Desk;
use crate::work::accept::record::{Case, Judged, Report};
use crate::work::acceptance::Acceptance;
use crate::work::order::opened::Ordered;
use crate::work::order::{ORDER, Order, SealedRecord, TREE_SECTION};
use crate::workspace::trees::{Tree, Work};
use crate::workspace::{RecordedChanges, TreePath, TreeState, list, worktree};

impl Desk {
    pub(crate) fn accept(&self, request: &AcceptRequest) -> Result<Acceptance> {
        let (store, task) = (self.store.clone(), request.task.as_str());
        request.validate()?;
        let record = order_record(&store, task)?;
        let _lock = if request.dry_run { None } else { Some(store.lock_task(task)?) };
        let sealed = SealedRecord::of(&record);
        let order = match trusted_order(&store, request, &sealed) {
            Ok(order) => order,
            Err(fault) => {
                return Attached::default().write(&store, record::without_order(task, fault, request.dry_run));
            }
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
        let cleared = if request.dry_run { Vec::new() } else { worktree::clear_dead(&self.caller.variables) };
        let mut acceptance = match ordered.landed()? {
            Some(landed) => {
                let attached = Attached::of(judged_report(&store, request, &landed)?);
                match request.dry_run {
                    true => Acceptance { accepted: false, dry_run: true, ..landed },
                    false => ordered.land_again(landed, request, &attached)?,
                }
            }
            None => {
                let mut attached = Attached::of(request.read_report()?);
                let (acceptance, work, end) = self.judge(&ordered, request, &record, &mut attached)?;
                match request.lands() && acceptance.accepted {
                    true => ordered.land(acceptance, (&work, &end), request, &attached)?,
                    false => attached.write(&store, acceptance)?,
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
        attached: &mut Attached,
    ) -> Result<(Acceptance, Work, Tree)> {
        let (Ordered { store, order, .. }, caller) = (ordered, self.caller.clone());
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
            report: attached.report.as_ref(),
            inside: &lineage.split(' ').map(String::from).collect::<Vec<_>>(),
        };
        let Judged { mut acceptance, by_products } = record::judge(store, &case)?;
        let work = whole.only(|path| !by_products.contains(path));
        acceptance.warnings.extend(ordered.changes_outside(&trees)?);
        if !request.dry_run {
            trees.keep(&work.start).and(trees.keep(&end))?;
            acceptance.kept_tree = Some(trees.keep(&work.end)?.0);
            acceptance.note_blobs(&work.end.files);
            let comparison = workspace.compare_with_kept(&trees, (&at_order, &work.start), now)?;
            let (root, before, after, files) =
                (order.root.clone(), at_order.name(), now.name(), comparison.files.clone());
            attached.add_changes(
                store,
                RecordedChanges { root, before, after, overlaps: Vec::new(), files, kept: None },
                &comparison,
            )?;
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
