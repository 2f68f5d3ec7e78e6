//! Which runs a judgement needs, each only once those before it have shown that it does.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Bench;
use super::sides::{Sides, Sorter};
use crate::base::text::{count, printable};
use crate::model::{Error, Result, Trial};
use crate::store::records::SealedRecord;
use crate::work::judge::{
    Ending, Evidence, Excuses, Finding, Outcome, Patterns, Remedy, Ruling, Run, Setback, TestId, describe,
};
use crate::workspace::trees::{Tree, TreeId, Work};
use crate::workspace::{Globs, TreePath, list};

/// How the checks went before the work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Baseline {
    /// How many tests passed.
    pub passed: u32,
    /// How many failed.
    pub failed: u32,
    /// How many were skipped.
    pub skipped: u32,
    /// The first hundred tests or checks that failed.
    pub failing: Vec<String>,
    /// The record with each test's result.
    pub run: SealedRecord,
    /// The same, with the hidden tests.
    pub hidden_run: Option<SealedRecord>,
}

impl Baseline {
    pub(crate) fn in_words(&self) -> String {
        let counts = format!("{} passed, {} failed and {} skipped", self.passed, self.failed, self.skipped);
        let counts = (self.passed + self.failed + self.skipped > 0).then_some(counts);
        let failing = crate::base::text::excerpt(&self.failing.join(", "), 400);
        match (counts, failing.is_empty()) {
            (Some(counts), true) => format!("at the start, {counts}"),
            (Some(counts), false) => format!("at the start, {counts}; these fail: {failing}"),
            (None, true) => "at the start, the checks pass".into(),
            (None, false) => format!("at the start, this fails: {failing}"),
        }
    }
}

/// One check, as the judge ran it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CheckRun {
    /// The command as the terms have it.
    pub command: String,
    /// On which code and tests it ran.
    #[serde(default)]
    pub trial: Trial,
    /// The id of its call. Null if it was not run.
    pub call: Option<String>,
    /// Why it stands in the way of acceptance. A failure on the old code does not, nor a known one.
    pub fault: Option<String>,
    /// If it does, the part of its output that says most about that.
    #[serde(default)]
    pub output: Option<String>,
}

/// The runs on the tree as it was at the start.
pub(crate) struct Old {
    visible: Rc<Run>,
    hidden: Option<Rc<Run>>,
}

impl Old {
    pub(crate) fn written(&self) -> &[TreePath] {
        &self.visible.written
    }
}

pub(crate) struct Tried {
    pub(crate) ruling: Ruling,
    pub(crate) runs: Vec<CheckRun>,
    pub(crate) warnings: Vec<String>,
}

impl Tried {
    /// No check was run. `checks` is that criterion.
    pub(crate) fn nothing(checks: Finding, why: &'static str) -> Self {
        let findings = [checks, Finding::NotJudged(why), Finding::NotJudged(why), Finding::NotJudged(why)];
        Self {
            ruling: Ruling { findings, tests: None, remedy: Remedy::default() },
            runs: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub(crate) fn passes(&self) -> bool {
        matches!(self.ruling.findings[0], Finding::Holds(_))
    }

    pub(crate) fn not_judged(why: &'static str) -> Self {
        Self::nothing(Finding::NotJudged(why), why)
    }
}

/// What is known so far.
struct Facts {
    old: Old,
    delivered: Rc<Run>,
    old_tests: Option<Rc<Run>>,
    proof: Option<Rc<Run>>,
    hidden: Option<Rc<Run>>,
    excuses: Excuses,
    unsteady: BTreeSet<TestId>,
    allow: Globs,
    needs_proof: bool,
    is_examined: bool,
    sides: Sides,
    homes: HashMap<TestId, Vec<TreePath>>,
    rewritten: Vec<TreePath>,
}

impl Facts {
    fn evidence(&self) -> Evidence<'_> {
        Evidence {
            baseline: &self.old.visible,
            delivered: &self.delivered,
            old_tests: self.old_tests.as_deref(),
            proof: self.proof.as_deref(),
            hidden: self.old.hidden.as_deref().zip(self.hidden.as_deref()),
            excuses: &self.excuses,
            unsteady: &self.unsteady,
            allow: &self.allow,
            needs_proof: self.needs_proof,
            is_examined: self.is_examined,
            test_files: &self.sides.test_files,
            homes: &self.homes,
            has_tests_in_new_code: self.sides.has_tests_in_new_code,
            rewritten: &self.rewritten,
        }
    }
}

fn cannot_run(check: &Outcome) -> Error {
    let why = if check.ending == Ending::Passed {
        check.results_fault.as_ref().unwrap_or(&check.words)
    } else {
        &check.words
    };
    let lines: String =
        check.output.lines().rev().take(8).collect::<Vec<_>>().iter().rev().map(|it| format!("\n| {it}")).collect();
    let first =
        printable(&format!("the check `{}` cannot judge anything in a clean copy of the tree: {why}", check.command));
    Error::usage(first + &lines + "\nMend it, or give another check.").with_argument("check")
}

/// How often the old code may be run again. A test that fails half the time fools one run in two, so a quick suite gets
/// as many as fit in ten seconds.
fn rounds_for(baseline: &Run) -> u64 {
    if baseline.has_tests() { (10_000 / baseline.took_ms.max(1)).clamp(1, 5) } else { 1 }
}

fn is_unable(check: &&Outcome) -> bool {
    matches!(check.ending, Ending::NotRun | Ending::Unable)
}

impl Bench<'_> {
    fn with_hidden(&self, tree: &Tree) -> Result<Option<Tree>> {
        let (terms, mut tree) = (self.site.terms, tree.clone());
        if let Some(id) = &terms.hidden {
            let hidden = self.site.trees.load(&TreeId(id.clone()))?;
            tree.take_from(&hidden, hidden.files.paths());
        }
        Ok(terms.has_hidden().then_some(tree))
    }

    /// Runs the checks for an order. It is an error if one cannot run.
    pub(crate) fn seal_baseline(&mut self, start: &Tree) -> Result<Baseline> {
        let visible = self.run(Trial::Baseline, start, "")?;
        let hidden = self.with_hidden(start)?.map(|tree| self.run(Trial::HiddenBaseline, &tree, "")).transpose()?;
        hidden.iter().try_for_each(|_| self.leave_with(start))?;
        if self.site.options.cancel.is_cancelled() {
            return Err(Error::invalid("the order was cancelled"));
        }
        let mut checks = [&visible].into_iter().chain(&hidden).flat_map(|kept| &kept.run.checks);
        if let Some(check) = checks.find(|it| {
            is_unable(it)
                || it.ending == Ending::CutShort
                || (it.ending == Ending::Passed && it.results_fault.is_some())
        }) {
            return Err(cannot_run(check));
        }
        hidden.iter().try_for_each(|hidden| self.check_hidden_ran(start, &visible.run, &hidden.run))?;
        let (total, failing) = (visible.run.total(), visible.run.checks.iter().flat_map(Outcome::failures));
        Ok(Baseline {
            passed: total.passed,
            failed: total.failed,
            skipped: total.skipped,
            failing: failing.take(100).map(ToString::to_string).collect(),
            run: visible.record.clone().ok_or_else(|| Error::invalid("the baseline was not recorded"))?,
            hidden_run: hidden.as_ref().and_then(|kept| kept.record.clone()),
        })
    }

    /// Whether anything fails with the hidden tests, on the old code, that does not fail without them.
    pub(crate) fn hidden_tests_fail(&mut self, start: &Tree) -> Result<bool> {
        let (visible, Some(tree)) = (self.run(Trial::Baseline, start, "")?.run, self.with_hidden(start)?) else {
            return Ok(false);
        };
        let hidden = self.run(Trial::HiddenBaseline, &tree, "")?.run;
        self.leave_with(start)?;
        let is_worse = |(one, other): (&Outcome, &Outcome)| {
            other.ending == Ending::Failed && other.failures().iter().any(|it| !one.failures().contains(it))
        };
        Ok(visible.checks.iter().zip(&hidden.checks).any(is_worse))
    }

    /// New files that change no result are not where the runner looks.
    fn check_hidden_ran(&self, start: &Tree, visible: &Run, hidden: &Run) -> Result<()> {
        let is_same = |(one, other): (&Outcome, &Outcome)| one.tests == other.tests && one.ending == other.ending;
        let adds_only = self
            .with_hidden(start)?
            .is_some_and(|it| start.files.iter().all(|(at, own)| it.files.get(at) == Some(own)));
        if adds_only
            && visible.has_tests()
            && self.site.terms.hidden_checks.is_empty()
            && visible.checks.iter().zip(&hidden.checks).all(is_same)
        {
            let advice =
                "lay their folder out as the project is, such as DIR/tests/test_hidden.py, or give a command for them";
            return Err(
                Error::usage(format!("the checks run none of the hidden tests; {advice}")).with_argument("hidden")
            );
        }
        Ok(())
    }

    /// From the order's records, or else made now.
    pub(crate) fn old(&mut self, start: &Tree, sealed: Option<&Baseline>) -> Result<Old> {
        if let Some(Baseline { run, hidden_run, .. }) = sealed {
            let visible = self.read_sealed(Trial::Baseline, run)?;
            let hidden = hidden_run.as_ref().map(|run| self.read_sealed(Trial::HiddenBaseline, run)).transpose()?;
            return Ok(Old { visible, hidden });
        }
        let visible = self.run(Trial::Baseline, start, "")?.run;
        let hidden = self.with_hidden(start)?.map(|tree| self.run(Trial::HiddenBaseline, &tree, "")).transpose()?;
        hidden.iter().try_for_each(|hidden| self.check_hidden_ran(start, &visible, &hidden.run))?;
        Ok(Old { visible, hidden: hidden.map(|kept| kept.run) })
    }

    /// The files that the checks make by themselves. They are no work, whoever ran the checks.
    pub(crate) fn leftovers(&mut self, work: &Work, old: &Old) -> Result<BTreeSet<TreePath>> {
        let mut found: BTreeSet<TreePath> = old.visible.written.iter().cloned().collect();
        let rest = work.clone().only(|path| !found.contains(path));
        if rest.paths().is_empty() {
            return Ok(found);
        }
        let delivered = self.run(Trial::Delivered, &rest.end, "")?.run;
        found.extend(delivered.written.iter().cloned());
        // A formatter rewrites a new file too, but does not make it.
        let rewritten: Vec<&TreePath> =
            delivered.altered.iter().filter(|it| work.start.files.get(it).is_none()).collect();
        if !rewritten.is_empty() {
            let without = rest.only(|path| !rewritten.contains(&path));
            found.extend(self.run(Trial::Delivered, &without.end, "")?.run.written.iter().cloned());
        }
        Ok(found)
    }

    /// It is wrong usage if a check can run neither before the work nor after it.
    pub(crate) fn try_work(&mut self, work: &Work, old: Old) -> Result<Tried> {
        let (terms, again) = (self.site.terms, work.end.files.name());
        let (allow, sorter) = (Globs::new(&terms.allow)?, self.sorter()?);
        let sides = sorter.sides(work, &allow)?;
        let mut excuses = Excuses { known_failures: Patterns::new(&terms.known_failures)?, flaky: BTreeSet::new() };
        let delivered = self.run_steadily(Trial::Delivered, &work.end, (work, &old), &mut excuses)?;
        let mut pairs =
            old.visible.checks.iter().zip(&delivered.checks).filter(|_| !self.site.options.cancel.is_cancelled());
        if let Some((_, check)) = pairs.find(|(before, after)| is_unable(before) && is_unable(after)) {
            return Err(cannot_run(check));
        }
        let passes = !excuses.setbacks(&old.visible, &delivered).iter().any(Setback::is_failure);
        let (old_tests, hidden) = match passes {
            true => {
                // A runner fails if it finds no test, as it would without a project's first ones.
                let are_the_first = !old.visible.has_tests()
                    && delivered.has_tests()
                    && sides.test_files.iter().all(|it| work.start.files.get(it).is_none());
                let tree = if are_the_first { &work.end } else { &sides.old_tests };
                let old_tests = self.run_steadily(Trial::OldTests, tree, (work, &old), &mut excuses)?;
                let hidden = self.with_hidden(&sides.old_tests)?.map(|tree| self.run(Trial::Hidden, &tree, ""));
                (Some(old_tests), hidden.transpose()?.map(|kept| kept.run))
            }
            false => (None, None),
        };
        let (needs_proof, unsteady, homes) = (!terms.keep_green && !terms.read_only, BTreeSet::new(), HashMap::new());
        let sorter = self.sorter()?;
        let is_old_test = |path: &&TreePath| sorter.is_for_tests(path) && work.start.files.get(path).is_some();
        let altered = old_tests.iter().flat_map(|run| &run.altered).filter(is_old_test);
        let rewritten = altered.filter(|path| !old.visible.altered.contains(path)).cloned().collect();
        let mut facts = Facts {
            rewritten,
            old,
            delivered,
            old_tests,
            proof: None,
            hidden,
            excuses,
            unsteady,
            allow,
            needs_proof,
            is_examined: terms.examiner.is_some(),
            sides,
            homes,
        };
        if passes && needs_proof {
            self.seek_proof(&mut facts, &work.start, &again)?;
        }
        facts.old.hidden.iter().try_for_each(|_| self.leave_with(&work.start))?;

        let runs = [Some(&facts.delivered), facts.old_tests.as_ref()].into_iter().flatten();
        let setbacks: Vec<_> = runs.flat_map(|run| facts.excuses.setbacks(&facts.old.visible, run)).collect();
        let ids: Vec<&TestId> = setbacks.iter().filter(|it| *it.id != it.after.command).map(|it| it.id).collect();
        let folder = TreePath::relative(self.site.root, self.site.folder).unwrap_or_default();
        facts.homes = self.sorter()?.homes(&ids, &work.start, &folder, &facts.sides.test_files)?;
        Ok(Tried {
            ruling: facts.evidence().rule(),
            runs: self.runs_of(&facts),
            warnings: self.warnings_of(&facts, work)?,
        })
    }

    fn sorter(&self) -> Result<Sorter<'_>> {
        Sorter::new(&self.runners, self.site.trees, self.site.terms, self.site.root, self.site.folder)
    }

    /// If an old test goes wrong, the old code is run again, to see whether it goes wrong there too.
    fn run_steadily(
        &mut self,
        trial: Trial,
        tree: &Tree,
        (work, old): (&Work, &Old),
        excuses: &mut Excuses,
    ) -> Result<Rc<Run>> {
        let (run, again) = (self.run(trial, tree, "")?.run, work.end.files.name());
        for round in 0..rounds_for(&old.visible) {
            let is_doubtful = |it: &Setback<'_>| {
                it.may_be_flaky() && !excuses.flaky.contains(it.id) && (round == 0 || it.is_failure())
            };
            // An old test that the work itself has changed is expected to fail.
            if !excuses.setbacks(&old.visible, &run).iter().any(is_doubtful) || (round > 0 && trial == Trial::OldTests)
            {
                break;
            }
            let repeat = self.run(Trial::Baseline, &work.start, &format!("{again} {round}"))?.run;
            excuses.flaky.extend(old.visible.differences(&repeat));
        }
        // Too much is flaky to be passed over, so it must pass once.
        let left = excuses.setbacks(&old.visible, &run);
        if !left.is_empty() && left.iter().all(|it| excuses.flaky.contains(it.id)) {
            return Ok(self.run(trial, tree, &again)?.run);
        }
        Ok(run)
    }

    /// A failure on the old code is proof only if it comes again.
    fn seek_proof(&mut self, facts: &mut Facts, start: &Tree, again: &str) -> Result<()> {
        let mut rounds: HashMap<Trial, u64> = HashMap::new();
        loop {
            let Some(failed_in) = facts.evidence().proofs().first().map(|proof| proof.failed_in) else {
                if facts.proof.is_some() {
                    return Ok(());
                }
                facts.proof = Some(match facts.sides.new_tests.files == start.files {
                    true => facts.old.visible.clone(),
                    false => self.run(Trial::Proof, &facts.sides.new_tests, "")?.run,
                });
                continue;
            };
            let Some(trial) = failed_in else { return Ok(()) };
            let (first, tree, most) = match (trial, &facts.proof, &facts.old.hidden) {
                (Trial::Proof, Some(run), _) => (run, facts.sides.new_tests.clone(), 1),
                (Trial::HiddenBaseline, _, Some(run)) => (run, self.with_hidden(start)?.unwrap_or_default(), 1),
                _ => (&facts.old.visible, start.clone(), rounds_for(&facts.old.visible)),
            };
            let round = rounds.entry(trial).or_default();
            if *round == most {
                return Ok(());
            }
            facts.unsteady.extend(first.differences(&self.run(trial, &tree, &format!("{again} {round}"))?.run));
            *round += 1;
        }
    }

    /// Whether the old code passes without the ignored files that are left out here, and the new code does not.
    pub(crate) fn only_the_work_fails(&mut self, work: &Work) -> Result<bool> {
        let known = Patterns::new(&self.site.terms.known_failures)?;
        let mut passes = |trial, tree| -> Result<bool> {
            Ok(self.run(trial, tree, "")?.run.checks.iter().flat_map(Outcome::failures).all(|id| known.matches(id)))
        };
        Ok(!passes(Trial::Delivered, &work.end)? && passes(Trial::Baseline, &work.start)?)
    }

    /// Runs the checks on work that was merged with later changes, and gives what fails.
    pub(crate) fn try_merged(&mut self, merged: &Tree, flaky: &[String]) -> Result<Vec<CheckRun>> {
        let (run, known) = (self.run(Trial::Merged, merged, "")?.run, Patterns::new(&self.site.terms.known_failures)?);
        let judge = |check: &Outcome| {
            let failure =
                check.failures().into_iter().find(|id| !known.matches(id) && !flaky.iter().any(|it| **it == ***id));
            let words = |id: &TestId| if *id == check.command { check.words.clone() } else { format!("fails in {id}") };
            let has_ended = matches!(check.ending, Ending::Passed | Ending::Failed);
            listed(Trial::Merged, check, failure.or(Some(&check.command).filter(|_| !has_ended)).map(words))
        };
        Ok(run.setup.iter().chain(&run.checks).map(judge).collect())
    }

    fn runs_of(&self, facts: &Facts) -> Vec<CheckRun> {
        let evidence = facts.evidence();
        let mut setbacks = [evidence.setbacks_in(&facts.delivered), evidence.setbacks_of_old_tests()].concat();
        setbacks.extend(evidence.hidden.iter().flat_map(|(before, after)| facts.excuses.setbacks(before, after)));
        let fault_of = |check: &Outcome| setbacks.iter().find(|it| std::ptr::eq(it.after, check)).map(describe);
        let superseded =
            |(trial, run): &&(Trial, Rc<Run>)| *trial == Trial::Delivered && !Rc::ptr_eq(run, &facts.delivered);
        let mut runs = Vec::new();
        for (trial, run) in self.used.iter().filter(|it| !Rc::ptr_eq(&it.1, &facts.delivered) && !superseded(it)) {
            runs.extend(run.checks.iter().map(|check| listed(*trial, check, fault_of(check))));
        }
        let setup = self.used.iter().flat_map(|(_, run)| &run.setup).map(|it| listed(Trial::Setup, it, fault_of(it)));
        runs.extend(setup.chain(facts.delivered.checks.iter().map(|it| listed(Trial::Delivered, it, fault_of(it)))));
        runs
    }

    fn warnings_of(&self, facts: &Facts, work: &Work) -> Result<Vec<String>> {
        let old_files: Vec<_> = facts
            .sides
            .test_files
            .iter()
            .filter(|it| work.start.files.get(it).is_some() && !facts.allow.matches(it))
            .collect();
        let rewritten =
            Work { start: facts.sides.old_tests.clone(), end: work.end.clone() }.only(|it| old_files.contains(&it));
        let are_judged =
            facts.old_tests.is_some() && facts.evidence().setbacks_of_old_tests().is_empty() && !old_files.is_empty();
        let lines = if are_judged { self.site.trees.lines_of(&rewritten)?.1 } else { 0 };
        let unseen = if facts.delivered.has_tests() {
            ""
        } else {
            "; no check names its tests, so a skipped one would not show"
        };
        let rewritten = list(old_files).filter(|_| lines > 0).map(|files| {
            format!(
                "the work rewrote or removed {} of old tests, which still pass as they were: {files}{unseen}",
                count(lines as usize, "line")
            )
        });
        let altered = facts.delivered.altered.iter().filter(|it| work.start.files.get(it) != work.end.files.get(it));
        let altered = list(altered)
            .map(|paths| format!("a check rewrote {paths} in its copy; the work is judged as it was before that"));
        let flaky: Vec<&str> = facts.excuses.flaky.union(&facts.unsteady).map(|id| &**id).take(20).collect();
        let flaky = (!flaky.is_empty())
            .then(|| format!("flaky on the old code, and so neither a regression nor proof: {}", flaky.join(", ")));
        let lacks_setup = self.changed_a_manifest() && self.site.terms.setup.is_empty() && facts.old_tests.is_none();
        let setup = lacks_setup
            .then(|| "a manifest changed, and there is no `setup` command to install what it now asks for".into());
        Ok([rewritten, altered, flaky, setup].into_iter().flatten().collect())
    }
}

fn listed(trial: Trial, check: &Outcome, fault: Option<String>) -> CheckRun {
    // An operator may read the acceptance, and the output would show it the hidden tests.
    let output = fault
        .as_ref()
        .filter(|_| trial != Trial::Hidden)
        .map(|_| check.output.clone())
        .filter(|output| !output.is_empty());
    CheckRun { command: check.command.to_string(), trial, call: check.call.clone(), fault, output }
}
