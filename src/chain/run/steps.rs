//! How a step begins and ends: its condition and list, and its result from those of its items.

use std::collections::HashMap;

use super::Run;
use super::edits::origins::RunWithStrays;
use super::item::Item;
use super::progress::Ended;
use super::values::{items_of, value_of};
use crate::chain::check::node::Items;
use crate::chain::scheduler::{Event, Instance};
use crate::chain::template::Scope;
use crate::chain::{StepResult, StepStatus};
use crate::model::{Error, Result};
use crate::spec::chain::Pick;
use crate::store::judgements::GATE;
use crate::workspace::list;

pub(crate) const STOPPED: &str = "the chain was stopped";
/// How many of a step's failed items its reasons name.
const NAMED_ITEMS: usize = 10;

impl Run<'_> {
    pub(crate) fn open(&self, unit: usize) -> Result<Event> {
        let steps = self.context.checked.units[unit].steps.clone();
        let (place, node) = (steps.start, &self.context.checked.nodes[steps.start]);
        let ended = match self.list_items(place) {
            Err(error) => Some(self.progress.ended_as(place, StepStatus::Failed, vec![error.to_string()])),
            Ok(None) => Some(self.progress.ended_as(place, StepStatus::NotNeeded, Vec::new())),
            Ok(Some(_)) if node.apply.is_some() => Some(self.apply(place)?),
            Ok(Some(items)) => {
                let unapproved = self.approve_calls(place, &items)?;
                for stage in steps {
                    self.progress.open(stage, &items);
                }
                unapproved
            }
        };
        if let Some(ended) = ended {
            self.progress.end(place, ended);
            self.progress.record_failed_step(place)?;
            return Ok(self.closed(unit));
        }
        let favourite = self.context.earlier.favourite(&node.id).filter(|_| node.step.pick == Some(Pick::First));
        Ok(Event::Opened { unit, items: self.progress.item_count(place), favourite })
    }

    /// `None` if the step is not needed.
    fn list_items(&self, place: usize) -> Result<Option<Vec<Item>>> {
        let node = &self.context.checked.nodes[place];
        let evaluate = |expression: &crate::chain::template::Expression| {
            let (steps, _) = self.progress.values(expression.0.uses.iter().copied())?;
            self.context.checked.templates.evaluate(expression, Scope { steps: &steps, item: None })
        };
        if node.when.as_ref().map(evaluate).transpose()?.is_some_and(|holds| !holds.is_true()) {
            return Ok(None);
        }
        let values = match &node.items {
            None => return Ok(Some(vec![Item::default()])),
            Some(Items::Listed(items)) => items.iter().map(value_of).collect(),
            Some(Items::Given(list)) => items_of(&evaluate(list)?)?,
        };
        let mut seen: HashMap<String, usize> = HashMap::new();
        let item = |(place, value): (usize, minijinja::Value)| {
            let count = seen.entry(format!("{value:?}")).or_default();
            *count += 1;
            Item { place: Some(place), value: Some(value), occurrence: *count - 1, ..Item::default() }
        };
        Ok(Some(values.into_iter().enumerate().map(item).collect()))
    }

    pub(crate) fn close(&self, unit: usize, picked: Option<usize>) -> Event {
        for place in self.context.checked.units[unit].steps.clone() {
            let items = self.progress.take_items(place);
            items.iter().for_each(|item| self.worktrees.remove_worktree(place, item));
            self.worktrees.warn_of_shared_changes(place);
            self.end_minding_origins(place, self.conclude(place, items, picked));
        }
        self.closed(unit)
    }

    /// Ends a step that has run, and fails it if protected files have changed outside its worktrees.
    fn end_minding_origins(&self, place: usize, mut ended: Ended) {
        let (reason, strays) = match self.guards.strays(place, &ended.items) {
            Ok(strays) => {
                let reason = list(strays.iter().map(|stray| &stray.path)).map(|paths| {
                    format!(
                        "protected files changed in your own tree while it ran in a worktree: {paths}; put them back and resume"
                    )
                });
                (reason, strays)
            }
            Err(error) => (Some(format!("its changes cannot be judged: {error}")), Vec::new()),
        };
        let Some(reason) = reason else { return self.progress.end(place, ended) };
        ended.step.status = StepStatus::Failed;
        ended.step.reasons.push(reason);
        ended.items.iter_mut().for_each(|item| item.has_passed = false);
        self.progress.end(place, ended);
        let record = RunWithStrays { run: self.context.record(self.progress.judgements_of(place)), strays };
        if let Err(error) = self.context.store.write_record(GATE, &self.context.task, &record) {
            self.context
                .warn(format!("a resume will not know why `{}` failed: {error}", self.context.checked.nodes[place].id));
        }
    }

    fn conclude(&self, place: usize, items: Vec<Item>, picked: Option<usize>) -> Ended {
        let node = &self.context.checked.nodes[place];
        let picks = node.step.pick.is_some() && !items.is_empty();
        let has_passed = if picks { picked.is_some() } else { items.iter().all(|item| item.has_passed) };
        let own_calls = || items.iter().flat_map(Item::own_calls);
        let status = match own_calls().next() {
            Some(_) if has_passed && own_calls().all(|call| call.is_reused) => StepStatus::Reused,
            _ if has_passed => StepStatus::Ok,
            None if items
                .iter()
                .all(|item| !item.is_finished && item.reasons.iter().all(|why| self.is_about_the_run(why))) =>
            {
                StepStatus::Skipped
            }
            _ => StepStatus::Failed,
        };
        let chosen: Vec<usize> = if picks { picked.into_iter().collect() } else { (0..items.len()).collect() };
        let shown = picked
            .map(|picked| &items[picked])
            .and_then(Item::last)
            .or(own_calls().next_back().map(|call| &call.result));
        let step = StepResult {
            step: node.id.clone(),
            status,
            reasons: if has_passed { Vec::new() } else { reasons_of(&items) },
            result: shown.cloned(),
            calls: items.iter().flat_map(|item| &item.calls).map(|call| call.result.clone()).collect(),
            outputs: chosen.iter().filter_map(|&item| Some(items[item].last()?.id.clone())).collect(),
        };
        Ended { is_finished: items.iter().all(|item| item.is_finished), step, items, chosen, digest: None }
    }

    fn is_about_the_run(&self, reason: &str) -> bool {
        reason == STOPPED || self.budget.refusal().is_some_and(|refusal| refusal == reason)
    }

    pub(crate) fn skip(&self, unit: usize, needed: Option<usize>) -> Event {
        let blocker = needed.and_then(|needed| {
            self.context.checked.units[needed].steps.clone().find(|&place| !self.progress.lets_others_run(place))
        });
        let why = match blocker.and_then(|place| self.progress.ending(place)) {
            Some(Ended { step, .. }) if step.status == StepStatus::Waiting => {
                format!("it needs `{}`, which awaits an approval", step.step)
            }
            Some(Ended { step, .. }) => format!("it needs `{}`, which did not pass", step.step),
            None => self.budget.refusal().unwrap_or_else(|| STOPPED.into()),
        };
        self.end_all(unit, StepStatus::Skipped, &why)
    }

    /// For a fault of the gateway's own while the unit was opened.
    pub(crate) fn fail(&self, unit: usize, error: &Error) -> Event {
        self.end_all(unit, StepStatus::Failed, &error.to_string())
    }

    /// For one while an item ran. The stages of a pipeline that were judged stay as they are.
    pub(crate) fn note_fault(&self, instance: Instance, error: &Error) {
        for place in self.context.checked.units[instance.unit].steps.clone() {
            let mut item = self.progress.item(place, instance.item);
            if !item.is_finished {
                item.reasons = vec![error.to_string()];
            }
        }
    }

    fn end_all(&self, unit: usize, status: StepStatus, why: &str) -> Event {
        for place in
            self.context.checked.units[unit].steps.clone().filter(|&place| self.progress.ending(place).is_none())
        {
            self.progress.end(place, self.progress.ended_as(place, status, vec![why.into()]));
        }
        self.closed(unit)
    }

    fn closed(&self, unit: usize) -> Event {
        Event::Closed {
            unit,
            lets_others_run: self.context.checked.units[unit]
                .steps
                .clone()
                .all(|place| self.progress.lets_others_run(place)),
        }
    }
}

fn reasons_of(items: &[Item]) -> Vec<String> {
    let failed: Vec<&Item> = items.iter().filter(|item| !item.has_passed).collect();
    let own = |item: &Item| if item.reasons.is_empty() { vec![STOPPED.to_owned()] } else { item.reasons.clone() };
    let describe = |item: &&Item| match item.place {
        Some(place) => vec![format!("item {place}: {}", own(item).join("; "))],
        None => own(item),
    };
    let more = (failed.len() > NAMED_ITEMS).then(|| format!("and {} more items", failed.len() - NAMED_ITEMS));
    failed.iter().take(NAMED_ITEMS).flat_map(describe).chain(more).collect()
}
