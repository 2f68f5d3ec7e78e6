//! Handing a chain to a process that outlives its caller.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::Stdio;

use serde::{Deserialize, Serialize};

use super::check::node::Feeder;
use super::playback::Substitutes;
use super::run::copy_own_stdin;
use super::run::spool::Spool;
use super::{Chain, ChainWatcher, Checked};
use crate::base::clock::Moment;
use crate::engine::live;
use crate::exec::recorders;
use crate::log::new_id;
use crate::model::{Context, Error, Result};
use crate::registry::{PackedRegistry, Registry};
use crate::store::Store;

/// All that the other process needs. The chain's text goes along, so that what runs is what was checked.
#[derive(Serialize, Deserialize)]
struct Handover {
    registry: PackedRegistry,
    path: OsString,
    text: String,
    vars: BTreeMap<String, String>,
    jobs: usize,
    resume: bool,
    task: Option<String>,
    approved: Vec<String>,
    max_cost: Option<f64>,
    substitutes: Substitutes,
}

/// What the other process says once, on a line of its stdout.
#[derive(Serialize, Deserialize)]
pub(crate) enum Announcement {
    Began {
        task: String,
    },
    /// Wrong usage, which only claiming the run could show.
    Refused {
        why: String,
    },
}

impl Checked<'_> {
    /// Gives the task's id once the run holds its lock, so that `wait` and `cancel` can find it.
    pub(crate) fn detach(&self, store: &Store, registry: &Registry, watcher: &dyn ChainWatcher) -> Result<String> {
        let recorder = self.recorder.ok_or_else(|| {
            Error::usage("a detached chain needs a cli-gateway binary to run it; name one with `Gateway::recorder`")
        })?;
        let input = self.spool_for_later(store, watcher)?;
        let stdin = match &input {
            Some(spool) => File::open(&spool.file.0).at("read", &spool.file.0)?.into(),
            None => Stdio::null(),
        };
        let Chain {
            source,
            file: _,
            path,
            vars,
            jobs,
            resume,
            task,
            input: _,
            cancel,
            approved,
            max_cost,
            substitutes,
            checks: _,
            untrusted: _,
        } = self.chain.clone();
        if cancel.is_cancelled() {
            return Err(Error::usage("the chain was cancelled before it started"));
        }
        let (registry, path, text) = (PackedRegistry::of(registry), path.into(), source.text);
        let handover = Handover { registry, path, text, vars, jobs, resume, task, approved, max_cost, substitutes };
        let file = live::write_plan(store, &new_id(Moment::now(), "chain"), &handover)?;
        let line = recorders::detach(recorder, "--chain", &file.0, stdin, None);
        match line
            .and_then(|line| Ok(serde_json::from_str(&line)?))
            .doing(|| "start the chain in the background".into())?
        {
            Announcement::Began { task } => Ok(task),
            Announcement::Refused { why } => Err(Error::usage(why)),
        }
    }

    /// The caller's stdin may end with the caller, so all of it is read now. A terminal goes back to the shell.
    fn spool_for_later(&self, store: &Store, watcher: &dyn ChainWatcher) -> Result<Option<Spool>> {
        if !self.nodes.iter().any(|node| node.from.contains(&Feeder::Stdin)) {
            return Ok(None);
        }
        match &self.chain.input {
            Some(input) => Spool::fill(store, |out| out.write_all(input)).map(Some),
            None if self.caller.stdin_is_terminal || !self.caller.shares_streams => Ok(None),
            None => Spool::fill(store, |out| copy_own_stdin(out, &self.chain.cancel, watcher)).map(Some),
        }
    }
}

impl Chain {
    /// The other end of [`Checked::detach`].
    pub(crate) fn take_over(file: &Path) -> Result<(Self, Registry)> {
        let Handover { registry, path, text, vars, jobs, resume, task, approved, max_cost, substitutes } =
            live::take_over(file)?;
        Ok((
            Self { vars, jobs, resume, task, approved, max_cost, substitutes, ..Self::from_text(path, &text)? },
            registry.unpack()?,
        ))
    }
}
