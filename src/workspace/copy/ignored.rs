//! The files that git ignores and the project needs: installed dependencies, local settings and generated sources.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::walk::{self, Folder, Listing, Seen};
use super::{Move, remove_all, slots};
use crate::base::files::{self, with_suffix};
use crate::base::parallel;
use crate::base::units::show_size;
use crate::model::{Context, Error, Result};
use crate::spec::source::read_file;
use crate::workspace::hashing::raw_id;
use crate::workspace::trees::{Tree, Trees, Work};
use crate::workspace::{Globs, TreePath, TreeState, Workspace, own_folder};

/// Its lines with a `!` leave ignored files out, and its others bring in what would be taken for a cache.
const INCLUDE_FILE: &str = ".worktreeinclude";
const MOST_CARRIED: u64 = 10 << 30;
/// A larger file is no script and no setting, so it is carried unread.
const LARGEST_TEXT: u64 = 256 << 10;
/// More names than this are data, and no sources.
const MOST_NAMES: usize = 5000;
/// In a task's folder.
pub(in crate::workspace) const KEPT: &str = "ignored";

/// What a tool makes again when it is missing.
const CACHES: [&str; 14] = [
    ".cache/",
    ".gradle/",
    ".hypothesis/",
    ".mypy_cache/",
    ".next/",
    ".nox/",
    ".pytest_cache/",
    ".ruff_cache/",
    ".tox/",
    "*.egg-info/",
    "__pycache__/",
    "node_modules/",
    "*.pyc",
    ".DS_Store",
];
const CACHE_MARKS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"];

/// Whether a tool made this file: it is in a cache or among installed dependencies, where `known` has no file.
pub(crate) fn is_cache_file(root: &Path, path: &TreePath, known: &TreeState) -> bool {
    static NAMES: LazyLock<Globs> = LazyLock::new(|| Globs::new(&CACHES.map(String::from)).expect("they are valid"));
    let is_cache = |folder: TreePath| {
        let is_marked = || CACHE_MARKS.iter().any(|mark| folder.under(root).join(mark).exists());
        // The `.gitignore` with which a cache hides itself does not count.
        known.inside(&folder).all(TreePath::is_ignore_file)
            && (NAMES.matches(&TreePath::from(folder.name().to_vec()).join(b"x")) || is_marked())
    };
    (NAMES.matches(&path.name().to_vec().into()) && known.get(path).is_none()) || path.folders().any(is_cache)
}

/// Whether it is a `.gitignore` that ignores itself, as tools put in their folders. Where `known` has files it is no
/// tool's, and could hide new ones among them.
pub(crate) fn hides_itself(root: &Path, path: &TreePath, known: &TreeState) -> bool {
    let Some(folder) = path.as_bytes().strip_suffix(b".gitignore").filter(|folder| folder.ends_with(b"/")) else {
        return false;
    };
    let is_new = !known.paths().any(|known| known.as_bytes().starts_with(folder));
    let text = read_file(&path.under(root), 1 << 20).unwrap_or_default();
    let rules = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')).map(String::from);
    is_new && Globs::new(&rules.collect::<Vec<_>>()).is_ok_and(|globs| globs.matches(&".gitignore".into()))
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ignored {
    /// The tree that they were found in.
    pub(super) root: PathBuf,
    /// Where their bytes are: there, or in a task's folder.
    source: PathBuf,
    pub(super) files: Listing,
}

impl Workspace {
    /// The files on disk that git ignores, and that none of these trees has. Caches are left out.
    pub(crate) fn ignored_files(&self, trees: &[&TreeState]) -> Result<Ignored> {
        let file = self.root.join(INCLUDE_FILE);
        let text = if file.is_file() { read_file(&file, 1 << 20)? } else { String::new() };
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let include = Globs::new(&lines.map(String::from).collect::<Vec<_>>())
            .map_err(|error| Error::usage(format!("{}: {error}", file.display())))?;
        let ours = own_folder("").ok().and_then(|folder| TreePath::relative(&self.root, &folder));
        let skips = |folder: &Folder<'_>| {
            let is_ours = [&ours, &self.log_folder].iter().any(|it| it.as_ref() == Some(folder.path));
            let is_unwanted = is_ours || folder.is_cache || folder.is_checkout;
            include.verdict(&folder.path.join(b"\0")).map_or(is_unwanted, |is_in| !is_in)
                && !trees.iter().any(|tree| tree.has_folder(folder.path))
        };
        let wants =
            |path: &TreePath| trees.iter().all(|tree| tree.get(path).is_none()) && include.verdict(path) != Some(false);
        let files = walk::list(&self.root, &skips, &wants);
        Ok(Ignored { root: self.root.clone(), source: self.root.clone(), files })
    }

    /// Leaves out the files that only a rule which is new since `start` ignores, unless they are dependencies.
    pub(crate) fn without_newly_ignored(
        &self,
        mut ignored: Ignored,
        trees: &Trees,
        start: &Tree,
        now: &Tree,
    ) -> Result<Ignored> {
        let changed = now.files.iter().filter(|(path, it)| path.is_ignore_file() && start.files.get(path) != Some(it));
        let mut doubtful = BTreeSet::new();
        for (file, _) in changed.filter(|(file, _)| !is_cache_file(&self.root, file, &start.files)) {
            let folder = file.as_bytes().strip_suffix(b".gitignore").unwrap_or_default();
            doubtful.extend(ignored.files.keys().filter(|it| it.as_bytes().starts_with(folder) && !it.is_folder()));
        }
        if doubtful.is_empty() {
            return Ok(ignored);
        }
        let folder = trees.scratch_folder()?;
        trees.check_out(&start.only(TreePath::is_ignore_file), folder.path())?;
        let ask = || {
            let rules = self.private.folder().join("all-ignores");
            fs::write(&rules, format!("{}\n{}", self.rules.user_ignores, self.rules.own_ignores))?;
            let git = self.private.command(folder.path(), &self.private.scratch().0);
            let git = git.args(["-c", &format!("core.excludesFile={}", rules.display()), "check-ignore", "--no-index"]);
            let mut listed = Vec::new();
            git.paths(doubtful.iter().copied()).stream_unless(|code| code == 1, &mut listed).map(|_| listed)
        };
        for path in crate::workspace::git::records(&ask().at("read the ignore rules of", &self.root)?) {
            doubtful.remove(&TreePath::from(path.to_vec()));
        }
        let hidden: Vec<TreePath> =
            doubtful.into_iter().filter(|path| !is_cache_file(&self.root, path, &start.files)).cloned().collect();
        hidden.iter().for_each(|path| _ = ignored.files.remove(path));
        Ok(ignored)
    }
}

impl Ignored {
    pub(crate) fn paths(&self) -> impl Iterator<Item = &TreePath> {
        self.files.keys().filter(|path| !path.is_folder())
    }

    /// Those that are in no cache, and that the work names by their stem or their folder where the start did not.
    pub(crate) fn newly_named(&self, trees: &Trees, work: &Work) -> Result<Vec<TreePath>> {
        let stem = |path: &TreePath| {
            String::from_utf8_lossy(path.name().split(|byte| *byte == b'.').next().unwrap_or_default()).into_owned()
        };
        let names = |path: &TreePath| {
            path.folders().next_back().iter().chain([path]).map(stem).filter(|it| !it.is_empty()).collect::<Vec<_>>()
        };
        let (mut own, mut cache) = (Vec::new(), TreePath::from("/"));
        for path in self.paths() {
            // A cache's files follow one another, and may be very many.
            if !path.as_bytes().starts_with(cache.as_bytes()) {
                match path.folders().map(|it| it.join(b"")).find(|it| is_cache_file(&self.root, it, &work.start.files))
                {
                    Some(folder) => cache = folder,
                    None => own.push(path),
                }
            }
        }
        let all: BTreeSet<String> = own.iter().flat_map(|path| names(path)).collect();
        if all.is_empty() || all.len() > MOST_NAMES {
            return Ok(Vec::new());
        }
        let (changed, phrases) = (work.paths(), all.iter().map(String::as_str).collect::<Vec<_>>());
        let search = |tree: &Tree| trees.search(&tree.only(|it| changed.binary_search(it).is_ok()), &phrases);
        let (before, after) = (search(&work.start)?, search(&work.end)?);
        let new: BTreeSet<&String> = after.difference(&before).map(|(name, _)| name).collect();
        Ok(own.into_iter().filter(|path| names(path).iter().any(|name| new.contains(name))).cloned().collect())
    }

    pub(crate) fn without(&self, paths: &[TreePath]) -> Self {
        let mut rest = self.clone();
        paths.iter().for_each(|path| _ = rest.files.remove(path));
        rest
    }

    /// Names their state.
    pub(crate) fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.files.hash(&mut hasher);
        hasher.finish()
    }

    /// Copies them to the task's folder, where later edits do not reach them. Those that the repository's last such
    /// copy has are shared with it.
    pub(crate) fn keep(&self, trees: &Trees) -> Result<Self> {
        let kept = Self { source: trees.task_folder().join(KEPT), ..self.clone() };
        let note = with_suffix(&slots::stem(&self.root)?, ".kept");
        let last: Self = fs::read(&note).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        remove_all(&kept.source).and_then(|()| files::create_private_dir(&kept.source)).at("make", &kept.source)?;
        let is_shared = |path: &TreePath| {
            let to = path.under(&kept.source);
            last.root == self.root
                && last.files.get(path) == self.files.get(path)
                && path.under(&last.source).symlink_metadata().is_ok_and(|found| found.is_file())
                && to.parent().is_some_and(|folder| fs::create_dir_all(folder).is_ok())
                && fs::hard_link(path.under(&last.source), to).is_ok()
        };
        self.carry(
            &self.files.keys().filter(|path| !is_shared(path)).cloned().collect::<Vec<_>>(),
            &kept.source,
            None,
        )?;
        // Without the note, the next order only takes longer.
        let _ = serde_json::to_vec(&kept).map(|json| files::replace(&note, &json));
        Ok(kept)
    }

    /// Whether their bytes can still be had.
    pub(crate) fn is_at_hand(&self) -> bool {
        self.source.is_dir()
    }

    /// Removes what [`Self::keep`] made.
    pub(crate) fn discard(trees: &Trees) {
        // `prune` takes what could not be removed here.
        let _ = remove_all(&trees.task_folder().join(KEPT));
    }

    /// Gives all of them to a new worktree.
    pub(crate) fn carry_to(&self, tree: &Tree, moved: &Move) -> Result<()> {
        let is_free = |path: &&TreePath| tree.leaves_free(path);
        self.carry(&self.files.keys().filter(is_free).cloned().collect::<Vec<_>>(), &moved.to, Some(moved))
    }

    pub(super) fn carry(&self, paths: &[TreePath], to: &Path, moved: Option<&Move>) -> Result<()> {
        self.check_size()?;
        let carry = |path: &TreePath| match self.carry_one(path, to, moved) {
            // A cache comes and goes, and a container may have left files that are not the user's.
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => Ok(()),
            carried => carried.doing(|| format!("copy {path} to {}", to.display())),
        };
        parallel::map(paths, carry).into_iter().collect()
    }

    fn carry_one(&self, path: &TreePath, root: &Path, moved: Option<&Move>) -> io::Result<()> {
        let (from, to) = (path.under(&self.source), path.under(root));
        if path.is_folder() {
            return fs::create_dir_all(to);
        }
        to.parent().into_iter().try_for_each(fs::create_dir_all)?;
        let found = from.symlink_metadata()?;
        if found.is_symlink() {
            let target = fs::read_link(&from)?;
            let target = moved.map(|moved| moved.path(&target)).unwrap_or(target);
            return files::link(&target, &to, path.under(&self.root).is_dir());
        }
        if !found.is_file() {
            return Ok(());
        }
        // Python, make and others compare the times of files.
        if let Some(moved) = moved.filter(|_| found.len() <= LARGEST_TEXT) {
            let (bytes, mut file) = (fs::read(&from)?, files::create_private(&to)?);
            file.write_all(&moved.file(&bytes))?;
            file.set_modified(found.modified()?)?;
            return file.set_permissions(found.permissions());
        }
        fs::copy(&from, &to)?;
        let _ =
            File::options().read(true).write(cfg!(windows)).open(&to).and_then(|it| it.set_modified(found.modified()?));
        Ok(())
    }

    fn check_size(&self) -> Result<()> {
        if self.files.values().map(|seen| seen.length).sum::<u64>() <= MOST_CARRIED {
            return Ok(());
        }
        let mut sizes = BTreeMap::<TreePath, u64>::new();
        for (path, seen) in &self.files {
            *sizes.entry(path.folders().next().unwrap_or_else(|| path.clone())).or_default() += seen.length;
        }
        let (largest, size) = sizes.into_iter().max_by_key(|(_, size)| *size).unwrap_or_default();
        Err(Error::usage(format!(
            "the ignored files of {} take more than the limit of {} for a copy, and {largest} takes {}; to leave it \
             out, add the line `!/{largest}` to {INCLUDE_FILE}",
            self.root.display(),
            show_size(MOST_CARRIED),
            show_size(size),
        )))
    }

    /// What is needed to tell later whether they changed. Of those that `is_covered` names, small ones are read.
    pub(crate) fn guard(&self, is_covered: impl Fn(&TreePath) -> bool) -> Guarded {
        let small = self.files.iter().filter(|(path, seen)| seen.length <= LARGEST_TEXT && is_covered(path));
        let small = small.map(|(path, _)| path).filter(|path| !is_cache_file(&self.root, path, &TreeState::default()));
        let ids = small.filter_map(|path| Some((path.clone(), id_of(&self.root, path)?))).collect();
        Guarded { files: self.files.clone(), ids }
    }
}

fn id_of(root: &Path, path: &TreePath) -> Option<String> {
    let (place, is_readable) = (path.under(root), |found: &fs::Metadata| found.is_file() || found.is_symlink());
    raw_id(&place, &place.symlink_metadata().ok().filter(is_readable)?, true).ok()
}

/// The ignored files of a tree at one moment.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Guarded {
    files: Listing,
    ids: BTreeMap<TreePath, String>,
}

impl Guarded {
    pub(crate) fn paths(&self) -> impl Iterator<Item = &TreePath> {
        self.files.keys().filter(|path| !path.is_folder())
    }

    /// Those that are new, gone or different. A new file in a cache is none of them.
    pub(crate) fn changes(&self, now: &Ignored, known: &TreeState) -> Vec<TreePath> {
        let differs = |path: &&TreePath| match (self.files.get(path), Seen::at(&now.root, path), self.ids.get(path)) {
            (None, ..) => !is_cache_file(&now.root, path, known),
            (_, None, _) => true,
            (Some(then), Some(found), _) if *then == found => false,
            (.., Some(id)) => id_of(&now.root, path).as_ref() != Some(id),
            (Some(then), Some(found), None) => (then.length, then.modified) != (found.length, found.modified),
        };
        self.paths().chain(now.paths()).collect::<BTreeSet<_>>().into_iter().filter(differs).cloned().collect()
    }
}
