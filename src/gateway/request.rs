//! What a caller asks to have run.

use std::ffi::OsString;

use crate::plan::Options;

/// One call to make: `run`, `run-cli` or `ask`, as data for [`Gateway::call`](crate::Gateway::call).
///
/// ```
/// use cli_gateway::{Options, Request};
///
/// let request = Request::prompt("mytool", "Review this.").args(["--model", "small"]).options(Options::new().task("review"));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    pub(super) subject: Subject,
    pub(super) args: Vec<OsString>,
    pub(super) options: Options,
    pub(crate) stdin_follows: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Subject {
    Command(OsString),
    Cli(String),
    Prompt { cli: String, text: String },
}

impl Request {
    /// Any command, as its program and arguments. The whitelist is not consulted.
    pub fn command(argv: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let mut argv = argv.into_iter().map(Into::<OsString>::into);
        Self::new(Subject::Command(argv.next().unwrap_or_default())).args(argv)
    }

    /// A registered CLI, which runs as its spec says and within its policy.
    pub fn cli(name: impl Into<String>) -> Self {
        Self::new(Subject::Cli(name.into()))
    }

    /// One headless prompt to a registered agent CLI. The call is always observed.
    pub fn prompt(cli: impl Into<String>, text: impl Into<String>) -> Self {
        Self::new(Subject::Prompt { cli: cli.into(), text: text.into() })
    }

    fn new(subject: Subject) -> Self {
        Self { subject, args: Vec::new(), options: Options::new(), stdin_follows: false }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets the limits, the task and all else that any call can have.
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// With `true`, this process's stdin follows the prompt after a blank line. Unless [`Options::stdin`] is set, one
    /// that stays silent for 3 seconds is left out.
    pub fn stdin_follows(self, stdin_follows: bool) -> Self {
        Self { stdin_follows, ..self }
    }
}
