//! npm's `.cmd` shims. Through `cmd.exe` an argument cannot hold a line break and a command line
//! ends at 8,191 characters, so the shim is read and what it would start is started directly.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Program;
use crate::spec::source::read_file;

/// Far larger than any shim.
const MAX_SHIM: u64 = 16 << 10;

#[derive(Debug, PartialEq, Eq)]
struct Shim<'a> {
    /// `None` if the target is a program itself.
    interpreter: Option<&'a str>,
    interpreter_args: Vec<&'a str>,
    /// From the shim's folder.
    target: &'a str,
}

fn parse(text: &str) -> Option<Shim<'_>> {
    let call = text.lines().rfind(|line| !line.trim().is_empty())?.trim_end().strip_suffix("%*")?.trim_end();
    let (before, target) = call.strip_suffix('"')?.rsplit_once("\"%dp0%\\")?;
    let settings =
        text.lines().filter_map(|line| line.trim().strip_prefix("@SET ").or(line.trim().strip_prefix("SET ")));
    // A shim that sets variables of its own does more than start its target.
    if settings.clone().any(|setting| !["dp0=", "\"_prog=", "PATHEXT="].iter().any(|known| setting.starts_with(known)))
    {
        return None;
    }
    match before.rsplit_once("\"%_prog%\"") {
        None => before.trim().is_empty().then_some(Shim { interpreter: None, interpreter_args: Vec::new(), target }),
        Some((_, args)) => {
            let interpreter =
                settings.filter_map(|setting| setting.strip_prefix("\"_prog=")?.strip_suffix('"')).next_back()?;
            Some(Shim { interpreter: Some(interpreter), interpreter_args: args.split_whitespace().collect(), target })
        }
    }
}

/// Points `program` past its shim, if it is one and all that it needs is there.
pub(super) fn bypass(program: &mut Program, find: impl Fn(&str) -> Option<PathBuf>) {
    let direct = || {
        let text = read_file(&program.found, MAX_SHIM).ok()?;
        let (shim, folder) = (parse(&text)?, program.found.parent()?);
        let target = std::path::absolute(folder.join(shim.target)).ok().filter(|target| target.is_file())?;
        let Some(interpreter) = shim.interpreter else {
            return Some((target, Vec::new()));
        };
        let beside = Some(folder.join(format!("{interpreter}.exe"))).filter(|path| Path::is_file(path));
        let args = shim.interpreter_args.iter().map(OsString::from).chain([target.into()]);
        Some((beside.or_else(|| find(interpreter))?, args.collect()))
    };
    if let Some(direct) = direct() {
        (program.executable, program.first_args) = direct;
    }
}
