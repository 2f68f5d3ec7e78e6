//! Keys that make no sense together, or with the steps that they name.

use super::node::Node;
use crate::base::text::suggestion;
use crate::chain::Chain;
use crate::chain::template::Field;
use crate::model::{Error, Result};
use crate::spec::chain::{ForEach, MAX_ITEMS, MAX_TRIES, Pick, Step};

/// The first of these keys that is set.
fn first_set<const N: usize>(keys: [(&'static str, bool); N]) -> Option<&'static str> {
    keys.into_iter().find(|(_, is_set)| *is_set).map(|(key, _)| key)
}

/// The keys by which a step is something other than one call.
fn beyond_one_call(step: &Step) -> Option<&'static str> {
    first_set([
        ("for_each", step.for_each.is_some()),
        ("tries", step.tries.is_some()),
        ("fallback", !step.fallback.is_empty()),
        ("worktree", step.worktree),
        ("resume", step.resume.is_some()),
        ("expect/check", step.expect.check.is_some()),
        ("expect/order", step.expect.order),
        ("expect/scope", step.expect.scope.is_some()),
        ("expect/protect", !step.expect.protect.is_empty()),
    ])
}

fn of_a_call(step: &Step) -> Option<&'static str> {
    first_set([
        ("cli", step.cli.is_some()),
        ("args", !step.args.is_empty()),
        ("prompt", step.prompt.is_some()),
        ("prompt_file", step.prompt_file.is_some()),
        ("access", step.access.is_some()),
        ("model", step.model.is_some()),
        ("observe", step.observe),
        ("bond", step.bond.is_some()),
        ("timeout", step.timeout.is_some()),
        ("idle_timeout", step.idle_timeout.is_some()),
        ("cwd", step.cwd.is_some()),
        ("env", !step.env.is_empty()),
        ("reuse", step.reuse.is_some()),
        ("expect", step.expect.exit.is_some() || step.expect.reads_output()),
    ])
}

impl Chain {
    pub(crate) fn check_keys(&self, place: usize) -> Result<()> {
        let step = &self.file.step[place];
        let refuse = |key: &str, why: &str| Err(self.fault(place, key, &why.replace("KEY", &key.replace('/', "."))));
        let is_stage = step.bond.is_some() || self.file.step.get(place + 1).is_some_and(|next| next.bond.is_some());
        let on_its_own =
            first_set([("when", step.when.is_some()), ("approve", step.approve), ("apply", step.apply.is_some())]);
        if let Some(key) = beyond_one_call(step).or(on_its_own).filter(|_| is_stage) {
            return refuse(key, "the stages of a pipe run once and together, so none can have `KEY`");
        }
        if let Some(key) = of_a_call(step).or(beyond_one_call(step)).filter(|_| step.apply.is_some()) {
            return refuse(key, "a step with `apply` makes no call, so it cannot have `KEY`");
        }
        let prompted = step.prompt.is_some() || step.prompt_file.is_some();
        let of_a_prompt = first_set([
            ("access", step.access.is_some()),
            ("model", step.model.is_some()),
            ("resume", step.resume.is_some()),
        ]);
        if let Some(key) = of_a_prompt.filter(|_| !prompted) {
            return refuse(key, "`KEY` is for a step that has a `prompt`");
        }
        let check = step.expect.check.as_deref();
        let too_many = format!("a list may have {MAX_ITEMS} items");
        let tries = format!("`tries` must be from 1 to {MAX_TRIES}");
        let faults = [
            (step.cli.is_none() && step.apply.is_none(), "", "missing field `cli`; a step needs that, or `apply`"),
            (
                step.prompt.is_some() && step.prompt_file.is_some(),
                "prompt_file",
                "give `prompt` or `prompt_file`, not both",
            ),
            (step.tries.is_some_and(|tries| !(1..=MAX_TRIES).contains(&tries)), "tries", &tries),
            (matches!(&step.for_each, Some(ForEach::List(items)) if items.len() > MAX_ITEMS), "for_each", &too_many),
            (step.pick.is_some() && step.for_each.is_none(), "pick", "`pick` chooses among the items of a `for_each`"),
            (step.pick == Some(Pick::Smallest) && !step.worktree, "pick", "comparing patches needs `worktree = true`"),
            (
                step.resume.is_some() && step.for_each.is_some(),
                "resume",
                "several items cannot continue one conversation",
            ),
            (
                step.expect.order && (step.worktree || step.for_each.is_some()),
                "expect/order",
                "an order judges one tree, so the step cannot have `worktree` or `for_each`; make the order with --worktree",
            ),
            (step.resume.is_some() && step.worktree, "resume", "a conversation cannot move into a worktree"),
            (
                step.resume.is_some() && !step.fallback.is_empty(),
                "fallback",
                "another CLI cannot take over a conversation",
            ),
            (
                step.expect.scope.as_ref().is_some_and(|scope| scope.is_empty()),
                "expect/scope",
                "the scope is empty; to forbid every change, write `expect.protect = \"*\"`",
            ),
            (
                check.is_some_and(|check| {
                    check.expect.check.is_some() || check.expect.order || check.expect.reads_changes()
                }),
                "expect/check/expect",
                "a check's own gate may have only `exit`, `contains`, `matches` and `schema`",
            ),
            (
                check.is_some_and(|check| check.prompt.is_none() && (check.access.is_some() || check.model.is_some())),
                "expect/check",
                "`access` and `model` are for a check that has a `prompt`",
            ),
        ];
        faults.into_iter().find(|(holds, ..)| *holds).map_or(Ok(()), |(_, key, why)| refuse(key, why))
    }

    /// What one step asks of another.
    pub(crate) fn check_references(&self, nodes: &[Node<'_>], place: usize) -> Result<()> {
        let node = &nodes[place];
        let refuse =
            |key: &str, other: &Node<'_>, why: &str| Err(self.fault(place, key, &format!("`{}` {why}", other.id)));
        if let Some(apply) = &node.apply {
            let source = &nodes[apply.step];
            if !source.step.worktree {
                return refuse("apply", source, "has no `worktree = true`, so its changes are in the tree already");
            }
            if apply.item.is_some() && source.items.is_none() {
                return refuse("apply", source, "has no `for_each`, so it has no items");
            }
        }
        if let Some(source) = node.resumes.map(|source| &nodes[source]) {
            let cli = |node: &Node<'_>| {
                node.commands.first().filter(|command| command.prompt.is_some()).map(|command| command.cli.text.clone())
            };
            if cli(source) != cli(node) {
                return refuse(
                    "resume",
                    source,
                    "does not prompt the same CLI, so there is no conversation to continue",
                );
            }
            if source.step.worktree || (source.items.is_some() && source.step.pick.is_none()) {
                return refuse(
                    "resume",
                    source,
                    "runs in a worktree or for several items, so its conversation cannot be continued",
                );
            }
        }
        let listed = node.uses().into_iter().chain(node.expression_uses()).filter(|(_, field)| *field == Field::Items);
        match listed.map(|(source, _)| &nodes[source]).find(|source| source.items.is_none()) {
            Some(source) => refuse("", source, "has no `for_each`, so it has no `.items`"),
            None => Ok(()),
        }
    }

    /// The choices for the whole run.
    pub(crate) fn check_run(&self, nodes: &[Node<'_>]) -> Result<()> {
        let budget = &self.file.budget;
        for (key, is_wrong) in
            [("cost_usd", budget.cost_usd.is_some_and(|cost| !is_amount(cost))), ("tokens", budget.tokens == Some(0))]
        {
            if is_wrong {
                return Err(self.source.error_at(&format!("/budget/{key}"), "a budget must be more than zero"));
            }
        }
        if self.max_cost.is_some_and(|cost| !is_amount(cost)) {
            return Err(
                Error::usage("the most that the chain may cost must be more than zero").with_argument("max_cost")
            );
        }
        let asking = || nodes.iter().filter(|node| node.step.approve).map(|node| node.id.as_str());
        match self.approved.iter().find(|name| !asking().any(|id| id == *name)) {
            Some(name) => Err(Error::usage(format!(
                "the chain has no step `{name}` with `approve = true`{}",
                suggestion(name, asking())
            ))
            .with_candidates(asking())),
            None => Ok(()),
        }
    }
}

fn is_amount(cost: f64) -> bool {
    cost.is_finite() && cost > 0.0
}
