//! Work that was recorded only as a patch, as in a bundle or an older log, turned back into trees.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use super::{Tree, Trees, Work};
use crate::base::files;
use crate::model::{Context, Error, Result};
use crate::workspace::{Content, FileChange, TreePath, TreeState, Workspace, list};

/// Writes the patch of those files that the test lets through.
pub(crate) type WritePatch<'a> = &'a dyn Fn(&dyn Fn(&TreePath) -> bool, &mut dyn Write) -> Result<()>;

impl Workspace {
    /// The work of a patch, less the files that this tree already has as the patch leaves them. It is applied only
    /// to the very files that it was made from, so no edit can slide to another place.
    pub(crate) fn work_of_patch(&mut self, trees: &Trees, files: &[FileChange], patch: WritePatch<'_>) -> Result<Work> {
        let named = |file: &FileChange| file.from.clone().into_iter().chain([file.path.clone()]);
        let (mut before, mut after) = (TreeState::default(), TreeState::default());
        files.iter().for_each(|file| before.set(file.from.as_ref().unwrap_or(&file.path), file.old.as_ref()));
        files.iter().filter(|file| file.new.is_some()).for_each(|file| after.set(&file.path, file.new.as_ref()));
        let now = self.snapshot()?;
        let is_done = |file: &&FileChange| named(file).all(|path| now.get(&path) == after.get(&path));
        let open: BTreeSet<TreePath> = files.iter().filter(|file| !is_done(file)).flat_map(named).collect();
        if let Some(file) = files.iter().find(|file| !file.in_patch && open.contains(&file.path)) {
            return Err(Error::invalid(format!("its patch is not whole: {} was too large to be recorded", file.path)));
        }
        let before = before.only(|path| open.contains(path));
        let start = self.find_originals(trees, &before, &now)?;
        if let Some(lost) = list(before.paths().filter(|path| start.files.get(path).is_none())) {
            return Err(Error::invalid(format!("the patch does not apply: it was made from other versions of {lost}")));
        }
        let end = self.patched(trees, &start, &before, &open, patch, false)?;
        match list(open.iter().filter(|path| end.files.get(path).is_some() != after.get(path).is_some())) {
            Some(paths) => Err(Error::invalid(format!("its patch does not make the changes that it lists to {paths}"))),
            None => Ok(Work { start, end }),
        }
    }

    /// The start of work that is known by its end, its patch, and the state of the tree that it started from. A file
    /// that cannot be worked out keeps its id, and then conflicts with any other version.
    pub(crate) fn start_of_patch(
        &mut self,
        trees: &Trees,
        (before, end): (&TreeState, &Tree),
        changed: &[TreePath],
        patch: WritePatch<'_>,
    ) -> Result<Tree> {
        let mut open: BTreeSet<TreePath> = changed.iter().cloned().collect();
        let (now, before) = (self.snapshot()?, before.clone().only(|path| open.contains(path)));
        let found = self.find_originals(trees, &before, &now)?;
        let mut start = end.clone();
        open.iter().for_each(|path| start.files.set(path, found.files.get(path).or(before.get(path))));
        if before.paths().any(|path| found.files.get(path).is_none())
            && let Ok(undone) =
                self.patched(trees, &end.only(|path| open.contains(path)), &TreeState::default(), &open, patch, true)
        {
            open.retain(|path| found.files.get(path).is_none() && undone.files.get(path) != end.files.get(path));
            start.take_from(&undone, &open);
        }
        Ok(start)
    }

    /// Those of the wanted files that are on disk, in the repository or in the store, as they would be on disk.
    fn find_originals(&self, trees: &Trees, wanted: &TreeState, now: &TreeState) -> Result<Tree> {
        let is_on_disk = |path: &TreePath| now.get(path) == wanted.get(path);
        let mut found = trees.read(&self.root, wanted.paths().filter(|path| is_on_disk(path)))?;
        let rest = wanted.clone().only(|path| !is_on_disk(path));
        if rest.paths().next().is_some() {
            let (folder, index) = (self.folder_with_attributes(trees, rest.0.keys())?, self.private.scratch());
            let git = || self.private.reader(folder.path(), &index.0).env("GIT_OBJECT_DIRECTORY", &trees.objects);
            // It goes on past a file whose object is missing.
            TreeState::fill_index(git(), rest.iter())
                .and_then(|()| git().args(["checkout-index", "--all"]).stream_unless(|_| true, &mut io::sink()))
                .at("look for earlier versions of files in", &self.root)?;
            found.take_from(&trees.read(folder.path(), rest.paths())?, rest.paths());
        }
        Ok(found)
    }

    /// `converted` is the tree as git has it. A file whose CRLF git had converted gets it back.
    fn patched(
        &self,
        trees: &Trees,
        tree: &Tree,
        converted: &TreeState,
        paths: &BTreeSet<TreePath>,
        patch: WritePatch<'_>,
        in_reverse: bool,
    ) -> Result<Tree> {
        let (folder, file) = (self.folder_with_attributes(trees, paths.iter())?, self.private.scratch());
        trees.check_out(tree, folder.path())?;
        let mut out = io::BufWriter::new(files::create_private(&file.0).at("write", &file.0)?);
        patch(&|path| paths.contains(path), &mut out)?;
        let was_converted =
            |(path, content): &(&TreePath, &Content)| tree.files.get(path).is_some_and(|raw| raw.id != content.id);
        let places = converted.iter().filter(was_converted).map(|(path, _)| path.under(folder.path()));
        let has_crlf = |place: &PathBuf| {
            !place.is_symlink() && fs::read(place).is_ok_and(|bytes| bytes.windows(2).any(|it| it == b"\r\n"))
        };
        let with_crlf: Vec<PathBuf> = places.filter(has_crlf).collect();
        let apply = || {
            if out.into_inner()?.metadata()?.len() > 0 {
                let git = self.private.reader(folder.path(), &self.private.scratch().0);
                git.args(["apply", "--whitespace=nowarn"])
                    .args(in_reverse.then_some("--reverse"))
                    .arg(&file.0)
                    .output()?;
            }
            with_crlf.iter().filter(|place| place.is_file() && !place.is_symlink() && !has_crlf(place)).try_for_each(
                |place| {
                    fs::write(
                        place,
                        fs::read(place)?.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]),
                    )
                },
            )
        };
        apply().doing(|| "apply the patch".into())?;
        trees.read(folder.path(), paths)
    }

    /// A new folder with the attributes files that bear on these paths, by which git converts line ends there too.
    fn folder_with_attributes<'a>(
        &self,
        trees: &Trees,
        paths: impl Iterator<Item = &'a TreePath> + Clone,
    ) -> Result<tempfile::TempDir> {
        let folders = paths.clone().flat_map(|path| path.folders()).chain([TreePath::default()]);
        let mut wanted: BTreeSet<TreePath> = folders.map(|folder| folder.join(b".gitattributes")).collect();
        wanted = &wanted - &paths.cloned().collect();
        let folder = trees.scratch_folder()?;
        trees.check_out(&trees.read(&self.root, &wanted)?, folder.path()).map(|()| folder)
    }
}
