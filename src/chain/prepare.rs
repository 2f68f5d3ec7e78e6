//! From a step and the outputs it needs to the plan of its call.

use std::collections::BTreeMap;

use minijinja::Value;

use super::check::{Words, own_stdin};
use super::graph::Feeder;
use super::run::Run;
use super::spool::Spool;
use super::template::{Field, Use};
use crate::base::clock::Moment;
use crate::base::digest::Digest;
use crate::log::{ChainMark, Header, Input, Part, new_id};
use crate::model::{Context, Error, Result};
use crate::observe::INLINE_LIMIT;
use crate::plan::{Environment, Piece, Plan, Stdin};
use crate::spec::cli::Via;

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
    /// `upstream` is the stage before it in a pipeline. What goes wrong here becomes the plan's
    /// refusal, so that the step has a record that says why it did not run.
    pub(super) fn prepare(&self, place: usize, upstream: Option<&Prepared>) -> Result<Prepared> {
        let (checked, node) = (self.checked, &self.checked.nodes[place]);
        let mut gathered = Gathered::default();
        let planned = self.gather(place, &mut gathered).and_then(|words| {
            let plan = checked.plan(place, &words, std::mem::take(&mut gathered.pieces), Some(&self.task), true)?;
            Ok((plan, words))
        });
        let (mut plan, words) = planned.or_else(|error| {
            let plan = checked.plan(place, &node.draft(), Vec::new(), Some(&self.task), false)?;
            Ok::<_, Error>((Plan { refusal: Some(error.to_string().into()), ..plan }, Words::default()))
        })?;

        let piped = upstream.and_then(|stage| stage.plan.id.clone());
        plan.inputs = gathered.inputs;
        plan.inputs.extend(piped.clone().map(|atom| Input {
            atom,
            part: checked.nodes[place - 1].output(),
            digest: None,
            at: Some(0),
        }));
        let prompt_length = match &plan.stdin {
            Stdin::Recorded(pieces) if node.prompt.is_some() => Some(pieces.iter().enumerate().map(before_input).sum()),
            Stdin::Recorded(_) => Some(0),
            _ => None,
        };
        for input in &mut plan.inputs {
            input.at = input.at.zip(prompt_length).map(|(at, before): (u64, u64)| before + at);
        }
        let ids = |steps: &[usize]| steps.iter().map(|&step| self.result_of(step).id.clone()).collect::<Vec<_>>();
        let (sources, after) = (ids(&node.sources()), ids(&node.after));

        let (step, expect) = (node.step, &node.step.expect);
        let schema = expect.schema.as_ref().map(|name| &checked.schemas[name.0.as_str()].digest);
        let definition = serde_json::json!([
            [step.cli, words, step.observe, step.timeout, plan.commands, plan.args],
            [expect.exit, expect.contains, expect.matches, schema],
            [sources, after, gathered.digests, upstream.map(|stage| &stage.key)],
        ]);
        let key = Digest::of(definition.to_string().as_bytes()).sha256;
        plan.in_pipeline = node.piped || checked.feeds_a_pipe(place);
        plan.id = Some(new_id(Moment::now(), &plan.element));
        plan.bonds = piped.into_iter().chain(sources).collect();
        plan.chain = Some(ChainMark { step: node.id.clone(), after, key: key.clone(), ..self.mark.clone() });
        Ok(Prepared { plan, key, _spools: gathered.spools })
    }

    fn gather(&self, place: usize, gathered: &mut Gathered) -> Result<Words> {
        let node = &self.checked.nodes[place];
        let via = self.checked.entry(place).spec.prompt.as_ref().and_then(|prompt| prompt.via);
        let in_argument = node.prompt.is_some() && via == Some(Via::Arg);
        let mut needs_newline = false;
        for feeder in &node.from {
            if std::mem::take(&mut needs_newline) {
                gathered.pieces.push(Piece::Bytes(b"\n".into()));
                gathered.length += 1;
            }
            let (piece, digest) = match (feeder, &self.stdin) {
                (Feeder::Stdin, None) => {
                    gathered.pieces.push(own_stdin());
                    continue;
                }
                (Feeder::Stdin, Some(Spool { file, digest })) if in_argument && digest.bytes <= INLINE_LIMIT as u64 => {
                    (Piece::Bytes(std::fs::read(&file.0).at("read", &file.0)?), digest.clone())
                }
                (Feeder::Stdin, Some(Spool { file, digest })) => (Piece::File(file.0.clone().into()), digest.clone()),
                (&Feeder::Step(source), _) => {
                    let (piece, digest) = self.output_of(source, in_argument, &mut gathered.spools)?;
                    let (atom, part) = (self.result_of(source).id.clone(), self.checked.nodes[source].output());
                    // An answer has no final newline, and would run into what follows it.
                    needs_newline = part == Part::Answer
                        && digest.bytes > 0
                        && !matches!(&piece, Piece::Bytes(bytes) if bytes.ends_with(b"\n"));
                    gathered.inputs.push(Input { atom, part, digest: Some(digest.clone()), at: Some(gathered.length) });
                    (piece, digest)
                }
            };
            gathered.pieces.extend(Some(piece).filter(|_| digest.bytes > 0));
            gathered.length += digest.bytes;
            gathered.digests.push(digest);
        }
        gathered.pieces.extend(node.piped.then(own_stdin));

        let values = node.uses().into_iter().map(|wanted| Ok((wanted, self.value(wanted, &mut gathered.inputs)?)));
        let values: BTreeMap<Use, Value> = values.collect::<Result<_>>()?;
        node.words(|template| self.checked.templates.render(template, &values))
    }

    fn output_of(&self, source: usize, in_memory: bool, spools: &mut Vec<Spool>) -> Result<(Piece, Digest)> {
        let (call, part) =
            (self.store.recipes.open(&self.result_of(source).log_path)?, self.checked.nodes[source].output());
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

    fn value(&self, (source, field): Use, inputs: &mut Vec<Input>) -> Result<Value> {
        let (node, result) = (&self.checked.nodes[source], self.result_of(source));
        let part = match field {
            Field::ExitCode => return Ok(result.exit_code.into()),
            Field::LogPath => return Ok(result.log_path.to_string_lossy().as_ref().into()),
            Field::Stderr => Part::Stderr,
            Field::Output => node.output(),
        };
        let bytes = self.store.recipes.open(&result.log_path)?.load(part);
        let bytes =
            bytes.doing(|| format!("put the output of `{}` in a template (`from` passes any size)", node.id))?;
        inputs.push(Input { atom: result.id.clone(), part, digest: Some(Digest::of(&bytes)), at: None });
        Ok(String::from_utf8_lossy(&bytes).as_ref().into())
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
