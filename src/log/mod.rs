//! The log of one call: writing it, reading it and checking its seal.
//! `docs/log-format.md` is the specification.

mod codec;
mod fields;
mod header;
mod python;
mod reader;
mod seal;
mod section;
mod siblings;
mod timing;
mod trailer;
mod writer;

pub(crate) use header::{ChainMark, Header, Input, Part};
pub(crate) use reader::{Log, Origin};
pub(crate) use section::Section;
pub(crate) use siblings::{Sibling, is_log_name, is_running, new_id};
pub(crate) use trailer::Trailer;
pub(crate) use writer::Writer;

const STDOUT: &str = "--- STDOUT ---\n";
const STDERR: &str = "--- STDERR ---\n";
const END: &str = "--- END ---\n";
const STDIN: &str = "--- STDIN ---\n";
const TIMING: &str = "--- TIMING ---\n";
const SEAL: &str = "# seal: ";
