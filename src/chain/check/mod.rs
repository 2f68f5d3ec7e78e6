//! All that can be known about a chain before it spends anything.

pub(crate) mod command;
pub(crate) mod graph;
pub(crate) mod misuse;
pub(crate) mod node;
pub(crate) mod outline;
pub(crate) mod step;

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::Path;

use self::command::{Command, Words};
use self::graph::Unit;
use self::node::Node;
use super::run::gate::Schema;
use super::template::{Field, Templates};
use super::{Chain, PlannedStep};
use crate::base::files::expand_home;
use crate::model::{Error, Result};
use crate::plan::{Environment, Options, Piece, Plan, Planner, Target};
use crate::registry::{MergedSpec, Registry};
use crate::work::order::Order;

/// A chain that may run.
pub(crate) struct Checked<'a> {
    pub(super) chain: &'a Chain,
    pub(super) registry: &'a Registry,
    /// The binary that records the stages of a pipeline.
    pub(super) recorder: Option<&'a Path>,
    pub(super) caller: Environment,
    /// That of the chain's task, if it has one.
    pub(super) order: Option<Order>,
    pub(crate) nodes: Vec<Node<'a>>,
    pub(crate) outline: Vec<PlannedStep>,
    pub(super) units: Vec<Unit>,
    pub(super) templates: Templates,
    pub(super) specs: HashMap<String, MergedSpec>,
    /// By the name that steps give them.
    pub(super) schemas: HashMap<String, Schema>,
    /// The steps whose patch or files another step uses.
    pub(super) diffed: BTreeSet<usize>,
    /// The agents that do not say what a call has cost, each with the model that it is asked for.
    pub(super) costless: BTreeSet<(String, Option<String>)>,
    /// For each CLI that has been looked for, why it cannot start, if it cannot.
    pub(super) missing: HashMap<String, Option<String>>,
}

/// What a plan needs beside its command.
#[derive(Default)]
pub(super) struct Setting<'a> {
    pub(super) feed: Vec<Piece>,
    pub(super) task: Option<&'a str>,
    pub(super) session: Option<&'a str>,
    /// True while the subcommand awaits another step's output.
    pub(super) is_draft: bool,
}

impl Chain {
    pub(crate) fn checked<'a>(
        &'a self,
        registry: &'a Registry,
        recorder: Option<&'a Path>,
        caller: Environment,
        order: Option<Order>,
    ) -> Result<Checked<'a>> {
        if self.task.as_ref().or(self.file.task.as_ref()).is_some_and(String::is_empty) {
            return Err(self.source.error_at("/task", "the task id is empty"));
        }
        let mut templates = Templates::new(&self.file.vars, &self.vars);
        let nodes = self.nodes(&mut templates)?;
        if let Some(why) = templates.stray_variable() {
            return Err(self.source.error_at("/vars", &why));
        }
        (0..nodes.len()).try_for_each(|place| self.check_references(&nodes, place))?;
        self.check_run(&nodes)?;
        if let Some(place) = nodes.iter().position(|node| node.step.expect.order && order.is_none()) {
            return Err(self.fault(
                place,
                "expect/order",
                "the chain's task has no order; make one, and give the chain its task id",
            ));
        }
        self.substitutes.check(&nodes)?;
        let units = self.units(&nodes)?;
        let uses = nodes.iter().flat_map(|node| node.uses().into_iter().chain(node.expression_uses()));
        let diffed = uses
            .filter(|(_, field)| matches!(field, Field::Diff | Field::Files | Field::Items))
            .map(|(step, _)| step)
            .collect();
        let (specs, schemas, outline, missing, costless) = Default::default();
        let mut checked = Checked {
            chain: self,
            registry,
            recorder,
            caller,
            order,
            nodes: Vec::new(),
            outline,
            units,
            templates,
            specs,
            schemas,
            diffed,
            costless,
            missing,
        };
        for place in 0..nodes.len() {
            let command = checked.check_step(&nodes[place], place)?;
            checked.outline.push(PlannedStep::new(&nodes, place, command));
        }
        Ok(Checked { nodes, ..checked })
    }
}

impl Checked<'_> {
    pub(super) fn feeds_a_pipe(&self, place: usize) -> bool {
        self.outline[place].feeds_pipe
    }

    pub(super) fn spec(&self, cli: &str) -> Result<&MergedSpec> {
        self.specs
            .get(cli)
            .ok_or_else(|| Error::invalid(format!("`{cli}` is none of the CLIs that the chain was checked with")))
    }

    pub(super) fn plan(&self, command: &Command<'_>, words: &Words, setting: Setting<'_>) -> Result<Plan> {
        let options = Options {
            timeout: command.timeout.map(|limit| limit.0),
            idle_timeout: command.idle_timeout.map(|limit| limit.0),
            cwd: words.cwd.as_ref().map(|cwd| expand_home(cwd.as_ref())),
            env: words.env.iter().map(|(name, value)| (name.clone(), value.into())).collect(),
            capture: Some(true),
            observe: command.observe,
            access: command.access.or_else(|| {
                let is_work = command.expect.order && words.prompt.is_some() && words.args.is_empty();
                self.order.as_ref().filter(|_| is_work)?.access_for(&self.spec(&words.cli).ok()?.spec)
            }),
            checks: self
                .order
                .iter()
                .filter(|_| command.expect.order)
                .flat_map(|it| it.terms.check_commands())
                .collect(),
            untrusted: self.chain.untrusted,
            model: words.model.clone(),
            task: setting.task.map(Into::into),
            ..Options::new()
        };
        let args: Vec<OsString> = words.args.iter().map(Into::into).collect();
        let planner = Planner {
            prompt: words.prompt.as_deref(),
            session: setting.session,
            feed: Some(setting.feed),
            subcommand_known: !setting.is_draft,
            ..Planner::new(&self.caller, Target::Cli(&words.cli, Ok(self.spec(&words.cli)?)), &args, &options)
        };
        let mut plan = planner.plan()?;
        // An agent's answer travels, never its JSON.
        plan.answers = plan.observe.is_some();
        Ok(plan)
    }
}

pub(super) fn own_stdin() -> Piece {
    Piece::Own { lead: String::new() }
}
