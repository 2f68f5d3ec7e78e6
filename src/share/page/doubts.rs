//! Why the outcome at the top of the page may mean less than it seems to.

use serde::Serialize;

use super::heading::Heading;
use crate::base::text::count;
use crate::share::evidence::missing;
use crate::share::mask::Redactor;
use crate::share::review::Review;

/// How many calls are named for each kind of doubt.
const NAMED: usize = 5;

#[derive(Serialize)]
pub(crate) struct Doubts {
    /// Which logs and records were altered or cannot be used.
    alarms: Vec<String>,
    /// What is no fault, but is no proof of work either.
    caveats: Vec<String>,
}

impl Doubts {
    pub(crate) fn new(review: &Review<'_>, calls: &[Heading], redactor: &mut Redactor) -> Self {
        let task = review.task;
        let mut alarms: Vec<String> = task.warnings.iter().map(|warning| redactor.text(warning)).collect();
        let altered: Vec<&Heading> = calls.iter().filter(|call| call.is_altered).collect();
        for call in altered.iter().take(NAMED) {
            alarms.push(format!("The log of call {} is {}", call.number, call.damage.as_deref().unwrap_or_default()));
        }
        if altered.len() > NAMED {
            alarms.push(format!("The list of calls marks {} more as altered", altered.len() - NAMED));
        }
        let numbers = |is_so: fn(&Heading) -> bool| -> Vec<String> {
            calls.iter().filter(|call| is_so(call)).map(|call| format!("call {}", call.number)).collect()
        };
        let kinds = [
            ("A recording or a stub answered, and no agent ran", numbers(|call| call.is_played_back)),
            ("No seal vouches for the log", numbers(|call| call.damage.is_some() && !call.is_altered)),
            ("The log of a call that was judged is missing", missing(task)),
        ];
        let found = kinds.iter().filter(|(_, calls)| !calls.is_empty());
        let caveats = found.map(|(doubt, calls)| redactor.text(&format!("{doubt}: {}", listed(calls))));
        Self { alarms, caveats: caveats.collect() }
    }
}

/// The first few, and how many others there are.
pub(crate) fn listed(names: &[String]) -> String {
    match names.split_at_checked(NAMED) {
        Some((named, rest @ [_, ..])) => format!("{} and {}", named.join(", "), count(rest.len(), "other")),
        _ => names.join(", "),
    }
}
