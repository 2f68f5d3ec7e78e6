//! How far a task's record can be trusted today, which an export says before anything else.

use std::collections::{HashMap, HashSet};
use std::io;

use super::evidence;
use crate::base::text::count;
use crate::call::Recording;
use crate::model::Verdict;
use crate::store::Store;
use crate::store::ledger::history::Damage;
use crate::task::reports::last_of_each;
use crate::task::standing::Standing;
use crate::task::{Atom, Task};

/// A task, with each of its logs held against its seal and the ledger.
pub(crate) struct Review<'a> {
    pub(crate) store: &'a Store,
    pub(crate) task: &'a Task,
    /// Why a call's log cannot be vouched for, by its id.
    faults: HashMap<&'a str, String>,
    /// Those of them that never had a seal. The others were altered or removed.
    unsealed: HashSet<&'a str>,
    /// How many of the calls that the acceptance or a chain names are no longer in the task.
    missing: usize,
    /// How many of its logs cannot be read. Any of them may have come after the acceptance.
    unreadable: usize,
}

impl<'a> Review<'a> {
    pub(crate) fn new(store: &'a Store, task: &'a Task) -> io::Result<Self> {
        let missing = evidence::missing(task).len();
        // A log that cannot be read is no atom, but the spend counts it.
        let unreadable = task.spend.calls.saturating_sub(task.atoms.len());
        let mut review = Self { store, task, faults: HashMap::new(), unsealed: HashSet::new(), missing, unreadable };
        for atom in &task.atoms {
            let id = atom.result.id.as_str();
            let altered = task.standing.damage.iter().find_map(|damage| match damage {
                Damage::Altered { id: altered, how } if altered == id => Some(how.clone()),
                _ => None,
            });
            let fault = match review.open(atom)? {
                None => Some("removed while the task was being read".into()),
                Some(call) if altered.is_none() && call.log.seal.is_none() => {
                    review.unsealed.insert(id);
                    call.log.damage().map_err(io::Error::other)?
                }
                Some(_) => altered,
            };
            review.faults.extend(fault.map(|fault| (id, fault)));
        }
        Ok(review)
    }

    /// `None` if the log has gone since the task was read.
    pub(crate) fn open(&self, atom: &Atom) -> io::Result<Option<Recording>> {
        evidence::open(self.store, atom).map_err(io::Error::other)
    }

    pub(crate) fn fault(&self, atom: &Atom) -> Option<&str> {
        self.faults.get(atom.result.id.as_str()).map(String::as_str)
    }

    pub(crate) fn is_altered(&self, atom: &Atom) -> bool {
        self.fault(atom).is_some() && !self.unsealed.contains(atom.result.id.as_str())
    }

    /// Whether the call and its step are known to have gone well.
    pub(crate) fn is_ok(&self, atom: &Atom) -> bool {
        atom.status().tone() == Verdict::Ok && self.fault(atom).is_none()
    }

    /// As the call's own label, which a log that cannot be vouched for must not get bare.
    pub(crate) fn label(&self, atom: &Atom) -> String {
        let result = &atom.result;
        let label = if result.exit_code.is_some() { atom.status().label() } else { result.state.to_string() };
        match self.fault(atom).and_then(|fault| fault.split([':', ' ']).next()) {
            Some(kind) => format!("{label} (log {kind})"),
            None => label,
        }
    }

    pub(crate) fn remarks(&self, atom: &Atom) -> Vec<String> {
        self.fault(atom).map(String::from).into_iter().chain(atom.status().remarks()).collect()
    }

    /// What a reader must know before believing the rest. These sentences hold no text from a user or a child.
    pub(crate) fn cautions(&self) -> Vec<String> {
        let played = self.task.atoms.iter().filter(|atom| atom.result.playback.is_some()).count();
        let unverified =
            last_of_each(&self.task.standing.reports).iter().filter(|report| report.outcome.is_unverified()).count();
        let counted = [
            (self.faults.len() - self.unsealed.len(), "log", "failed verification: altered or removed."),
            (self.missing, "call", "that the acceptance or a chain rests on can no longer be found in the task."),
            (self.unreadable, "log", "could not be read."),
            (self.unsealed.len(), "log", "had no seal: still running, lost, or written by the Python tool."),
            (unverified, "report", "that an operator handed in did not hold against the record."),
            (played, "call", "ran no CLI: a recording or a stub answered."),
        ];
        let mut cautions = Vec::new();
        if self.task.standing.order_fault.is_some() {
            cautions.push("The order or an acceptance cannot be trusted.".into());
        }
        if self.task.standing.outcome == Standing::Stale {
            cautions.push("The acceptance does not cover the work as it is now.".into());
        }
        let counted = counted.into_iter().filter(|(number, ..)| *number > 0);
        cautions.extend(counted.map(|(number, noun, rest)| format!("{} {rest}", count(number, noun))));
        cautions
    }
}
