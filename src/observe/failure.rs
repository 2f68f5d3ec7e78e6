//! Telling the class of a failure from the wording that model providers share.

use std::sync::LazyLock;

use regex::bytes::{RegexSet, RegexSetBuilder};

use crate::model::Failure;

/// A bare number may be a line or a count, so a status needs one of these words before it.
const BEFORE_STATUS: &str = r"(?:\bhttp(?:/[0-9.]+)?|status(?:.?code)?|error|\bcode)[^a-z0-9\n]{1,4}";

/// The first that matches wins. Words come before statuses, since a 403 or a 500 may say more.
const WORDS: [(Failure, &str); 5] = [
    (
        Failure::Context,
        "context.(?:length|window)|prompt is too long|input is too long|maximum context|input token count.*exceeds",
    ),
    (Failure::Quota, "quota|rate.?limit|usage limit|credit balance|insufficient.(?:credit|balance|funds)"),
    (Failure::Overloaded, "overloaded|service unavailable|internal server error|bad gateway"),
    (
        Failure::Auth,
        "unauthorized|not logged in|(?:invalid|incorrect|missing).api.?key|authentication.(?:error|failed)",
    ),
    (Failure::Refused, "content.(?:filter|policy)"),
];
const STATUSES: [(Failure, &str); 4] = [
    (Failure::Auth, "40[13]"),
    (Failure::Quota, "402|429"),
    (Failure::Context, "413"),
    (Failure::Overloaded, "5[0-9]{2}"),
];

static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    let words = WORDS.map(|(_, words)| format!("(?s:{words})"));
    let statuses = STATUSES.map(|(_, status)| format!(r"{BEFORE_STATUS}(?:{status})\b"));
    let mut patterns = RegexSetBuilder::new(words.into_iter().chain(statuses));
    patterns.case_insensitive(true).unicode(false).build().expect("fixed patterns")
});

/// Only for words about a call that is already known to have gone wrong.
pub(super) fn by_common_wording(words: &str) -> Option<Failure> {
    let first = PATTERNS.matches(words.as_bytes()).into_iter().next()?;
    WORDS.iter().chain(&STATUSES).nth(first).map(|(failure, _)| *failure)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_has_its_class_and_a_bare_number_has_none() {
        for (words, class) in [
            ("API Error: 401 no", Some(Failure::Auth)),
            ("HTTP 403 — 拒绝", Some(Failure::Auth)),
            ("HTTP 403: quota exceeded", Some(Failure::Quota)),
            ("unexpected status 402", Some(Failure::Quota)),
            (r#"{"statusCode":529}"#, Some(Failure::Overloaded)),
            ("Error code: 400 - context_length_exceeded", Some(Failure::Context)),
            ("cannot parse line 401 of 500", None),
            ("error 4010", None),
        ] {
            assert_eq!(by_common_wording(words), class, "{words}");
        }
    }
}
