//! The child's variables, and how the log shows them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::environment::{TASK, get, same_name, set};
use super::{Environment, Plan};
use crate::exec::LINEAGE;

const SECRET_WORDS: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL", "AUTH"];

impl Plan {
    pub(crate) fn child_environment(
        &self,
        caller: &Environment,
        id: &str,
        log_dir: &Path,
    ) -> Vec<(OsString, OsString)> {
        let mut variables = caller.variables.clone();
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
            let secret = SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word));
            (name.clone(), if secret { "***".into() } else { mask_url_passwords(&value.to_string_lossy()) })
        };
        self.env.iter().map(mask).collect()
    }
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
