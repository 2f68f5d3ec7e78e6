//! Which runs of chains are live.
//!
//! Each run holds a lock on a file of its own in `.runs`, which the system drops however the process ends. The name
//! says whose it is, since on Windows nobody else can read a locked file. The file lists the plans that the run has
//! handed over, so that they can be cleared after a kill. Two empty files may stand beside it: one whose suffix
//! names the run's task, and a request to stop, which the run looks for. So no process is ever signalled by its id.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use super::Store;
use crate::base::digest::{Digest, random_tag};
use crate::base::files::{self, Scratch};
use crate::base::locks;
use crate::exec::Cancel;
use crate::log::Sibling;
use crate::model::{Context, Result};

pub(super) const FOLDER: &str = ".runs";
const TURN_FILE: &str = "resume";
const TURN_PATIENCE: Duration = Duration::from_secs(5);
const CANCEL: &str = ".cancel";
const POLL: Duration = Duration::from_millis(50);

/// Marks a run as live until it is dropped.
pub(crate) struct RunLock {
    /// It goes before the lock does, so only a run that died leaves it unlocked.
    service: Option<Service>,
    /// `None` in a folder that offers no locks.
    file: Option<File>,
    path: Scratch,
}

/// What lets other processes find a run by its task, and stop it.
struct Service {
    _task_mark: Scratch,
    /// The thread that looks for requests ends when this is dropped.
    _listening: Sender<()>,
}

impl RunLock {
    /// Lets `wait` and `cancel` find the run by its task. A request to stop goes to `cancel`.
    pub(crate) fn serve(&mut self, task: &str, cancel: &Cancel) -> Result<()> {
        let mark = Scratch(files::with_suffix(&self.path.0, &task_suffix(task)));
        files::create_private(&mark.0).at("write", &mark.0)?;
        let (request, cancel) = (files::with_suffix(&self.path.0, CANCEL), cancel.clone());
        let (listening, ended) = mpsc::channel();
        let listen = move || {
            while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                // Removed, so that only a second request counts as one.
                if fs::remove_file(&request).is_ok() {
                    cancel.cancel();
                }
            }
        };
        thread::Builder::new().spawn(listen).doing(|| "listen for requests to stop the chain".into())?;
        self.service = Some(Service { _task_mark: mark, _listening: listening });
        Ok(())
    }

    /// Call this before the plan is written.
    pub(crate) fn note_plan(&self, id: &str) -> io::Result<()> {
        self.file.as_ref().map_or(Ok(()), |mut file| file.write_all(format!("{id}\n").as_bytes()))
    }
}

/// A run, as the name of its lock file gives it.
pub(crate) struct Holder {
    chain: String,
    pub(crate) run: String,
    pub(crate) pid: String,
    path: PathBuf,
}

impl Holder {
    fn at(path: PathBuf) -> Option<Self> {
        let name = path.file_name()?.to_str()?.to_owned();
        let [chain, run, pid, _tag] = name.split('.').collect::<Vec<_>>()[..] else { return None };
        Some(Self { chain: chain.into(), run: run.into(), pid: pid.into(), path })
    }

    /// Asks the run to stop. The request is withdrawn when this is dropped.
    pub(crate) fn request_cancel(&self) -> io::Result<Scratch> {
        let path = Scratch(files::with_suffix(&self.path, CANCEL));
        files::private().create(true).truncate(true).open(&path.0).map(|_| path)
    }

    pub(crate) fn is_live(&self) -> bool {
        File::open(&self.path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

fn short_digest(text: &str) -> String {
    Digest::of(text.as_bytes()).sha256[..16].to_owned()
}

fn task_suffix(task: &str) -> String {
    format!(".{}", short_digest(task))
}

/// A run's id may come from a log, so it is not trusted to be a file name.
fn in_a_name(run: &str) -> String {
    run.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(64).collect()
}

impl Store {
    pub(crate) fn lock_run(&self, chain_key: &str, run: &str) -> Result<RunLock> {
        let name = format!("{}.{}.{}.{}", short_digest(chain_key), in_a_name(run), std::process::id(), random_tag());
        let lock = || {
            let path = Scratch(self.create_runs_folder()?.join(name));
            let mut file = files::create_private(&path.0)?;
            match locks::lock_within(&file, TURN_PATIENCE, "another process holds the new run's lock") {
                // Nothing resumes or prunes in such a folder, and the run's calls warn of it.
                Err(error) if locks::is_not_offered(&error) => return Ok(RunLock { service: None, file: None, path }),
                locked => locked?,
            }
            // Only a file that is not empty is ever cleared, so this one was safe before it was locked.
            file.write_all(b"\n")?;
            Ok(RunLock { service: None, file: Some(file), path })
        };
        lock().at("write a log in", &self.dir)
    }

    /// Keeps other resumes from starting until the file is dropped, so that each sees the lock of the one before.
    pub(crate) fn take_turn_to_resume(&self) -> Result<File> {
        let take = || {
            let file = files::private().create(true).open(self.create_runs_folder()?.join(TURN_FILE))?;
            let advice = "another resume or a prune holds it; try again, and continue that one if it is suspended";
            locks::lock_within(&file, TURN_PATIENCE, advice).map_err(locks::explain).map(|()| file)
        };
        take().at("take a turn among the chains of", &self.dir)
    }

    /// Whether some process is running or resuming this run now.
    pub(crate) fn run_is_live(&self, run: &str) -> bool {
        let run = in_a_name(run);
        self.holders().any(|holder| holder.run == run && holder.is_live())
    }

    pub(crate) fn live_run_of(&self, chain_key: &str) -> Option<Holder> {
        let chain = short_digest(chain_key);
        self.holders().find(|holder| holder.chain == chain && holder.is_live())
    }

    /// The runs of a task that have not come to their end: the live ones, and dead ones that are not cleared yet.
    pub(crate) fn runs_of_task(&self, task: &str) -> Vec<Holder> {
        let suffix = task_suffix(task);
        self.holders().filter(|holder| files::with_suffix(&holder.path, &suffix).exists()).collect()
    }

    /// Removes what killed runs have left. What cannot be removed now is tried again by the next run.
    pub(crate) fn clear_dead_runs(&self) {
        for holder in self.holders() {
            let was_locked = fs::metadata(&holder.path).is_ok_and(|file| file.len() > 0);
            if !was_locked || holder.is_live() {
                continue;
            }
            let Ok(plans) = fs::read_to_string(&holder.path) else { continue };
            for id in plans.lines().filter(|id| Path::new(id).file_name() == Some(id.as_ref())) {
                let _ = fs::remove_file(Sibling::Plan.of(&self.path_of(id)));
            }
            // A file beside the lock has the lock's name and one more suffix.
            for path in self.run_files().filter(|path| path.with_extension("") == holder.path) {
                let _ = fs::remove_file(path);
            }
            let _ = fs::remove_file(&holder.path);
        }
    }

    fn holders(&self) -> impl Iterator<Item = Holder> {
        self.run_files().filter_map(Holder::at)
    }

    fn run_files(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(self.dir.join(FOLDER)).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    fn create_runs_folder(&self) -> io::Result<PathBuf> {
        let folder = self.dir.join(FOLDER);
        files::create_private_dir(&folder).map(|()| folder)
    }
}
