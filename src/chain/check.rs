//! All that can be known about a chain before it spends anything.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;

use super::gate::Schema;
use super::graph::{Node, Unit};
use super::template::{Template, Templates};
use super::{Chain, PlannedStep};
use crate::base::text::{excerpt, shell_quote};
use crate::model::{Error, Result};
use crate::plan::{Environment, Options, Piece, Plan, Planner, Target, policy};
use crate::registry::{MergedSpec, Registry};

/// These decide which program a name runs, what it loads, or where the record goes.
const RESERVED_ENV: [&str; 11] = [
    "PATH",
    "PATHEXT",
    "COMSPEC",
    "LD_*",
    "DYLD_*",
    "NODE_OPTIONS",
    "NODE_PATH",
    "BASH_ENV",
    "BASH_FUNC_*",
    "ZDOTDIR",
    "CLI_GATEWAY_*",
];

/// A chain that may run.
pub(crate) struct Checked<'a> {
    pub(super) chain: &'a Chain,
    registry: &'a Registry,
    /// The binary that records the stages of a pipeline.
    pub(super) recorder: Option<&'a Path>,
    pub(super) caller: Environment,
    pub(crate) nodes: Vec<Node<'a>>,
    pub(crate) outline: Vec<PlannedStep>,
    pub(super) units: Vec<Unit>,
    pub(super) templates: Templates,
    entries: HashMap<&'a str, MergedSpec>,
    /// By the name that steps give them.
    pub(super) schemas: HashMap<&'a str, Schema>,
}

/// A step's templates, rendered.
#[derive(Default, serde::Serialize)]
pub(super) struct Words {
    pub(super) args: Vec<String>,
    pub(super) prompt: Option<String>,
    pub(super) cwd: Option<String>,
    pub(super) env: Vec<(String, String)>,
}

impl Node<'_> {
    pub(super) fn words<E>(&self, render: impl Fn(&Template) -> Result<String, E>) -> Result<Words, E> {
        Ok(Words {
            args: self.args.iter().map(&render).collect::<Result<_, _>>()?,
            prompt: self.prompt.as_ref().map(&render).transpose()?,
            cwd: self.cwd.as_ref().map(&render).transpose()?,
            env: self.env.iter().map(|(name, value)| Ok((name.clone(), render(value)?))).collect::<Result<_, _>>()?,
        })
    }

    /// The step as far as it is known beforehand, without a folder that an earlier step may make.
    pub(super) fn draft(&self) -> Words {
        let Ok(words) = self.words(|template| Ok::<_, std::convert::Infallible>(template.text.clone()));
        Words { cwd: None, ..words }
    }
}

impl Chain {
    pub(crate) fn checked<'a>(
        &'a self,
        registry: &'a Registry,
        recorder: Option<&'a Path>,
        caller: Environment,
    ) -> Result<Checked<'a>> {
        if self.task.as_ref().or(self.file.task.as_ref()).is_some_and(String::is_empty) {
            return Err(self.source.error_at("/task", "the task id is empty"));
        }
        let mut templates = Templates::new(&self.file.vars, &self.vars);
        let nodes = self.nodes(&mut templates)?;
        if let Some(why) = templates.stray_variable() {
            return Err(self.source.error_at("/vars", &why));
        }
        let units = self.units(&nodes)?;
        let (entries, schemas, outline) = Default::default();
        let mut checked =
            Checked { chain: self, registry, recorder, caller, nodes, outline, units, templates, entries, schemas };
        (0..checked.nodes.len()).try_for_each(|place| checked.check_step(place))?;
        Ok(checked)
    }
}

impl Checked<'_> {
    fn check_step(&mut self, place: usize) -> Result<()> {
        let (chain, node) = (self.chain, &self.nodes[place]);
        let (step, fault) = (node.step, |key: &str, why: &str| chain.fault(place, key, why));
        let first_use = !self.entries.contains_key(step.cli.as_str());
        if first_use {
            self.registry.find(&step.cli)?;
            self.entries
                .insert(&step.cli, self.registry.get(&step.cli).map_err(|error| chain.blame(place, "cli", error))?);
        }
        if let Some((name, _)) = node.env.iter().find(|(name, _)| policy::matches_env(&RESERVED_ENV, name)) {
            let why = format!(
                "a chain cannot set `{name}`, which could swap the program behind a name; set it in the CLI's spec"
            );
            return Err(fault(&format!("env/{name}"), &why));
        }
        if node.piped && self.recorder.is_none() {
            return Err(fault(
                "bond",
                "a pipe needs a cli-gateway binary to record each stage; name one with `Gateway::recorder`",
            ));
        }
        if node.prompt.as_ref().is_some_and(|prompt| prompt.text.trim().is_empty())
            && node.from.is_empty()
            && !node.piped
        {
            return Err(fault("prompt", "the prompt is empty"));
        }
        if step.expect.exit.as_ref().is_some_and(|codes| codes.is_empty()) {
            return Err(fault("expect/exit", "no exit code is listed, so the step could never pass"));
        }
        if let Some(name) = step.expect.schema.as_ref().filter(|name| !self.schemas.contains_key(name.0.as_str())) {
            let schema = Schema::read(&chain.path.with_file_name("").join(&name.0));
            self.schemas.insert(&name.0, schema.map_err(|error| chain.blame(place, "expect/schema", error))?);
        }

        let mut words = node.draft();
        // What a pending argument will be is not known, and is checked when it is.
        let pending = |(arg, template): (&mut String, &Template)| (!template.is_final()).then(|| known_start(arg));
        let shown = self.plan(place, &words, node.piped.then(own_stdin).into_iter().collect(), None, false);
        let unknowns = words.args.iter_mut().zip(&node.args).filter_map(pending).count();
        let subcommand_known = unknowns == 0 || (node.args[0].is_final() && !words.args[0].starts_with('-'));
        words.cwd = node.cwd.as_ref().filter(|_| node.needs().next().is_none()).map(|cwd| cwd.text.clone());
        let plan = self.plan(place, &words, node.piped.then(own_stdin).into_iter().collect(), None, subcommand_known);
        let plan = plan.map_err(|error| fault("cwd", &error.to_string()))?;
        if let Some(refusal) = plan.refusal {
            return Err(chain.blame(place, if step.args.is_empty() { "cli" } else { "args" }, refusal.into()));
        }
        if first_use {
            plan.locate(&self.caller).map_err(|(_, why)| fault("cli", &why))?;
        }
        let args = shown?.args.into_iter().map(|arg| excerpt(&arg.to_string_lossy(), 200));
        let command = shell_quote(&[step.cli.clone()].into_iter().chain(args).collect::<Vec<_>>());
        self.outline.push(PlannedStep::new(&self.nodes, place, command));
        Ok(())
    }

    pub(super) fn feeds_a_pipe(&self, place: usize) -> bool {
        self.outline[place].feeds_pipe
    }

    pub(super) fn entry(&self, place: usize) -> &MergedSpec {
        &self.entries[self.nodes[place].step.cli.as_str()]
    }

    pub(super) fn plan(
        &self,
        place: usize,
        words: &Words,
        feed: Vec<Piece>,
        task: Option<&str>,
        subcommand_known: bool,
    ) -> Result<Plan, Error> {
        let step = self.nodes[place].step;
        let options = Options {
            timeout: step.timeout.map(|limit| limit.0),
            cwd: words.cwd.as_ref().map(|cwd| crate::base::files::expand_home(cwd.as_ref())),
            env: words.env.iter().map(|(name, value)| (name.clone(), value.into())).collect(),
            capture: Some(true),
            observe: step.observe,
            task: task.map(Into::into),
            ..Options::new()
        };
        let args: Vec<OsString> = words.args.iter().map(Into::into).collect();
        let planner = Planner::new(&self.caller, Target::Cli(&step.cli, Ok(self.entry(place))), &args, &options);
        let mut plan =
            Planner { prompt: words.prompt.as_deref(), feed: Some(feed), subcommand_known, ..planner }.plan()?;
        // An agent's answer travels, never its JSON.
        plan.answers = plan.observe.is_some();
        Ok(plan)
    }
}

pub(super) fn own_stdin() -> Piece {
    Piece::Own { lead: String::new() }
}

/// Keeps the `--flag=` of an argument whose value is a template.
fn known_start(arg: &mut String) {
    let fixed = &arg[..arg.find('{').unwrap_or(0)];
    *arg = format!("{}{{}}", fixed.find('=').map_or("", |at| &fixed[..=at]));
}
