//! A chain's steps as a graph: what each reads and waits for, and which run as one pipeline.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::node::{Node, STDIN};
use crate::chain::Chain;
use crate::chain::template::Templates;
use crate::model::{Error, Result};
use crate::spec::chain::MAX_STEPS;

/// What starts as one: a step, or the stages of a pipeline.
pub(crate) struct Unit {
    pub(crate) steps: Range<usize>,
    /// The units that must end before it starts.
    pub(crate) needs: BTreeSet<usize>,
    followers: Vec<usize>,
}

impl Chain {
    pub(crate) fn fault(&self, place: usize, key: &str, message: &str) -> Error {
        self.blame(place, key, Error::invalid(message))
    }

    /// Places an error at a step's key, and keeps the facts that it has.
    pub(crate) fn blame(&self, place: usize, key: &str, error: Error) -> Error {
        self.source.blame(&format!("/step/{place}/{key}"), error)
    }

    pub(crate) fn nodes(&self, templates: &mut Templates) -> Result<Vec<Node<'_>>> {
        let steps = &self.file.step;
        if steps.is_empty() {
            return Err(self.source.error_at("", "the chain has no steps; add a [[step]] table with a `cli`"));
        }
        if steps.len() > MAX_STEPS {
            return Err(self.fault(
                MAX_STEPS,
                "",
                &format!("a chain may have {MAX_STEPS} steps, and this one has {}", steps.len()),
            ));
        }
        let id_of = |place: usize| steps[place].id.clone().unwrap_or_else(|| format!("step{}", place + 1));
        let mut places = HashMap::new();
        for place in 0..steps.len() {
            let id = id_of(place);
            let well_formed =
                id.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) && !id.is_empty() && !id.ends_with('-');
            let fault = match places.insert(id.clone(), place) {
                _ if !well_formed => {
                    "an id is made of letters, digits, `_` and inner `-`, so that templates can name it".into()
                }
                _ if id == STDIN => "`stdin` names the chain's own input; give this step another id".into(),
                Some(first) => format!("duplicate id: step {} is also called `{id}`", first + 1),
                None => continue,
            };
            return Err(self.fault(place, "id", &fault));
        }
        (0..steps.len()).try_for_each(|place| self.check_keys(place))?;
        (0..steps.len()).map(|place| self.node(place, id_of(place), &places, templates)).collect()
    }

    pub(crate) fn units(&self, nodes: &[Node<'_>]) -> Result<Vec<Unit>> {
        let (mut units, mut unit_of): (Vec<Unit>, Vec<usize>) = (Vec::new(), Vec::new());
        for (place, node) in nodes.iter().enumerate() {
            match units.last_mut().filter(|_| node.piped) {
                Some(pipeline) => pipeline.steps.end += 1,
                None => units.push(Unit { steps: place..place + 1, needs: BTreeSet::new(), followers: Vec::new() }),
            }
            unit_of.push(units.len() - 1);
        }
        let needs = |steps: Range<usize>| {
            steps.flat_map(|place| nodes[place].needs()).map(|step| unit_of[step]).collect::<BTreeSet<_>>()
        };
        for unit in 0..units.len() {
            for needed in needs(units[unit].steps.clone()) {
                units[unit].needs.insert(needed);
                units[needed].followers.push(unit);
            }
        }

        // Kahn's algorithm: take away each unit that waits for nothing, until none is left to take.
        let mut waiting: Vec<usize> = units.iter().map(|unit| unit.needs.len()).collect();
        let mut ready: Vec<usize> = (0..units.len()).filter(|&unit| waiting[unit] == 0).collect();
        while let Some(unit) = ready.pop() {
            ready.extend(release(&units[unit], &mut waiting));
        }
        // Each unit that remains needs another that remains, so a walk along those needs must repeat a unit.
        // The stretch between the two visits is a cycle.
        let (mut walk, mut seen) = (Vec::new(), HashMap::new());
        let mut next = waiting.iter().position(|&count| count > 0);
        while let Some(unit) = next {
            walk.push(units[unit].steps.start);
            if let Some(start) = seen.insert(unit, walk.len() - 1) {
                let ids: Vec<&str> = walk[start..].iter().take(12).map(|&place| nodes[place].id.as_str()).collect();
                let hint = "a step reads the one before it unless it has `from`, and the stages of a pipe run as one";
                return Err(self.fault(
                    walk[start],
                    "id",
                    &format!("the steps form a cycle: {} ({hint})", ids.join(" needs ")),
                ));
            }
            next = needs(units[unit].steps.clone()).into_iter().find(|&needed| waiting[needed] > 0);
        }
        Ok(units)
    }
}

/// Counts a unit as ended, and gives the followers that now wait for nothing.
fn release(ended: &Unit, waiting: &mut [usize]) -> Vec<usize> {
    ended.followers.iter().for_each(|&follower| waiting[follower] -= 1);
    ended.followers.iter().copied().filter(|&follower| waiting[follower] == 0).collect()
}
