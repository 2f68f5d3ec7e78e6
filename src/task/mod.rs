//! The calls that share a task id, and the links between them.

pub(crate) mod call_status;
mod headline;
pub(crate) mod list;
pub(crate) mod reports;
pub(crate) mod standing;

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use self::call_status::CallStatus;
use self::standing::{Assessment, Facts, Standing};
use crate::base::text::count;
use crate::call::net_change::NetChange;
use crate::call::{GatewayResult, Pricer, Recording};
use crate::log::Sibling;
use crate::model::{Error, Result, Spend, State, Usage};
use crate::store::index::of_kinds;
use crate::store::judgements::{CHAIN, ChainRun, GATE, Judgement, StepCall};
use crate::store::{Query, Store};

/// `claude×2 + codex×1`: most frequent first, and otherwise in order of appearance.
pub(crate) fn formula<'a>(elements: impl IntoIterator<Item = &'a str>) -> String {
    let mut counts: HashMap<&str, (usize, usize)> = HashMap::new();
    for (place, element) in elements.into_iter().enumerate() {
        counts.entry(element).or_insert((0, place)).0 += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|&(_, (count, place))| (usize::MAX - count, place));
    counts.iter().map(|(element, (count, _))| format!("{element}×{count}")).collect::<Vec<_>>().join(" + ")
}

/// The warning that goes with [`Spend::of_unreadable_call`].
pub(crate) fn unreadable_call(fault: &Error) -> String {
    format!("a call counts as having no price, since its log cannot be read: {fault}")
}

/// One call of a [`Task`]: its result, with the keys that the Python tool gave an atom.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Atom {
    /// The call's result.
    #[serde(flatten)]
    pub result: GatewayResult,
    /// The same as `id`.
    atom: String,
    /// The file of events that was written while the call ran, if there is one.
    pub events_path: Option<String>,
    /// The first of `bonds`, or empty.
    bond: String,
    /// The state is `running`.
    running: bool,
    /// The prompt, or else the command line as it was asked for.
    pub question: String,
    /// What its chain made of it. Null if no chain made it.
    pub judgement: Option<Judgement>,
    /// What it has spent. Unlike `usage`, this may be an estimate, and says if it is not the whole.
    pub spend: Spend,
    /// In microseconds since the epoch.
    #[serde(skip)]
    started: i64,
    #[serde(skip)]
    after: Vec<String>,
}

impl Atom {
    fn new(call: &Recording, result: GatewayResult, judgement: Option<Judgement>, spend: Spend) -> Self {
        let spend = spend.with_gate(judgement.as_ref().is_some_and(Judgement::failed));
        let (header, events) = (&call.log.header, Sibling::Events.of(&result.log_path));
        Self {
            atom: result.id.clone(),
            events_path: events.exists().then(|| events.to_string_lossy().into_owned()),
            bond: result.bonds.first().cloned().unwrap_or_default(),
            running: result.state == State::Running,
            question: call.question(),
            started: header.started.micros(),
            after: header.chain.as_ref().map(|chain| chain.after.clone()).unwrap_or_default(),
            judgement,
            spend,
            result,
        }
    }

    pub(crate) fn status(&self) -> CallStatus<'_> {
        CallStatus::of_result(&self.result, self.judgement.as_ref())
    }

    /// Its element, after its step's id if it has one.
    pub(crate) fn name(&self) -> String {
        let label = |step: &Judgement| crate::log::call_label(&step.step, step.item, step.attempt, step.check);
        let trial = self.result.trial.map(|trial| trial.to_string().replace('_', " "));
        match self.judgement.as_ref().map(label).or(self.result.step.clone()).or(trial) {
            Some(step) => format!("{step} ({})", self.result.element),
            None => self.result.element.clone(),
        }
    }
}

/// How one call depends on another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LinkKind {
    /// The source's output was the target's input.
    Bond,
    /// The target waited for the source.
    After,
    /// The target was made inside the source.
    Parent,
}

/// One call's dependence on another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Link {
    /// The id of the call that is depended on. It may belong to another task.
    pub source: String,
    /// The id of the call that depends on it.
    pub target: String,
    /// In what way.
    pub kind: LinkKind,
}

/// The calls that share a task id, as `task ID --json` prints them.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(title = "cli-gateway task"))]
#[non_exhaustive]
pub struct Task {
    /// The task's id.
    #[serde(rename = "task")]
    pub id: String,
    /// Its calls counted by element, such as `mytool×2 + git×1`.
    pub formula: String,
    /// The sum of what its calls reported. It does not say which calls reported nothing; `spend` does.
    pub usage: Usage,
    /// What its calls have spent, with estimates and the number of calls that had no price.
    pub spend: Spend,
    /// Its calls, in the order they started.
    pub atoms: Vec<Atom>,
    /// The runs of chains in it, oldest first.
    pub runs: Vec<ChainRun>,
    /// Where it stands, with its order and its acceptance.
    #[serde(flatten)]
    pub standing: Assessment,
    /// Why any of its records could not be used.
    pub warnings: Vec<String>,
    /// The ids of the runs that were going on when it was read.
    #[serde(skip)]
    live_runs: HashSet<String>,
}

impl Task {
    /// The first line of the table and of the tree. It is not yet made printable.
    pub(crate) fn headline(&self) -> String {
        format!("task {}: {} | formula: {}", self.id, count(self.atoms.len(), "atom"), self.formula)
    }

    pub(crate) fn run_headline(&self, run: &ChainRun) -> String {
        run.headline(self.live_runs.contains(&run.run))
    }

    /// The last lines of the table and of the tree: how each chain went. They are not yet made printable.
    pub(crate) fn closing_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for run in &self.runs {
            lines.push(self.run_headline(run));
            lines.extend(run.remarks().iter().map(|remark| format!("    {remark}")));
        }
        lines.extend(self.warnings.iter().map(|warning| format!("warning: {warning}")));
        lines
    }

    /// The number that each call is shown with, from 1, by its id.
    pub(crate) fn numbers(&self) -> HashMap<&str, usize> {
        self.atoms.iter().map(|atom| atom.result.id.as_str()).zip(1..).collect()
    }

    /// From the first start to the last end, in milliseconds.
    pub fn span_ms(&self) -> u64 {
        let end = |atom: &Atom| self.offset_ms(atom).saturating_add(atom.result.duration_ms.unwrap_or(0));
        self.atoms.iter().map(end).max().unwrap_or(0)
    }

    pub(crate) fn offset_ms(&self, atom: &Atom) -> u64 {
        self.atoms.first().map_or(0, |first| atom.started.abs_diff(first.started) / 1000)
    }

    /// The links that lead to the task's calls.
    pub fn links(&self) -> Vec<Link> {
        let mut links = Vec::new();
        for Atom { result, after, .. } in &self.atoms {
            let sources = [
                (&result.bonds[..], LinkKind::Bond),
                (after, LinkKind::After),
                (result.parent.as_slice(), LinkKind::Parent),
            ];
            for (sources, kind) in sources {
                links.extend(sources.iter().map(|source| Link {
                    source: source.clone(),
                    target: result.id.clone(),
                    kind,
                }));
            }
        }
        links
    }

    /// The calls of other tasks that links start from.
    pub(crate) fn outsiders(&self) -> Vec<String> {
        let mut known: HashSet<String> = self.atoms.iter().map(|atom| atom.result.id.clone()).collect();
        self.links().into_iter().map(|link| link.source).filter(|source| known.insert(source.clone())).collect()
    }
}

impl Store {
    /// `read` chooses how much of each result is wanted.
    pub(crate) fn task(&self, id: &str, read: fn(&Recording) -> Result<GatewayResult>) -> Result<Task> {
        let (records, rows) = self.select_with_records(Query { task: Some(id), ..Query::default() })?;
        let judgements = self.read_judgements(&of_kinds(&records, &[GATE, CHAIN]));
        let history =
            self.histories(&[(id, records.iter().chain(&rows).map(|row| row.id.as_str()).collect())])?.remove(0);
        let mut warnings = judgements.faults.clone();
        let pricer = Pricer::load_or_warn(&mut warnings);
        let (mut atoms, mut steps, mut unread) = (Vec::new(), Vec::new(), Vec::new());
        let calls = rows.iter().rev().filter_map(|row| self.read_listed(&row.id, Ok));
        let calls = calls.filter_map(|call| call.map_err(|fault| unread.push(fault)).ok());
        for call in calls.filter(|call| call.log.header.task.as_deref() == Some(id)) {
            atoms.push(Atom::new(&call, read(&call)?, judgements.of(&call), pricer.spend(&call)?));
            steps.extend(StepCall::of(&call));
        }
        let runs = judgements.runs(&steps);
        let results: HashMap<&String, &GatewayResult> =
            atoms.iter().map(|atom| (&atom.result.id, &atom.result)).collect();
        let ending = |id| results.get(id).map(|it| Standing::of_call(it.state, Some(it.verdict))).unwrap_or_default();
        let calls = rows.iter().rev().map(|row| (row, ending(&row.id))).collect();
        let standing = Assessment::of(
            self,
            &Facts { calls, records: &records, runs: &runs, history: &history, checks_every_seal: true },
        );
        warnings.extend(unread.iter().map(unreadable_call).chain(standing.damage.iter().map(ToString::to_string)));
        Ok(Task {
            id: id.to_owned(),
            formula: formula(atoms.iter().map(|atom| atom.result.element.as_str())),
            usage: Usage::total(atoms.iter().filter_map(|atom| atom.result.usage)),
            spend: atoms.iter().map(|atom| atom.spend).chain(unread.iter().map(|_| Spend::of_unreadable_call())).sum(),
            atoms,
            live_runs: runs.iter().map(|run| run.run.clone()).filter(|run| self.run_is_live(run)).collect(),
            runs,
            standing,
            warnings,
        })
    }

    /// The patch that git made of the kept trees when the work was judged. If it was not, or calls came after that, the
    /// calls' own patches are joined.
    pub(crate) fn net_change(&self, task: &Task) -> Result<NetChange> {
        let found = &task.standing;
        let judged =
            found.acceptance.iter().filter(|_| found.later_calls.is_empty() && found.outcome != Standing::Untrusted);
        let sealed = judged.filter_map(|it| self.open_listed(&it.record.as_ref()?.id)).find(|it| it.patch().is_some());
        let calls = sealed.map_or_else(|| self.changing_calls(&task.id), |record| Ok(vec![Ok(record)]))?;
        NetChange::of(calls, found.order.as_ref().map(|order| order.root.as_str()), &|_| true)
    }
}
