//! Orders, judging and landing.

pub(crate) mod accepting;
pub(crate) mod branches;
mod copies;
pub(crate) mod judging;
pub(crate) mod landing;
pub(crate) mod ordered_chains;
pub(crate) mod ordering;
#[cfg(target_os = "linux")]
pub(crate) mod stored_work;
mod terms;
mod tickets;
pub(crate) mod worktrees;
