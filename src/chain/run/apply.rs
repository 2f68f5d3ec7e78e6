//! The step that brings a worktree's patch into the caller's tree.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::Run;
use super::item::Item;
use super::prepare::Turn;
use super::progress::Ended;
use super::spool::Spool;
use crate::base::digest::random_tag;
use crate::chain::StepStatus;
use crate::chain::check::node::Apply;
use crate::chain::template::Scope;
use crate::model::{Context, Error, Result};
use crate::store::applied::Applied;
use crate::store::judgements::APPLY;
use crate::workspace::landing::Landing;
use crate::workspace::trees::{Tree, Trees};
use crate::workspace::{Head, RecordedChanges};

/// How much of a patch is shown for approval. The approval is of all of it.
const SHOWN: u64 = 1 << 20;

impl Run<'_> {
    /// An error is a fault of the gateway's own. A patch that cannot be applied only fails the step.
    pub(crate) fn apply(&self, place: usize) -> Result<Ended> {
        let node = &self.context.checked.nodes[place];
        let failed = |error: Error| {
            Ok(Ended {
                is_finished: true,
                ..self.progress.ended_as(place, StepStatus::Failed, vec![error.to_string()])
            })
        };
        let Some(apply) = &node.apply else { return failed(Error::invalid("the step names no patch")) };
        let (items, patch) =
            match self.items_to_apply(apply).and_then(|items| Ok((self.spool_patch(apply.step, &items)?, items))) {
                Ok((patch, items)) => (items, patch),
                Err(error) => return failed(error),
            };
        let calls: Vec<String> =
            items.iter().flat_map(|item| item.own_calls()).map(|call| call.result.id.clone()).collect();
        let digest = patch.digest.sha256.clone();
        let done = |status| Ended { digest: Some(digest.clone()), ..self.progress.ended_as(place, status, Vec::new()) };
        let Some(root) = items.first().and_then(|item| item.root.as_ref()) else { return Ok(done(StepStatus::Ok)) };
        if self.context.earlier.has_applied(&node.id, &digest, &calls) {
            return Ok(done(StepStatus::Reused));
        }

        let mut shown = Vec::new();
        File::open(&patch.file.0)
            .and_then(|file| file.take(SHOWN).read_to_end(&mut shown))
            .at("read", &patch.file.0)?;
        if patch.digest.bytes > SHOWN {
            shown.extend(format!("\n[and {} more bytes]\n", patch.digest.bytes - SHOWN).bytes());
        }
        let action =
            format!("apply the patch of `{}` in {}", self.context.checked.nodes[apply.step].id, root.display());
        if let Some(unapproved) = self.approve(place, &[action], &String::from_utf8_lossy(&shown), &digest)? {
            return Ok(unapproved);
        }
        let (run, step) = (self.context.mark.run.clone(), node.id.clone());
        let record =
            Applied { run, step, calls, patch: digest.clone(), root: root.to_string_lossy().into(), tree: None };
        match self.land(root, apply.step, &items, record) {
            Ok(Some(copies)) => self.context.warn(format!(
                "the files that `{}` replaced or deleted are in {}",
                node.id,
                copies.display()
            )),
            Ok(None) => {}
            Err(error) => return failed(error),
        }
        Ok(done(StepStatus::Ok))
    }

    /// Gives the folder with the files that were replaced or deleted.
    fn land(&self, root: &Path, source: usize, items: &[&Item], mut record: Applied) -> Result<Option<PathBuf>> {
        let mut target = self.context.workspace(root)?;
        let trees = target.trees(&self.context.task)?;
        let mut landing = Landing::begin(&mut target, &trees, &self.context.cancel)?;
        let works = items.iter().map(|item| self.context.edits().work_of(source, item, landing.target, &trees));
        let works: Vec<_> = works.collect::<Result<_>>()?;
        let merge = landing.merge(&works, &mut |merged| self.check_merged(root, source, items, &trees, merged))?;
        self.check_branch(root, items)?;
        let (_no_copying, mut origins) = (self.worktrees.pause(), self.guards.origins());
        let (before, draft) = (landing.target.snapshot()?, self.context.store.draft_record(APPLY, &self.context.task));
        landing.write(&merge, Some(&draft.path), |workspace, copies| {
            let after = workspace.snapshot()?;
            let mut comparison = workspace.compare(&before, &after)?;
            let changes = RecordedChanges {
                root: record.root.clone(),
                before: before.name(),
                after: after.name(),
                overlaps: Vec::new(),
                files: std::mem::take(&mut comparison.files),
                kept: None,
            };
            record.tree = Some(changes.after.clone());
            draft.write(&record, |writer| {
                comparison.add_patch_to(writer, |_| ()).and_then(|()| changes.add_to(writer))
            })?;
            origins.note_applied(root, &changes.files);
            Ok(copies)
        })
    }

    /// A step of the chain may switch the branch, and then the chain has said where the work is to go.
    fn check_branch(&self, root: &Path, items: &[&Item]) -> Result<()> {
        let Some(first) = items.iter().flat_map(|item| item.own_calls()).next() else { return Ok(()) };
        let header = self.context.store.recipes.open(&first.result.log_path)?.log.header;
        let (then, now) = (header.chain.and_then(|mark| mark.branch), Head::of(root));
        let Some(then) = then.filter(|then| then != now.name()) else { return Ok(()) };
        let calls = self.progress.endings().flat_map(Ended::calls);
        if calls.into_iter().any(|call| call.switched_to.as_deref() == Some(now.name())) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the work was done on {then}, and the tree is now on {}; switch back and resume",
            now.name()
        )))
    }

    /// Runs each item's check on files that are not those which it passed. An agent that judged a patch is not asked
    /// again.
    fn check_merged(&self, root: &Path, source: usize, items: &[&Item], trees: &Trees, merged: &Tree) -> Result<()> {
        let Some(command) = self.context.checked.nodes[source].check.as_ref().filter(|check| check.prompt.is_none())
        else {
            return Ok(());
        };
        let mut origin = self.context.workspace(root)?;
        let copy = {
            let _one_at_a_time = self.worktrees.pause();
            let now = origin.snapshot()?;
            let ignored = origin.ignored_files(&[&merged.files, &now])?;
            origin.create_worktree(trees, merged, &ignored, &format!("chain-merged-{}", random_tag()), false)?
        };
        let mut seen = Vec::new();
        for item in items {
            let turn = Turn { attempt: 1, follows: item.last(), is_check: true, ..Turn::default() };
            let mut prepared = self.prepare(source, item, command, turn)?;
            let plan = &mut prepared.plan;
            let cwd = PathBuf::from(plan.cwd.take().unwrap_or_default());
            let depth = copy.path().iter().count();
            let cwd: PathBuf = copy.path().iter().chain(cwd.iter().skip(depth)).collect();
            fs::create_dir_all(&cwd).at("create", &cwd)?;
            (plan.cwd, plan.changes) = (Some(cwd.into()), false);
            // A resume must not take it for the check of a try.
            plan.chain
                .iter_mut()
                .for_each(|mark| (mark.step, mark.key) = (format!("{} merged", mark.step), random_tag()));
            let facts = (plan.args.clone(), plan.cwd.clone(), plan.env.clone());
            if seen.contains(&facts) {
                continue;
            }
            seen.push(facts);
            let check = self.call(source, command, &prepared, &self.context.cancel)?;
            self.report(source, &prepared, &check);
            self.progress.record_failure(source, std::slice::from_ref(&check))?;
            if !check.reasons.is_empty() {
                let (id, reasons) = (&check.result.id, check.reasons.join("; "));
                return Err(Error::invalid(format!("on the merged result, the check failed in {id}: {reasons}")));
            }
        }
        Ok(())
    }

    fn items_to_apply(&self, apply: &Apply) -> Result<Vec<&Item>> {
        let (source, id) = (self.progress.ended(apply.step), &self.context.checked.nodes[apply.step].id);
        let items: Vec<&Item> = match &apply.item {
            Some(expression) if source.step.status != StepStatus::NotNeeded => {
                let (steps, _) = self.progress.values(expression.0.uses.iter().copied())?;
                let place = self.context.checked.templates.evaluate(expression, Scope { steps: &steps, item: None })?;
                let item = place.as_usize().and_then(|place| source.items.get(place));
                vec![item.ok_or_else(|| {
                    Error::invalid(format!(
                        "`{id}` has no item {place:?}; its {} items count from 0",
                        source.items.len()
                    ))
                })?]
            }
            _ => source.chosen_items().collect(),
        };
        if items.iter().any(|item| !item.has_passed) || (apply.item.is_none() && !source.has_passed()) {
            return Err(Error::invalid(format!("the work of `{id}` did not pass, so it is not applied")));
        }
        if items.iter().any(|item| item.root != items[0].root) {
            return Err(Error::invalid(format!(
                "the items of `{id}` ran in different work trees; apply each by itself"
            )));
        }
        Ok(items)
    }

    /// What is shown for approval. A file that is too large for a patch is named, with its id.
    fn spool_patch(&self, place: usize, items: &[&Item]) -> Result<Spool> {
        let changes: Vec<_> =
            items.iter().map(|item| self.context.edits().net_change(place, item)).collect::<Result<_>>()?;
        Spool::fill(&self.context.store, |out| {
            changes.iter().try_for_each(|net| {
                net.write(out)?;
                let large = net.files().into_iter().filter(|file| !file.in_patch);
                large.into_iter().try_for_each(|file| {
                    let id = file.new.map_or("deleted".into(), |new| new.id);
                    writeln!(out, "[{} is too large to show: {id}]", file.path.quoted())
                })
            })
        })
    }
}
