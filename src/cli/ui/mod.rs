//! How results and errors are shown at a terminal.

pub(crate) mod acceptance;
pub(crate) mod advice;
pub(crate) mod event_lines;
pub(crate) mod failure;
pub(crate) mod findings;
pub(crate) mod fit;
pub(crate) mod help;
pub(crate) mod output;
pub(crate) mod progress;
pub(crate) mod receipt;
pub(crate) mod spreadsheet;
pub(crate) mod step_lines;
pub(crate) mod table;
pub(crate) mod task_table;
