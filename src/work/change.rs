//! `judge`: any change, whoever made it, with no order and no recorded call.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Desk;
use super::accept::sealing::Attached;
use super::acceptance::{Acceptance, Criterion, JudgedFile};
use super::checks::{Bench, CheckOptions, Site, Tried, check_options};
use super::judge::{Change, ChangeKind, Fault, FaultKind};
use super::order::make::plain_name;
use super::terms::{SealedTerms, Sealer, Terms};
use crate::base::digest::Digest;
use crate::model::{Error, Result};
use crate::spec::project::{PROJECT_FILE, ProjectFile};
use crate::workspace::copy::{hides_itself, is_cache_file};
use crate::workspace::trees::Trees;
use crate::workspace::{Since, TreePath, Workspace};

/// A change to judge, for [`Gateway::judge`](crate::Gateway::judge).
///
/// ```
/// use cli_gateway::{JudgeRequest, Terms};
///
/// let request = JudgeRequest::new().since("origin/main").terms(Terms::new().check("cargo test"));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct JudgeRequest {
    since: Option<String>,
    terms: Terms,
    cwd: Option<PathBuf>,
    pub(crate) checks: CheckOptions,
}

impl JudgeRequest {
    /// The tree against HEAD, by the project's own terms.
    pub fn new() -> Self {
        Self::default()
    }

    /// The change starts where HEAD left this branch or commit.
    pub fn since(self, name: impl Into<String>) -> Self {
        Self { since: Some(name.into()), ..self }
    }

    /// Terms over those of the project.
    pub fn terms(self, terms: Terms) -> Self {
        Self { terms, ..self }
    }

    /// Judges the tree that this folder is in, instead of the working directory's.
    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(folder.into()), ..self }
    }

    check_options!();
}

/// A change that has been read, and where its judgement is to be sealed.
pub(crate) struct Subject<'a> {
    pub(crate) task: &'a str,
    pub(crate) workspace: Workspace,
    pub(crate) trees: &'a Trees,
    pub(crate) folder: &'a Path,
    pub(crate) since: Since,
}

impl Desk {
    pub(crate) fn judge_change(&self, request: &JudgeRequest) -> Result<Acceptance> {
        let (root, folder) = self.tree_around(request.cwd.as_deref())?;
        let mut workspace = self.workspace(&root, None)?;
        let commit = workspace.start_commit(request.since.as_deref())?;
        // The judgements of one start are one task, so that they share its runs.
        let name = plain_name(&root.file_name().unwrap_or_default().to_string_lossy());
        let task = format!("judge-{name}-{:.8}", Digest::of(format!("{root:?}{commit:?}").as_bytes()).sha256);
        let trees = workspace.trees(&task)?;
        let since = workspace.since(&trees, workspace.files_of(commit.as_deref())?)?;

        let sealer = Sealer { desk: self, trees: &trees, root: &root, folder: &folder, options: &request.checks };
        let (start, end, file) = (&since.work.start, &since.work.end, TreePath::from(PROJECT_FILE));
        let (mut terms, mut warnings) = (sealer.seal(ProjectFile::of(&trees, start)?, &request.terms)?, Vec::new());
        if start.files.get(&file).is_none() && root.join(PROJECT_FILE).exists() {
            terms.allow.push(format!("/{PROJECT_FILE}"));
            warnings
                .push(format!("{PROJECT_FILE} was not there at the start, so its terms do not count; commit it first"));
        }
        if terms.checks.is_empty() {
            terms.checks = sealer.found_checks(&[start, end])?;
            let commands: Vec<String> = terms.checks.iter().map(|check| format!("`{}`", check.command)).collect();
            request.checks.tell(&format!("no check was given, so {} is taken", commands.join(" and ")));
        }
        let mut start = vec!["cli-gateway", "judge"];
        start.extend(request.since.iter().flat_map(|name| ["--since", name]));
        let subject = Subject { task: &task, workspace, trees: &trees, folder: &folder, since };
        self.judge_subject(subject, &terms, &request.checks, |acceptance, remedy| {
            acceptance.warnings.splice(..0, warnings);
            acceptance.remedy = request.terms.clone().with_remedy(remedy).map(|terms| terms.command_line(&start));
        })
    }

    /// `finish` may add to the acceptance before it is sealed.
    pub(crate) fn judge_subject(
        &self,
        Subject { task, mut workspace, trees, folder, since }: Subject<'_>,
        terms: &SealedTerms,
        options: &CheckOptions,
        finish: impl FnOnce(&mut Acceptance, super::judge::Remedy),
    ) -> Result<Acceptance> {
        let (root, Since { work: whole, before, after }) = (workspace.root().to_owned(), since);
        let known = &whole.start.files;
        let is_a_tools = |path: &TreePath| is_cache_file(&root, path, known) || hides_itself(&root, path, known);
        let caches: BTreeSet<TreePath> = whole.paths().into_iter().filter(is_a_tools).collect();
        let mut work = whole.clone().only(|path| !caches.contains(path));
        let ignored = workspace.ignored_files(&[&work.start.files, &work.end.files])?;
        let ignored = workspace.without_newly_ignored(ignored, trees, &work.start, &whole.end)?;
        let files: Vec<&TreePath> =
            work.start.files.paths().chain(work.end.files.paths()).chain(ignored.paths()).collect();
        let warnings = terms.check_globs(&root, &files)?;
        let bounds = terms.bounds()?;

        let (mut tried, mut leftovers) = (Tried::not_judged("nothing changed"), BTreeSet::new());
        let mut needed = Vec::new();
        if !work.paths().is_empty() || terms.read_only {
            let site = Site { task, terms, root: &root, folder, trees, ignored: &ignored, options };
            let mut bench = Bench::open(self, &workspace, site)?;
            bench.consider(&work)?;
            let old = bench.old(&work.start, None)?;
            leftovers = bench.leftovers(&work, &old)?;
            work = work.only(|path| !leftovers.contains(path) || whole.start.files.get(path).is_some());
            if !work.paths().is_empty() || terms.read_only {
                tried = bench.try_work(&work, old)?;
            }
            drop(bench);
            // Nothing says which ignored files were there at the start, and a source among them would be in no commit.
            let mut named = if tried.passes() { ignored.newly_named(trees, &work)? } else { Vec::new() };
            named.retain(|path| !leftovers.contains(path) && !bounds.allow.matches(path));
            if !named.is_empty() {
                let rest = ignored.without(&named);
                let mut bench = Bench::open(self, &workspace, Site { ignored: &rest, ..site })?;
                if bench.consider(&work).and_then(|()| bench.only_the_work_fails(&work))? {
                    let words = "is ignored by git, and the checks now fail without it";
                    needed.extend(
                        named.iter().take(20).map(|path| Fault::about(FaultKind::NeedsIgnoredFile, path, words)),
                    );
                }
            }
        }
        if options.cancel.is_cancelled() {
            return Err(Error::invalid("the judgement was cancelled"));
        }
        let (paths, mut changes, mut listed) = (work.paths(), Vec::new(), Vec::new());
        // An environment that git does not ignore is thousands of files, and none is of interest.
        for path in whole.paths().into_iter().filter(|path| !caches.contains(path)) {
            let is_work = paths.binary_search(&path).is_ok();
            let file = JudgedFile::of(&path, whole.start.files.get(&path), whole.end.files.get(&path));
            let change = Change { path, kind: ChangeKind::Work };
            let faults = bounds.fault_of(&change).filter(|_| is_work).map(|fault| fault.message).into_iter().collect();
            listed.push(JudgedFile { by_product: (!is_work).then(|| "check".into()), faults, ..file });
            changes.extend(is_work.then_some(change));
        }
        let mut faults = [bounds.judge(&changes), needed].concat();
        let mut moved = after.differences(&workspace.snapshot()?);
        moved.retain(|path| !leftovers.contains(path) && !is_cache_file(&root, path, &work.end.files));
        faults.extend(Fault::tree_changed(&moved));

        let mut acceptance = Acceptance {
            task: task.into(),
            root: Some(root.to_string_lossy().into()),
            criteria: vec![Criterion::judged("scope", bounds.holds(paths.len(), trees.lines_of(&work)?), faults)],
            files: listed,
            warnings,
            tree: Some(after.name()),
            kept_tree: Some(trees.keep(&work.start).and(trees.keep(&work.end))?.0),
            ..Acceptance::default()
        };
        let remedy = acceptance.add_trials(tried);
        acceptance.accepted = !acceptance.rejected();
        acceptance.note_blobs(&work.end.files);
        finish(&mut acceptance, remedy);
        let (mut attached, mut judged) = (Attached::default(), before.clone());
        paths.iter().for_each(|path| judged.set(path, after.get(path)));
        attached.add_changes(&self.store, &mut workspace, trees, (&before, &work.start), &judged)?;
        attached.write(&self.store, acceptance)
    }
}
