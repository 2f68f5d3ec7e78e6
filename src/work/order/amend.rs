//! `order --amend`: new terms over the same start.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Order;
use super::make::{OrderRequest, refuse_hidden_in};
use super::opened::Ordered;
use crate::base::text::printable;
use crate::model::{Error, Result};
use crate::store::ledger::history::History;
use crate::store::records::{Record, SealedRecord};
use crate::work::Desk;
use crate::work::accept::order_record;
use crate::work::checks::Baseline;
use crate::work::terms::{SealedTerms, Sealer, Terms};
use crate::workspace::TreePath;

pub(crate) const AMENDMENT: &str = "amendment";

/// A change to an order's terms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Amendment {
    /// What was changed, as options of the command.
    pub changes: String,
    /// The record that holds it. Its seal is the one to keep from then on.
    pub record: SealedRecord,
}

#[derive(Serialize, Deserialize)]
struct Body {
    /// The seal of the order or the amendment before it, so that its own seal covers those.
    follows: String,
    changes: String,
    terms: SealedTerms,
    baseline: Option<Baseline>,
}

impl Order {
    pub(super) fn amended(mut self, records: &[Record], history: &History) -> Result<Self> {
        let mut records: Vec<&Record> = records.iter().collect();
        records.sort_by_key(|record| history.entry(&record.log.id()).sealed);
        for record in records {
            let Body { follows, changes, terms, baseline } = history.verified_body(record)?;
            if self.last_record().is_none_or(|last| last.seal != follows) {
                return Err(Error::invalid(format!(
                    "{} amends another order, or one before it is missing",
                    record.log.id()
                )));
            }
            (self.terms, self.baseline) = (terms, baseline);
            self.amendments.push(Amendment { changes, record: SealedRecord::of(record) });
        }
        Ok(self)
    }

    /// The record of its last amendment, or else its own. That is the seal which `accept` is to be given.
    pub fn last_record(&self) -> Option<&SealedRecord> {
        self.amendments.last().map(|amendment| &amendment.record).or(self.record.as_ref())
    }
}

impl Desk {
    pub(crate) fn amend_order(&self, request: &OrderRequest) -> Result<Order> {
        let (task, given, options) = (request.task.as_str(), &request.terms, &request.checks);
        if *given == Terms::default() {
            return Err(Error::usage("there is nothing to amend; give the terms that are to change"));
        }
        let record = order_record(&self.store, task)?;
        let _lock = self.store.lock_task(task)?;
        // Or an agent could loosen the terms of its own work.
        self.store.refuse_while_running(task)?;
        let ordered = Ordered::open(self, &self.store, &record)?;
        let order = &ordered.order;
        if self.store.is_dropped(task)? || ordered.landed()?.is_some() {
            return Err(Error::usage(printable(&format!(
                "the order of `{task}` is closed; make one with another task id"
            ))));
        }
        let origin = ordered.origin()?;
        refuse_hidden_in(self, given, &[origin.root(), order.root.as_ref()])?;
        let (trees, root, folder) = (origin.trees(task)?, Path::new(&order.root), Path::new(&order.folder));
        let terms = Sealer { desk: self, trees: &trees, root, folder, options }.amend(order.terms.clone(), given)?;
        if terms == order.terms {
            return Ok(order.clone());
        }
        let runs =
            |it: &SealedTerms| (it.checks.clone(), it.results.clone(), it.hidden.clone(), it.hidden_checks.clone());
        let mut baseline = order.baseline.clone();
        if let Some(start) = ordered.start.as_ref().map(|start| trees.load(&start.tree)).transpose()? {
            let ignored = ordered.ignored(&trees, &start)?;
            terms.check_globs(root, &start.files.paths().chain(ignored.paths()).collect::<Vec<&TreePath>>())?;
            if runs(&terms) != runs(&order.terms) && !terms.checks.is_empty() {
                baseline = Some(ordered.bench(&terms, &trees, &ignored, options)?.seal_baseline(&start)?);
            }
        }
        let follows = order.last_record().map(|last| last.seal.clone()).unwrap_or_default();
        // The folder's name would lead an agent to the hidden tests.
        let shown = Terms { hidden: given.hidden.as_ref().map(|_| "DIR".into()), ..given.clone() };
        self.store.write_record(
            AMENDMENT,
            task,
            &Body { follows, changes: shown.command_line(&[]), terms, baseline },
        )?;
        self.store.order_of(task)?.ok_or_else(|| Error::invalid("the order is gone"))
    }
}
