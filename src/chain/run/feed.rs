//! What a step reads on stdin.

use super::Run;
use super::item::Item;
use super::spool::Spool;
use crate::base::digest::Digest;
use crate::call::GatewayResult;
use crate::chain::check::command::Words;
use crate::chain::check::node::Feeder;
use crate::chain::check::own_stdin;
use crate::log::{Input, Part};
use crate::model::{Context, Result};
use crate::observe::INLINE_LIMIT;
use crate::plan::{Piece, Plan, Stdin};
use crate::spec::cli::Via;

/// What a step is given, as it is gathered.
#[derive(Default)]
pub(crate) struct Gathered {
    pub(crate) pieces: Vec<Piece>,
    length: u64,
    pub(crate) inputs: Vec<Input>,
    /// All that the step's outcome depends on, besides its own definition.
    pub(crate) digests: Vec<Digest>,
    pub(crate) spools: Vec<Spool>,
}

impl Run<'_> {
    pub(crate) fn gather(&self, place: usize, words: &Words, gathered: &mut Gathered) -> Result<()> {
        let node = &self.context.checked.nodes[place];
        let via = self.context.checked.spec(&words.cli)?.spec.prompt.as_ref().and_then(|prompt| prompt.via);
        let in_argument = words.prompt.is_some() && via == Some(Via::Arg);
        let calls_of = |feeder: &Feeder| match *feeder {
            Feeder::Stdin => vec![None],
            Feeder::Step(source) => self
                .progress
                .ended(source)
                .chosen_items()
                .filter_map(Item::last)
                .map(|call| Some((source, call)))
                .collect(),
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
                    let part = self.context.checked.nodes[source].output();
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
        let call = self.context.store.recipes.open(&result.log_path)?;
        let digest = call.digest(part).at("read", call.path())?;
        let piece = if digest.bytes <= INLINE_LIMIT as u64 && (in_memory || part == Part::Answer) {
            Piece::Bytes(call.load(part).at("read", call.path())?)
        } else if part == Part::Stdout {
            Piece::StdoutOf(call.path().into())
        } else {
            let spool = Spool::fill(&self.context.store, |out| call.write_answer(out))?;
            Piece::File(spools.push_mut(spool).file.0.clone().into())
        };
        Ok((piece, digest))
    }
}

/// Inputs are gathered before the plan says what comes before them on stdin, or whether they go there at all.
pub(crate) fn place_after_prompt(plan: &mut Plan, is_prompted: bool) {
    let prompt_length: Option<u64> = match &plan.stdin {
        Stdin::Recorded(pieces) if is_prompted => Some(pieces.iter().enumerate().map(before_input).sum()),
        Stdin::Recorded(_) => Some(0),
        _ => None,
    };
    for input in &mut plan.inputs {
        input.at = input.at.zip(prompt_length).map(|(at, before)| before + at);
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
