//! What one item of a step has done so far. A step without a list has one item.

use std::path::PathBuf;

use minijinja::Value;

use crate::call::GatewayResult;
use crate::log::ChainMark;

/// A call, and what its gate made of it.
#[derive(Clone)]
pub(crate) struct Judged {
    pub(crate) result: GatewayResult,
    /// Its place in this run, which for a reused call may differ from what its log says.
    pub(crate) mark: ChainMark,
    pub(crate) reasons: Vec<String>,
    pub(crate) is_reused: bool,
    /// The branch that its tree is on now, if it found the tree on another.
    pub(crate) switched_to: Option<String>,
}

#[derive(Clone, Default)]
pub(crate) struct Item {
    /// Its place in the list, if there is one.
    pub(crate) place: Option<usize>,
    pub(crate) value: Option<Value>,
    /// How many equal items come before it.
    pub(crate) occurrence: usize,
    /// Which of the step's commands it has come to: 0, or the number of a fallback.
    pub(crate) command: usize,
    pub(crate) calls: Vec<Judged>,
    pub(crate) has_passed: bool,
    /// False until its last try has been judged.
    pub(crate) is_finished: bool,
    /// Why it has not passed.
    pub(crate) reasons: Vec<String>,
    /// What the checks of its order printed, if that is why.
    pub(crate) failing_output: String,
    /// The work tree that its worktree is a copy of.
    pub(crate) root: Option<PathBuf>,
}

impl Item {
    /// What tells it from the other items of its list, wherever it stands.
    pub(crate) fn identity(&self) -> Option<(String, usize)> {
        self.value.as_ref().map(|value| (format!("{value:?}"), self.occurrence))
    }

    /// Its calls without the checks.
    pub(crate) fn own_calls(&self) -> impl DoubleEndedIterator<Item = &Judged> {
        self.calls.iter().filter(|call| !call.mark.check)
    }

    /// The CLI of each of those.
    pub(crate) fn clis(&self) -> impl Iterator<Item = &str> {
        self.own_calls().map(|call| call.result.element.as_str())
    }

    /// The call whose output is the item's.
    pub(crate) fn last(&self) -> Option<&GatewayResult> {
        self.own_calls().next_back().map(|call| &call.result)
    }
}
