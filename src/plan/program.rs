//! Finding the program behind a name.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Environment, Plan, shim};
use crate::base::files::{is_on_share, real_path};
use crate::model::State;
use crate::registry::Registry;

/// The most that `cmd.exe` takes on one line.
const MAX_BATCH_LINE: usize = 8191;
/// What Windows can start, in the order of its default `PATHEXT`.
const EXTENSIONS: [&str; 4] = ["com", "exe", "bat", "cmd"];
/// Too many open files, on Linux and macOS.
const EMFILE: i32 = 24;

/// What kind of file a command leads to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum ProgramForm {
    /// A compiled program.
    Native,
    /// A link or batch file that npm made.
    NpmShim,
    /// A script or a batch file.
    Script,
    /// There is no such file.
    #[default]
    Missing,
}

#[derive(Clone, Debug)]
pub(crate) struct Program {
    /// The command, as it was typed or as the spec has it.
    pub(crate) name: OsString,
    /// The file that the name leads to.
    pub(crate) found: PathBuf,
    /// What is started: that file, or what its shim would start.
    pub(crate) executable: PathBuf,
    /// What the shim would pass before the caller's arguments.
    pub(crate) first_args: Vec<OsString>,
}

impl Plan {
    /// The first of the plan's commands that exists, or the state and message for why none can run.
    pub(crate) fn locate(&self, caller: &Environment) -> Result<Program, (State, String)> {
        // With no PATH at all, as under `env -i`, `execvp` looks in these.
        let standard = || cfg!(unix).then(|| "/bin:/usr/bin".into());
        let search_path = self.search_path.clone().or_else(|| caller.variable("PATH").cloned()).or_else(standard);
        let cwd = self.cwd.as_ref().map(PathBuf::from).or_else(|| caller.folder.clone()).unwrap_or_default();
        let find = |name: &OsStr| find_program(name, search_path.as_deref(), &cwd);
        for name in &self.commands {
            if let Some(found) = find(name) {
                let mut program =
                    Program { name: name.clone(), executable: found.clone(), found, first_args: Vec::new() };
                if cfg!(windows) && is_batch(&program.found) {
                    shim::bypass(&mut program, |name| find(name.as_ref()));
                }
                return program.cannot_run_in(&cwd).map_or(Ok(program), |why| Err((State::Denied, why)));
            }
        }
        // The system gives one error for a missing file and for one that cannot be executed.
        for name in self.commands.iter().map(Path::new) {
            let places: Vec<PathBuf> = match name.components().count() {
                1 => search_path
                    .iter()
                    .flat_map(std::env::split_paths)
                    .map(|dir| dir.join(name))
                    .filter(|path| path.is_file())
                    .collect(),
                _ => vec![cwd.join(name)],
            };
            if let Some(path) = places.iter().find(|path| path.exists()) {
                return Err((
                    State::SpawnError,
                    format!("{} is not an executable file; check its permissions", path.display()),
                ));
            }
        }
        let names: Vec<_> = self.commands.iter().map(|name| name.to_string_lossy()).collect();
        Err((
            State::NotFound,
            format!("command not found: {}; install it, or put its folder on PATH", names.join(" or ")),
        ))
    }
}

fn find_program(name: &OsStr, search_path: Option<&OsStr>, cwd: &Path) -> Option<PathBuf> {
    let found = which::which_in(name, search_path, cwd).ok();
    if !cfg!(windows) {
        return std::path::absolute(found?).ok();
    }
    // `PATHEXT` may be missing or incomplete, or may lead to a script that only a shell can open.
    let can_start = |path: &PathBuf| path.extension().is_none() || has_extension(path, &EXTENSIONS);
    let by_default_extensions = || {
        let places = match Path::new(name).components().count() {
            1 => std::env::split_paths(search_path?).filter(|dir| dir != Path::new("")).collect(),
            _ => vec![PathBuf::new()],
        };
        let stems = places.into_iter().map(|dir| cwd.join(dir).join(name));
        stems.flat_map(|stem| EXTENSIONS.map(|end| stem.with_added_extension(end))).find(|path| path.is_file())
    };
    std::path::absolute(found.clone().filter(can_start).or_else(by_default_extensions).or(found)?).ok()
}

impl Program {
    /// `cmd.exe` cannot work in a network path, and would run the batch file in the Windows folder instead.
    fn cannot_run_in(&self, folder: &Path) -> Option<String> {
        (is_batch(&self.executable) && is_on_share(folder)).then(|| {
            format!(
                "{} is a batch file, and cmd.exe cannot run it in the network folder {}; map the share to a drive letter with `net use`, and name the folder by that",
                self.found.display(),
                folder.display()
            )
        })
    }

    /// Why these arguments would not arrive intact.
    pub(crate) fn cannot_take(&self, args: &[OsString]) -> Option<String> {
        if !(cfg!(windows) && is_batch(&self.executable)) {
            return None;
        }
        let args: Vec<_> = args.iter().map(|arg| arg.to_string_lossy()).collect();
        let fault = if args.iter().any(|arg| arg.contains(['\r', '\n'])) {
            "an argument with a line break"
        } else if args.iter().map(|arg| arg.encode_utf16().count() + 3).sum::<usize>()
            + self.executable.as_os_str().len()
            > MAX_BATCH_LINE
        {
            "more than 8,191 characters"
        } else {
            return None;
        };
        Some(format!(
            "{} is a batch file, and cmd.exe cannot pass it {fault}; send the text on stdin, or run the program that it starts",
            self.found.display()
        ))
    }

    /// Why the program, which exists, did not start.
    pub(crate) fn explain(&self, error: &std::io::Error) -> String {
        let advice = match error.kind() {
            std::io::ErrorKind::NotFound => "; the interpreter on its `#!` line is missing, or that line ends in CRLF",
            _ if cfg!(unix) && error.raw_os_error() == Some(EMFILE) => "; run fewer at once, or raise `ulimit -n`",
            _ => "",
        };
        format!("cannot start {}: {error}{advice}", self.executable.display())
    }

    /// The file that does the work, if that is not the executable itself.
    pub(crate) fn target(&self) -> Option<PathBuf> {
        match self.first_args.last() {
            Some(script) => Some(script.into()),
            None => real_path(&self.executable).ok().filter(|real| *real != self.executable),
        }
    }

    pub(crate) fn form(&self) -> ProgramForm {
        let in_npm_package = self.target().is_some_and(|target| target.iter().any(|part| part == "node_modules"));
        let mut start = [0; 2];
        let _ = File::open(&self.found).and_then(|mut file| file.read_exact(&mut start));
        if self.found != self.executable || in_npm_package {
            ProgramForm::NpmShim
        } else if start == *b"#!" || is_batch(&self.found) {
            ProgramForm::Script
        } else {
            ProgramForm::Native
        }
    }
}

fn has_extension(path: &Path, among: &[&str]) -> bool {
    path.extension().is_some_and(|extension| among.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

fn is_batch(path: &Path) -> bool {
    has_extension(path, &["bat", "cmd"])
}

/// A command line's element, and how many arguments come before that CLI's own.
/// It reads both kinds of path everywhere, since logs travel between systems.
pub(crate) fn element_of(argv: &[impl AsRef<str>]) -> (String, usize) {
    let word = |at: usize| argv.get(at).map_or("", AsRef::as_ref);
    let stem = |command: &str| {
        let name = command.rsplit(['/', '\\']).next().unwrap_or_default();
        match name.rsplit_once('.') {
            Some((stem, extension)) if EXTENSIONS.contains(&extension.to_lowercase().as_str()) => stem.to_lowercase(),
            _ if cfg!(windows) => name.to_lowercase(),
            _ => name.to_owned(),
        }
    };
    let (mut name, mut skipped) = (stem(word(0)), 0);
    let mut switches = (1..argv.len().saturating_sub(1)).take_while(|&at| word(at).starts_with('/'));
    if let Some(at) = switches.find(|&at| name == "cmd" && word(at).trim_start_matches('/').eq_ignore_ascii_case("c")) {
        // The command may be a path with spaces, or a whole line in one argument.
        let whole = stem(word(at + 1));
        (name, skipped) = (stem(whole.split(' ').next().unwrap_or_default()), at + 1);
    }
    let name = Registry::element_of(&name).map_or(name, str::to_owned);
    (if name.is_empty() { "unknown".into() } else { name }, skipped)
}

#[cfg(all(test, windows))]
mod tests {
    use super::*;

    #[test]
    fn only_a_batch_file_is_refused_a_network_folder() {
        let refusal = |executable: &str, folder: &str| {
            let (name, found) = ("tool".into(), "tool.cmd".into());
            Program { name, found, executable: executable.into(), first_args: Vec::new() }
                .cannot_run_in(folder.as_ref())
        };
        assert!(refusal("tool.cmd", r"\\nas\home\proj").unwrap().contains("net use"));
        assert_eq!(refusal("tool.cmd", r"Z:\proj"), None);
        assert_eq!(refusal("node.exe", r"\\nas\home\proj"), None);
    }
}
