//! What a chain will do, as far as that is known before it runs.

use serde::Serialize;

use super::node::{Feeder, Items, Node};

/// One step of a chain that has been checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PlannedStep {
    /// The step's id.
    pub step: String,
    /// Its command line, with the templates that await other steps left in.
    pub command: String,
    /// Its prompt, likewise.
    pub prompt: Option<String>,
    /// The steps whose outputs go to its stdin. `stdin` is the chain's own input.
    pub from: Vec<String>,
    /// The step that it streams from, if it is a later stage of a pipeline.
    pub pipe: Option<String>,
    /// The steps that its templates name.
    pub uses: Vec<String>,
    /// The steps that it only waits for.
    pub after: Vec<String>,
    /// Whether the chain goes on if it fails.
    pub allow_failure: bool,
    /// Whether the next step streams from it.
    pub feeds_pipe: bool,
    /// The condition under which it runs.
    pub when: Option<String>,
    /// The list that it runs over, or the expression that gives it.
    pub for_each: Option<String>,
    /// Whether it must be approved.
    pub approve: bool,
    /// The most calls that it can make for one item, with its tries, fallbacks and checks.
    pub calls_per_item: u64,
    /// The most calls that it can make in all. Null if its list is not known yet.
    pub most_calls: Option<u64>,
}

impl PlannedStep {
    pub(crate) fn new(nodes: &[Node<'_>], place: usize, command: String) -> Self {
        let (node, id) = (&nodes[place], |place: usize| nodes[place].id.clone());
        let source = |feeder: &Feeder| match feeder {
            Feeder::Step(step) => id(*step),
            Feeder::Stdin => "stdin".into(),
        };
        let (for_each, items) = match &node.items {
            None => (None, Some(1)),
            Some(Items::Listed(items)) => (Some(serde_json::json!(items).to_string()), Some(items.len() as u64)),
            Some(Items::Given(list)) => (Some(list.0.text.clone()), None),
        };
        // A CLI that has been fallen back from is not called again.
        let fallbacks = node.commands.len().checked_sub(1);
        let calls_per_item = fallbacks
            .map_or(0, |fallbacks| u64::from(node.tries()) * (1 + u64::from(node.check.is_some())) + fallbacks as u64);
        Self {
            when: node.step.when.clone(),
            for_each,
            approve: node.step.approve,
            calls_per_item,
            most_calls: items.map(|items| items * calls_per_item),
            step: node.id.clone(),
            command,
            prompt: node.commands.first().and_then(|command| Some(command.prompt.as_ref()?.text.clone())),
            from: node.from.iter().map(source).collect(),
            pipe: node.piped.then(|| id(place - 1)),
            uses: node.named().into_iter().map(id).collect(),
            after: node.after.iter().copied().map(id).collect(),
            allow_failure: node.step.allow_failure,
            feeds_pipe: nodes.get(place + 1).is_some_and(|next| next.piped),
        }
    }
}
