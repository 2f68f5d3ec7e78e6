//! One try of one item: its call, the fallbacks for that, and its check.

use super::Run;
use super::item::{Item, Judged};
use super::prepare::{Prepared, Turn};
use crate::call::GatewayResult;
use crate::chain::scheduler::{Ending, Instance};
use crate::exec::Cancel;
use crate::model::{Failure, Result, State, Verdict};
use crate::observe::EventKind;
use crate::spec::chain::Pick;

struct Try<'a> {
    run: &'a Run<'a>,
    place: usize,
    attempt: u32,
    item: &'a mut Item,
    cancel: &'a Cancel,
}

impl Run<'_> {
    pub(crate) fn run_try(&self, place: usize, instance: Instance, cancel: &Cancel) -> Result<Ending> {
        let mut item = self.progress.item(place, instance.item);
        let known = item.calls.len();
        let ending = Try { run: self, place, attempt: instance.attempt, item: &mut item, cancel }.make()?;
        item.has_passed = matches!(ending, Ending::Passed { .. });
        let goes_on = ending == Ending::Failed { may_retry: true }
            && instance.attempt < self.context.checked.nodes[place].tries();
        item.is_finished = !goes_on && ending != Ending::CutShort;
        if !goes_on {
            self.worktrees.remove_worktree(place, &item);
        }
        let calls = &item.calls[known..];
        if calls.iter().any(|call| !call.is_reused && !call.reasons.is_empty()) {
            self.progress.record_failure(place, calls)?;
        }
        Ok(ending)
    }
}

impl Try<'_> {
    fn make(&mut self) -> Result<Ending> {
        let (run, place) = (self.run, self.place);
        let node = &run.context.checked.nodes[place];
        let feedback = (self.attempt > 1).then(|| run.feedback(self.item));
        loop {
            let command = &node.commands[self.item.command];
            let turn = Turn {
                attempt: self.attempt,
                feedback: feedback.as_deref(),
                follows: self.item.last(),
                ..Turn::default()
            };
            let mut prepared = run.prepare(place, self.item, command, turn)?;
            self.item.root = prepared.root.clone().or(self.item.root.take());
            let ending = match self.reuse(&prepared)? {
                Some(ending) => ending,
                None => match self.refuse(&mut prepared) {
                    Some(ending) => return Ok(ending),
                    None => self.take(&prepared, run.call(place, command, &prepared, self.cancel)?)?,
                },
            };
            if !matches!(ending, Ending::Failed { .. }) || !self.falls_back() {
                return Ok(ending);
            }
            self.item.command += 1;
        }
    }

    /// Gets ready for a call, or says how the try ends without it.
    fn refuse(&mut self, prepared: &mut Prepared) -> Option<Ending> {
        let (run, place, plan) = (self.run, self.place, &mut prepared.plan);
        let (why, ending) = match run.refuse_call(self.cancel) {
            Some(why) => (why, Ending::CutShort),
            None if plan.refusal.is_some() => return None,
            None => {
                let ready = run
                    .worktrees
                    .make_worktree(place, self.item, plan)
                    .and_then(|()| run.guards.guard_call(place, self.item, plan));
                (ready.err()?.to_string(), Ending::Failed { may_retry: false })
            }
        };
        self.item.reasons = vec![why];
        Some(ending)
    }

    /// Takes the call from the earlier run, unless there is none or it failed there and is to be made again.
    fn reuse(&mut self, prepared: &Prepared) -> Result<Option<Ending>> {
        let (run, node) = (self.run, &self.run.context.checked.nodes[self.place]);
        let Some(call) = run.earlier_call(self.place, &node.commands[self.item.command], prepared) else {
            return Ok(None);
        };
        let (known, id) = (self.item.calls.len(), call.result.id.clone());
        let has_ended = matches!(call.result.state, State::Completed | State::TimedOut)
            && !(node.step.expect.order && was_turned_away(&call.result));
        // A run that was interrupted goes on as it would have. One that ended has its failures made again.
        let went_on = run.context.earlier.was_interrupted
            && (node.step.allow_failure || node.items.is_some() || node.tries() > 1 || node.commands.len() > 1);
        let stands = run.context.earlier.is_followed(&id) || (has_ended && (self.attempt < node.tries() || went_on));
        // A call that had passed is never made again unasked, even if its check now fails.
        let mut had_passed = call.reasons.is_empty();
        if had_passed {
            self.item.calls.push(call.clone());
            had_passed = run.guards.judge_edits(self.place, self.item).is_empty()
                && self
                    .prepare_check()?
                    .is_none_or(|(_, earlier)| earlier.is_none_or(|check| check.reasons.is_empty()));
            self.item.calls.pop();
        }
        let ending = self.take(prepared, call)?;
        if stands || had_passed || matches!(ending, Ending::Passed { .. }) {
            return Ok(Some(ending));
        }
        let made: Vec<Judged> = self.item.calls.drain(known..).filter(|call| !call.is_reused).collect();
        self.item.calls.extend(made);
        run.worktrees.remove_worktree(self.place, self.item);
        Ok(None)
    }

    /// Adds a call to the item, and judges it by what it changed and by the step's check.
    fn take(&mut self, prepared: &Prepared, call: Judged) -> Result<Ending> {
        let (run, place, at, state) = (self.run, self.place, self.item.calls.len(), call.result.state);
        let is_superseded = call.is_reused && run.context.earlier.is_followed(&call.result.id);
        self.item.calls.push(call);
        let mut reasons = self.item.calls[at].reasons.clone();
        if matches!(state, State::Completed | State::TimedOut | State::Killed) {
            reasons.extend(run.guards.judge_edits(place, self.item));
        }
        let mut ending = ending_of(state, &reasons);
        self.item.failing_output.clear();
        if run.context.checked.nodes[place].step.expect.order && !is_superseded {
            if reasons.is_empty() {
                let gated = run.gate_by_order(&self.item.calls[at], self.cancel)?;
                (reasons, self.item.failing_output) = (gated.reasons, gated.output);
                ending = match reasons.is_empty() {
                    true => ending,
                    false if self.cancel.is_cancelled() => Ending::CutShort,
                    false => Ending::Failed { may_retry: gated.may_retry },
                };
            } else if was_turned_away(&self.item.calls[at].result) {
                ending = Ending::Failed { may_retry: false };
            }
        }
        self.item.calls[at].reasons.clone_from(&reasons);
        run.report(place, prepared, &self.item.calls[at]);

        if reasons.is_empty()
            && let Some((mut check, earlier)) = self.prepare_check()?
        {
            // The check of a try that was followed by another would now see the work of that one.
            let earlier =
                earlier.filter(|check| is_superseded || !run.context.earlier.saw_older_tree(&check.result.id));
            (ending, reasons) =
                if is_superseded && earlier.is_none() { (ending, reasons) } else { self.check(&mut check, earlier)? };
        }
        if is_superseded && reasons.is_empty() {
            (ending, reasons) = (Ending::Failed { may_retry: true }, vec!["it did not pass in the earlier run".into()]);
        }
        if reasons.is_empty() && run.context.checked.nodes[place].step.pick == Some(Pick::Smallest) {
            ending = Ending::Passed { size: run.context.edits().patch_size(place, self.item)? };
        }
        self.item.calls[at].reasons.clone_from(&reasons);
        self.item.reasons = reasons;
        Ok(ending)
    }

    /// The check of the item's last call, and the earlier run's call of it if that came to an end.
    fn prepare_check(&self) -> Result<Option<(Prepared, Option<Judged>)>> {
        let Some(command) = &self.run.context.checked.nodes[self.place].check else { return Ok(None) };
        let turn = Turn { attempt: self.attempt, follows: self.item.last(), is_check: true, ..Turn::default() };
        let prepared = self.run.prepare(self.place, self.item, command, turn)?;
        let earlier = self.run.earlier_call(self.place, command, &prepared);
        let can_be_judged = |check: &Judged| {
            matches!(check.result.state, State::Completed | State::TimedOut)
                && (check.result.changes.is_some()
                    || self.run.context.checked.nodes[self.place].bounds.protect.is_empty())
        };
        Ok(Some((prepared, earlier.filter(can_be_judged))))
    }

    fn check(&mut self, prepared: &mut Prepared, earlier: Option<Judged>) -> Result<(Ending, Vec<String>)> {
        let Some(command) = &self.run.context.checked.nodes[self.place].check else {
            return Ok((Ending::Passed { size: 0 }, Vec::new()));
        };
        let mut check = match earlier {
            Some(check) => check,
            None => match self.refuse(prepared) {
                Some(ending) => {
                    return Ok((ending, vec![format!("its check did not run: {}", self.item.reasons.join("; "))]));
                }
                None => self.run.call(self.place, command, prepared, self.cancel)?,
            },
        };
        check.reasons.extend(self.run.guards.judge_check_edits(self.place, self.item, &check.result)?);
        self.run.report(self.place, prepared, &check);
        let reasons: Vec<String> = check.reasons.iter().map(|reason| format!("its check failed: {reason}")).collect();
        let ending = ending_of(check.result.state, &reasons);
        self.item.calls.push(check);
        Ok((ending, reasons))
    }

    /// Another CLI takes over only work that this one could not begin.
    fn falls_back(&self) -> bool {
        let has_fallback = self.item.command + 1 < self.run.context.checked.nodes[self.place].commands.len();
        let Some(last) = self.item.last().filter(|_| has_fallback) else { return false };
        (last.state == State::NotFound || was_turned_away(last)) && self.has_changed_nothing()
    }

    /// Where changes are not recorded, any use of a tool may have been one.
    fn has_changed_nothing(&self) -> bool {
        let used_no_tool = |call: &Judged| {
            let events = self.run.context.store.recipes.open(&call.result.log_path).and_then(|call| call.events());
            events.is_ok_and(|events| events.iter().all(|event| event.kind != EventKind::ToolCall))
        };
        match self.run.context.edits().changed_paths(self.place, self.item) {
            Ok(paths) => paths.is_empty(),
            Err(_) => self.item.own_calls().filter(|call| call.result.state != State::NotFound).all(used_no_tool),
        }
    }
}

fn was_turned_away(call: &GatewayResult) -> bool {
    call.verdict != Verdict::Ok && matches!(call.failure, Some(Failure::Auth | Failure::Quota | Failure::Overloaded))
}

/// Only a call that ran and ended by itself may do better another time.
fn ending_of(state: State, reasons: &[String]) -> Ending {
    match state {
        _ if reasons.is_empty() => Ending::Passed { size: 0 },
        State::Cancelled => Ending::CutShort,
        state => Ending::Failed { may_retry: matches!(state, State::Completed | State::TimedOut | State::Killed) },
    }
}
