//! The judge: terms and facts in, faults out. It reads nothing, runs nothing, and needs no order and no call.

mod fault;
mod files;

pub use fault::{Fault, FaultKind};
pub(crate) use files::{Bounds, Change, ChangeKind};
