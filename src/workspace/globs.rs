//! Patterns over a work tree's paths, written as in `.gitignore`.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{TreePath, TreeState};
use crate::base::text::printable;
use crate::model::{Error, Result};

#[derive(Clone, Debug)]
pub(crate) struct Globs(Gitignore);

impl Default for Globs {
    fn default() -> Self {
        Self(Gitignore::empty())
    }
}

impl Globs {
    /// Refuses a pattern that is malformed, or that `.gitignore` would pass over in silence.
    pub(crate) fn new(patterns: &[String]) -> Result<Self> {
        let mut builder = GitignoreBuilder::new("");
        builder.allow_unclosed_class(false);
        for pattern in patterns {
            let fault = |why: &str| Error::usage(printable(&format!("the glob `{pattern}` cannot be used: {why}")));
            let escapes_a_name = pattern
                .split('\\')
                .skip(1)
                .any(|rest| rest.starts_with(|c: char| c.is_alphanumeric()) || rest.starts_with("**"));
            if pattern.trim().is_empty() || pattern.starts_with('#') || pattern.contains(['\n', '\r']) {
                return Err(fault("it is empty, a comment, or more than one line"));
            }
            if escapes_a_name {
                return Err(fault("write `/` between folders, on every system"));
            }
            if pattern.split('/').any(|part| part == "..") {
                return Err(fault("it must start from the work tree's root, and `..` matches nothing"));
            }
            // A shell's completion gives `./src`, which `.gitignore` would never match.
            let from_root = if pattern == "." || pattern == "./" {
                "**".into()
            } else {
                pattern.strip_prefix("./").map_or(pattern.clone(), |rest| format!("/{rest}"))
            };
            builder.add_line(None, &from_root).map_err(|error| fault(&error.to_string()))?;
        }
        builder.build().map(Self).map_err(|error| Error::usage(format!("the globs cannot be used: {error}")))
    }

    /// The patterns that match no file of the tree, and so are probably mistyped.
    pub(crate) fn unmatched<'a>(patterns: &'a [String], tree: &TreeState) -> Result<Vec<&'a str>> {
        let mut unmatched = Vec::new();
        for pattern in patterns.iter().filter(|pattern| !pattern.starts_with('!')) {
            let alone = Self::new(std::slice::from_ref(pattern))?;
            if !tree.iter().any(|(path, _)| alone.matches(path)) {
                unmatched.push(pattern.as_str());
            }
        }
        Ok(unmatched)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a pattern matches the file, or a folder that it is in.
    pub(crate) fn matches(&self, path: &TreePath) -> bool {
        let path = path.under(Path::new(""));
        !path.has_root() && self.0.matched_path_or_any_parents(path, false).is_ignore()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_gitignore() {
        let globs = Globs::new(&["src/auth/**", "*.md", "./docs", "build/", "!KEEP.md"].map(String::from)).unwrap();
        for path in ["src/auth/a/b.rs", "a/读我.md", "docs/x", "a/build/x"] {
            assert!(globs.matches(&path.into()), "{path}");
        }
        for path in ["src/auth.rs", "a/src/auth/b.rs", "a/docs/x", "build", "KEEP.md"] {
            assert!(!globs.matches(&path.into()), "{path}");
        }
    }

    #[test]
    fn a_pattern_that_could_never_match_is_refused() {
        for pattern in ["", "src/[a", "# note", r"tests\**", r"src\auth", "../x", "a\nb", "{a"] {
            assert!(Globs::new(&[pattern.into()]).is_err(), "{pattern}");
        }
    }
}
