//! The patches that chains have brought from their worktrees into the order's tree.
//!
//! Each stands among the calls, at the time when it was applied, and counts only if the calls that made it do.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::Path;

use super::Case;
use super::calls::{Call, Calls, Role, edits_under};
use crate::call::Recording;
use crate::model::{Context, Result};
use crate::store::Store;
use crate::store::applied::Applied;
use crate::store::judgements::APPLY;
use crate::work::acceptance::Author;
use crate::workspace::{RecordedChanges, TreePath};

pub(crate) struct Patch {
    record: Recording,
    /// Its line in the ledger.
    line: usize,
    pub(crate) applied: Applied,
}

impl Patch {
    /// Those that are intact and later than the order, oldest first.
    pub(crate) fn all(store: &Store, case: &Case<'_>, intact: &HashMap<String, usize>) -> Result<VecDeque<Self>> {
        let mut patches = VecDeque::new();
        for record in store.records(&case.order.task, Some(APPLY))? {
            let Some(&line) = intact.get(&record.log.id()) else { continue };
            let applied: Applied = record.body()?;
            if Path::new(&applied.root).starts_with(case.root()) {
                patches.push_back(Self { record: store.open(record.log.id())?, line, applied });
            }
        }
        Ok(patches)
    }

    pub(super) fn id(&self) -> String {
        self.record.log.id()
    }

    pub(crate) fn time(&self) -> i64 {
        self.record.log.header.started.micros()
    }

    /// `calls` are those that started before it.
    pub(crate) fn as_call(&self, store: &Store, case: &Case<'_>, calls: &Calls) -> Result<Call> {
        // A worktree has the same paths as the tree that it is a copy of.
        let edits_of = |call: &Recording| -> Result<_> {
            let changes = call.recorded_changes().at("read", call.path())?;
            let moved = changes.map(|changes| RecordedChanges { root: self.applied.root.clone(), ..changes });
            Ok(moved.and_then(|changes| edits_under(case.root(), &changes)).unwrap_or_default())
        };
        let (mut role, mut makers) = (Role::Worker, BTreeMap::<TreePath, Vec<Author>>::new());
        for id in &self.applied.calls {
            let Some(call) = calls.place_of(id).map(|place| &calls.all[place]) else {
                role = Role::Bystander(format!("applied the work of {id}, no call of this task since the order"));
                continue;
            };
            // A CLI that was fallen back from has changed nothing, so it does not matter whose it is.
            for path in edits_of(&store.open(id)?)?.into_keys() {
                if let Role::Bystander(why) = &call.role {
                    role = Role::Bystander(format!("applied the work of {id}, a call that {why}"));
                }
                makers.entry(path).or_default().push(call.as_author());
            }
        }
        let mut edits = edits_of(&self.record)?;
        // Another file that changed at that moment is not the patch's.
        edits.retain(|path, _| role != Role::Worker || makers.contains_key(path));
        Ok(Call {
            id: self.record.log.id(),
            element: self.record.log.header.element.clone(),
            role,
            ended: Some(self.line),
            // The calls that were running saw the same change, as an operator that runs the chain does.
            inside: (0..calls.all.len()).filter(|&place| calls.all[place].ended > Some(self.line)).collect(),
            failed: false,
            made_by_accept: false,
            was_killed: false,
            edits: Some(edits),
            overlaps: Vec::new(),
            makers,
        })
    }
}
