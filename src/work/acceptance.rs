//! How work was judged against its order, as it is sealed and read back.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::checks::{CheckRun, Tried};
use super::judge::{Fault, FaultKind, Finding, Remedy, TestSummary};
use super::order::Order;
use crate::log::is_record_name;
use crate::model::{ChangeStatus, Result, Trial};
use crate::store::Store;
use crate::store::ledger::history::History;
use crate::store::records::{Record, SealedRecord};
use crate::workspace::{Content, TreePath, TreeState, Workspace, holds_blob};

pub(crate) const ACCEPTANCE: &str = "acceptance";
/// The criteria that the runs of the checks decide.
pub(crate) const ABOUT_TESTS: [&str; 4] = ["checks", "old_tests", "proof", "hidden"];

/// How work was judged.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(title = "cli-gateway acceptance"))]
#[non_exhaustive]
pub struct Acceptance {
    /// The task's id.
    pub task: String,
    /// The checks were run, and no criterion failed.
    pub accepted: bool,
    /// No check was run and no record was written, so the work cannot be `accepted`.
    pub dry_run: bool,
    /// The id of the order's record. Null if the order cannot be used, or if there is none, as with `judge`.
    pub order: Option<String>,
    /// The root of the tree that was judged.
    #[serde(default)]
    pub root: Option<String>,
    /// What was changed in the order's terms since it was made, as options of the command.
    #[serde(default)]
    pub amendments: Vec<String>,
    /// The criteria, in order.
    pub criteria: Vec<Criterion>,
    /// The files that changed since the order, by path.
    pub files: Vec<JudgedFile>,
    /// How the tests went. Null if no check gave a result for each test.
    #[serde(default)]
    pub tests: Option<TestSummary>,
    /// The checks, as they ran on the work, and on its merged result if there was one.
    pub checks: Vec<CheckRun>,
    /// The other runs that the judgement rests on, such as those on the old code.
    #[serde(default)]
    pub other_runs: Vec<CheckRun>,
    /// The command that would allow those faults which a user can allow.
    #[serde(default)]
    pub remedy: Option<String>,
    /// The changed files that the report does not name.
    pub unreported_files: Vec<String>,
    /// The files that the report seems to name as changed, and that are not.
    pub unchanged_files: Vec<String>,
    /// What deserves a look, and is no fault.
    pub warnings: Vec<String>,
    /// Names the state of the tree that was judged.
    pub tree: Option<String>,
    /// The root of the tree that the work was brought into, if it was.
    pub applied_to: Option<String>,
    /// The folder with a copy of each file that this replaced or deleted, if any.
    #[serde(default)]
    pub replaced_files: Option<String>,
    /// The branch that the work was committed to, if it was.
    #[serde(default)]
    pub branch: Option<String>,
    /// Names the kept tree that holds the work: the order's, with the changed files that are no by-products.
    #[serde(default)]
    pub kept_tree: Option<String>,
    /// Why accepted work could not land. It is then still in its worktree.
    pub apply_error: Option<String>,
    /// The record that holds it. It is null after a dry run, and inside that record.
    pub record: Option<SealedRecord>,
}

/// One thing that must hold for work to be accepted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Criterion {
    /// `order`, `delegates`, `authors`, `scope`, `checks`, `old_tests`, `proof`, `hidden` or `report`.
    pub name: String,
    /// Whether it holds. Null if it was not judged.
    pub ok: Option<bool>,
    /// What holds, or why it was not judged. If it fails, its first fault.
    pub summary: String,
    /// Each reason why it fails.
    #[serde(deserialize_with = "Fault::read_all")]
    pub faults: Vec<Fault>,
}

/// A file that changed since the order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct JudgedFile {
    /// From the work tree's root, with `/`.
    pub path: String,
    /// How it differs from the order's tree. A rename is a deletion and an addition. Null if it was changed back.
    pub status: Option<ChangeStatus>,
    /// The calls that are credited with changing it, oldest first.
    pub authors: Vec<Author>,
    /// Why it is no part of the work: `check`, `cache`, `own_file`, `ignored`, `report` or `ignores_itself`.
    pub by_product: Option<String>,
    /// The blob id of its bytes as they were accepted or, once the work is applied, as they landed.
    #[serde(default)]
    pub blob: Option<String>,
    /// Why it stands in the way of acceptance.
    pub faults: Vec<String>,
}

/// A call during which a file changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Author {
    /// The call's id.
    pub call: String,
    /// Its element.
    pub cli: String,
}

impl Acceptance {
    /// In the ledger's order. It is an error if any was altered.
    pub(crate) fn all_of(records: &[Record], history: &History) -> Result<Vec<Self>> {
        let mut records: Vec<&Record> = records.iter().collect();
        records.sort_by_key(|record| history.entry(&record.log.id()).sealed);
        let read = |record| Ok(Self { record: Some(SealedRecord::of(record)), ..history.verified_body(record)? });
        records.into_iter().map(read).collect()
    }

    /// Whether a criterion fails. A dry run may be neither accepted nor rejected.
    pub fn rejected(&self) -> bool {
        self.criteria.iter().any(|criterion| criterion.ok == Some(false))
    }

    /// Each reason why the criterion of this name fails.
    pub(crate) fn faults(&self, name: &'static str) -> impl Iterator<Item = &Fault> {
        self.criteria.iter().filter(move |criterion| criterion.name == name).flat_map(|criterion| &criterion.faults)
    }

    /// Adds the criteria about tests, and gives what would allow the faults so far.
    pub(crate) fn add_trials(&mut self, tried: Tried) -> Remedy {
        let criterion = |(name, finding)| match finding {
            Finding::Holds(words) => Criterion::judged(name, words, Vec::new()),
            Finding::Fails(faults) => Criterion::judged(name, "", faults),
            Finding::NotJudged(why) => Criterion::not_judged(name, why),
        };
        self.criteria.extend(ABOUT_TESTS.into_iter().zip(tried.ruling.findings).map(criterion));
        (self.checks, self.other_runs) = tried.runs.into_iter().partition(|run| run.trial == Trial::Delivered);
        self.tests = tried.ruling.tests;
        self.warnings.extend(tried.warnings);
        let is_about_a_file = |fault: &&Fault| {
            use FaultKind::{AuthorUnknown, NeedsIgnoredFile, OutOfScope, Protected, ProtectedHidden, ReadOnly};
            [AuthorUnknown, NeedsIgnoredFile, OutOfScope, Protected, ProtectedHidden, ReadOnly].contains(&fault.kind)
        };
        let mut remedy = tried.ruling.remedy;
        remedy.allow.extend(self.all_faults().filter(is_about_a_file).filter_map(|fault| fault.subject.clone()));
        remedy
    }

    /// Its remedy ends with an `accept`, which is to land the work by these options.
    pub(crate) fn landing_with(self, options: &str) -> Self {
        Self { remedy: self.remedy.map(|command| format!("{command} {options}")), ..self }
    }

    /// The faults as an agent may be told them. Of the hidden tests it learns only that some fail.
    pub(crate) fn faults_for_an_agent(&self) -> Vec<String> {
        let (hidden, open): (Vec<_>, Vec<_>) = self.all_faults().partition(|it| it.kind == FaultKind::HiddenFails);
        let hidden = (!hidden.is_empty()).then(|| {
            "tests that you cannot see fail; read the goal again, and think of the cases that you have left out".into()
        });
        open.iter().map(|fault| fault.message.clone()).chain(hidden).collect()
    }

    /// What the failing checks printed, within so many bytes.
    pub(crate) fn failing_output(&self, most: usize) -> String {
        let runs = self.checks.iter().chain(&self.other_runs);
        let shown = runs
            .filter_map(|run| Some(format!("\n`{}` {}:\n{}", run.command, run.trial.in_words(), run.output.as_ref()?)));
        let text = shown.collect::<String>().replace('\0', "");
        text[..text.floor_char_boundary(most)].into()
    }

    pub(crate) fn all_faults(&self) -> impl Iterator<Item = &Fault> {
        self.criteria.iter().flat_map(|criterion| &criterion.faults)
    }

    /// Where the work went, or why it did not.
    pub(crate) fn landing_remarks(&self) -> Vec<String> {
        let labelled =
            [("applied to", &self.applied_to), ("on the branch", &self.branch), ("not applied:", &self.apply_error)];
        labelled.into_iter().filter_map(|(label, text)| Some(format!("{label} {}", text.as_ref()?))).collect()
    }

    /// Notes the bytes that each file of the work has in this tree.
    pub(crate) fn note_blobs(&mut self, tree: &TreeState) {
        for file in &mut self.files {
            file.blob = tree.get(&file.path.as_str().into()).map(|content| content.id.to_string());
        }
    }

    /// The files of the work that are no longer as it left them. Nothing, if it is in no tree that can be read.
    pub(crate) fn files_changed_since(&self, store: &Store, order: Option<&Order>) -> Vec<String> {
        let root = self.applied_to.as_ref().or(self.root.as_ref()).or(order.map(|order| &order.root));
        let root = Path::new(root.map_or("", String::as_str));
        if !root.is_dir() || (self.applied_to.is_none() && self.branch.is_some()) {
            return Vec::new();
        }
        let work = self.files.iter().filter(|file| file.status.is_some() && file.by_product.is_none());
        if self.kept_tree.is_none() {
            // An older acceptance has a name for the whole tree, and nothing for each file.
            let now = self.applied_to.is_none().then(|| Workspace::name_now(root, &store.dir)).flatten();
            return work.filter(|_| now.is_some() && now != self.tree).map(|file| file.path.clone()).collect();
        }
        let changed = work.filter(|file| !holds_blob(&root.join(&file.path), file.blob.as_deref()));
        changed.map(|file| file.path.clone()).collect()
    }

    /// The ids of the calls that it rests on: those that changed its files, and its checks.
    pub(crate) fn calls(&self) -> BTreeSet<&str> {
        let authors = self.files.iter().flat_map(|file| &file.authors).map(|author| &author.call);
        let checks = self.checks.iter().chain(&self.other_runs).flat_map(|check| &check.call);
        // An author may be the record of a patch that a chain applied.
        authors.chain(checks).map(String::as_str).filter(|id| !is_record_name(id)).collect()
    }
}

impl JudgedFile {
    pub(crate) fn of(path: &TreePath, old: Option<&Content>, new: Option<&Content>) -> Self {
        let status = match (old, new) {
            _ if old == new => None,
            (None, _) => Some(ChangeStatus::Added),
            (_, None) => Some(ChangeStatus::Deleted),
            _ => Some(ChangeStatus::Modified),
        };
        Self { path: path.to_string(), status, authors: Vec::new(), by_product: None, blob: None, faults: Vec::new() }
    }
}

impl Criterion {
    /// Its name for people.
    pub(crate) fn label(&self) -> String {
        self.name.replace('_', " ")
    }

    /// `holds` says what is so if there are no faults.
    pub(crate) fn judged(name: &str, holds: impl Into<String>, faults: Vec<Fault>) -> Self {
        let summary = faults.first().map(Fault::to_string).unwrap_or_else(|| holds.into());
        Self { name: name.into(), ok: Some(faults.is_empty()), summary, faults }
    }

    pub(crate) fn not_judged(name: &str, why: &str) -> Self {
        Self { name: name.into(), ok: None, summary: why.into(), faults: Vec::new() }
    }
}

impl Store {
    /// The task's acceptances, oldest first. It is an error if one was altered.
    pub(crate) fn acceptances(&self, task: &str) -> Result<Vec<Acceptance>> {
        Acceptance::all_of(&self.records(task, Some(ACCEPTANCE))?, &self.history(task)?)
    }
}
