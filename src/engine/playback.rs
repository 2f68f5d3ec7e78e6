//! Answering a call from a recording or a stub, without running its CLI.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::open_call::OpenCall;
use super::runner::{Outcome, Runner};
use super::{ending, feed, recorded_patch};
use crate::base::files::{FnWriter, copy_all};
use crate::call::Recording;
use crate::exec::{Cancel, ChildListener, Feed, Sink, sys};
use crate::log::{Log, STUB, Trailer};
use crate::model::{Context, Result, State, Stream};
use crate::plan::{Environment, Plan};

/// What stands in for a CLI.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Playback {
    /// The path of a log that is known to be intact.
    Recording(OsString),
    /// The text of the answer.
    Stub(String),
}

pub(super) struct Player<'a> {
    pub(super) playback: &'a Playback,
    pub(super) caller: &'a Environment,
    pub(super) cancel: &'a Cancel,
}

impl Runner for Player<'_> {
    fn playback(&self) -> Option<String> {
        Some(match self.playback {
            Playback::Recording(path) => Log::id_at(Path::new(path)),
            Playback::Stub(_) => STUB.into(),
        })
    }

    fn run(&self, call: &mut OpenCall<'_>) -> Result<Outcome> {
        let (start, path) = (Instant::now(), call.path.clone());
        self.take_stdin(call).at("record the input of", &path)?;
        if let Some(signal) = self.cancel.signal() {
            return Ok(ending::cancelled(signal).into());
        }
        let trailer = match self.playback {
            Playback::Stub(text) => {
                give(call, text.as_bytes(), io::empty()).at("write", &path)?;
                Trailer::default()
            }
            Playback::Recording(source) => self.play(&call.store.recipes.open(source.as_ref())?, call)?,
        };
        Ok(Trailer { duration_ms: start.elapsed().as_millis() as u64, ..trailer }.into())
    }
}

impl Player<'_> {
    /// The input is recorded as the CLI would have been given it, so that the call's bonds can be verified.
    fn take_stdin(&self, call: &mut OpenCall<'_>) -> io::Result<()> {
        let Feed::Recorded { source, .. } = feed::open(&call.plan.stdin) else { return Ok(()) };
        let stop = sys::Stop::new()?;
        let stdin = io::BufReader::new(source(stop.clone())).take(call.plan.limits.max_output);
        let _listening = self.cancel.listen(move |_| stop.set());
        let mut keep = FnWriter(|chunk: &[u8]| {
            call.cancel_request().into_iter().for_each(|signal| self.cancel.send(signal));
            call.saw(Stream::Stdin, chunk, Default::default())
        });
        match copy_all(stdin, &mut keep) {
            Err(_) if self.cancel.is_cancelled() => Ok(()),
            copied => copied.map(drop),
        }
    }

    fn play(&self, source: &Recording, call: &mut OpenCall<'_>) -> Result<Trailer> {
        let (id, path) = (source.log.id(), call.path.clone());
        let recorded = source.log.trailer.clone().unwrap_or_default();
        let mut trailer = Trailer {
            state: recorded.state,
            exit_code: recorded.exit_code,
            error: recorded.error,
            truncated: recorded.truncated,
            limit: recorded.limit,
            child_exit_code: recorded.child_exit_code,
            ..Trailer::default()
        };
        if matches!(trailer.state, State::NotFound | State::SpawnError) {
            return Ok(trailer);
        }
        if let Some(why) = source.missing_recipe_remark() {
            return Ok(ending::unstarted(State::Denied, format!("cannot play back {id}: {why}")));
        }
        // The patch comes first, so that a call whose work is missing has no answer that claims it.
        match recorded_patch::apply(source, call, self.caller, self.cancel) {
            Ok(warning) => trailer.warnings.extend(warning),
            Err(error) => return Ok(ending::unstarted(State::Denied, format!("cannot play back {id}: {error}"))),
        }
        trailer.warnings.extend(difference(source, call.plan));
        give(call, source.stream(Stream::Stdout), source.stream(Stream::Stderr)).at("write", &path)?;
        call.played_asides = Some(source.asides().at("read", source.path())?);
        Ok(trailer)
    }
}

fn difference(source: &Recording, plan: &Plan) -> Option<String> {
    (source.log.header.prompt != plan.prompt)
        .then(|| format!("the prompt differs from the one that {} was given", source.log.id()))
}

fn give(call: &mut OpenCall<'_>, stdout: impl io::BufRead, stderr: impl io::BufRead) -> io::Result<()> {
    // No process has the id 0, and a log that names it has none.
    call.started(0)?;
    let reader = if call.plan.answers { None } else { call.watcher.output(Stream::Stdout)? };
    pass_on(call, Stream::Stdout, stdout, reader)?;
    let reader = call.watcher.output(Stream::Stderr)?;
    pass_on(call, Stream::Stderr, stderr, reader)
}

fn pass_on(
    call: &mut OpenCall<'_>,
    stream: Stream,
    from: impl io::BufRead,
    mut reader: Option<Sink>,
) -> io::Result<()> {
    let mut keep = FnWriter(|chunk: &[u8]| {
        // A reader that has gone away costs the record nothing.
        reader.take_if(|reader| reader.write_all(chunk).is_err());
        call.saw(stream, chunk, Default::default())
    });
    copy_all(from, &mut keep).map(drop)
}
