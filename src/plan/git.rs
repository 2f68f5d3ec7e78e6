//! git's HEAD for a folder, read from the repository's files: spawning git would cost more than
//! the rest of a call.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

fn first_line(path: &Path) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.lines().next()?.trim().to_owned())
}

fn repository(folder: &Path) -> Option<PathBuf> {
    let dot_git = folder.join(".git");
    if dot_git.metadata().ok()?.is_dir() {
        return Some(dot_git);
    }
    // A worktree or submodule has a file that points to its repository.
    Some(folder.join(first_line(&dot_git)?.strip_prefix("gitdir: ")?))
}

/// `COMMIT refs/heads/main`; the commit alone if HEAD is detached, the ref alone if it has none.
pub(crate) fn head(cwd: &Path) -> Option<String> {
    let own = cwd.ancestors().find_map(repository)?;
    let head = first_line(&own.join("HEAD"))?;
    let Some(name) = head.strip_prefix("ref: ") else {
        return Some(head);
    };
    let shared = first_line(&own.join("commondir")).map_or_else(|| own.clone(), |common| own.join(common));
    let packed = || {
        let mut lines = BufReader::new(File::open(shared.join("packed-refs")).ok()?).lines().map_while(Result::ok);
        lines.find_map(|line| Some(line.strip_suffix(name)?.strip_suffix(' ')?.to_owned()))
    };
    let is_commit = |text: &String| text.len() >= 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    match first_line(&shared.join(name)).or_else(packed).filter(is_commit) {
        Some(commit) => Some(format!("{commit} {name}")),
        // A reftable repository keeps its refs in a binary form, behind this placeholder.
        None => (!name.ends_with("/.invalid")).then(|| name.to_owned()),
    }
}
