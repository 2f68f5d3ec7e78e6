//! Turning this process's signals into calls on an ordinary thread. Only the command line uses it.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, Read};
use std::os::fd::{AsFd, IntoRawFd};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};
use std::time::Duration;
use std::{mem, ptr, thread};

use libc::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH, SIGXFSZ, c_int};

use super::pipes::poll;
use super::system;
use crate::exec::{Cancel, Job, spawning};

/// How often a job that has a terminal as its stdin looks whether it reads that from the background.
/// A look reads every process on the machine, so the pauses grow until a signal, as from `bg`, starts them anew.
const LOOK: Duration = Duration::from_millis(100);
const SLOWEST_LOOK: Duration = Duration::from_secs(1);

static PIPE: AtomicI32 = AtomicI32::new(-1);
static CONTINUED: AtomicU32 = AtomicU32::new(0);
/// A read from the background raises TTIN over and over until the process has stopped.
static STOPPING: AtomicBool = AtomicBool::new(false);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

fn check(result: c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

extern "C" fn forward(signal: c_int, info: *mut libc::siginfo_t, _context: *mut libc::c_void) {
    match signal {
        // Passing a file size limit then fails the write, which the call reports, instead of killing us.
        SIGXFSZ => {}
        SIGCONT => _ = CONTINUED.fetch_add(1, SeqCst),
        SIGTSTP | SIGTTIN | SIGTTOU if STOPPING.swap(true, SeqCst) => {}
        // SAFETY: the system passes a valid `info`. `write` may be called in a handler, and the message outlives it.
        _ => unsafe {
            let message = [signal, system::origin(&*info)];
            libc::write(PIPE.load(SeqCst), message.as_ptr().cast(), size_of_val(&message));
        },
    }
}

/// A signal that was inherited as ignored, as under `nohup`, stays ignored.
fn catch(signal: c_int) -> io::Result<()> {
    // SAFETY: all zeros is a valid `sigaction`, and `forward` has the signature that `SA_SIGINFO` asks for.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        check(libc::sigaction(signal, ptr::null(), &raw mut action))?;
        if action.sa_sigaction == libc::SIG_IGN {
            return Ok(());
        }
        action.sa_sigaction = forward as *const () as libc::sighandler_t;
        action.sa_flags = libc::SA_RESTART | libc::SA_SIGINFO;
        check(libc::sigaction(signal, &raw const action, ptr::null_mut()))
    }
}

/// Has the signal do to this process what it would with no handler.
fn submit_to(signal: c_int) {
    // SAFETY: neither call touches memory, and the default action installs no code.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// Calls `handler` for each INT, TERM, HUP and QUIT, and passes stops and resizes on to the calls that have `cancel`.
/// It holds for the whole process.
pub(crate) fn on_signal(cancel: Cancel, handler: impl Fn(i32) + Send + Sync + 'static) -> io::Result<()> {
    let (reader, writer) = spawning::pipe()?;
    PIPE.store(writer.into_raw_fd(), SeqCst);
    let signals = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH];
    signals.into_iter().try_for_each(catch)?;
    thread::Builder::new().spawn(move || listen(reader, cancel.job(), handler)).map(drop)
}

fn listen(mut messages: PipeReader, job: &Job, handler: impl Fn(i32)) -> io::Result<()> {
    let mut look = io::stdin().is_terminal().then_some(LOOK);
    loop {
        if !poll([messages.as_fd()], look).is_ok_and(|[ready]| ready) {
            // The system stops no reader in another session, so we do.
            if look.is_some() && in_foreground() == Some(false) && job.reads_our_stdin() {
                // SAFETY: it touches no memory. 0 is our own group, which the system would signal too.
                unsafe { libc::kill(0, SIGTTIN) };
                thread::sleep(LOOK / 10);
            }
            look = look.map(|pause| SLOWEST_LOOK.min(pause + pause / 10));
            continue;
        }
        look = look.and(Some(LOOK));
        let mut message = [[0; size_of::<c_int>()]; 2];
        messages.read_exact(message.as_flattened_mut())?;
        let [signal, origin] = message.map(c_int::from_ne_bytes);
        match signal {
            SIGWINCH => job.resized(),
            // `fg` has come since.
            SIGTTIN | SIGTTOU if in_foreground() == Some(true) => STOPPING.store(false, SeqCst),
            SIGTSTP | SIGTTIN | SIGTTOU => stop(job),
            _ => {
                INTERRUPTED.fetch_or(signal == SIGINT && system::is_keyboard(origin), SeqCst);
                handler(signal);
            }
        }
    }
}

/// Returns once this process is continued, or at once if no shell is left that could do so.
fn stop(job: &Job) {
    job.stop_during(|| {
        submit_to(SIGTSTP);
        STOPPING.store(false, SeqCst);
        // It fails only for a number that is no signal.
        let _ = catch(SIGTSTP);
    });
    // The terminal tells only the foreground of a new size.
    job.resized();
}

/// `None` if this process has no terminal.
pub(super) fn in_foreground() -> Option<bool> {
    let group = rustix::termios::tcgetpgrp(File::open("/dev/tty").ok()?).ok()?;
    Some(group == rustix::process::getpgrp())
}

/// How often this process has been continued. `None` unless [`on_signal`] is counting.
pub(crate) fn times_continued() -> Option<u32> {
    (PIPE.load(SeqCst) >= 0).then(|| CONTINUED.load(SeqCst))
}

/// After Ctrl-C at a terminal, ends this process by INT. A shell takes any exit status to mean that the key was dealt
/// with, and goes on with its loop.
pub(crate) fn end_if_interrupted() {
    if INTERRUPTED.load(SeqCst) {
        submit_to(SIGINT);
    }
}
