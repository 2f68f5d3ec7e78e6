//! Living inside another agent.

mod conversations;
pub(crate) mod hook;
pub(crate) mod hook_settings;
pub(crate) mod installing;
pub(crate) mod mcp;
pub(crate) mod mcp_host;
pub(crate) mod mcp_limits;
