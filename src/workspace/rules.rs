//! What a repository says, outside its files, about which files count and how they are read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::TreePath;
use super::git::{self, Git};
use super::repository::Repository;
use crate::base::files::real_path;

/// The settings that are carried over. None of them can name a program.
const SETTINGS: [&str; 6] =
    ["core.autocrlf", "core.eol", "core.filemode", "core.symlinks", "core.ignorecase", "core.precomposeunicode"];

/// They are read once, so that nothing which a call writes into `.git` can hide a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Rules {
    settings: BTreeMap<String, String>,
    pub(super) uses_sha256: bool,
    /// The text of the user's ignore file, and of the repository's `info/exclude`.
    pub(super) user_ignores: String,
    pub(super) own_ignores: String,
    /// The text of each submodule's `info/exclude` that has a rule, by the submodule's path.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    submodule_ignores: BTreeMap<String, String>,
    /// The text of the user's attributes file, and of the repository's `info/attributes`.
    pub(super) user_attributes: String,
    pub(super) own_attributes: String,
    /// The settings of filters such as Git LFS. They run only when a commit is made. Older records have none.
    pub(super) filters: Option<BTreeMap<String, String>>,
}

impl Rules {
    pub(super) fn read(git: &Git, root: &Path) -> io::Result<Self> {
        let repository = Repository::at(root).ok_or_else(|| io::Error::other("it is no longer a git work tree"))?;
        // Left to find a repository that has another owner, git would pass over its configuration without a word.
        let listed = git.command(root).env("GIT_DIR", &repository.own).args(["config", "--list", "-z"]).output()?;
        let listed = String::from_utf8_lossy(&listed);
        // A later value wins, and a key with no value means `true`.
        let config: BTreeMap<&str, &str> =
            listed.split('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "true"))).collect();

        let folder = |name| git::variable(&git.variables, name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let home = folder("HOME").or_else(|| folder("USERPROFILE")).unwrap_or_default();
        let defaults = folder("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("git");
        let users_file = |key: &str, default: &str| match config.get(key) {
            Some(path) => path.strip_prefix("~/").map_or_else(|| root.join(path), |rest| home.join(rest)),
            None => defaults.join(default),
        };
        let filters = config.iter().filter(|(key, _)| key.starts_with("filter."));
        Ok(Self {
            settings: SETTINGS.iter().filter_map(|key| Some((key.to_string(), config.get(key)?.to_string()))).collect(),
            uses_sha256: config.get("extensions.objectformat") == Some(&"sha256"),
            user_ignores: text_of(&users_file("core.excludesfile", "ignore")),
            own_ignores: text_of(&repository.shared.join("info/exclude")),
            submodule_ignores: submodule_ignores(git, root),
            user_attributes: text_of(&users_file("core.attributesfile", "attributes")),
            own_attributes: text_of(&repository.shared.join("info/attributes")),
            filters: Some(filters.map(|(key, value)| (key.to_string(), value.to_string())).collect()),
        })
    }

    /// The rules by which git takes and gives the bytes of a file as they are, whatever the tree's attributes say.
    pub(super) fn raw(uses_sha256: bool) -> Self {
        let own_attributes = "* -text -filter -ident !working-tree-encoding\n".into();
        Self { uses_sha256, own_attributes, ..Self::default() }
    }

    /// `KEY=VALUE` for each setting. Rules may come from a record, so other keys are dropped here too.
    pub(super) fn settings(&self) -> impl Iterator<Item = String> {
        SETTINGS.iter().filter_map(|key| Some(format!("{key}={}", self.settings.get(*key)?)))
    }

    /// The text of `info/exclude` of the repository at this place in the tree.
    pub(super) fn ignores_at(&self, place: &TreePath) -> &str {
        match String::from_utf8_lossy(place.as_bytes()).as_ref() {
            "" => &self.own_ignores,
            place => self.submodule_ignores.get(place).map_or("", String::as_str),
        }
    }

    pub(super) fn trusts_modes(&self) -> bool {
        cfg!(unix) && self.settings.get("core.filemode").is_none_or(|value| value != "false")
    }
}

fn submodule_ignores(git: &Git, root: &Path) -> BTreeMap<String, String> {
    let texts = submodules(git, root).into_iter().map(|(place, it)| (place, text_of(&it.shared.join("info/exclude"))));
    texts.filter(|(_, text)| text.lines().any(|line| !line.is_empty() && !line.starts_with('#'))).collect()
}

/// The submodules that are checked out, by their paths, with those inside them. An outer one comes first.
pub(super) fn submodules(git: &Git, root: &Path) -> Vec<(String, Repository)> {
    let mut found = Vec::new();
    if !root.join(".gitmodules").is_file() {
        return found;
    }
    // Where git cannot read the list, there is none.
    let list = git.command(root).args(["config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$"]).output();
    for entry in String::from_utf8_lossy(&list.unwrap_or_default()).split('\0') {
        let Some((_, place)) = entry.split_once('\n').filter(|(_, it)| TreePath::from(*it).stays_inside()) else {
            continue;
        };
        let folder = root.join(place);
        // A link that leads back to this folder would be followed for ever.
        let is_inside = real_path(&folder).is_ok_and(|real| real.parent().is_some_and(|it| it.starts_with(root)));
        let Some(repository) = Repository::at(&folder).filter(|_| is_inside) else { continue };
        found.push((place.to_owned(), repository));
        found.extend(submodules(git, &folder).into_iter().map(|(inner, it)| (format!("{place}/{inner}"), it)));
    }
    found
}

/// Empty unless it is a regular file.
pub(super) fn text_of(path: &Path) -> String {
    let bytes = if path.is_file() { fs::read(path).unwrap_or_default() } else { Vec::new() };
    String::from_utf8_lossy(&bytes).into_owned()
}
