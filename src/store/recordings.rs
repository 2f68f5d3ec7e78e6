//! The recordings of a task that can stand in for the prompted calls of a chain.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::{Query, index, ledger};
use crate::base::temporary::Temporary;
use crate::call::open_log;
use crate::log::{ChainMark, Log, file_name_of};
use crate::model::{Context, Result, State};

/// Which call of a chain a recording answers.
#[derive(PartialEq, Eq, Hash)]
struct Place {
    step: String,
    item: Option<usize>,
    attempt: u32,
    check: bool,
    fallback: Option<usize>,
}

impl Place {
    fn of(mark: &ChainMark) -> Self {
        let ChainMark { item, check, fallback, .. } = *mark;
        Self { step: mark.step.clone(), item, attempt: mark.attempt.unwrap_or(1), check, fallback }
    }
}

struct Candidate {
    path: PathBuf,
    element: String,
    cancelled: bool,
}

pub(crate) struct Recordings {
    task: String,
    /// The best first: those that finished, and of those the newest.
    candidates: HashMap<Place, Vec<Candidate>>,
    /// The seal that the folder's ledger has for each id.
    entered: BTreeMap<String, String>,
    /// Keeps the logs of a bundle for as long as they may be played.
    pub(crate) unpacked: Option<Temporary>,
}

/// A recording that may be played.
pub(crate) struct Found {
    pub(crate) path: PathBuf,
    /// Says which better ones were damaged.
    pub(crate) warnings: Vec<String>,
}

impl Recordings {
    /// Lists the real, prompted calls that chains made for a task, in any folder of logs. `None` if the folder
    /// has no call of the task.
    pub(crate) fn load(folder: &Path, task: &str) -> Result<Option<Self>> {
        let rows = index::select(folder, &Query { task: Some(task), ..Query::default() })?.rows;
        if rows.is_empty() {
            return Ok(None);
        }
        let mut candidates: HashMap<Place, Vec<Candidate>> = HashMap::new();
        for row in &rows {
            let Ok(Log { header, state, path, .. }) = open_log(&folder.join(file_name_of(&row.id))) else { continue };
            let has_no_ending = matches!(state, State::Running | State::Lost | State::Denied | State::Unknown);
            if has_no_ending || header.prompt.is_none() || header.playback.is_some() {
                continue;
            }
            let Some(mark) = &header.chain else { continue };
            let candidate = Candidate { path, element: header.element, cancelled: state == State::Cancelled };
            candidates.entry(Place::of(mark)).or_default().push(candidate);
        }
        candidates.values_mut().for_each(|list| list.sort_by_key(|candidate| candidate.cancelled));

        let ids: HashSet<&str> = rows.iter().map(|row| row.id.as_str()).collect();
        let entered = ledger::first_seals(folder, |id| ids.contains(id)).at("read", &folder.join(ledger::FILE))?;
        Ok(Some(Self { task: task.into(), candidates, entered, unpacked: None }))
    }

    /// The recording for a call of this CLI, or why there is none.
    pub(crate) fn find(&self, mark: &ChainMark, element: &str) -> Result<Found, String> {
        let mut faults = Vec::new();
        for candidate in self.candidates.get(&Place::of(mark)).into_iter().flatten() {
            match self.fault_of(candidate, element) {
                None => return Ok(Found { path: candidate.path.clone(), warnings: faults }),
                Some(fault) => faults.push(format!("{} was passed over: {fault}", Log::id_at(&candidate.path))),
            }
        }
        let faults: String = faults.iter().take(3).map(|fault| format!("; {fault}")).collect();
        let advice = if mark.check { "" } else { "; a stub can answer it instead" };
        Err(format!("the task `{}` has no recording of {}{faults}{advice}", self.task, describe(mark)))
    }

    fn fault_of(&self, candidate: &Candidate, element: &str) -> Option<String> {
        if candidate.element != element {
            return Some(format!("it is a call of `{}`, and not of `{element}`", candidate.element));
        }
        let damage = |log: Log| match self.entered.get(&log.id()) {
            Some(seal) if log.seal.as_ref() != Some(seal) => Ok(Some("altered: the ledger has another seal".into())),
            _ => log.damage(),
        };
        Log::open(&candidate.path).and_then(damage).unwrap_or_else(|error| Some(error.to_string()))
    }
}

fn describe(mark: &ChainMark) -> String {
    let mut parts = vec![format!("{}the step `{}`", if mark.check { "the check of " } else { "" }, mark.step)];
    parts.extend(mark.item.map(|item| format!("item {item}")));
    parts.extend(mark.attempt.filter(|attempt| *attempt > 1).map(|attempt| format!("try {attempt}")));
    parts.extend(mark.fallback.map(|fallback| format!("fallback {fallback}")));
    parts.join(", ")
}
