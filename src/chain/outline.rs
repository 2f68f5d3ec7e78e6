//! What a chain will do, as far as that is known before it runs.

use schemars::JsonSchema;
use serde::Serialize;

use super::graph::{Feeder, Node};

/// One step of a chain that has been checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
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
}

impl PlannedStep {
    pub(super) fn new(nodes: &[Node<'_>], place: usize, command: String) -> Self {
        let (node, id) = (&nodes[place], |place: usize| nodes[place].id.clone());
        let source = |feeder: &Feeder| match feeder {
            Feeder::Step(step) => id(*step),
            Feeder::Stdin => "stdin".into(),
        };
        Self {
            step: node.id.clone(),
            command,
            prompt: node.prompt.as_ref().map(|prompt| prompt.text.clone()),
            from: node.from.iter().map(source).collect(),
            pipe: node.piped.then(|| id(place - 1)),
            uses: node.named().into_iter().map(id).collect(),
            after: node.after.iter().copied().map(id).collect(),
            allow_failure: node.step.allow_failure,
            feeds_pipe: nodes.get(place + 1).is_some_and(|next| next.piped),
        }
    }
}
