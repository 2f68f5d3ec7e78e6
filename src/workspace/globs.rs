//! Patterns over a work tree's paths, written as in `.gitignore`.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::TreePath;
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
        for (place, pattern) in patterns.iter().enumerate() {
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
                let (not, rest) = pattern.split_at(pattern.starts_with('!').into());
                rest.strip_prefix("./").map_or(pattern.clone(), |rest| format!("{not}/{rest}"))
            };
            builder
                .add_line(Some(format!("{place:08}").into()), &from_root)
                .map_err(|error| fault(&error.to_string()))?;
        }
        builder.build().map(Self).map_err(|error| Error::usage(format!("the globs cannot be used: {error}")))
    }

    /// As [`Self::new`]. If the first pattern is an exception, it is one from all files.
    pub(crate) fn scope(patterns: &[String]) -> Result<Self> {
        let all = patterns.first().filter(|first| first.starts_with('!')).map(|_| "**".to_owned());
        Self::new(&all.into_iter().chain(patterns.iter().cloned()).collect::<Vec<_>>())
    }

    /// A pattern for just this file.
    pub(crate) fn exactly(path: &str) -> String {
        let plain = |c: char| if "*?[{}".contains(c) { format!("[{c}]") } else { c.into() };
        let pattern: String = path.chars().map(plain).collect();
        if path.contains('/') && !path.starts_with(['!', '#']) { pattern } else { format!("./{pattern}") }
    }

    /// The patterns that match none of these files, and so are probably mistyped.
    pub(crate) fn unmatched<'a>(patterns: &'a [String], files: &[&TreePath]) -> Result<Vec<&'a str>> {
        let mut unmatched = Vec::new();
        for pattern in patterns.iter().filter(|pattern| !pattern.starts_with('!')) {
            let alone = Self::new(std::slice::from_ref(pattern))?;
            if !files.iter().any(|path| alone.matches(path)) {
                unmatched.push(pattern.as_str());
            }
        }
        Ok(unmatched)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn matches(&self, path: &TreePath) -> bool {
        self.verdict(path) == Some(true)
    }

    /// What the last pattern says that matches the file, or a folder that it is in.
    pub(crate) fn verdict(&self, path: &TreePath) -> Option<bool> {
        let path = Some(path).filter(|_| !self.is_empty())?.under(Path::new(""));
        let places = path.ancestors().filter(|place| !place.as_os_str().is_empty() && !path.has_root());
        let found = places.filter_map(|place| self.0.matched(place, place != path).inner().copied());
        found.max_by_key(|glob| glob.from()).map(|glob| !glob.is_whitelist())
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
    fn the_last_pattern_that_matches_decides() {
        let scope = Globs::scope(&["!src/new/".into(), "src/new/ok".into()]).unwrap();
        assert_eq!(["a", "src/new/a", "src/new/ok"].map(|path| scope.matches(&path.into())), [true, false, true]);
        for path in ["a", "app/[id]/*.{x}", "!b", "#c/d"] {
            let globs = Globs::new(&[Globs::exactly(path)]).unwrap();
            assert!(globs.matches(&path.into()) && !globs.matches(&format!("x/{path}").as_str().into()), "{path}");
        }
    }

    #[test]
    fn a_pattern_that_could_never_match_is_refused() {
        for pattern in ["", "src/[a", "# note", r"tests\**", r"src\auth", "../x", "a\nb", "{a"] {
            assert!(Globs::new(&[pattern.into()]).is_err(), "{pattern}");
        }
    }
}
