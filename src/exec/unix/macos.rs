//! macOS, which has no `/proc`, cannot adopt orphans and cannot signal a child when we die.

use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::Duration;
use std::{io, ptr};

use super::pipes::{Stop, poll};
use super::tree::Process;

pub(super) fn processes() -> Vec<Process> {
    // SAFETY: with no buffer the call only counts.
    let count = unsafe { libc::proc_listallpids(ptr::null_mut(), 0) };
    // With room for those that start in between.
    let mut pids: Vec<libc::pid_t> = vec![0; usize::try_from(count).unwrap_or(0) + 256];
    // SAFETY: the size given is the buffer's, in bytes.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as libc::c_int) };
    pids.into_iter().take(usize::try_from(count).unwrap_or(0)).filter(|&pid| pid > 0).filter_map(process).collect()
}

pub(super) fn process(pid: i32) -> Option<Process> {
    let size = size_of::<libc::proc_bsdinfo>() as libc::c_int;
    // SAFETY: all zeros is a valid `proc_bsdinfo`, and `size` is its size. `getsid` touches no memory.
    let (info, filled, session) = unsafe {
        let mut info: libc::proc_bsdinfo = std::mem::zeroed();
        let filled = libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size);
        (info, filled, libc::getsid(pid))
    };
    (filled == size).then_some(Process {
        pid,
        parent: info.pbi_ppid as i32,
        group: info.pbi_pgid as i32,
        session,
        started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        zombie: info.pbi_status == libc::SZOMB,
    })
}

/// The arguments and the environment, each ending in a NUL. The environment of the system's own programs, such as
/// `/bin/sh`, is left out.
pub(super) fn environment(pid: i32) -> Vec<u8> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid];
    // The system's limit on both together.
    let mut buffer = vec![0_u8; 1 << 20];
    let mut length = buffer.len();
    // SAFETY: `name` has three entries, and `length` is the buffer's.
    let status =
        unsafe { libc::sysctl(name.as_mut_ptr(), 3, buffer.as_mut_ptr().cast(), &raw mut length, ptr::null_mut(), 0) };
    buffer.truncate(if status == 0 { length } else { 0 });
    buffer
}

pub(super) fn reads_our_stdin(_pid: i32) -> bool {
    false
}

/// What [`is_keyboard`] needs to know of a signal. It is called in the handler.
pub(super) fn origin(info: &libc::siginfo_t) -> i32 {
    info.si_pid
}

/// macOS gives a key and `kill` the same code, and names the terminal's own program as the sender of a key. So any
/// signal that reaches the foreground from outside its session is taken for one.
pub(super) fn is_keyboard(sender: i32) -> bool {
    // SAFETY: `getsid` touches no memory.
    let from_outside = sender == 0 || unsafe { libc::getsid(sender) != libc::getsid(0) };
    from_outside && super::signals::in_foreground() == Some(true)
}

pub(super) fn end_with(_parent: u32) -> io::Result<()> {
    Ok(())
}

pub(crate) fn adopt_orphans() {}

pub(super) fn reap_all_but(_child: i32) {}

pub(crate) fn start_writeback(_file: &std::fs::File, _keep_cached: bool) {}

pub(super) fn enlarge(_pipe: BorrowedFd<'_>) {}

/// Polls a file for changes.
pub(crate) struct Watch;

impl Watch {
    pub(crate) fn new(_path: &Path) -> Self {
        Self
    }

    pub(crate) fn wait(&mut self, stop: &Stop) {
        let _ = poll([stop.fd()], Some(Duration::from_millis(15)));
    }
}
