//! One agent at one order. It is a chain of one step, so tries, budgets and resuming are the chain runner's.

use super::request::{DoRequest, News};
use crate::call::GatewayResult;
use crate::chain::{Chain, ChainResult, ChainWatcher, StepCall};
use crate::exec::Cancel;
use crate::model::{Error, Result, Verdict};
use crate::work::Desk;
use crate::work::order::Order;
use crate::work::order::stated::{Stated, stated_outcome};

const USUAL_TRIES: u32 = 3;

pub(super) struct Attempt<'a> {
    pub(super) request: &'a DoRequest,
    /// The task that the user knows.
    pub(super) ticket: &'a str,
    pub(super) cli: &'a str,
    pub(super) order: &'a Order,
    pub(super) prompt: String,
    /// An examiner has one try, and is not judged.
    pub(super) is_work: bool,
}

impl Attempt<'_> {
    pub(super) fn run(&self, desk: &Desk, cancel: &Cancel) -> Result<ChainResult> {
        let (request, order) = (self.request, self.order);
        let spec = desk.registry.get(self.cli)?.spec;
        if request.untrusted {
            // The worktree has what was committed, which need not be what the caller looked at.
            let loaded = spec.prompt.iter().flat_map(|prompt| &prompt.untrusted.still_loads);
            let folders = std::path::Path::new(&order.folder).ancestors().filter(|it| it.starts_with(&order.root));
            if let Some(file) = folders.flat_map(|it| loaded.clone().map(|name| it.join(name))).find(|it| it.exists()) {
                return Err(Error::usage(format!(
                    "`{}` would load {}, and cannot be kept from it",
                    self.cli,
                    file.display()
                )));
            }
        }
        let mut step = toml::toml! { id = "work" prompt = "{{ vars.prompt }}" };
        let mut set = |key: &str, value: Option<toml::Value>| step.extend(value.map(|value| (key.to_owned(), value)));
        set("cli", Some(self.cli.into()));
        set("access", request.access.or(order.access_for(&spec)).map(|level| level.to_string().into()));
        set("timeout", request.checks.timeout.map(|limit| format!("{}ms", limit.as_millis()).into()));
        if self.is_work {
            set("model", request.model.as_ref().map(|_| "{{ vars.model }}".into()));
            // With fewer tries than were made, the last one's work would never be judged again.
            let calls = desk.store.task(&order.task, |call| call.brief())?.atoms;
            let made = calls.iter().filter_map(|call| call.judgement.as_ref()?.attempt).max().unwrap_or(0);
            set("tries", Some(request.tries.unwrap_or(USUAL_TRIES).max(made).into()));
            set("expect", Some(toml::toml! { order = true }.into()));
        }
        let text = toml::Table::from_iter([("step".to_owned(), vec![step].into())]).to_string();
        // A resume finds the last run by this path and the worktree.
        let chain = Chain::from_text(desk.store.dir.join("do"), &text)?.task(&order.task).resume(true).cancel(cancel);
        let chain = chain.var("prompt", &self.prompt);
        let chain = request.model.iter().filter(|_| self.is_work).fold(chain, |chain, model| chain.var("model", model));
        let agents = request.clis.len() + usize::from(request.examiner.is_some());
        let mut chain = request.max_cost.into_iter().fold(chain, |chain, usd| chain.max_cost(usd / agents as f64));
        (chain.checks, chain.untrusted) = (request.checks.clone(), request.untrusted);
        let caller = desk.caller.clone().moved_to(Some(order.folder.clone().into()));
        chain.checked(&desk.registry, None, caller, Some(order.clone()))?.run(desk.store.clone(), self, false)
    }
}

impl ChainWatcher for Attempt<'_> {
    fn began(&self, _task: &str) {
        self.request.tell(News::Began { task: self.ticket });
    }

    fn started(&self, call: &StepCall<'_>) {
        let doing = call.attempt.map_or("writing hidden tests".into(), |number| format!("at work, in try {number}"));
        self.request.checks.tell(&format!("{} is {doing}", self.cli));
    }

    fn call_ended(&self, call: &StepCall<'_>, result: &GatewayResult, reasons: &[String]) {
        if let Some(number) = call.attempt {
            let (word, reasons) = match stated_outcome(result.answer.as_deref().unwrap_or_default()) {
                _ if result.verdict != Verdict::Ok => ("failed", reasons),
                Some(Stated::Blocked) => ("blocked", &[][..]),
                _ => (if reasons.is_empty() { "accepted" } else { "rejected" }, reasons),
            };
            self.request.tell(News::Tried { cli: self.cli, number, word, reasons });
        }
    }

    fn warning(&self, text: &str) {
        self.request.tell(News::Note(text));
    }
}
