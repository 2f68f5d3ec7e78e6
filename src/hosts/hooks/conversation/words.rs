//! What the user and the agent are told of a turn.

use crate::base::text::{count, excerpt, printable, shell_quote};
use crate::work::acceptance::Acceptance;

/// Together these keep within the 10,000 characters that a host passes on.
const MOST_FAULTS: usize = 12;
const MOST_OUTPUT: usize = 4000;

pub(super) fn passed(acceptance: &Acceptance) -> String {
    let summary = |name: &str| acceptance.criteria.iter().find(|it| it.name == name).map_or("", |it| &it.summary);
    let word = if acceptance.tests.as_ref().is_some_and(|tests| tests.failed > 0) { "no worse" } else { "ok" };
    let warnings: String = acceptance.warnings.iter().map(|it| format!("; but {}", excerpt(it, 200))).collect();
    format!(
        "{word}: {}; checks: {}; old tests: {}{warnings}",
        summary("scope"),
        summary("checks"),
        summary("old_tests")
    )
}

pub(super) fn faults(acceptance: &Acceptance) -> String {
    let mut faults = acceptance.all_faults();
    let first = faults.next().map(|fault| excerpt(&fault.message, 300)).unwrap_or_default();
    let more = Some(faults.count()).filter(|more| *more > 0).map(|more| format!(", and {}", count(more, "more fault")));
    format!("{first}{} (see `{}`)", more.unwrap_or_default(), shell_quote(&["cli-gateway", "task", &acceptance.task]))
}

pub(super) fn for_the_agent(acceptance: &Acceptance) -> String {
    let faults = acceptance.faults_for_an_agent();
    let mut lines: String =
        faults.iter().take(MOST_FAULTS).map(|fault| format!("- {}\n", excerpt(fault, 300))).collect();
    lines.extend((faults.len() > MOST_FAULTS).then(|| format!("- and {} more\n", faults.len() - MOST_FAULTS)));
    format!(
        "cli-gateway ran the project's checks on what has changed since the user spoke, and found:\n{lines}{}\n\
         Mend the code, and do not weaken a test. If the change is right as it is, or is not yours, leave it and tell the \
         user why.",
        acceptance.failing_output(MOST_OUTPUT).lines().map(|line| printable(line) + "\n").collect::<String>()
    )
}
