//! What is said about a call once it has ended.

use super::output::notice_text;
use crate::base::text::excerpt;
use crate::call::{GatewayResult, Recording};
use crate::model::Verdict;

/// On a line. Empty for a call that has not been finished.
pub(super) fn receipt(result: &GatewayResult) -> String {
    result.receipt().map(|line| line + "\n").unwrap_or_default()
}

/// What went wrong, where the command's own output and exit code do not show it.
pub(super) fn remarks(result: &GatewayResult) -> String {
    let observed = result.usage.is_some();
    let in_stream = result.reasons.iter().filter(|reason| observed && Some(*reason) != result.error.as_ref());
    let reasons = in_stream.map(|reason| notice_text(format!("{}: {}", result.verdict, excerpt(reason, 600))));
    let warnings = result.warnings.iter().map(|warning| notice_text(format!("warning: {}", excerpt(warning, 600))));
    let advice = if result.limit.as_deref() == Some("max_output") { "; --max-output raises that" } else { "" };
    let error = result.error.iter().map(|error| notice_text(format!("{error}{advice}")));
    warnings.chain(reasons).chain(error).collect()
}

/// `ask` also fails when only the stream shows that the call did.
pub(super) fn status(call: &Recording, result: &GatewayResult) -> i32 {
    match result.exit_status() {
        0 if call.log.header.prompt.is_some() && result.verdict != Verdict::Ok => 1,
        status => status,
    }
}
