//! The binary and the library, run against real child processes. One test binary links once.

mod repo;
mod world;

mod calls;
mod chain;
mod docs;
mod hosts;
#[cfg(target_os = "linux")]
mod real;
mod share;
mod store;
mod verify;
mod work;
