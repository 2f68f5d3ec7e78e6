//! A call whose log is open: it writes down what the runner sees, and then seals the log.

mod secret_search;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use self::secret_search::SecretSearch;
use super::journal::JournalPlaces;
use super::live_events::LiveEvents;
use super::{CallWatcher, Progress};
use crate::base::files;
use crate::call::{CallEvents, NOTHING_SPENT, Recording};
use crate::exec::{ChildListener, signal};
use crate::log::{Header, Sibling, Trailer, Writer, secret_notes};
use crate::model::{Context, Error, Result, Setting, Stream};
use crate::observe::{Asides, Emit, Observer};
use crate::plan::{Environment, Plan};
use crate::store::Store;
use crate::store::ledger::{self, LedgerKind, LedgerLine};

pub(super) struct OpenCall<'a> {
    pub(super) watcher: &'a mut dyn CallWatcher,
    pub(super) path: PathBuf,
    pub(super) store: &'a Store,
    pub(super) writer: Writer,
    pub(super) header: &'a Header,
    pub(super) plan: &'a Plan,
    observer: Option<Observer<'a>>,
    pub(super) secrets: SecretSearch,
    /// Set if the run has a journal.
    pub(super) journal: Option<JournalPlaces>,
    /// What the call that is played back had.
    pub(super) played_asides: Option<Asides>,
    /// Only an observed call that has started has events.
    pub(super) events: Option<CallEvents<LiveEvents>>,
}

impl<'a> OpenCall<'a> {
    /// Writes the header. If that fails, nothing may run.
    pub(super) fn open(
        store: &'a Store,
        caller: &Environment,
        header: &'a Header,
        plan: &'a Plan,
        watcher: &'a mut dyn CallWatcher,
    ) -> Result<Self> {
        let path = store.path_of(&header.id);
        let created = files::create_private_dir(&store.dir).and_then(|()| Writer::create(&path, header));
        let mut writer = created.map_err(|error| {
            let action = format!("write a log in {}, so nothing was run", store.dir.display());
            Error::io(action, error).with_file(&store.dir).with_setting(Setting::LogDir)
        })?;
        if header.task.is_some() {
            let owner = ledger::owner_of(header.task.as_deref());
            // If the ledger cannot be written, the call says so when it ends.
            let _ = ledger::enter(
                &store.dir,
                LedgerLine { kind: LedgerKind::Started, seal: "-", id: &header.id, owner: Some(&owner) },
            );
        }
        writer.keep_cached = !plan.in_pipeline;
        let observer = plan.observe.as_ref().map(|(format, recipe)| Observer::new(recipe, *format));
        let secrets = SecretSearch::new(&plan.secret_values(caller.variables.iter().cloned()), header);
        Ok(Self {
            secrets,
            watcher,
            path,
            store,
            writer,
            header,
            plan,
            observer,
            events: None,
            journal: None,
            played_asides: None,
        })
    }

    pub(super) fn id(&self) -> &str {
        &self.header.id
    }

    pub(super) fn log_dir(&self) -> &Path {
        &self.store.dir
    }

    /// Seals the log and enters it in the ledger.
    pub(super) fn close(mut self, mut trailer: Trailer) -> Result<Recording> {
        trailer.warnings.extend(self.plan.warnings.iter().cloned());
        let findings = self.observer.take().map(|observer| self.judge(observer, &mut trailer));
        self.note_secrets(&mut trailer);
        let (store, id) = (self.store, &self.header.id);
        let owner = ledger::owner_of(self.header.task.as_deref());
        let enter = |seal: &str| {
            let entered =
                ledger::enter(&store.dir, LedgerLine { kind: LedgerKind::Sealed, seal, id, owner: Some(&owner) });
            // Read back, so that no receipt is given for a log that was removed meanwhile. The call still counts as
            // running here, so `prune` cannot be what removed it.
            (entered, store.recipes.open(&self.path))
        };
        let (entered, reopened) = self.writer.finish(trailer, enter).at("finish the log", &self.path)?;
        self.secrets.remove_spool(&self.path);
        let mut recording = reopened?.with_findings(findings);
        if let Err(error) = entered {
            recording.log.doubts.push(format!("the call could not be entered in the ledger: {error}"));
        }
        Ok(recording)
    }

    fn note_secrets(&mut self, trailer: &mut Trailer) {
        let notes = &self.secrets.notes;
        if !notes.is_empty()
            && let Err(error) = self.writer.add_section(secret_notes::SECTION, |out| secret_notes::write(notes, out))
        {
            trailer
                .warnings
                .push(format!("a secret variable's value is in this log, and masking may miss it: {error}"));
        }
    }

    pub(super) fn send_events(&mut self) {
        if let Some(framed) = &mut self.events {
            // `LiveEvents` keeps its errors for the end.
            let _ = framed.events.flush();
            framed.events.destination().show(self.watcher);
        }
    }
}

impl ChildListener for OpenCall<'_> {
    fn started(&mut self, pid: u32) -> io::Result<()> {
        self.writer.set_pid(pid)?;
        self.secrets.spool_notes(&self.path)?;
        if self.observer.is_some() {
            let destination = LiveEvents::beside(&self.path, self.watcher);
            self.events = Some(CallEvents::open(destination, &self.header.id, self.header));
        }
        self.watcher.started(&self.path);
        self.send_events();
        Ok(())
    }

    fn saw(&mut self, stream: Stream, chunk: &[u8], elapsed: Duration) -> io::Result<()> {
        // The note comes first, so that no kill leaves a secret without one.
        self.secrets.feed(secret_notes::Place::of(stream), chunk);
        self.secrets.spool_notes(&self.path)?;
        let ms = self.writer.record(stream, chunk, elapsed.as_millis() as u64)?;
        match (&mut self.observer, &mut self.events, stream) {
            (Some(observer), Some(framed), Stream::Stdout) => {
                framed.events.set_time(ms);
                observer.feed(chunk, &mut framed.events);
                let found = observer.so_far();
                let usage = if self.header.playback.is_some() { NOTHING_SPENT } else { found.usage() };
                self.watcher.progress(&Progress { tool: found.tool.as_deref(), usage });
                self.send_events();
            }
            (Some(observer), _, Stream::Stderr) => observer.feed_stderr(chunk),
            _ => {}
        }
        Ok(())
    }

    fn closing_grace(&self) -> Option<Duration> {
        self.observer.as_ref()?.grace()
    }

    fn cancel_request(&mut self) -> Option<i32> {
        let path = Sibling::Cancel.of(&self.path);
        let request = fs::read_to_string(&path).ok().filter(|written| !written.is_empty())?;
        // Removed, so that only a second request counts as one.
        fs::remove_file(&path).ok()?;
        Some(request.parse().ok().filter(|signal| (1..32).contains(signal)).unwrap_or(signal::TERM))
    }
}
