//! A job object that holds everything a child started.

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, GenerateConsoleCtrlEvent};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation,
    QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{
    OpenProcess, OpenThread, PROCESS_SET_QUOTA, PROCESS_TERMINATE, ResumeThread, THREAD_SUSPEND_RESUME,
};

use super::check;
use crate::exec::signal;

pub(crate) struct Tree {
    job: OwnedHandle,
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

impl Tree {
    /// Puts a suspended child in a job that ends with this process, and resumes it.
    pub(crate) fn adopt(pid: u32, _marker: String, _sole_call: bool) -> io::Result<Self> {
        Self::around(pid).and_then(|tree| resume(pid).map(|()| tree))
    }

    fn around(pid: u32) -> io::Result<Self> {
        // SAFETY: both handles are new. The pid cannot be a stranger's: the caller holds the process.
        let (job, child) = unsafe {
            (own(CreateJobObjectW(null(), null()))?, own(OpenProcess(PROCESS_SET_QUOTA | PROCESS_TERMINATE, 0, pid))?)
        };
        let tree = Self { job, leader: Some(pid) };
        tree.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        // SAFETY: both handles are open.
        check(unsafe { AssignProcessToJobObject(tree.job.as_raw_handle(), child.as_raw_handle()) })?;
        Ok(tree)
    }

    /// A lost call leaves nothing here: its job ended with its gateway.
    pub(crate) fn of_lost_call(_id: &str) -> Option<Self> {
        None
    }

    fn set_limits(&self, flags: u32) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let size = size_of_val(&limits) as u32;
        // SAFETY: the structure is the one that its class names, and `size` is its size.
        check(unsafe {
            SetInformationJobObject(
                self.job.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size,
            )
        })
    }

    /// Returns whether the tree could be asked. Ctrl-Break stands for every signal but a kill,
    /// since Ctrl-C cannot be sent to one group; without a console there is no asking.
    pub(crate) fn signal(&mut self, signal: i32) -> bool {
        // SAFETY: neither call touches memory, and the job's handle is open.
        unsafe {
            match self.leader {
                Some(group) if signal != signal::KILL => GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, group) != 0,
                _ => TerminateJobObject(self.job.as_raw_handle(), 128 + signal::KILL as u32) != 0,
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
                self.job.as_raw_handle(),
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
        let _ = self.set_limits(0);
    }
}

/// While this lives, all that this process starts ends if it is killed. Without it, a child that
/// is not yet in its own job would stay suspended for ever.
pub(crate) struct OwnJob(Option<Tree>);

impl OwnJob {
    pub(crate) fn new() -> Self {
        Self(Tree::around(std::process::id()).ok())
    }
}

impl Drop for OwnJob {
    fn drop(&mut self) {
        self.0.iter().for_each(Tree::release);
    }
}

/// The standard library keeps the new thread's handle to itself, so it is looked up.
fn resume(pid: u32) -> io::Result<()> {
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
