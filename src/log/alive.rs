//! The lock that shows a log is being written.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{io, thread};

use super::Sibling;
use crate::base::files::{self, Scratch};
use crate::base::locks;

const BEAT: Duration = Duration::from_secs(2);
/// Long enough for a network folder's cache of file times.
const SILENCE: Duration = Duration::from_secs(90);

/// Held while a log is written. The system drops it however the gateway ends, which is what
/// tells a running call from a lost one without trusting a stored pid.
pub(super) struct Alive {
    /// Where the folder offers no locks, a thread writes to the lock file until this is dropped.
    heartbeat: Option<Sender<()>>,
    // Closed before the file is removed.
    _file: File,
    _path: Option<Scratch>,
}

impl Alive {
    pub(super) fn take(log: &File, path: &Path) -> io::Result<Self> {
        if !locks::are_mandatory(log) && lock_if_offered(log)? {
            return Ok(Self { heartbeat: None, _file: log.try_clone()?, _path: None });
        }
        let path = Sibling::Lock.of(path);
        let file = files::create_private(&path)?;
        let path = Scratch(path);
        let heartbeat = if lock_if_offered(&file)? { None } else { Some(start_heartbeat(file.try_clone()?)?) };
        Ok(Self { heartbeat, _file: file, _path: Some(path) })
    }

    pub(super) fn warning(&self) -> Option<String> {
        self.heartbeat.as_ref().map(|_| {
            "the log folder offers no file locks, so `prune` and `chain --resume` will not work in it; \
             mount it with locking, or keep the logs on a local disk"
                .into()
        })
    }
}

fn lock_if_offered(file: &File) -> io::Result<bool> {
    // Only a reader's glance at a new lock file can be in the way.
    match locks::lock_within(file, Duration::from_secs(3), "another process holds the new log's lock") {
        Err(error) if locks::is_not_offered(&error) => Ok(false),
        locked => locked.map(|()| true),
    }
}

fn start_heartbeat(file: File) -> io::Result<Sender<()>> {
    // The one byte tells a heartbeat from a lock file, which is empty.
    file.set_len(1)?;
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        while receiver.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) {
            let _ = file.set_modified(std::time::SystemTime::now());
        }
    })?;
    Ok(sender)
}

pub(crate) fn is_running(log: &Path) -> bool {
    let is_locked = |file: &File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    match File::open(Sibling::Lock.of(log)) {
        Ok(file) => is_locked(&file) || is_beating(&file),
        // Where locks are mandatory, even a glance at the log's own lock would fail its writer.
        Err(_) => File::open(log).is_ok_and(|file| !locks::are_mandatory(&file) && is_locked(&file)),
    }
}

fn is_beating(file: &File) -> bool {
    let Ok(metadata) = file.metadata() else { return false };
    metadata.len() == 1 && metadata.modified().is_ok_and(|time| time.elapsed().unwrap_or_default() < SILENCE)
}
