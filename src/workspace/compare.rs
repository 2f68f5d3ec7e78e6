//! What differs between two snapshots, as a list of files and as a patch.

use std::collections::{BTreeMap, HashSet};
use std::io;

use serde::{Deserialize, Serialize};

use super::git::{GitCommand, split_at_tab, unexpected};
use super::hashing::MAX_CONTENT;
use super::trees::{Tree, TreeId, Trees};
use super::{Content, TreePath, TreeState, Workspace};
use crate::base::files::{FnWriter, Scratch};
use crate::base::parallel;
use crate::log::Writer;
use crate::model::{ChangeStatus, ChangedFile, Changes, Context, Result};

/// The most files that one call may be recorded as changing.
const MAX_CHANGED: usize = 100_000;

/// One file that differs, as a log keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileChange {
    pub(crate) path: TreePath,
    /// The path that a renamed file had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) from: Option<TreePath>,
    pub(crate) old: Option<Content>,
    pub(crate) new: Option<Content>,
    pub(crate) added: Option<u64>,
    pub(crate) removed: Option<u64>,
    /// False if only its ids were kept.
    pub(crate) in_patch: bool,
}

impl FileChange {
    pub(crate) fn status(&self) -> ChangeStatus {
        match self {
            Self { from: Some(_), .. } => ChangeStatus::Renamed,
            Self { old: None, .. } => ChangeStatus::Added,
            Self { new: None, .. } => ChangeStatus::Deleted,
            _ => ChangeStatus::Modified,
        }
    }

    pub(crate) fn summary(&self) -> ChangedFile {
        let (path, from) = (self.path.to_string(), self.from.as_ref().map(TreePath::to_string));
        ChangedFile { path, status: self.status(), added: self.added, removed: self.removed, from }
    }
}

/// What a call changed, as its log keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RecordedChanges {
    pub(crate) root: String,
    pub(crate) before: String,
    pub(crate) after: String,
    pub(crate) overlaps: Vec<String>,
    pub(crate) files: Vec<FileChange>,
    /// The whole tree before and after, if those were kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) kept: Option<[TreeId; 2]>,
}

impl RecordedChanges {
    /// The names of the log's sections that hold this, and the patch.
    pub(crate) const SECTION: &str = "changes";
    pub(crate) const PATCH_SECTION: &str = "patch";

    pub(crate) fn add_to(&self, writer: &mut Writer) -> io::Result<()> {
        writer.add_section(Self::SECTION, |out| Ok(serde_json::to_writer(out, self)?))
    }

    pub(crate) fn summary(self) -> Changes {
        let files = self.files.iter().map(FileChange::summary).collect();
        Changes { files, before: self.before, after: self.after, overlaps: self.overlaps }
    }
}

pub(crate) struct Comparison<'a> {
    pub(crate) files: Vec<FileChange>,
    /// `None` if no file is in the patch.
    sides: Option<Sides<'a>>,
}

/// The files that differ, and no others: as they were in a tree object, and as they are in an index.
struct Sides<'a> {
    workspace: &'a Workspace,
    old_tree: String,
    new_index: Scratch,
}

impl Sides<'_> {
    fn diff(&self, options: &[&str]) -> GitCommand {
        let command = self.workspace.private.reader(&self.workspace.root, &self.new_index.0);
        command.args(["diff-index", "--cached", "--find-renames"]).args(options).arg(&self.old_tree)
    }
}

impl Comparison<'_> {
    /// Adds the patch to a log or a record, unless no file is in it. `see` gets it too.
    pub(crate) fn add_patch_to(&self, writer: &mut Writer, mut see: impl FnMut(&[u8])) -> io::Result<()> {
        let fill = |out: &mut dyn io::Write| {
            self.write_patch(&mut FnWriter(|bytes: &[u8]| {
                see(bytes);
                out.write_all(bytes)
            }))
        };
        if self.sides.is_some() { writer.add_section(RecordedChanges::PATCH_SECTION, fill) } else { Ok(()) }
    }

    pub(crate) fn write_patch(&self, out: &mut dyn io::Write) -> io::Result<()> {
        self.sides.iter().try_for_each(|sides| sides.diff(&["--patch", "--binary", "--full-index"]).stream(out))
    }
}

impl Workspace {
    /// Both states must come from this workspace's [`Self::snapshot`].
    pub(crate) fn compare(&self, before: &TreeState, after: &TreeState) -> Result<Comparison<'_>> {
        self.try_compare(before, after).at("compare the states of", &self.root)
    }

    /// From a state that is known by its kept tree, to now. git converts the kept files as it would have then.
    pub(crate) fn compare_with_kept(
        &mut self,
        trees: &Trees,
        (before, kept): (&TreeState, &Tree),
        after: &TreeState,
    ) -> Result<Comparison<'_>> {
        let (paths, folder, index) = (before.differences(after), trees.scratch_folder()?, self.private.scratch());
        let is_small =
            |path: &TreePath| !path.under(folder.path()).symlink_metadata().is_ok_and(|it| it.len() > MAX_CONTENT);
        trees.check_out(
            &kept.only(|path| paths.binary_search(path).is_ok() || path.is_attributes_file()),
            folder.path(),
        )?;
        let old = paths.iter().filter(|path| kept.files.get(path).is_some() && is_small(path));
        let add = self.private.command(folder.path(), &index.0).args(["update-index", "--add"]).paths(old);
        add.output().at("compare the states of", &self.root)?;
        self.private.lenders.push(trees.objects.clone());
        self.snapshot()?;
        self.compare(before, after)
    }

    fn try_compare(&self, before: &TreeState, after: &TreeState) -> io::Result<Comparison<'_>> {
        let paths = before.differences(after);
        if paths.len() > MAX_CHANGED {
            return Err(io::Error::other(format!(
                "more than {MAX_CHANGED} files changed; ignore those that are built"
            )));
        }
        let contents = |path| before.get(path).into_iter().chain(after.get(path));
        let at_hand = self.blobs_at_hand(paths.iter().flat_map(contents))?;
        let patched: Vec<&TreePath> =
            paths.iter().filter(|path| contents(path).all(|content| at_hand.contains(&*content.id))).collect();

        let change = |path: &TreePath| FileChange {
            path: path.clone(),
            from: None,
            old: before.get(path).cloned(),
            new: after.get(path).cloned(),
            added: None,
            removed: None,
            in_patch: false,
        };
        let mut files: BTreeMap<&TreePath, FileChange> = paths.iter().map(|path| (path, change(path))).collect();
        let sides = (!patched.is_empty()).then(|| self.sides(&patched, before, after)).transpose()?;
        let counts = sides.as_ref().map(|sides| sides.diff(&["--numstat", "-z"]).output()).transpose()?;
        for LineCount { path, from, added, removed } in LineCount::parse_all(&counts.unwrap_or_default())? {
            let moved = from.as_ref().and_then(|from| files.remove(from)?.old);
            let file = files.get_mut(&path).ok_or_else(unexpected)?;
            *file =
                FileChange { from, old: moved.or(file.old.take()), added, removed, in_patch: true, ..change(&path) };
        }
        Ok(Comparison { files: files.into_values().collect(), sides })
    }

    /// The ids of the blobs that exist and are small enough for a patch.
    fn blobs_at_hand<'a>(&self, contents: impl Iterator<Item = &'a Content>) -> io::Result<HashSet<String>> {
        let ids: String = contents.flat_map(|content| [&content.id, "\n"]).collect();
        if ids.is_empty() {
            return Ok(HashSet::new());
        }
        let command = self.private.reader(&self.root, &self.private.scratch().0);
        let sizes = command
            .args(["cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)"])
            .input(ids.into())
            .output()?;
        let sizes = String::from_utf8_lossy(&sizes);
        let small = sizes
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter(|(_, size)| size.parse().is_ok_and(|size: u64| size <= MAX_CONTENT));
        Ok(small.map(|(id, _)| id.to_owned()).collect())
    }

    fn sides(&self, paths: &[&TreePath], before: &TreeState, after: &TreeState) -> io::Result<Sides<'_>> {
        let (old_index, new_index) = (self.private.scratch(), self.private.scratch());
        let fill = |index: &Scratch, state: &TreeState| {
            self.fill_index(&index.0, paths.iter().filter_map(|path| Some((*path, state.get(path)?))))
        };
        let write_tree =
            || self.private.command(&self.root, &old_index.0).args(["write-tree", "--missing-ok"]).output();
        let (filled, tree) =
            parallel::both(|| fill(&new_index, after), || fill(&old_index, before).and_then(|()| write_tree()));
        let tree = filled.and(tree)?;
        Ok(Sides { workspace: self, old_tree: String::from_utf8_lossy(&tree).trim().into(), new_index })
    }
}

/// One record of `--numstat -z`.
struct LineCount {
    path: TreePath,
    from: Option<TreePath>,
    added: Option<u64>,
    removed: Option<u64>,
}

impl LineCount {
    fn parse_all(output: &[u8]) -> io::Result<Vec<Self>> {
        let (mut records, mut counts) = (super::git::records(output), Vec::new());
        while let Some(record) = records.next() {
            let (added, rest) = split_at_tab(record)?;
            let (removed, path) = split_at_tab(rest)?;
            let mut next_path = || records.next().map(|path| TreePath::from(path.to_vec())).ok_or_else(unexpected);
            // A rename has no path here, and its two paths follow as records of their own.
            let (from, path) =
                if path.is_empty() { (Some(next_path()?), next_path()?) } else { (None, path.to_vec().into()) };
            // A binary file has dashes.
            let number = |digits| str::from_utf8(digits).ok()?.parse().ok();
            counts.push(Self { path, from, added: number(added), removed: number(removed) });
        }
        Ok(counts)
    }
}
