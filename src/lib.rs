//! Runs command-line programs, keeps an exact record of each call, and reads the records back.
//!
//! Each method of [`Gateway`] takes a request and gives typed data.
//! [`Gateway::call`] makes a call and [`Gateway::chain`] several; a [`CallWatcher`] or a [`ChainWatcher`] follows
//! them live. [`run`], [`run_cli`], [`ask`], [`replay`] and the other free functions are short forms.
//!
//! The default feature `cli` builds the command. Leave it out with `default-features = false`.
//!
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

// Signals and the terminal are handled only for the command.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// Each module imports only from those above it.
mod base;
mod model;

mod exec;
mod log;
mod spec;

mod observe;
mod registry;
mod workspace;

mod plan;

mod call;

mod store;

mod engine;
mod verify;

mod work;

mod task;

mod share;

mod chain;

mod ticket;

mod gateway;

mod hosts;

mod api;
#[cfg(feature = "cli")]
mod demo;
#[cfg(feature = "cli")]
mod mcp;

/// The binary's entry point. It is no part of the library's interface.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use api::{ask, list_logs, read_events, replay, run, run_cli, task_atoms, task_formula};
pub use call::net_change::NetChange;
pub use call::{GatewayResult, Recording};
pub use chain::{ApprovalRequest, Chain, ChainResult, ChainWatcher, PlannedStep, StepCall, StepResult, StepStatus};
pub use engine::{CallWatcher, Progress, Uncaptured};
pub use exec::Cancel;
pub use gateway::{
    BundleRequest, Bundled, Cancellation, Diagnosis, DoctorRequest, ExportFormat, FinishedCall, Gateway, Masking,
    PreparedCall, PreparedChain, PruneRequest, Pruned, Request, Written,
};
pub use hosts::hooks::operator::StopRequest;
pub use hosts::install::{Host, InstallOutcome, InstallRequest, InstalledFile, Operator};
pub use model::{
    ChangeStatus, ChangedFile, Changes, Error, Failure, Result, Setting, Span, Spend, State, Stream, Trial, Usage,
    Verdict,
};
pub use observe::{Event, EventKind};
pub use plan::{Options, ProgramForm};
pub use registry::{CliSpec, Registry};
pub use share::bundle::check::{BundleClaims, BundleVerification};
pub use spec::cli::{Access, CaptureVia, StdinMode};
pub use store::Filter;
pub use store::judgements::{ChainRun, Judgement};
pub use store::records::SealedRecord;
pub use task::list::{ListedTask, TaskSummary};
pub use task::reports::{OperatorReport, ReportOutcome};
pub use task::standing::{Assessment, Standing};
pub use task::{Atom, Link, LinkKind, Task};
pub use ticket::{DoOutcome, DoRequest, Done};
pub use verify::{
    Check, Claims, FolderFinding, FolderVerification, ReportCall, ReportClaim, ReportVerification, Subject,
    Verification, VerificationStatus,
};
pub use work::accept::request::AcceptRequest;
pub use work::acceptance::{Acceptance, Author, Criterion, JudgedFile};
pub use work::change::JudgeRequest;
pub use work::checks::{Baseline, CheckRun, OrderCheck, SealedProgram};
pub use work::judge::{Fault, FaultKind, TestSummary};
pub use work::order::closing::DroppedOrder;
pub use work::order::make::OrderRequest;
pub use work::order::{Amendment, Delegate, Order};
pub use work::terms::project::Initialized;
pub use work::terms::{SealedTerms, Terms};

#[cfg(test)]
mod schemas;

/// The same cases on every run, so that a failure can be repeated.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
