//! git's HEAD for a folder, read from the repository's files: spawning git would cost more than
//! the rest of a call.

#[cfg(test)]
mod tests;

use std::io::BufRead;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::git::Git;
use super::repository::{Repository, first_line, open};

/// git itself gives up on a longer chain of symbolic refs.
const MAX_DEPTH: usize = 5;

/// What a ref holds.
#[derive(Debug, PartialEq, Eq)]
enum Value {
    Commit(String),
    /// The name of another ref.
    Symbolic(String),
}

impl Value {
    fn parse(text: &str) -> Option<Self> {
        if let Some(name) = text.strip_prefix("ref:") {
            return Some(Self::Symbolic(name.trim().to_owned()));
        }
        let is_commit = text.len() >= 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_commit.then(|| Self::Commit(text.to_owned()))
    }
}

impl Repository {
    fn read(&self, name: &str) -> Option<Value> {
        let is_own = ["HEAD", "refs/worktree/", "refs/bisect/"].iter().any(|start| name.starts_with(start));
        let folder = if is_own { &self.own } else { &self.shared };
        if let Some(line) = first_line(&folder.join(name)) {
            return Value::parse(&line);
        }
        let mut packed = open(&folder.join("packed-refs"))?.split(b'\n').map_while(Result::ok);
        packed.find_map(|line| Value::parse(str::from_utf8(&line).ok()?.strip_suffix(name)?.strip_suffix(' ')?))
    }
}

/// `COMMIT refs/heads/main`; the commit alone if HEAD is detached, the ref alone if it has none.
/// The ref is the last of a chain of symbolic refs, as `git symbolic-ref HEAD` gives it.
pub(crate) fn head(cwd: &Path) -> Option<String> {
    let repository = cwd.ancestors().find_map(Repository::at)?;
    if repository.own.join("reftable").is_dir() {
        return ask_git(cwd);
    }
    let mut name = match repository.read("HEAD")? {
        Value::Commit(commit) => return Some(commit),
        Value::Symbolic(name) => name,
    };
    for _ in 0..MAX_DEPTH {
        match repository.read(&name) {
            Some(Value::Commit(commit)) => return Some(format!("{commit} {name}")),
            Some(Value::Symbolic(next)) => name = next,
            None => break,
        }
    }
    Some(name)
}

/// For a repository that keeps its refs in tables.
fn ask_git(cwd: &Path) -> Option<String> {
    let git = Git::find(&std::env::vars_os().collect::<Vec<_>>()).ok()?;
    let questions: [&[&str]; 2] = [&["rev-parse", "--verify", "--quiet", "HEAD"], &["symbolic-ref", "--quiet", "HEAD"]];
    let answers: Vec<String> =
        questions.iter().filter_map(|words| git.command(cwd).args(*words).answer().ok()?).collect();
    (!answers.is_empty()).then(|| answers.join(" "))
}

/// Where a work tree stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Head {
    /// `None` before the first commit.
    pub(crate) commit: Option<String>,
    /// `None` if HEAD is detached.
    pub(crate) branch: Option<String>,
}

impl Head {
    pub(crate) fn of(folder: &Path) -> Self {
        Self::parse(&head(folder).unwrap_or_default())
    }

    /// Reads what [`head`] gives.
    pub(crate) fn parse(text: &str) -> Self {
        let words = || text.split_whitespace();
        Self {
            commit: words().find(|word| !word.contains('/')).map(Into::into),
            branch: words().find_map(|word| word.strip_prefix("refs/heads/")).map(Into::into),
        }
    }

    /// The branch, or `HEAD` if it is on none.
    pub(crate) fn name(&self) -> &str {
        self.branch.as_deref().unwrap_or("HEAD")
    }

    /// As in "the tree is on ...".
    pub(crate) fn describe(&self) -> String {
        self.branch.as_ref().map_or("no branch".into(), |branch| format!("the branch {branch}"))
    }
}
