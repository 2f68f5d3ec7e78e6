//! Starting a child, carrying its streams and ending its whole tree.
//! It knows no log format, and holds the crate's only unsafe code.

mod cancel;
mod capture_file;
mod delivery;
mod job;
mod lane;
mod launch;
pub(crate) mod recorders;
pub(crate) mod spawning;
mod stops;
mod supervisor;

#[allow(unsafe_code)]
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
pub(crate) mod sys;

pub use cancel::Cancel;
pub(crate) use cancel::Listening;
pub(crate) use delivery::Delivery;
pub(crate) use job::Job;
pub(crate) use lane::{Sink, Source, write_patiently};
pub(crate) use launch::{Feed, Launch, Limits, Output};
pub(crate) use supervisor::{Cause, ChildListener, Ending, WaitListener, supervise};

/// How long stdin may give nothing before the caller is told that it is being waited for.
pub(crate) const SILENT_STDIN: std::time::Duration = std::time::Duration::from_secs(3);

/// Signal numbers, which are the same on Linux and macOS and name the same requests on Windows.
pub(crate) mod signal {
    #[cfg(windows)]
    pub(crate) const INT: i32 = 2;
    pub(crate) const KILL: i32 = 9;
    pub(crate) const PIPE: i32 = 13;
    pub(crate) const TERM: i32 = 15;
}

/// The ids of the calls that a process runs under, outermost first, separated by spaces.
/// It finds descendants that have lost their parent.
pub(crate) const LINEAGE: &str = "CLI_GATEWAY_LINEAGE";
