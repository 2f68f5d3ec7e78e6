//! How one run of the checks went, test by test.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::model::Trial;
use crate::spec::runner::CaseEnding;
use crate::workspace::TreePath;

/// The runs of one judgement share these, since there may be a hundred thousand.
pub(crate) type TestId = Arc<str>;

/// All the checks, on one tree.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Run {
    pub(crate) trial: Trial,
    /// If the last of these failed, no check ran.
    pub(crate) setup: Vec<Outcome>,
    pub(crate) checks: Vec<Outcome>,
    pub(crate) took_ms: u64,
    /// The files outside the tree that it wrote, other than caches.
    pub(crate) written: Vec<TreePath>,
    /// The tree's own files that it changed.
    pub(crate) altered: Vec<TreePath>,
}

/// One check.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) command: TestId,
    pub(crate) call: Option<String>,
    pub(crate) ending: Ending,
    /// How it failed, or why it did not run.
    pub(crate) words: String,
    /// The part of its output that says most about a failure.
    pub(crate) output: String,
    pub(crate) tests: Tests,
    /// Why `tests` is not the whole story.
    pub(crate) results_fault: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    Passed,
    Failed,
    /// A limit or a signal ended it.
    CutShort,
    /// It ended at once, for want of a program or a script.
    Unable,
    #[default]
    NotRun,
}

/// Ids can repeat, so each has counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    pub(crate) passed: u32,
    pub(crate) failed: u32,
    pub(crate) skipped: u32,
    /// It is a failure that stands for tests which could not be loaded.
    pub(crate) not_loaded: bool,
}

impl Tally {
    pub(crate) fn ran(self) -> u32 {
        self.passed + self.failed
    }

    pub(crate) fn is_absent(self) -> bool {
        self == Self::default()
    }

    fn and(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
            skipped: self.skipped.saturating_add(other.skipped),
            not_loaded: self.not_loaded || other.not_loaded,
        }
    }
}

/// By id, once it is [sorted](Self::sort).
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Tests(Vec<(TestId, Tally)>);

impl Tests {
    pub(crate) fn add(&mut self, id: &str, ending: CaseEnding, times: u32) {
        let count = |wanted: &[CaseEnding]| if wanted.contains(&ending) { times } else { 0 };
        let tally = Tally {
            passed: count(&[CaseEnding::Passed]),
            failed: count(&[CaseEnding::Failed, CaseEnding::NotLoaded]),
            skipped: count(&[CaseEnding::Skipped]),
            not_loaded: ending == CaseEnding::NotLoaded,
        };
        self.0.extend((times > 0).then(|| (id.into(), tally)));
    }

    pub(crate) fn sort(&mut self) {
        self.0.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        self.0.dedup_by(|later, kept| (later.0 == kept.0).then(|| kept.1 = kept.1.and(later.1)).is_some());
        self.0.shrink_to_fit();
    }

    pub(crate) fn share_ids_with(&mut self, other: &Self) {
        for (id, _) in &mut self.0 {
            other.find(id).into_iter().for_each(|(known, _)| id.clone_from(known));
        }
    }

    fn find(&self, id: &str) -> Option<&(TestId, Tally)> {
        self.0.binary_search_by(|(known, _)| (**known).cmp(id)).ok().map(|place| &self.0[place])
    }

    pub(crate) fn get(&self, id: &str) -> Tally {
        self.find(id).map(|(_, tally)| *tally).unwrap_or_default()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&TestId, Tally)> {
        self.0.iter().map(|(id, tally)| (id, *tally))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn failing(&self) -> impl Iterator<Item = &TestId> {
        self.iter().filter(|(_, tally)| tally.failed > 0).map(|(id, _)| id)
    }
}

/// Each is `PASSED FAILED SKIPPED ID`, with a `!` after the failures of what was not loaded.
impl Serialize for Tests {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.iter().map(|(id, Tally { passed, failed, skipped, not_loaded })| {
            format!("{passed} {failed}{} {skipped} {id}", if not_loaded { "!" } else { "" })
        }))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Line(TestId, Tally);

impl TryFrom<String> for Line {
    type Error = std::num::ParseIntError;

    fn try_from(line: String) -> Result<Self, Self::Error> {
        let mut words = line.splitn(4, ' ');
        let [passed, failed, skipped, id] = [(); 4].map(|()| words.next().unwrap_or_default());
        let (not_loaded, failed) = (failed.ends_with('!'), failed.trim_end_matches('!').parse()?);
        Ok(Self(id.into(), Tally { passed: passed.parse()?, failed, skipped: skipped.parse()?, not_loaded }))
    }
}

impl<'de> Deserialize<'de> for Tests {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self(Vec::deserialize(from)?.into_iter().map(|Line(id, tally)| (id, tally)).collect()))
    }
}

impl Outcome {
    /// It ended by itself with a failure, and no test failed.
    pub(crate) fn fails_alone(&self) -> bool {
        self.ending == Ending::Failed && self.tests.failing().next().is_none()
    }

    /// The tests that fail, or else the check itself if it does not pass.
    pub(crate) fn failures(&self) -> Vec<&TestId> {
        let tests: Vec<_> = self.tests.failing().collect();
        if tests.is_empty() && self.ending != Ending::Passed { vec![&self.command] } else { tests }
    }
}

impl Run {
    pub(crate) fn has_tests(&self) -> bool {
        self.checks.iter().any(|check| !check.tests.is_empty())
    }

    pub(crate) fn total(&self) -> Tally {
        self.checks.iter().flat_map(|check| check.tests.iter()).fold(Tally::default(), |sum, (_, it)| sum.and(it))
    }

    /// The tests and checks that did not go the same way in another run on the same tree.
    pub(crate) fn differences(&self, again: &Self) -> Vec<TestId> {
        let mut found = Vec::new();
        for (one, other) in self.checks.iter().zip(&again.checks) {
            // A run that broke off says nothing of the tests that it did not reach.
            let ends_alike = one.ending == other.ending && one.failures() == other.failures();
            let differs = |id: &&TestId| match (one.tests.get(id), other.tests.get(id)) {
                (first, second) if first.is_absent() || second.is_absent() => ends_alike,
                (first, second) => first != second,
            };
            found.extend(one.tests.iter().map(|(id, _)| id).filter(differs).cloned());
            let passes = |it: &Outcome| it.ending == Ending::Passed;
            if (one.fails_alone() && !other.fails_alone()) || (passes(one) && other.fails_alone()) {
                found.push(one.command.clone());
            }
        }
        found
    }
}
