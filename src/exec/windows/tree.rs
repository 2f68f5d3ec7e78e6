//! The job objects that hold everything a child started.

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, GenerateConsoleCtrlEvent};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, IsProcessInJob, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicProcessIdList,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{
    OpenProcess, OpenThread, PROCESS_QUERY_INFORMATION, PROCESS_SET_QUOTA, PROCESS_TERMINATE, ResumeThread,
    THREAD_SUSPEND_RESUME,
};

use super::check;
use crate::exec::signal;

pub(crate) struct Tree {
    job: Job,
    /// A job inside that one, which may be left. A process that asks to break away cannot start unless its
    /// nearest job allows it, and then leaves every job up to the first that does not. So it starts, and is still
    /// ours to end. That matters because Git Bash breaks every command away where it may.
    _inner: Job,
    /// The child, until it has ended.
    leader: Option<u32>,
}

/// # Safety
/// `handle` must come straight from a call that made it, so that nothing else owns it.
unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: it is valid, and the caller gives it up.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

struct Job(OwnedHandle);

impl Job {
    /// Puts a process in a new job, inside those that it is already in.
    fn around(pid: u32, limits: u32) -> io::Result<Self> {
        // SAFETY: both handles are new. The pid cannot be a stranger's: the caller holds the process.
        let (job, process) = unsafe {
            (own(CreateJobObjectW(null(), null()))?, own(OpenProcess(PROCESS_SET_QUOTA | PROCESS_TERMINATE, 0, pid))?)
        };
        let job = Self(job);
        job.set_limits(limits)?;
        // SAFETY: both handles are open.
        check(unsafe { AssignProcessToJobObject(job.0.as_raw_handle(), process.as_raw_handle()) })?;
        Ok(job)
    }

    fn set_limits(&self, flags: u32) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let size = size_of_val(&limits) as u32;
        // SAFETY: the structure is the one that its class names, and `size` is its size.
        check(unsafe {
            SetInformationJobObject(
                self.0.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size,
            )
        })
    }
}

/// Whether a process is in any job.
pub(super) fn is_in_a_job(pid: u32) -> io::Result<bool> {
    let mut answer = 0;
    // SAFETY: the handle is new and then owned, and the only pointer that is not null is to `answer`.
    unsafe {
        let process = own(OpenProcess(PROCESS_QUERY_INFORMATION, 0, pid))?;
        check(IsProcessInJob(process.as_raw_handle(), null_mut(), &raw mut answer))?;
    }
    Ok(answer != 0)
}

impl Tree {
    /// Puts a suspended child in a job that ends with this process, and resumes it.
    pub(crate) fn adopt(pid: u32, _marker: String, _sole_call: bool) -> io::Result<Self> {
        let job = Job::around(pid, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        let inner = Job::around(pid, JOB_OBJECT_LIMIT_BREAKAWAY_OK)?;
        resume(pid)?;
        Ok(Self { job, _inner: inner, leader: Some(pid) })
    }

    /// A lost call leaves nothing here: its job ended with its gateway.
    pub(crate) fn of_lost_call(_id: &str) -> Option<Self> {
        None
    }

    /// Returns whether the tree could be asked. Ctrl-Break stands for every signal but a kill,
    /// since Ctrl-C cannot be sent to one group; without a console there is no asking.
    pub(crate) fn signal(&mut self, signal: i32) -> bool {
        // SAFETY: neither call touches memory, and the job's handle is open.
        unsafe {
            match self.leader {
                Some(group) if signal != signal::KILL => GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, group) != 0,
                _ => TerminateJobObject(self.job.0.as_raw_handle(), 128 + signal::KILL as u32) != 0,
            }
        }
    }

    pub(crate) fn survivors(&mut self) -> Vec<u32> {
        /// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room for its list.
        #[repr(C)]
        struct List {
            _assigned: u32,
            listed: u32,
            pids: [usize; 1024],
        }
        let mut list = List { _assigned: 0, listed: 0, pids: [0; 1024] };
        let size = size_of::<List>() as u32;
        // SAFETY: `List` has the layout that the class names, and `size` is its size.
        unsafe {
            QueryInformationJobObject(
                self.job.0.as_raw_handle(),
                JobObjectBasicProcessIdList,
                (&raw mut list).cast(),
                size,
                null_mut(),
            )
        };
        list.pids.iter().take(list.listed as usize).map(|&pid| pid as u32).collect()
    }

    /// Windows has no signal for this, so the child goes on and is recorded to its end.
    pub(crate) fn break_pipe(&self) {}

    pub(crate) fn leader_ended(&mut self) {
        self.leader = None;
    }

    pub(crate) fn reap_orphans(&self) {}

    /// Lets background processes outlive the job's handle.
    pub(crate) fn release(&self) {
        let _ = self.job.set_limits(JOB_OBJECT_LIMIT_BREAKAWAY_OK);
    }
}

/// While this lives, all that this process starts ends if it is killed. Without it, a child that
/// is not yet in its own job would stay suspended for ever. A detached recorder may leave it.
pub(crate) struct OwnJob(Option<Job>);

impl OwnJob {
    pub(crate) fn new() -> Self {
        Self(Job::around(std::process::id(), JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_BREAKAWAY_OK).ok())
    }
}

impl Drop for OwnJob {
    fn drop(&mut self) {
        if let Some(job) = &self.0 {
            let _ = job.set_limits(JOB_OBJECT_LIMIT_BREAKAWAY_OK);
        }
    }
}

/// The standard library keeps the new thread's handle to itself, so it is looked up.
pub(super) fn resume(pid: u32) -> io::Result<()> {
    let mut entry = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..THREADENTRY32::default() };
    // SAFETY: each handle is new and then owned, and `entry` states its own size.
    unsafe {
        let threads = own(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0))?;
        check(Thread32First(threads.as_raw_handle(), &raw mut entry))?;
        while entry.th32OwnerProcessID != pid {
            check(Thread32Next(threads.as_raw_handle(), &raw mut entry))?;
        }
        let thread = own(OpenThread(THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID))?;
        check((ResumeThread(thread.as_raw_handle()) != u32::MAX).into())
    }
}
