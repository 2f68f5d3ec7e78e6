//! The views of one call that `replay` offers, and what their reader should know.

use std::fmt;
use std::io::{self, Write};

use super::{Recording, missing_recipe};
use crate::base::files::copy_all;
use crate::log::Origin;
use crate::model::{Context, Result, Stream};
use crate::observe::Answer;

/// What [`Gateway::replay_view`](crate::Gateway::replay_view) writes of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReplayView {
    /// The log as text.
    Log,
    /// Exactly the bytes of one stream.
    Stream(Stream),
    /// The final answer, on lines of its own.
    Answer,
    /// The events as JSON lines.
    Events,
    /// The result as JSON.
    Result,
    /// What the call changed in its work tree, as a patch that `git apply` takes.
    Diff,
}

/// Why a view may be empty, or not what its reader expects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ReplayNotice {
    /// The CLI's spec cannot be used, so the stream is read without its recipe.
    #[non_exhaustive]
    SpecNotUsed {
        /// The kind of CLI.
        element: String,
        /// What is wrong with the spec.
        fault: String,
    },
    /// The recipe that the call was made with is not here.
    #[non_exhaustive]
    RecipeMissing {
        /// The kind of CLI.
        element: String,
        /// Its output is a stream of JSON, so no answer can be given. Otherwise the answer is all of stdout.
        is_unreadable: bool,
    },
    /// The call was made without recording this stream.
    NotRecorded(Stream),
    /// The stream holds no answer.
    NoAnswer,
    /// The log is unfinished or damaged, so the call counts as lost.
    Unfinished,
    /// The call did not record what it changed.
    ChangesNotRecorded,
    /// This changed file was too large to be recorded, so the patch lacks it.
    NotInPatch(String),
    /// These calls ran in the same work tree meanwhile, so the patch may hold their edits too.
    Overlapped(Vec<String>),
}

impl fmt::Display for ReplayNotice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SpecNotUsed { element, fault } => write!(f, "the spec of `{element}` was not used: {fault}"),
            Self::RecipeMissing { element, is_unreadable } => {
                f.write_str(&missing_recipe::remark(element, *is_unreadable))
            }
            Self::NotRecorded(stream) => write!(f, "this call's {stream} was not recorded"),
            Self::NoAnswer => f.write_str("the call gave no answer"),
            Self::Unfinished => f.write_str("this log is unfinished or damaged, so the call counts as lost"),
            Self::ChangesNotRecorded => f.write_str(
                "this call's changes were not recorded; that takes a finished call in a git work tree, \
                 which is observed, belongs to a task or is given --changes",
            ),
            Self::NotInPatch(path) => write!(f, "{path} is too large to be recorded, so the patch lacks it"),
            Self::Overlapped(ids) => {
                write!(f, "this call overlapped with {} in the same tree, and may show their edits too", ids.join(", "))
            }
        }
    }
}

impl Recording {
    /// What was doubtful about the log when it was opened. These are among the result's warnings too.
    pub fn log_warnings(&self) -> &[String] {
        &self.log.doubts
    }

    /// What the reader of a view should know. It can be told before the view is written.
    ///
    /// # Errors
    /// [`Error::Io`](crate::Error::Io) if the log cannot be read.
    pub(crate) fn notices(&self, view: ReplayView) -> Result<Vec<ReplayNotice>> {
        let mut notices = Vec::new();
        if matches!(view, ReplayView::Answer | ReplayView::Events)
            && let Some(fault) = self.recipe_fault()
        {
            notices.push(ReplayNotice::SpecNotUsed { element: self.log.header.element.clone(), fault });
        }
        if matches!(view, ReplayView::Answer | ReplayView::Events) && self.misses_recipe() {
            let (element, is_unreadable) = (self.log.header.element.clone(), self.has_unreadable_answer());
            notices.push(ReplayNotice::RecipeMissing { element, is_unreadable });
            return Ok(notices);
        }
        match view {
            ReplayView::Log if self.log.trailer.is_none() && !self.has_spools() => {
                notices.push(ReplayNotice::Unfinished);
            }
            ReplayView::Stream(stream) if !self.recorded(stream) => notices.push(ReplayNotice::NotRecorded(stream)),
            ReplayView::Answer if matches!(self.findings().at("read", self.path())?.answer, Answer::None) => {
                notices.push(ReplayNotice::NoAnswer);
            }
            ReplayView::Diff => notices.extend(self.diff_notices().at("read", self.path())?),
            _ => {}
        }
        Ok(notices)
    }

    fn diff_notices(&self) -> io::Result<Vec<ReplayNotice>> {
        let Some(changes) = self.recorded_changes()? else { return Ok(vec![ReplayNotice::ChangesNotRecorded]) };
        let left_out = changes.files.iter().filter(|file| !file.in_patch);
        let mut notices: Vec<_> = left_out.map(|file| ReplayNotice::NotInPatch(file.path.to_string())).collect();
        if !changes.overlaps.is_empty() {
            notices.push(ReplayNotice::Overlapped(changes.overlaps));
        }
        Ok(notices)
    }

    /// In microseconds since the epoch. A call that has not ended gives its start.
    pub(crate) fn ended_micros(&self) -> i64 {
        self.log.header.started.plus_ms(self.log.trailer.as_ref().map_or(0, |trailer| trailer.duration_ms)).micros()
    }

    pub(crate) fn write_view(&self, view: ReplayView, out: &mut dyn Write) -> io::Result<()> {
        match view {
            ReplayView::Log => self.write_log(out),
            ReplayView::Stream(stream) => self.copy(stream, out).map(drop),
            ReplayView::Answer => self.print_answer(out),
            ReplayView::Events => self.write_events(out),
            ReplayView::Diff => self.patch().map_or(Ok(()), |patch| copy_all(patch, out).map(drop)),
            ReplayView::Result => {
                serde_json::to_writer_pretty(&mut *out, &self.result().map_err(io::Error::other)?)?;
                writeln!(out)
            }
        }
    }

    fn recorded(&self, stream: Stream) -> bool {
        match stream {
            Stream::Stdin => matches!(self.log.header.stdin.as_deref(), Some("recorded" | "null")),
            Stream::Stdout | Stream::Stderr => self.log.header.capture,
        }
    }

    /// An unfinished log still has its stderr in a spool, and nothing that says where it stands.
    fn has_spools(&self) -> bool {
        self.log.trailer.is_none() && self.log.origin == Origin::Native && !self.log.was_closing
    }

    fn write_log(&self, out: &mut dyn Write) -> io::Result<()> {
        copy_all(self.log.text(), out)?;
        if self.has_spools() {
            out.write_all(b"\n--- STDERR ---\n")?;
            self.copy(Stream::Stderr, out)?;
            writeln!(out, "\n--- END ---\n# state: {}", self.log.state)?;
        }
        Ok(())
    }
}
