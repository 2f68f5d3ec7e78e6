//! What is known about test runners: the built-in files, and the user's.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use crate::base::files::config_home;
use crate::model::Result;
use crate::plan::Environment;
use crate::spec::runner::{Output, RunnerFile};
use crate::spec::source::Source;
use crate::workspace::copy::Move;
use crate::workspace::{Globs, TreePath, TreeState};

const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/runners.rs"));

pub(crate) struct Runners(Vec<RunnerFile>);

/// A test command that fits a project.
pub(crate) struct Found {
    pub(crate) check: String,
    pub(crate) setup: Option<String>,
}

fn bare_name(program: &str) -> String {
    let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    [".exe", ".cmd", ".bat"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(&name).into()
}

impl Runners {
    /// A user's file takes the place of the built-in one of its name.
    pub(crate) fn load() -> Result<Self> {
        let folder = config_home().and_then(|home| fs::read_dir(home.join("cli-gateway").join("runners")).ok());
        let mut own: Vec<_> = folder.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        own.retain(|path| path.extension().is_some_and(|end| end == "toml"));
        own.sort();
        let kept =
            BUILT_IN.iter().filter(|(name, _)| !own.iter().any(|it| it.file_stem().is_some_and(|it| it == *name)));
        let built_in = kept.map(|(name, text)| Ok(Source::new(format!("{name}.toml"), text)));
        let read = |source: Result<Source>| {
            let source = source?;
            let file: RunnerFile = source.parse()?;
            for (key, globs) in [("tests", &file.tests), ("settings", &file.settings), ("manifests", &file.manifests)] {
                Globs::new(globs).map_err(|error| source.blame(&format!("/{key}"), error))?;
            }
            Ok(file)
        };
        built_in.chain(own.iter().map(|path| Source::read(path, 1 << 20))).map(read).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn globs(&self, list: fn(&RunnerFile) -> &Vec<String>) -> Result<Globs> {
        Globs::new(&self.0.iter().flat_map(list).cloned().collect::<Vec<_>>())
    }

    pub(crate) fn keys_of(&self, file: &TreePath) -> Vec<&str> {
        let named = self.0.iter().flat_map(|it| &it.keys).filter(|(name, _)| name.as_bytes() == file.name());
        named.flat_map(|(_, keys)| keys).map(String::as_str).collect()
    }

    pub(crate) fn outputs(&self) -> impl Iterator<Item = &Output> {
        self.0.iter().flat_map(|runner| &runner.output)
    }

    pub(crate) fn says_it_cannot_run(&self, output: &str) -> bool {
        self.0.iter().flat_map(|runner| &runner.cannot_run).any(|pattern| pattern.0.is_match(output))
    }

    /// The words of a command that may name the files which it takes its steps from.
    pub(crate) fn scripts_of<'a>(&'a self, argv: &'a [String]) -> Vec<&'a String> {
        let mut scripts: Vec<&String> = argv.first().into_iter().collect();
        for (place, name) in argv.iter().map(|word| bare_name(word)).enumerate() {
            if self.0.iter().flat_map(|runner| &runner.interpreters).any(|pattern| pattern.0.is_match(&name)) {
                scripts.extend(argv[place + 1..].iter().find(|word| !word.starts_with('-')));
            }
            scripts.extend(self.0.iter().filter_map(|runner| runner.scripts.get(&name)).flatten());
        }
        scripts
    }

    /// The arguments with which a command runs every test and names each.
    pub(crate) fn arguments(&self, argv: &[String]) -> Vec<String> {
        let mut args = argv[1..].to_vec();
        let line = [&[bare_name(&argv[0])], &args[..]].concat().join(" ");
        for change in self
            .0
            .iter()
            .flat_map(|runner| &runner.arguments)
            .filter(|it| it.command.0.is_match(&line) && !it.unless.iter().any(|it| it.0.is_match(&line)))
        {
            args.retain(|word| !change.drop.contains(word) && !change.add.contains(word));
            let end = args.iter().position(|word| word == "--").unwrap_or(args.len());
            args.splice(end..end, change.add.iter().cloned());
        }
        args
    }

    /// Asks every runner for results in this folder.
    pub(crate) fn steer(&self, caller: &mut Environment, copy: &Path, results: &Path) -> Result<()> {
        // Node and pytest read a backslash as an escape.
        let text = |path: &Path| path.to_string_lossy().replace('\\', "/");
        let scripts = text(&Move::scripts()?);
        for (name, words) in self.0.iter().flat_map(|runner| &runner.env) {
            let mut value = caller.variable(name).cloned().unwrap_or_default();
            value.push(if value.is_empty() { "" } else { " " });
            value.push(words.replace("{results}", &text(results)).replace("{scripts}", &scripts));
            caller.set(name, value);
        }
        for (name, folder) in self.0.iter().flat_map(|runner| &runner.own_folders) {
            if copy.join(&folder.beside).exists() {
                caller.set(name, OsString::from(copy.join(&folder.name)));
            }
        }
        caller.variables.retain(|(name, _)| !self.0.iter().flat_map(|it| &it.unset).any(|known| name == &**known));
        caller.set("CLI_GATEWAY_RESULTS", results.into());
        Ok(())
    }

    /// The test commands of the project in `folder`, one for each language. `read` gives the text of a file of `tree`.
    pub(crate) fn find(
        &self,
        (root, folder): (&Path, &Path),
        tree: &TreeState,
        read: &dyn Fn(&TreePath) -> String,
        can_run: &dyn Fn(&str) -> bool,
    ) -> Vec<Found> {
        let place = TreePath::relative(root, folder).unwrap_or_default();
        let matching = |wanted: &String| -> Vec<TreePath> {
            let path = place.join(wanted.as_bytes());
            if tree.get(&path).is_some() || folder.join(wanted).is_file() {
                return vec![path];
            }
            let globs = wanted.contains('*').then(|| Globs::new(&[format!("/{path}")]).ok()).flatten();
            globs
                .map(|globs| tree.paths().filter(|it| globs.matches(it)).take(10).cloned().collect())
                .unwrap_or_default()
        };
        let fits = |find: &&crate::spec::runner::Find| {
            let holds = |file: &TreePath| find.contains.as_ref().is_none_or(|it| it.0.is_match(&read(file)));
            let has = |(at, wanted)| matching(wanted).iter().any(|file| at > 0 || holds(file));
            find.with.iter().enumerate().all(has) && can_run(&find.check)
        };
        let of_rank = |last_resort: bool| -> Vec<Found> {
            let first =
                self.0.iter().filter_map(|it| it.find.iter().filter(|it| it.last_resort == last_resort).find(fits));
            first.map(|find| Found { check: find.check.clone(), setup: find.setup.clone() }).collect()
        };
        Some(of_rank(false)).filter(|found| !found.is_empty()).unwrap_or_else(|| of_rank(true))
    }
}
