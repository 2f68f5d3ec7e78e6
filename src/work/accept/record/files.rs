//! Each file that changed since the order: work or by-product, by whom, and whether it was allowed.

use std::collections::BTreeSet;

use super::Case;
use super::authors::{Tracer, Trail};
use super::calls::{Calls, Role};
use crate::call::net_change::hidden_by;
use crate::model::Result;
use crate::store::Store;
use crate::work::acceptance::{Criterion, JudgedFile};
use crate::work::judge::{Change, ChangeKind, Fault, FaultKind};
use crate::workspace::copy::{hides_itself, is_cache_file};
use crate::workspace::trees::Work;
use crate::workspace::{Globs, TreePath};

const CHECK: &str = "check";
const CACHE: &str = "cache";
/// Installed dependencies that git does not ignore are thousands of files, and none is of interest.
const MOST_LISTED: usize = 20;

pub(crate) struct Files {
    pub(crate) listed: Vec<JudgedFile>,
    pub(crate) work: Vec<TreePath>,
    pub(crate) by_products: BTreeSet<TreePath>,
    pub(crate) authors: Criterion,
    pub(crate) scope: Vec<Fault>,
    pub(crate) warnings: Vec<String>,
}

pub(crate) fn judge(store: &Store, case: &Case<'_>, calls: &Calls) -> Result<Files> {
    let (order, tracer, sorter) = (case.order, Tracer::new(case, calls), Sorter::new(case, calls)?);
    // A file that was put back as it was is none of them.
    let paths = case.at_order.differences(case.now);
    let (bounds, mut listed, mut work, mut warnings, mut changes) =
        (order.terms.bounds()?, Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let is_running = |id| Fault::about(FaultKind::CallRunning, id, "is still running; wait for it or cancel it");
    let mut author_faults: Vec<Fault> = calls.running.iter().map(is_running).collect();
    let Work { start, end } = case.bytes;
    let has_other_bytes =
        |path: &TreePath| start.files.get(path).map(|it| &it.id) != end.files.get(path).map(|it| &it.id);
    let unseen = case.bytes.paths().into_iter().filter(|it| paths.binary_search(it).is_err() && has_other_bytes(it));
    changes.extend(unseen.map(|path| Change { path, kind: ChangeKind::Aside }));
    let untracked =
        case.untracked.iter().filter(|path| !sorter.is_own_file(path) && sorter.report.as_ref() != Some(path));
    changes.extend(untracked.map(|path| Change { path: path.clone(), kind: ChangeKind::Untracked }));
    let mut by_products = BTreeSet::new();
    for path in paths {
        let (trail, old) = (tracer.follow(&path), case.at_order.get(&path));
        let by_product = sorter.by_product(&path, &trail);
        if by_product == Some(CACHE) && by_products.len() > MOST_LISTED {
            by_products.insert(path);
            continue;
        }
        let unexplained = if by_product.is_some() || bounds.allow.matches(&path) { &[][..] } else { &trail.faults };
        let change = Change {
            path: path.clone(),
            kind: if by_product.is_some() { ChangeKind::Aside } else { ChangeKind::Work },
        };
        // What a run of the tests leaves among protected ones has changed none.
        let is_left_behind = old.is_none() && matches!(by_product, Some(CACHE | CHECK | "ignores_itself"));
        let trespass = bounds.fault_of(&change).filter(|_| !is_left_behind);
        author_faults.extend(unexplained.iter().map(|fault| Fault::about(FaultKind::AuthorUnknown, &path, fault)));
        changes.extend((!is_left_behind).then_some(change));
        if let Some(check) = trail.checks.last().filter(|_| !is_left_behind) {
            let is_left = order.origin.is_some() && by_product.is_some();
            let consequence = if is_left { "; that change is not applied with the work" } else { "" };
            warnings.push(format!("{path} changed during the check {}{consequence}", check.id));
        }
        let authors = trail.workers.iter().chain(&trail.checks);
        listed.push(JudgedFile {
            authors: authors.flat_map(|call| call.authors_of(&path)).collect(),
            by_product: by_product.map(Into::into),
            faults: unexplained.iter().cloned().chain(trespass.map(|fault| fault.message)).collect(),
            ..JudgedFile::of(&path, old, case.now.get(&path))
        });
        match by_product {
            Some(_) => _ = by_products.insert(path),
            None => work.push(path),
        }
    }
    for file in work.iter().filter(|path| path.is_ignore_file() && !order.terms.protect.is_empty()) {
        let workers = calls.all.iter().filter(|call| call.role == Role::Worker).map(|call| store.open(&call.id));
        let hidden = hidden_by(workers, &order.root, file, case.now)?;
        changes.retain(|change| !hidden.contains(&change.path));
        changes.extend(hidden.into_iter().map(|path| Change { path, kind: ChangeKind::HiddenBy(file.clone()) }));
    }
    if !author_faults.is_empty() || !order.delegates.is_empty() {
        let unrecorded = calls.all.iter().filter(|call| call.role == Role::Worker && call.edits.is_none());
        warnings.extend(unrecorded.map(|call| format!("{} recorded no changes, and is credited with none", call.id)));
    }
    let authors_hold = match order.delegates.is_empty() {
        true => "every change was made during a call of the task",
        false => "every change was made during a delegate's call",
    };
    Ok(Files {
        listed,
        work,
        by_products,
        authors: Criterion::judged("authors", authors_hold, author_faults),
        scope: bounds.judge(&changes),
        warnings,
    })
}

/// Tells work from by-products.
struct Sorter<'a> {
    case: &'a Case<'a>,
    scope: Globs,
    /// Of the CLIs that were called.
    own_files: Vec<Globs>,
    report: Option<TreePath>,
}

impl<'a> Sorter<'a> {
    fn new(case: &'a Case<'a>, calls: &Calls) -> Result<Self> {
        let order = case.order;
        let was_called = |name: &str| calls.all.iter().any(|call| call.element == name);
        let own_files = order.own_files.iter().filter(|(name, _)| was_called(name));
        Ok(Self {
            case,
            scope: Globs::new(&order.terms.scope)?,
            own_files: own_files.map(|(_, globs)| Globs::new(globs)).collect::<Result<_>>()?,
            report: case.report.and_then(|report| TreePath::relative(case.root(), report.file.as_ref()?)),
        })
    }

    fn is_own_file(&self, path: &TreePath) -> bool {
        self.own_files.iter().any(|globs| globs.matches(path))
    }

    fn by_product(&self, path: &TreePath, trail: &Trail<'_>) -> Option<&'static str> {
        let is_leftover = self.case.at_order.get(path).is_none() && self.case.leftovers.contains(path);
        if self.is_own_file(path) {
            Some("own_file")
        } else if super::was_carried(self.case.order, self.case.at_order, self.case.bytes, path) {
            Some("ignored")
        } else if is_leftover || (!trail.checks.is_empty() && trail.workers.is_empty() && trail.faults.is_empty()) {
            Some(CHECK)
        } else if self.report.as_ref() == Some(path) && !self.is_ordered_work(path, trail) {
            Some("report")
        } else {
            let cache = || is_cache_file(self.case.root(), path, self.case.at_order).then_some(CACHE);
            hides_itself(self.case.root(), path, self.case.at_order).then_some("ignores_itself").or_else(cache)
        }
    }

    /// The goal may be to write the very file that is given as the report.
    fn is_ordered_work(&self, path: &TreePath, trail: &Trail<'_>) -> bool {
        let is_named = !self.case.order.terms.read_only && !self.scope.is_empty() && self.scope.matches(path);
        is_named && !trail.workers.is_empty() && trail.faults.is_empty()
    }
}
