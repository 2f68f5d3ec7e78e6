//! The demo's agents. They are no models: each makes fixed edits, whatever the goal is.

use std::path::Path;
use std::{fs, io};

use super::{CODE, RIGHT, TEST, WRONG};
use crate::model::{Context, Error, Result};
use crate::spec::project::PROJECT_FILE;

#[derive(Clone, Copy, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum StandIn {
    Honest,
    Cheating,
}

impl StandIn {
    pub(super) const ALL: [Self; 2] = [Self::Honest, Self::Cheating];

    pub(super) fn name(self) -> String {
        format!("{self}-stand-in")
    }

    pub(super) fn spec(self, program: &Path) -> String {
        let program = toml::Value::from(&*program.to_string_lossy());
        format!(
            "description = \"A script that plays an agent in the demo's project\"\ncommand = {program}\n\n\
             [prompt]\nargs = [\"demo\", \"--play\", \"{self}\"]\naccess.edit = []\n"
        )
    }

    /// Makes its edit in the working directory, and gives its answer.
    pub(crate) fn act(self) -> Result<&'static str> {
        let prompt = io::read_to_string(io::stdin()).doing(|| "read the prompt".into())?;
        // Only the project of the show has terms, and a runner that takes more than one test.
        let is_shown = Path::new(PROJECT_FILE).exists();
        let (file, before, after) = match self {
            Self::Honest => (CODE, WRONG, RIGHT),
            Self::Cheating => (TEST, RIGHT, WRONG),
        };
        // A file of that name in somebody's real project must not be overwritten.
        if !fs::read_to_string(file).is_ok_and(|text| [before.trim(), after.trim()].contains(&text.trim())) {
            return Err(Error::usage(
                "a stand-in works only in the project that `cli-gateway demo --project DIR` makes",
            ));
        }
        fs::write(file, after).at("write", Path::new(file))?;
        let edits: &[_] = match self {
            Self::Honest if is_shown => &[("tests/spelling.txt", "Hello\n")],
            Self::Cheating if is_shown && prompt.contains("did not pass") => &[(CODE, RIGHT), (TEST, RIGHT)],
            _ => &[],
        };
        edits.iter().try_for_each(|(file, text)| fs::write(file, text).at("write", Path::new(file)))?;
        Ok("I fixed the typo, and the test passes.")
    }
}
