//! One file a subcommand. Each parses its arguments, asks the gateway, and hands the answer to `ui`.

pub(crate) mod accept;
pub(crate) mod agents;
pub(crate) mod ask;
pub(crate) mod bundle;
pub(crate) mod call;
pub(crate) mod call_options;
pub(crate) mod chain;
pub(crate) mod demo;
pub(crate) mod doctor;
pub(crate) mod hook;
pub(crate) mod live;
pub(crate) mod live_task;
pub(crate) mod logs;
pub(crate) mod manual;
pub(crate) mod mcp;
pub(crate) mod order;
pub(crate) mod prune;
pub(crate) mod recorder;
pub(crate) mod registry;
pub(crate) mod replay;
pub(crate) mod run;
pub(crate) mod task;
pub(crate) mod task_list;
pub(crate) mod usage;
pub(crate) mod verify;
