//! What the caller can write, and the gateway must therefore neither believe nor start.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Confined;
use super::fence::Fence;
use crate::base::text::{excerpt, printable};
use crate::gateway::Gateway;
use crate::model::{Context, Error, Result};
use crate::registry::MergedSpec;
use crate::spec::config;
use crate::workspace::GitSettings;

/// Refuses a folder from which the caller could forge a log, register a program or replace the recorder.
pub(crate) fn check_own_files(gateway: &Gateway, fence: &Fence) -> Result<()> {
    let check = |what: &str, path: &Path, cure: &str| match fence.exposes(path) {
        true => Err(Error::usage(printable(&format!(
            "cannot serve {}: an agent that may write there could change {what}, {}; \
             start in a project's own folder, or {cure}",
            fence.root().display(),
            path.display()
        )))),
        false => Ok(()),
    };
    check("the log folder", &gateway.log_folder()?, "keep the logs elsewhere")?;
    for folder in gateway.registry.folders().chain(config::folder().as_deref()) {
        // A single spec may be a link into the project.
        let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let specs = files.filter(|file| file.extension().is_some_and(|extension| extension == "toml"));
        for path in [folder.to_owned()].into_iter().chain(specs) {
            check("the gateway's specs", &path, "keep the specs elsewhere")?;
        }
    }
    gateway.recorder.iter().try_for_each(|program| check("this program", program, "install it elsewhere"))
}

/// The `PATH` without the folders in which the caller could put a program, such as that of a virtual environment.
pub(crate) fn search_path(gateway: &Gateway, fence: &Fence) -> Result<Option<OsString>> {
    let caller = gateway.environment();
    let Some(path) = caller.variable("PATH") else { return Ok(None) };
    let folders = env::split_paths(path).filter(|folder| folder.is_absolute() && !fence.exposes(folder));
    // An empty one would stand for the working directory.
    let path = env::join_paths(folders).ok().filter(|path| !path.is_empty());
    path.map(Some).ok_or_else(|| Error::usage("PATH names no folder outside the project, so no CLI could be found"))
}

impl Confined {
    /// The folder to run in. Agents start git too, so no call may follow a change to what git would start.
    pub(crate) fn folder_to_run_in(&self, path: Option<&str>) -> Result<PathBuf> {
        let folder = self.fence.folder(path)?;
        let now = GitSettings::read(&folder, &self.gateway.environment().variables);
        match now.at("read git's configuration in", &folder)?.changed_since(&self.git_settings) {
            Some(key) => Err(Error::usage(printable(&format!(
                "git's setting `{}` has changed since the server started, and such a setting can start any program; \
                 have the user look at it, and then restart the server",
                excerpt(&key, 100)
            )))),
            None => Ok(folder),
        }
    }

    /// Why this agent must not start in this folder.
    pub(crate) fn settings_fault(&self, agent: &MergedSpec, folder: &Path) -> Option<String> {
        let found = self.fence.find_upward(folder, &agent.spec.prompt.as_ref()?.untrusted.still_loads)?;
        Some(printable(&format!(
            "`{}` would load {}, which can start any program; ask another agent, \
             or have the user set `prompt.untrusted.still_loads = []` in its spec if all who write here are trusted",
            agent.name,
            found.display()
        )))
    }
}
