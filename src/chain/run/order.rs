//! `expect.order`: the task's order as a step's gate.

use super::Run;
use super::item::Judged;
use crate::base::text::excerpt;
use crate::exec::Cancel;
use crate::model::Result;
use crate::work::Desk;
use crate::work::accept::request::AcceptRequest;
use crate::work::order::BLOCKED;
use crate::work::order::stated::{Stated, stated_outcome};

/// Together these fit in an argument on Windows.
const MOST_FAULTS: usize = 20;
const MOST_OUTPUT: usize = 6 << 10;

/// Work that passes has no reasons.
#[derive(Default)]
pub(super) struct Gated {
    pub(super) reasons: Vec<String>,
    pub(super) output: String,
    /// Whether another try could do better.
    pub(super) may_retry: bool,
}

impl Run<'_> {
    pub(super) fn gate_by_order(&self, call: &Judged, cancel: &Cancel) -> Result<Gated> {
        let (context, checked) = (self.context, self.context.checked);
        let answer = call.result.answer.as_deref().unwrap_or_default();
        if stated_outcome(answer) == Some(Stated::Blocked) {
            return self.stop_as_blocked(call, answer);
        }
        let desk =
            Desk { store: context.store.clone(), registry: checked.registry.clone(), caller: checked.caller.clone() };
        let mut request = AcceptRequest::new(&context.task);
        request.checks = checked.chain.checks.clone();
        let acceptance = desk.accept(&request.cancel(cancel))?;
        let faults = acceptance.faults_for_an_agent();
        let mut reasons: Vec<String> = faults.iter().take(MOST_FAULTS).map(|fault| excerpt(fault, 400)).collect();
        reasons.extend((faults.len() > MOST_FAULTS).then(|| format!("and {} more", faults.len() - MOST_FAULTS)));
        // Whoever resumes the run wants another try.
        let was_idle = !call.is_reused && call.result.changes.as_ref().is_some_and(|it| it.files.is_empty());
        let may_retry = !was_idle && acceptance.all_faults().all(|fault| fault.kind.is_the_works());
        Ok(Gated { reasons, output: acceptance.failing_output(MOST_OUTPUT), may_retry })
    }

    /// It is an honest ending, so the agent is pressed again only if the user has since changed the terms.
    fn stop_as_blocked(&self, call: &Judged, answer: &str) -> Result<Gated> {
        let (store, task) = (&self.context.store, &self.context.task);
        let history = store.history(task)?;
        let amendments = self.context.checked.order.iter().flat_map(|order| &order.amendments);
        let since = amendments.filter(|it| history.entry(&it.record.id).sealed > history.entry(&call.result.id).sealed);
        let reasons: Vec<String> =
            since.map(|it| format!("you were blocked, and the user has changed the terms: {}", it.changes)).collect();
        if !reasons.is_empty() {
            return Ok(Gated { reasons, may_retry: true, ..Gated::default() });
        }
        store.write_record(BLOCKED, task, &answer)?;
        Ok(Gated { reasons: vec![format!("the agent is blocked: {}", excerpt(answer, 400))], ..Gated::default() })
    }
}
