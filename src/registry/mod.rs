//! The whitelist: which CLIs there are, and what each layer of specs says about them.

mod builder;
mod merged;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub use builder::CliSpec;
pub(crate) use merged::{Layer, MergedSpec, parse_recipe};
use serde::{Deserialize, Serialize};

use crate::base::text::{printable, suggestion};
use crate::model::{Context, Error, Result};
use crate::spec::config;

const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/specs.rs"));

/// The CLIs that [`run_cli`](crate::run_cli), [`ask`](crate::ask) and chains may run.
///
/// Specs come in layers, later over earlier: the built-in ones, each folder, then those added in
/// code. A spec is read only when its CLI is called.
///
/// ```
/// use cli_gateway::{CliSpec, Registry};
///
/// let registry = Registry::built_in().spec(CliSpec::new("cargo").allow_subcommands(["test"]));
/// assert!(registry.names().contains(&"cargo".to_owned()));
/// ```
#[derive(Clone, Debug)]
pub struct Registry {
    dirs: Vec<Folder>,
    specs: Vec<CliSpec>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Folder {
    path: PathBuf,
    /// True of the user's default folders, which nobody has to create.
    may_be_absent: bool,
}

/// A registry on its way to another process.
#[derive(Serialize, Deserialize)]
pub(crate) struct PackedRegistry {
    dirs: Vec<Folder>,
    /// The name and the TOML of each spec that was made in code.
    specs: Vec<(String, String)>,
}

impl PackedRegistry {
    pub(crate) fn of(registry: &Registry) -> Self {
        let specs = registry.specs.iter().map(|spec| (spec.name.clone(), spec.layer().source.text)).collect();
        // The other process may work in another folder.
        let anchored =
            |dir: &Folder| Folder { path: std::path::absolute(&dir.path).unwrap_or_else(|_| dir.path.clone()), ..*dir };
        Self { dirs: registry.dirs.iter().map(anchored).collect(), specs }
    }

    pub(crate) fn unpack(self) -> Result<Registry> {
        let specs = self.specs.into_iter().map(|(name, text)| CliSpec::from_toml(name, &text));
        Ok(Registry { dirs: self.dirs, specs: specs.collect::<Result<_>>()? })
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

impl Registry {
    /// The built-in specs, and the user's from `~/.config/cli-gateway` and its `registry.d`.
    pub fn new() -> Self {
        let paths = config::folder().into_iter().flat_map(|folder| [folder.clone(), folder.join("registry.d")]);
        Self { dirs: paths.map(|path| Folder { path, may_be_absent: true }).collect(), specs: Vec::new() }
    }

    /// The built-in specs alone.
    pub fn built_in() -> Self {
        Self { dirs: Vec::new(), specs: Vec::new() }
    }

    /// Adds a folder of `NAME.toml` files. While it cannot be read, every CLI is refused with the reason, since the
    /// folder may hold a policy for any of them.
    #[must_use]
    pub fn dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dirs.push(Folder { path: dir.into(), may_be_absent: false });
        self
    }

    /// Adds a spec, over any of the same name.
    #[must_use]
    pub fn spec(mut self, spec: CliSpec) -> Self {
        self.specs.push(spec);
        self
    }

    /// Every registered name, sorted, whether or not its spec is valid and enabled.
    pub fn names(&self) -> Vec<String> {
        let files = self.dirs.iter().filter_map(|dir| fs::read_dir(&dir.path).ok()).flatten().flatten();
        let in_files = files.map(|entry| entry.path()).filter_map(|path| {
            let stem = path.file_stem()?.to_str()?;
            (path.extension()? == "toml" && can_be_name(stem)).then(|| stem.to_owned())
        });
        let built_in = BUILT_IN.iter().map(|(name, _)| (*name).to_owned());
        let in_code = self.specs.iter().map(|spec| spec.name.clone());
        built_in.chain(in_files).chain(in_code).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub(crate) fn folders(&self) -> impl Iterator<Item = &Path> {
        self.dirs.iter().map(|dir| dir.path.as_path())
    }

    /// The merged spec, or `None` if no layer has the name.
    pub(crate) fn find(&self, name: &str) -> Result<Option<MergedSpec>> {
        let layers = self.layers(name)?;
        if layers.is_empty() {
            return Ok(None);
        }
        self.merge(name, layers).map(Some)
    }

    /// Like [`Self::find`], with advice for a name that is not registered.
    pub(crate) fn get(&self, name: &str) -> Result<MergedSpec> {
        self.find(name)?.ok_or_else(|| {
            let names = self.names();
            let near = suggestion(name, names.iter().map(String::as_str));
            let stem = if can_be_name(name) { name } else { "NAME" };
            let folder = config::folder().unwrap_or_else(|| "~/.config/cli-gateway".into());
            Error::invalid(printable(&format!(
                "`{name}` is not a registered CLI{} To register it, create {} (an empty file will do)",
                if near.is_empty() { "." } else { &near },
                folder.join(format!("{stem}.toml")).display()
            )))
            .with_candidates(names)
        })
    }

    /// A spec file from anywhere, over the layers that are registered under its name.
    pub(crate) fn with_file(&self, path: &Path) -> Result<MergedSpec> {
        let name = path.file_stem().map(OsStr::to_string_lossy).unwrap_or_default();
        let mut layers: Vec<Layer> = built_in(&name).into_iter().collect();
        layers.push(Layer::read(path)?);
        self.merge(&name, layers)
    }

    /// A CLI's recipe as a file that stands alone, for [`parse_recipe`]. `None` if it has none.
    pub(crate) fn recipe_text(&self, name: &str) -> Result<Option<String>> {
        self.find(name)?.map_or(Ok(None), |found| found.recipe_text(|base| self.layers_to_extend(base)))
    }

    /// The built-in spec that runs a program of this name, if it goes by another.
    ///
    /// Users' specs do not count: one that wraps `sh` must not claim every call of `sh`.
    pub(crate) fn element_of(program: &str) -> Option<&'static str> {
        let quoted = format!("\"{program}\"");
        let runs_it = |line: &str| line.starts_with("command =") && line.contains(&quoted);
        let found =
            BUILT_IN.iter().find(|(_, text)| text.lines().take_while(|line| !line.starts_with('[')).any(runs_it));
        found.map(|(name, _)| *name)
    }

    fn layers(&self, name: &str) -> Result<Vec<Layer>> {
        for dir in self.dirs.iter().filter(|dir| !dir.may_be_absent) {
            fs::read_dir(&dir.path).at("read the registry folder", &dir.path)?;
        }
        let mut layers: Vec<Layer> = built_in(name).into_iter().collect();
        for dir in self.dirs.iter().filter(|_| can_be_name(name)) {
            let path = dir.path.join(format!("{name}.toml"));
            // Only a file that is surely absent is skipped: an unreadable one may hold a policy.
            let absent = path.symlink_metadata().is_err_and(|error| {
                matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename)
            });
            if !absent {
                // On a file system that ignores case, `GIT` would find the user's `git.toml`
                // and miss the built-in policy.
                if layers.is_empty() {
                    layers.extend(built_in(&name.to_lowercase()));
                }
                layers.push(Layer::read(&path)?);
            }
        }
        layers.extend(self.specs.iter().filter(|spec| spec.name == name).map(CliSpec::layer));
        Ok(layers)
    }

    fn merge(&self, name: &str, layers: Vec<Layer>) -> Result<MergedSpec> {
        MergedSpec::merge(name, layers, |base| self.layers_to_extend(base))
    }

    fn layers_to_extend(&self, base: &str) -> Result<Vec<Layer>> {
        // The built-in one alone, so that a mistake in the user's copy of one spec disables only that CLI.
        built_in(base).map_or_else(|| self.layers(base), |layer| Ok(vec![layer]))
    }
}

fn built_in(name: &str) -> Option<Layer> {
    let (_, text) = BUILT_IN.iter().find(|(known, _)| *known == name)?;
    Some(Layer::built_in(name, text))
}

/// A name is a file's stem, so it must not lead out of the folder.
fn can_be_name(name: &str) -> bool {
    !name.is_empty()
        && !name.eq_ignore_ascii_case("config")
        && !name.starts_with('.')
        && !name.contains(|c: char| c.is_control() || "/\\:".contains(c))
}
