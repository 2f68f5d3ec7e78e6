//! `hook prompt` and `hook stop`: judging what an agent changed in one turn of an ordinary conversation.
//!
//! A host's prompt event does not mean that the user spoke, so only one that finds no turn open starts a turn.

mod turn;
mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use self::turn::Turn;
use super::consent;
use super::host::HookHost;
use crate::base::clock::Moment;
use crate::base::digest::Digest;
use crate::base::text::{count, excerpt, without_lone_surrogates};
use crate::exec::LINEAGE;
use crate::gateway::Gateway;
use crate::model::{Error, Result};
use crate::spec::project::ProjectFile;
use crate::work::Desk;
use crate::work::acceptance::Acceptance;
use crate::work::change::Subject;
use crate::work::checks::CheckOptions;
use crate::work::judge::FaultKind;
use crate::work::terms::{Sealer, Terms};
use crate::workspace::{TreePath, TreeState, Workspace};

const MOST_RETURNS: u32 = 3;
/// How long before the host's limit the checks are stopped, and how long they then get to end.
const MARGIN: Duration = Duration::from_secs(10);
const GRACE: Duration = Duration::from_secs(4);

/// One hook's call, in a project that has asked for it.
pub(crate) struct Conversation {
    host: HookHost,
    input: Value,
    root: PathBuf,
    task: String,
    began: Instant,
}

/// What came of a stop.
struct Said {
    to_user: String,
    to_agent: Option<String>,
}

impl Conversation {
    /// `None` if the hook has nothing to do here. That is quick to tell, since it runs in every project.
    pub(crate) fn of(host: &str, input: &str) -> Option<Self> {
        // Inside one of our calls, the work is judged by its order.
        let (began, _) = (Instant::now(), std::env::var_os(LINEAGE).is_none().then_some(())?);
        let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
        let input = parse(input).or_else(|| parse(&without_lone_surrogates(input)))?;
        let session = input["session_id"].as_str().or(input["sessionId"].as_str()).unwrap_or_default();
        let task = format!("{host}-{:.8}", Digest::of(session.as_bytes()).sha256);
        // The agent may have gone to another folder since its turn began.
        let here = || Workspace::root_of(input["cwd"].as_str().unwrap_or(".").as_ref(), &[]);
        let root = Turn::open_root(&task).or_else(here)?;
        let host = consent::is_given(&root, host).then(|| HookHost::named(host).ok())??;
        Some(Self { host, input, root, task, began })
    }

    /// Keeps the tree. Some hosts show the model what a prompt hook prints, so only a fault is told.
    pub(crate) fn prompt(&self, gateway: &Gateway) -> Option<String> {
        let fault = gateway.desk().and_then(|desk| self.begin(&desk)).err()?;
        Some(
            self.host.reply(
                &format!("cli-gateway: this turn will not be judged: {}", excerpt(&fault.to_string(), 400)),
                None,
            ),
        )
    }

    fn begin(&self, desk: &Desk) -> Result<()> {
        let file = Turn::file_of(&self.root, &self.task)?;
        let last = Turn::read(&file);
        if last.as_ref().is_some_and(Turn::is_open) {
            return Ok(());
        }
        // If what follows fails, the stop must not take the last turn's start for this one's.
        let _ = std::fs::remove_file(&file);
        let mut workspace = desk.workspace(&self.root, None)?;
        let (trees, tree) = (workspace.trees(&self.task)?, workspace.snapshot()?);
        let transcript =
            self.input["transcript_path"].as_str().or(self.input["transcriptPath"].as_str()).map(Path::new);
        let turn = Turn {
            file,
            began: Moment::now().micros(),
            ended: None,
            rules: workspace.rules().clone(),
            start: tree.name(),
            uncommitted: trees.keep(&workspace.uncommitted_files(&trees)?)?,
            transcript: transcript.map(|path| (path.into(), path.metadata().map_or(0, |file| file.len()))),
            returns: 0,
            judged: None,
            changed: Vec::new(),
            earlier: last.map(Turn::into_earlier).unwrap_or_default(),
        };
        turn.save_start(&tree).and_then(|()| turn.save()).and_then(|()| Turn::note_root(&self.task, &self.root))
    }

    /// Gives what the hook is to print. It returns before the host's time limit, whatever the checks do.
    pub(crate) fn stop(self, gateway: &Gateway) -> Option<String> {
        if !self.host.is_the_end(&self.input) {
            return None;
        }
        let (this, options, (sender, outcome)) = (std::sync::Arc::new(self), CheckOptions::default(), mpsc::channel());
        let (judging, desk, cancel) = (this.clone(), gateway.desk(), options.cancel.clone());
        let _ = thread::Builder::new().spawn(move || sender.send(desk.and_then(|desk| judging.end(&desk, &options))));
        let limit = Duration::from_secs(this.patience());
        let limit = limit - MARGIN.min(limit / 2);
        let said = outcome.recv_timeout(limit.saturating_sub(this.began.elapsed())).unwrap_or_else(|_| {
            cancel.cancel();
            let _ = outcome.recv_timeout(GRACE);
            let limit = limit.as_secs();
            Err(Error::invalid(format!(
                "the checks did not end within {limit} s; run `cli-gateway judge --keep-green`"
            )))
        });
        if !matches!(said, Ok(Some(Said { to_agent: Some(_), .. }))) {
            Turn::forget_root(&this.task);
        }
        let Said { to_user, to_agent } = match said {
            Ok(said) => said?,
            Err(error) => {
                let turn = Turn::file_of(&this.root, &this.task).ok().and_then(|file| Turn::read(&file));
                let _ = turn.map(|turn| Turn { ended: Some(Moment::now().micros()), ..turn }.save());
                Said { to_user: format!("not judged: {}", excerpt(&error.to_string(), 400)), to_agent: None }
            }
        };
        Some(this.host.reply(&format!("cli-gateway: {to_user}"), to_agent.as_deref()))
    }

    /// In seconds. The user may have changed the limit in the host's settings.
    fn patience(&self) -> u64 {
        let (own, timeout) = (crate::hosts::install::hooks::timeout_of(&self.host), &self.host.timeout);
        own.map_or(timeout.seconds, |own| (own.saturating_mul(timeout.seconds) / timeout.value).min(timeout.seconds))
    }

    fn end(&self, desk: &Desk, options: &CheckOptions) -> Result<Option<Said>> {
        let unseen = || Error::invalid("the start of this turn was not seen; the next turn will be");
        let mut turn = Turn::read(&Turn::file_of(&self.root, &self.task)?).ok_or_else(unseen)?;
        let mut workspace = desk.workspace(&self.root, Some(turn.rules.clone()))?;
        let trees = workspace.trees(&self.task)?;
        let kept = trees.load(&turn.uncommitted)?;
        let after = workspace.snapshot_with(&kept.files)?;
        let (name, was_open) = (after.name(), turn.ended.replace(Moment::now().micros()).is_none());
        let told = |words: String| Some(Said { to_user: words, to_agent: None });
        if name == turn.start || turn.judged.as_ref().is_some_and(|(judged, _)| *judged == name) {
            let last = turn.judged.clone().filter(|_| was_open);
            turn.save()?;
            return Ok(last.and_then(|(judged, words)| {
                told(if judged == name { words } else { "the agent has undone its changes".into() })
            }));
        }
        let mut before = turn.read_start()?;
        turn.changed = before.differences(&after);
        let theirs = anothers(&turn, &after);
        theirs.keys().for_each(|path| before.set(path, after.get(path)));
        let has_own = turn.changed.len() > theirs.len();
        // What may be ours too stays on our list, so that the other is not blamed for it when it stops.
        turn.changed.retain(|path| theirs.get(path) != Some(&Whose::Theirs));
        let aside = (!theirs.is_empty()).then(|| {
            format!("not judged: {}, which another conversation may have changed", count(theirs.len(), "file"))
        });

        let since = workspace.between(&trees, (before, &kept), after)?;
        let sealer = Sealer { desk, trees: &trees, root: &self.root, folder: &self.root, options };
        let mut terms = sealer
            .seal(ProjectFile::of(&trees, &since.work.start)?, &Terms::new().keep_green(true).known_failure("*"))?;
        if terms.checks.is_empty() {
            terms.checks = sealer.found_checks(&[&since.work.start, &since.work.end])?;
        }
        let subject = Subject { task: &self.task, workspace, trees: &trees, folder: &self.root, since };
        let judged = has_own.then(|| desk.judge_subject(subject, &terms, options, |_, _| {})).transpose()?;
        let judged = judged.filter(|it| !it.all_faults().any(|fault| fault.kind == FaultKind::NothingChanged));
        let line = |own: Option<String>| {
            Some(own.into_iter().chain(aside.clone()).collect::<Vec<_>>().join("; ")).filter(|it| !it.is_empty())
        };
        let last_words = line(judged.as_ref().map(|it| match it.accepted {
            true => words::passed(it),
            false => format!("STILL WRONG: {}", words::faults(it)),
        }));
        turn.judged = last_words.clone().map(|words| (name, words));
        let is_mendable = |it: &&Acceptance| it.all_faults().any(|fault| fault.kind.is_the_works());
        let Some(rejected) = judged.as_ref().filter(is_mendable).filter(|_| turn.returns < MOST_RETURNS) else {
            return turn.save().map(|()| last_words.and_then(told));
        };
        // The count is on disk before the agent is sent back, so that no host can loop.
        Turn { ended: None, returns: turn.returns + 1, ..turn }.save()?;
        Ok(Some(Said {
            to_user: format!("sent back: {}", words::faults(rejected)),
            to_agent: Some(words::for_the_agent(rejected)),
        }))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Whose {
    Theirs,
    Unknown,
}

/// Those of the turn's files that another conversation may have changed meanwhile. One that only this conversation's
/// transcript names is this one's.
fn anothers(turn: &Turn, now: &TreeState) -> BTreeMap<TreePath, Whose> {
    let (mut found, mut own_words) = (BTreeMap::new(), None);
    for other in turn.others() {
        let mut changed: BTreeSet<TreePath> = BTreeSet::new();
        changed.extend(
            other.earlier.iter().filter(|(ended, _)| *ended > turn.began).flat_map(|(_, paths)| paths).cloned(),
        );
        match other.ended {
            Some(ended) => changed.extend(other.changed.iter().filter(|_| ended > turn.began).cloned()),
            None if other.is_open() && !other.has_been_silent_since(turn.began) => {
                changed.extend(other.read_start().map(|start| start.differences(now)).unwrap_or_default());
            }
            None => {}
        }
        changed.retain(|path| turn.changed.binary_search(path).is_ok());
        if !changed.is_empty() {
            let (own, theirs) = (own_words.get_or_insert_with(|| turn.transcript()), other.transcript());
            let names = |words: &[u8], path: &TreePath| memchr::memmem::find(words, path.name()).is_some();
            for path in changed {
                let whose = match (other.ended, names(own, &path), names(&theirs, &path)) {
                    (None, true, false) => continue,
                    (Some(_), ..) | (None, false, true) => Whose::Theirs,
                    (None, ..) => Whose::Unknown,
                };
                found.insert(path, whose);
            }
        }
    }
    found
}
