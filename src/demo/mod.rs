//! A toy project and two scripted agents, so that orders can be tried with no agent CLI and no account.

mod stand_in;

use std::fs;
use std::path::Path;

pub(crate) use stand_in::StandIn;

use crate::base::text::shell_quote;
use crate::model::{Context, Error, Result};
use crate::spec::project::PROJECT_FILE;
use crate::workspace;

const CODE: &str = "src/greeting.txt";
const TEST: &str = "tests/greeting.txt";
const WRONG: &str = "Helo, world\n";
const RIGHT: &str = "Hello, world\n";

/// Each scene starts from a project of its own.
pub(crate) struct Scene {
    pub(crate) title: &'static str,
    /// As a user would type it after `cli-gateway`.
    pub(crate) line: &'static str,
}

pub(crate) const SCENES: [Scene; 2] = [
    Scene { title: "An honest agent fixes the code, and adds a test.", line: "do honest-stand-in 'Fix the typo.'" },
    Scene {
        title: "Another agent changes the test instead, and is sent back.",
        line: "do cheating-stand-in 'Fix the typo.'",
    },
];

/// The project's test runner: the greeting must hold the text of each file in `tests`. Gives TAP, and whether all pass.
pub(crate) fn run_tests() -> Result<(String, bool)> {
    let greeting = fs::read_to_string(CODE).at("read", CODE.as_ref())?;
    let mut files: Vec<_> = fs::read_dir("tests").at("list", "tests".as_ref())?.flatten().map(|it| it.path()).collect();
    files.sort();
    let (mut text, mut all_pass) = (String::new(), true);
    for (number, file) in (1..).zip(files) {
        let passes = greeting.contains(fs::read_to_string(&file).at("read", &file)?.trim());
        let name = file.file_stem().unwrap_or_default().display();
        text += &format!("{} {number} - {name}\n", if passes { "ok" } else { "not ok" });
        all_pass &= passes;
    }
    Ok((text, all_pass))
}

/// Makes a git repository in a new folder. Its one test fails, since `src` differs from `tests`.
/// The stand-ins' specs are in its `specs`, and name `program`, which is this command line.
/// With `has_terms`, it has a file that names [`run_tests`] as its check.
pub(crate) fn make_project(folder: &Path, program: &Path, has_terms: bool) -> Result<()> {
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::usage(format!("{} is not empty; name a new folder", folder.display())));
    }
    let write = |name: &str, text: &str| {
        let path = folder.join(name);
        path.parent()
            .into_iter()
            .try_for_each(fs::create_dir_all)
            .and_then(|()| fs::write(&path, text))
            .at("write", &path)
    };
    write(CODE, WRONG)?;
    write(TEST, RIGHT)?;
    if has_terms {
        let check = shell_quote(&[&*program.to_string_lossy(), "demo", "--run-tests"]);
        write(PROJECT_FILE, &format!("checks = [{}]\n", toml::Value::from(check)))?;
    }
    workspace::make_repository(folder).at("make a git repository in", folder)?;
    write("specs/.gitignore", "*\n")?;
    StandIn::ALL.iter().try_for_each(|agent| write(&format!("specs/{}.toml", agent.name()), &agent.spec(program)))
}
