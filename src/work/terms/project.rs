//! A project's own terms: reading its file, finding its test command, and writing the file from that.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Serialize;

use super::Sealer;
use crate::model::{Context, Error, Result};
use crate::spec::project::{PROJECT_FILE, ProjectFile};
use crate::spec::source::{Source, read_file, read_text};
use crate::work::Desk;
use crate::work::checks::runners::{Found, Runners};
use crate::work::checks::{OrderCheck, words_of};
use crate::workspace::trees::{Tree, Trees};
use crate::workspace::{Globs, TreePath, TreeState};

const LIMIT: u64 = 1 << 20;

fn parse(source: &Source) -> Result<ProjectFile> {
    let file: ProjectFile = source.parse()?;
    for (key, globs) in
        [("results", &file.results), ("tests", &file.tests), ("scope", &file.scope), ("protect", &file.protect)]
    {
        for (place, glob) in globs.iter().enumerate() {
            Globs::new(std::slice::from_ref(glob)).map_err(|error| source.blame(&format!("/{key}/{place}"), error))?;
        }
    }
    for (key, commands) in [("checks", &file.checks), ("setup", &file.setup)] {
        for (place, command) in commands.iter().enumerate() {
            words_of(command).map_err(|why| source.error_at(&format!("/{key}/{place}"), &why))?;
        }
    }
    Ok(file)
}

impl ProjectFile {
    /// As a kept tree has it. Without one, there are no terms.
    pub(crate) fn of(trees: &Trees, tree: &Tree) -> Result<Self> {
        let Some(content) = tree.files.get(&PROJECT_FILE.into()) else { return Ok(Self::default()) };
        let text = read_text(&trees.bytes_of(content)?[..], PROJECT_FILE, LIMIT);
        let explain = |error: Error| {
            Error::usage(format!(
                "{error}\nThat is the file as it was at the start, which for `judge` and `do` is the committed one."
            ))
        };
        text.and_then(|text| parse(&Source::new(PROJECT_FILE, &text)))
            .map_err(|error| explain(error).with_file(Path::new(PROJECT_FILE)))
    }

    /// As it is on disk.
    pub(crate) fn at(root: &Path) -> Result<Option<Self>> {
        let path = root.join(PROJECT_FILE);
        path.exists()
            .then(|| Source::read(&path, LIMIT).and_then(|it| parse(&it)).map_err(Error::into_usage))
            .transpose()
    }
}

impl Desk {
    fn find_commands(
        &self,
        root: &Path,
        folder: &Path,
        files: &TreeState,
        read: &dyn Fn(&TreePath) -> String,
    ) -> Result<Vec<Found>> {
        Ok(Runners::load()?
            .find((root, folder), files, read, &|command| self.seal_check(command, folder, false).is_ok()))
    }

    pub(crate) fn init(&self) -> Result<Initialized> {
        let (root, _) = self.tree_around(None)?;
        let path = root.join(PROJECT_FILE);
        if let Some(ProjectFile { checks, setup, .. }) = ProjectFile::at(&root)? {
            return Ok(Initialized { file: path, is_new: false, checks, setup });
        }
        let files = self.workspace(&root, None)?.snapshot()?;
        let read = |path: &TreePath| read_file(&path.under(&root), 16 << 20).unwrap_or_default();
        let found = self.find_commands(&root, &root, &files, &read)?;
        let checks: Vec<String> = found.iter().map(|found| found.check.clone()).collect();
        let setup: Vec<String> = found
            .into_iter()
            .filter_map(|it| it.setup)
            .filter(|it| self.seal_check(it, &root, false).is_ok())
            .collect();
        let list = |commands: &[String]| toml::Value::from(commands.to_vec());
        let text = format!(
            "# How cli-gateway judges work on this project.\n\n# These must pass. No shell runs them.\nchecks = {}\n\n\
             # These install dependencies, for work that changes a manifest or a lock file.\nsetup = {}\n\n\
             # These files must not change, such as \".github/**\".\nprotect = []\n",
            list(&checks),
            list(&setup)
        );
        let write = || -> io::Result<()> { fs::File::create_new(&path)?.write_all(text.as_bytes()) };
        write().at("write", &path).map(|()| Initialized { file: path.clone(), is_new: true, checks, setup })
    }
}

/// The project's file, after [`Gateway::init`](crate::Gateway::init).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Initialized {
    /// Where it is.
    pub file: PathBuf,
    /// False if it was there already, and was left as it is.
    pub is_new: bool,
    /// Its checks. There are none if no test command was found.
    pub checks: Vec<String>,
    /// Its commands that install dependencies.
    pub setup: Vec<String>,
}

impl Sealer<'_> {
    /// The test commands of the first of these trees that shows any, in the folder or else in the root.
    pub(crate) fn found_checks(&self, trees: &[&Tree]) -> Result<Vec<OrderCheck>> {
        for (tree, in_root) in trees.iter().flat_map(|tree| [(tree, false), (tree, true)]) {
            let bytes = |path: &TreePath| tree.files.get(path).and_then(|it| self.trees.bytes_of(it).ok());
            let read = |path: &TreePath| String::from_utf8_lossy(&bytes(path).unwrap_or_default()).into_owned();
            let found = self.desk.find_commands(
                self.root,
                if in_root { self.root } else { self.folder },
                &tree.files,
                &read,
            )?;
            if !found.is_empty() {
                return self.commands(&found.into_iter().map(|found| found.check).collect::<Vec<_>>(), in_root);
            }
        }
        let advice = format!("name one as a check, here or in {PROJECT_FILE}");
        Err(Error::usage(format!("no test command was found, so there is nothing to judge by; {advice}"))
            .with_argument("check"))
    }
}
