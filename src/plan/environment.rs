//! What a call takes from the process that makes it. Planning is handed this, and reads nothing itself.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use crate::base::files::real_path;
use crate::exec::LINEAGE;

pub(super) const TASK: &str = "CLI_GATEWAY_TASK_ID";

#[derive(Clone, Debug, Default)]
pub(crate) struct Environment {
    pub(crate) variables: Vec<(OsString, OsString)>,
    /// The working directory, with its links resolved. `None` if it has been removed.
    pub(crate) folder: Option<PathBuf>,
    /// Whether `folder` stands in for this process's working directory.
    pub(crate) is_moved: bool,
    pub(crate) stdin_is_terminal: bool,
    /// Whether a call may read the caller's stdin, and write to its stdout and stderr.
    pub(crate) shares_streams: bool,
}

impl Environment {
    pub(crate) fn of_this_process(shares_streams: bool) -> Self {
        Self {
            variables: env::vars_os().collect(),
            folder: real_path(Path::new(".")).ok(),
            is_moved: false,
            stdin_is_terminal: shares_streams && io::stdin().is_terminal(),
            shares_streams,
        }
    }

    pub(crate) fn with_search_path(mut self, path: &OsString) -> Self {
        set(&mut self.variables, "PATH".into(), path);
        self
    }

    pub(crate) fn set(&mut self, name: &str, value: OsString) {
        set(&mut self.variables, name.into(), value);
    }

    pub(crate) fn moved_to(self, folder: Option<PathBuf>) -> Self {
        Self { is_moved: folder.is_some(), folder: folder.or(self.folder), ..self }
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&OsString> {
        get(&self.variables, name)
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.variable(name)?.to_str().filter(|value| !value.is_empty())
    }

    /// The task of the call that the caller runs inside.
    pub(crate) fn task(&self) -> Option<String> {
        self.text(TASK).map(Into::into)
    }

    /// The id of the call that the caller runs inside.
    pub(crate) fn parent_call(&self) -> Option<String> {
        self.text(LINEAGE)?.rsplit(' ').next().map(Into::into)
    }

    /// The ids of all the calls that the caller runs inside, outermost first.
    pub(crate) fn lineage(&self) -> Vec<&str> {
        self.text(LINEAGE).unwrap_or_default().split_whitespace().collect()
    }

    /// The path as the caller means it.
    pub(crate) fn resolve(&self, path: &Path) -> PathBuf {
        self.folder.as_ref().map_or_else(|| path.into(), |folder| folder.join(path))
    }
}

pub(super) fn same_name(a: impl AsRef<OsStr>, b: impl AsRef<OsStr>) -> bool {
    if cfg!(windows) { a.as_ref().eq_ignore_ascii_case(b) } else { a.as_ref() == b.as_ref() }
}

pub(super) fn get<'a>(variables: &'a [(impl AsRef<OsStr>, OsString)], name: &str) -> Option<&'a OsString> {
    variables.iter().find(|(known, _)| same_name(known, name)).map(|(_, value)| value)
}

pub(super) fn set<N: AsRef<OsStr>>(variables: &mut Vec<(N, OsString)>, name: N, value: impl Into<OsString>) {
    variables.retain(|(known, _)| !same_name(known, &name));
    variables.push((name, value.into()));
}
