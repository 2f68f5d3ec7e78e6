//! A task as nodes and links.

use serde::Serialize;

use crate::model::{Failure, State, Usage, Verdict};
use crate::store::judgements::{ChainRun, Judgement};
use crate::task::{Atom, Link, Task};

/// A task's calls and the links between them, as `task ID --graph` prints them.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(title = "cli-gateway task graph"))]
pub(crate) struct TaskGraph {
    /// The task's id.
    pub task: String,
    /// Its calls counted by element.
    pub formula: String,
    /// Its calls in the order they started, and then the calls outside it that links start from.
    pub nodes: Vec<GraphNode>,
    /// The links, by the ids of their nodes.
    pub links: Vec<Link>,
    /// The runs of chains in it, oldest first. Skipped steps are here, since they have no call.
    pub runs: Vec<ChainRun>,
    /// Why any of its records could not be used.
    pub warnings: Vec<String>,
}

/// A call in a [`TaskGraph`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
#[non_exhaustive]
// Nearly every node is a call, so boxing would save nothing.
#[allow(clippy::large_enum_variant)]
pub(crate) enum GraphNode {
    /// One of the task's own calls.
    #[non_exhaustive]
    Call {
        /// The call's id.
        id: String,
        /// The kind of CLI.
        element: String,
        /// Its step's id, if a chain made it.
        step: Option<String>,
        /// The prompt, or else the command line as it was asked for.
        question: String,
        /// Where the call stands.
        state: State,
        /// As in the call's result.
        exit_code: Option<i32>,
        /// What the exit code and the stream say together.
        verdict: Verdict,
        /// Until the child ended.
        duration_ms: Option<u64>,
        /// The tokens and cost of an observed call.
        usage: Option<Usage>,
        /// Why the verdict is not `ok`.
        reasons: Vec<String>,
        /// The class of a bad ending.
        failure: Option<Failure>,
        /// As in the call's result.
        warnings: Vec<String>,
        /// What its chain made of it. Null if no chain made it.
        judgement: Option<Box<Judgement>>,
    },
    /// A call that is not in this task.
    #[non_exhaustive]
    Outside {
        /// The call's id.
        id: String,
        /// Always true.
        outside: bool,
    },
}

pub(crate) fn build(task: &Task) -> TaskGraph {
    let outsiders = task.outsiders().into_iter().map(|id| GraphNode::Outside { id, outside: true });
    TaskGraph {
        task: task.id.clone(),
        formula: task.formula.clone(),
        nodes: task.atoms.iter().map(node).chain(outsiders).collect(),
        links: task.links(),
        runs: task.runs.clone(),
        warnings: task.warnings.clone(),
    }
}

fn node(Atom { result, question, judgement, .. }: &Atom) -> GraphNode {
    GraphNode::Call {
        id: result.id.clone(),
        element: result.element.clone(),
        step: result.step.clone(),
        question: question.clone(),
        state: result.state,
        exit_code: result.exit_code,
        verdict: result.verdict,
        duration_ms: result.duration_ms,
        usage: result.usage,
        reasons: result.reasons.clone(),
        failure: result.failure,
        warnings: result.warnings.clone(),
        judgement: judgement.clone().map(Box::new),
    }
}
