//! Running git itself.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use shared_child::SharedChild;

use super::TreePath;
use crate::base::files::copy_all;
use crate::base::text::excerpt;
use crate::exec::{spawning, sys};

/// git would wait for ever on a named pipe that is called `.gitignore`.
const PATIENCE: Duration = Duration::from_secs(120);

/// Newer versions of git also take hooks from the configuration. Older ones would run a monitor named `false`.
const RUNS_NOTHING: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",
    "hook.post-checkout.enabled=false",
    "hook.post-index-change.enabled=false",
    "hook.reference-transaction.enabled=false",
];

pub(super) fn variable<'a>(variables: &'a [(OsString, OsString)], name: &str) -> Option<&'a OsString> {
    variables.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

#[derive(Clone)]
pub(super) struct Git {
    program: PathBuf,
    pub(super) variables: Vec<(OsString, OsString)>,
}

impl Git {
    pub(super) fn find(variables: &[(OsString, OsString)]) -> io::Result<Self> {
        // A relative folder on PATH could lead into the repository.
        let folders =
            variable(variables, "PATH").into_iter().flat_map(env::split_paths).filter(|dir| dir.is_absolute());
        let mut places = folders.map(|dir| dir.join("git").with_extension(env::consts::EXE_EXTENSION));
        let program = places.find(|place| which::which(place).is_ok());
        // The others would point git at another repository or index, as they do inside one of its hooks.
        let is_kept = |name: &OsString| {
            let name = name.to_string_lossy().to_uppercase();
            let harmless = ["GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_AUTHOR_", "GIT_COMMITTER_"];
            !name.starts_with("GIT_") || harmless.iter().any(|start| name.starts_with(start))
        };
        Ok(Self {
            program: program.ok_or_else(|| io::Error::other("there is no git on PATH; install it"))?,
            variables: variables.iter().filter(|(name, _)| is_kept(name)).cloned().collect(),
        })
    }

    /// git in the repository at `root`, with its own configuration but no hook and no monitor.
    pub(super) fn command(&self, root: &Path) -> GitCommand {
        let mut command = Command::new(&self.program);
        command.env_clear().envs(self.variables.iter().cloned()).env("LC_ALL", "C").current_dir(root);
        command.args(RUNS_NOTHING.iter().flat_map(|setting| ["-c", setting])).args(["-c", "core.longpaths=true"]);
        sys::keep_from_terminal(&mut command);
        GitCommand { command, input: Vec::new(), patience: PATIENCE }
    }
}

pub(super) struct GitCommand {
    command: Command,
    input: Vec<u8>,
    patience: Duration,
}

impl GitCommand {
    pub(super) fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub(super) fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    pub(super) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub(super) fn input(self, input: Vec<u8>) -> Self {
        Self { input, ..self }
    }

    pub(super) fn output(self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.stream(&mut bytes).map(|()| bytes)
    }

    /// The paths go on stdin, as `-z --stdin` reads them.
    pub(super) fn paths<'a>(self, paths: impl IntoIterator<Item = &'a TreePath>) -> Self {
        let list = paths.into_iter().flat_map(|path| path.as_bytes().iter().copied().chain([0]));
        self.args(["-z", "--stdin"]).input(list.collect())
    }

    /// For work that takes as long as the files are large.
    pub(super) fn unhurried(self) -> Self {
        Self { patience: Duration::from_hours(24), ..self }
    }

    /// What it prints, without the last line break.
    pub(super) fn text(self) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.output()?).trim_end().into())
    }

    /// What it prints, or `None` if it says no with the status 1.
    pub(super) fn answer(self) -> io::Result<Option<String>> {
        let mut bytes = Vec::new();
        let is_yes = self.stream_unless(|code| code == 1, &mut bytes)?;
        Ok(is_yes.then(|| String::from_utf8_lossy(&bytes).trim_end().into()))
    }

    /// Copies stdout to `out` as it comes. An error has git's own words.
    pub(super) fn stream(self, out: &mut dyn Write) -> io::Result<()> {
        self.stream_unless(|_| false, out).map(drop)
    }

    /// As [`Self::stream`]. It gives `false`, and no error, for an exit code that means no.
    pub(super) fn stream_unless(mut self, means_no: fn(i32) -> bool, out: &mut dyn Write) -> io::Result<bool> {
        let patience = self.patience;
        let stdin = if self.input.is_empty() { Stdio::null() } else { Stdio::piped() };
        self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = &spawning::alone(|| SharedChild::spawn(&mut self.command))?;
        let (running, ended) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let watchdog =
                move || ended.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) && child.kill().is_ok();
            let watchdog = thread::Builder::new().spawn_scoped(scope, watchdog)?;
            if let Some(mut stdin) = child.take_stdin() {
                thread::Builder::new().spawn_scoped(scope, move || stdin.write_all(&self.input))?;
            }
            let complaints = thread::Builder::new().spawn_scoped(scope, || {
                let mut bytes = Vec::new();
                child.take_stderr().map(|mut stderr| stderr.read_to_end(&mut bytes));
                String::from_utf8_lossy(&bytes).into_owned()
            })?;
            let copied = child.take_stdout().map(|stdout| copy_all(BufReader::with_capacity(64 << 10, stdout), out));
            let status = child.wait();
            drop(running);
            if watchdog.join().unwrap_or(false) {
                return Err(io::Error::other(format!("git did not finish within {} s", patience.as_secs())));
            }
            copied.transpose()?;
            match status? {
                status if status.success() => Ok(true),
                status if status.code().is_some_and(means_no) => Ok(false),
                status => {
                    let words = complaints.join().unwrap_or_default();
                    Err(io::Error::other(format!("git ended with {status}: {}", excerpt(&words, 600))))
                }
            }
        })
    }
}

/// The records of output that was asked for with `-z`.
pub(super) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

/// A record's two sides of its first tab.
pub(super) fn split_at_tab(record: &[u8]) -> io::Result<(&[u8], &[u8])> {
    let tab = memchr::memchr(b'\t', record).ok_or_else(unexpected)?;
    Ok((&record[..tab], &record[tab + 1..]))
}

pub(super) fn unexpected() -> io::Error {
    io::Error::other("git printed something that this version cannot read")
}
