//! Putting the hooks that judge a conversation into the user's own settings of a host, and taking them out.

use std::path::{Path, PathBuf};

use super::settings::{Hook, Settings};
use crate::gateway::Gateway;
use crate::hosts::hooks::consent;
use crate::hosts::hooks::host::HookHost;
use crate::model::Result;
use crate::spec::source::read_file;

/// How a host's hooks stand.
pub(crate) struct HookStatus {
    pub(crate) host: &'static str,
    pub(crate) file: PathBuf,
    pub(crate) is_installed: bool,
    /// Whether they act in the project that the caller is in.
    pub(crate) is_asked_for: bool,
    /// Why the host will not run them.
    pub(crate) fault: Option<String>,
}

fn each_hook<T>(host: &HookHost, program: &str, mut visit: impl FnMut(&Hook<'_>) -> T) -> [T; 2] {
    [(&host.prompt_event, "prompt"), (&host.stop_event, "stop")].map(|(event, word)| {
        let timeout = Some((host.timeout.key.as_str(), host.timeout.value));
        visit(&Hook {
            event,
            matcher: None,
            program,
            words: &["hook", word, host.name],
            timeout,
            has_groups: host.has_groups,
        })
    })
}

/// The limit of the stop hook, as the settings have it now.
pub(crate) fn timeout_of(host: &HookHost) -> Option<u64> {
    let settings = Settings::read(host.file().ok()?).ok()?;
    let [_, stop] = each_hook(host, "", |hook| settings.find(hook));
    stop?.2[&host.timeout.key].as_u64()
}

fn is_trusted(host: &HookHost, file: &Path, places: &[(usize, usize)]) -> Option<bool> {
    let trust = host.trust.as_ref()?;
    let config: toml::Table =
        read_file(&host.folder().ok()?.join(&trust.file), 16 << 20).unwrap_or_default().parse().unwrap_or_default();
    let table = trust.table.split('.').try_fold(&config, |table, key| table.get(key)?.as_table());
    let is_on = |(event, (group, hook)): (&String, &(usize, usize))| {
        let entry = table.and_then(|table| table.get(&format!("{}:{event}:{group}:{hook}", file.display())));
        entry.is_some_and(|it| {
            it.get("trusted_hash").is_some() && it.get("enabled").and_then(toml::Value::as_bool) != Some(false)
        })
    };
    Some(trust.events.iter().zip(places).all(is_on))
}

impl Gateway {
    fn project_root(&self) -> Result<PathBuf> {
        Ok(self.desk()?.tree_around(None)?.0)
    }

    /// `program` is this command.
    pub(crate) fn add_hooks(&self, name: &str, program: &Path) -> Result<HookStatus> {
        let (host, root, program) = (HookHost::named(name)?, self.project_root()?, self.hook_program(program)?);
        let empty = host.version.map(|version| format!("{{\n  \"version\": {version}\n}}\n")).unwrap_or_default();
        let mut settings = Settings::read(host.file()?)?.or_else(empty);
        each_hook(&host, &program, |hook| settings.set(hook, true)).into_iter().collect::<Result<()>>()?;
        settings.save().and_then(|_| consent::give(&root, name))?;
        self.hook_status(name)
    }

    /// They stay in the settings for as long as other projects, which this gives, have asked for them.
    pub(crate) fn remove_hooks(&self, name: &str) -> Result<Vec<PathBuf>> {
        let host = HookHost::named(name)?;
        let others = consent::withdraw(self.project_root().ok().as_deref(), name)?;
        if others.is_empty() {
            let mut settings = Settings::read(host.file()?)?;
            each_hook(&host, "", |hook| settings.set(hook, false)).into_iter().collect::<Result<()>>()?;
            settings.save()?;
        }
        Ok(others)
    }

    pub(crate) fn hook_status(&self, name: &str) -> Result<HookStatus> {
        let host = HookHost::named(name)?;
        let settings = Settings::read(host.file()?)?;
        let found: Vec<_> = each_hook(&host, "", |hook| settings.find(hook)).into_iter().flatten().collect();
        let places: Vec<_> = found.iter().map(|(group, hook, _)| (*group, *hook)).collect();
        let programs =
            found.iter().filter_map(|(.., hook)| shlex::split(hook["command"].as_str()?)?.into_iter().next());
        let gone = programs.into_iter().find(|program| which::which(program).is_err());
        let gone =
            gone.map(|program| format!("its program {program} is gone; run `cli-gateway init --hook {name}` again"));
        let untrusted = host.trust.as_ref().filter(|_| is_trusted(&host, &settings.path, &places) == Some(false));
        Ok(HookStatus {
            host: host.name,
            is_installed: found.len() == 2,
            is_asked_for: self.project_root().is_ok_and(|root| consent::is_given(&root, name)),
            fault: gone.or(untrusted.map(|trust| trust.advice.clone())),
            file: settings.path,
        })
    }
}

impl HookStatus {
    pub(crate) fn in_words(&self) -> String {
        let (host, file) = (self.host, self.file.display());
        match (&self.fault, self.is_asked_for) {
            _ if !self.is_installed => format!("{host}'s hook is not installed"),
            (Some(fault), _) => format!("{host}'s hook is in {file}, but {fault}"),
            (None, true) => format!("{host}'s hook is in {file}, and judges its turns in this project"),
            (None, false) => format!("{host}'s hook is in {file}, but this project has not asked for it"),
        }
    }
}
