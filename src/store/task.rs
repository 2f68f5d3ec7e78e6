//! The calls that share a task id, and the links between them.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::{Query, Row, Store};
use crate::base::text::shell_quote;
use crate::call::{GatewayResult, Recording};
use crate::model::{Result, Usage};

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

pub(crate) struct Atom {
    pub(crate) result: GatewayResult,
    /// The prompt, or else the command line as it was asked for.
    pub(crate) question: String,
    /// In microseconds since the epoch.
    pub(crate) started: i64,
    after: Vec<String>,
}

impl Atom {
    /// Its element, after its step's id if it has one.
    pub(crate) fn name(&self) -> String {
        match &self.result.step {
            Some(step) => format!("{step} ({})", self.result.element),
            None => self.result.element.clone(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LinkKind {
    /// The source's output was the target's input.
    Bond,
    /// The target waited for the source.
    After,
    /// The target was made inside the source.
    Parent,
}

#[derive(Serialize)]
pub(crate) struct Link<'a> {
    pub(crate) source: &'a str,
    pub(crate) target: &'a str,
    pub(crate) kind: LinkKind,
}

pub(crate) struct Task {
    pub(crate) id: String,
    /// In the order they started.
    pub(crate) atoms: Vec<Atom>,
}

impl Task {
    pub(crate) fn formula(&self) -> String {
        formula(self.atoms.iter().map(|atom| atom.result.element.as_str()))
    }

    pub(crate) fn usage(&self) -> Usage {
        Usage::total(self.atoms.iter().filter_map(|atom| atom.result.usage))
    }

    /// From the first start to the last end, in milliseconds.
    pub(crate) fn span_ms(&self) -> u64 {
        let end = |atom: &Atom| self.offset_ms(atom).saturating_add(atom.result.duration_ms.unwrap_or(0));
        self.atoms.iter().map(end).max().unwrap_or(0)
    }

    pub(crate) fn offset_ms(&self, atom: &Atom) -> u64 {
        self.atoms.first().map_or(0, |first| atom.started.abs_diff(first.started) / 1000)
    }

    pub(crate) fn links(&self) -> Vec<Link<'_>> {
        let mut links = Vec::new();
        for Atom { result, after, .. } in &self.atoms {
            let sources = [
                (&result.bonds[..], LinkKind::Bond),
                (after, LinkKind::After),
                (result.parent.as_slice(), LinkKind::Parent),
            ];
            for (sources, kind) in sources {
                links.extend(sources.iter().map(|source| Link { source, target: &result.id, kind }));
            }
        }
        links
    }

    /// The calls of other tasks that links start from.
    pub(crate) fn outsiders(&self) -> Vec<&str> {
        let mut known: HashSet<&str> = self.atoms.iter().map(|atom| atom.result.id.as_str()).collect();
        self.links().into_iter().map(|link| link.source).filter(|source| known.insert(source)).collect()
    }
}

impl Store {
    /// `read` chooses how much of each result is wanted.
    pub(crate) fn task(&self, id: &str, read: fn(&Recording) -> Result<GatewayResult>) -> Result<Task> {
        let rows = self.select(&Query { task: Some(id), ..Query::default() })?;
        let calls = rows.iter().rev().filter_map(|row| self.open_listed(&row.id));
        let atoms = calls.filter(|call| call.log.header.task.as_deref() == Some(id)).map(|call| {
            let header = &call.log.header;
            Ok(Atom {
                result: read(&call)?,
                question: header.prompt.clone().unwrap_or_else(|| shell_quote(&header.asked_text())),
                started: header.started.micros(),
                after: header.chain.as_ref().map(|chain| chain.after.clone()).unwrap_or_default(),
            })
        });
        Ok(Task { id: id.to_owned(), atoms: atoms.collect::<Result<_>>()? })
    }

    /// Each task with its calls, the newest first in both.
    pub(crate) fn tasks(&self) -> Result<Vec<(String, Vec<Row>)>> {
        let (mut tasks, mut places) = (Vec::new(), HashMap::new());
        for mut row in self.select(&Query { in_a_task: true, ..Query::default() })? {
            let place = *places.entry(row.task.take().unwrap_or_default()).or_insert_with_key(|task: &String| {
                tasks.push((task.clone(), Vec::new()));
                tasks.len() - 1
            });
            tasks[place].1.push(row);
        }
        Ok(tasks)
    }
}
