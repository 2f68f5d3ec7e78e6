//! Chains.

pub(crate) mod approvals;
pub(crate) mod basics;
pub(crate) mod budgets;
pub(crate) mod conditions;
pub(crate) mod detached;
pub(crate) mod examples;
pub(crate) mod fallbacks;
pub(crate) mod guards;
pub(crate) mod items;
pub(crate) mod judgements;
pub(crate) mod kills;
pub(crate) mod misuse;
pub(crate) mod playback;
pub(crate) mod resume;
pub(crate) mod templates;
pub(crate) mod tries;
pub(crate) mod worktrees;
