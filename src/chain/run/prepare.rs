//! From a step and the outputs it needs to the plan of its call.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Run;
use super::feed::{Gathered, place_after_prompt};
use super::item::Item;
use super::spool::Spool;
use crate::base::clock::Moment;
use crate::call::GatewayResult;
use crate::chain::check::Setting;
use crate::chain::check::command::{Command, Words};
use crate::chain::resume::key::item_digest;
use crate::chain::template::Scope;
use crate::engine::Playback;
use crate::log::{ChainMark, Header, Input, new_id};
use crate::model::{Error, Failure, Result};
use crate::plan::{Environment, Piece, Plan};

/// Where a call stands among those of its item.
#[derive(Clone, Copy, Default)]
pub(crate) struct Turn<'a> {
    pub(crate) attempt: u32,
    /// The stage before it in a pipeline.
    pub(crate) upstream: Option<&'a Prepared>,
    /// The call that it checks, tries again or takes over from.
    pub(crate) follows: Option<&'a GatewayResult>,
    /// Why the last try failed.
    pub(crate) feedback: Option<&'a str>,
    pub(crate) is_check: bool,
}

pub(crate) struct Prepared {
    pub(crate) plan: Plan,
    pub(crate) key: String,
    /// What answers in place of the CLI.
    pub(crate) playback: Option<Playback>,
    /// The work tree that the call's worktree is a copy of.
    pub(crate) root: Option<PathBuf>,
    _spools: Vec<Spool>,
}

impl Prepared {
    /// Whether an earlier call of the step had the folder and the variables that its spec gives now. The key leaves
    /// them out, so that it holds no digest of a secret.
    pub(crate) fn has_setup_of(&self, earlier: &Header, chain_folder: &str) -> bool {
        let cwd = self.plan.cwd.as_ref().map_or(chain_folder.into(), |cwd| cwd.to_string_lossy());
        earlier.cwd.as_deref() == Some(&cwd)
            && earlier.env_overrides == self.plan.masked_environment()
            && earlier.env_removed.as_ref().is_none_or(|removed| self.removes_as(removed))
    }

    /// A variable that is not set now makes no difference, whether or not the spec removes it.
    fn removes_as(&self, earlier: &[String]) -> bool {
        let (caller, now) = (Environment::of_this_process(false), &self.plan.env_remove);
        earlier.iter().all(|name| now.contains(name))
            && now.iter().all(|name| earlier.contains(name) || caller.variable(name).is_none())
    }
}

impl Run<'_> {
    /// What goes wrong here becomes the plan's refusal, so that the step has a record that says why it did not run.
    pub(crate) fn prepare(&self, place: usize, item: &Item, command: &Command<'_>, turn: Turn<'_>) -> Result<Prepared> {
        let (checked, node) = (self.context.checked, &self.context.checked.nodes[place]);
        let (mut gathered, mut root) = (Gathered::default(), None);
        let planned = self.plan(place, item, command, turn, &mut gathered).and_then(|(mut plan, words)| {
            root = node.step.worktree.then(|| self.worktrees.move_to_worktree(place, item, &mut plan)).transpose()?;
            Ok((plan, words))
        });
        let (mut plan, words) = planned.or_else(|error| {
            let cli = checked
                .templates
                .render(&command.cli, Scope { steps: &Default::default(), item: item.value.as_ref() })?;
            let setting = Setting { task: Some(&self.context.task), is_draft: true, ..Setting::default() };
            let plan = checked.plan(command, &Words { cli, ..command.draft() }, setting)?;
            Ok::<_, Error>((Plan { refusal: Some(error.to_string().into()), ..plan }, Words::default()))
        })?;

        let piped = turn.upstream.and_then(|stage| stage.plan.id.clone());
        plan.inputs = gathered.inputs;
        plan.inputs.extend(piped.clone().map(|atom| Input {
            atom,
            part: checked.nodes[place - 1].output(),
            digest: None,
            at: Some(0),
        }));
        place_after_prompt(&mut plan, command.prompt.is_some());
        let key = self.key(place, item, command, turn, &plan, &words, &gathered.digests)?;
        let key = checked.key_under_playback(place, key);
        let ids = |steps: &[usize]| {
            steps.iter().flat_map(|&step| self.progress.ended(step).step.outputs.iter().cloned()).collect::<Vec<_>>()
        };
        let follows = turn.follows.map(|call| call.id.clone());
        plan.in_pipeline = node.piped || checked.feeds_a_pipe(place);
        plan.changes |= match turn.is_check {
            true => !node.bounds.protect.is_empty(),
            false => {
                node.step.worktree
                    || node.step.expect.reads_changes()
                    || node.commands.len() > 1
                    || checked.diffed.contains(&place)
            }
        };
        // Those are the calls whose work may land later, by an `apply` step or a playback.
        plan.keeps_trees = plan.prompt.is_some() || (node.step.worktree && !turn.is_check);
        plan.tree_rules =
            node.step.expect.reads_changes().then(|| self.guards.rules_in(words.cwd.as_deref())).flatten();
        plan.id = Some(new_id(Moment::now(), &plan.element));
        plan.bonds = piped.into_iter().chain(ids(&node.sources())).collect();
        // What only decides whether and on what it runs gives it no data.
        let deciding: Vec<usize> = node
            .named()
            .into_iter()
            .filter(|step| !node.sources().contains(step) && !node.after.contains(step))
            .collect();
        plan.chain = Some(ChainMark {
            step: node.id.clone(),
            after: ids(&node.after).into_iter().chain(ids(&deciding)).chain(follows.clone()).collect(),
            key: key.clone(),
            item: item.place,
            item_digest: item_digest(item),
            attempt: node.step.tries.map(|_| turn.attempt),
            fallback: Some(item.command).filter(|command| *command > 0 && !turn.is_check),
            check: turn.is_check,
            follows,
            worktree: node.step.worktree,
            ..self.context.mark.clone()
        });
        let playback = checked.chain.substitutes.choose(self.recordings.as_ref(), &mut plan);
        Ok(Prepared { plan, key, playback, root, _spools: gathered.spools })
    }

    fn plan(
        &self,
        place: usize,
        item: &Item,
        command: &Command<'_>,
        turn: Turn<'_>,
        gathered: &mut Gathered,
    ) -> Result<(Plan, Words)> {
        let (checked, node) = (self.context.checked, &self.context.checked.nodes[place]);
        let uses: BTreeSet<_> = command.templates().flat_map(|template| template.uses.iter().copied()).collect();
        let (steps, used) = self.progress.values(uses.into_iter())?;
        let mut words = command
            .words(|template| checked.templates.render(template, Scope { steps: &steps, item: item.value.as_ref() }))?;
        let mut command = command.clone();
        let mut session = None;
        if let Some(source) =
            node.resumes.and_then(|source| self.progress.ended(source).chosen_items().find_map(Item::last))
        {
            // The conversation keeps its folder, and its level of access, since the CLI's default may be wider.
            words.cwd = words.cwd.or(source.cwd.clone());
            if !turn.is_check {
                let no_session =
                    || Error::invalid(format!("{} names no conversation of `{}` to continue", source.id, words.cli));
                session =
                    Some(self.session_of(source, node).filter(|_| source.element == words.cli).ok_or_else(no_session)?);
                let level = self.context.store.recipes.open(&source.log_path)?.log.header.access;
                command.access = command.access.or(level.and_then(|level| level.parse().ok()));
            }
        }
        let task = Some(self.context.task.as_str());
        if let Some((feedback, prompt)) = turn.feedback.zip(words.prompt.clone()) {
            // A conversation that has outgrown its window starts afresh.
            let last = turn.follows.filter(|last| last.element == words.cli && last.failure != Some(Failure::Context));
            if let Some(session) = last.and_then(|last| self.session_of(last, node)) {
                let words = Words { prompt: Some(feedback.into()), ..words.clone() };
                let plan =
                    checked.plan(&command, &words, Setting { task, session: Some(&session), ..Setting::default() });
                if let Some(plan) = plan.ok().filter(|plan| plan.refusal.is_none()) {
                    return Ok((plan, words));
                }
            }
            words.prompt = Some(format!("{prompt}\n\n{feedback}"));
        }
        match turn.is_check {
            false => self.gather(place, &words, gathered)?,
            true if words.prompt.is_some() => gathered.pieces.push(Piece::Bytes(self.work_to_check(place, item)?)),
            true => {}
        }
        gathered.inputs.extend(used);
        let feed = std::mem::take(&mut gathered.pieces);
        Ok((
            checked.plan(&command, &words, Setting { feed, task, session: session.as_deref(), is_draft: false })?,
            words,
        ))
    }
}
