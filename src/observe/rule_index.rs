//! Passing over the rules that cannot match a line, with one look at it.

use std::collections::BTreeSet;

use super::rules::Scope;
use crate::spec::recipe::{Pointer, Rule, Test};

/// Neighbouring rules over one array form a group and share a pass, which keeps its items in order.
type Groups<'r> = Vec<Vec<Candidate<'r>>>;

/// A rule that a line's tag allows, and what it still asks of the line.
pub(super) struct Candidate<'r> {
    pub(super) rule: &'r Rule,
    pub(super) tests: Vec<(&'r Pointer, &'r Test)>,
}

pub(super) struct RuleIndex<'r> {
    /// The pointer that most rules test, such as `/type`.
    tag: Option<&'r Pointer>,
    /// Each text that a rule asks of the tag, with the groups that may match a line which has it.
    by_text: Vec<(&'r str, Groups<'r>)>,
    /// The groups that may match any other line.
    others: Groups<'r>,
}

impl<'r> RuleIndex<'r> {
    pub(super) fn new(rules: &'r [Rule]) -> Self {
        let mut tested: Vec<&Pointer> =
            rules.iter().flat_map(|rule| rule.when.keys()).filter(|key| !key.in_item).collect();
        tested.sort_unstable();
        let tag = tested.chunk_by(|a, b| a == b).max_by_key(|same| same.len()).map(|same| same[0]);
        let texts_of = |rule: &'r Rule| only_texts(rule.when.get(tag?)?);
        let groups_for = |text: Option<&str>| {
            let candidate = |rule: &'r Rule| {
                let is_settled = texts_of(rule).map(|texts| text.is_some_and(|text| texts.contains(&text)));
                let tests = rule.when.iter().filter(|(pointer, _)| is_settled.is_none() || Some(*pointer) != tag);
                (is_settled != Some(false)).then(|| Candidate { rule, tests: tests.collect() })
            };
            let groups = rules.chunk_by(|a, b| a.each.is_some() && a.each == b.each);
            groups.map(|group| Vec::from_iter(group.iter().filter_map(candidate))).filter(|it| !it.is_empty()).collect()
        };
        let texts: BTreeSet<&str> = rules.iter().filter_map(texts_of).flatten().collect();
        let by_text = texts.into_iter().map(|text| (text, groups_for(Some(text)))).collect();
        Self { tag, by_text, others: groups_for(None) }
    }

    pub(super) fn groups_for(&self, scope: Scope<'_>) -> &[Vec<Candidate<'r>>] {
        let found = self.tag.and_then(|tag| scope.find(tag));
        let known = found.and_then(|found| self.by_text.iter().find(|(text, _)| found.is(text)));
        known.map_or(&self.others, |(_, groups)| groups)
    }
}

/// The texts that pass a test. `None` if something else may pass it too.
fn only_texts(test: &Test) -> Option<Vec<&str>> {
    match test {
        Test::Text(text) => Some(vec![text]),
        Test::AnyOf(tests) => Some(tests.iter().map(only_texts).collect::<Option<Vec<_>>>()?.concat()),
        _ => None,
    }
}
