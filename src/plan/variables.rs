//! The child's variables, and how the log shows them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::environment::{TASK, get, same_name, set};
use super::{Environment, Plan};
use crate::exec::LINEAGE;
use crate::workspace::worktree::move_into;

/// An override whose name holds one of these anywhere is kept out of the log, to be on the safe side.
const SECRET_HINTS: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL", "AUTH"];
/// A word of a secret's name ends in one of these, as in `PGPASSWORD`.
const SECRET_ENDINGS: [&str; 11] = [
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "APIKEY",
    "ACCESSKEY",
    "SECRETKEY",
    "CREDENTIAL",
    "CREDENTIALS",
    "SSHPASS",
];
/// Or it is one of these, which also end ordinary words.
const SECRET_WORDS: [&str; 11] =
    ["KEY", "KEYS", "PASS", "PWD", "PW", "PAT", "AUTH", "AUTHORIZATION", "COOKIE", "DSN", "CREDS"];
/// A name that ends in one of these tells of a secret, and holds none.
const DESCRIBING_WORDS: [&str; 14] =
    ["FILE", "PATH", "DIR", "SOCK", "URL", "HOST", "NAME", "USER", "TYPE", "MODE", "METHOD", "PROVIDER", "LIMIT", "MS"];
const SWITCHES: [&str; 6] = ["enabled", "disabled", "default", "required", "optional", "undefined"];
/// A shorter value would be found in ordinary text.
const SHORTEST_SECRET: usize = 6;

impl Plan {
    pub(crate) fn child_environment(
        &self,
        caller: &Environment,
        id: &str,
        log_dir: &Path,
    ) -> Vec<(OsString, OsString)> {
        let mut variables = caller.variables.clone();
        if let Some(moved) = self.cwd.as_deref().map(Path::new).or(caller.folder.as_deref()).and_then(move_into) {
            // If the script cannot be written, only an install from outside the project still leads back.
            let _ = moved.variables(&mut variables);
        }
        if get(&variables, "PYTHONUTF8").is_none() {
            // Python would otherwise print in the legacy code page on Windows.
            variables.push(("PYTHONUTF8".into(), "1".into()));
        }
        variables.retain(|(name, _)| !self.env_remove.iter().any(|removed| same_name(name, removed)));
        let ours = [
            ("PWD", self.cwd.as_deref()),
            ("CLI_GATEWAY_LOG_DIR", Some(log_dir.as_os_str())),
            (TASK, self.task.as_deref().filter(|task| !task.contains('\0')).map(OsStr::new)),
        ];
        let overrides = self.env.iter().map(|(name, value)| (name.as_str(), Some(value.as_os_str())));
        for (name, value) in ours.into_iter().chain(overrides) {
            value.into_iter().for_each(|value| set(&mut variables, name.into(), value));
        }
        let lineage =
            caller.variable(LINEAGE).map_or_else(|| id.to_owned(), |outer| format!("{} {id}", outer.display()));
        set(&mut variables, LINEAGE.into(), lineage);
        variables
    }

    /// The overrides as the log shows them.
    pub(crate) fn masked_environment(&self) -> BTreeMap<String, String> {
        let mask = |(name, value): &(String, OsString)| {
            let secret = is_secret_name(name) || SECRET_HINTS.iter().any(|word| name.to_uppercase().contains(word));
            (name.clone(), if secret { "***".into() } else { mask_url_passwords(&value.to_string_lossy()) })
        };
        self.env.iter().map(mask).collect()
    }

    /// The values to mask wherever they occur. One that the child does not get may still be in its arguments.
    pub(crate) fn secret_values(&self, inherited: impl Iterator<Item = (OsString, OsString)>) -> Vec<String> {
        let overrides = self.env.iter().map(|(name, value)| (name.into(), value.clone()));
        secret_values(inherited.chain(overrides))
    }
}

/// The values of those variables that seem to hold a secret.
pub(crate) fn secret_values(variables: impl Iterator<Item = (OsString, OsString)>) -> Vec<String> {
    let mut values = Vec::new();
    for (name, value) in variables {
        let value = value.to_str().unwrap_or_default().trim();
        if is_secret_name(&name.to_string_lossy()) && could_be_secret(value) {
            values.push(value.to_owned());
        }
    }
    values.sort();
    values.dedup();
    values
}

pub(crate) fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words = name.split(['_', '-', '.']);
    let is_secret = |word: &str| SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end));
    let describes = words.clone().next_back().is_some_and(|last| DESCRIBING_WORDS.contains(&last));
    name != "PWD" && !name.starts_with("GIT_CONFIG_KEY_") && !describes && words.clone().any(is_secret)
}

fn could_be_secret(value: &str) -> bool {
    // A key in base64 may start with a slash too, but names no file.
    let is_path = || Path::new(value).has_root() && Path::new(value).exists();
    value.len() >= SHORTEST_SECRET && !SWITCHES.iter().any(|word| value.eq_ignore_ascii_case(word)) && !is_path()
}

fn mask_url_passwords(value: &str) -> String {
    let mask = |(index, after_scheme): (usize, &str)| {
        // Up to the last `@` of the word, since passwords are often not escaped.
        let word = after_scheme.split(char::is_whitespace).next().unwrap_or_default();
        match (word.find(':'), word.rfind('@')) {
            (Some(colon), Some(at)) if index > 0 && colon < at && !word[..colon].contains('/') => {
                format!("{}***{}", &after_scheme[..=colon], &after_scheme[at..])
            }
            _ => after_scheme.to_owned(),
        }
    };
    value.split("://").enumerate().map(mask).collect::<Vec<_>>().join("://")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_password_of_a_url_is_masked() {
        for (value, masked) in [
            ("postgres://app:p@ss/w@db:5432/x", "postgres://app:***@db:5432/x"),
            ("redis://:pw@a http://u:v@b", "redis://:***@a http://u:***@b"),
            ("http://host:80/path", "http://host:80/path"),
            ("user:name@host", "user:name@host"),
        ] {
            assert_eq!(super::mask_url_passwords(value), masked);
        }
    }
}
