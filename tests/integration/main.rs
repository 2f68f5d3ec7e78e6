//! The binary and the library, run against real child processes. One test binary links once.

mod agents;
mod mcp_host;
mod repo;
mod world;

mod access;
mod ask;
mod bundles;
mod calls;
mod chain_approvals;
mod chain_budgets;
mod chain_conditions;
mod chain_examples;
mod chain_fallbacks;
mod chain_guards;
mod chain_items;
mod chain_kills;
mod chain_misuse;
mod chain_templates;
mod chain_tries;
mod chain_worktrees;
mod chains;
mod changes;
mod detached_chains;
mod diffs;
mod doctor;
mod endings;
mod exports;
mod following;
mod guides;
mod hook;
mod hook_settings;
mod index;
mod installing;
mod json_errors;
mod judgements;
mod landing;
mod landing_branches;
mod library;
mod manual;
mod mcp;
mod mcp_limits;
mod missing_recipes;
mod net_change;
mod ordered_chains;
mod ordering;
mod orders;
mod pipes;
mod playback;
#[cfg(unix)]
mod policy;
#[cfg(target_os = "linux")]
mod real_chains;
#[cfg(target_os = "linux")]
mod real_clis;
#[cfg(target_os = "linux")]
mod real_mcp;
#[cfg(target_os = "linux")]
mod real_operators;
#[cfg(target_os = "linux")]
mod real_orders;
mod registry;
mod released_api;
mod report_claims;
mod reports;
mod resume;
mod sharing;
mod stored;
#[cfg(target_os = "linux")]
mod stored_work;
mod streams;
mod supervision;
mod tables;
mod task_list;
mod tasks;
#[cfg(unix)]
mod terminal;
mod upkeep;
mod usage;
mod verdicts;
mod verify;
#[cfg(windows)]
mod windows;
mod worktrees;
