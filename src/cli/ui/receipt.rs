//! What is said about a call once it has ended.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::output::notice_text;
use crate::base::files::expand_home;
use crate::base::text::excerpt;
use crate::call::{GatewayResult, Recording};
use crate::model::{Context, Result, State, Verdict};

/// On a line. Empty for a call that has not been finished.
pub(crate) fn receipt(result: &GatewayResult) -> String {
    result.receipt().map(|line| line + "\n").unwrap_or_default()
}

/// What went wrong, where the command's own output and exit code do not show it.
pub(crate) fn remarks(result: &GatewayResult) -> String {
    // A call that was just detached has no verdict to explain.
    let observed = result.usage.is_some() && result.state != State::Running;
    let in_stream = result.reasons.iter().filter(|reason| observed && Some(*reason) != result.error.as_ref());
    let reasons = in_stream.map(|reason| notice_text(format!("{}: {}", result.verdict, excerpt(reason, 600))));
    let warnings = result.warnings.iter().map(|warning| notice_text(format!("warning: {}", excerpt(warning, 600))));
    let advice = if result.limit.as_deref() == Some("max_output") { "; --max-output raises that" } else { "" };
    let error = result.error.iter().map(|error| notice_text(format!("{error}{advice}")));
    warnings.chain(reasons).chain(error).collect()
}

/// `ask` also fails when only the stream shows that the call did.
pub(crate) fn status(call: &Recording, result: &GatewayResult) -> i32 {
    match result.exit_status() {
        0 if call.log.header.prompt.is_some() && result.verdict != Verdict::Ok => 1,
        status => status,
    }
}

/// The file of `--receipt-to`.
pub(crate) struct ReceiptFile(PathBuf);

impl ReceiptFile {
    /// Tries the file at once, so that a wrong path costs no call.
    pub(crate) fn new(path: &Path) -> Result<Self> {
        let file = Self(expand_home(path));
        file.open().at("append a receipt to", &file.0)?;
        Ok(file)
    }

    fn open(&self) -> io::Result<File> {
        File::options().read(true).append(true).create(true).open(&self.0)
    }

    pub(crate) fn append(&self, result: &GatewayResult) -> Result<()> {
        let Some(receipt) = result.receipt() else { return Ok(()) };
        self.append_line(&receipt).at("append a receipt to", &self.0)
    }

    fn append_line(&self, line: &str) -> io::Result<()> {
        let mut file = self.open()?;
        let (mut start, mut end) = ([0; 2], [0; 2]);
        let length = file.metadata()?.len();
        if length >= 2 {
            file.read_exact(&mut start)?;
            file.seek(SeekFrom::End(-2))?;
            file.read_exact(&mut end)?;
        }
        // Windows PowerShell starts a file in UTF-16.
        let encode = |text: &str| match start {
            [0xff, 0xfe] => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            [0xfe, 0xff] => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => text.as_bytes().to_vec(),
        };
        let lead = if length == 0 || end.ends_with(&encode("\n")) { "" } else { "\n" };
        // One write, so that the receipts of parallel calls do not mix.
        file.write_all(&encode(&format!("{lead}{line}\n")))
    }
}
