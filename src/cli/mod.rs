//! The command line: one file a subcommand. Only this module prints or handles signals.

pub(crate) mod commands;
mod package;
mod signals;
pub(crate) mod ui;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::commands::{
    accept, agents, ask, chain, demo, doctor, hook, init, judge, live, logs, manual, mcp, order, prune, recorder,
    registry, replay, run, task, usage, verify, work,
};
use self::ui::{advice, failure, help, output};
use crate::base::files::expand_home;
pub(crate) use crate::cli::ui::failure::Failure;
use crate::cli::ui::failure::Given;
use crate::gateway::Gateway;
use crate::model::{Context, Result};
use crate::registry::Registry;

/// Run coding-agent CLIs, keep an exact record of each call, and replay, chain and verify it.
///
/// A call is one run of one command, and has one log. A task is the calls that share a task id. An
/// order says what a task may change and which checks must pass, and `accept` holds the work against it.
///
/// Where a command takes a CALL, give a log's path, its id, a unique start or end of an id, or `last`.
#[derive(Parser)]
#[command(name = "cli-gateway", bin_name = "cli-gateway", version, max_term_width = 110)]
#[command(
    after_help = "Example:\n  cli-gateway demo\n  cli-gateway run -- git --version\n  cli-gateway replay last\n  cli-gateway verify last --exit 0"
)]
struct Cli {
    /// The log folder [default: $CLI_GATEWAY_LOG_DIR, else ~/.cli-gateway/logs]
    #[arg(long, global = true, value_name = "DIR", display_order = 900)]
    dir: Option<PathBuf>,
    /// A folder of specs, over the built-in ones and your own; may be repeated
    #[arg(long, global = true, value_name = "DIR", display_order = 900)]
    registry: Vec<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

// Deferred, so that a call builds only its own options.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Run any command and record it; the whitelist is not consulted
    ///
    /// The output passes through live and byte for byte, and a receipt follows on stderr.
    Run(run::Run),
    /// Run a registered CLI, as its spec says and within its policy
    RunCli(run::RunCli),
    /// Send one headless prompt to an agent CLI, and print its answer
    ///
    /// The call is always observed. Piped stdin follows the prompt, or is the prompt if none is given.
    /// The status is 1 if the CLI exits 0 although its stream shows a failure.
    Ask(ask::Ask),
    /// Run the steps of a chain file, each as a recorded call
    ///
    /// All is checked before any step starts. The last step's output goes to stdout, and progress and
    /// receipts to stderr. The status is 1 if a step failed.
    Chain(chain::Args),
    /// Judge a change by its tests, whoever made it
    ///
    /// The checks run in a clean copy, on the old code and on the new. The status is 0 if the change is accepted,
    /// 1 if it is rejected, and 2 if there is nothing to judge it by.
    Judge(judge::Args),
    /// Have an agent do a piece of work, and land it once it passes
    ///
    /// The agent works in a worktree, and is sent back until `judge` would accept the change. That then lands on the
    /// branch cli-gateway/TASK. The status is 0 if it has, 1 if the work is rejected, and 3 if the agent is blocked.
    Do(work::Args),
    /// Write the project's terms, and have your agent's turns judged
    Init(init::Args),
    /// Seal what a task is to do, and print the work order
    ///
    /// The order goes to stdout, as Markdown to hand to an operator, and its receipt to stderr. Keep the
    /// receipt's seal for `accept`. A task has one order.
    Order(order::Args),
    /// Hold a task's work against its order, and run the order's checks
    ///
    /// The status is 0 if the work is accepted, 1 if it is rejected or cannot be applied, and 2 if the task
    /// has no order.
    Accept(accept::Args),
    /// Show a call's log, exact output, answer, events or changes
    Replay(replay::Args),
    /// List recorded calls, newest first
    ///
    /// On a terminal this is a table; elsewhere it is one path a line.
    Logs(logs::Args),
    /// Show or export a task, or list the tasks
    Task(task::Args),
    /// Sum calls, failures, tokens and cost, by CLI, model, task or day
    ///
    /// A cost with `~` holds an estimate from the prices in your config.toml. A figure with `+` leaves out
    /// calls that did not report theirs.
    Usage(usage::Args),
    /// Check calls, a report or a bundle against the record
    ///
    /// The status is 1 if a claim is false, or a log is altered or has no seal.
    Verify(verify::Args),
    /// Wait for a call or a task to end, and exit with its status
    Wait(live::Wait),
    /// Stop a running call or task, and all that it started
    Cancel(live::Cancel),
    /// Remove old logs, and note that in the ledger
    ///
    /// Running calls are spared, and so is every file that is not cli-gateway's.
    Prune(prune::Args),
    /// Show honest work accepted and a cheat caught, with no agent CLI
    ///
    /// The agents are scripts, and all else is real. It needs git, and works in a temporary folder.
    Demo(demo::Args),
    /// Check that the agent CLIs are installed and start
    ///
    /// All are probed at once, and each probe is a recorded call. The status is 1 if a CLI that you
    /// name is missing, if one that is installed does not start, or if no agent CLI is there.
    Doctor(doctor::Args),
    /// List, show and check the specs of the registered CLIs
    Registry(registry::Args),
    /// List or install the subagents that each drive one CLI
    Agents(agents::Args),
    /// Serve the gateway to an agent, over MCP on stdin and stdout
    ///
    /// The agent can use only registered CLIs, within this folder and up to a level of access.
    Mcp(mcp::Args),
    /// Answer an agent's hook, as `init` and `agents install` set it up
    Hook(hook::Args),
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Print the man page, or write one for each command
    Man(manual::Man),
    #[command(name = crate::exec::recorders::SUBCOMMAND, hide = true)]
    Record(recorder::Args),
}

/// Runs the command line, and returns the exit status. After Ctrl-C at a terminal, it ends the process by that signal.
pub fn main() -> i32 {
    #[cfg(windows)]
    crate::exec::sys::keep_own_streams_from_children();
    let status = match package::connect() {
        Ok(()) => {
            let words = package::command_line();
            hook::shortcut(&words).unwrap_or_else(|| hook::usage_status(&words, carry_out(&words)))
        }
        Err(error) => {
            output::notice(&error);
            advice::exit_status(&error)
        }
    };
    crate::exec::sys::end_if_interrupted();
    status
}

fn carry_out(words: &[OsString]) -> i32 {
    let mut command = help::grouped(Cli::command());
    let parsed =
        command.try_get_matches_from_mut(words).and_then(|values| Ok((Cli::from_arg_matches(&values)?, values)));
    let (cli, values) = match parsed {
        Ok(parsed) => parsed,
        Err(help) if !help.use_stderr() => {
            return help.print().and_then(|()| package::reply_that_help_was_shown()).map_or(2, |()| help.exit_code());
        }
        Err(error) => {
            report(&Failure::of_parser(&error), failure::mentions_json(words), || drop(error.print()));
            return error.exit_code();
        }
    };
    // Lists keep several threads busy, and those must not queue for one heap.
    #[cfg(target_os = "linux")]
    if !matches!(cli.command, Command::Logs(_) | Command::Task(_) | Command::Usage(_)) {
        crate::exec::sys::share_one_heap();
    }
    cli.execute().unwrap_or_else(|error| {
        if advice::is_broken_pipe(&error) {
            // Our reader has seen enough. This is how a program that the signal ends would look.
            return 128 + crate::exec::signal::PIPE;
        }
        let given = Given::new(&command, &values);
        report(&Failure::of(&error, &given), given.wants_json(), || output::notice(advice::explain(&error)));
        advice::exit_status(&error)
    })
}

/// The JSON goes to stderr, after the words: programs take anything on stdout for a result.
fn report(failure: &Failure, as_json: bool, say: impl FnOnce()) {
    if package::reply(failure).is_ok() && package::mode() == Some(package::Mode::Function) {
        return;
    }
    say();
    if as_json {
        output::to_stderr(&failure.line());
    }
}

impl Cli {
    fn gateway(&self) -> Result<Gateway> {
        let mut registry = Registry::new();
        for dir in self.registry.iter().map(|dir| expand_home(dir)) {
            // Passing over a mistyped folder would pass over its policies too.
            std::fs::read_dir(&dir).at("read the --registry folder", &dir)?;
            registry = registry.dir(dir);
        }
        let gateway = Gateway::new().registry(registry);
        Ok(self.dir.iter().fold(gateway, Gateway::log_dir))
    }

    fn execute(self) -> Result<i32> {
        let gateway = self.gateway()?;
        gateway.recover().into_iter().for_each(output::notice);
        match self.command {
            Command::Run(args) => args.execute(&gateway),
            Command::RunCli(args) => args.execute(&gateway),
            Command::Ask(args) => args.execute(&gateway),
            Command::Chain(args) => args.execute(&gateway.recorder(own_program()?)),
            Command::Judge(args) => args.execute(&gateway),
            Command::Do(args) => args.execute(&gateway.recorder(own_program()?)),
            Command::Init(args) => args.execute(&gateway, &own_program()?),
            Command::Order(args) => args.execute(&gateway),
            Command::Accept(args) => args.execute(&gateway),
            Command::Replay(args) => args.execute(&gateway),
            Command::Logs(args) => args.execute(&gateway),
            Command::Task(args) => args.execute(&gateway),
            Command::Usage(args) => args.execute(&gateway),
            Command::Verify(args) => args.execute(&gateway),
            Command::Wait(args) => args.execute(&gateway),
            Command::Cancel(args) => args.execute(&gateway),
            Command::Prune(args) => args.execute(&gateway),
            Command::Demo(args) => args.execute(&own_program()?),
            Command::Doctor(args) => args.execute(&gateway),
            Command::Registry(args) => args.execute(&gateway.recorder(own_program()?)),
            Command::Agents(args) => args.execute(&gateway),
            Command::Mcp(args) => args.execute(gateway.recorder(own_program()?)),
            Command::Hook(args) => Ok(args.execute(&gateway)),
            Command::Completions(args) => args.execute(Self::command()),
            Command::Man(args) => args.execute(Self::command()),
            Command::Record(args) => args.execute(),
        }
    }
}

fn own_program() -> Result<PathBuf> {
    std::env::current_exe().doing(|| "find this program, which records detached calls and pipes".into())
}

#[cfg(test)]
mod tests;
