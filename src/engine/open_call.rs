//! Writing down what the supervisor sees: the log, and an observed call's events.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use super::CallWatcher;
use crate::base::digest::Digest;
use crate::base::files;
use crate::base::offload::Offload;
use crate::call::{CallEvents, Conclusion};
use crate::exec::{ChildListener, signal};
use crate::log::{Header, Sibling, Trailer, Writer};
use crate::model::{Stream, Usage};
use crate::observe::{Answer, Emit, Findings, NoEvents, Observer};
use crate::plan::Plan;
use crate::store::{Query, Store, ledger};

type Sidecar = CallEvents<Offload<File>>;

pub(super) struct OpenCall<'a> {
    pub(super) watcher: &'a mut dyn CallWatcher,
    writer: Writer,
    path: &'a Path,
    header: &'a Header,
    plan: &'a Plan,
    observer: Option<Observer<'a>>,
    sidecar: Option<Sidecar>,
    warnings: Vec<String>,
}

fn events<'a>(sidecar: &'a mut Option<Sidecar>, none: &'a mut NoEvents) -> &'a mut dyn Emit {
    sidecar.as_mut().map_or(none, |sidecar| &mut sidecar.events)
}

impl<'a> OpenCall<'a> {
    pub(super) fn new(
        mut writer: Writer,
        path: &'a Path,
        header: &'a Header,
        plan: &'a Plan,
        watcher: &'a mut dyn CallWatcher,
    ) -> Self {
        writer.keep_cached = !plan.in_pipeline;
        let observer = plan.observe.as_ref().map(|(format, recipe)| Observer::new(recipe, *format));
        Self { watcher, writer, path, header, plan, observer, sidecar: None, warnings: plan.warnings.clone() }
    }

    /// Events can be derived again, so losing them does not end the call.
    fn check_sidecar(&mut self, written: io::Result<()>) {
        if let Err(error) = written.and_then(|()| events(&mut self.sidecar, &mut NoEvents).flush()) {
            self.sidecar = None;
            let _ = fs::remove_file(Sibling::Events.of(self.path));
            self.warnings.push(format!(
                "the events file could not be written ({error}); `replay --events` derives them from the log"
            ));
        }
    }

    /// Seals the log. Also returns warnings that came too late to be in it.
    pub(super) fn finish(mut self, mut trailer: Trailer, store: &Store) -> io::Result<(Option<Findings>, Vec<String>)> {
        let mut found = None;
        if let Some(observer) = self.observer.take() {
            let stderr = observer.stderr_tail();
            let found =
                found.insert(observer.finish(self.plan.prompt.is_some(), events(&mut self.sidecar, &mut NoEvents)));
            trailer.session_id = found.session_id.clone();
            trailer.session_totals = found.session_totals.filter(|totals| *totals != Usage::default());
            if self.plan.resumes && trailer.session_totals.is_some() {
                trailer.totals_before = self.totals_before(store, found);
                if trailer.totals_before.is_none() {
                    self.warnings.push(
                        "the usage may cover the whole session, whose earlier calls are not in this log folder".into(),
                    );
                }
            }
            if let Answer::Said { text: Some(text), .. } = &found.answer {
                trailer.answer = Some(Digest::of(text.as_bytes()));
            }
            let conclusion = Conclusion::new(trailer.state, Some(&trailer), Some(found), &stderr);
            let closed = self.sidecar.take().map_or(Ok(()), |mut sidecar| {
                sidecar.close(found, &conclusion);
                sidecar.events.finish()?.finish().map(drop)
            });
            self.check_sidecar(closed);
            (trailer.verdict, trailer.reasons) = (Some(conclusion.verdict), conclusion.reasons);
        }
        trailer.warnings.append(&mut self.warnings);
        let id = &self.header.id;
        let entered = self.writer.finish(trailer, |seal| {
            ledger::append(&store.dir, &[ledger::LedgerLine { kind: ledger::LedgerKind::Sealed, seal, id }])
        })?;
        Ok((
            found,
            entered
                .err()
                .map(|error| format!("the call could not be entered in the ledger: {error}"))
                .into_iter()
                .collect(),
        ))
    }

    /// What the CLI last reported for this session, which it has now reported again.
    fn totals_before(&self, store: &Store, found: &Findings) -> Option<Usage> {
        let query = Query {
            session: Some(found.session_id.as_deref()?),
            element: Some(&self.header.element),
            ..Query::default()
        };
        store.select(&query).ok()?.iter().find_map(|row| store.open_listed(&row.id)?.log.trailer?.session_totals)
    }
}

impl ChildListener for OpenCall<'_> {
    fn started(&mut self, pid: u32) -> io::Result<()> {
        self.writer.set_pid(pid)?;
        if self.observer.is_some() {
            let created = files::create_private(&Sibling::Events.of(self.path));
            let opened = created
                .map(|file| self.sidecar = Some(CallEvents::open(Offload::new(file), &self.header.id, self.header)));
            self.check_sidecar(opened);
        }
        self.watcher.started(self.path);
        Ok(())
    }

    fn saw(&mut self, stream: Stream, chunk: &[u8], elapsed: Duration) -> io::Result<()> {
        let ms = self.writer.record(stream, chunk, elapsed.as_millis() as u64)?;
        match (&mut self.observer, stream) {
            (Some(observer), Stream::Stdout) => {
                let mut none = NoEvents;
                let out = events(&mut self.sidecar, &mut none);
                out.set_time(ms);
                observer.feed(chunk, out);
                self.watcher.progress(observer.so_far());
                self.check_sidecar(Ok(()));
            }
            (Some(observer), Stream::Stderr) => observer.feed_stderr(chunk),
            _ => {}
        }
        Ok(())
    }

    fn closing_grace(&self) -> Option<Duration> {
        self.observer.as_ref()?.grace()
    }

    fn cancel_request(&mut self) -> Option<i32> {
        let path = Sibling::Cancel.of(self.path);
        let request = fs::read_to_string(&path).ok().filter(|written| !written.is_empty())?;
        // Removed, so that only a second request counts as one.
        fs::remove_file(&path).ok()?;
        Some(request.parse().ok().filter(|signal| (1..32).contains(signal)).unwrap_or(signal::TERM))
    }
}
