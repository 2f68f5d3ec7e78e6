//! Which calls of a chain are answered by a recording or a stub, and by which.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::check::node::Node;
use super::run::Run;
use super::{Chain, Checked};
use crate::base::digest::Digest;
use crate::base::files::expand_home;
use crate::base::text::{excerpt, printable, suggestion};
use crate::call::GatewayResult;
use crate::engine::Playback;
use crate::log::STUB;
use crate::model::{Error, Result};
use crate::plan::Plan;
use crate::share::bundle::Contents;
use crate::store::Store;
use crate::store::recordings::Recordings;

/// What the caller has asked to stand in for agents.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Substitutes {
    task: Option<String>,
    /// The answers, by step.
    stubs: BTreeMap<String, String>,
}

impl Chain {
    /// Answers each prompted call from this task's recording of the same step, item and try, and applies its patch.
    /// Other calls run for real, and the agent CLIs need not be installed. A name that is no task in the log folder
    /// is taken for the path of a bundle.
    pub fn playback(mut self, task: impl Into<String>) -> Self {
        self.substitutes.task = Some(task.into());
        self
    }

    /// Answers a prompted step with this text, for every item and try, without running its CLI.
    pub fn stub(mut self, step: impl Into<String>, text: impl Into<String>) -> Self {
        self.substitutes.stubs.insert(step.into(), text.into());
        self
    }
}

impl Substitutes {
    /// Refuses a stub that could answer nothing, since the real CLI would then run unasked.
    pub(super) fn check(&self, nodes: &[Node<'_>]) -> Result<()> {
        for step in self.stubs.keys() {
            let why = match nodes.iter().find(|node| node.id == *step) {
                Some(node) if is_prompted(node) => continue,
                Some(_) => "it has no prompt, and only a prompted step can be answered by a text".into(),
                None => {
                    format!("the chain has no such step{}", suggestion(step, nodes.iter().map(|node| node.id.as_str())))
                }
            };
            return Err(Error::usage(printable(&format!("cannot stub `{step}`: {why}"))).with_argument("stub"));
        }
        Ok(())
    }

    /// Whether the step's own calls need no program.
    pub(super) fn answer_step(&self, node: &Node<'_>) -> bool {
        is_prompted(node) && (self.task.is_some() || self.stubs.contains_key(&node.id))
    }

    pub(super) fn answer_check(&self, node: &Node<'_>) -> bool {
        self.task.is_some() && node.check.as_ref().is_some_and(|check| check.prompt.is_some())
    }

    pub(super) fn load(&self, store: &Store) -> Result<Option<Recordings>> {
        let Some(name) = &self.task else { return Ok(None) };
        if let Some(recordings) = Recordings::load(&store.dir, name)? {
            return Ok(Some(recordings));
        }
        let refuse = |why: String| {
            Error::usage(printable(&format!("cannot play back `{name}`: {why}"))).with_argument("playback")
        };
        if !expand_home(name.as_ref()).is_file() {
            let folder = store.dir.display();
            return Err(refuse(format!("no call in {folder} belongs to that task, and no bundle has that name")));
        }
        let bundle = match Contents::unpack(name.as_ref())? {
            Contents::Whole(bundle) => *bundle,
            Contents::Faulty(faults) => return Err(refuse(excerpt(&faults.join("; "), 600))),
        };
        let loaded = Recordings::load(&bundle.store.dir, &bundle.manifest.task)?;
        let mut recordings = loaded.ok_or_else(|| refuse("the bundle holds no call of its task".into()))?;
        recordings.unpacked = Some(bundle.folder);
        Ok(Some(recordings))
    }

    /// What answers a planned call, if its CLI is not to. A call that has no recording becomes a refusal.
    pub(super) fn choose(&self, recordings: Option<&Recordings>, plan: &mut Plan) -> Option<Playback> {
        let mark = plan.chain.as_ref().filter(|_| plan.prompt.is_some() && plan.refusal.is_none())?;
        if let Some(text) = self.stubs.get(&mark.step).filter(|_| !mark.check) {
            return Some(Playback::Stub(text.clone()));
        }
        match recordings?.find(mark, &plan.element) {
            Ok(found) => {
                plan.warnings.extend(found.warnings);
                Some(Playback::Recording(found.path.into()))
            }
            Err(why) => {
                plan.refusal = Some(why.into());
                None
            }
        }
    }
}

fn is_prompted(node: &Node<'_>) -> bool {
    node.commands.first().is_some_and(|command| command.prompt.is_some())
}

impl Run<'_> {
    /// The conversation that a step would continue. That of a recording serves only a step that is played back too.
    pub(super) fn session_of(&self, call: &GatewayResult, node: &Node<'_>) -> Option<String> {
        if call.playback.is_none() || !self.context.checked.chain.substitutes.answer_step(node) {
            return call.session_id.clone();
        }
        let recorded = self.context.store.recipes.open(&call.log_path).ok()?.findings().ok()?.session_id.clone();
        // A stub has none, and no CLI will be asked for it.
        recorded.or_else(|| node.resumes.map(|_| STUB.into()))
    }
}

impl Checked<'_> {
    /// A call's key, changed by all that stands in for its step or for a step before it. So a real resume reuses
    /// neither a call that was played back nor one that depended on it.
    pub(super) fn key_under_playback(&self, place: usize, key: String) -> String {
        let substitutes = &self.chain.substitutes;
        if substitutes.task.is_none() && substitutes.stubs.is_empty() {
            return key;
        }
        let (mut played, mut seen, mut unseen) = (BTreeMap::new(), HashSet::new(), vec![place]);
        while let Some(place) = unseen.pop() {
            let node = &self.nodes[place];
            if substitutes.answer_step(node) || substitutes.answer_check(node) {
                played.insert(&node.id, substitutes.stubs.get(&node.id));
            }
            unseen.extend(node.needs().chain(node.piped.then(|| place - 1)).filter(|&needed| seen.insert(needed)));
        }
        if played.is_empty() {
            return key;
        }
        Digest::of(serde_json::json!([key, substitutes.task, played]).to_string().as_bytes()).sha256
    }
}
