//! Living inside another agent: its subagents, its hooks, and what it may do over MCP.

pub(crate) mod confined;
pub(crate) mod hooks;
pub(crate) mod install;
