//! Short forms of the commonest [`Gateway`] methods.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::call::{GatewayResult, Recording};
use crate::gateway::{Gateway, Request};
use crate::model::Result;
use crate::observe::Event;
use crate::plan::Options;
use crate::store::{Filter, Query};
use crate::task;

/// Runs any command and records it. The whitelist is not consulted.
///
/// ```
/// use cli_gateway::{Gateway, Options, State};
///
/// # let folder = tempfile::tempdir().unwrap();
/// let gateway = Gateway::new().log_dir(folder.path());
/// let result = cli_gateway::run(&gateway, ["no-such-program"], &Options::new())?;
/// assert_eq!((result.state, result.exit_code), (State::NotFound, Some(127)));
/// assert!(result.log_path.exists());
/// # Ok::<(), cli_gateway::Error>(())
/// ```
///
/// # Errors
/// Only if the request makes no sense or its log cannot be written. A command that fails or
/// cannot start has a result.
pub fn run(
    gateway: &Gateway,
    argv: impl IntoIterator<Item = impl Into<OsString>>,
    options: &Options,
) -> Result<GatewayResult> {
    gateway.call(&Request::command(argv).options(options.clone()))
}

/// Runs a registered CLI, as its spec says and within its policy.
///
/// ```
/// use cli_gateway::{Gateway, Options, Registry, State};
///
/// # let folder = tempfile::tempdir().unwrap();
/// let gateway = Gateway::new().log_dir(folder.path()).registry(Registry::built_in());
/// let result = cli_gateway::run_cli(&gateway, "git", ["push"], &Options::new())?;
/// assert_eq!(result.state, State::Denied);
/// # Ok::<(), cli_gateway::Error>(())
/// ```
///
/// # Errors
/// As [`run`]. A call that is refused has a result, in the state [`Denied`](crate::State::Denied).
pub fn run_cli(
    gateway: &Gateway,
    name: &str,
    args: impl IntoIterator<Item = impl Into<OsString>>,
    options: &Options,
) -> Result<GatewayResult> {
    gateway.call(&Request::cli(name).args(args).options(options.clone()))
}

/// Sends one headless prompt to a registered agent CLI, and observes the call.
/// `args` are more arguments for the CLI.
///
/// ```no_run
/// use cli_gateway::{Gateway, Options};
///
/// let options = Options::new().input("fn add(a: i32, b: i32) -> i32 { a - b }");
/// let result = cli_gateway::ask(&Gateway::new(), "mytool", "Review this.", ["--model", "small"], &options)?;
/// println!("{}: {}", result.verdict, result.answer.unwrap_or_default());
/// # Ok::<(), cli_gateway::Error>(())
/// ```
///
/// # Errors
/// As [`run_cli`].
pub fn ask(
    gateway: &Gateway,
    name: &str,
    prompt: &str,
    args: impl IntoIterator<Item = impl Into<OsString>>,
    options: &Options,
) -> Result<GatewayResult> {
    gateway.call(&Request::prompt(name, prompt).args(args).options(options.clone()))
}

/// Opens a call by its log's path, its id, a unique start or end of its id, or `last`.
///
/// # Errors
/// [`Error::NoSuchCall`](crate::Error::NoSuchCall), or [`Error::NotALog`](crate::Error::NotALog).
pub fn replay(gateway: &Gateway, call: impl AsRef<Path>) -> Result<Recording> {
    gateway.replay(call)
}

/// A call's events, derived from its log with the recipe as it is today.
///
/// # Errors
/// As [`replay`].
pub fn read_events(gateway: &Gateway, call: impl AsRef<Path>) -> Result<Vec<Event>> {
    replay(gateway, call)?.events()
}

/// The logs of the calls that pass the filter, newest first.
///
/// # Errors
/// If the folder cannot be listed, or the filter's pattern is no regular expression.
pub fn list_logs(gateway: &Gateway, filter: &Filter) -> Result<Vec<PathBuf>> {
    gateway.logs(filter)
}

/// The results of a task's calls, in the order they started.
///
/// # Errors
/// If the folder or one of the logs cannot be read.
pub fn task_atoms(gateway: &Gateway, task: &str) -> Result<Vec<GatewayResult>> {
    Ok(gateway.task(task)?.atoms.into_iter().map(|atom| atom.result).collect())
}

/// A task's calls counted by element, such as `mytool×2 + git×1`. Empty if it has none.
///
/// # Errors
/// If the folder cannot be listed.
pub fn task_formula(gateway: &Gateway, task: &str) -> Result<String> {
    let rows = gateway.store()?.select(&Query { task: Some(task), ..Query::default() })?;
    Ok(task::formula(rows.iter().rev().map(|row| row.element.as_str())))
}
