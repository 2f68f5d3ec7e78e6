//! What is known about a test runner.

use std::collections::BTreeMap;

use serde::Deserialize;

/// A regular expression.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub(crate) struct Pattern(#[cfg_attr(test, schemars(with = "String"))] pub(crate) regex::Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        regex::Regex::new(&text).map(Self)
    }
}

/// The test runners of one language. Every file applies to every check, since a runner may be behind any command.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(test, schemars(title = "cli-gateway runner"))]
pub(crate) struct RunnerFile {
    /// Globs of test files and their data.
    pub(crate) tests: Vec<String>,
    /// Globs of the files that only steer tests or linters.
    pub(crate) settings: Vec<String>,
    /// Globs of manifests and lock files. If work changes one, `setup` runs.
    pub(crate) manifests: Vec<String>,
    /// For a JSON or TOML file of this name, the dotted keys that only steer tests or linters.
    pub(crate) keys: BTreeMap<String, Vec<String>>,
    /// Globs of Rust files, whose `#[test]` and `#[cfg(test)]` items are tests.
    pub(crate) inline_tests: Vec<String>,
    /// The programs whose first argument that is no option is a script.
    pub(crate) interpreters: Option<Pattern>,
    /// For a program of this name, the files that it takes its commands from.
    pub(crate) scripts: BTreeMap<String, Vec<String>>,
    /// What a check prints when it cannot run at all.
    pub(crate) cannot_run: Option<Pattern>,
    /// Words to add to variables. Each JUnit file in the folder `{results}` is read.
    pub(crate) env: BTreeMap<String, String>,
    /// Variables that tell a runner that it is inside another.
    pub(crate) unset: Vec<String>,
    /// Variables that must name a folder in the copy.
    pub(crate) own_folders: BTreeMap<String, OwnFolder>,
    /// Changes to a check's own words.
    pub(crate) arguments: Vec<Arguments>,
    /// How to read each test's result from what a check prints.
    pub(crate) output: Vec<Output>,
    /// How to find a project's test command. The first that fits is taken.
    pub(crate) find: Vec<Find>,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct OwnFolder {
    /// The variable is set if the tree's root has this file.
    pub(crate) beside: String,
    /// The folder's name.
    pub(crate) name: String,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Arguments {
    /// It is held against the check's words, with the program by its bare name.
    pub(crate) command: Pattern,
    /// Nothing is changed if this matches too.
    pub(crate) unless: Option<Pattern>,
    /// Options to add, before any `--`.
    #[serde(default)]
    pub(crate) add: Vec<String>,
    /// Options that would hide results.
    #[serde(default)]
    pub(crate) drop: Vec<String>,
}

/// Each pattern is held against one line, without its colours.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Output {
    /// The others count from the first line that matches this.
    pub(crate) begins: Pattern,
    /// Nothing counts unless some line matches this.
    pub(crate) confirmed_by: Option<Pattern>,
    /// The first that matches a line says how a test went.
    pub(crate) cases: Vec<Case>,
    /// The case before this line was a group of tests.
    pub(crate) no_test: Option<Pattern>,
    /// Its group is a number of tests that must follow.
    pub(crate) planned: Option<Pattern>,
    /// Its groups `passed`, `failed` and `skipped` count tests, which need not have been named.
    pub(crate) totals: Option<Pattern>,
    /// No case is read from this line on.
    pub(crate) pause: Option<Pattern>,
    /// Cases are read again.
    pub(crate) resume: Option<Pattern>,
    /// A line that does not help to understand a failure.
    pub(crate) noise: Option<Pattern>,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Case {
    /// How the test went.
    pub(crate) is: CaseEnding,
    /// Its group `id` names the test.
    pub(crate) line: Pattern,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum CaseEnding {
    Passed,
    Failed,
    Skipped,
    /// It is a file or a package, whose tests could not be loaded.
    NotLoaded,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Find {
    /// Each is a file on disk, or a glob that matches one of the tree's.
    pub(crate) with: Vec<String>,
    /// What the first of them must hold.
    pub(crate) contains: Option<Pattern>,
    /// The test command. Its program must be installed.
    pub(crate) check: String,
    /// The command that `init` writes for `setup`.
    pub(crate) setup: Option<String>,
    /// It is taken only if nothing else is found.
    #[serde(default)]
    pub(crate) last_resort: bool,
}
