//! Whether the work tree changed again after a call, so that what the call showed may no longer hold.

use std::collections::HashMap;

use crate::base::text::excerpt;
use crate::call::Recording;
use crate::model::Result;
use crate::store::{Query, Store};
use crate::verify::Check;
use crate::workspace::Workspace;

const CLAIM: &str = "the tree changed again after this call";

/// What is kept of a call that recorded its changes.
pub(crate) struct Sighting {
    id: String,
    root: String,
    before: String,
    after: String,
    /// The first of its changed files, in words. Empty if it changed none.
    files: String,
    started: i64,
    ended: i64,
}

impl Sighting {
    /// A list of changes that cannot be read is damage, which the check of the seal reports.
    pub(crate) fn of(call: &Recording) -> Option<Self> {
        let changes = call.recorded_changes().ok()??;
        let files: Vec<String> = changes.files.iter().take(100).map(|file| file.path.to_string()).collect();
        Some(Self {
            id: call.log.id(),
            root: changes.root,
            before: changes.before,
            after: changes.after,
            files: excerpt(&files.join(", "), 200),
            started: call.log.header.started.micros(),
            ended: call.ended_micros(),
        })
    }

    /// How the record of another call shows that the tree did not stay as this one left it.
    fn changed_by(&self, other: &Self) -> Option<String> {
        if other.root != self.root || other.ended <= self.ended {
            return None;
        }
        if other.started >= self.ended && other.before != self.after {
            return Some(format!("it was already different when {} started", other.id));
        }
        // A call that ran beside this one, or around it, also lists this one's edits, so only its end tells.
        (other.after != self.after).then(|| match other.files.as_str() {
            "" => format!("it was different when {} ended", other.id),
            files => format!("{} changed {files}", other.id),
        })
    }
}

/// A note for each cited call after which the tree changed, by the call's id.
pub(crate) fn notes(store: &Store, cited: &[Sighting]) -> Result<HashMap<String, Check>> {
    let mut notes = HashMap::new();
    let Some(since) = cited.iter().map(|call| call.started).min() else { return Ok(notes) };
    for row in store.select(&Query { since: Some(since), ..Query::default() })?.iter().rev() {
        // A log that cannot be read is no fault of this report.
        let Some(other) = store.open_listed(&row.id).and_then(|call| Sighting::of(&call)) else { continue };
        for call in cited {
            if !notes.contains_key(&call.id)
                && let Some(how) = call.changed_by(&other)
            {
                notes.insert(call.id.clone(), Check::open(CLAIM, how));
            }
        }
    }
    let mut states = HashMap::new();
    for call in cited {
        if notes.contains_key(&call.id) || store.stands_alone {
            continue;
        }
        let now = states.entry(&call.root).or_insert_with(|| Workspace::name_now(call.root.as_ref(), &store.dir));
        if now.as_ref().is_some_and(|now| *now != call.after) {
            notes.insert(
                call.id.clone(),
                Check::open(CLAIM, "it is different now, if only by a report that was saved in it"),
            );
        }
    }
    Ok(notes)
}
