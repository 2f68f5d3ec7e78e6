//! Chains: calls whose outputs feed one another, checked before any of them starts.

mod check;
mod document;
mod gate;
mod graph;
mod outcome;
mod outline;
mod pipeline;
mod prepare;
mod request;
mod resume;
mod run;
mod schedule;
mod spool;
mod template;
mod watcher;

pub(crate) use check::Checked;
pub use outcome::{ChainResult, StepResult, StepStatus};
pub use outline::PlannedStep;
pub use request::Chain;
pub use watcher::ChainWatcher;
