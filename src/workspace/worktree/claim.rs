//! Who answers for a worktree. A locked file beside it says that a live process does, and what a later one needs to
//! know to remove it after a kill. The worktree of an open order has no such file.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::removal;
use crate::base::files::{self, or_absent};
use crate::model::{Context, Result};
use crate::workspace::git::Git;
use crate::workspace::{TreeState, Workspace};

const CLAIM: &str = ".root";
/// Beside the claim, once an agent may have worked there: the files of which a copy is kept elsewhere.
const KNOWN: &str = ".known";

/// The last whole line of the claim's file counts.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Claim {
    /// The root of the tree that it was made from.
    pub(super) origin: PathBuf,
    /// The commit that it started on.
    pub(super) commit: Option<String>,
    /// Whether it may hold anything that the gateway did not put there.
    pub(super) is_used: bool,
    /// Once this record exists, the worktree is its order's.
    order: Option<PathBuf>,
}

/// A worktree that this process answers for. It is removed when this is dropped, unless it has been handed over.
pub(crate) struct Worktree {
    at: PathBuf,
    git: Git,
    claim: Claim,
    file: Option<File>,
}

impl Worktree {
    pub(super) fn claim_new(origin: &Workspace, at: &Path) -> io::Result<Self> {
        Self::claim(&origin.git, at, Claim { origin: origin.root.clone(), ..Claim::default() }, false)
    }

    /// Takes an order's worktree back, so that a kill cannot leave half of it. `known` is as in [`Self::use_with`].
    pub(crate) fn take_over(
        variables: &[(OsString, OsString)],
        (origin, at): (&Path, &Path),
        commit: Option<String>,
        known: &TreeState,
    ) -> Result<Self> {
        let take = || {
            write_known(at, known)?;
            let claim = Claim { origin: origin.into(), commit, is_used: true, order: None };
            Self::claim(&Git::find(variables)?, at, claim, true)
        };
        take().at("remove the worktree", at)
    }

    fn claim(git: &Git, at: &Path, claim: Claim, may_exist: bool) -> io::Result<Self> {
        let file = files::private().read(true).append(true).create(true).open(files::with_suffix(at, CLAIM))?;
        // Where a folder offers no locks, no worktree is taken for dead.
        let _ = file.lock();
        if !may_exist && at.exists() {
            return Err(io::Error::other("an earlier one is still there, and could not be removed"));
        }
        let mut worktree = Self { at: at.into(), git: git.clone(), claim, file: Some(file) };
        worktree.save().map(|()| worktree)
    }

    fn save(&mut self) -> io::Result<()> {
        let line = format!("\n{}\n", serde_json::to_string(&self.claim)?);
        self.file.iter_mut().try_for_each(|file| file.write_all(line.as_bytes()))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.at
    }

    pub(super) fn started_at(&mut self, commit: String) {
        self.claim.commit = Some(commit);
    }

    pub(crate) fn commit(&self) -> Option<String> {
        self.claim.commit.clone()
    }

    /// From now on an agent may work there, so its removal saves each file that is not as `known` has it.
    pub(crate) fn use_with(&mut self, known: &TreeState) -> Result<()> {
        self.claim.is_used = true;
        write_known(&self.at, known).and_then(|()| self.save()).at("write beside", &self.at)
    }

    /// Leaves the worktree to the order that `seal` writes at `record`.
    pub(crate) fn hand_over<T>(mut self, record: &Path, seal: impl FnOnce() -> Result<T>) -> Result<T> {
        self.claim.order = Some(record.into());
        self.save().at("write beside", &self.at)?;
        let sealed = seal()?;
        // The next command sees the record too, and removes what is left of the claim.
        let _ = self.release();
        Ok(sealed)
    }

    /// Says what was saved from it, and where. If it cannot be removed, it says that, and a later command tries again.
    pub(crate) fn remove(mut self) -> Vec<String> {
        self.remove_now()
    }

    fn remove_now(&mut self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.file.is_none() {
            return notes;
        }
        let known =
            File::open(files::with_suffix(&self.at, KNOWN)).and_then(|file| TreeState::read(BufReader::new(file)));
        let removed = removal::remove(&self.git, &self.at, &self.claim, &known.unwrap_or_default(), &mut notes);
        if let Err(error) = removed.and_then(|()| self.release()) {
            notes.push(format!(
                "cannot remove the worktree {}: {error}; a later command tries again",
                self.at.display()
            ));
        }
        self.file = None;
        notes
    }

    fn release(&mut self) -> io::Result<()> {
        let _lock = self.file.take();
        [KNOWN, CLAIM].iter().try_for_each(|suffix| or_absent(fs::remove_file(files::with_suffix(&self.at, suffix))))
    }
}

impl Drop for Worktree {
    fn drop(&mut self) {
        self.remove_now();
    }
}

fn write_known(at: &Path, known: &TreeState) -> io::Result<()> {
    let mut list = Vec::new();
    known.write(&mut list).and_then(|()| files::replace(&files::with_suffix(at, KNOWN), &list))
}

/// Removes the worktrees of processes that were killed, and says what was saved from them.
pub(crate) fn clear_dead(variables: &[(OsString, OsString)]) -> Vec<String> {
    let entries = super::folder().ok().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    let clear = |path: PathBuf| {
        let at = path.with_file_name(path.file_name()?.to_str()?.strip_suffix(CLAIM)?);
        let file = File::options().read(true).append(true).open(&path).ok()?;
        // A claim is locked before it is written, so an empty one may be about to be.
        file.metadata().ok().filter(|found| found.len() > 0 && file.try_lock().is_ok() && path.exists())?;
        let lines: Vec<String> = BufReader::new(&file).lines().map_while(io::Result::ok).collect();
        // An older claim holds only the origin.
        let older = || Claim { origin: lines.concat().into(), is_used: true, ..Claim::default() };
        let claim = lines.iter().rev().find_map(|line| serde_json::from_str(line).ok()).unwrap_or_else(older);
        let mut worktree = Worktree { git: Git::find(variables).ok()?, at, claim, file: Some(file) };
        if worktree.claim.order.as_ref().is_some_and(|record| record.exists()) {
            worktree.release().ok()?;
        }
        Some(worktree.remove())
    };
    entries.filter_map(|entry| clear(entry.path())).flatten().collect()
}
