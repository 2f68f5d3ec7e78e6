//! Whether a step of a chain got what its bonded calls gave.

use std::io::{self, BufRead, Read, Write};

use super::{Check, Evidence};
use crate::base::digest::{Digest, Hasher};
use crate::base::files::{FnWriter, copy_all, skip};
use crate::call::Recording;
use crate::log::{Input, Part};
use crate::model::{State, Stream};

const CLAIM: &str = "its input is what";

pub(crate) fn is_one(check: &Check) -> bool {
    check.claim.starts_with(CLAIM)
}

pub(crate) fn check(evidence: &mut Evidence<'_>, call: &Recording) -> io::Result<Vec<Check>> {
    let store = evidence.store;
    let check = |input: &Input| {
        let claim = format!("{CLAIM} {} gave", input.atom);
        // A log from elsewhere must not have any other file read.
        if input.atom.contains(['/', '\\', ':']) {
            return Ok(Check::new(claim, Some("that is no call's id".into())));
        }
        // Beside it first: the logs may have been moved together.
        let beside = store.recipes.open(&call.path().with_file_name(format!("{}.log", input.atom)));
        match beside.ok().or_else(|| store.open_listed(&input.atom)) {
            Some(source) => Ok(match (fault(evidence, call, input, &source)?, doubt(input, &source)?) {
                (None, Some(doubt)) => Check::open(claim, doubt),
                (fault, _) => Check::new(claim, fault),
            }),
            None => Ok(Check::open(claim, "that call's log is not here")),
        }
    };
    call.log.header.inputs.iter().map(check).collect()
}

/// Why an answer cannot be compared: its digest was not sealed, and its recipe is not here.
fn doubt(input: &Input, source: &Recording) -> io::Result<Option<String>> {
    let is_sealed = source.log.trailer.as_ref().is_some_and(|trailer| trailer.answer.is_some());
    let Some(remark) = source.missing_recipe_remark().filter(|_| input.part == Part::Answer) else { return Ok(None) };
    let is_known = input.digest.is_some() && (is_sealed || input.digest == Some(source.digest(input.part)?));
    Ok((!is_known).then_some(remark))
}

fn fault(
    evidence: &mut Evidence<'_>,
    call: &Recording,
    input: &Input,
    source: &Recording,
) -> io::Result<Option<String>> {
    if let Some(damage) = evidence.damage(&source.log).map_err(io::Error::other)? {
        return Ok(Some(format!("that call's log is {damage}")));
    }
    let mut stdin = call.stream(Stream::Stdin);
    skip(&mut stdin, input.at.unwrap_or(0))?;
    let can_compare = doubt(input, source)?.is_none();
    let Some(digest) = &input.digest else {
        return Ok((can_compare && !is_start_of(stdin, source, input.part)?)
            .then(|| "its stdin is not the start of that call's output".into()));
    };
    // The answer as it was sealed comes first: today's recipe may read the stream differently.
    let sealed =
        source.log.trailer.as_ref().and_then(|trailer| trailer.answer.as_ref()).filter(|_| input.part == Part::Answer);
    if can_compare && sealed != Some(digest) && source.digest(input.part)? != *digest {
        return Ok(Some("that call gave something else".into()));
    }
    // A call that was ended, or never started, may not have been given all of it.
    let given_whole = call.log.state == State::Completed && input.at.is_some();
    Ok((given_whole && digest_of(stdin.take(digest.bytes))? != *digest)
        .then(|| "its stdin holds something else".into()))
}

fn digest_of(from: impl BufRead) -> io::Result<Digest> {
    let mut hasher = Hasher::default();
    copy_all(from, &mut hasher).map(|_| hasher.finish())
}

/// A stage of a pipeline may stop reading at any point.
fn is_start_of(stdin: impl BufRead, source: &Recording, part: Part) -> io::Result<bool> {
    let taken = digest_of(stdin)?;
    let (mut hasher, mut left) = (Hasher::default(), taken.bytes);
    let mut start = FnWriter(|bytes: &[u8]| {
        let wanted = left.min(bytes.len() as u64);
        left -= wanted;
        hasher.write_all(&bytes[..wanted as usize])
    });
    source.write_part(part, &mut start)?;
    Ok(hasher.finish() == taken)
}
