//! The judge: terms and facts in, faults out. It reads nothing, runs nothing, and needs no order and no call.

mod fault;
mod files;
mod results;
mod setbacks;
mod verdict;

pub use fault::{Fault, FaultKind};
pub(crate) use files::{Bounds, Change, ChangeKind};
pub(crate) use results::{Ending, Outcome, Run, TestId, Tests};
pub(crate) use setbacks::{Excuses, Patterns, Setback};
pub use verdict::TestSummary;
pub(crate) use verdict::{Evidence, Finding, Remedy, Ruling, describe};
#[cfg(test)]
mod tests;
