//! Linux and macOS.

mod pipes;
mod signals;
mod tree;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "macos.rs")]
mod system;

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

pub(crate) use pipes::{
    OwnStdin, PipeSink, PipeSource, Stop, own_output, share_a_destination, stdin_has_data, stdin_has_news,
    stdin_is_host_channel,
};
pub(crate) use signals::{end_if_interrupted, on_signal, times_continued};
#[cfg(target_os = "linux")]
pub(crate) use system::share_one_heap;
pub(crate) use system::{Watch, adopt_orphans, start_writeback};
pub(crate) use tree::Tree;

/// It may be called between fork and exec.
fn new_session() -> io::Result<()> {
    rustix::process::setsid()?;
    Ok(())
}

/// Gives the child a session of its own, and has it told when this thread dies.
///
/// Not just a process group: in one, a child that reads the terminal would be stopped.
pub(crate) fn isolate(command: &mut Command, name: Option<&OsStr>) {
    if let Some(name) = name {
        command.arg0(name);
    }
    let parent = std::process::id();
    // SAFETY: the closure only makes system calls; it neither allocates nor takes a lock.
    unsafe { command.pre_exec(move || new_session().and_then(|()| system::end_with(parent))) };
}

/// The child that this gives has already left the program to a child of its own. So the program does not descend from
/// this process, and is spared by one who ends all that does, as opencode does with its MCP servers.
pub(crate) fn spawn_detached<T>(command: &mut Command, spawn: impl Fn(&mut Command) -> io::Result<T>) -> io::Result<T> {
    // SAFETY: as in `isolate`. The process that forks here has only one thread.
    spawn(unsafe {
        command.pre_exec(|| match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => new_session(),
            _ => libc::_exit(0),
        })
    })
}

/// Keeps Ctrl-C from a helper that must finish for the record to be whole.
pub(crate) fn keep_from_terminal(command: &mut Command) {
    command.process_group(0);
}

pub(crate) fn exit_code(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| -signal)).unwrap_or(-1)
}
