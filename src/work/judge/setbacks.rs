//! What is worse in one run than in another.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use super::{Ending, FaultKind, Outcome, Run, TestId};
use crate::model::{Error, Result};

/// If more flaky tests than this fail together, or a whole check does, something that they need is missing, such as a
/// database. The work has then not been tested.
const MOST_BY_CHANCE: usize = 3;

/// Patterns for tests, in which `*` matches any part of an id. One may leave out what comes before a `::`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Patterns(RegexSet, Vec<String>);

impl Patterns {
    pub(crate) fn new(patterns: &[String]) -> Result<Self> {
        let regex =
            |it: &String| format!("(?s)(^|::){}$", it.split('*').map(regex::escape).collect::<Vec<_>>().join(".*"));
        let set = RegexSet::new(patterns.iter().map(regex));
        set.map(|set| Self(set, patterns.to_vec()))
            .map_err(|error| Error::usage(format!("the known failures cannot be used: {error}")))
    }

    /// Whether one of them is this very id.
    pub(crate) fn names(&self, id: &str) -> bool {
        self.1.iter().any(|pattern| pattern == id)
    }

    pub(crate) fn matches(&self, id: &str) -> bool {
        self.0.is_match(id)
    }
}

/// What is not held against the work.
#[derive(Clone, Debug, Default)]
pub(crate) struct Excuses {
    pub(crate) known_failures: Patterns,
    /// They went both ways on the old code.
    pub(crate) flaky: BTreeSet<TestId>,
}

#[derive(Clone, Copy)]
pub(crate) struct Setback<'a> {
    pub(crate) kind: FaultKind,
    /// A test, or the check's own command.
    pub(crate) id: &'a TestId,
    pub(crate) before: &'a Outcome,
    pub(crate) after: &'a Outcome,
}

impl Setback<'_> {
    /// Whether the run went wrong, as opposed to leaving a test out.
    pub(crate) fn is_failure(&self) -> bool {
        !matches!(self.kind, FaultKind::TestLost | FaultKind::TestSkipped)
    }

    /// Whether it failed in the same way at the start.
    pub(crate) fn is_old(&self) -> bool {
        match self.kind {
            FaultKind::TestFails => self.before.tests.get(self.id).failed >= self.after.tests.get(self.id).failed,
            FaultKind::CheckFailed => self.before.fails_alone() && self.after.fails_alone(),
            _ => false,
        }
    }

    /// Whether another run on the old code could show it to be chance.
    pub(crate) fn may_be_flaky(&self) -> bool {
        match self.kind {
            FaultKind::CheckFailed => self.before.tests.is_empty() && self.after.fails_alone(),
            _ => self.before.tests.get(self.id).ran() > 0,
        }
    }
}

impl Excuses {
    pub(crate) fn setbacks<'a>(&self, before: &'a Run, after: &'a Run) -> Vec<Setback<'a>> {
        let pairs = before.checks.iter().zip(&after.checks);
        let mut all: Vec<_> = pairs.clone().flat_map(|(before, after)| self.of_check(before, after)).collect();
        for (failed, (before, _)) in after.setup.iter().filter(|it| it.ending != Ending::Passed).zip(pairs) {
            all = vec![Setback { kind: FaultKind::SetupFailed, id: &failed.command, before, after: failed }];
        }
        all
    }

    fn of_check<'a>(&self, before: &'a Outcome, after: &'a Outcome) -> Vec<Setback<'a>> {
        let setback = |kind, id| Setback { kind, id, before, after };
        let is_chance = after.tests.failing().filter(|id| self.flaky.contains(*id)).count() <= MOST_BY_CHANCE;
        let is_flaky = |it: &Setback<'_>| is_chance && it.kind != FaultKind::CheckFailed && self.flaky.contains(it.id);
        let counts = |it: &Setback<'_>| !(is_flaky(it) || (it.is_old() && self.known_failures.matches(it.id)));
        let whole = |kind| vec![setback(kind, &after.command)];
        match after.ending {
            Ending::NotRun => return whole(FaultKind::CheckNotRun),
            Ending::CutShort | Ending::Unable => return whole(FaultKind::CheckFailed),
            Ending::Passed | Ending::Failed => {}
        }
        let failure = |id: &'a TestId| match (before.tests.get(id), after.tests.get(id)) {
            (_, now) if now.failed == 0 => setback(FaultKind::CheckFailed, id),
            (then, now) if then.passed > 0 && now.failed > then.failed => setback(FaultKind::TestBroken, id),
            _ => setback(FaultKind::TestFails, id),
        };
        let mut found: Vec<_> = after.failures().into_iter().map(failure).filter(counts).collect();
        let has_failed = !found.is_empty();
        if !has_failed
            && (after.results_fault.is_some()
                || (after.tests.is_empty() && before.tests.iter().any(|(_, it)| it.passed > 0)))
        {
            return whole(FaultKind::ResultsMissing);
        }
        let moved = LazyCell::new(|| rows_gained(before, after));
        let missing = before.tests.iter().filter_map(|(id, then)| match after.tests.get(id) {
            now if now.ran() >= then.ran() => None,
            now if now.skipped > then.skipped => Some(setback(FaultKind::TestSkipped, id)),
            // A failure may have ended the run early, and a file that did not load is many tests afterwards.
            _ if has_failed || then.not_loaded => None,
            _ if HashMap::get(&moved, &without_places(id)).is_some_and(|gained| *gained >= 0) => None,
            _ => Some(setback(FaultKind::TestLost, id)),
        });
        found.extend(missing.filter(counts));
        found
    }
}

/// pytest names a value that it cannot print by its place in the table, as in `test[args5-True]`, so a new row renames
/// those below it.
fn without_places(id: &str) -> Cow<'_, str> {
    static PLACE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"([A-Za-z_])\d+([-\]])").ok());
    PLACE.as_ref().filter(|_| id.ends_with(']')).map_or(id.into(), |place| place.replace_all(id, "$1$2"))
}

/// For the rows that are named by their place, how many more ran afterwards.
fn rows_gained<'a>(before: &'a Outcome, after: &'a Outcome) -> HashMap<Cow<'a, str>, i64> {
    let mut gained = HashMap::new();
    for (check, sign) in [(before, -1), (after, 1)] {
        for (id, tally) in check.tests.iter() {
            if let row @ Cow::Owned(_) = without_places(id) {
                *gained.entry(row).or_default() += sign * i64::from(tally.ran());
            }
        }
    }
    gained
}
