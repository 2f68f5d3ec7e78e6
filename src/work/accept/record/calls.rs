//! The calls of a task since its order, and the part that each played.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use super::Case;
use super::patches::Patch;
use crate::call::{Recording, own_words};
use crate::log::{ChainMark, Header};
use crate::model::{Context, Result, State, Verdict};
use crate::plan::format::has_any;
use crate::store::ledger::history::Damage;
use crate::store::{Query, Row, Store};
use crate::work::acceptance::{ACCEPTANCE, Acceptance, Author, Criterion};
use crate::work::checks::{OrderCheck, SealedProgram};
use crate::work::judge::{Fault, FaultKind};
use crate::work::order::{Delegate, Order};
use crate::workspace::{Content, RecordedChanges, TreePath};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It may make changes: a delegate's call or, if the order names none, any.
    Worker,
    /// It would be a worker, but ran in a chain's worktree, so its changes count only once they are applied.
    InWorktree,
    /// It ran one of the order's checks, for `accept` or for the operator.
    Check,
    /// It counts for nothing, for this reason.
    Bystander(String),
}

/// A file's content before and after. `None` is no file.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Edit {
    pub(crate) old: Option<Content>,
    pub(crate) new: Option<Content>,
}

pub(crate) struct Call {
    pub(crate) id: String,
    pub(crate) element: String,
    pub(crate) role: Role,
    /// Its line in the ledger, if it is intact. A call that ends later has a later line.
    pub(crate) ended: Option<usize>,
    /// The calls of the task that it ran inside, by their place in [`Calls::all`].
    pub(crate) inside: Vec<usize>,
    /// It has ended, and not well.
    pub(crate) failed: bool,
    pub(crate) made_by_accept: bool,
    /// A chain made it in the order's own worktree, and was killed before the call's changes were recorded.
    pub(crate) was_killed: bool,
    /// By path from the order's root. `None` if its changes to that tree are not known.
    pub(crate) edits: Option<BTreeMap<TreePath, Edit>>,
    pub(crate) overlaps: Vec<String>,
    /// If this is no call but a patch that a chain applied, the calls that changed each of its files.
    pub(crate) makers: BTreeMap<TreePath, Vec<Author>>,
}

impl Call {
    pub(crate) fn as_author(&self) -> Author {
        Author { call: self.id.clone(), cli: self.element.clone() }
    }

    pub(crate) fn authors_of(&self, path: &TreePath) -> Vec<Author> {
        self.makers.get(path).cloned().unwrap_or_else(|| vec![self.as_author()])
    }
}

#[derive(Default)]
pub(crate) struct Calls {
    /// In the order of their starts.
    pub(crate) all: Vec<Call>,
    places: HashMap<String, usize>,
    /// The ids of those whose work in a worktree was applied to the order's tree.
    applied: HashSet<String>,
    /// The ids of those that have not ended.
    pub(crate) running: Vec<String>,
    pub(crate) damage: Vec<Fault>,
    pub(crate) warnings: Vec<String>,
}

impl Calls {
    pub(crate) fn gather(store: &Store, case: &Case<'_>) -> Result<Self> {
        // Before the ledger is read, so that a call which ends in between is seen as running or as intact.
        let rows = store.select(&Query { task: Some(&case.order.task), ..Query::default() })?;
        let logs: HashMap<&str, (State, bool)> = rows
            .iter()
            .filter_map(|row| {
                let log = store.open_listed(&row.id)?.log;
                Some((row.id.as_str(), (log.state, log.header.trial.is_some())))
            })
            .collect();
        let history = store.history(&case.order.task)?;
        let ordered = history.entry(case.order_id).sealed;
        let damage = history.damage(store, ordered);
        let since_order = history.entries.iter().filter(|(_, entry)| entry.sealed > ordered);
        let mut intact: HashMap<String, usize> =
            since_order.filter_map(|(id, entry)| Some((id.clone(), entry.sealed?))).collect();
        intact.retain(|id, _| !damage.iter().any(|damage| damage.id() == Some(id)));
        let own = made_by_accept(store, case, &intact)?;

        // Only among the lines of an older ledger, which notes no starts, does the clock decide.
        let start_of = |id: &str, time: i64| (history.entry(id).started, time);
        let mut rows: Vec<&Row> = rows.iter().filter(|row| !case.inside.contains(&row.id.as_str())).collect();
        rows.sort_by_cached_key(|row| start_of(&row.id, row.started));
        let mut patches = Patch::all(store, case, &intact)?;
        let applied = patches.iter().flat_map(|patch| patch.applied.calls.clone()).collect();
        let hides = |damage: &Damage| {
            Fault::new(FaultKind::RecordDamaged, format!("{damage}, so a failed call may have been hidden"))
        };
        let mut calls = Self { damage: damage.iter().map(hides).collect(), applied, ..Self::default() };
        for row in rows {
            while let Some(patch) =
                patches.pop_front_if(|it| start_of(&it.id(), it.time()) < start_of(&row.id, row.started))
            {
                calls.all.push(patch.as_call(store, case, &calls)?);
            }
            let entry = history.entry(&row.id);
            match logs.get(row.id.as_str()) {
                None => {}
                // The judge's own runs are in a copy, and may have been cut short.
                Some((_, true)) if entry.sealed.is_none() || entry.sealed < ordered => {}
                Some((State::Running, _)) => calls.running.push(row.id.clone()),
                Some(_) if entry.started.or(entry.sealed).is_some_and(|line| Some(line) < ordered) => {
                    calls.warnings.push(format!("{} started before the order, and does not count", row.id));
                }
                Some((_, is_trial)) => {
                    let is_own = *is_trial || own.contains(&row.id);
                    calls.add(store, case, &store.open(&row.id)?, intact.get(&row.id).copied(), is_own)?;
                }
            }
        }
        for patch in patches {
            calls.all.push(patch.as_call(store, case, &calls)?);
        }
        Ok(calls)
    }

    fn add(
        &mut self,
        store: &Store,
        case: &Case<'_>,
        recording: &Recording,
        ended: Option<usize>,
        is_own: bool,
    ) -> Result<()> {
        let (log, id) = (&recording.log, recording.log.id());
        let changes = match ended {
            Some(_) => recording.recorded_changes().at("read", recording.path())?,
            None => None,
        };
        // Anyone can claim a parent. Only one that ended later can have been it.
        let parent = log.header.parent.as_ref().and_then(|parent| self.places.get(parent)).copied();
        let parent = parent.filter(|&parent| ended.is_some() && self.all[parent].ended > ended);
        let inside = parent.map(|parent| [&self.all[parent].inside[..], &[parent]].concat()).unwrap_or_default();
        let made_by_accept = is_own || parent.is_some_and(|parent| self.all[parent].made_by_accept);
        let role = match ended {
            None => {
                let why = if log.seal.is_some() { "is not intact and in the ledger" } else { "was never sealed" };
                self.warnings.push(format!("{id} {why}, and does not count"));
                Role::Bystander(why.into())
            }
            Some(_) if made_by_accept => Role::Check,
            Some(_) => role_of(case, &log.header, self.applied.contains(&id)),
        };
        let may_write =
            |id: &String| store.open_listed(id).is_none_or(|it| it.log.header.access.as_deref() != Some("read"));
        self.places.insert(id.clone(), self.all.len());
        self.all.push(Call {
            id,
            element: log.header.element.clone(),
            role,
            ended,
            inside,
            failed: has_failed(recording)?,
            made_by_accept,
            was_killed: log.state == State::Lost
                && log.header.chain.is_some()
                && case.order.origin.is_some()
                && role_of(case, &log.header, false) == Role::Worker,
            edits: changes.as_ref().and_then(|changes| edits_under(case.root(), changes)),
            overlaps: changes.into_iter().flat_map(|changes| changes.overlaps).filter(may_write).collect(),
            makers: BTreeMap::new(),
        });
        Ok(())
    }

    pub(crate) fn place_of(&self, id: &str) -> Option<usize> {
        self.places.get(id).copied()
    }

    pub(crate) fn judge_delegates(&self, order: &Order) -> Criterion {
        let faults = order
            .delegates
            .iter()
            .filter_map(|it| Some(Fault::about(FaultKind::DelegateIdle, &it.name, &self.shortfall_of(&it.name)?)));
        let names: Vec<&str> = order.delegates.iter().map(|delegate| delegate.name.as_str()).collect();
        let holds = match names[..] {
            [] => "the order names none".into(),
            _ => format!("prompted, with a call that ended ok: {}", names.join(", ")),
        };
        Criterion::judged("delegates", holds, faults.collect())
    }

    fn shortfall_of(&self, name: &str) -> Option<String> {
        let its_calls = || self.all.iter().filter(|call| call.element == name);
        let prompted: Vec<&Call> =
            its_calls().filter(|call| matches!(call.role, Role::Worker | Role::InWorktree)).collect();
        if prompted.iter().any(|call| !call.failed) {
            return None;
        }
        if let Some(last) = prompted.last() {
            return Some(format!("has no call that ended ok; its last was {}", last.id));
        }
        let near_miss = its_calls().rev().find_map(|call| match &call.role {
            Role::Bystander(why) => Some(format!(": {} {why}", call.id)),
            _ => None,
        });
        Some(format!("was never prompted in this task{}", near_miss.unwrap_or_default()))
    }
}

/// It has ended, and not well. Today's recipe is the operator's to edit, so it cannot overrule the sealed verdict.
pub(crate) fn has_failed(call: &Recording) -> Result<bool> {
    let sealed_verdict = call.log.trailer.as_ref().and_then(|trailer| trailer.verdict);
    let went_well = call.brief()?.verdict == Verdict::Ok && sealed_verdict.is_none_or(|it| it == Verdict::Ok);
    Ok(call.log.seal.is_some() && !went_well)
}

/// The checks of acceptances from before a call's header said that it is one.
fn made_by_accept(store: &Store, case: &Case<'_>, intact: &HashMap<String, usize>) -> Result<HashSet<String>> {
    let mut runs = Vec::new();
    for record in store.records(&case.order.task, Some(ACCEPTANCE))? {
        if intact.contains_key(&record.log.id()) {
            runs.extend(record.body::<Acceptance>()?.checks);
        }
    }
    Ok(runs.into_iter().filter_map(|run| run.call).collect())
}

/// The one place that decides whether an intact call counts.
fn role_of(case: &Case<'_>, header: &Header, was_applied: bool) -> Role {
    let (order, folder) = (case.order, Path::new(header.cwd.as_deref().unwrap_or_default()));
    if header.playback.is_some() {
        return Role::Bystander("was played back".into());
    }
    let is_copy = |mark: &ChainMark| mark.worktree && (was_applied || Path::new(&mark.folder).starts_with(case.root()));
    let worker = if header.chain.as_ref().is_some_and(is_copy) { Role::InWorktree } else { Role::Worker };
    if worker == Role::Worker && !folder.starts_with(case.root()) {
        return Role::Bystander(format!("ran in {}, outside the order's tree", folder.display()));
    }
    let runs_here = |check: &OrderCheck| folder == Path::new(if check.in_root { &order.root } else { &order.folder });
    if order.terms.checks.iter().any(|check| runs_here(check) && is_run_of(check, header, order)) {
        return Role::Check;
    }
    if order.delegates.is_empty() {
        return worker;
    }
    match order.delegates.iter().find(|delegate| delegate.name == header.element) {
        None => Role::Bystander("is no delegate's".into()),
        Some(delegate) => why_not_prompted(delegate, header, order).map_or(worker, Role::Bystander),
    }
}

fn program_of(header: &Header) -> Option<SealedProgram> {
    Some(SealedProgram { path: header.program.clone()?, target: header.program_target.clone() })
}

fn is_run_of(check: &OrderCheck, header: &Header, order: &Order) -> bool {
    program_of(header).is_some_and(|program| is_sealed(&program, &check.program, order))
        && header.prompt.is_none()
        && header.asked_text().get(1..) == check.argv.get(1..)
        // A variable can make the same command do something else. A registered CLI has its spec's.
        && (check.registered || header.env_overrides.is_empty())
}

/// A program of the project's own was sealed in the user's tree, and runs in the worktree.
fn is_sealed(program: &SealedProgram, sealed: &SealedProgram, order: &Order) -> bool {
    let inner = order.origin.as_ref().and_then(|origin| Path::new(&sealed.path).strip_prefix(origin).ok());
    program == sealed || inner.is_some_and(|inner| Path::new(&program.path) == Path::new(&order.root).join(inner))
}

fn why_not_prompted(delegate: &Delegate, header: &Header, order: &Order) -> Option<String> {
    let Some(program) = program_of(header) else { return Some("started no program".into()) };
    if !is_sealed(&program, &delegate.program, order) {
        return Some(format!("ran {program}, and the order has {}", delegate.program));
    }
    (!is_prompt(header, &delegate.headless, &delegate.idle)).then(|| "was no headless prompt".into())
}

/// `headless` and `idle` are as in a [`Delegate`].
pub(crate) fn is_prompt(header: &Header, headless: &[String], idle: &[String]) -> bool {
    let words = own_words(header);
    (header.prompt.is_some() || headless.is_empty() || has_any(&words, headless)) && !has_any(&words, idle)
}

/// A call that ran in a nested repository has its paths from that repository's root.
pub(crate) fn edits_under(root: &Path, changes: &RecordedChanges) -> Option<BTreeMap<TreePath, Edit>> {
    let its_root = Path::new(&changes.root);
    if !its_root.starts_with(root) {
        return None;
    }
    let from_root = |path: &TreePath| match its_root == root {
        true => Some(path.clone()),
        false => TreePath::relative(root, &path.under(its_root)),
    };
    let mut edits = BTreeMap::new();
    let absent = Edit { old: None, new: None };
    for file in &changes.files {
        let source = file.from.as_ref().unwrap_or(&file.path);
        if file.old.is_some() {
            edits.entry(from_root(source)?).or_insert(absent.clone()).old.clone_from(&file.old);
        }
        if file.new.is_some() {
            edits.entry(from_root(&file.path)?).or_insert(absent.clone()).new.clone_from(&file.new);
        }
    }
    Some(edits)
}
