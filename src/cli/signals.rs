//! Passing this process's signals on to its calls.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::base::locks::locked;
use crate::base::temporary;
use crate::exec::{Cancel, sys};
use crate::model::{Context, Result};

/// `timeout` signals its child and then the child's group: one request that arrives twice.
const ECHO: Duration = Duration::from_millis(20);

/// While this lives, a signal cancels the calls. Afterwards it ends the process, as usual.
pub(super) struct Forwarding {
    active: Arc<AtomicBool>,
    #[cfg(windows)]
    _job: sys::OwnJob,
}

pub(super) fn forward_to(cancel: &Cancel) -> Result<Forwarding> {
    super::package::forward_to(cancel);
    listen(cancel)
}

/// For a command that makes no call: a signal still ends it, once its temporary files are gone.
pub(super) fn tidy_up_first() -> Result<()> {
    listen(&Cancel::new()).map(drop)
}

fn listen(cancel: &Cancel) -> Result<Forwarding> {
    #[cfg(unix)]
    let calls = cancel.clone();
    let (cancel, active, last) = (cancel.clone(), Arc::new(AtomicBool::new(true)), Mutex::new(None::<Instant>));
    let guard = Forwarding {
        active: active.clone(),
        #[cfg(windows)]
        _job: sys::OwnJob::new(),
    };
    let handler = move |signal| {
        let previous = locked(&last).replace(Instant::now());
        if previous.is_some_and(|previous| previous.elapsed() < ECHO) {
            return;
        }
        if !active.load(Ordering::SeqCst) {
            temporary::remove_all();
            sys::end_if_interrupted();
            std::process::exit(128 + signal);
        }
        cancel.send(signal);
    };
    #[cfg(unix)]
    let listening = sys::on_signal(calls, handler);
    #[cfg(windows)]
    let listening = sys::on_signal(handler);
    listening.doing(|| "listen for signals".into()).map(|()| guard)
}

impl Drop for Forwarding {
    fn drop(&mut self) {
        self.active.store(false, Ordering::SeqCst);
    }
}
