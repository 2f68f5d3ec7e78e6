//! Merging work three ways into a tree that may have moved on since the work started.

use std::collections::BTreeMap;
use std::io;

use super::{PERMISSIONS, Tree, Trees, Work};
use crate::base::files;
use crate::model::{Context, Result};
use crate::workspace::git::{records, unexpected};
use crate::workspace::state::LINK;
use crate::workspace::{Content, TreePath, TreeState};

/// The merged tree, or the files in which the work and the tree cannot both have their way.
pub(crate) type Merged = std::result::Result<Tree, Vec<TreePath>>;

impl Trees {
    pub(crate) fn merge(&self, work: &Work, target: &Tree) -> Result<Merged> {
        self.try_merge(work, target).at("merge the work with the trees in", &self.objects)
    }

    fn try_merge(&self, work: &Work, target: &Tree) -> io::Result<Merged> {
        let (mut base, mut theirs, mut merged) = (work.start.files.clone(), work.end.files.clone(), target.clone());
        let mut conflicts = self.follow_renames(&mut base, &theirs, &mut merged.files)?;
        conflicts.extend(self.follow_renames(&mut base, &merged.files, &mut theirs)?);
        conflicts.dedup();
        for path in base.differences(&theirs) {
            match self.merge_file(base.get(&path), merged.files.get(&path), theirs.get(&path))? {
                Some(content) => merged.files.set(&path, content.as_ref()),
                None => conflicts.push(path),
            }
        }
        // One side has a file where the other has a folder.
        let is_shadowed = |path: &&TreePath| merged.files.has_folder(path);
        conflicts.extend(merged.files.paths().filter(is_shadowed).cloned());
        merged.private_folders.extend(work.end.private_folders.clone());
        Ok(if conflicts.is_empty() { Ok(merged) } else { Err(conflicts) })
    }

    /// Where one side has renamed a file that the other has edited, gives it the new name in the base and the other.
    /// Gives those that the other has deleted instead.
    fn follow_renames(
        &self,
        base: &mut TreeState,
        one: &TreeState,
        other: &mut TreeState,
    ) -> io::Result<Vec<TreePath>> {
        let gone = base.clone().only(|path| one.get(path).is_none() && other.get(path) != base.get(path));
        let mut deleted = Vec::new();
        if gone.paths().next().is_none() {
            return Ok(deleted);
        }
        let new = one.clone().only(|path| base.get(path).is_none() && other.get(path).is_none());
        for (from, to) in self.renames(&gone, &new)? {
            deleted.extend(other.get(&from).is_none().then(|| from.clone()));
            for side in [&mut *base, &mut *other] {
                let content = side.0.remove(&from);
                side.set(&to, content.as_ref());
            }
        }
        Ok(deleted)
    }

    fn renames(&self, gone: &TreeState, new: &TreeState) -> io::Result<BTreeMap<TreePath, TreePath>> {
        let known = self.known(gone.iter().map(|(_, content)| &*content.id))?;
        let gone = gone.clone().only(|path| gone.get(path).is_some_and(|content| known.contains(&*content.id)));
        let sides = [self.write_tree(&gone)?, self.write_tree(new)?];
        let diff = self.bare().args(["diff-tree", "-r", "-z", "--name-status", "--find-renames", "--diff-filter=R"]);
        let listed = diff.args(sides).output()?;
        let words: Vec<&[u8]> = records(&listed).collect();
        let pair = |words: &[&[u8]]| match words {
            [_, from, to] => Ok((from.to_vec().into(), to.to_vec().into())),
            _ => Err(unexpected()),
        };
        words.chunks(3).map(pair).collect()
    }

    /// `None` is a conflict, and `Some(None)` is no file.
    fn merge_file(
        &self,
        base: Option<&Content>,
        ours: Option<&Content>,
        theirs: Option<&Content>,
    ) -> io::Result<Option<Option<Content>>> {
        let same = |a: Option<&Content>, b: Option<&Content>| a.map(bytes_of) == b.map(bytes_of);
        let (Some(ours), Some(theirs)) = (ours, theirs) else {
            return Ok((same(ours, base) || same(ours, theirs)).then(|| theirs.cloned()));
        };
        let (id, is_link) = match base {
            _ if same(Some(ours), base) || same(Some(ours), Some(theirs)) => (theirs.id.clone(), theirs.mode == LINK),
            _ if same(Some(theirs), base) => (ours.id.clone(), ours.mode == LINK),
            Some(base) => match self.merge_lines([ours, base, theirs])? {
                Some(id) => (id.into(), false),
                None => return Ok(None),
            },
            None => return Ok(None),
        };
        let mode = match (is_link, ours.mode, theirs.mode) {
            (true, ..) => LINK,
            (_, LINK, mode) | (_, mode, LINK) => mode,
            _ => merge_modes(base.map_or(ours.mode, |base| base.mode), ours.mode, theirs.mode),
        };
        Ok(Some(Some(Content { mode, id })))
    }

    /// The id of the merged text. `None` if the edits meet, a side is no text, or the base was not kept.
    fn merge_lines(&self, sides: [&Content; 3]) -> io::Result<Option<String>> {
        if sides.iter().any(|side| side.mode == LINK) || self.known([&*sides[1].id].into_iter())?.is_empty() {
            return Ok(None);
        }
        let (copies, result) = (sides.map(|_| self.private.scratch()), self.private.scratch());
        sides.iter().zip(&copies).try_for_each(|(side, copy)| self.write_blob(side, &copy.0))?;
        let merge = self.bare().args(["merge-file", "--stdout"]).args(copies.iter().map(|copy| &copy.0));
        // The code is the number of conflicts, or -1 for a binary file.
        if !merge.stream_unless(|code| code < 128 || code == 255, &mut files::create_private(&result.0)?)? {
            return Ok(None);
        }
        self.bare().args(["hash-object", "-w", "--no-filters"]).arg(&result.0).text().map(Some)
    }
}

fn bytes_of(content: &Content) -> (bool, &str) {
    (content.mode == LINK, &content.id)
}

/// The work may take permissions away, and may let those who can read a file run it. It never lets more people read
/// or write, since a tool that saves a file by replacing it does that unasked.
fn merge_modes(base: u32, ours: u32, theirs: u32) -> u32 {
    let kept = ours & !(base & !theirs & PERMISSIONS);
    let may_add = 0o200 | (kept & 0o444) >> 2;
    kept | (theirs & !base & may_add)
}

#[cfg(test)]
mod tests {
    use super::merge_modes;

    #[test]
    fn permissions_follow_the_work_but_a_private_file_stays_private() {
        for (base, ours, theirs, merged) in [
            (0o600, 0o600, 0o600, 0o600),
            (0o600, 0o600, 0o644, 0o600),
            (0o644, 0o600, 0o644, 0o600),
            (0o644, 0o644, 0o600, 0o600),
            (0o644, 0o600, 0o755, 0o700),
            (0o755, 0o775, 0o644, 0o664),
            (0o444, 0o444, 0o644, 0o644),
        ] {
            assert_eq!(merge_modes(base, ours, theirs), merged, "{base:o} {ours:o} {theirs:o}");
        }
    }
}
