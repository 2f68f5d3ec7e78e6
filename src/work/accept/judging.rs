//! Gathering what an order's work is judged by: its files, the record, and the runs of its checks.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use super::record::{self, Case, Judged};
use super::request::AcceptRequest;
use super::sealing::Attached;
use crate::base::text::{printable, shell_quote};
use crate::model::{Context, Error, Result};
use crate::store::judgements::APPLY;
use crate::store::records::Record;
use crate::store::{Among, Query};
use crate::work::acceptance::Acceptance;
use crate::work::checks::Tried;
use crate::work::judge::{Change, ChangeKind, Fault, Finding};
use crate::work::order::TREE_SECTION;
use crate::work::order::opened::Ordered;
use crate::work::terms::Terms;
use crate::workspace::copy::{Guarded, is_cache_file};
use crate::workspace::trees::{Tree, Trees, Work};
use crate::workspace::{TreePath, TreeState, Workspace};

impl Ordered<'_> {
    /// Also gives the work, and the whole tree that was judged.
    pub(super) fn judge(
        &self,
        request: &AcceptRequest,
        record: &Record,
        attached: &mut Attached,
    ) -> Result<(Acceptance, Work, Tree)> {
        let (store, order, root) = (self.store, &self.order, Path::new(&self.order.root));
        if !root.is_dir() {
            return Err(Error::usage(printable(&format!("the order's tree, {}, is gone", order.root))));
        }
        let section = record.log.section(TREE_SECTION).ok_or_else(|| io::Error::other("it lists no files"));
        let at_order = section.and_then(TreeState::read).at("read", &record.log.path)?;
        let (mut workspace, known) = (self.workspace_at(&order.root)?, self.known_paths(&at_order)?);
        let now = workspace.read_every_file(&known)?;
        let trees = workspace.trees(&order.task)?;
        let end = trees.read(root, now.paths())?;
        let whole = Work { start: self.start_tree(&trees, (&at_order, &now), &end)?, end: end.clone() };
        let is_carried = |path: &TreePath| record::was_carried(order, &at_order, &whole, path);
        let whole = whole.clone().only(|path| !is_carried(path));
        let (mut leftovers, no_aliases) = (BTreeSet::new(), BTreeMap::new());
        let case = Case {
            order,
            order_id: &record.log.id(),
            seal_was_given: request.seal.is_some(),
            at_order: &at_order,
            indexed: self.start.as_ref().map_or(&no_aliases, |start| &start.indexed),
            now: &now,
            bytes: &whole,
            leftovers: &BTreeSet::new(),
            untracked: &[],
            report: attached.report.as_ref(),
            inside: &self.desk.caller.lineage(),
        };
        let without = |by_products: &BTreeSet<TreePath>| whole.clone().only(|path| !by_products.contains(path));

        let tried = match &order.terms.checks[..] {
            [] => Tried::nothing(
                Finding::Holds("the order has none, so the work is judged by its files alone".into()),
                "there is no check",
            ),
            _ => {
                let mut work = without(&record::judge(store, &case)?.by_products);
                let ignored =
                    (!request.dry_run).then(|| self.ignored(&trees, &work.start)).transpose()?.unwrap_or_default();
                let mut bench = self.bench(&order.terms, &trees, &ignored, &request.checks)?;
                if request.dry_run {
                    let old = order.baseline.as_ref().map(|sealed| bench.old(&work.start, Some(sealed))).transpose()?;
                    leftovers.extend(old.iter().flat_map(|old| old.written()).cloned());
                    Tried::not_judged("a dry run runs none")
                } else {
                    bench.consider(&work)?;
                    let old = bench.old(&work.start, order.baseline.as_ref())?;
                    leftovers = bench.leftovers(&work, &old)?;
                    work = work.only(|path| !leftovers.contains(path) || whole.start.files.get(path).is_some());
                    match work.paths().is_empty() && !order.terms.read_only {
                        true => Tried::not_judged("nothing changed"),
                        false => bench.try_work(&work, old)?,
                    }
                }
            }
        };
        let untracked = self.changes_to_ignored(&workspace, &trees, [&at_order, &now], &leftovers)?;
        let case = Case { leftovers: &leftovers, untracked: &untracked, ..case };
        let Judged { mut acceptance, by_products, mut scope, report } = record::judge(store, &case)?;
        let work = without(&by_products);

        let bounds = order.terms.bounds_of_the_repository()?;
        let mut shared = self.changes_in_the_repository(&trees)?;
        shared.retain(|change| {
            let fault = bounds.fault_of(&Change { path: change.path(), kind: ChangeKind::Untracked });
            let fault = fault.map(|fault| Fault { message: format!("{fault}: {change}"), ..fault });
            fault.map(|fault| scope.push(fault)).is_none() && order.origin.is_some()
        });
        acceptance.warnings.extend(self.changes_outside(&trees, &shared)?);
        // What is kept must be what is judged.
        let mut moved = now.differences(&workspace.read_every_file(&known)?);
        moved.retain(|it| !by_products.contains(it) && !leftovers.contains(it) && !is_cache_file(root, it, &now));
        scope.extend(Fault::tree_changed(&moved));
        let holds =
            bounds.holds(acceptance.files.iter().filter(|it| it.by_product.is_none()).count(), trees.lines_of(&work)?);
        acceptance.criteria.push(crate::work::acceptance::Criterion::judged("scope", holds, scope));
        let remedy = Terms::new().with_remedy(acceptance.add_trials(tried));
        acceptance.remedy = remedy.map(|terms| {
            let accept = shell_quote(&["cli-gateway", "accept", &order.task]);
            format!(
                "{} && {accept}{}",
                terms.command_line(&["cli-gateway", "order", &order.task, "--amend"]),
                request.landing_options()
            )
        });
        acceptance.criteria.push(report);
        (acceptance.dry_run, acceptance.accepted) = (request.dry_run, !request.dry_run && !acceptance.rejected());
        if !request.dry_run {
            trees.keep(&work.start).and(trees.keep(&end))?;
            acceptance.kept_tree = Some(trees.keep(&work.end)?.0);
            acceptance.note_blobs(&work.end.files);
            attached.add_changes(store, &mut workspace, &trees, (&at_order, &work.start), &now)?;
        }
        Ok((acceptance, work, end))
    }

    fn changes_to_ignored(
        &self,
        workspace: &Workspace,
        trees: &Trees,
        known: [&TreeState; 2],
        leftovers: &BTreeSet<TreePath>,
    ) -> Result<Vec<TreePath>> {
        let Some(id) = self.start.as_ref().and_then(|start| start.guarded.as_ref()) else { return Ok(Vec::new()) };
        let mut changed = trees.load_value::<Guarded>(id)?.changes(&workspace.ignored_files(&known)?, known[0]);
        changed.retain(|path| !leftovers.contains(path));
        Ok(changed)
    }

    /// The files that the order or a call has seen, which a later ignore rule must not hide.
    fn known_paths(&self, at_order: &TreeState) -> Result<Vec<TreePath>> {
        let mut paths: Vec<TreePath> = at_order.paths().cloned().collect();
        let rows = self.store.select(&Query { among: Among::All, task: Some(&self.order.task), ..Query::default() })?;
        for row in rows.iter().filter(|row| row.record.as_deref().is_none_or(|kind| kind == APPLY)) {
            // A log that cannot be read is found when the calls are judged.
            let changes = self.store.open_listed(&row.id).and_then(|call| call.recorded_changes().ok()?);
            if let Some(changes) = changes.filter(|changes| changes.root == self.order.root) {
                paths.extend(changes.files.into_iter().map(|file| file.path));
            }
        }
        Ok(paths)
    }
}
