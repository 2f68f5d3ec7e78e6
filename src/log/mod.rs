//! The log of one call: writing it, reading it and checking its seal.
//! `docs/reference/log-format.md` is the specification.

mod alive;
mod codec;
mod contents;
mod fields;
mod header;
mod python;
mod reader;
mod seal;
pub(crate) mod secret_notes;
mod section;
mod siblings;
mod spool;
#[cfg(test)]
mod tests;
mod timing;
mod trailer;
mod writer;

pub(crate) use alive::is_running;
pub(crate) use header::{ChainMark, Header, Input, Part, STUB, call_label};
pub(crate) use reader::{Log, Origin};
pub(crate) use section::Section;
pub(crate) use siblings::{
    Sibling, file_name_of, id_of, is_gateway_file, is_log_name, is_record_name, new_id, new_record_id, record_kind,
};
pub(crate) use trailer::Trailer;
pub(crate) use writer::Writer;

const STDOUT: &str = "--- STDOUT ---\n";
const STDERR: &str = "--- STDERR ---\n";
const END: &str = "--- END ---\n";
const SEAL: &str = "# seal: ";
