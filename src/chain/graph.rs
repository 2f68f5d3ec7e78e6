//! A chain's steps as a graph: what each reads and waits for, and which run as one pipeline.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::Chain;
use super::template::{Template, Templates, Use, unknown_step};
use crate::log::Part;
use crate::model::{Error, Result};
use crate::spec::chain::{MAX_STEPS, Step};

const STDIN: &str = "stdin";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Feeder {
    /// The chain's own stdin.
    Stdin,
    Step(usize),
}

/// A step, with its names resolved to places in the file.
pub(crate) struct Node<'a> {
    pub(crate) id: String,
    pub(crate) step: &'a Step,
    pub(crate) from: Vec<Feeder>,
    pub(crate) after: Vec<usize>,
    /// Whether it streams from the step before it.
    pub(crate) piped: bool,
    pub(super) args: Vec<Template>,
    pub(super) prompt: Option<Template>,
    pub(super) cwd: Option<Template>,
    pub(super) env: Vec<(String, Template)>,
}

impl Node<'_> {
    pub(super) fn uses(&self) -> BTreeSet<Use> {
        let templates =
            self.args.iter().chain(&self.prompt).chain(&self.cwd).chain(self.env.iter().map(|(_, value)| value));
        templates.flat_map(|template| template.uses.iter().copied()).collect()
    }

    /// The steps that its templates name.
    pub(crate) fn named(&self) -> BTreeSet<usize> {
        self.uses().into_iter().map(|(step, _)| step).collect()
    }

    /// The steps that give it data, those on stdin first.
    pub(super) fn sources(&self) -> Vec<usize> {
        let fed =
            self.from.iter().filter_map(|feeder| if let Feeder::Step(step) = feeder { Some(*step) } else { None });
        let mut seen = BTreeSet::new();
        fed.chain(self.named()).filter(|step| seen.insert(*step)).collect()
    }

    /// The steps that must have ended before it starts.
    pub(super) fn needs(&self) -> impl Iterator<Item = usize> {
        self.sources().into_iter().chain(self.after.iter().copied())
    }

    /// Which part of its call is the step's output.
    pub(crate) fn output(&self) -> Part {
        if self.prompt.is_some() || self.step.observe { Part::Answer } else { Part::Stdout }
    }
}

/// What starts as one: a step, or the stages of a pipeline.
pub(super) struct Unit {
    pub(super) steps: Range<usize>,
    /// How many other units it waits for.
    pub(super) waits_for: usize,
    pub(super) followers: Vec<usize>,
}

impl Chain {
    pub(super) fn fault(&self, place: usize, key: &str, message: &str) -> Error {
        self.blame(place, key, Error::invalid(message))
    }

    /// Places an error at a step's key, and keeps the facts that it has.
    pub(super) fn blame(&self, place: usize, key: &str, error: Error) -> Error {
        self.source.blame(&format!("/step/{place}/{key}"), error)
    }

    pub(super) fn nodes(&self, templates: &mut Templates) -> Result<Vec<Node<'_>>> {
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
        (0..steps.len()).map(|place| self.node(place, id_of(place), &places, templates)).collect()
    }

    fn node(
        &self,
        place: usize,
        id: String,
        places: &HashMap<String, usize>,
        templates: &mut Templates,
    ) -> Result<Node<'_>> {
        let step = &self.file.step[place];
        let find = |key: &str, name: &String| {
            places.get(name).copied().ok_or_else(|| self.blame(place, key, unknown_step(name, places)))
        };
        let after: Vec<usize> = step.after.iter().map(|name| find("after", name)).collect::<Result<_>>()?;
        let previous = place.checked_sub(1);
        let feeder =
            |name: &String| if name == STDIN { Ok(Feeder::Stdin) } else { find("from", name).map(Feeder::Step) };
        let mut from: Vec<Feeder> = match &step.from {
            Some(names) => names.iter().map(feeder).collect::<Result<_>>()?,
            None => previous.filter(|previous| !after.contains(previous)).map(Feeder::Step).into_iter().collect(),
        };
        let piped = step.bond.is_some();
        if piped && previous.is_none_or(|previous| std::mem::take(&mut from) != [Feeder::Step(previous)]) {
            return Err(self.fault(
                place,
                "bond",
                "`bond = \"pipe\"` reads the step just before, while it runs, and nothing else",
            ));
        }
        let mut compile =
            |key: &str, text: &str| templates.compile(text, places).map_err(|error| self.blame(place, key, error));
        Ok(Node {
            args: step
                .args
                .iter()
                .enumerate()
                .map(|(at, arg)| compile(&format!("args/{at}"), arg))
                .collect::<Result<_>>()?,
            prompt: step.prompt.as_ref().map(|prompt| compile("prompt", prompt)).transpose()?,
            cwd: step.cwd.as_ref().map(|cwd| compile("cwd", &cwd.0)).transpose()?,
            env: (step.env.iter())
                .map(|(name, value)| Ok((name.0.clone(), compile(&format!("env/{}", name.0), &value.to_string())?)))
                .collect::<Result<_>>()?,
            id,
            step,
            from,
            after,
            piped,
        })
    }

    pub(super) fn units(&self, nodes: &[Node<'_>]) -> Result<Vec<Unit>> {
        let (mut units, mut unit_of): (Vec<Unit>, Vec<usize>) = (Vec::new(), Vec::new());
        for (place, node) in nodes.iter().enumerate() {
            match units.last_mut().filter(|_| node.piped) {
                Some(pipeline) => pipeline.steps.end += 1,
                None => units.push(Unit { steps: place..place + 1, waits_for: 0, followers: Vec::new() }),
            }
            unit_of.push(units.len() - 1);
        }
        let needs = |steps: Range<usize>| {
            steps.flat_map(|place| nodes[place].needs()).map(|step| unit_of[step]).collect::<BTreeSet<_>>()
        };
        for unit in 0..units.len() {
            for needed in needs(units[unit].steps.clone()) {
                units[unit].waits_for += 1;
                units[needed].followers.push(unit);
            }
        }

        // Kahn's algorithm: take away each unit that waits for nothing, until none is left to take.
        let mut waiting: Vec<usize> = units.iter().map(|unit| unit.waits_for).collect();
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
pub(super) fn release(ended: &Unit, waiting: &mut [usize]) -> Vec<usize> {
    ended.followers.iter().for_each(|&follower| waiting[follower] -= 1);
    ended.followers.iter().copied().filter(|&follower| waiting[follower] == 0).collect()
}
