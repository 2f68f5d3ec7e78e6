//! Bringing work into a work tree: the one way in for orders, chains and playback.
//!
//! A landing waits for its turn, merges, has the result checked, and then writes all of it or none.

mod recovery;
#[cfg(test)]
mod tests;
mod transaction;
mod turn;

use std::io;
use std::path::{Path, PathBuf};

pub(crate) use recovery::recover;

use self::transaction::Transaction;
use self::turn::Turn;
use super::trees::{Tree, Trees, Work};
use super::{TreePath, Workspace, list};
use crate::base::digest::random_tag;
use crate::exec::Cancel;
use crate::model::{Context, Error, Result};

/// How often the merged result is checked anew because the tree changed while the checks ran.
const ROUNDS: usize = 3;

/// No other landing touches the tree while this lives.
pub(crate) struct Landing<'a> {
    pub(crate) target: &'a mut Workspace,
    trees: &'a Trees,
    cancel: &'a Cancel,
    turn: Turn,
}

/// The tree as it is, and as it is to be.
pub(crate) struct Merge(Work);

impl<'a> Landing<'a> {
    pub(crate) fn begin(target: &'a mut Workspace, trees: &'a Trees, cancel: &'a Cancel) -> Result<Self> {
        let turn = Turn::wait(&target.root, target.log_dir(), cancel).at("land work in", &target.root)?;
        if turn.journal.exists() {
            recovery::settle(&turn.journal).at("undo an interrupted landing in", &target.root)?;
        }
        Ok(Self { target, trees, cancel, turn })
    }

    /// Merges each piece of work against its start. Unless the result is the very tree that was judged, `check` must
    /// pass it. Nothing is written yet.
    pub(crate) fn merge(&mut self, works: &[Work], check: &mut dyn FnMut(&Tree) -> Result<()>) -> Result<Merge> {
        let mut judged: Option<Tree> = None;
        for _ in 0..=ROUNDS {
            let start = self.read_target(works)?;
            let mut end = start.clone();
            for work in works {
                end = self.trees.merge(work, &end)?.map_err(|files| conflict(&files))?;
            }
            let is_same = |tree: &Tree| tree.files == end.files;
            if matches!(works, [only] if is_same(&only.end)) || judged.as_ref().is_some_and(is_same) {
                return Ok(Merge(Work { start, end }));
            }
            check(&end)?;
            judged = Some(end);
        }
        Err(Error::invalid(
            "the tree kept changing while the checks ran on the merged result; try again when it is still",
        ))
    }

    /// As [`Self::merge`], for work that has nothing to pass.
    pub(crate) fn merge_unchecked(&mut self, work: &Work) -> Result<Merge> {
        let start = self.read_target(std::slice::from_ref(work))?;
        let end = self.trees.merge(work, &start)?.map_err(|files| conflict(&files))?;
        Ok(Merge(Work { start, end }))
    }

    fn read_target(&mut self, works: &[Work]) -> Result<Tree> {
        let sides = works.iter().flat_map(|work| [&work.start, &work.end]);
        let mut tree = self.target.read_tree(self.trees, sides.flat_map(|side| side.files.paths()).cloned())?;
        // Where case does not count, a file that is to get another spelling is found under that one too.
        for work in works {
            let (gone, new): (Vec<_>, Vec<_>) =
                work.paths().into_iter().partition(|path| work.end.files.get(path).is_none());
            let gone: std::collections::HashSet<String> = gone.iter().map(lowercase).collect();
            for path in new.iter().filter(|path| gone.contains(&lowercase(path))) {
                if !is_spelled_so(&self.target.root, path) {
                    tree.files.set(path, None);
                }
            }
        }
        Ok(tree)
    }

    /// Writes the merge, and has `record` put that on the record. If either fails, the tree is put back as it was.
    /// After a kill, the next command keeps the landing if the file `proof` exists, and otherwise undoes it.
    ///
    /// `record` is given the folder with a copy of each file that was replaced or deleted, if any was.
    pub(crate) fn write<T>(
        self,
        Merge(change): &Merge,
        proof: Option<&Path>,
        record: impl FnOnce(&mut Workspace, Option<PathBuf>) -> Result<T>,
    ) -> Result<T> {
        let (root, paths) = (self.target.root.clone(), change.paths());
        let copies = self.trees.task_folder().join(format!("replaced-{}", random_tag()));
        let mut transaction = Transaction::new(&root, &self.turn.journal, &copies, proof);
        let stage = |folder: &Path| {
            self.trees.check_out(&change.end.only(|path| paths.binary_search(path).is_ok()), folder)?;
            let now = self.trees.read(&root, paths.iter().filter(|path| change.start.files.get(path).is_some()))?;
            match list(paths.iter().filter(|path| now.files.get(path) != change.start.files.get(path))) {
                Some(paths) => Err(Error::invalid(format!("{paths} changed just now; try again"))),
                None => Ok(()),
            }
        };
        let written = transaction.write(change, stage, &mut || stop_if(self.cancel));
        let recorded = written.and_then(|()| record(self.target, copies.exists().then_some(copies)));
        match recorded {
            Ok(value) => match transaction.finish(&mut || Ok(())) {
                Err(error) if proof.is_none() && transaction.has_begun() => Err(error).at("land work in", &root),
                // It stands, and the next command clears what is left.
                _ => Ok(value),
            },
            Err(error) => match transaction.undo(&mut || Ok(())) {
                Ok(()) => Err(error),
                Err(stuck) => Err(Error::invalid(format!(
                    "{error}; the tree could not be put back yet ({stuck}), and the next command tries again"
                ))),
            },
        }
    }
}

fn conflict(files: &[TreePath]) -> Error {
    let files = list(files).unwrap_or_default();
    Error::invalid(format!("the work conflicts with what the tree has now in {files}, so nothing was changed"))
}

fn stop_if(cancel: &Cancel) -> io::Result<()> {
    if cancel.is_cancelled() { Err(io::Error::other("it was cancelled")) } else { Ok(()) }
}

fn lowercase(path: &TreePath) -> String {
    path.to_string().to_lowercase()
}

fn is_spelled_so(root: &Path, path: &TreePath) -> bool {
    path.folders().chain([path.clone()]).map(|part| part.under(root)).all(|place| {
        let names = place.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
        names.map(|entry| entry.file_name()).any(|name| Some(name.as_os_str()) == place.file_name())
    })
}

impl Merge {
    pub(crate) fn result(&self) -> &Tree {
        &self.0.end
    }
}
