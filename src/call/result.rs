//! The result of a call, which is always read back from its log.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

use super::{Conclusion, Recording};
use crate::base::text::shell_quote;
use crate::log::{STUB, Trailer};
use crate::model::{Changes, Context, Failure, Result, State, Stream, Usage, Verdict};
use crate::plan::DEFAULT_TAIL;
use crate::workspace::RecordedChanges;

/// What happened in one call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(title = "cli-gateway result"))]
#[non_exhaustive]
pub struct GatewayResult {
    /// The log's file name, less `.log`.
    pub id: String,
    /// The command line as run, shell-quoted.
    pub command: String,
    /// The same as an array. Bytes that are not UTF-8 show as U+FFFD; the log has them exactly.
    pub argv: Vec<String>,
    /// Where the call stands.
    pub state: State,
    /// The child's own; -N after signal N; 124 to 127 if it timed out, was refused or never
    /// started. Null while the call runs, and if it was lost.
    pub exit_code: Option<i32>,
    /// It completed with exit code 0.
    pub success: bool,
    /// The state is `timed_out`.
    pub timed_out: bool,
    /// What the exit code and the stream say together.
    pub verdict: Verdict,
    /// Why the verdict is not `ok`, in the CLI's own words where it gave any.
    pub reasons: Vec<String>,
    /// The class of the bad ending. Null if the verdict is `ok`.
    pub failure: Option<Failure>,
    /// When the call started, in RFC 3339.
    pub timestamp: String,
    /// Until the child ended. Null while the call runs, and if it was lost.
    pub duration_ms: Option<u64>,
    /// The child's process id, if it started.
    pub pid: Option<u32>,
    /// The folder that it ran in.
    pub cwd: Option<String>,
    /// The absolute path that was run.
    pub program: Option<String>,
    /// The commit and branch of the git repository that it ran in.
    pub git_head: Option<String>,
    /// What the caller or the spec set, with secret values as `***`.
    pub env_overrides: BTreeMap<String, String>,
    /// The last `tail` characters of stdout.
    pub stdout_tail: String,
    /// The last `tail` characters of stderr.
    pub stderr_tail: String,
    /// A tail was cut, or the capture may be incomplete.
    pub truncated: bool,
    /// What may be missing from the record, and what else deserves a look.
    pub warnings: Vec<String>,
    /// The gateway's account of a call that did not complete.
    pub error: Option<String>,
    /// The limit that ended it: `timeout`, `idle_timeout`, `max_output` or `grace`.
    pub limit: Option<String>,
    /// The kind of CLI.
    pub element: String,
    /// The task that it belongs to.
    pub task: Option<String>,
    /// The ids of the calls whose output was its input.
    pub bonds: Vec<String>,
    /// The id of the call that it was made inside.
    pub parent: Option<String>,
    /// Its step's id, if a chain made it.
    pub step: Option<String>,
    /// The final answer of an observed call. Null if there is none, or it is over 4 MiB.
    pub answer: Option<String>,
    /// The CLI's id for the conversation.
    pub session_id: Option<String>,
    /// The model that the CLI named, or else the one that it was asked for.
    pub model: Option<String>,
    /// The tokens and cost of an observed call.
    pub usage: Option<Usage>,
    /// How many lines of an observed stream no rule knew. Many mean that the format has changed.
    pub notes: Option<u64>,
    /// What the call changed in its git work tree. Null if that was not recorded.
    #[serde(default)]
    pub changes: Option<Changes>,
    /// The id of the recording that stood in for the CLI, or `stub`. Null for a real run.
    #[serde(default)]
    pub playback: Option<String>,
    /// If the judge ran it as a check: on which code and tests.
    #[serde(default)]
    pub trial: Option<crate::model::Trial>,
    /// The SHA-256 that covers the finished log.
    pub seal: Option<String>,
    /// The log file.
    #[serde(serialize_with = "lossy")]
    #[cfg_attr(test, schemars(with = "String"))]
    pub log_path: PathBuf,
}

fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

pub(crate) fn playback_remark(playback: &str, element: &str) -> String {
    match playback {
        STUB => format!("a stub answered, and {element} did not run"),
        id => format!("played back from {id}, and {element} did not run"),
    }
}

impl GatewayResult {
    /// Says what answered in place of the CLI, if anything did.
    pub(crate) fn playback_remark(&self) -> Option<String> {
        Some(playback_remark(self.playback.as_deref()?, &self.element))
    }

    /// The status that a shell would show for the call.
    pub(crate) fn exit_status(&self) -> i32 {
        match (self.state, self.exit_code) {
            (State::Killed | State::Cancelled, Some(code @ -127..0)) => 128 - code,
            (State::Unknown, _) => 125,
            (_, code) => code.unwrap_or(125),
        }
    }
}

impl Recording {
    /// The call's result.
    ///
    /// # Errors
    /// [`Error::Io`](crate::Error::Io) if the log cannot be read.
    pub fn result(&self) -> Result<GatewayResult> {
        let mut result = self.brief()?;
        let length = self.log.header.tail.unwrap_or(DEFAULT_TAIL);
        for (stream, tail) in [(Stream::Stdout, &mut result.stdout_tail), (Stream::Stderr, &mut result.stderr_tail)] {
            let (text, cut) = self.log.stream(stream).tail(length).at("read", self.path())?;
            *tail = text;
            result.truncated |= cut;
        }
        result.answer =
            self.observed().at("read", self.path())?.and_then(|found| Some(found.answer_text()?.into_owned()));
        Ok(result)
    }

    /// The result without its tails and answer.
    pub(crate) fn brief(&self) -> Result<GatewayResult> {
        // A log whose list is damaged must still open, so that `verify` can say so.
        let changes = self.recorded_changes().ok().flatten().map(RecordedChanges::summary);
        Ok(GatewayResult { changes, ..self.brief_without_changes()? })
    }

    pub(super) fn brief_without_changes(&self) -> Result<GatewayResult> {
        let (log, header) = (&self.log, &self.log.header);
        let Conclusion { exit_code, state, duration_ms, verdict, reasons, failure, usage, disagreement } =
            self.conclusion().at("read", self.path())?;
        let found = self.observed().at("read", self.path())?;
        let unfinished = Trailer::default();
        let trailer = log.trailer.as_ref().unwrap_or(&unfinished);
        let from_stream = found.iter().flat_map(|found| &found.warnings.0);
        let session_id = found.and_then(|found| found.session_id.clone()).or_else(|| trailer.session_id.clone());
        let argv = header.argv_text();
        Ok(GatewayResult {
            id: log.id(),
            command: shell_quote(&argv),
            argv,
            state,
            exit_code,
            success: state == State::Completed && exit_code == Some(0),
            timed_out: state == State::TimedOut,
            verdict,
            reasons,
            failure,
            timestamp: header.started.rfc3339(),
            duration_ms,
            pid: header.pid,
            cwd: header.cwd.clone(),
            program: header.program.clone(),
            git_head: header.git_head.clone(),
            env_overrides: header.env_overrides.clone(),
            stdout_tail: String::new(),
            stderr_tail: String::new(),
            truncated: trailer.truncated || state == State::Lost,
            warnings: trailer
                .warnings
                .iter()
                .chain(&log.doubts)
                .chain(from_stream)
                .chain(&disagreement)
                .cloned()
                .chain(self.missing_recipe_remark())
                .collect(),
            error: trailer.error.clone(),
            limit: trailer.limit.clone(),
            element: header.element.clone(),
            task: header.task.clone(),
            bonds: header.bonds.clone(),
            parent: header.parent.clone(),
            step: header.chain.as_ref().map(|chain| chain.step.clone()),
            answer: None,
            session_id: session_id.filter(|_| header.playback.is_none()),
            model: found.and_then(|found| found.model.clone()),
            usage,
            notes: found.map(|found| found.notes),
            changes: None,
            playback: header.playback.clone(),
            trial: header.trial,
            seal: log.seal.clone(),
            log_path: log.path.clone(),
        })
    }
}
