//! Turning the signals that ask a process to stop into calls on an ordinary thread.

use std::io::{self, Read};
use std::os::fd::IntoRawFd;
use std::sync::atomic::{AtomicI32, Ordering};
use std::{mem, ptr, thread};

static PIPE: AtomicI32 = AtomicI32::new(-1);

fn check(result: libc::c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

extern "C" fn forward(signal: libc::c_int) {
    // Passing a file size limit then fails the write, which the call reports, instead of killing us.
    if signal != libc::SIGXFSZ {
        // SAFETY: `write` may be called in a handler, and the byte outlives the call.
        unsafe { libc::write(PIPE.load(Ordering::Relaxed), [signal as u8].as_ptr().cast(), 1) };
    }
}

/// Calls `handler` for each INT, TERM, HUP and QUIT. It holds for the whole process.
/// A signal that was inherited as ignored, as under `nohup`, stays ignored.
pub(crate) fn on_signal(handler: impl Fn(i32) + Send + Sync + 'static) -> io::Result<()> {
    let (mut reader, writer) = io::pipe()?;
    PIPE.store(writer.into_raw_fd(), Ordering::Relaxed);
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT, libc::SIGXFSZ] {
        // SAFETY: all zeros is a valid `sigaction`, and `forward` has a handler's signature.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            check(libc::sigaction(signal, ptr::null(), &raw mut action))?;
            if action.sa_sigaction != libc::SIG_IGN {
                (action.sa_sigaction, action.sa_flags) = (forward as *const () as libc::sighandler_t, libc::SA_RESTART);
                check(libc::sigaction(signal, &raw const action, ptr::null_mut()))?;
            }
        }
    }
    let listen = move || {
        let mut signal = [0];
        while reader.read_exact(&mut signal).is_ok() {
            handler(signal[0].into());
        }
    };
    thread::Builder::new().spawn(listen).map(drop)
}
