//! Every file of a work tree at one moment.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufWriter, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::git::{GitCommand, records, split_at_tab, unexpected};
use super::{FileChange, TreePath};
use crate::base::digest::Hasher;

/// The modes of what is no regular file.
pub(super) const LINK: u32 = 0o120_000;
pub(super) const SUBMODULE: u32 = 0o160_000;

/// A file's mode and blob id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Content {
    pub(crate) mode: u32,
    pub(crate) id: Arc<str>,
}

impl Content {
    /// Reads `MODE ID`, and passes over any words after them.
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let mut words = str::from_utf8(text).ok()?.split(' ');
        Some(Self { mode: u32::from_str_radix(words.next()?, 8).ok()?, id: words.next()?.into() })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct TreeState(pub(super) BTreeMap<TreePath, Content>);

impl TreeState {
    /// The entries of the index that `git` is set to use.
    pub(super) fn of_index(git: GitCommand) -> io::Result<Self> {
        Self::parse(&git.args(["ls-files", "--stage", "-z"]).output()?, Content::parse)
    }

    /// The entries of a tree object, or of a commit's.
    pub(super) fn of_object(git: GitCommand, id: &str) -> io::Result<Self> {
        Self::parse(&git.args(["ls-tree", "-r", "-z", "--full-tree", id]).output()?, |facts| {
            let (mode, rest) = str::from_utf8(facts).ok()?.split_once(' ')?;
            Some(Content { mode: u32::from_str_radix(mode, 8).ok()?, id: rest.split_once(' ')?.1.into() })
        })
    }

    fn parse(listed: &[u8], content: fn(&[u8]) -> Option<Content>) -> io::Result<Self> {
        let entry = |record| {
            let (facts, path) = split_at_tab(record)?;
            Ok((path.to_vec().into(), content(facts).ok_or_else(unexpected)?))
        };
        records(listed).map(entry).collect::<io::Result<_>>().map(Self)
    }

    /// Adds these to the index that `git` is set to use. git passes over a path that leads out, or into `.git`.
    pub(super) fn fill_index<'a>(
        git: GitCommand,
        entries: impl Iterator<Item = (&'a TreePath, &'a Content)>,
    ) -> io::Result<()> {
        let mut list = Vec::new();
        for (path, Content { mode, id }) in entries {
            list.extend([format!("{mode:o} {id}\t").as_bytes(), path.as_bytes(), b"\0"].concat());
        }
        if !list.is_empty() {
            git.args(["update-index", "-z", "--index-info"]).input(list).output()?;
        }
        Ok(())
    }

    /// `None` takes the file out.
    pub(crate) fn set(&mut self, path: &TreePath, content: Option<&Content>) {
        match content {
            Some(content) => self.0.insert(path.clone(), content.clone()),
            None => self.0.remove(path),
        };
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &TreePath> {
        self.0.keys()
    }

    /// Whether some file is inside this folder.
    pub(crate) fn has_folder(&self, folder: &TreePath) -> bool {
        self.inside(folder).next().is_some()
    }

    pub(crate) fn inside(&self, folder: &TreePath) -> impl Iterator<Item = &TreePath> {
        let start = folder.join(b"");
        self.0
            .range(start.clone()..)
            .map(|(path, _)| path)
            .take_while(move |path| path.as_bytes().starts_with(start.as_bytes()))
    }

    pub(crate) fn get(&self, path: &TreePath) -> Option<&Content> {
        self.0.get(path)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&TreePath, &Content)> {
        self.0.iter()
    }

    pub(crate) fn only(mut self, is_wanted: impl Fn(&TreePath) -> bool) -> Self {
        self.0.retain(|path, _| is_wanted(path));
        self
    }

    /// The SHA-256 of each file's mode (four bytes, big-endian), id, path and a NUL, in the order of the paths.
    pub(crate) fn name(&self) -> String {
        let mut hasher = Hasher::default();
        for (path, content) in self.iter() {
            for part in [&content.mode.to_be_bytes(), content.id.as_bytes(), path.as_bytes(), b"\0"] {
                hasher.update(part);
            }
        }
        hasher.finish().sha256
    }

    /// Makes it the state after these changes.
    pub(crate) fn apply(&mut self, changes: &[FileChange]) {
        // One file may take the name that another has left.
        for change in changes {
            self.0.remove(change.from.as_ref().unwrap_or(&change.path));
        }
        self.0.extend(changes.iter().filter_map(|change| Some((change.path.clone(), change.new.clone()?))));
    }

    /// The paths whose files are not the same in both, in order.
    pub(crate) fn differences(&self, other: &Self) -> Vec<TreePath> {
        // Both are sorted, so one pass over each is enough.
        let (mut theirs, mut paths) = (other.0.iter().peekable(), Vec::new());
        for (path, content) in &self.0 {
            while let Some((only_theirs, _)) = theirs.next_if(|(other, _)| *other < path) {
                paths.push(only_theirs.clone());
            }
            if theirs.next_if(|(other, _)| *other == path).is_none_or(|(_, other)| other != content) {
                paths.push(path.clone());
            }
        }
        paths.extend(theirs.map(|(path, _)| path.clone()));
        paths
    }

    /// One line for each file: `MODE ID`, a tab and the quoted path.
    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        for (path, Content { mode, id }) in self.iter() {
            writeln!(out, "{mode:o} {id}\t{}", path.quoted())?;
        }
        out.flush()
    }

    pub(crate) fn read(from: impl BufRead) -> io::Result<Self> {
        let entry = |line: io::Result<String>| {
            let line = line?;
            let parsed = line.split_once('\t').and_then(|(content, path)| {
                Some((TreePath::unquote(path.as_bytes()), Content::parse(content.as_bytes())?))
            });
            parsed.ok_or_else(|| io::Error::other("a line in the list of the tree's files is malformed"))
        };
        from.lines().map(entry).collect::<io::Result<_>>().map(Self)
    }
}
