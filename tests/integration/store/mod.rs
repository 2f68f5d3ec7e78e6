//! The log folder, and the views of its tasks.

pub(crate) mod index;
mod standing;
pub(crate) mod stored;
pub(crate) mod tables;
pub(crate) mod task_list;
pub(crate) mod tasks;
pub(crate) mod upkeep;
pub(crate) mod usage;
