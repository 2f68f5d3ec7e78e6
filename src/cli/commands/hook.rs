use std::ffi::OsString;
use std::io;

use serde_json::{Value, json};

use crate::base::text::{excerpt, printable, shell_quote};
use crate::cli::ui::output::{notice, print_text};
use crate::gateway::Gateway;
use crate::hosts::hooks::conversation::Conversation;
use crate::hosts::hooks::operator::{MAX_INPUT, StopRequest};
use crate::model::Result;
use crate::spec::source::read_text;
use crate::task::reports::{OperatorReport, ReportOutcome, first_reasons};

/// Together these keep a reply within the 10,000 characters that the host passes on.
const MOST_REASONS: usize = 15;
const REASON_WIDTH: usize = 500;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway hook subagent-stop < input.json")]
pub(crate) struct Args {
    #[command(subcommand)]
    event: Event,
}

#[derive(clap::Subcommand)]
enum Event {
    /// Keep the tree, since the user has spoken; `init --hook` sets it up
    #[command(after_help = "Example:\n  cli-gateway hook prompt claude < input.json")]
    Prompt {
        /// The agent CLI that runs the hook
        host: String,
    },
    /// Judge what has changed since, and send the agent back if a test is broken or weakened
    #[command(after_help = "Example:\n  cli-gateway hook stop claude < input.json")]
    Stop {
        /// The agent CLI that runs the hook
        host: String,
    },
    /// Check the report of an operator that is about to stop, and send it back if that does not hold
    ///
    /// It reads Claude Code's SubagentStop input on stdin. The status is 0 whatever that holds.
    #[command(after_help = "Example:\n  cli-gateway hook subagent-stop --operator reviewer=gemini < input.json")]
    SubagentStop {
        /// A subagent of your own and the CLI that it drives, instead of the shipped operators; may be repeated
        #[arg(long, value_name = "AGENT[=CLI]")]
        operator: Vec<String>,
    },
}

impl Args {
    pub(crate) fn execute(&self, gateway: &Gateway) -> i32 {
        let operator = match &self.event {
            Event::Prompt { host } => return converse(host, false, || gateway.clone()),
            Event::Stop { host } => return converse(host, true, || gateway.clone()),
            Event::SubagentStop { operator } => operator,
        };
        let reply = Self::reply(gateway, operator).unwrap_or_else(|error| {
            let message = format!("the subagent's report was not checked: {error}");
            notice(&message);
            Some(json!({ "systemMessage": format!("cli-gateway: {}", excerpt(&message, REASON_WIDTH)) }))
        });
        reply.map_or(Ok(()), |reply| print_text(format!("{reply}\n"))).map_or(1, |()| 0)
    }

    fn reply(gateway: &Gateway, operator: &[String]) -> Result<Option<Value>> {
        let mut request = StopRequest::new(read_text(io::stdin(), "stdin", MAX_INPUT)?);
        for (agent, cli) in operator.iter().map(|pair| pair.split_once('=').unwrap_or((pair, pair))) {
            request = request.operator(agent, cli);
        }
        Ok(gateway.subagent_stop(&request)?.and_then(|report| match report.outcome {
            ReportOutcome::SentBack if report.handed_back => Some(json!({ "hookSpecificOutput": {
                "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": instructions(&report),
            } })),
            ReportOutcome::SentBack => Some(json!({ "decision": "block", "reason": instructions(&report) })),
            ReportOutcome::NeverHeld => {
                let command = shell_quote(&["cli-gateway", "task", &report.task]);
                let message = format!("cli-gateway: {}. `{command}` has the reasons.", report.headline());
                Some(json!({ "systemMessage": printable(&message) }))
            }
            _ => None,
        }))
    }
}

fn converse(host: &str, is_stop: bool, gateway: impl FnOnce() -> Gateway) -> i32 {
    let input = read_text(io::stdin(), "stdin", MAX_INPUT).unwrap_or_default();
    let Some(conversation) = Conversation::of(host, &input) else { return 0 };
    let reply = if is_stop { conversation.stop(&gateway()) } else { conversation.prompt(&gateway()) };
    reply.map_or(Ok(()), print_text).map_or(1, |()| 0)
}

/// A conversation's hook runs in every project of the user's, so its usual command line does not wait for the parser.
pub(crate) fn shortcut(command_line: &[OsString]) -> Option<i32> {
    let [_, command, event, host] = command_line else { return None };
    let host = host.to_str().filter(|host| command == "hook" && !host.starts_with('-'))?;
    (event == "prompt" || event == "stop").then(|| converse(host, event == "stop", Gateway::new))
}

fn instructions(OperatorReport { cli, reasons, .. }: &OperatorReport) -> String {
    let line = |reason: &String| format!("- {}\n", excerpt(reason, REASON_WIDTH));
    format!(
        "cli-gateway: your report does not hold.\n{}\
         Have {cli} do the work through `cli-gateway ask --task-id`, and then send the whole report again as your last \
         message, with each receipt copied exactly; `cli-gateway wait CALL` prints one again. If the work cannot be \
         done, start the report with the line `Outcome: failed`, and cite the calls that you made. If you could make no \
         call, start it with `Outcome: not started`, and say why.",
        first_reasons(reasons, MOST_REASONS).iter().map(line).collect::<String>()
    )
}

/// Status 2 from a hook sends the agent back to work, so wrong usage of this command must not have it.
pub(crate) fn usage_status(command_line: &[OsString], status: i32) -> i32 {
    let words: Vec<_> = command_line.iter().skip(1).cloned().take_while(|word| word != "--").collect();
    let is_hook = words.first().is_some_and(|it| it == "hook")
        || words
            .windows(2)
            .any(|it| it[0] == "hook" && ["subagent-stop", "prompt", "stop"].iter().any(|event| it[1] == *event));
    if status == 2 && is_hook { 1 } else { status }
}
