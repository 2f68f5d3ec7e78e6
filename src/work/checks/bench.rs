//! One run of the checks on one tree. Each is sealed as a record, so that it need not be made twice.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;
use std::time::Instant;

use super::runners::Runners;
use super::{CheckOptions, OrderCheck};
use crate::base::digest::Digest;
use crate::model::{Error, Result, Trial};
use crate::plan::is_secret_name;
use crate::store::records::{Record, SealedRecord};
use crate::work::Desk;
use crate::work::judge::{Ending, Outcome, Patterns, Run, TestId};
use crate::work::terms::SealedTerms;
use crate::workspace::copy::{CleanCopy, Contents, Ignored, is_cache_file};
use crate::workspace::trees::{Tree, Trees, Work};
use crate::workspace::{Globs, TreePath, Workspace};

const RUN: &str = "run";
const MOST_WRITTEN: usize = 20_000;
/// The starts of the names of variables that differ from one shell or call to the next, and steer no test.
const PASSING: [&str; 12] = [
    "CLI_GATEWAY_",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "_",
    "TERM",
    "TMUX",
    "SSH_",
    "WINDOWID",
    "COLUMNS",
    "LINES",
    "XDG_SESSION",
];

/// What all the runs of a judgement share.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub(crate) task: &'a str,
    pub(crate) terms: &'a SealedTerms,
    /// The tree that the work is done in, and the folder there in which the checks would run.
    pub(crate) root: &'a Path,
    pub(crate) folder: &'a Path,
    pub(crate) trees: &'a Trees,
    pub(crate) ignored: &'a Ignored,
    pub(crate) options: &'a CheckOptions,
}

pub(crate) struct Bench<'a> {
    pub(super) desk: &'a Desk,
    pub(super) site: Site<'a>,
    pub(super) runners: Runners,
    pub(super) copy: CleanCopy,
    pub(super) named_results: Globs,
    /// The files that the work changed.
    changed: Vec<TreePath>,
    needs_setup: bool,
    /// A digest of all else that a run depends on.
    surroundings: String,
    made: HashMap<String, Kept>,
    /// Those that this judgement used, in their order.
    pub(super) used: Vec<(Trial, Rc<Run>)>,
}

/// A run that could not be made has no record.
#[derive(Clone)]
pub(super) struct Kept {
    pub(super) run: Rc<Run>,
    pub(super) record: Option<SealedRecord>,
}

impl<'a> Bench<'a> {
    /// `origin` is the user's tree.
    pub(crate) fn open(desk: &'a Desk, origin: &Workspace, site: Site<'a>) -> Result<Self> {
        let mut copy = origin.clean_copy()?;
        copy.moved = copy.moved.clone().and(site.root)?;
        let steers = |name: &str| !is_secret_name(name) && !PASSING.iter().any(|start| name.starts_with(start));
        let variables: BTreeSet<_> =
            desk.caller.variables.iter().filter(|(it, _)| steers(&it.to_string_lossy())).collect();
        let facts = (
            variables,
            site.ignored.digest(),
            site.folder.strip_prefix(site.root),
            &site.terms.results,
            site.options.registered_only,
        );
        Ok(Self {
            desk,
            site,
            runners: Runners::load()?,
            copy,
            named_results: Globs::new(&site.terms.results)?,
            changed: Vec::new(),
            needs_setup: false,
            surroundings: Digest::of(format!("{facts:?} {}", env!("SOURCE_FINGERPRINT")).as_bytes()).sha256,
            made: HashMap::new(),
            used: Vec::new(),
        })
    }

    /// Says what the runs from now on are about.
    pub(crate) fn consider(&mut self, work: &Work) -> Result<()> {
        let manifests = self.runners.globs(|runner| &runner.manifests)?;
        self.changed = work.paths();
        self.needs_setup = self.changed.iter().any(|path| manifests.matches(path));
        Ok(())
    }

    pub(super) fn changed_a_manifest(&self) -> bool {
        self.needs_setup
    }

    fn commands(&self, trial: Trial) -> (&'a [OrderCheck], &'a [OrderCheck]) {
        let terms = self.site.terms;
        let is_hidden = matches!(trial, Trial::Hidden | Trial::HiddenBaseline) && !terms.hidden_checks.is_empty();
        // The new tests go with the new dependencies.
        let is_set_up = self.needs_setup && !matches!(trial, Trial::Baseline | Trial::HiddenBaseline);
        (if is_set_up { &terms.setup } else { &[] }, if is_hidden { &terms.hidden_checks } else { &terms.checks })
    }

    /// A run with another `tag` is made anew, although all else is the same.
    pub(super) fn run(&mut self, trial: Trial, tree: &Tree, tag: &str) -> Result<Kept> {
        let facts = (&self.surroundings, self.commands(trial), tree.files.name(), tag);
        let key = Digest::of(format!("{facts:?}").as_bytes()).sha256;
        let kept = match self.made.get(&key).cloned().map_or_else(|| self.look_up(&key, trial), |it| Ok(Some(it)))? {
            Some(kept) => kept,
            None => {
                let run = self.make(trial, tree)?;
                let was_made = run.checks.iter().all(|it| !matches!(it.ending, Ending::NotRun | Ending::Unable));
                let draft = self.desk.store.draft_record(RUN, self.site.task).labelled(&key);
                let record = was_made.then(|| draft.write(&run, |_| Ok(()))).transpose()?;
                Kept { run: self.share(run), record: record.as_ref().map(SealedRecord::of) }
            }
        };
        self.note(trial, &kept.run);
        self.made.insert(key, kept.clone());
        Ok(kept)
    }

    pub(super) fn note(&mut self, trial: Trial, run: &Rc<Run>) {
        if !self.used.iter().any(|(_, known)| Rc::ptr_eq(known, run)) {
            self.used.push((trial, run.clone()));
        }
    }

    fn share(&self, mut run: Run) -> Rc<Run> {
        for (_, known) in self.used.iter().take(2) {
            run.checks.iter_mut().zip(&known.checks).for_each(|(own, known)| own.tests.share_ids_with(&known.tests));
        }
        Rc::new(run)
    }

    /// A new failure on the new code is never taken from the record: what it lacked, such as a database, may be there now.
    fn look_up(&self, key: &str, trial: Trial) -> Result<Option<Kept>> {
        let store = &self.desk.store;
        let records = store.records(self.site.task, Some(RUN)).unwrap_or_default();
        let Some(record) = records.iter().rfind(|it| it.log.header.label.as_deref() == Some(key)) else {
            return Ok(None);
        };
        let Ok(run) = store.history(self.site.task)?.verified_body::<Run>(record) else { return Ok(None) };
        let known = Patterns::new(&self.site.terms.known_failures)?;
        let is_old =
            |id: &&TestId| self.used.iter().take(1).flat_map(|(_, it)| &it.checks).any(|it| it.failures().contains(id));
        let is_good = |check: &Outcome| {
            let is_expected =
                trial.is_on_old_code() || check.failures().iter().all(|id| known.matches(id) && is_old(id));
            check.call.as_ref().is_some_and(|call| store.path_of(call).exists())
                && check.ending != Ending::CutShort
                && is_expected
        };
        Ok(run
            .checks
            .iter()
            .all(is_good)
            .then(|| Kept { run: self.share(run), record: Some(SealedRecord::of(record)) }))
    }

    /// A run that an order names.
    pub(super) fn read_sealed(&mut self, trial: Trial, sealed: &SealedRecord) -> Result<Rc<Run>> {
        let record = Record::open(&self.desk.store.path_of(&sealed.id))?;
        if record.log.seal.as_ref() != Some(&sealed.seal) {
            return Err(Error::invalid(format!("the baseline {} is not the one that the order sealed", sealed.id)));
        }
        let run = self.share(record.body()?);
        self.note(trial, &run);
        Ok(run)
    }

    fn make(&mut self, trial: Trial, tree: &Tree) -> Result<Run> {
        let (setup, checks) = self.commands(trial);
        let contents = Contents { trees: self.site.trees, tree, ignored: self.site.ignored };
        let mut run = Run { trial, ..Run::default() };
        if setup.is_empty() {
            self.copy.forget_installed();
        }
        self.site.options.tell("making a clean copy");
        self.copy.fill(contents, &self.changed)?;
        if !setup.is_empty() && !self.copy.has_installed() {
            for command in setup {
                run.setup.push(self.check(command, Trial::Setup, tree)?.outcome);
                if run.setup.iter().any(|it| it.ending != Ending::Passed) {
                    let not_run =
                        |it: &OrderCheck| Outcome { command: it.command.as_str().into(), ..Outcome::default() };
                    return Ok(Run { checks: checks.iter().map(not_run).collect(), ..run });
                }
            }
            self.copy.keep_installed(tree);
            self.copy.fill(contents, &[])?;
        }
        let began = Instant::now();
        let (mut altered, mut has_named_results) = (Vec::new(), self.named_results.is_empty());
        for check in checks {
            // A formatter must not mend the work for the checks after it.
            self.copy.restore(contents, &altered)?;
            let checked = self.check(check, trial, tree)?;
            let written = checked.traces.written.into_iter().take(MOST_WRITTEN);
            run.written.extend(written.filter(|path| !is_cache_file(self.copy.root(), path, &tree.files)));
            altered = checked.traces.altered;
            run.altered.extend(altered.iter().cloned());
            has_named_results |= checked.has_named_results;
            run.checks.push(checked.outcome);
        }
        run.took_ms = began.elapsed().as_millis() as u64;
        if let Some(last) = run.checks.last_mut().filter(|_| !has_named_results && checks == self.site.terms.checks) {
            last.results_fault.get_or_insert(format!("no check wrote {}", self.site.terms.results.join(" or ")));
        }
        Ok(run)
    }

    /// Takes the hidden tests out of the copy, where an agent might look.
    pub(super) fn leave_with(&mut self, tree: &Tree) -> Result<()> {
        self.copy.fill(Contents { trees: self.site.trees, tree, ignored: self.site.ignored }, &[])
    }
}
