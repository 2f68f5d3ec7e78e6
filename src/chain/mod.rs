//! Chains: calls whose outputs feed one another, checked before any of them starts.

mod check;
mod detach;
mod outcome;
mod playback;
mod request;
mod resume;
mod run;
mod scheduler;
mod template;
mod watcher;

pub(crate) use check::Checked;
pub use check::outline::PlannedStep;
pub(crate) use detach::Announcement;
pub use outcome::{ChainResult, StepResult, StepStatus};
pub use request::Chain;
pub use watcher::{ApprovalRequest, ChainWatcher, StepCall};
