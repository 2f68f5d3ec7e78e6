//! The line with which an agent says how its work ended.

use std::sync::LazyLock;

use regex::Regex;

/// What a report's `Outcome:` line says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stated {
    Done,
    Failed,
    /// It cannot be done by the terms.
    Blocked,
    NotStarted,
}

/// Only the first such line counts, since the foreman reads that one.
pub(crate) fn stated_outcome(text: &str) -> Option<Stated> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?imx) ^[\x20\#*_-]{0,8} (?:outcome|结果) [*_]* \x20*[:：] [\x20*_`]*
            (?: (?<done>done|完成) | (?<failed>failed|失败) | (?<blocked>blocked|受阻) | not\x20started|未开始 )
            [*_`]* \x20* (?: \r?$ | \b(?:because|by|since)\b | [.,;:(。，；：（—–-] )";
        Regex::new(pattern).expect("a valid pattern")
    });
    // A comment is not rendered, so it admits nothing.
    let shown = |found: &regex::Captures<'_>| {
        let before = &text[..found.get_match().start()];
        before.rfind("<!--") <= before.rfind("-->")
    };
    let found = LINE.captures(text).filter(shown)?;
    Some(match (found.name("done"), found.name("failed")) {
        (Some(_), _) => Stated::Done,
        (_, Some(_)) => Stated::Failed,
        _ if found.name("blocked").is_some() => Stated::Blocked,
        _ => Stated::NotStarted,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outcome_is_read_as_reports_write_it() {
        for text in
            ["Outcome: failed", "# R\r\n**Outcome:** FAILED\r\n", "## Outcome: `failed` (no login)", "结果：失败。"]
        {
            assert_eq!(stated_outcome(text), Some(Stated::Failed), "{text}");
        }
        assert_eq!(stated_outcome("Outcome: blocked because the test is wrong"), Some(Stated::Blocked));
        assert_eq!(stated_outcome("Outcome: done\n\nOutcome: failed"), Some(Stated::Done));
        for text in [
            "> Outcome: failed",
            "<!--\nOutcome: failed\n-->",
            "Outcome: failed tests now pass",
            "结果：失败的测试已修复",
        ] {
            assert_eq!(stated_outcome(text), None, "{text}");
        }
    }
}
