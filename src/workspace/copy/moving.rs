//! Leading what points into the user's tree to the same place in a copy or a worktree.
//!
//! Otherwise an editable install, a script's first line or a variable would have the checks test the wrong code.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use regex::bytes::{Captures, Regex};

use crate::base::digest::Digest;
use crate::base::files;
use crate::model::{Context, Error, Result};
use crate::workspace::{own_folder, worktree};

/// They run inside the checks: one leads Python's imports to the copy, and the others report each test.
const SCRIPTS: [(&str, &str); 2] = [
    ("sitecustomize.py", include_str!("../../../runners.d/scripts/sitecustomize.py")),
    ("report.cjs", include_str!("../../../runners.d/scripts/report.cjs")),
];

#[derive(Clone, Debug)]
pub(crate) struct Move {
    /// The tree and, if that is a worktree of ours, the one that it was made from.
    from: Vec<PathBuf>,
    pub(crate) to: PathBuf,
    /// Group `n + 1` is a spelling of an old place, and `spelled[n]` is that of the new.
    finder: Regex,
    spelled: Vec<String>,
}

/// A Windows path is also written with `/`, and in a string with `\\`.
fn spellings(path: &Path) -> Vec<String> {
    let text = path.to_string_lossy();
    let others = cfg!(windows).then(|| [text.replace('\\', "/"), text.replace('\\', r"\\")]);
    [text.into_owned()].into_iter().chain(others.into_iter().flatten()).collect()
}

impl Move {
    pub(crate) fn new(from: &Path, to: PathBuf) -> Result<Self> {
        Self::of_all([from.to_owned()].into_iter().chain(worktree::origin_of(from)).collect(), to)
    }

    /// Also moves what points into this tree.
    pub(crate) fn and(self, other: &Path) -> Result<Self> {
        Self::of_all(self.from.into_iter().chain([other.into()]).collect(), self.to)
    }

    fn of_all(mut from: Vec<PathBuf>, to: PathBuf) -> Result<Self> {
        from.dedup();
        let old = from.iter().flat_map(|place| spellings(place)).map(|it| format!("({})", regex::escape(&it)));
        // `/a/project` is no part of `/b/a/project` or `/a/project-2`.
        let (old, edge) = (old.collect::<Vec<_>>().join("|"), r"[\x00-\x2c:;<=>\[\]`|]");
        let finder = Regex::new(&format!(r"(?:^|{edge}|//|-[IL])(?:{old})(?:$|{edge}|[/\\])"));
        let finder = finder.map_err(|error| Error::invalid(error.to_string()))?;
        Ok(Self { spelled: from.iter().flat_map(|_| spellings(&to)).collect(), from, to, finder })
    }

    pub(crate) fn path(&self, path: &Path) -> PathBuf {
        let inner = self.from.iter().find_map(|place| path.strip_prefix(place).ok());
        inner.map_or_else(|| path.into(), |inner| self.to.iter().chain(inner).collect())
    }

    pub(crate) fn bytes<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let (mut moved, mut done) = (Vec::new(), 0);
        let place = |found: Captures<'_>| (1..found.len()).find_map(|it| Some((found.get(it)?.range(), it - 1)));
        // The character after one place may be the one before the next.
        while let Some((range, spelling)) = self.finder.captures_at(text, done).and_then(place) {
            moved.extend([&text[done..range.start], self.spelled[spelling].as_bytes()].concat());
            done = range.end;
        }
        if done == 0 { text.into() } else { [&moved, &text[done..]].concat().into() }
    }

    pub(crate) fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    /// A text file as it must be in the new place.
    pub(in crate::workspace) fn file<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let moved = if bytes.contains(&0) { bytes.into() } else { self.bytes(bytes) };
        let to = self.to.as_os_str().as_encoded_bytes();
        match moved.strip_prefix(b"#!").and_then(|rest| rest.strip_prefix(to)).filter(|_| to.contains(&b' ')) {
            // The system would cut the interpreter's path at its first space.
            Some(rest) => [b"#!/usr/bin/env -S '", to, b"'", rest].concat().into(),
            None => moved,
        }
    }

    /// Makes them those of a child in the new place.
    pub(crate) fn variables(&self, variables: &mut Vec<(OsString, OsString)>) -> Result<()> {
        variables.retain(|(name, _)| !worktree::GIT_VARIABLES.iter().any(|known| name == known));
        for (name, value) in variables.iter_mut() {
            if let Some(text) = value.to_str().filter(|_| !name.to_string_lossy().starts_with("CLI_GATEWAY_")) {
                *value = self.text(text).into();
            }
        }
        let mut take = |wanted: &str| {
            let place = variables.iter().position(|(name, _)| name.eq_ignore_ascii_case(wanted));
            place.map(|place| variables.remove(place).1).filter(|value| !value.is_empty())
        };
        let (scripts, python_path, _) = (Self::scripts()?, take("PYTHONPATH"), take("CLI_GATEWAY_MOVED"));
        let others = python_path.iter().flat_map(env::split_paths).filter(|folder| *folder != scripts);
        let python_path = env::join_paths([scripts.clone()].into_iter().chain(others));
        let places: Vec<_> = [&self.to].into_iter().chain(&self.from).map(|place| place.to_string_lossy()).collect();
        variables.extend(python_path.ok().map(|value| ("PYTHONPATH".into(), value)));
        variables.push(("CLI_GATEWAY_MOVED".into(), places.join("\n").into()));
        Ok(())
    }

    /// The folder of the scripts. They are written again if anything has changed them.
    pub(crate) fn scripts() -> Result<PathBuf> {
        let version = Digest::of(SCRIPTS.map(|(_, text)| text).concat().as_bytes()).sha256;
        let folder = own_folder("scripts")?.join(&version[..10]);
        for (name, text) in SCRIPTS {
            if !fs::read(folder.join(name)).is_ok_and(|found| found == text.as_bytes()) {
                let write = || {
                    files::create_private_dir(&folder)?;
                    let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
                    draft.write_all(text.as_bytes())?;
                    Ok(draft.persist(folder.join(name)).map(drop)?)
                };
                write().at("write in", &folder)?;
            }
        }
        Ok(folder)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::Move;

    #[test]
    fn only_a_whole_path_is_moved() {
        let moved = Move::of_all(vec!["/a/项目".into()], "/c d".into()).unwrap();
        for (text, wanted) in [
            ("/a/项目", "/c d"),
            ("/a/项目:/a/项目/src:/bin", "/c d:/c d/src:/bin"),
            ("{'x': '/a/项目/x'} file:///a/项目 -I/a/项目/h", "{'x': '/c d/x'} file:///c d -I/c d/h"),
            ("/a/项目-2 /b/a/项目 /a/项目二", "/a/项目-2 /b/a/项目 /a/项目二"),
            ("#!/a/项目/bin/python\n", "#!/usr/bin/env -S '/c d'/bin/python\n"),
            ("\0/a/项目", "\0/a/项目"),
        ] {
            assert_eq!(String::from_utf8_lossy(&moved.file(text.as_bytes())), wanted);
        }
    }
}
