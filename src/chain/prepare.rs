//! From a step and the outputs it needs to the plan of its call.

use std::path::PathBuf;

use serde_json::json;

use super::check::{Setting, own_stdin};
use super::command::{Command, Words};
use super::item::Item;
use super::node::Feeder;
use super::run::Run;
use super::spool::Spool;
use super::template::Scope;
use crate::base::clock::Moment;
use crate::base::digest::Digest;
use crate::call::GatewayResult;
use crate::engine::Playback;
use crate::log::{ChainMark, Header, Input, Part, new_id};
use crate::model::{Context, Error, Failure, Result};
use crate::observe::INLINE_LIMIT;
use crate::plan::{Environment, Piece, Plan, Stdin};
use crate::spec::cli::Via;

/// Where a call stands among those of its item.
#[derive(Clone, Copy, Default)]
pub(super) struct Turn<'a> {
    pub(super) attempt: u32,
    /// The stage before it in a pipeline.
    pub(super) upstream: Option<&'a Prepared>,
    /// The call that it checks, tries again or takes over from.
    pub(super) follows: Option<&'a GatewayResult>,
    /// Why the last try failed.
    pub(super) feedback: Option<&'a str>,
    pub(super) is_check: bool,
}

/// What a step is given, as it is gathered.
#[derive(Default)]
struct Gathered {
    pieces: Vec<Piece>,
    length: u64,
    inputs: Vec<Input>,
    /// All that the step's outcome depends on, besides its own definition.
    digests: Vec<Digest>,
    spools: Vec<Spool>,
}

pub(super) struct Prepared {
    pub(super) plan: Plan,
    pub(super) key: String,
    /// What answers in place of the CLI.
    pub(super) playback: Option<Playback>,
    /// The work tree that the call's worktree is a copy of.
    pub(super) root: Option<PathBuf>,
    _spools: Vec<Spool>,
}

impl Prepared {
    /// Whether an earlier call of the step had the folder and the variables that its spec gives now. The key leaves
    /// them out, so that it holds no digest of a secret.
    pub(super) fn has_setup_of(&self, earlier: &Header, chain_folder: &str) -> bool {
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
    pub(super) fn prepare(&self, place: usize, item: &Item, command: &Command<'_>, turn: Turn<'_>) -> Result<Prepared> {
        let (checked, node) = (self.checked, &self.checked.nodes[place]);
        let (mut gathered, mut root) = (Gathered::default(), None);
        let planned = self.plan(place, item, command, turn, &mut gathered).and_then(|(mut plan, words)| {
            root = node.step.worktree.then(|| self.move_to_worktree(place, item, &mut plan)).transpose()?;
            Ok((plan, words))
        });
        let (mut plan, words) = planned.or_else(|error| {
            let cli = checked
                .templates
                .render(&command.cli, Scope { steps: &Default::default(), item: item.value.as_ref() })?;
            let setting = Setting { task: Some(&self.task), is_draft: true, ..Setting::default() };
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
        let prompt_length = match &plan.stdin {
            Stdin::Recorded(pieces) if command.prompt.is_some() => {
                Some(pieces.iter().enumerate().map(before_input).sum())
            }
            Stdin::Recorded(_) => Some(0),
            _ => None,
        };
        for input in &mut plan.inputs {
            input.at = input.at.zip(prompt_length).map(|(at, before): (u64, u64)| before + at);
        }
        let key = self.key(place, item, command, turn, &plan, &words, &gathered.digests)?;
        let key = checked.key_under_playback(place, key);
        let ids = |steps: &[usize]| {
            steps.iter().flat_map(|&step| self.ended(step).step.outputs.iter().cloned()).collect::<Vec<_>>()
        };
        let follows = turn.follows.map(|call| call.id.clone());
        plan.in_pipeline = node.piped || checked.feeds_a_pipe(place);
        plan.changes |= !turn.is_check
            && (node.step.worktree
                || node.step.expect.reads_changes()
                || node.commands.len() > 1
                || checked.diffed.contains(&place));
        plan.tree_rules = node.step.expect.reads_changes().then(|| self.rules_in(words.cwd.as_deref())).flatten();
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
            attempt: node.step.tries.map(|_| turn.attempt),
            fallback: Some(item.command).filter(|command| *command > 0 && !turn.is_check),
            check: turn.is_check,
            follows,
            worktree: node.step.worktree,
            ..self.mark.clone()
        });
        let playback = checked.chain.substitutes.choose(self.recordings.as_ref(), &mut plan);
        Ok(Prepared { plan, key, playback, root, _spools: gathered.spools })
    }

    /// A digest of all that a call's outcome depends on, by which a resume knows it again. Stored runs have these
    /// keys, so what a step does not use must add nothing.
    #[expect(clippy::too_many_arguments, reason = "each is a part of the key")]
    fn key(
        &self,
        place: usize,
        item: &Item,
        command: &Command<'_>,
        turn: Turn<'_>,
        plan: &Plan,
        words: &Words,
        digests: &[Digest],
    ) -> Result<String> {
        let (node, expect) = (&self.checked.nodes[place], command.expect);
        let schema = expect.schema.as_ref().map(|name| &self.checked.schemas[name.0.as_str()].digest);
        let gate = json!([expect.exit, expect.contains, expect.matches, schema]);
        let follows = turn.follows.map(|call| &call.id);
        let mut parts = if turn.feedback.is_some() {
            // The feedback is left out, since a check that is run again need not print the same.
            vec![json!([plan.element, follows, turn.attempt])]
        } else {
            let (sources, after) = (self.identities(&node.sources())?, self.identities(&node.after)?);
            vec![
                json!([plan.element, words, command.observe, command.timeout, plan.commands, plan.args]),
                gate,
                json!([sources, after, digests, turn.upstream.map(|stage| &stage.key)]),
            ]
        };
        let extras = json!([
            item.value.as_ref().map(|value| (format!("{value:?}"), item.occurrence)),
            follows,
            turn.is_check.then_some(true),
            command.idle_timeout
        ]);
        parts.extend(Some(extras).filter(|extras| *extras != json!([null, null, null, null])));
        Ok(Digest::of(json!(parts).to_string().as_bytes()).sha256)
    }

    /// A step is known by its calls. One that is never reused is known by what they gave.
    fn identities(&self, steps: &[usize]) -> Result<Vec<String>> {
        let mut identities = Vec::new();
        for &step in steps {
            let (node, ended) = (&self.checked.nodes[step], self.ended(step));
            identities.extend(ended.digest.clone());
            for result in ended.chosen_items().filter_map(Item::last) {
                identities.push(match node.step.reuse {
                    Some(false) => {
                        let digest = self
                            .store
                            .recipes
                            .open(&result.log_path)?
                            .digest(node.output())
                            .at("read", &result.log_path)?;
                        format!("{:?} {}", result.exit_code, digest.sha256)
                    }
                    _ => result.id.clone(),
                });
            }
        }
        Ok(identities)
    }

    fn plan(
        &self,
        place: usize,
        item: &Item,
        command: &Command<'_>,
        turn: Turn<'_>,
        gathered: &mut Gathered,
    ) -> Result<(Plan, Words)> {
        let (checked, node) = (self.checked, &self.checked.nodes[place]);
        let (steps, used) = self.values(
            command
                .templates()
                .flat_map(|template| template.uses.iter().copied())
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter(),
        )?;
        let mut words = command
            .words(|template| checked.templates.render(template, Scope { steps: &steps, item: item.value.as_ref() }))?;
        let mut command = command.clone();
        let mut session = None;
        if let Some(source) = node.resumes.and_then(|source| self.ended(source).chosen_items().find_map(Item::last)) {
            // The conversation keeps its folder, and its level of access, since the CLI's default may be wider.
            words.cwd = words.cwd.or(source.cwd.clone());
            if !turn.is_check {
                let no_session =
                    || Error::invalid(format!("{} names no conversation of `{}` to continue", source.id, words.cli));
                session =
                    Some(self.session_of(source, node).filter(|_| source.element == words.cli).ok_or_else(no_session)?);
                let level = self.store.recipes.open(&source.log_path)?.log.header.access;
                command.access = command.access.or(level.and_then(|level| level.parse().ok()));
            }
        }
        let task = Some(self.task.as_str());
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

    /// Gathers what the step reads on stdin.
    fn gather(&self, place: usize, words: &Words, gathered: &mut Gathered) -> Result<()> {
        let node = &self.checked.nodes[place];
        let via = self.checked.spec(&words.cli)?.spec.prompt.as_ref().and_then(|prompt| prompt.via);
        let in_argument = words.prompt.is_some() && via == Some(Via::Arg);
        let calls_of = |feeder: &Feeder| match *feeder {
            Feeder::Stdin => vec![None],
            Feeder::Step(source) => {
                self.ended(source).chosen_items().filter_map(Item::last).map(|call| Some((source, call))).collect()
            }
        };
        let mut needs_newline = false;
        for source in node.from.iter().flat_map(calls_of) {
            if std::mem::take(&mut needs_newline) {
                gathered.pieces.push(Piece::Bytes(b"\n".into()));
                gathered.length += 1;
            }
            let (piece, digest) = match (source, &self.stdin) {
                (None, None) => {
                    gathered.pieces.push(own_stdin());
                    continue;
                }
                (None, Some(Spool { file, digest })) if in_argument && digest.bytes <= INLINE_LIMIT as u64 => {
                    (Piece::Bytes(std::fs::read(&file.0).at("read", &file.0)?), digest.clone())
                }
                (None, Some(Spool { file, digest })) => (Piece::File(file.0.clone().into()), digest.clone()),
                (Some((source, call)), _) => {
                    let part = self.checked.nodes[source].output();
                    let (piece, digest) = self.output_of(call, part, in_argument, &mut gathered.spools)?;
                    // An answer has no final newline, and would run into what follows it.
                    needs_newline = part == Part::Answer
                        && digest.bytes > 0
                        && !matches!(&piece, Piece::Bytes(bytes) if bytes.ends_with(b"\n"));
                    gathered.inputs.push(Input {
                        atom: call.id.clone(),
                        part,
                        digest: Some(digest.clone()),
                        at: Some(gathered.length),
                    });
                    (piece, digest)
                }
            };
            gathered.pieces.extend(Some(piece).filter(|_| digest.bytes > 0));
            gathered.length += digest.bytes;
            gathered.digests.push(digest);
        }
        gathered.pieces.extend(node.piped.then(own_stdin));
        Ok(())
    }

    fn output_of(
        &self,
        result: &GatewayResult,
        part: Part,
        in_memory: bool,
        spools: &mut Vec<Spool>,
    ) -> Result<(Piece, Digest)> {
        let call = self.store.recipes.open(&result.log_path)?;
        let digest = call.digest(part).at("read", call.path())?;
        let piece = if digest.bytes <= INLINE_LIMIT as u64 && (in_memory || part == Part::Answer) {
            Piece::Bytes(call.load(part).at("read", call.path())?)
        } else if part == Part::Stdout {
            Piece::StdoutOf(call.path().into())
        } else {
            let spool = Spool::fill(&self.store, |out| call.write_answer(out))?;
            Piece::File(spools.push_mut(spool).file.0.clone().into())
        };
        Ok((piece, digest))
    }
}

/// How much of a prompted call's stdin this piece puts before the step's input.
fn before_input((place, piece): (usize, &Piece)) -> u64 {
    match piece {
        Piece::Bytes(prompt) if place == 0 => prompt.len() as u64,
        Piece::Own { lead } => lead.len() as u64,
        _ => 0,
    }
}
