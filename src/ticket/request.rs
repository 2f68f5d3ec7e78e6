//! What `do` is asked, and what comes of it.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::{Spend, Usage};
use crate::spec::cli::Access;
use crate::work::acceptance::Acceptance;
use crate::work::checks::{CheckOptions, check_options};
use crate::work::terms::Terms;

/// A piece of work for an agent, for [`Gateway::do_task`](crate::Gateway::do_task).
///
/// ```
/// let request = cli_gateway::DoRequest::new("codex", "ordinal(1011) gives 1011st").tries(2);
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[must_use]
pub struct DoRequest {
    pub(crate) clis: Vec<String>,
    pub(crate) goal: String,
    pub(crate) terms: Terms,
    pub(crate) task: Option<String>,
    pub(crate) tries: Option<u32>,
    pub(crate) apply: bool,
    pub(crate) examiner: Option<String>,
    pub(crate) access: Option<Access>,
    pub(crate) model: Option<String>,
    pub(crate) max_cost: Option<f64>,
    pub(crate) cwd: Option<PathBuf>,
    /// The agents must ignore the project's own settings.
    pub(crate) untrusted: bool,
    pub(crate) checks: CheckOptions,
    #[serde(skip)]
    pub(crate) listener: Option<Listener>,
}

/// What happens on the way.
pub(crate) enum News<'a> {
    /// An agent is about to be asked, and nothing that the user gave can be refused any more.
    Began {
        task: &'a str,
    },
    Note(&'a str),
    /// `word` says how it ended.
    Tried {
        cli: &'a str,
        number: u32,
        word: &'a str,
        reasons: &'a [String],
    },
}

#[derive(Clone)]
pub(crate) struct Listener(pub(crate) Arc<dyn Fn(News<'_>) + Send + Sync>);

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Listener")
    }
}

impl DoRequest {
    /// The goal may be empty if the request goes on with an earlier [task](Self::task).
    pub fn new(cli: impl Into<String>, goal: impl Into<String>) -> Self {
        Self { clis: vec![cli.into()], goal: goal.into(), ..Self::default() }
    }

    /// Has one more agent do the same work. The first whose work is accepted wins.
    pub fn rival(mut self, cli: impl Into<String>) -> Self {
        self.clis.push(cli.into());
        self
    }

    /// Terms over those of the project.
    pub fn terms(self, terms: Terms) -> Self {
        Self { terms, ..self }
    }

    /// The task's id. Default: a new one, made from the goal.
    pub fn task(self, id: impl Into<String>) -> Self {
        Self { task: Some(id.into()), ..self }
    }

    /// How often the agent may try. Default: 3.
    pub fn tries(self, tries: u32) -> Self {
        Self { tries: Some(tries), ..self }
    }

    /// With `true`, the work starts from the tree as it is and lands there, and not from HEAD and on a branch.
    pub fn apply(self, apply: bool) -> Self {
        Self { apply, ..self }
    }

    /// Has this agent write hidden tests from the goal first.
    pub fn examiner(self, cli: impl Into<String>) -> Self {
        Self { examiner: Some(cli.into()), ..self }
    }

    /// What the agents may do. Default: edit, and run the checks.
    pub fn access(self, level: Access) -> Self {
        Self { access: Some(level), ..self }
    }

    /// The model of the agent that does the work.
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// No further call starts once this many US dollars are spent. Several agents get equal shares.
    pub fn max_cost(self, usd: f64) -> Self {
        Self { max_cost: Some(usd), ..self }
    }

    /// Works on the tree that this folder is in, instead of the working directory's.
    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(folder.into()), ..self }
    }

    check_options!();

    pub(super) fn tell(&self, news: News<'_>) {
        if let Some(Listener(listen)) = &self.listener {
            listen(news);
        }
    }
}

/// How a piece of work ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(title = "cli-gateway do"))]
#[non_exhaustive]
pub struct Done {
    /// The task's id. Of several agents each has its own, and this is the winner's.
    pub task: String,
    /// Whether the work was accepted.
    pub outcome: DoOutcome,
    /// The branch that it landed on.
    pub branch: Option<String>,
    /// How often the agent tried.
    pub tries: u32,
    /// The last judgement of the work. Null if there was none.
    pub acceptance: Option<Acceptance>,
    /// What all the agents reported, with earlier runs of the task.
    pub usage: Usage,
    /// The same, with estimates and the number of calls that had no price.
    pub spend: Spend,
    /// The answer of an agent that is blocked, or why the last try was not judged.
    pub reason: Option<String>,
    /// The examiner's tests as a patch, if they alone reject the work.
    pub examiners_tests: Option<String>,
}

/// How a piece of work ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum DoOutcome {
    /// It passed. The acceptance says whether it could land.
    Accepted,
    /// The agent said that it cannot be done by the terms.
    Blocked,
    /// It did not pass, and is kept in its worktree.
    Rejected,
}

impl Done {
    /// Whether the work was accepted, and has landed.
    pub fn has_landed(&self) -> bool {
        self.outcome == DoOutcome::Accepted && self.acceptance.as_ref().is_some_and(|it| it.apply_error.is_none())
    }
}
