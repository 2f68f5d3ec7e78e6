//! `accept`: holding a task's work against its order.

mod judging;
mod landing;
pub(crate) mod record;
pub(crate) mod request;
pub(crate) mod sealing;

use std::io;

use self::request::AcceptRequest;
use self::sealing::{Attached, REPORT_SECTION};
use crate::base::text::printable;
use crate::model::{Context, Error, Result};
use crate::store::Store;
use crate::store::records::Record;
use crate::work::Desk;
use crate::work::accept::record::Report;
use crate::work::acceptance::Acceptance;
use crate::work::order::opened::Ordered;
use crate::work::order::{ORDER, Order};
use crate::workspace::worktree;

impl Desk {
    pub(crate) fn accept(&self, request: &AcceptRequest) -> Result<Acceptance> {
        let (store, task) = (self.store.clone(), request.task.as_str());
        request.validate()?;
        let record = order_record(&store, task)?;
        let _lock = if request.dry_run { None } else { Some(store.lock_task(task)?) };
        let order = match trusted_order(&store, request) {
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
                let (acceptance, work, end) = ordered.judge(request, &record, &mut attached)?;
                match request.lands() && acceptance.accepted {
                    true => ordered.land(acceptance, (&work, &end), request, &attached)?,
                    false => attached.write(&store, acceptance)?,
                }
            }
        };
        acceptance.warnings.extend(cleared);
        Ok(acceptance)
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
fn trusted_order(store: &Store, request: &AcceptRequest) -> Result<Order, String> {
    let order = store.order_of(&request.task).map_err(|error| error.to_string())?.ok_or("it is gone")?;
    match request.seal.as_ref().and_then(|kept| record::seal_fault(&order, kept)) {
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
