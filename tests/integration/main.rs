//! The binary and the library, run against real child processes. One test binary links once.

mod calls;
mod world;
