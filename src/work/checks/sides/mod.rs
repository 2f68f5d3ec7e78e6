//! Telling a change's tests from its code, and making the trees that have one side's code and the other's tests.

mod inline;
mod keys;

use std::collections::HashMap;
use std::path::Path;

use super::runners::Runners;
use crate::model::Result;
use crate::work::judge::TestId;
use crate::work::terms::SealedTerms;
use crate::workspace::trees::{Tree, Trees, Work};
use crate::workspace::{Content, Globs, TreePath};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Code,
    Test,
    /// It only steers tests.
    Setting,
    /// It is code, with tests or their settings inside.
    Both,
}

pub(super) struct Sorter<'a> {
    runners: &'a Runners,
    trees: &'a Trees,
    /// What the user said, which goes before all else.
    own: Globs,
    tests: Globs,
    settings: Globs,
    inline: Globs,
    scripts: Vec<TreePath>,
}

pub(super) struct Sides {
    /// The new code with the old tests.
    pub(super) old_tests: Tree,
    /// The old code with the new tests.
    pub(super) new_tests: Tree,
    /// The files in which tests or their settings changed.
    pub(super) test_files: Vec<TreePath>,
    pub(super) has_tests_in_new_code: bool,
}

impl<'a> Sorter<'a> {
    /// `folder` is where the checks run, from the root.
    pub(super) fn new(
        runners: &'a Runners,
        trees: &'a Trees,
        terms: &SealedTerms,
        root: &Path,
        folder: &Path,
    ) -> Result<Self> {
        let mut scripts = Vec::new();
        for check in &terms.checks {
            let place = |word: &String| crate::base::files::tidy(&if check.in_root { root } else { folder }.join(word));
            scripts.extend(
                runners.scripts_of(&check.argv).into_iter().filter_map(|it| TreePath::relative(root, &place(it))),
            );
        }
        // The goal may be to mend the script.
        scripts.retain(|script| !terms.scope.iter().any(|glob| glob.trim_start_matches("./") == script.to_string()));
        Ok(Self {
            runners,
            trees,
            own: Globs::new(&terms.tests)?,
            tests: runners.globs(|it| &it.tests)?,
            settings: runners.globs(|it| &it.settings)?,
            inline: runners.globs(|it| &it.inline_tests)?,
            scripts,
        })
    }

    fn role_of(&self, path: &TreePath) -> Role {
        match self.own.verdict(path) {
            Some(false) => Role::Code,
            _ if self.settings.matches(path) || self.scripts.contains(path) => Role::Setting,
            Some(true) => Role::Test,
            None if self.tests.matches(path) => Role::Test,
            None if self.inline.matches(path) || !self.runners.keys_of(path).is_empty() => Role::Both,
            None => Role::Code,
        }
    }

    pub(super) fn is_for_tests(&self, path: &TreePath) -> bool {
        matches!(self.role_of(path), Role::Test | Role::Setting)
    }

    pub(super) fn sides(&self, work: &Work, allow: &Globs) -> Result<Sides> {
        let Work { start, end } = work;
        let (old_tests, new_tests) = (end.clone(), start.clone());
        let mut sides = Sides { old_tests, new_tests, test_files: Vec::new(), has_tests_in_new_code: false };
        let changed: Vec<(TreePath, Role)> =
            work.paths().into_iter().map(|it| (it.clone(), self.role_of(&it))).collect();
        // An old test that may change may come to need a new helper.
        let keeps_new =
            changed.iter().any(|(it, role)| *role != Role::Code && allow.matches(it) && start.files.get(it).is_some());
        for (path, role) in changed {
            let (old, new) = (start.files.get(&path), end.files.get(&path));
            let (with_old_tests, with_new_tests) = match role {
                Role::Code => continue,
                Role::Test if old.is_none() && keeps_new => (new.cloned(), new.cloned()),
                Role::Test | Role::Setting => (old.cloned(), new.cloned()),
                Role::Both => {
                    let text = |content: Option<&Content>| -> Result<Option<String>> {
                        Ok(String::from_utf8(
                            content.map(|it| self.trees.bytes_of(it)).transpose()?.unwrap_or_default(),
                        )
                        .ok())
                    };
                    let (Some(old_text), Some(new_text)) = (text(old)?, text(new)?) else { continue };
                    let is_inline = self.inline.matches(&path);
                    let has_tests = |text: &str| is_inline && inline::has_tests(text);
                    sides.has_tests_in_new_code |= old.is_none() && has_tests(&new_text);
                    sides.test_files.extend((new.is_none() && has_tests(&old_text)).then(|| path.clone()));
                    // A new package of a workspace has no old settings to go back to.
                    if old.is_none() && !is_inline && path.folders().any(|it| !start.files.has_folder(&it)) {
                        continue;
                    }
                    (self.mix(&path, new, &new_text, &old_text)?, self.mix(&path, old, &old_text, &new_text)?)
                }
            };
            if !allow.matches(&path) {
                sides.old_tests.files.set(&path, with_old_tests.as_ref());
            }
            sides.new_tests.files.set(&path, with_new_tests.as_ref());
            sides.test_files.extend((with_old_tests.as_ref() != new).then_some(path));
        }
        Ok(sides)
    }

    fn mix(&self, path: &TreePath, file: Option<&Content>, code: &str, tests: &str) -> Result<Option<Content>> {
        let mixed = match self.inline.matches(path) {
            true => inline::mix(code, tests),
            false => keys::mix(path.name().ends_with(b".toml"), &self.runners.keys_of(path), code, tests),
        };
        match (file, mixed.filter(|mixed| mixed != code)) {
            (Some(file), Some(mixed)) => self.trees.file_with(mixed.into(), file).map(Some),
            (file, _) => Ok(file.cloned()),
        }
    }

    /// The files of `start` that these tests are written in: the one that an id names, or else those that hold the
    /// test's name. Of several, the changed ones count.
    pub(super) fn homes(
        &self,
        ids: &[&TestId],
        start: &Tree,
        folder: &TreePath,
        changed: &[TreePath],
    ) -> Result<HashMap<TestId, Vec<TreePath>>> {
        let (mut homes, mut unknown) = (HashMap::new(), Vec::new());
        for &id in ids {
            let file = id.split("::").next().and_then(|it| it.split(" - ").next()).unwrap_or_default();
            match [folder.join(file.as_bytes()), file.into()].into_iter().find(|it| start.files.get(it).is_some()) {
                Some(file) => drop(homes.insert(id.clone(), vec![file])),
                None => unknown.push((id, names_in(id))),
            }
        }
        let names: Vec<&str> =
            unknown.iter().flat_map(|(_, names)| *names).filter(|it| !it.trim().is_empty()).collect();
        if names.is_empty() {
            return Ok(homes);
        }
        let mut files: HashMap<String, Vec<TreePath>> = HashMap::new();
        for (name, path) in self.trees.search(&start.only(|path| self.role_of(path) != Role::Code), &names)? {
            files.entry(name).or_default().push(path);
        }
        for (id, names) in unknown {
            let Some(mut found) = names.iter().find_map(|name| files.get(*name)).cloned() else { continue };
            if found.iter().any(|path| changed.contains(path)) {
                found.retain(|path| changed.contains(path));
            }
            homes.insert(id.clone(), found);
        }
        Ok(homes)
    }
}

/// What a test's source may call it: its whole id, the last part of a path, or a Go test without its subtest.
fn names_in(id: &str) -> [&str; 3] {
    let last = id.rsplit("::").next().unwrap_or(id);
    [id, last.split('[').next().unwrap_or(last), id.split('/').next().unwrap_or(id)]
}
