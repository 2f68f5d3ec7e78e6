//! Landing accepted work: in the tree that its order was made in, or on a new branch.

use std::path::Path;

use super::sealing::Attached;
use crate::base::text::{excerpt, printable, shell_quote};
use crate::model::{Error, Result};
use crate::work::accept::request::AcceptRequest;
use crate::work::acceptance::{ACCEPTANCE, Acceptance};
use crate::work::order::Order;
use crate::work::order::opened::Ordered;
use crate::workspace::landing::Landing;
use crate::workspace::trees::{Tree, TreeId, Trees, Work};
use crate::workspace::{Commit, Head, NewBranch};

impl Ordered<'_> {
    /// The acceptance of work that has left its worktree. That work is not judged again.
    pub(crate) fn landed(&self) -> Result<Option<Acceptance>> {
        // An acceptance that was altered is found when the work is judged, as any altered log is.
        let mut earlier = self.store.acceptances(&self.order.task).unwrap_or_default();
        earlier.retain(|it| self.order.origin.is_some() && (it.applied_to.is_some() || it.branch.is_some()));
        let Some(last) = earlier.pop() else { return Ok(None) };
        // The commit names the acceptance, so a kill can come after the one and before the other.
        let has_landed = match (&last.branch, &last.record) {
            (Some(branch), Some(record)) if last.applied_to.is_none() && Path::new(&self.order.root).exists() => {
                self.origin()?.branch_mentions(branch, &record.seal)?
            }
            _ => true,
        };
        Ok(has_landed.then_some(last))
    }

    /// Work that has landed in one way can still land in another, from its kept tree.
    pub(super) fn land_again(
        &self,
        mut landed: Acceptance,
        request: &AcceptRequest,
        attached: &Attached,
    ) -> Result<Acceptance> {
        let is_new = match &request.branch {
            Some(name) => landed.branch.as_ref() != Some(name) || self.origin()?.tip_of(name)?.is_none(),
            None => request.apply && landed.applied_to.is_none(),
        };
        landed.apply_error = None;
        if !is_new && !Path::new(&self.order.root).exists() {
            return Ok(landed);
        }
        let trees = self.origin()?.trees(&self.order.task)?;
        let end = landed.kept_tree.clone().map(|id| trees.load(&TreeId(id))).transpose()?;
        match (self.start.as_ref(), end) {
            (Some(start), Some(end)) if is_new => self.land(
                landed,
                (&Work { start: trees.load(&start.tree)?, end: end.clone() }, &end),
                request,
                attached,
            ),
            _ if is_new => Err(Error::usage("the work has landed already, and its order is too old to have kept it")),
            (_, end) => {
                landed.warnings.extend(self.remove_worktree(&end.unwrap_or_default().files));
                Ok(landed)
            }
        }
    }

    /// Seals the acceptance with where the work went, or with why it did not. The worktree goes last.
    pub(super) fn land(
        &self,
        mut acceptance: Acceptance,
        (work, judged): (&Work, &Tree),
        request: &AcceptRequest,
        attached: &Attached,
    ) -> Result<Acceptance> {
        let landed = match &request.branch {
            Some(name) => self.commit(name, work, &mut acceptance, request, attached),
            None => self.apply(work, &mut acceptance, request, attached),
        };
        let is_there = Path::new(&self.order.root).exists();
        match landed {
            Ok(mut landed) => {
                // Work that is in place can be judged again, so its order keeps what that needs.
                if is_there && self.order.origin.is_some() {
                    landed.warnings.extend(self.remove_worktree(&judged.files));
                }
                Ok(landed)
            }
            Err(error) => {
                let place = if is_there { format!("is still in {}", self.order.root) } else { "is still kept".into() };
                acceptance.apply_error = Some(format!("{error}; the work {place}"));
                attached.write(self.store, acceptance)
            }
        }
    }

    fn apply(
        &self,
        work: &Work,
        acceptance: &mut Acceptance,
        request: &AcceptRequest,
        attached: &Attached,
    ) -> Result<Acceptance> {
        let mut target = self.origin()?;
        let (trees, root) = (target.trees(&self.order.task)?, target.root().to_owned());
        let mut landing = Landing::begin(&mut target, &trees, &request.checks.cancel)?;
        self.check_branch(&root, request)?;
        let mut check = |merged: &Tree| self.check_merged(&trees, (work, merged), request, acceptance);
        let merge = landing.merge(std::slice::from_ref(work), &mut check)?;
        self.check_branch(&root, request)?;
        let draft = self.store.draft_record(ACCEPTANCE, &self.order.task);
        landing.write(&merge, Some(&draft.path), |_, copies| {
            let replaced_files = copies.map(|folder| folder.to_string_lossy().into_owned());
            let mut applied =
                Acceptance { applied_to: self.order.origin.clone(), replaced_files, ..acceptance.clone() };
            applied.note_blobs(&merge.result().files);
            attached.seal(&draft, applied)
        })
    }

    fn check_branch(&self, root: &Path, request: &AcceptRequest) -> Result<()> {
        let now = Head::of(root);
        match (&request.onto, &self.start) {
            (Some(onto), _) if now.name() != onto => {
                Err(Error::invalid(format!("the tree is on {}, and not on {onto}", now.describe())))
            }
            (None, Some(start)) if start.head.branch != now.branch => {
                let flag = shell_quote(&["--onto", now.name()]);
                let (then, now) = (start.head.describe(), now.describe());
                Err(Error::invalid(format!(
                    "the order was made on {then}, and the tree is on {now}; switch back, or add `{flag}`"
                )))
            }
            _ => Ok(()),
        }
    }

    fn commit(
        &self,
        name: &str,
        work: &Work,
        acceptance: &mut Acceptance,
        request: &AcceptRequest,
        attached: &Attached,
    ) -> Result<Acceptance> {
        let origin = self.origin()?;
        let trees = origin.trees(&self.order.task)?;
        let branch = NewBranch::new(&origin, &trees, name)?;
        if work.paths().is_empty() {
            return Err(Error::invalid("no file changed, so there is nothing to commit"));
        }
        let mut on = |parent: Option<&str>| -> Result<Commit> {
            let commit = branch.prepare(work, parent)?;
            if commit.files.files != work.end.files {
                self.check_merged(&trees, (work, &commit.files), request, acceptance)?;
            }
            Ok(commit)
        };
        let head = self.start.as_ref().map_or_else(|| Head::of(origin.root()), |start| start.head.clone());
        let tip = head.branch.as_ref().map(|branch| origin.tip_of(branch)).transpose()?.flatten();
        // The user may since have committed the edits that the work builds on.
        let commit = match (on(head.commit.as_deref()), tip.filter(|tip| Some(tip) != head.commit.as_ref())) {
            (Err(_), Some(tip)) => on(Some(&tip)),
            (commit, _) => commit,
        }?;
        let sealed = attached.write(self.store, Acceptance { branch: Some(name.into()), ..acceptance.clone() })?;
        let own_tip = Head::of(self.order.root.as_ref()).commit.filter(|tip| Some(tip) != head.commit.as_ref());
        let own_tip = own_tip.filter(|_| Path::new(&self.order.root).exists());
        let seal = sealed.record.as_ref().map_or("", |record| &record.seal);
        branch.create(&commit, own_tip.as_deref(), &message(&self.order, seal)).map(|()| sealed)
    }

    /// Runs the checks on files that are not those which were judged, with the user's dependencies as they are now.
    fn check_merged(
        &self,
        trees: &Trees,
        (work, merged): (&Work, &Tree),
        request: &AcceptRequest,
        acceptance: &mut Acceptance,
    ) -> Result<()> {
        if self.order.terms.checks.is_empty() {
            return Ok(());
        }
        let ignored = self.ignored_now(trees, &work.start)?;
        let mut bench = self.bench(&self.order.terms, trees, &ignored, &request.checks)?;
        bench.consider(work)?;
        let ran = bench.try_merged(merged, acceptance.tests.as_ref().map_or(&[], |tests| &tests.flaky))?;
        let fault = ran.iter().find_map(|run| Some(format!("`{}` {}", run.command, run.fault.as_ref()?)));
        acceptance.checks.extend(ran);
        fault.map_or(Ok(()), |fault| Err(Error::invalid(format!("on the merged result, {fault}"))))
    }
}

fn message(order: &Order, seal: &str) -> String {
    let goal: Vec<String> = order.goal.trim().lines().map(printable).collect();
    let subject = excerpt(goal.first().map_or("", String::as_str), 72);
    let body = if goal.len() == 1 && goal[0] == subject { String::new() } else { goal.join("\n") + "\n\n" };
    // After a line of three dashes, git looks for no trailer.
    let body = body.replace("\n---", "\n ---");
    format!("{subject}\n\n{body}Task: {}\nAcceptance: {seal}\n", printable(&order.task))
}
