//! Finding what the last run of a chain already did. The logs are its only state.

pub(crate) mod key;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Chain;
use super::run::budget::{Spent, spent_inside};
use super::run::edits::origins::{RunWithStrays, Stray};
use crate::base::clock::Moment;
use crate::base::digest::random_tag;
use crate::call::{Pricer, Recording};
use crate::log::{ChainMark, STUB};
use crate::model::{Error, Result, Spend, State};
use crate::store::applied::Applied;
use crate::store::judgements::{APPLY, CHAIN, ChainRun, GATE};
use crate::store::records::Record;
use crate::store::runs::RunLock;
use crate::store::{Among, Query, Store, chain_key};

pub(super) const APPROVAL: &str = "approval";

/// The body of an `approval` record, which also holds the patch that was shown.
#[derive(Serialize, Deserialize)]
pub(super) struct Approval {
    pub(super) run: String,
    pub(super) step: String,
    pub(super) digest: String,
    /// `when_asked`, `on_resume` or `in_advance`.
    pub(super) given: String,
    pub(super) actions: Vec<String>,
}

/// The digest of what a step asked to do, and when.
pub(super) struct Seen {
    pub(super) digest: String,
    pub(super) at: i64,
}

/// What the versions of one call share: the step, the digest of the item, and the call that it follows.
type Slot = (String, Option<String>, Option<String>);

/// Times are in microseconds since 1970, and maps are by step.
#[derive(Default)]
pub(super) struct LastRun {
    pub(super) run: String,
    pub(super) task: Option<String>,
    /// It was killed, cancelled, out of budget or waiting.
    pub(super) was_interrupted: bool,
    pub(super) spent: Spent,
    /// When a resume last found the tree otherwise than the run had left it.
    pub(super) tree_changed: Option<i64>,
    pub(super) approved: HashMap<String, Seen>,
    pub(super) shown: HashMap<String, Seen>,
    /// Those of the steps that have not passed since, oldest first.
    pub(super) strays: Vec<Stray>,
    /// The newest state of the tree that is on the record, and when it held.
    tree: Option<(i64, String)>,
    /// The key of the newest call in each slot.
    newest: HashMap<Slot, String>,
    /// The newest call for each step and key, unless another version of it has run since.
    by_key: HashMap<(String, String), String>,
    /// By step, item and whether they are checks.
    by_item: HashMap<(String, Option<usize>, bool), Vec<String>>,
    started: HashMap<String, i64>,
    /// The calls that a later try or a fallback has replaced.
    followed: HashSet<String>,
    favourites: HashMap<String, usize>,
    passed: HashSet<String>,
    applied: HashMap<String, (i64, Applied)>,
    is_waiting: bool,
    /// From when to when it and each of its resumes ran, unless they were killed.
    spans: Vec<(i64, i64)>,
}

/// Chooses the run to go on with, or a new one, and marks it as live. `root` is that of the chain's work tree.
pub(super) fn claim(
    store: &Store,
    chain: &Chain,
    here: &ChainMark,
    root: Option<&Path>,
    pricer: &Pricer,
) -> Result<(LastRun, RunLock)> {
    let key = chain_key(&here.file, &here.folder);
    store.clear_dead_runs();
    let looks_back = chain.resume || !chain.approved.is_empty();
    let _turn = looks_back.then(|| store.take_turn_to_resume()).transpose()?;
    let earlier = if looks_back { LastRun::find(store, here, root, pricer)? } else { None };
    let earlier = earlier.filter(|earlier| chain.resume || earlier.is_waiting);
    if (chain.resume || earlier.is_some())
        && let Some(first) = store.live_run_of(&key)
    {
        return Err(Error::usage(format!(
            "cannot resume {}: its run {} is still going, in process {}; wait for that to end, or stop it",
            here.file, first.run, first.pid
        )));
    }
    let earlier = earlier.unwrap_or_else(|| LastRun {
        run: format!("{}-{}", Moment::now().compact(), random_tag()),
        ..LastRun::default()
    });
    let lock = store.lock_run(&key, &earlier.run)?;
    Ok((earlier, lock))
}

impl LastRun {
    fn find(store: &Store, here: &ChainMark, root: Option<&Path>, pricer: &Pricer) -> Result<Option<Self>> {
        let rows = store.select(&Query { chain: Some(&chain_key(&here.file, &here.folder)), ..Query::default() })?;
        let mut last = Self::waiting_since(store, here, rows.first().map_or(0, |row| row.started))?;
        let (mut tasks, mut spans): (HashSet<String>, _) =
            (last.iter().filter_map(|last| last.task.clone()).collect(), Vec::new());
        let (mut judgements, mut calls) = (store.judgement_finder()?, Vec::new());
        for row in rows {
            let Some(call) = store.open_listed(&row.id) else { continue };
            let Some(mark) = &call.log.header.chain else { continue };
            let last =
                last.get_or_insert_with(|| Self { run: mark.run.clone(), task: row.task.clone(), ..Self::default() });
            if mark.run == last.run {
                last.take_call(&call, mark, root);
                let spend = pricer.spend(&call).unwrap_or_else(|_| Spend::of_unreadable_call());
                last.spent.total += spend.with_gate(judgements.of(&call).is_some_and(|step| step.failed()));
                tasks.extend(row.task);
                spans.push((row.started, call.ended_micros()));
                calls.push(row.id);
            }
        }
        let Some(mut last) = last else { return Ok(None) };
        last.spent.total += spent_inside(store, pricer, calls)?.into_iter().map(|(_, spend)| spend).sum();
        let mut records: Vec<Record> = tasks
            .iter()
            .map(|task| store.records(task, None))
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect();
        records.sort_by_key(|record| record.log.header.started.micros());
        let newest_call = last.started.values().copied().max().unwrap_or(0);
        last.was_interrupted = true;
        records.iter().for_each(|record| last.take_record(record, newest_call, root));
        spans.append(&mut last.spans);
        last.spent.time = covered(spans);
        Ok(Some(last))
    }

    /// A run that waits at its first step has made no call by which to find it.
    fn waiting_since(store: &Store, here: &ChainMark, since: i64) -> Result<Option<Self>> {
        let rows = store.select(&Query { among: Among::RecordsOfKind(CHAIN), ..Query::default() })?;
        Ok(rows.into_iter().take_while(|row| row.started > since).find_map(|row| {
            let body: ChainRun = Record::open(&store.path_of(&row.id)).ok()?.body().ok()?;
            let waits = body.judgements.iter().any(|judgement| judgement.approval.is_some());
            (waits && body.file == here.file && body.folder.as_ref() == Some(&here.folder)).then(|| Self {
                run: body.run,
                task: row.task,
                ..Self::default()
            })
        }))
    }

    /// Calls come newest first.
    fn take_call(&mut self, call: &Recording, mark: &ChainMark, root: Option<&Path>) {
        let (id, started) = (call.log.id(), call.log.header.started.micros());
        if !self.is_outdated(call, mark) {
            self.by_key.entry((mark.step.clone(), mark.key.clone())).or_insert(id.clone());
        }
        self.started.insert(id.clone(), started);
        self.by_item.entry((mark.step.clone(), mark.item, mark.check)).or_default().push(id);
        if !mark.check {
            self.followed.extend(mark.follows.clone());
        }
        let Ok(Some(changes)) = call.recorded_changes() else { return };
        if root == Some(Path::new(&changes.root)) {
            self.saw_tree(call.ended_micros(), changes.after);
        } else if self.tree.is_none() && mark.follows.is_none() && mark.worktree {
            // A new worktree shows the tree as it was some time before, so anything else is a better witness.
            self.saw_tree(0, changes.before);
        }
    }

    /// Whether another version of the call has run since, which may have undone what this one did.
    fn is_outdated(&mut self, call: &Recording, mark: &ChainMark) -> bool {
        // Older logs do not say which item a call had.
        if mark.check || (mark.item.is_some() && mark.item_digest.is_none()) {
            return false;
        }
        let slot = (mark.step.clone(), mark.item_digest.clone(), mark.follows.clone());
        if let Some(newest) = self.newest.get(&slot) {
            return *newest != mark.key;
        }
        if call.log.state != State::Denied && call.log.header.playback.as_deref() != Some(STUB) {
            self.newest.insert(slot, mark.key.clone());
        }
        false
    }

    /// Records come oldest first. One that cannot be read grants nothing.
    fn take_record(&mut self, record: &Record, newest_call: i64, root: Option<&Path>) {
        let at = record.log.header.started.micros();
        match record.kind.as_str() {
            CHAIN | GATE => {
                let body = record.body::<RunWithStrays>().ok().filter(|body| body.run.run == self.run);
                let Some(RunWithStrays { run: body, strays }) = body else { return };
                let is_last = at >= newest_call && body.outcome.is_some();
                self.is_waiting = is_last && body.judgements.iter().any(|judgement| judgement.approval.is_some());
                self.was_interrupted = !is_last || !matches!(body.outcome.as_deref(), Some("ok" | "failed"));
                self.spans.extend(body.duration_ms.map(|ms| (at.saturating_sub_unsigned(ms.saturating_mul(1000)), at)));
                self.tree_changed = self.tree_changed.max(body.tree_changed);
                body.tree.into_iter().for_each(|tree| self.saw_tree(at, tree));
                // A step's own judgement comes after those of its calls.
                for judgement in body.judgements {
                    if judgement.passed() {
                        self.passed.insert(judgement.step.clone())
                    } else {
                        self.passed.remove(&judgement.step)
                    };
                    self.favourites.extend(judgement.picked.map(|item| (judgement.step.clone(), item)));
                    self.shown.extend(judgement.approval.map(|digest| (judgement.step, Seen { digest, at })));
                }
                self.strays.extend(strays);
                if body.outcome.is_some() {
                    self.strays.retain(|stray| !self.passed.contains(&stray.step));
                }
            }
            APPROVAL => {
                let Some(body) = record.body::<Approval>().ok().filter(|body| body.run == self.run) else { return };
                self.approved.insert(body.step, Seen { digest: body.digest, at });
            }
            APPLY => {
                let Some(body) = record.body::<Applied>().ok().filter(|body| body.run == self.run) else { return };
                body.tree
                    .iter()
                    .filter(|_| root == Some(Path::new(&body.root)))
                    .for_each(|tree| self.saw_tree(at, tree.clone()));
                self.applied.insert(body.step.clone(), (at, body));
            }
            _ => {}
        }
    }

    fn saw_tree(&mut self, at: i64, name: String) {
        self.tree = self.tree.take().max(Some((at, name)));
    }

    pub(super) fn tree(&self) -> Option<&str> {
        self.tree.as_ref().map(|(_, name)| name.as_str())
    }

    pub(super) fn call(&self, step: &str, key: &str) -> Option<&str> {
        self.by_key.get(&(step.into(), key.into())).map(String::as_str)
    }

    /// The item's calls, but for its checks.
    pub(super) fn calls_of(&self, step: &str, item: Option<usize>) -> impl Iterator<Item = &str> {
        self.started_before(None, (step.into(), item, false))
    }

    pub(super) fn calls_before(&self, call: &str, step: &str, item: Option<usize>) -> impl Iterator<Item = &str> {
        self.started_before(self.started.get(call).copied(), (step.into(), item, false))
    }

    pub(super) fn checks_before(&self, call: &str, step: &str, item: Option<usize>) -> impl Iterator<Item = &str> {
        self.started_before(self.started.get(call).copied(), (step.into(), item, true))
    }

    /// It goes by time, since ids do not order the calls of one second.
    fn started_before(&self, limit: Option<i64>, kind: (String, Option<usize>, bool)) -> impl Iterator<Item = &str> {
        let calls = self.by_item.get(&kind).into_iter().flatten().map(String::as_str);
        calls.filter(move |id| limit.is_none_or(|limit| self.started[*id] < limit))
    }

    pub(super) fn is_followed(&self, call: &str) -> bool {
        self.followed.contains(call)
    }

    pub(super) fn favourite(&self, step: &str) -> Option<usize> {
        self.favourites.get(step).copied()
    }

    pub(super) fn has_passed(&self, step: &str) -> bool {
        self.passed.contains(step)
    }

    pub(super) fn has_applied(&self, step: &str, patch: &str, calls: &[String]) -> bool {
        self.applied.get(step).is_some_and(|(_, applied)| applied.patch == patch && applied.calls == calls)
    }

    pub(super) fn is_older_than_tree(&self, at: i64) -> bool {
        self.tree_changed.is_some_and(|changed| at < changed)
    }

    pub(super) fn saw_older_tree(&self, call: &str) -> bool {
        self.started.get(call).is_some_and(|at| self.is_older_than_tree(*at))
    }

    pub(super) fn applied_to_older_tree(&self, step: &str) -> bool {
        self.applied.get(step).is_some_and(|(at, _)| self.is_older_than_tree(*at))
    }
}

/// For how long at least one of these spans lasted.
fn covered(mut spans: Vec<(i64, i64)>) -> Duration {
    spans.sort_unstable();
    let (mut total, mut reached) = (0, i64::MIN);
    for (start, end) in spans {
        total += end.saturating_sub(start.max(reached)).max(0);
        reached = reached.max(end);
    }
    Duration::from_micros(total.unsigned_abs())
}
