//! What only Linux has: `/proc`, inotify, a signal on the parent's death and large pipes.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Advice, fadvise, inotify};
use rustix::io::Errno;
use rustix::pipe::fcntl_setpipe_size;
use rustix::process::{Signal, getpid, set_child_subreaper, set_parent_process_death_signal};

use super::pipes::{Stop, poll};
use super::tree::Process;

pub(super) fn processes() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| process(entry.file_name().to_str()?.parse().ok()?)).collect()
}

pub(super) fn process(pid: i32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The command's name comes in parentheses and may hold anything, even those.
    let after_name = std::str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
    let fields: Vec<&str> = after_name.split_ascii_whitespace().collect();
    let number = |index: usize| fields.get(index)?.parse().ok();
    Some(Process {
        pid,
        parent: number(1)?,
        group: number(2)?,
        session: number(3)?,
        started: fields.get(19)?.parse().ok()?,
        // A process whose first thread has ended shows as a zombie while the others still run.
        zombie: matches!(fields[0], "Z" | "X") && number(17)? <= 1,
    })
}

pub(super) fn environment(pid: i32) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/environ")).unwrap_or_default()
}

/// Whether the process is blocked in a read of the file that is our stdin. A wait in `poll` does not show.
pub(super) fn reads_our_stdin(pid: i32) -> bool {
    let identity = |path: &str| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let Some(ours) = identity("/proc/self/fd/0") else { return false };
    // The number of the system call, and then its arguments in hexadecimal.
    let call = fs::read_to_string(format!("/proc/{pid}/syscall")).unwrap_or_default();
    let mut words = call.split(' ');
    let number = words.next().and_then(|number| number.parse().ok());
    let file = words.next().and_then(|file| u32::from_str_radix(file.strip_prefix("0x")?, 16).ok());
    matches!(number, Some(libc::SYS_read | libc::SYS_readv | libc::SYS_splice))
        && file.is_some_and(|file| identity(&format!("/proc/{pid}/fd/{file}")) == Some(ours))
}

/// What [`is_keyboard`] needs to know of a signal. It is called in the handler.
pub(super) fn origin(info: &libc::siginfo_t) -> i32 {
    info.si_code
}

pub(super) fn is_keyboard(code: i32) -> bool {
    code == libc::SI_KERNEL
}

/// Runs in the child, between fork and exec.
pub(super) fn end_with(parent: u32) -> io::Result<()> {
    set_parent_process_death_signal(Some(Signal::TERM))?;
    // The parent may have died before that took effect.
    match std::os::unix::process::parent_id() == parent {
        true => Ok(()),
        false => Err(Errno::SRCH.into()),
    }
}

/// Has orphaned descendants come to this process instead of init. It holds for the whole process.
pub(crate) fn adopt_orphans() {
    // If this is refused, orphans are found by their environment.
    let _ = set_child_subreaper(Some(getpid()));
}

pub(super) fn reap_all_but(child: i32) {
    loop {
        // SAFETY: all zeros is a valid `siginfo_t`, whose pid stays 0 unless a child has ended.
        // `WNOWAIT` only looks, so `child` is left for the thread that waits on it.
        unsafe {
            let mut ended: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(libc::P_ALL, 0, &raw mut ended, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
            if ended.si_pid() == 0 || ended.si_pid() == child {
                return;
            }
            libc::waitpid(ended.si_pid(), std::ptr::null_mut(), libc::WNOHANG);
        }
    }
}

/// Has the disk start on what has been written, without waiting, so that the final sync finds little
/// to do. Without `keep_cached`, what the disk already has leaves memory, and its pages serve again.
pub(crate) fn start_writeback(file: &File, keep_cached: bool) {
    // SAFETY: it touches no memory. An error comes again at the sync.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
    if !keep_cached {
        let _ = fadvise(file, 0, None, Advice::DontNeed);
    }
}

/// glibc maps a heap for each new thread, which costs more than all that a call's threads allocate.
/// It holds for the whole process.
pub(crate) fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes two integers.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}

pub(super) fn enlarge(pipe: BorrowedFd<'_>) {
    // If this is refused, the pipe is only slower.
    let _ = fcntl_setpipe_size(pipe, 1 << 20);
}

/// Waits for a file to change.
pub(crate) struct Watch(Option<File>);

impl Watch {
    /// A user has only 128 inotify instances by default; without one, the file is polled.
    pub(crate) fn new(path: &Path) -> Self {
        let watch = || {
            let events = inotify::init(inotify::CreateFlags::CLOEXEC | inotify::CreateFlags::NONBLOCK)?;
            inotify::add_watch(&events, path, inotify::WatchFlags::MODIFY).map(|_| File::from(events))
        };
        Self(watch().ok())
    }

    /// May return early: the caller looks at the file and asks again.
    pub(crate) fn wait(&mut self, stop: &Stop) {
        match &mut self.0 {
            Some(events) => {
                let _ = poll([events.as_fd(), stop.fd()], None);
                let _ = events.read(&mut [0; 1024]);
            }
            None => drop(poll([stop.fd()], Some(Duration::from_millis(15)))),
        }
    }
}
