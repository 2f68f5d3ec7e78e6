//! Windows.

mod job_control;
mod pipes;
mod tree;

use std::ffi::OsStr;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub(crate) use job_control::{end_if_interrupted, times_continued};
pub(crate) use pipes::{
    OwnStdin, PipeSink, PipeSource, Stop, own_output, share_a_destination, stdin_has_data, stdin_has_news,
    stdin_is_host_channel,
};
use shared_child::SharedChild;
pub(crate) use tree::{OwnJob, Tree};
use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, CREATE_SUSPENDED,
};
use windows_sys::core::BOOL;

use super::signal;

/// The number that the C runtime gives Ctrl-Break.
const BREAK: i32 = 21;

fn check(result: BOOL) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The child starts suspended, so that it is in its job before it can start anything, and in a
/// group of its own, so that it can be sent Ctrl-Break alone. [`Tree::adopt`] resumes it.
pub(crate) fn isolate(command: &mut Command, _name: Option<&OsStr>) {
    command.creation_flags(CREATE_SUSPENDED | CREATE_NEW_PROCESS_GROUP);
}

/// Whether this process is in a job that its children cannot leave. Only starting one shows it,
/// since a process can ask about its nearest job alone.
static CONFINED: AtomicBool = AtomicBool::new(false);

pub(crate) fn spawn_detached(
    command: &mut Command,
    spawn: impl Fn(&mut Command) -> io::Result<SharedChild>,
) -> io::Result<SharedChild> {
    let flags = CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW;
    // The caller's job may be closed when the caller ends, but not every job may be left. The child starts
    // suspended, so that the job it makes for itself is not taken for the caller's.
    let flags = flags | CREATE_SUSPENDED;
    let child = spawn(command.creation_flags(flags | CREATE_BREAKAWAY_FROM_JOB))
        .or_else(|_| spawn(command.creation_flags(flags)))?;
    CONFINED.store(tree::is_in_a_job(child.id()).unwrap_or(true), Ordering::SeqCst);
    tree::resume(child.id()).inspect_err(|_| drop(child.kill()))?;
    Ok(child)
}

/// Whether what [`spawn_detached`] started is still in a job of the caller's.
pub(crate) fn detached_is_confined() -> bool {
    CONFINED.load(Ordering::SeqCst)
}

/// Keeps Ctrl-C from a helper that must finish for the record to be whole.
pub(crate) fn keep_from_terminal(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

pub(crate) fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

/// Job objects keep hold of orphans here.
pub(crate) fn adopt_orphans() {}

pub(crate) fn start_writeback(_file: &std::fs::File, _keep_cached: bool) {}

/// A child inherits every inheritable handle, and whoever reads our stdout would then wait for
/// the child's background processes too. A child that is meant to have one is given a copy.
pub(crate) fn keep_own_streams_from_children() {
    for handle in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: the call checks the handle, and fails harmlessly on a missing one.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}

/// Calls `handler` with a signal number for each console event. Only the first call counts.
pub(crate) fn on_signal(handler: impl Fn(i32) + Send + Sync + 'static) -> io::Result<()> {
    static HANDLER: OnceLock<Box<dyn Fn(i32) + Send + Sync>> = OnceLock::new();

    extern "system" fn receive(event: u32) -> BOOL {
        let signal = match event {
            CTRL_C_EVENT => signal::INT,
            CTRL_BREAK_EVENT => BREAK,
            _ => signal::TERM,
        };
        HANDLER.get().inspect(|handler| handler(signal));
        if signal == signal::TERM {
            // The console is closing, and the process ends when this returns: let the record close.
            std::thread::sleep(Duration::from_secs(4));
        }
        1
    }

    HANDLER.get_or_init(|| Box::new(handler));
    // SAFETY: `receive` has the signature that is asked for, and lives as long as the process.
    check(unsafe { SetConsoleCtrlHandler(Some(receive), 1) })
}

/// Polls a file for changes.
pub(crate) struct Watch;

impl Watch {
    pub(crate) fn new(_path: &Path) -> Self {
        Self
    }

    pub(crate) fn wait(&mut self, _stop: &Stop) {
        std::thread::sleep(Duration::from_millis(15));
    }
}
