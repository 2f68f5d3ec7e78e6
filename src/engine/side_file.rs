//! The file in which a CLI reports its outcome, beside its streams.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::open_call::OpenCall;
use crate::base::files;
use crate::call::{JOURNAL_SECTION, SIDE_FILE_LIMIT, SIDE_FILE_SECTION};
use crate::log::{Sibling, Trailer};
use crate::observe::{Asides, Observer};
use crate::plan::{Plan, format};
use crate::spec::recipe::SideFile;

pub(super) fn path_beside(log: &Path) -> PathBuf {
    let path = Sibling::Side.of(log);
    // The child may run in another folder.
    std::path::absolute(&path).unwrap_or(path)
}

/// What the recipe says of the file, if this run is to write one.
fn wanted(plan: &Plan) -> Option<&SideFile> {
    let side = plan.observe.as_ref()?.1.side_file.as_ref().filter(|_| plan.refusal.is_none())?;
    let words: Vec<String> = plan.args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
    format::takes_side_file(side, &words).then_some(side)
}

/// The plan's arguments, with the one that names the side file of the call that `log` records.
pub(super) fn arguments(plan: &Plan, log: &Path) -> Vec<OsString> {
    let mut args = plan.args.clone();
    if let Some(SideFile { flag, .. }) = wanted(plan) {
        let mut argument = OsString::from(format!("{flag}="));
        argument.push(path_beside(log));
        args.insert(args.iter().position(|arg| arg == "--").unwrap_or(args.len()), argument);
    }
    args
}

impl OpenCall<'_> {
    /// Makes the folder for the side file, if the CLI is to be given one.
    pub(super) fn make_side_folder(&self) -> io::Result<()> {
        let has_folder = wanted(self.plan).is_some_and(|side| side.file.is_some());
        if has_folder { files::create_private_dir(&path_beside(&self.path)) } else { Ok(()) }
    }

    /// Moves the side file and the journal's entry into the log, and returns them.
    pub(super) fn keep_asides(&mut self, observer: &mut Observer<'_>, trailer: &mut Trailer) -> Asides {
        let mut fault = Ok(());
        let mut asides = self.played_asides.take().unwrap_or_else(|| Asides {
            side_file: wanted(self.plan).map(|side| {
                let (mut file, mut bytes) = (path_beside(&self.path), Vec::new());
                file.extend(&side.file);
                // Opening a FIFO would wait for a writer.
                if file.is_file() {
                    fault = File::open(file).and_then(|it| it.take(SIDE_FILE_LIMIT).read_to_end(&mut bytes)).map(drop);
                }
                bytes
            }),
            journal: self.journal_entry(observer),
        });
        asides.side_file = wanted(self.plan).map(|_| asides.side_file.unwrap_or_default());
        if asides.side_file.is_some() || self.journal.is_some() {
            // `prune` takes what could not be removed here.
            let side = path_beside(&self.path);
            let _ = fs::remove_file(&side).or_else(|_| fs::remove_dir_all(&side));
        }
        for (name, bytes) in [(SIDE_FILE_SECTION, &asides.side_file), (JOURNAL_SECTION, &asides.journal)] {
            let Some(bytes) = bytes else { continue };
            fault = fault.and(self.writer.add_section(name, |out| out.write_all(bytes)));
        }
        trailer.warnings.extend(fault.err().map(|error| format!("the CLI's side file could not be kept: {error}")));
        asides
    }
}
