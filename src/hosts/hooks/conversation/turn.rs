//! What is kept of a conversation between one hook and the next.

use std::fs::{self, File};
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::clock::Moment;
use crate::base::digest::Digest;
use crate::base::files::{self, with_suffix};
use crate::hosts::hooks::consent;
use crate::model::{Context, Error, Result};
use crate::workspace::trees::TreeId;
use crate::workspace::{Rules, TreePath, TreeState};

/// A turn that was interrupted has no stop. After so long, the next prompt starts a new one all the same.
const ABANDONED: Duration = Duration::from_hours(4);
const FORGOTTEN: Duration = Duration::from_hours(48);
const MOST_TRANSCRIPT: u64 = 64 << 20;

/// From the user's prompt until the agent is let go. Times are in microseconds since the epoch.
#[derive(Serialize, Deserialize)]
pub(super) struct Turn {
    #[serde(skip)]
    pub(super) file: PathBuf,
    pub(super) began: i64,
    pub(super) ended: Option<i64>,
    pub(super) rules: Rules,
    /// The name of the tree at the start, and those of its files that git does not have.
    pub(super) start: String,
    pub(super) uncommitted: TreeId,
    /// The host's transcript, and how long it was at the start.
    pub(super) transcript: Option<(PathBuf, u64)>,
    pub(super) returns: u32,
    /// The name of the tree that was last judged, and what the user is to be told if the agent stops there.
    pub(super) judged: Option<(String, String)>,
    /// The files that had changed by then.
    pub(super) changed: Vec<TreePath>,
    /// What earlier turns of this conversation changed, with when each ended.
    pub(super) earlier: Vec<(i64, Vec<TreePath>)>,
}

fn is_older(time: i64, limit: Duration) -> bool {
    Moment::now().micros().saturating_sub(time) > limit.as_micros() as i64
}

impl Turn {
    /// The turns of one tree are in one folder.
    pub(super) fn file_of(root: &Path, task: &str) -> Result<PathBuf> {
        let name = |bytes: &[u8]| Digest::of(bytes).sha256[..16].to_owned();
        let all = consent::folder().ok_or_else(|| Error::usage("there is no home folder; set HOME"))?;
        let folder = all.join(name(root.as_os_str().as_encoded_bytes()));
        files::create_private_dir(&folder).at("create", &folder)?;
        Ok(folder.join(name(task.as_bytes()) + ".json"))
    }

    fn root_file(task: &str) -> Option<PathBuf> {
        Some(consent::folder()?.join(format!("{:.16}.open", Digest::of(task.as_bytes()).sha256)))
    }

    pub(super) fn note_root(task: &str, root: &Path) -> Result<()> {
        Self::root_file(task)
            .map_or(Ok(()), |file| fs::write(&file, root.to_string_lossy().as_bytes()).at("write", &file))
    }

    pub(super) fn forget_root(task: &str) {
        let _ = Self::root_file(task).map(fs::remove_file);
    }

    /// The tree in which this conversation has a turn open.
    pub(super) fn open_root(task: &str) -> Option<PathBuf> {
        let root = PathBuf::from(fs::read_to_string(Self::root_file(task)?).ok()?);
        Self::read(&Self::file_of(&root, task).ok()?)?.is_open().then_some(root)
    }

    pub(super) fn read(file: &Path) -> Option<Self> {
        Some(Self { file: file.into(), ..serde_json::from_slice(&fs::read(file).ok()?).ok()? })
    }

    pub(super) fn is_open(&self) -> bool {
        self.ended.is_none() && !is_older(self.began, ABANDONED)
    }

    pub(super) fn save(&self) -> Result<()> {
        let draft = with_suffix(&self.file, ".new");
        let write = || fs::write(&draft, serde_json::to_vec(self)?).and_then(|()| fs::rename(&draft, &self.file));
        write().at("write", &self.file)
    }

    fn tree_file(&self) -> PathBuf {
        self.file.with_extension("tree")
    }

    pub(super) fn save_start(&self, tree: &TreeState) -> Result<()> {
        File::create(self.tree_file()).and_then(|mut file| tree.write(&mut file)).at("write", &self.tree_file())
    }

    pub(super) fn read_start(&self) -> Result<TreeState> {
        File::open(self.tree_file())
            .and_then(|file| TreeState::read(BufReader::new(file)))
            .at("read", &self.tree_file())
    }

    /// The other conversations of its tree. Those of long ago are removed on the way.
    pub(super) fn others(&self) -> Vec<Self> {
        let files = self.file.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
        let files =
            files.map(|it| it.path()).filter(|it| *it != self.file && it.extension().is_some_and(|it| it == "json"));
        let (old, others): (Vec<_>, _) =
            files.filter_map(|it| Self::read(&it)).partition(|it| is_older(it.began, FORGOTTEN));
        old.iter().for_each(|turn| drop(fs::remove_file(turn.tree_file()).and(fs::remove_file(&turn.file))));
        others
    }

    /// What the next turn is to remember of this one and those before it.
    pub(super) fn into_earlier(mut self) -> Vec<(i64, Vec<TreePath>)> {
        self.earlier.push((self.ended.unwrap_or(self.began), self.changed));
        self.earlier.retain(|(ended, changed)| !changed.is_empty() && !is_older(*ended, ABANDONED));
        self.earlier
    }

    /// A conversation that was interrupted and left writes no more.
    pub(super) fn has_been_silent_since(&self, time: i64) -> bool {
        let written = self.transcript.as_ref().and_then(|(path, _)| path.metadata().ok());
        written.is_some_and(|file| files::changed_micros(&file) < time)
    }

    /// What the host has written down since the start.
    pub(super) fn transcript(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        if let Some((mut file, start)) =
            self.transcript.as_ref().and_then(|(path, start)| Some((File::open(path).ok()?, start)))
        {
            let _ = file.seek(SeekFrom::Start(*start)).and_then(|_| file.take(MOST_TRANSCRIPT).read_to_end(&mut bytes));
        }
        bytes
    }
}
