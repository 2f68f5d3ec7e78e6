//! This process's stdout and stderr. `println!` would panic when its reader goes away.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;

use serde::Serialize;

use crate::base::files::FnWriter;
use crate::base::text::printable;
use crate::exec::{SILENT_STDIN, Sink, sys, write_patiently};
use crate::model::{Context, Result, Stream};

/// Unbuffered, and byte for byte.
pub(crate) fn sink(stream: Stream) -> io::Result<Sink> {
    let mut file = sys::own_output(stream)?;
    if cfg!(windows) && file.is_terminal() {
        // A console takes text, not bytes: given UTF-8 raw, it shows Chinese in its own code page.
        let mut console: Sink = if stream == Stream::Stderr { Box::new(io::stderr()) } else { Box::new(io::stdout()) };
        let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        return Ok(Box::new(FnWriter(move |bytes: &[u8]| {
            let mut text = String::with_capacity(bytes.len() * 3 + 8);
            let _ = decoder.decode_to_string(bytes, &mut text, false);
            write_patiently(&mut console, text.as_bytes())
        })));
    }
    Ok(Box::new(FnWriter(move |bytes: &[u8]| write_patiently(&mut file, bytes))))
}

/// Lets `write` print to stdout, through a buffer.
pub(crate) fn print<T>(write: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> Result<T> {
    let printed = sink(Stream::Stdout).and_then(|sink| {
        let mut out = BufWriter::with_capacity(64 << 10, sink);
        let value = write(&mut out)?;
        out.flush().map(|()| value)
    });
    printed.doing(|| "write the output".into())
}

pub(crate) fn print_text(text: impl Display) -> Result<()> {
    print(|out| write!(out, "{text}"))
}

/// On a line, in its own bytes.
pub(crate) fn write_path(out: &mut dyn Write, path: &Path) -> io::Result<()> {
    out.write_all(path.as_os_str().as_encoded_bytes()).and_then(|()| writeln!(out))
}

pub(crate) fn write_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

pub(crate) fn print_json(value: &impl Serialize) -> Result<()> {
    print(|out| write_json(out, value))
}

/// If stderr cannot be written, there is nobody left to tell.
pub(crate) fn to_stderr(text: &str) {
    let _ = sink(Stream::Stderr).and_then(|mut stderr| stderr.write_all(text.as_bytes()));
}

/// A message in the gateway's own voice. Later lines are indented, so that none passes for a receipt.
pub(crate) fn notice_text(message: impl Display) -> String {
    let lines: Vec<String> = message.to_string().lines().map(printable).collect();
    format!("cli-gateway: {}\n", lines.join("\n  "))
}

pub(crate) fn notice(message: impl Display) {
    to_stderr(&notice_text(message));
}

/// Does `work`, and says `message` if that takes longer than a wait for stdin may go unmentioned.
pub(crate) fn mention_if_slow<T>(message: &str, work: impl FnOnce() -> T) -> T {
    let (working, done) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            if done.recv_timeout(SILENT_STDIN) == Err(RecvTimeoutError::Timeout) {
                notice(message);
            }
        });
        let _working = working;
        work()
    })
}
