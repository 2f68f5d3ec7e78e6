//! Changing the files of a tree so that, whatever fails and whenever it is killed, it can be undone.
//!
//! The new files are first written to a stage on the same disk. A journal then says what will move. Each old file is
//! linked into the stage before the new one takes its name, so undoing needs only renames, and no free space.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::base::digest::random_tag;
use crate::base::files::{self, or_absent};
use crate::model::{Context, Error, Result};
use crate::workspace::TreePath;
use crate::workspace::snapshot::Finder;
use crate::workspace::trees::{Work, set_permissions};

/// Called before each change on disk. An error stops the transaction there.
pub(super) type Pause<'a> = &'a mut dyn FnMut() -> io::Result<()>;

/// It is its own journal, as JSON.
#[derive(Serialize, Deserialize)]
pub(super) struct Transaction {
    root: OsString,
    journal: OsString,
    stage: OsString,
    /// Where the user finds what was replaced or deleted.
    copies: OsString,
    proof: Option<OsString>,
    /// Deletions come first, since a new file or folder may need their place.
    moves: Vec<Move>,
    /// Outermost first.
    new_folders: Vec<TreePath>,
}

#[derive(Serialize, Deserialize)]
struct Move {
    path: TreePath,
    /// The file that is to stand there. `None` for a deletion.
    new: Option<Stamp>,
    replaces_a_file: bool,
}

/// Tells a file from a later version of it. A rename or a link leaves it as it is.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Stamp(u64, Option<SystemTime>);

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Self(file.len(), file.modified().ok())
    }

    /// `None` unless there is a file or a link.
    fn at(place: &Path) -> Option<Self> {
        place.symlink_metadata().ok().filter(|found| !found.is_dir()).as_ref().map(Self::of)
    }
}

impl Transaction {
    pub(super) fn new(root: &Path, journal: &Path, copies: &Path, proof: Option<&Path>) -> Self {
        // In the git folder, neither `git add` nor `git clean` finds it. That of a worktree may be on another disk.
        let holder = Some(root.join(".git")).filter(|git| git.symlink_metadata().is_ok_and(|found| found.is_dir()));
        Self {
            root: root.into(),
            journal: journal.into(),
            stage: holder.as_deref().unwrap_or(root).join(format!(".cli-gateway-{}", random_tag())).into(),
            copies: copies.into(),
            proof: proof.map(Into::into),
            moves: Vec::new(),
            new_folders: Vec::new(),
        }
    }

    pub(super) fn read(journal: &Path) -> io::Result<Self> {
        Ok(Self { journal: journal.into(), ..serde_json::from_slice(&fs::read(journal)?)? })
    }

    pub(super) fn root(&self) -> &Path {
        self.root.as_ref()
    }

    /// Whether there may be something to undo.
    pub(super) fn has_begun(&self) -> bool {
        !self.moves.is_empty() && Path::new(&self.stage).exists()
    }

    pub(super) fn is_on_the_record(&self) -> bool {
        self.proof.as_ref().is_some_and(|proof| Path::new(proof).exists())
    }

    fn staged(&self, path: &TreePath) -> PathBuf {
        path.under(&Path::new(&self.stage).join("new"))
    }

    fn aside(&self, number: usize) -> PathBuf {
        Path::new(&self.stage).join(number.to_string())
    }

    fn save(&self, pause: Pause<'_>) -> Result<()> {
        let save = |()| files::replace(self.journal.as_ref(), &serde_json::to_vec(self)?);
        pause().and_then(save).at("write", self.journal.as_ref())
    }

    /// `stage` writes the new files into the folder that it is given, and confirms that the old ones are as `change`
    /// has them. After an error the caller must [`Self::undo`].
    pub(super) fn write(
        &mut self,
        change: &Work,
        stage: impl FnOnce(&Path) -> Result<()>,
        pause: Pause<'_>,
    ) -> Result<()> {
        let mut paths = change.paths();
        paths.sort_by_key(|path| change.end.files.get(path).is_some());
        let (root, folder) = (self.root().to_owned(), PathBuf::from(&self.stage));
        let mut finder = Finder::new(&root);
        let old: Vec<Option<Metadata>> =
            paths.iter().map(|path| change.start.files.get(path).and_then(|_| finder.find(path))).collect();
        self.save(pause)?;
        pause().and_then(|()| files::create_private_dir(&folder)).at("make", &folder)?;
        stage(&folder.join("new"))?;

        self.new_folders = self.clear_the_way(change, &paths)?;
        self.moves = paths
            .into_iter()
            .map(|path| Move {
                new: Stamp::at(&self.staged(&path)),
                replaces_a_file: change.start.files.get(&path).is_some(),
                path,
            })
            .collect();
        if let Some(Move { path, .. }) =
            self.moves.iter().find(|it| it.new.is_some() != change.end.files.get(&it.path).is_some())
        {
            return Err(Error::invalid(format!("{path} cannot be written on this system, so nothing was changed")));
        }
        self.save(pause)?;
        for (number, old) in old.iter().enumerate() {
            let place = self.moves[number].path.under(&root);
            self.make_move(number, old.as_ref(), change, pause).at("write", &place)?;
        }
        (0..self.moves.len()).try_for_each(|number| self.copy_old(number, pause)).at("write", self.copies.as_ref())
    }

    /// Gives the folders to make. It is an error if something that the change does not remove is in the way.
    fn clear_the_way(&self, change: &Work, paths: &[TreePath]) -> Result<Vec<TreePath>> {
        let goes = |path: &TreePath| change.start.files.get(path).is_some() && change.end.files.get(path).is_none();
        let in_the_way =
            |path: &TreePath| Error::invalid(format!("{path} is in the way of the work, so nothing was changed"));
        let (mut finder, mut new_folders) = (Finder::new(self.root()), BTreeSet::new());
        for path in paths.iter().filter(|path| change.start.files.get(path).is_none()) {
            for folder in path.folders() {
                match finder.find(&folder) {
                    Some(found) if found.is_dir() => {}
                    Some(_) if !goes(&folder) => return Err(in_the_way(&folder)),
                    _ => drop(new_folders.insert(folder)),
                }
            }
            if finder.find(path).is_some_and(|found| found.is_dir()) {
                let walk = ignore::WalkBuilder::new(path.under(self.root())).standard_filters(false).build();
                let files = walk.flatten().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
                let mut files = files.filter_map(|entry| TreePath::relative(self.root(), entry.path()));
                files.try_for_each(|file| if goes(&file) { Ok(()) } else { Err(in_the_way(&file)) })?;
            }
        }
        Ok(new_folders.into_iter().collect())
    }

    fn make_move(&self, number: usize, old: Option<&Metadata>, change: &Work, pause: Pause<'_>) -> io::Result<()> {
        let Move { path, new, .. } = &self.moves[number];
        let (place, aside) = (path.under(self.root()), self.aside(number));
        for folder in path.folders().filter(|folder| new.is_some() && !folder.under(self.root()).is_dir()) {
            pause()?;
            fs::create_dir(folder.under(self.root()))?;
            let private = change.end.private_folders.get(&folder);
            private.into_iter().try_for_each(|mode| set_permissions(&folder.under(self.root()), mode | 0o700))?;
        }
        pause()?;
        if Stamp::at(&place) != old.map(Stamp::of) {
            return Err(io::Error::other("it changed just now; try again"));
        }
        // With a link, the file is never missing, even for a moment. Not every file system has links.
        let is_linked = old.is_some() && new.is_some() && fs::hard_link(&place, &aside).is_ok();
        if !is_linked && place.symlink_metadata().is_ok() {
            fs::rename(&place, &aside)?;
        }
        if new.is_none() {
            return Ok(());
        }
        #[cfg(unix)]
        if let Some(old) = old {
            use std::os::unix::fs::{MetadataExt, lchown};
            // Only root can give a file away, and only a member can give it to a group.
            let _ = lchown(self.staged(path), Some(old.uid()), Some(old.gid()));
        }
        pause()?;
        fs::rename(self.staged(path), place)
    }

    fn copy_old(&self, number: usize, pause: Pause<'_>) -> io::Result<()> {
        let (aside, copy) = (self.aside(number), self.moves[number].path.under(self.copies.as_ref()));
        if Stamp::at(&aside).is_none() {
            return Ok(());
        }
        pause()?;
        copy.parent().into_iter().try_for_each(files::create_private_dir)?;
        files::copy_file_or_link(&aside, &copy)
    }

    /// Puts back each file that is still as the transaction left it. One that the user has edited since stays, and its
    /// old version is copied. It may be stopped and run again.
    pub(super) fn undo(&self, pause: Pause<'_>) -> io::Result<()> {
        if !self.has_begun() {
            return self.clear(pause);
        }
        let (deletions, writes): (Vec<usize>, _) = (0..self.moves.len()).partition(|&it| self.moves[it].new.is_none());
        writes.into_iter().rev().try_for_each(|number| self.undo_move(number, pause))?;
        for folder in self.new_folders.iter().rev() {
            pause()?;
            // It stays if the user has put something in it.
            let _ = fs::remove_dir(folder.under(self.root()));
        }
        deletions.into_iter().try_for_each(|number| self.undo_move(number, pause))?;
        let is_outdated = |&number: &usize| {
            let aside = Stamp::at(&self.aside(number));
            aside.is_some() && aside != Stamp::at(&self.moves[number].path.under(self.root()))
        };
        or_absent(fs::remove_dir_all(&self.copies))?;
        (0..self.moves.len()).filter(is_outdated).try_for_each(|number| self.copy_old(number, pause))?;
        self.clear(pause)
    }

    fn undo_move(&self, number: usize, pause: Pause<'_>) -> io::Result<()> {
        let Move { path, new, replaces_a_file } = &self.moves[number];
        let (place, aside) = (path.under(self.root()), self.aside(number));
        let has_landed = new.is_some() && Stamp::at(&place) == *new && Stamp::at(&self.staged(path)).is_none();
        if has_landed && !replaces_a_file {
            pause()?;
            // Back to the stage, so that a second undo knows that this is done.
            fs::rename(&place, self.staged(path))?;
        }
        if aside.symlink_metadata().is_ok() && (has_landed || place.symlink_metadata().is_err()) {
            pause()?;
            place.parent().into_iter().try_for_each(fs::create_dir_all)?;
            fs::rename(aside, place)?;
        }
        Ok(())
    }

    /// Lets the change stand. Like git, it removes the folders that the change has emptied.
    pub(super) fn finish(&self, pause: Pause<'_>) -> io::Result<()> {
        let deleted = self.moves.iter().filter(|it| it.new.is_none());
        let folders: BTreeSet<PathBuf> =
            deleted.flat_map(|it| it.path.folders()).map(|it| it.under(self.root())).collect();
        let here = files::real_path(Path::new(".")).ok();
        self.clear(pause)?;
        for folder in folders.iter().rev().filter(|folder| Some(*folder) != here.as_ref()) {
            let _ = fs::remove_dir(folder);
        }
        Ok(())
    }

    /// The stage loses its name in one step. Without it there is nothing to undo, however far its removal gets.
    fn clear(&self, pause: Pause<'_>) -> io::Result<()> {
        let spent = files::with_suffix(self.stage.as_ref(), ".spent");
        pause()?;
        or_absent(fs::rename(&self.stage, &spent))?;
        pause()?;
        or_absent(fs::remove_dir_all(spent))?;
        pause()?;
        or_absent(fs::remove_file(&self.journal))
    }
}
