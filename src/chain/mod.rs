//! Chains: calls whose outputs feed one another, checked before any of them starts.

mod apply;
mod approval;
mod budget;
mod calls;
mod check;
mod command;
mod document;
mod drive;
mod edits;
mod feedback;
mod finish;
mod gate;
mod graph;
mod item;
mod misuse;
mod node;
mod outcome;
mod outline;
mod pipeline;
mod prepare;
mod request;
mod resume;
mod run;
mod scheduler;
mod spool;
mod steps;
mod template;
mod tries;
mod values;
mod watcher;
mod worktrees;

pub(crate) use check::Checked;
pub use outcome::{ChainResult, StepResult, StepStatus};
pub use outline::PlannedStep;
pub use request::Chain;
pub use watcher::{ApprovalRequest, ChainWatcher, StepCall};
