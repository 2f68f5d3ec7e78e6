//! The tools: how each is described, and which operation it calls.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::arguments::{self as takes, parse, schema};
use super::reply::Reply;
use super::{JsonObject, views};
use crate::base::units::CENTURY;
use crate::call::Recording;
use crate::exec::Cancel;
use crate::hosts::confined::{Ask, Commission, Common, Confined, Judging};
use crate::model::{Error, Result};
use crate::spec::cli::Access;
use crate::ticket::DoRequest;
use crate::verify::Claims;
use crate::work::terms::Terms;

const USUAL_WAIT: Duration = Duration::from_secs(45);
const LONGEST_WAIT: Duration = Duration::from_secs(50);

/// What a tool may change, besides the log folder. Hosts decide by this whether to ask their user.
#[derive(Clone, Copy)]
enum Effect {
    None,
    /// What an agent may under the server's level.
    OfAgents,
    /// What the registered commands may.
    OfCommands,
    EndsACall,
}

pub(super) struct Definition {
    pub(super) name: &'static str,
    description: &'static str,
    effect: Effect,
    schema: fn() -> JsonObject,
    pub(super) run: fn(&Turn, JsonObject) -> Result<Reply>,
}

pub(super) static TOOLS: [Definition; 12] = [
    Definition {
        name: "judge",
        description: "Judge the project's uncommitted change, or a branch, by its tests: they must pass, none may be \
                      lost or weakened, and one must fail without the change. If the state is `running`, call `wait`.",
        effect: Effect::OfCommands,
        schema: schema::<takes::Judge>,
        run: |turn, given| turn.judge(parse(given)?),
    },
    Definition {
        name: "do",
        description: "Have another coding agent reach a goal in a worktree. It is sent back until `judge` would accept \
                      its work, which then lands on a new branch. If the state is `running`, call `wait` with the id.",
        effect: Effect::OfAgents,
        schema: schema::<takes::Do>,
        run: |turn, given| turn.do_task(parse(given)?),
    },
    Definition {
        name: "list_clis",
        description: "List the agents that `ask` can prompt and the commands that `run_cli` can run.",
        effect: Effect::None,
        schema: schema::<takes::ListClis>,
        run: |turn, given| parse(given).map(|takes::ListClis {}| views::offers(&turn.gateway)),
    },
    Definition {
        name: "ask",
        description: "Send a prompt to another coding-agent CLI, and get its answer, the files that it changed and a \
                      receipt. If the state is `running`, the agent is still at work: call `wait` with the id.",
        effect: Effect::OfAgents,
        schema: schema::<takes::Ask>,
        run: |turn, given| turn.ask(parse(given)?),
    },
    Definition {
        name: "run_cli",
        description: "Run a registered command that is no agent, such as git, and get its output and a receipt. \
                      If the state is `running`, call `wait` with the id.",
        effect: Effect::OfCommands,
        schema: schema::<takes::RunCli>,
        run: |turn, given| turn.run_cli(parse(given)?),
    },
    Definition {
        name: "wait",
        description: "Wait for a running call of another tool, and get its result. \
                      Call it again for as long as the state is `running`.",
        effect: Effect::None,
        schema: schema::<takes::Wait>,
        run: |turn, given| turn.wait(&parse(given)?),
    },
    Definition {
        name: "cancel",
        description: "Stop a running call, and all that it started.",
        effect: Effect::EndsACall,
        schema: schema::<takes::Cancel>,
        run: |turn, given| views::cancellation(&turn.gateway.cancel(&parse::<takes::Cancel>(given)?.id)?),
    },
    Definition {
        name: "replay",
        description: "Read a recorded call, a page at a time: its answer, a stream, its diff or its events.",
        effect: Effect::None,
        schema: schema::<takes::Replay>,
        run: |turn, given| {
            let takes::Replay { id, view, offset } = parse(given)?;
            views::replay(&turn.gateway.open(&id)?, view, offset.unwrap_or(0))
        },
    },
    Definition {
        name: "task",
        description: "List a task's calls with their verdicts and receipts, its cost, and where its order stands.",
        effect: Effect::None,
        schema: schema::<takes::Task>,
        run: |turn, given| {
            let takes::Task { task, offset } = parse(given)?;
            Ok(views::task(&turn.gateway.task(&task)?, offset.unwrap_or(0)))
        },
    },
    Definition {
        name: "verify_report",
        description: "Check each receipt in a report, and each block quote after one, against the record. \
                      Prose is not judged.",
        effect: Effect::None,
        schema: schema::<takes::VerifyReport>,
        run: |turn, given| turn.verify_report(parse(given)?),
    },
    Definition {
        name: "order",
        description: "Before work starts, seal its goal, scope and checks with the git tree as it stands. \
                      Then give the task's id to each `ask`, change no file yourself, and finish with `accept`.",
        effect: Effect::OfCommands,
        schema: schema::<takes::Order>,
        run: |turn, given| turn.order(parse(given)?),
    },
    Definition {
        name: "accept",
        description: "Hold a task's work against its order, run the order's checks, and seal the outcome. \
                      If the state is `running`, call `wait` with the id.",
        effect: Effect::OfCommands,
        schema: schema::<takes::Accept>,
        run: |turn, given| turn.accept(parse(given)?),
    },
];

pub(super) fn describe(gateway: &Confined) -> Vec<Value> {
    let commands_read = gateway.offers().iter().all(|cli| cli.is_agent || cli.only_reads || cli.fault.is_some());
    let describe = |tool: &Definition| {
        let (read_only, may_overwrite) = match tool.effect {
            Effect::None => (true, false),
            Effect::OfAgents => (gateway.cap() == Access::Read, gateway.cap() != Access::Read),
            Effect::OfCommands => (commands_read, !commands_read),
            Effect::EndsACall => (false, false),
        };
        let reaches_out = may_overwrite || matches!(tool.effect, Effect::OfAgents);
        let hints =
            json!({ "readOnlyHint": read_only, "destructiveHint": may_overwrite, "openWorldHint": reaches_out });
        json!({ "name": tool.name, "description": tool.description, "inputSchema": (tool.schema)(), "annotations": hints })
    };
    TOOLS.iter().map(describe).collect()
}

/// One request.
pub(super) struct Turn {
    gateway: Arc<Confined>,
    /// A wait counts from here, since the host's patience does.
    began: Instant,
    /// The host has cancelled it.
    pub(super) given_up: Cancel,
}

impl Turn {
    pub(super) fn new(gateway: Arc<Confined>) -> Self {
        Self { gateway, began: Instant::now(), given_up: Cancel::new() }
    }

    fn ask(&self, given: takes::Ask) -> Result<Reply> {
        let takes::Ask { cli, prompt, task, access, model, resume, cwd, wait_seconds, timeout_seconds } = given;
        let (until, timeout) = (self.deadline(wait_seconds)?, seconds("timeout_seconds", timeout_seconds)?);
        let started = self.gateway.ask(&Ask { cli, prompt, access, model, resume }, &Common { task, cwd, timeout })?;
        views::call(&self.see_through(&started.id, until)?, &started.warnings)
    }

    fn run_cli(&self, given: takes::RunCli) -> Result<Reply> {
        let takes::RunCli { cli, args, task, cwd, wait_seconds, timeout_seconds } = given;
        let (until, timeout) = (self.deadline(wait_seconds)?, seconds("timeout_seconds", timeout_seconds)?);
        let started = self.gateway.run_cli(&cli, &args, &Common { task, cwd, timeout })?;
        views::call(&self.see_through(&started.id, until)?, &started.warnings)
    }

    fn accept(&self, given: takes::Accept) -> Result<Reply> {
        let takes::Accept { task, report, seal, dry_run, wait_seconds } = given;
        let until = self.deadline(wait_seconds)?;
        let id = self.gateway.accept(Judging { task, report, seal, dry_run })?;
        views::call(&self.see_through(&id, until)?, &[])
    }

    fn judge(&self, given: takes::Judge) -> Result<Reply> {
        let takes::Judge { since, checks, keep_green, cwd, wait_seconds } = given;
        let (until, terms) = (self.deadline(wait_seconds)?, Terms { checks, keep_green, ..Terms::default() });
        views::call(&self.see_through(&self.gateway.judge(since, terms, cwd.as_deref())?, until)?, &[])
    }

    fn do_task(&self, given: takes::Do) -> Result<Reply> {
        let takes::Do { cli, goal, task, checks, scope, keep_green, tries, examiner, model, cwd, wait_seconds } = given;
        let (until, terms) = (self.deadline(wait_seconds)?, Terms { checks, scope, keep_green, ..Terms::default() });
        let request = DoRequest { terms, task, tries, examiner, model, ..DoRequest::new(cli, goal) };
        views::call(&self.see_through(&self.gateway.do_task(request, cwd.as_deref())?, until)?, &[])
    }

    fn wait(&self, given: &takes::Wait) -> Result<Reply> {
        views::call(&self.gateway.wait(&given.id, self.deadline(given.wait_seconds)?, &self.given_up)?, &[])
    }

    fn verify_report(&self, given: takes::VerifyReport) -> Result<Reply> {
        let claims = given.cli.into_iter().fold(given.task.into_iter().fold(Claims::new(), Claims::task), Claims::cli);
        Ok(views::verification(&self.gateway.verify_report(&given.report, &claims)?))
    }

    fn order(&self, given: takes::Order) -> Result<Reply> {
        let takes::Order { task, goal, clis, scope, protect, checks, known_failures, keep_green, read_only, cwd } =
            given;
        let terms = Terms { scope, protect, checks, known_failures, keep_green, read_only, ..Terms::default() };
        Ok(views::order(&self.gateway.order(&Commission { task, goal, clis, terms, cwd })?))
    }

    /// Waits for a call that this request started. If the host gives up, nobody learns its id, so it is stopped.
    fn see_through(&self, id: &str, until: Instant) -> Result<Recording> {
        let call = self.gateway.wait(id, until, &self.given_up)?;
        if self.given_up.is_cancelled() { Ok(self.gateway.cancel(id)?.recording) } else { Ok(call) }
    }

    fn deadline(&self, wait_seconds: Option<f64>) -> Result<Instant> {
        Ok(self.began + seconds("wait_seconds", wait_seconds)?.map_or(USUAL_WAIT, |wait| wait.min(LONGEST_WAIT)))
    }
}

fn seconds(name: &str, given: Option<f64>) -> Result<Option<Duration>> {
    let read = |seconds: f64| Duration::try_from_secs_f64(seconds.min(CENTURY.as_secs_f64()));
    given.map(read).transpose().map_err(|_| Error::usage(format!("`{name}` must not be negative")))
}
