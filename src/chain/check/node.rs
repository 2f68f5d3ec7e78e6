//! A step with its names resolved and its templates compiled.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use super::command::Command;
use crate::chain::Chain;
use crate::chain::template::{Expression, Template, Templates, Use, unknown_step};
use crate::log::Part;
use crate::model::Result;
use crate::spec::chain::{Check, Fallback, ForEach, MAX_FILE, Step};
use crate::spec::source::read_file;
use crate::spec::values::{EnvName, Scalar};
use crate::work::judge::Bounds;
use crate::workspace::Globs;

pub(crate) const STDIN: &str = "stdin";

static APPLY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\s*steps(?:\.(?<bare>[\w-]+)|\[["'](?<quoted>[\w-]+)["']\])(?:\.items\[(?<item>.+)\])?\s*$"#)
        .expect("a valid pattern")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Feeder {
    /// The chain's own stdin.
    Stdin,
    Step(usize),
}

pub(crate) enum Items<'a> {
    Listed(&'a [serde_json::Value]),
    Given(Expression),
}

/// Whose patch a step applies.
pub(crate) struct Apply {
    pub(crate) step: usize,
    pub(crate) item: Option<Expression>,
}

/// Other steps are known by their places in the file.
pub(crate) struct Node<'a> {
    pub(crate) id: String,
    pub(crate) step: &'a Step,
    pub(crate) from: Vec<Feeder>,
    pub(crate) after: Vec<usize>,
    /// Whether it streams from the step before it.
    pub(crate) piped: bool,
    /// Its own, and then its fallbacks. A step that applies a patch has none.
    pub(crate) commands: Vec<Command<'a>>,
    pub(crate) check: Option<Command<'a>>,
    pub(crate) when: Option<Expression>,
    pub(crate) items: Option<Items<'a>>,
    pub(crate) apply: Option<Apply>,
    /// The step whose conversation it continues.
    pub(crate) resumes: Option<usize>,
    pub(crate) bounds: Bounds,
}

impl Node<'_> {
    /// What the templates of its calls use.
    pub(crate) fn uses(&self) -> BTreeSet<Use> {
        let templates = self.commands.iter().chain(&self.check).flat_map(Command::templates);
        templates.flat_map(|template| template.uses.iter().copied()).collect()
    }

    /// What decides whether it runs, and on what.
    pub(crate) fn expression_uses(&self) -> BTreeSet<Use> {
        let list = if let Some(Items::Given(list)) = &self.items { Some(list) } else { None };
        let expressions = self.when.iter().chain(list).chain(self.apply.iter().flat_map(|apply| &apply.item));
        expressions.flat_map(|expression| expression.0.uses.iter().copied()).collect()
    }

    /// The steps that it names other than in `from` and `after`.
    pub(crate) fn named(&self) -> BTreeSet<usize> {
        let used = self.uses().into_iter().chain(self.expression_uses()).map(|(step, _)| step);
        used.chain(self.resumes).chain(self.apply.as_ref().map(|apply| apply.step)).collect()
    }

    /// The steps that give its calls data, those on stdin first.
    pub(crate) fn sources(&self) -> Vec<usize> {
        let fed =
            self.from.iter().filter_map(|feeder| if let Feeder::Step(step) = feeder { Some(*step) } else { None });
        let mut seen = BTreeSet::new();
        fed.chain(self.uses().into_iter().map(|(step, _)| step))
            .chain(self.resumes)
            .filter(|step| seen.insert(*step))
            .collect()
    }

    /// The steps that must have ended before it starts.
    pub(crate) fn needs(&self) -> impl Iterator<Item = usize> {
        self.sources().into_iter().chain(self.named()).chain(self.after.iter().copied())
    }

    /// Which part of its calls is the step's output.
    pub(crate) fn output(&self) -> Part {
        self.commands.first().map_or(Part::Stdout, Command::output)
    }

    pub(crate) fn tries(&self) -> u32 {
        self.step.tries.unwrap_or(1)
    }
}

impl Chain {
    pub(crate) fn node(
        &self,
        place: usize,
        id: String,
        places: &HashMap<String, usize>,
        templates: &mut Templates,
    ) -> Result<Node<'_>> {
        let step = &self.file.step[place];
        let mut compiler = Compiler { chain: self, place, step, places, templates };
        let after: Vec<usize> = step.after.iter().map(|name| compiler.find("after", name)).collect::<Result<_>>()?;
        let previous = place.checked_sub(1);
        let feeder = |name: &String| {
            if name == STDIN { Ok(Feeder::Stdin) } else { compiler.find("from", name).map(Feeder::Step) }
        };
        let mut from: Vec<Feeder> = match &step.from {
            Some(names) => names.iter().map(feeder).collect::<Result<_>>()?,
            None => previous.filter(|previous| !after.contains(previous)).map(Feeder::Step).into_iter().collect(),
        };
        let piped = step.bond.is_some();
        if piped && previous.is_none_or(|previous| std::mem::take(&mut from) != [Feeder::Step(previous)]) {
            return Err(self.fault(
                place,
                "bond",
                "`bond = \"pipe\"` reads the step just before, while it runs, and nothing else",
            ));
        }
        let globs =
            |key: &str, patterns: &[String]| Globs::new(patterns).map_err(|error| self.blame(place, key, error));
        let scope = step.expect.scope.as_deref().unwrap_or_default();
        Ok(Node {
            commands: compiler.commands()?,
            check: step.expect.check.as_deref().map(|check| compiler.check(check)).transpose()?,
            when: step.when.as_ref().map(|text| compiler.expression("when", text)).transpose()?,
            items: match &step.for_each {
                Some(ForEach::List(items)) => Some(Items::Listed(items)),
                Some(ForEach::Expression(text)) => Some(Items::Given(compiler.expression("for_each", text)?)),
                None => None,
            },
            apply: step.apply.as_ref().map(|text| compiler.apply(text)).transpose()?,
            resumes: step.resume.as_ref().map(|name| compiler.find("resume", name)).transpose()?,
            bounds: Bounds {
                scope: globs("expect/scope", scope).and(Globs::scope(scope))?,
                protect: globs("expect/protect", &step.expect.protect)?,
                ..Bounds::default()
            },
            id,
            step,
            from,
            after,
            piped,
        })
    }
}

/// Compiles the keys of one step. Each `key` is where a fault is shown.
struct Compiler<'a, 'b> {
    chain: &'a Chain,
    place: usize,
    step: &'a Step,
    places: &'b HashMap<String, usize>,
    templates: &'b mut Templates,
}

impl<'a> Compiler<'a, '_> {
    fn find(&self, key: &str, name: &str) -> Result<usize> {
        self.places.get(name).copied().ok_or_else(|| self.chain.blame(self.place, key, unknown_step(name, self.places)))
    }

    fn template(&mut self, key: &str, text: &str) -> Result<Template> {
        let template =
            self.templates.compile(text, self.places).map_err(|error| self.chain.blame(self.place, key, error))?;
        if template.uses_item && self.step.for_each.is_none() {
            return Err(self.chain.fault(
                self.place,
                key,
                "unknown variable `item`; only a step with `for_each` has it",
            ));
        }
        Ok(template)
    }

    fn optional(&mut self, key: &str, text: Option<&String>) -> Result<Option<Template>> {
        text.map(|text| self.template(key, text)).transpose()
    }

    fn args(&mut self, table: &str, args: &[String]) -> Result<Vec<Template>> {
        args.iter().enumerate().map(|(at, arg)| self.template(&format!("{table}args/{at}"), arg)).collect()
    }

    fn env(&mut self, table: &str, env: &BTreeMap<EnvName, Scalar>) -> Result<Vec<(String, Template)>> {
        let variable = |(EnvName(name), value): (&EnvName, &Scalar)| {
            Ok((name.clone(), self.template(&format!("{table}env/{name}"), &value.to_string())?))
        };
        env.iter().map(variable).collect()
    }

    fn expression(&mut self, key: &str, text: &str) -> Result<Expression> {
        let compiled = self.templates.compile_expression(text, self.places);
        let expression = compiled.map_err(|error| self.chain.blame(self.place, key, error))?;
        if expression.0.uses_item {
            return Err(self.chain.fault(
                self.place,
                key,
                "this is decided once for the step, so it cannot use `item`; filter the list instead",
            ));
        }
        Ok(expression)
    }

    /// Which programs a chain can start must be known before it does.
    fn cli(&mut self, key: &str, text: &str) -> Result<Template> {
        let cli = self.template(key, text)?;
        let is_known =
            cli.uses.is_empty() && (!text.contains('{') || matches!(self.step.for_each, Some(ForEach::List(_))));
        match is_known {
            true => Ok(cli),
            false => Err(self.chain.fault(
                self.place,
                key,
                "`cli` may be a template only over a `for_each` list that is written out",
            )),
        }
    }

    fn prompt(&mut self) -> Result<Option<Template>> {
        let Some(file) = &self.step.prompt_file else { return self.optional("prompt", self.step.prompt.as_ref()) };
        let text = read_file(&self.chain.path.with_file_name("").join(&file.0), MAX_FILE);
        let text = text.map_err(|error| self.chain.blame(self.place, "prompt_file", error))?;
        self.template("prompt_file", &text.replace("\r\n", "\n")).map(Some)
    }

    fn commands(&mut self) -> Result<Vec<Command<'a>>> {
        let step = self.step;
        let Some(cli) = &step.cli else { return Ok(Vec::new()) };
        let mut commands = vec![Command {
            table: String::new(),
            cli: self.cli("cli", cli)?,
            args: self.args("", &step.args)?,
            prompt: self.prompt()?,
            model: self.optional("model", step.model.as_ref())?,
            cwd: self.optional("cwd", step.cwd.as_ref().map(|cwd| &cwd.0))?,
            env: self.env("", &step.env)?,
            access: step.access,
            timeout: step.timeout,
            idle_timeout: step.idle_timeout,
            observe: step.observe,
            expect: &step.expect,
        }];
        for (at, fallback) in step.fallback.iter().enumerate() {
            let table = format!("fallback/{at}/");
            // One CLI's arguments and models mean nothing to another.
            let (cli, args, model) = match fallback {
                Fallback::Name(cli) => (cli, &[][..], None),
                Fallback::Call { cli, args, model } => (cli, &args[..], model.as_ref()),
            };
            commands.push(Command {
                cli: self.cli(&format!("{table}cli"), cli)?,
                args: self.args(&table, args)?,
                model: self.optional(&format!("{table}model"), model)?,
                table,
                ..commands[0].clone()
            });
        }
        Ok(commands)
    }

    fn check(&mut self, check: &'a Check) -> Result<Command<'a>> {
        let table = "expect/check/";
        Ok(Command {
            table: table.into(),
            cli: self.cli("expect/check/cli", &check.cli)?,
            args: self.args(table, &check.args)?,
            prompt: self.optional("expect/check/prompt", check.prompt.as_ref())?,
            model: self.optional("expect/check/model", check.model.as_ref())?,
            cwd: self.optional("cwd", self.step.cwd.as_ref().map(|cwd| &cwd.0))?,
            env: self.env(table, &check.env)?,
            access: check.access,
            timeout: check.timeout,
            idle_timeout: None,
            observe: false,
            expect: &check.expect,
        })
    }

    fn apply(&mut self, text: &str) -> Result<Apply> {
        let malformed =
            || self.chain.fault(self.place, "apply", "write `steps.ID`, or `steps.ID.items[N]` for one of its items");
        let found = APPLY.captures(text).ok_or_else(malformed)?;
        Ok(Apply {
            step: self.find("apply", found.name("bare").or(found.name("quoted")).map_or("", |name| name.as_str()))?,
            item: found.name("item").map(|item| self.expression("apply", item.as_str())).transpose()?,
        })
    }
}
