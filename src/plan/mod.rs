//! From a spec and a request to a plan: exactly what to run, or why not to.

mod build;
mod choices;
mod environment;
pub(crate) mod format;
mod options;
pub(crate) mod policy;
mod program;
mod prompt;
mod shim;
mod target;
#[cfg(test)]
mod tests;
mod variables;

use std::ffi::OsString;

pub(crate) use build::{DEFAULT_MAX_OUTPUT, DEFAULT_TAIL, Planner};
pub(crate) use environment::Environment;
pub use options::Options;
pub use program::ProgramForm;
pub(crate) use program::{Program, element_of};
use serde::{Deserialize, Serialize};
pub(crate) use target::Target;
pub(crate) use variables::{is_secret_name, secret_values};

use crate::exec::Limits;
use crate::log::{ChainMark, Input};
use crate::model::{Error, Format, Trial};
use crate::spec::cli::{Access, CaptureVia};
use crate::spec::recipe::Recipe;

/// One call, decided. A recorder process is handed it as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// Chosen beforehand when another call must name this one.
    pub(crate) id: Option<String>,
    pub(crate) element: String,
    /// The programs to try, in order.
    pub(crate) commands: Vec<OsString>,
    /// The `PATH` to look in, if it is not this process's.
    pub(crate) search_path: Option<OsString>,
    pub(crate) args: Vec<OsString>,
    /// The arguments before format flags were added, if any were.
    pub(crate) asked: Option<Vec<OsString>>,
    pub(crate) prompt: Option<String>,
    /// The session that the prompt is to continue.
    pub(crate) session: Option<String>,
    pub(crate) access: Option<Access>,
    pub(crate) cwd: Option<OsString>,
    pub(crate) env: Vec<(String, OsString)>,
    pub(crate) env_remove: Vec<String>,
    pub(crate) stdin: Stdin,
    pub(crate) capture: Option<CaptureVia>,
    pub(crate) limits: Limits,
    pub(crate) tail: usize,
    pub(crate) retries: u32,
    pub(crate) observe: Option<(Format, Recipe)>,
    /// Whether the caller wants the answer on stdout, rather than the stream.
    pub(crate) answers: bool,
    /// Whether the call continues a session, whose earlier usage is then not its own.
    pub(crate) resumes: bool,
    /// Whether to record what the call changes, if it runs in a git work tree.
    pub(crate) changes: bool,
    /// The tree's rules for that, if they are not to be read afresh.
    #[serde(default)]
    pub(crate) tree_rules: Option<crate::workspace::Rules>,
    /// Whether the whole tree is kept too, before and after, for as long as the task is.
    #[serde(default)]
    pub(crate) keeps_trees: bool,
    /// Which of the judge's runs it belongs to, if it is a check.
    #[serde(default)]
    pub(crate) trial: Option<Trial>,
    pub(crate) task: Option<String>,
    pub(crate) bonds: Vec<String>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) chain: Option<ChainMark>,
    /// Whether the call is a stage of a pipeline, whose data is passed on live and not from its log.
    pub(crate) in_pipeline: bool,
    /// Why nothing is to run. The refusal is recorded all the same.
    pub(crate) refusal: Option<Refusal>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub(crate) message: String,
    /// The key of the spec that forbids the call, such as `policy.deny_args`.
    pub(crate) rule: Option<String>,
}

impl From<String> for Refusal {
    fn from(message: String) -> Self {
        Self { message, rule: None }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        refusal.rule.into_iter().fold(Self::invalid(refusal.message), Self::with_rule)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Stdin {
    Inherit,
    Null,
    /// These pieces, one after another.
    Recorded(Vec<Piece>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Piece {
    Bytes(Vec<u8>),
    /// The stdout of the call that this log records.
    StdoutOf(OsString),
    File(OsString),
    /// This process's own stdin, with `lead` before it unless it is empty.
    Own {
        lead: String,
    },
}

impl Plan {
    pub(crate) fn reads_own_stdin(&self) -> bool {
        match &self.stdin {
            Stdin::Inherit => true,
            Stdin::Null => false,
            Stdin::Recorded(pieces) => pieces.iter().any(|piece| matches!(piece, Piece::Own { .. })),
        }
    }
}
