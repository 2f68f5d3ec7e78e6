//! This process's stdin as a prompt, or as what follows one.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::Gateway;
use crate::base::units::show_ms;
use crate::exec::{SILENT_STDIN, sys};
use crate::model::{Context, Error, Result};
use crate::plan::Options;
use crate::spec::cli::MAX_PROMPT;
use crate::spec::source::read_text;

/// Whether stdin is one that an agent's host has left open, with nothing behind it. A shell's pipe never is: its
/// writer may take any time.
pub(crate) fn stdin_is_idle(options: &Options) -> bool {
    options.stdin.is_none() && sys::stdin_is_host_channel() && !sys::stdin_has_news(SILENT_STDIN)
}

impl Gateway {
    /// All of stdin, which must end within the time limit of a call to this CLI.
    pub(crate) fn read_stdin(&self, cli: &str, options: &Options) -> Result<String> {
        let limit = options.timeout.or_else(|| Some(self.registry.get(cli).ok()?.spec.default_timeout?.0));
        let limit = limit.unwrap_or(Duration::MAX);
        let (stop, (reading, done)) = (sys::Stop::new().doing(|| "read stdin".into())?, mpsc::channel::<()>());
        let stdin = sys::OwnStdin::new(stop.clone());
        let give_up = move || {
            let mut wait = limit;
            // A stop that comes just before a read begins must be repeated.
            while done.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                stop.set();
                wait = Duration::from_millis(10);
            }
            wait != limit
        };
        let clock = thread::Builder::new().spawn(give_up).doing(|| "read stdin".into())?;
        let text = read_text(stdin, "stdin", MAX_PROMPT).map_err(Error::into_usage);
        drop(reading);
        match clock.join() {
            Ok(true) if text.is_err() => Err(Error::usage(format!(
                "stdin did not end within the time limit of {}, so nothing was asked; close it, or pass --stdin null",
                show_ms(limit.as_millis() as u64)
            ))),
            _ => text,
        }
    }
}
