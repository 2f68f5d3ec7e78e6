//! Planning each call of a step as far as it is known, so that a fault shows before any step runs.

use std::collections::BTreeMap;

use minijinja::Value;

use super::command::{Command, Words};
use super::node::{Items, Node};
use super::{Setting, own_stdin};
use crate::base::text::{excerpt, shell_quote};
use crate::chain::Checked;
use crate::chain::run::gate::Schema;
use crate::chain::run::values::{items_of, value_of};
use crate::chain::template::{Scope, Template};
use crate::model::{Error, Result};
use crate::plan::{format, policy};
use crate::workspace::Workspace;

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

impl Checked<'_> {
    /// Gives the step's command line, as far as it is known.
    pub(crate) fn check_step(&mut self, node: &Node<'_>, place: usize) -> Result<String> {
        let chain = self.chain;
        if node.piped && self.recorder.is_none() {
            let why = "a pipe needs a cli-gateway binary to record each stage; name one with `Gateway::recorder`";
            return Err(chain.fault(place, "bond", why));
        }
        self.check_work_tree(node, place)?;
        self.check_constant_expressions(node, place)?;
        let mut shown = node.step.apply.as_ref().map(|patch| format!("apply {patch}"));
        // The items of a written list are known now. Otherwise `item` stays in the templates, as steps do.
        let items: Vec<Option<Value>> = match &node.items {
            Some(Items::Listed(items)) if !items.is_empty() => items.iter().map(|item| Some(value_of(item))).collect(),
            _ => vec![None],
        };
        for item in &items {
            let mut missing = Vec::new();
            for command in &node.commands {
                let Some((cli, line)) = self.check_command(node, place, command, item.as_ref())? else { continue };
                shown.get_or_insert(line);
                missing.push(self.missing[&cli].clone().filter(|_| !chain.substitutes.answer_step(node)));
            }
            // A CLI may be missing as long as a fallback is there.
            if let Some(Some(why)) = missing.first().filter(|_| missing.iter().all(Option::is_some)) {
                return Err(chain.fault(place, "cli", why));
            }
            if let Some(check) = &node.check
                && let Some((cli, _)) = self.check_command(node, place, check, item.as_ref())?
                && let Some(why) = &self.missing[&cli]
                && !chain.substitutes.answer_check(node)
            {
                return Err(chain.fault(place, "expect/check/cli", why));
            }
        }
        Ok(shown.unwrap_or_default())
    }

    fn check_work_tree(&self, node: &Node<'_>, place: usize) -> Result<()> {
        let step = node.step;
        let keys = [
            ("worktree", step.worktree),
            ("expect/scope", !node.bounds.scope.is_empty()),
            ("expect/protect", !node.bounds.protect.is_empty()),
        ];
        let Some((key, _)) = keys.into_iter().find(|(_, is_set)| *is_set && step.cwd.is_none()) else { return Ok(()) };
        match self.caller.folder.as_ref().and_then(|folder| Workspace::root_of(folder, &self.caller.variables)) {
            Some(_) => Ok(()),
            None => Err(self.chain.fault(place, key, "this needs a git work tree, and the chain is not run in one")),
        }
    }

    /// An expression that names no step can be tried now.
    fn check_constant_expressions(&self, node: &Node<'_>, place: usize) -> Result<()> {
        let scope = Scope { steps: &BTreeMap::new(), item: None };
        if let Some(when) = node.when.as_ref().filter(|when| when.0.uses.is_empty()) {
            self.templates.evaluate(when, scope).map_err(|error| self.chain.blame(place, "when", error))?;
        }
        if let Some(Items::Given(list)) = &node.items
            && list.0.uses.is_empty()
        {
            let items = self.templates.evaluate(list, scope).and_then(|list| items_of(&list));
            items.map_err(|error| self.chain.blame(place, "for_each", error))?;
        }
        Ok(())
    }

    /// Gives the CLI's name and the command line. `None` if the CLI is that of an item, and the list is empty.
    fn check_command(
        &mut self,
        node: &Node<'_>,
        place: usize,
        command: &Command<'_>,
        item: Option<&Value>,
    ) -> Result<Option<(String, String)>> {
        let chain = self.chain;
        let blame = |key: &str, error: Error| chain.blame(place, &format!("{}{key}", command.table), error);
        let is_known = |template: &Template| template.uses.is_empty() && (!template.uses_item || item.is_some());
        if !is_known(&command.cli) {
            return Ok(None);
        }
        let scope = Scope { steps: &BTreeMap::new(), item };
        let words = command.words(|template| {
            if is_known(template) { self.templates.render(template, scope) } else { Ok(template.text.clone()) }
        });
        let mut words = words.map_err(|error| chain.blame(place, "for_each", error))?;
        if !self.specs.contains_key(&words.cli) {
            // A fault in the spec itself is shown in its own file.
            self.registry.find(&words.cli)?;
            self.specs.insert(words.cli.clone(), self.registry.get(&words.cli).map_err(|error| blame("cli", error))?);
        }
        self.check_settings(node, place, command, &words)?;

        let setting = |is_draft| Setting {
            feed: node.piped.then(own_stdin).into_iter().collect(),
            is_draft,
            session: node.resumes.filter(|_| command.table.is_empty()).map(|_| "SESSION"),
            ..Setting::default()
        };
        // An earlier step may make the folder.
        let cwd =
            words.cwd.take().filter(|_| node.needs().next().is_none() && command.cwd.as_ref().is_some_and(is_known));
        let shown =
            self.plan(command, &words, setting(true))?.args.into_iter().map(|arg| excerpt(&arg.to_string_lossy(), 200));
        let line = shell_quote(&[words.cli.clone()].into_iter().chain(shown).collect::<Vec<_>>());

        // What a pending argument will be is not known, and is checked when it is.
        let pending: Vec<usize> = (0..words.args.len()).filter(|&at| !is_known(&command.args[at])).collect();
        pending.iter().for_each(|&at| known_start(&mut words.args[at]));
        let is_draft = pending.first().is_some_and(|&first| first == 0 || words.args[0].starts_with('-'));
        let words = Words { cwd, ..words };
        let plan = self.plan(command, &words, setting(is_draft)).map_err(|error| chain.blame(place, "cwd", error))?;
        if let Some(refusal) = plan.refusal {
            let key = match refusal.rule.as_deref() {
                Some(rule) if rule.starts_with("prompt.access") => "access",
                Some("prompt.model") => "model",
                _ if node.resumes.is_some() && refusal.message.contains("prompt.resume") => "resume",
                _ if words.args.is_empty() => "cli",
                _ => "args",
            };
            return Err(blame(key, refusal.into()));
        }
        let is_played = match command.table.starts_with("expect") {
            true => chain.substitutes.answer_check(node),
            false => chain.substitutes.answer_step(node),
        };
        if !is_played
            && (words.prompt.is_some() || command.observe)
            && !plan.observe.as_ref().is_some_and(|(_, recipe)| recipe.reports_cost())
        {
            let args: Vec<String> = plan.args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
            let model = plan.observe.as_ref().and_then(|(_, recipe)| format::value_of(&args, &recipe.model_flags));
            self.costless.insert((words.cli.clone(), model.map(Into::into)));
        }
        if !self.missing.contains_key(&words.cli) {
            self.missing.insert(words.cli.clone(), plan.locate(&self.caller).err().map(|(_, why)| why));
        }
        Ok(Some((words.cli, line)))
    }

    fn check_settings(&mut self, node: &Node<'_>, place: usize, command: &Command<'_>, words: &Words) -> Result<()> {
        let chain = self.chain;
        let blame = |key: &str, error: Error| chain.blame(place, &format!("{}{key}", command.table), error);
        let fault = |key: &str, why: &str| Err(blame(key, Error::invalid(why)));
        if let Some((name, _)) = command.env.iter().find(|(name, _)| policy::matches_env(&RESERVED_ENV, name)) {
            let why = format!(
                "a chain cannot set `{name}`, which could swap the program behind a name; set it in the CLI's spec"
            );
            return fault(&format!("env/{name}"), &why);
        }
        if words.prompt.as_ref().is_some_and(|prompt| prompt.trim().is_empty()) && node.from.is_empty() && !node.piped {
            return fault(
                if node.step.prompt_file.is_some() { "prompt_file" } else { "prompt" },
                "the prompt is empty",
            );
        }
        if command.expect.exit.as_ref().is_some_and(|codes| codes.is_empty()) {
            return fault("expect/exit", "no exit code is listed, so the step could never pass");
        }
        if let Some(name) = command.expect.schema.as_ref().filter(|name| !self.schemas.contains_key(&name.0)) {
            let schema = Schema::read(&self.chain.path.with_file_name("").join(&name.0));
            self.schemas.insert(name.0.clone(), schema.map_err(|error| blame("expect/schema", error))?);
        }
        Ok(())
    }
}

/// Keeps the `--flag=` of an argument whose value is a template.
fn known_start(arg: &mut String) {
    let fixed = &arg[..arg.find('{').unwrap_or(0)];
    *arg = format!("{}{{}}", fixed.find('=').map_or("", |at| &fixed[..=at]));
}
