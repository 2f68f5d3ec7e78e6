//! Runs command-line programs, keeps an exact record of each call, and reads the records back.
//!
//! [`run`], [`run_cli`] and [`ask`] make a call, and a [`Chain`] makes several. [`replay`],
//! [`read_events`], [`list_logs`], [`task_atoms`] and [`task_formula`] read what was recorded.
//! The library prints nothing and changes nothing process-wide: no signal handlers, no working
//! directory, no environment.
//!
//! ```
//! use std::io::Read;
//!
//! use cli_gateway::{CliSpec, Gateway, Options, Registry, Stream};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # if cfg!(windows) { return Ok(()); }
//! let registry = Registry::built_in().spec(CliSpec::new("echo"));
//! let gateway = Gateway::new().log_dir(folder.path()).registry(registry);
//!
//! let result = cli_gateway::run_cli(&gateway, "echo", ["收到"], &Options::new().task("demo"))?;
//! assert!(result.success);
//!
//! let mut stdout = String::new();
//! cli_gateway::replay(&gateway, &result.id)?.stream(Stream::Stdout).read_to_string(&mut stdout)?;
//! assert_eq!(stdout, "收到\n");
//! assert_eq!(cli_gateway::task_formula(&gateway, "demo")?, "echo×1");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Each module imports only from those above it.
mod base;
mod model;

mod exec;
mod log;
mod spec;

mod observe;
mod registry;

mod plan;

mod call;

mod store;

mod engine;
mod export;
mod gateway;

mod api;
mod audit;
mod chain;

/// The binary's entry point. It is no part of the library's interface.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use api::{ask, list_logs, read_events, replay, run, run_cli, task_atoms, task_formula};
pub use call::{EntryContent, Position, Speaker, ToolCall, ToolResult, Transcript, Turn, TurnEntry};
pub use call::{GatewayResult, Recording};
pub use call::{ReplayNotice, ReplayView};
pub use chain::{Chain, ChainResult, StepResult, StepStatus};
pub use exec::Cancel;
pub use export::graph::{GraphNode, TaskGraph};
pub use gateway::Gateway;
pub use gateway::mask::{MaskedText, Masking, Written};
pub use gateway::replay::Pace;
pub use gateway::task::ExportFormat;
pub use model::{Error, Result, State, Stream, Usage, Verdict};
pub use observe::{Event, EventKind};
pub use plan::Options;
pub use registry::{CliSpec, Registry};
pub use spec::cli::{CaptureVia, StdinMode};
pub use store::Filter;
pub use store::task::{Atom, Link, LinkKind, Task, TaskSummary};

#[cfg(test)]
mod schemas;

/// The same cases on every run, so that a failure can be repeated.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
