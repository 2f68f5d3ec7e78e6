//! `hook subagent-stop`: judging an operator's report before it reaches the foreman.

mod assignment;
mod input;
pub(crate) mod judge;

use std::path::PathBuf;

use assignment::Assignment;
pub(crate) use input::MAX_INPUT;
use input::Stop;

use self::judge::Case;
use crate::base::units::show_size;
use crate::gateway::Gateway;
use crate::hosts::install::Host;
use crate::model::{Error, Result};
use crate::store::Store;
use crate::task::reports::{OperatorReport, ReportOutcome};
use crate::verify::Claims;
use crate::verify::report::MAX_REPORT;
use crate::work::accept::record::false_claims;
use crate::work::accept::request::AcceptRequest;
use crate::work::acceptance::Acceptance;
use crate::work::order::ORDER;
use crate::work::order::make::headless_and_idle;

/// How often an operator is sent back for one piece of work.
const MOST_RETURNS: u32 = 2;

/// A subagent that is about to stop, for [`Gateway::subagent_stop`].
#[derive(Clone, Debug)]
#[must_use]
pub struct StopRequest {
    input: String,
    operators: Vec<(String, String)>,
}

impl StopRequest {
    /// `input` is the JSON that Claude Code gives a `SubagentStop` hook, or a `PreToolUse` hook for `SubagentHandback`.
    pub fn new(input: impl Into<String>) -> Self {
        Self { input: input.into(), operators: Vec::new() }
    }

    /// The subagent of this name is an operator of this CLI. If any is named, the shipped operators are not judged.
    pub fn operator(mut self, agent: impl Into<String>, cli: impl Into<String>) -> Self {
        self.operators.push((agent.into(), cli.into()));
        self
    }
}

impl Gateway {
    /// Judges an operator's report, and its order as far as that runs nothing, and seals the outcome as a record.
    /// The operator is to go back to work if that is [`ReportOutcome::SentBack`]. `None` for any other subagent.
    ///
    /// # Errors
    /// If the input cannot be read, or the record cannot be written. The operator
    /// must then be let go, since nothing would count how often it was sent back.
    pub fn subagent_stop(&self, request: &StopRequest) -> Result<Option<OperatorReport>> {
        let stop = Stop::parse(&request.input)?;
        let lacks = |field: &str| Error::usage(format!("the input has no `{field}`"));
        let Some(cli) = self.cli_driven_by(request, &stop.agent_type.ok_or_else(|| lacks("agent_type"))?) else {
            return Ok(None);
        };
        let agent_id = stop.agent_id.ok_or_else(|| lacks("agent_id"))?;
        let handed_back = stop.tool_input.map(|input| input.message);
        // Beside the session's transcript is a folder with those of its subagents.
        let beside = |main: &PathBuf| main.with_extension("").join("subagents").join(format!("agent-{agent_id}.jsonl"));
        let transcript = stop.agent_transcript_path.or(stop.transcript_path.as_ref().map(beside));
        // Without one the task is not known beforehand, but the receipts can be checked all the same.
        let messages = transcript.and_then(|path| input::foremans_messages(&path).ok()).unwrap_or_default();
        let gateway = assignment::log_folder(&messages).into_iter().fold(self.clone(), Self::log_dir);
        let (store, is_handed_back) = (gateway.store()?, handed_back.is_some());
        let text = handed_back.or(stop.last_assistant_message).unwrap_or_default();
        let assignment = Assignment::find(&store, &messages)?;

        let earlier = store.operator_reports(assignment.started)?;
        let before = earlier.iter().rfind(|report| report.agent_id == agent_id);
        // What the subagent says after it has handed its report back reaches nobody.
        if !is_handed_back && before.is_some_and(|it| it.handed_back) {
            return Ok(None);
        }
        let attempt = attempt_after(before, stop.stop_hook_active == Some(true), messages.len() > 1);
        let mut report = OperatorReport {
            task: format!("unassigned-{agent_id}"),
            cli,
            agent_id,
            attempt,
            outcome: ReportOutcome::SentBack,
            reasons: Vec::new(),
            cited: Vec::new(),
            handed_back: is_handed_back,
            record: None,
        };
        gateway.judge_report(&store, &assignment, &text, &mut report)?;
        if report.outcome == ReportOutcome::SentBack && attempt > MOST_RETURNS {
            report.outcome = ReportOutcome::NeverHeld;
        }
        report.record = Some(store.write_operator_report(&report, &text)?.log.id());
        Ok(Some(report))
    }

    fn cli_driven_by(&self, request: &StopRequest, agent: &str) -> Option<String> {
        if request.operators.is_empty() {
            return self.operators().into_iter().map(|it| it.name).find(|cli| Host::Claude.agent_name(cli) == agent);
        }
        request.operators.iter().find(|(name, _)| name == agent).map(|(_, cli)| cli.clone())
    }

    /// Fills in the report's task, its cited calls, its outcome and the reasons.
    fn judge_report(&self, store: &Store, given: &Assignment, text: &str, report: &mut OperatorReport) -> Result<()> {
        if text.len() as u64 > MAX_REPORT {
            report.task = given.task.clone().unwrap_or(report.task.clone());
            report.reasons.push(format!("it is larger than the limit of {}", show_size(MAX_REPORT)));
            return Ok(());
        }
        let task = match &given.task {
            Some(task) => task.clone(),
            None => {
                let verified = self.verify_report(text, &Claims::new())?;
                let mut calls = verified.cited.iter().filter_map(|call| store.open_listed(&call.id));
                match calls.find_map(|call| call.log.header.task.clone()) {
                    Some(task) => task,
                    None if judge::says_not_started(text, &verified) => {
                        report.outcome = ReportOutcome::NotStarted;
                        return Ok(());
                    }
                    None => {
                        report.reasons = false_claims(&verified).into_iter().map(|fault| fault.message).collect();
                        report.reasons.push("it cites no call that has a task id; give each call --task-id".into());
                        return Ok(());
                    }
                }
            }
        };
        let verified = crate::verify::report::check(store, text, &Claims::new().task(&task))?;
        let (headless, idle) = headless_and_idle(&self.registry.get(&report.cli)?.spec);
        let case = Case {
            task: &task,
            cli: &report.cli,
            headless: &headless,
            idle: &idle,
            started: given.started,
            text,
            verified: &verified,
            dry_run: self.dry_run(store, &task, text),
        };
        (report.outcome, report.reasons) = judge::judge(store, &case)?;
        report.cited = verified.cited.into_iter().map(|call| call.id).collect();
        report.task = task;
        Ok(())
    }

    /// `None` if the task has no order, or its work has been applied and is not judged again.
    fn dry_run(&self, store: &Store, task: &str, text: &str) -> Option<Result<Acceptance>> {
        let has_no_order = store.records(task, Some(ORDER)).is_ok_and(|orders| orders.is_empty());
        if has_no_order || store.acceptances(task).is_ok_and(|all| all.iter().any(|it| it.applied_to.is_some())) {
            return None;
        }
        Some(self.accept(&AcceptRequest::new(task).dry_run(true).report_text(text)))
    }
}

/// The count rests on our own records, so that it ends even if the host's flag for a retry is wrong.
fn attempt_after(before: Option<&OperatorReport>, is_retry: bool, foreman_spoke_again: bool) -> u32 {
    match before {
        // The earlier record is lost, but the flag still shows one return.
        None => 1 + u32::from(is_retry),
        Some(_) if foreman_spoke_again && !is_retry => 1,
        Some(before) if matches!(before.outcome, ReportOutcome::SentBack | ReportOutcome::NeverHeld) => {
            before.attempt.saturating_add(1)
        }
        // It was another hook that sent the operator back.
        Some(before) => before.attempt,
    }
}
