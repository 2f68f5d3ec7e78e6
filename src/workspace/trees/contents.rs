//! What the files of kept trees say.

use std::collections::HashSet;

use super::{Tree, Trees, Work};
use crate::model::{Context, Result};
use crate::workspace::git::records;
use crate::workspace::{Content, TreePath};

impl Trees {
    pub(crate) fn bytes_of(&self, content: &Content) -> Result<Vec<u8>> {
        self.bare().args(["cat-file", "blob", &content.id]).output().at("read what was kept in", &self.objects)
    }

    /// A file with these bytes, and the mode of another. It lasts only if a tree with it is kept.
    pub(crate) fn file_with(&self, bytes: Vec<u8>, like: &Content) -> Result<Content> {
        let id = self.bare().args(["hash-object", "-w", "--stdin"]).input(bytes).text();
        Ok(Content { mode: like.mode, id: id.at("write in", &self.objects)?.into() })
    }

    /// Which text files hold which of these phrases, as whole words.
    pub(crate) fn search(&self, tree: &Tree, phrases: &[&str]) -> Result<HashSet<(String, TreePath)>> {
        let search = || {
            let (id, mut found) = (self.write_tree(&tree.files)?, Vec::new());
            let git = self.bare().args(["grep", "-I", "-F", "-w", "-o", "-z", "-f", "-", &id]);
            git.input(phrases.join("\n").into()).stream_unless(|code| code == 1, &mut found)?;
            // Each line is `TREE:PATH`, a NUL and the phrase.
            let read = |line: &[u8]| {
                let mut parts = records(line.get(id.len() + 1..)?);
                let path = TreePath::from(parts.next()?.to_vec());
                Some((String::from_utf8_lossy(parts.next()?).into_owned(), path))
            };
            Ok(found.split(|byte| *byte == b'\n').filter_map(read).collect())
        };
        search().at("search what was kept in", &self.objects)
    }

    /// How many lines the work adds, and how many it removes.
    pub(crate) fn lines_of(&self, work: &Work) -> Result<(u64, u64)> {
        let paths = work.paths();
        let count = || {
            let side = |tree: &Tree| self.write_tree(&tree.only(|path| paths.binary_search(path).is_ok()).files);
            let git = self.bare().args(["diff-tree", "-r", "--numstat", "--find-renames"]);
            git.args([side(&work.start)?, side(&work.end)?]).text()
        };
        let listed = count().at("compare what was kept in", &self.objects)?;
        let column = |place| listed.lines().filter_map(|line| line.split('\t').nth(place)?.parse::<u64>().ok()).sum();
        Ok((column(0), column(1)))
    }
}
