//! One planned call, in stages: open its log, run it, and close the log.

mod changes;
mod child;
mod ending;
mod feed;
mod header;
mod journal;
mod judge;
pub(crate) mod live;
mod live_events;
mod open_call;
mod overlaps;
mod playback;
mod recorded_patch;
mod runner;
mod side_file;
mod watcher;

use std::time::Duration;

use open_call::OpenCall;
pub(crate) use playback::Playback;
use playback::Player;
use runner::{Outcome, Runner};
pub use watcher::{CallWatcher, Progress, Uncaptured};

use crate::call::Recording;
use crate::exec::{Cancel, Delivery};
use crate::model::{Format, Result, State};
use crate::plan::{Environment, Plan};
use crate::spec::recipe::Recipe;
use crate::store::Store;

pub(crate) struct Engine<'a> {
    pub(crate) store: &'a Store,
    pub(crate) caller: &'a Environment,
    pub(crate) cancel: &'a Cancel,
    /// Whether this process runs no other call.
    pub(crate) sole_call: bool,
}

pub(crate) struct Finished {
    pub(crate) recording: Recording,
    /// The output that the watcher has yet to take.
    pub(crate) delivery: Option<Delivery>,
}

impl Engine<'_> {
    /// Makes the call, and again while it cannot start and has retries left.
    /// An error means that there is no finished record.
    pub(crate) fn call(&self, plan: &Plan, watcher: &mut dyn CallWatcher) -> Result<Finished> {
        let (mut id, mut pause) = (plan.id.clone(), Duration::from_millis(100));
        for _ in 0..plan.retries {
            let finished = self.attempt(plan, id.take(), &*self.runner(plan), watcher)?;
            if !matches!(finished.recording.log.state, State::NotFound | State::SpawnError) {
                return Ok(finished);
            }
            watcher.retrying(&finished.recording.brief()?);
            self.cancel.sleep(pause);
            pause = (pause * 2).min(Duration::from_secs(2));
        }
        self.attempt(plan, id, &*self.runner(plan), watcher)
    }

    /// Makes the call with a recording or a stub in place of its CLI. What is refused stays refused.
    pub(crate) fn play(&self, plan: &Plan, playback: &Playback, watcher: &mut dyn CallWatcher) -> Result<Finished> {
        if plan.refusal.is_some() {
            return self.call(plan, watcher);
        }
        let mut plan = plan.clone();
        if matches!(playback, Playback::Stub(_)) {
            // A stub is the answer itself, and not a stream that holds one.
            plan.observe = plan.observe.map(|_| (Format::Text, Recipe::default()));
        }
        let player = Player { playback, caller: self.caller, cancel: self.cancel };
        self.attempt(&plan, plan.id.clone(), &player, watcher)
    }

    fn runner<'a>(&'a self, plan: &'a Plan) -> Box<dyn Runner + 'a> {
        match child::Child::find(plan, self.caller, self.cancel, self.sole_call) {
            Ok(child) => Box::new(child),
            Err(unstarted) => Box::new(unstarted),
        }
    }

    fn attempt(
        &self,
        plan: &Plan,
        id: Option<String>,
        runner: &dyn Runner,
        watcher: &mut dyn CallWatcher,
    ) -> Result<Finished> {
        let mut header = header::header(plan, self.caller, self.store, id, runner.program());
        (header.playback, header.trial) = (runner.playback(), plan.trial);
        let mut call = OpenCall::open(self.store, self.caller, &header, plan, watcher)?;
        // The supervisor reaps every child of this process while it runs, so git must run before and after it.
        let watch = if runner.starts() { call.watch_tree(self.caller) } else { None };
        let Outcome { mut trailer, delivery } = runner.run(&mut call)?;
        if let Some(watch) = watch {
            call.record_changes(watch, &mut trailer);
        }
        Ok(Finished { recording: call.close(trailer)?, delivery })
    }
}
