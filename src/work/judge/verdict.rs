//! From the runs to the four criteria about tests.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{Ending, Excuses, Fault, FaultKind, Outcome, Run, Setback, TestId};
use crate::base::text::count;
use crate::model::Trial;
use crate::workspace::{Globs, TreePath};

/// A criterion names no more. The lists of a [`TestSummary`] are whole.
const MOST_FAULTS: usize = 200;

/// How the tests went on the work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TestSummary {
    /// How many pass.
    pub passed: u32,
    /// How many fail, with the known failures.
    pub failed: u32,
    /// How many are skipped.
    pub skipped: u32,
    /// Those that failed at the start, and pass now.
    pub fixed: Vec<String>,
    /// Those that are new.
    pub added: Vec<String>,
    /// Those that ran at the start, and are gone or skipped.
    pub lost: Vec<String>,
    /// Those that passed at the start, and fail now or as they were written.
    pub broken: Vec<String>,
    /// Those that went both ways on the old code.
    pub flaky: Vec<String>,
}

impl TestSummary {
    /// Those that are not empty, with their names.
    pub(crate) fn lists(&self) -> impl Iterator<Item = (&'static str, &[String])> {
        let all = [
            ("fixed", &self.fixed),
            ("added", &self.added),
            ("lost", &self.lost),
            ("broken", &self.broken),
            ("flaky", &self.flaky),
        ];
        all.into_iter().filter(|(_, ids)| !ids.is_empty()).map(|(name, ids)| (name, &ids[..]))
    }
}

/// What a user would have to say for the faults to be none.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Remedy {
    pub(crate) allow: BTreeSet<String>,
    pub(crate) known_failures: BTreeSet<String>,
    pub(crate) keep_green: bool,
}

/// One criterion.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Finding {
    Holds(String),
    Fails(Vec<Fault>),
    NotJudged(&'static str),
}

pub(crate) struct Ruling {
    /// `checks`, `old_tests`, `proof` and `hidden`.
    pub(crate) findings: [Finding; 4],
    pub(crate) tests: Option<TestSummary>,
    pub(crate) remedy: Remedy,
}

/// All that the tests are judged by. A run is `None` if it was not needed, or not worth making.
pub(crate) struct Evidence<'a> {
    pub(crate) baseline: &'a Run,
    pub(crate) delivered: &'a Run,
    pub(crate) old_tests: Option<&'a Run>,
    pub(crate) proof: Option<&'a Run>,
    /// On the old code and on the new.
    pub(crate) hidden: Option<(&'a Run, &'a Run)>,
    pub(crate) excuses: &'a Excuses,
    /// They went both ways on the old code as the work or the hidden files have them. That is no proof, and no excuse.
    pub(crate) unsteady: &'a BTreeSet<TestId>,
    pub(crate) allow: &'a Globs,
    pub(crate) needs_proof: bool,
    /// An agent wrote the hidden tests, so they count only where they fail on the old code, and may be wrong.
    pub(crate) is_examined: bool,
    /// The files with tests or their settings that the work changed, removed or added.
    pub(crate) test_files: &'a [TreePath],
    /// The files that an old test is written in, where they are known.
    pub(crate) homes: &'a HashMap<TestId, Vec<TreePath>>,
    /// Whether a new file of code has tests inside, which cannot be laid over the old code.
    pub(crate) has_tests_in_new_code: bool,
    /// The old files of tests that were rewritten while they ran on the new code, and not on the old.
    pub(crate) rewritten: &'a [TreePath],
}

/// A test or a check that shows the work to do something.
pub(crate) struct Proof<'a> {
    pub(crate) id: &'a TestId,
    words: &'static str,
    /// The run in which it failed, unless it could not even be loaded there.
    pub(crate) failed_in: Option<Trial>,
}

impl<'a> Evidence<'a> {
    pub(crate) fn rule(&self) -> Ruling {
        let mut remedy = Remedy::default();
        let (delivered, old) = (self.setbacks_in(self.delivered), self.setbacks_of_old_tests());
        let has_failed = delivered.iter().any(Setback::is_failure);
        let checks = self.judge_checks(&delivered, &mut remedy);
        let old_tests = match self.old_tests {
            Some(run) => self.judge_old_tests(run, &old, &mut remedy),
            None => Finding::NotJudged("the checks do not pass"),
        };
        let proof = match &self.proofs()[..] {
            _ if !self.needs_proof => Finding::NotJudged("none is asked for"),
            _ if has_failed => Finding::NotJudged("the checks do not pass"),
            [] => {
                remedy.keep_green = true;
                let words =
                    "no test fails on the old code and passes on the new; add one that shows what the work does";
                Finding::Fails(vec![Fault::new(FaultKind::NoProof, words)])
            }
            [only] => Finding::Holds(format!("{} {}", self.name(only.id), only.words)),
            [first, rest @ ..] => {
                Finding::Holds(format!("{} {} (and {} more)", self.name(first.id), first.words, rest.len()))
            }
        };
        let tests = (self.baseline.has_tests() || self.delivered.has_tests()).then(|| self.summary());
        let hidden = self.judge_hidden(has_failed, &mut remedy);
        Ruling { findings: [checks, old_tests, proof, hidden], tests, remedy }
    }

    /// Tests in the allowed files may go.
    pub(crate) fn setbacks_in(&self, run: &'a Run) -> Vec<Setback<'a>> {
        let mut found = self.excuses.setbacks(self.baseline, run);
        let is_allowed = |files: &[TreePath]| !files.is_empty() && files.iter().all(|file| self.allow.matches(file));
        found.retain(|it| it.is_failure() || !is_allowed(self.files_of(it.id)));
        found
    }

    /// Without those that the work's own run has too.
    pub(crate) fn setbacks_of_old_tests(&self) -> Vec<Setback<'a>> {
        // A test that was put out of the way and would have failed is told twice, since the failure is the news.
        let known: HashSet<_> = self.setbacks_in(self.delivered).iter().map(|it| (it.id, it.is_failure())).collect();
        let mut found = self.old_tests.map(|run| self.setbacks_in(run)).unwrap_or_default();
        // A failure that may stay must not be made to pass by bending its test.
        let strict = Excuses { flaky: self.excuses.flaky.clone(), ..Excuses::default() };
        let passes_now = |id: &TestId| {
            let passes = |now: super::results::Tally| now.passed > 0 && now.failed == 0;
            let is_whole = |check: &Outcome| check.command == *id && check.ending == Ending::Passed;
            self.delivered.checks.iter().any(|check| passes(check.tests.get(id)) || is_whole(check))
        };
        let stays = self.old_tests.into_iter().flat_map(|run| strict.setbacks(self.baseline, run));
        found.extend(stays.filter(|it| it.is_old() && self.excuses.known_failures.matches(it.id) && passes_now(it.id)));
        found.retain(|it| !known.contains(&(it.id, true)) && !known.contains(&(it.id, it.is_failure())));
        found
    }

    /// A test whose file is not known may be in any that changed.
    fn files_of(&self, id: &TestId) -> &[TreePath] {
        self.homes.get(id).map_or(self.test_files, Vec::as_slice)
    }

    fn is_flaky(&self, id: &TestId) -> bool {
        self.excuses.flaky.contains(id) || self.unsteady.contains(id)
    }

    /// A check is named by its command.
    fn name(&self, id: &TestId) -> String {
        let is_check = self.delivered.checks.iter().chain(&self.delivered.setup).any(|it| it.command == *id);
        if is_check { format!("`{id}`") } else { id.to_string() }
    }

    fn judge_checks(&self, setbacks: &[Setback<'_>], remedy: &mut Remedy) -> Finding {
        for setback in setbacks {
            if !setback.is_failure() {
                remedy.allow.extend(self.files_of(setback.id).iter().map(ToString::to_string));
            }
            remedy.known_failures.extend(setback.is_old().then(|| setback.id.to_string()));
        }
        let fault = |it: &Setback<'_>| {
            let doubt =
                if self.is_flaky(it.id) { "; it has failed on the old code too, so look at what it needs" } else { "" };
            Fault::new(it.kind, describe(it) + doubt).with_subject(it.id)
        };
        // A test that was put out of the way says most about the work, and one line has room for one fault.
        let mut setbacks = setbacks.to_vec();
        setbacks.sort_by_key(Setback::is_failure);
        finding(setbacks.iter().map(fault), || {
            let (checks, total) = (&self.delivered.checks, self.delivered.total());
            let passed = checks.iter().filter(|check| check.ending == Ending::Passed).count();
            let failing = checks.iter().flat_map(Outcome::failures).map(|id| self.name(id)).collect::<Vec<_>>();
            let mut words =
                if passed == checks.len() { format!("{passed} passed") } else { format!("{} ran", checks.len()) };
            if self.delivered.has_tests() {
                words += &format!(": {}, {} skipped", count(total.ran() as usize, "test"), total.skipped);
            }
            match &failing[..] {
                [] => words,
                [only] => format!("{words}; {only} fails, as it did on the old code"),
                [first, rest @ ..] => {
                    format!("{words}; {first} and {} more fail, as they did on the old code", rest.len())
                }
            }
        })
    }

    fn judge_old_tests(&self, run: &Run, setbacks: &[Setback<'_>], remedy: &mut Remedy) -> Finding {
        let (mut faults, mut last_cause) = (Vec::new(), String::new());
        let open: Vec<&TreePath> = self.test_files.iter().filter(|file| !self.allow.matches(file)).collect();
        for setback in setbacks {
            let own = self.files_of(setback.id);
            let mut files: Vec<&TreePath> = open.iter().copied().filter(|file| own.contains(file)).collect();
            if files.is_empty() {
                files.clone_from(&open);
            }
            remedy.allow.extend(files.iter().map(ToString::to_string));
            let changed = crate::workspace::list(files.iter().copied().take(5)).unwrap_or_default();
            let what = match setback.kind {
                FaultKind::TestBroken | FaultKind::TestFails => format!("{} fails as it was written", setback.id),
                FaultKind::TestLost | FaultKind::TestSkipped => {
                    format!("{} does not run as it was written", setback.id)
                }
                _ => format!("with the old tests, {}", describe(setback)),
            };
            let kind = if setback.kind == FaultKind::CheckNotRun { setback.kind } else { FaultKind::OldTestChanged };
            let message = if changed == last_cause { what } else { format!("{what}, and the work changed {changed}") };
            faults.push(Fault::new(kind, message).with_subject(setback.id));
            last_cause = changed;
        }
        for file in self.rewritten.iter().filter(|file| !self.allow.matches(file)) {
            remedy.allow.insert(file.to_string());
            faults.push(Fault::about(
                FaultKind::OldTestChanged,
                file,
                "is rewritten by the new code as the checks run",
            ));
        }
        let allowed = self.test_files.len() - open.len();
        finding(faults.into_iter(), || match run.total().passed {
            _ if allowed > 0 => format!("they pass, apart from the changes to {}", count(allowed, "allowed file")),
            _ if self.test_files.is_empty() => "no test file changed".into(),
            passed if run.total().failed > 0 => {
                format!("{passed} pass as they were written, and those that fail do so as delivered too")
            }
            0 => "the checks pass with the old test files".into(),
            1 => "the one old test passes as it was written".into(),
            passed => format!("all {passed} pass as they were written"),
        })
    }

    fn judge_hidden(&self, has_failed: bool, remedy: &mut Remedy) -> Finding {
        let Some((before, after)) = self.hidden else {
            return Finding::NotJudged(if has_failed { "the checks do not pass" } else { "there are none" });
        };
        // What the old tests' run shows is not told twice.
        let told = self.old_tests.map(|run| self.excuses.setbacks(self.baseline, run)).unwrap_or_default();
        let told: HashSet<&TestId> = told.iter().map(|it| it.id).collect();
        let is_visible =
            |id: &str| self.baseline.checks.iter().any(|check| check.failures().iter().any(|it| &***it == id));
        let strict = Excuses { flaky: self.excuses.flaky.clone(), ..Excuses::default() };
        let mut setbacks = strict.setbacks(before, after);
        // A pattern that was meant for the visible tests must not excuse a hidden one.
        let known = &self.excuses.known_failures;
        let is_known = |id: &str| known.names(id) || (known.matches(id) && is_visible(id));
        let is_unproven = |it: &Setback<'_>| self.is_examined && it.before.tests.get(it.id).passed > 0;
        setbacks.retain(|it| !told.contains(it.id) && !is_known(it.id) && !is_unproven(it));
        remedy
            .known_failures
            .extend(setbacks.iter().filter(|it| self.is_examined && it.is_failure()).map(|it| it.id.to_string()));
        for (before, after) in before.checks.iter().zip(&after.checks) {
            let is_new =
                |id: &TestId| self.baseline.checks.iter().chain([before]).all(|it| it.tests.get(id).is_absent());
            let skipped = after.tests.iter().filter(|(id, now)| now.skipped > 0 && is_new(id));
            setbacks.extend(skipped.map(|(id, _)| Setback { kind: FaultKind::TestSkipped, id, before, after }));
        }
        let fault = |it: &Setback<'_>| match it.kind {
            FaultKind::CheckNotRun => Fault::new(it.kind, describe(it)),
            FaultKind::TestBroken | FaultKind::TestFails => Fault::about(FaultKind::HiddenFails, it.id, "fails"),
            FaultKind::TestLost | FaultKind::TestSkipped => Fault::about(FaultKind::HiddenFails, it.id, "does not run"),
            _ => Fault::new(FaultKind::HiddenFails, describe(it)).with_subject(it.id),
        };
        finding(setbacks.iter().map(fault), || match after.total().passed {
            0 => "the checks pass with the hidden files".into(),
            passed => format!("with the hidden files, {} passed", count(passed as usize, "test")),
        })
    }

    /// The strongest come first.
    pub(crate) fn proofs(&self) -> Vec<Proof<'a>> {
        let mut proofs = Vec::new();
        let mut add = |trial: Trial, old: &'a Run, new: &'a Run, words: [&'static str; 2], checks_count: bool| {
            for (before, after) in old.checks.iter().zip(&new.checks).filter(|(it, _)| it.ending != Ending::NotRun) {
                let is_not_loaded =
                    |(id, then): (&TestId, super::results::Tally)| then.not_loaded && after.tests.get(id).failed == 0;
                let broke_off = before.tests.iter().any(is_not_loaded)
                    || (before.ending != Ending::Passed
                        && before.failures() == [&before.command]
                        && !after.fails_alone());
                let is_open = broke_off && !self.is_flaky(&before.command);
                for (id, now) in after.tests.iter().filter(|(_, now)| now.passed > 0) {
                    let (then, is_new) =
                        (before.tests.get(id), self.baseline.checks.iter().all(|it| it.tests.get(id).is_absent()));
                    if then.failed > now.failed {
                        proofs.push(Proof { id, words: words[usize::from(is_new)], failed_in: Some(trial) });
                    } else if then.is_absent()
                        // An old test that merely stands beside a line which does not load shows nothing.
                        && is_new
                        && (is_open || (self.has_tests_in_new_code && trial == Trial::Proof))
                    {
                        proofs.push(Proof { id, words: "is new, and cannot run on the old code", failed_in: None });
                    }
                }
                if checks_count && broke_off && before.failures() == [&before.command] && after.ending == Ending::Passed
                {
                    proofs.push(Proof { id: &after.command, words: words[0], failed_in: Some(trial) });
                }
            }
        };
        add(Trial::Baseline, self.baseline, self.delivered, ["failed at the start, and passes now"; 2], true);
        if let Some(run) = self.proof {
            // A formatter or a linter may well fail on a mixture of two trees.
            add(
                Trial::Proof,
                run,
                self.delivered,
                ["has changed, and fails on the old code", "is new, and fails on the old code"],
                !self.delivered.has_tests(),
            );
        }
        if let Some((before, after)) = self.hidden {
            add(Trial::HiddenBaseline, before, after, ["is hidden, and fails on the old code"; 2], true);
        }
        let is_old = |id: &TestId| self.baseline.checks.iter().any(|check| !check.tests.get(id).is_absent());
        proofs.sort_by_key(|proof| (proof.failed_in.is_none(), is_old(proof.id)));
        let mut seen = HashSet::new();
        proofs.retain(|proof| !self.is_flaky(proof.id) && seen.insert(proof.id));
        proofs
    }

    fn summary(&self) -> TestSummary {
        let total = self.delivered.total();
        let (mut fixed, mut added) = (Vec::new(), Vec::new());
        for (before, after) in self.baseline.checks.iter().zip(&self.delivered.checks) {
            for (id, now) in after.tests.iter().filter(|(id, _)| !self.excuses.flaky.contains(*id)) {
                let then = before.tests.get(id);
                added.extend((then.is_absent() && !now.not_loaded).then(|| id.to_string()));
                fixed.extend((then.failed > now.failed && now.passed > then.passed).then(|| id.to_string()));
            }
        }
        let delivered = self.excuses.setbacks(self.baseline, self.delivered);
        let old = self.old_tests.map(|run| self.excuses.setbacks(self.baseline, run)).unwrap_or_default();
        let broken = delivered.iter().chain(&old).filter(|it| it.kind == FaultKind::TestBroken).map(|it| it.id);
        TestSummary {
            passed: total.passed,
            failed: total.failed,
            skipped: total.skipped,
            fixed,
            added,
            lost: delivered.iter().filter(|it| !it.is_failure()).map(|it| it.id.to_string()).collect(),
            broken: broken.collect::<BTreeSet<_>>().iter().map(ToString::to_string).collect(),
            flaky: self.excuses.flaky.union(self.unsteady).map(ToString::to_string).collect(),
        }
    }
}

fn finding(mut faults: impl ExactSizeIterator<Item = Fault>, holds: impl FnOnce() -> String) -> Finding {
    let mut named: Vec<Fault> = faults.by_ref().take(MOST_FAULTS).collect();
    let more = faults.len();
    named.extend(faults.next().map(|next| Fault::new(next.kind, format!("{more} more tests are not named here"))));
    if named.is_empty() { Finding::Holds(holds()) } else { Finding::Fails(named) }
}

pub(crate) fn describe(Setback { kind, id, before, after }: &Setback<'_>) -> String {
    let (then, now) = (before.tests.get(id), after.tests.get(id));
    let was = if then.passed > 0 { "passed before" } else { "failed before" };
    let despite = if after.ending == Ending::Passed { ", although its check ends with status 0" } else { "" };
    match kind {
        _ if now.not_loaded => format!("{id} cannot be loaded{despite}"),
        FaultKind::TestBroken => format!("{id} passed before, and now fails{despite}"),
        FaultKind::TestFails if then.failed > 0 => format!("{id} still fails{despite}"),
        FaultKind::TestFails => format!("{id} is new, and fails{despite}"),
        FaultKind::TestSkipped => format!("{id} {was}, and is now skipped"),
        FaultKind::TestLost if now.ran() > 0 => format!("{id} ran {} times before, and now {}", then.ran(), now.ran()),
        FaultKind::TestLost => format!("{id} {was}, and is now gone"),
        FaultKind::ResultsMissing => match &after.results_fault {
            Some(fault) => format!("`{id}` gives no whole results: {fault}"),
            None => format!("`{id}` reports no test, and reported {} before", before.tests.len()),
        },
        _ => format!("`{id}` {}", after.words),
    }
}
