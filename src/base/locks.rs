//! Locks. Those on files, like syncs, never wait for long, and bear with folders that do not offer them.

use std::fs::{File, TryLockError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

pub(crate) const POLL: Duration = Duration::from_millis(5);

/// A panic in one thread must not keep the others from closing their records, so poisoning is ignored.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether the file system does not offer what was asked of it, as many network folders do not.
pub(crate) fn is_not_offered(error: &io::Error) -> bool {
    #[cfg(unix)]
    let codes = [libc::ENOLCK, libc::ENOTSUP, libc::EOPNOTSUPP, libc::EINVAL, libc::ENOTTY];
    // ERROR_INVALID_FUNCTION and ERROR_NOT_SUPPORTED.
    #[cfg(windows)]
    let codes = [1, 50];
    error.kind() == io::ErrorKind::Unsupported || error.raw_os_error().is_some_and(|code| codes.contains(&code))
}

/// Whether a read failed because of another's mandatory lock, as on Windows and on CIFS.
pub(crate) fn is_locked_out(error: &io::Error) -> bool {
    const ERROR_LOCK_VIOLATION: i32 = 33;
    error.kind() == io::ErrorKind::PermissionDenied
        || (cfg!(windows) && error.raw_os_error() == Some(ERROR_LOCK_VIOLATION))
}

/// Whether a lock on this file would shut its readers out.
pub(crate) fn are_mandatory(_file: &File) -> bool {
    #[cfg(target_os = "linux")]
    {
        const CIFS_AND_SMB2: [u32; 2] = [0xFF53_4D42, 0xFE53_4D42];
        rustix::fs::fstatfs(_file).is_ok_and(|system| CIFS_AND_SMB2.contains(&(system.f_type as u32)))
    }
    #[cfg(not(target_os = "linux"))]
    cfg!(windows)
}

/// Takes the file's exclusive lock. If another holds it for all of `patience`, the error's text is `advice`.
pub(crate) fn lock_within(file: &File, patience: Duration, advice: &str) -> io::Result<()> {
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if start.elapsed() < patience => thread::sleep(POLL),
            Err(TryLockError::WouldBlock) => {
                let message = format!("waited {} s for its lock: {advice}", patience.as_secs());
                return Err(io::Error::new(io::ErrorKind::TimedOut, message));
            }
        }
    }
}

/// Names the cause, for work that is not safe without a lock.
pub(crate) fn explain(error: io::Error) -> io::Error {
    if !is_not_offered(&error) {
        return error;
    }
    io::Error::other(format!(
        "this folder offers no file locks ({error}); mount it with locking, or keep the logs on a local disk"
    ))
}

/// The strongest sync that the file system offers, which may be none.
pub(crate) fn sync(file: &File) -> io::Result<()> {
    let mut outcome = file.sync_data();
    if outcome.as_ref().is_err_and(is_not_offered) {
        // On macOS both of std's syncs are F_FULLFSYNC, which SMB refuses.
        #[cfg(unix)]
        let plain = rustix::fs::fsync(file).map_err(io::Error::from);
        #[cfg(windows)]
        let plain = Ok(());
        outcome = plain;
    }
    outcome.or_else(|error| if is_not_offered(&error) { Ok(()) } else { Err(error) })
}
