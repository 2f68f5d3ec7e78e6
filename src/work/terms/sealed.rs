//! Terms whose commands have been found, and whose hidden tests are kept.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Terms;
use crate::base::files::real_path;
use crate::base::text::printable;
use crate::model::{Context, Error, Result};
use crate::spec::project::{PROJECT_FILE, ProjectFile};
use crate::work::Desk;
use crate::work::checks::{CheckOptions, OrderCheck};
use crate::work::judge::Bounds;
use crate::workspace::copy::is_cache_file;
use crate::workspace::trees::Trees;
use crate::workspace::{Globs, TreePath, TreeState};

const MOST_HIDDEN: usize = 10_000;

/// The terms of an order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct SealedTerms {
    /// Globs of the files that may change. If there is none, any may.
    pub scope: Vec<String>,
    /// Globs of the files that must not change.
    pub protect: Vec<String>,
    /// The commands that must pass.
    pub checks: Vec<OrderCheck>,
    /// No file may change.
    pub read_only: bool,
    /// The commands that install dependencies.
    pub setup: Vec<OrderCheck>,
    /// Globs of the JUnit XML files that the checks write.
    pub results: Vec<String>,
    /// Globs of more files that are tests or their settings.
    pub tests: Vec<String>,
    /// Patterns of the tests that may go on failing.
    pub known_failures: Vec<String>,
    /// Globs of the files that anyone may change.
    pub allow: Vec<String>,
    /// No test need turn green. An order from before proof was asked for has this.
    #[serde(default = "yes")]
    pub keep_green: bool,
    /// Names the kept tree of the hidden tests.
    pub hidden: Option<String>,
    /// The commands for the hidden tests, if they are not the checks.
    pub hidden_checks: Vec<OrderCheck>,
    /// The task in which another agent wrote the hidden tests, if one did.
    pub examiner: Option<String>,
}

fn yes() -> bool {
    true
}

fn is_about_the_repository(glob: &str) -> bool {
    glob.trim_start_matches("./").trim_start_matches('/').split('/').next() == Some(".git")
}

impl SealedTerms {
    /// The project's file is protected, or one piece of work could loosen the terms of the next.
    pub(crate) fn bounds(&self) -> Result<Bounds> {
        let protect = Globs::new(&[&[format!("/{PROJECT_FILE}")], &self.protect[..]].concat())?;
        let (scope, allow) = (Globs::scope(&self.scope)?, Globs::new(&self.allow)?);
        Ok(Bounds { scope, protect, allow, read_only: self.read_only, needs_work: true })
    }

    /// For git's hooks, configuration and refs. A glob such as `config` is not meant for those.
    pub(crate) fn bounds_of_the_repository(&self) -> Result<Bounds> {
        let protect: Vec<String> = self.protect.iter().filter(|it| is_about_the_repository(it)).cloned().collect();
        Ok(Bounds { protect: Globs::new(&protect)?, needs_work: false, ..self.bounds()? })
    }

    /// The commands that an agent needs to try its work.
    pub(crate) fn check_commands(&self) -> Vec<String> {
        self.checks.iter().map(|check| check.command.clone()).collect()
    }

    pub(crate) fn has_hidden(&self) -> bool {
        self.hidden.is_some() || !self.hidden_checks.is_empty()
    }

    /// A protected glob that matches none of these files is mistyped, and would protect nothing.
    pub(crate) fn check_globs(&self, root: &Path, files: &[&TreePath]) -> Result<Vec<String>> {
        self.bounds().and(Globs::new(&self.tests)).and(Globs::new(&self.results))?;
        let unmatched =
            |kind, glob| printable(&format!("the {kind} `{glob}` matches no file; globs start at {}", root.display()));
        if let Some(glob) = Globs::unmatched(&self.protect, files)?.into_iter().find(|it| !is_about_the_repository(it))
        {
            let advice = format!("to keep such files from being made, give the scope `!{}`", printable(glob));
            return Err(
                Error::usage(format!("{}\n{advice}", unmatched("protected glob", glob))).with_argument("protect")
            );
        }
        Ok(Globs::unmatched(&self.scope, files)?.into_iter().map(|glob| unmatched("scope", glob)).collect())
    }
}

/// Where terms are sealed.
pub(crate) struct Sealer<'a> {
    pub(crate) desk: &'a Desk,
    pub(crate) trees: &'a Trees,
    pub(crate) root: &'a Path,
    pub(crate) folder: &'a Path,
    pub(crate) options: &'a CheckOptions,
}

impl Sealer<'_> {
    pub(crate) fn commands(&self, commands: &[String], in_root: bool) -> Result<Vec<OrderCheck>> {
        let folder = if in_root { self.root } else { self.folder };
        let seal = |command: &String| self.desk.seal_check(command, folder, self.options.must_be_registered(command));
        commands.iter().map(|command| Ok(OrderCheck { in_root, ..seal(command)? })).collect()
    }

    /// What is given goes over the project's file.
    pub(crate) fn seal(&self, file: ProjectFile, given: &Terms) -> Result<SealedTerms> {
        let own =
            |commands: &[String], given: &[String]| self.commands(if given.is_empty() { commands } else { &[] }, true);
        let project = SealedTerms {
            checks: own(&file.checks, &given.checks)?,
            setup: own(&file.setup, &given.setup)?,
            results: file.results,
            tests: file.tests,
            scope: file.scope,
            protect: file.protect,
            known_failures: if given.known_failures.is_empty() { file.known_failures } else { Vec::new() },
            ..SealedTerms::default()
        };
        self.amend(project, given)
    }

    pub(crate) fn amend(&self, old: SealedTerms, given: &Terms) -> Result<SealedTerms> {
        let globs = |old: Vec<String>, given: &[String]| if given.is_empty() { old } else { given.to_vec() };
        let commands = |old, given: &[String]| if given.is_empty() { Ok(old) } else { self.commands(given, false) };
        let with = |old: Vec<String>, given: &[String]| {
            let new: Vec<String> = given.iter().filter(|it| !old.contains(it)).cloned().collect();
            [old, new].concat()
        };
        Ok(SealedTerms {
            scope: globs(old.scope, &given.scope),
            protect: with(old.protect, &given.protect),
            checks: commands(old.checks, &given.checks)?,
            read_only: old.read_only || given.read_only,
            setup: commands(old.setup, &given.setup)?,
            results: globs(old.results, &given.results),
            tests: globs(old.tests, &given.tests),
            known_failures: with(old.known_failures, &given.known_failures),
            allow: with(old.allow, &given.allow),
            keep_green: old.keep_green || given.keep_green,
            hidden: given.hidden.as_deref().map(|folder| self.keep_hidden(folder)).transpose()?.or(old.hidden),
            hidden_checks: commands(old.hidden_checks, &given.hidden_checks)?,
            examiner: old.examiner.filter(|_| given.hidden.is_none()),
        })
    }

    fn keep_hidden(&self, folder: &Path) -> Result<String> {
        let refuse = |why: String| {
            Error::usage(format!("cannot use the hidden tests in {}: {why}", folder.display())).with_argument("hidden")
        };
        let folder = self.desk.caller.resolve(folder);
        let folder =
            real_path(&folder).at("find", &folder).map_err(|error| error.into_usage().with_argument("hidden"))?;
        let walk = ignore::WalkBuilder::new(&folder).standard_filters(false).build().flatten();
        let paths = walk.filter(|it| !it.path().is_dir()).filter_map(|it| TreePath::relative(&folder, it.path()));
        let paths: Vec<_> =
            paths.filter(|it| !is_cache_file(&folder, it, &TreeState::default())).take(MOST_HIDDEN + 1).collect();
        match paths.len() {
            _ if !folder.is_dir() => Err(refuse("it is no folder".into())),
            0 => Err(refuse("it has no file".into())),
            1..=MOST_HIDDEN => Ok(self.trees.keep(&self.trees.read(&folder, &paths)?)?.0),
            _ => Err(refuse(format!("it has more than the limit of {MOST_HIDDEN} files"))),
        }
    }
}
