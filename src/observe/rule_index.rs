//! Passing over the rules that cannot match a line, with one look at it.

use super::rules::{Scope, passes};
use crate::spec::recipe::{Pointer, Rule, Test};

pub(super) struct RuleIndex<'r> {
    /// The pointer that most rules test, such as `/type`.
    tag: Option<&'r Pointer>,
    /// Each group, with what each of its rules asks of the tag. Neighbouring rules over one array
    /// form a group and share a pass, which keeps its items in order.
    groups: Vec<(&'r [Rule], Vec<Option<&'r Test>>)>,
}

impl<'r> RuleIndex<'r> {
    pub(super) fn new(rules: &'r [Rule]) -> Self {
        let mut tested: Vec<&Pointer> =
            rules.iter().flat_map(|rule| rule.when.keys()).filter(|key| !key.in_item).collect();
        tested.sort_unstable();
        let tag = tested.chunk_by(|a, b| a == b).max_by_key(|same| same.len()).map(|same| same[0]);
        let with_tests = |group: &'r [Rule]| (group, group.iter().map(|rule| rule.when.get(tag?)).collect());
        Self { tag, groups: rules.chunk_by(|a, b| a.each.is_some() && a.each == b.each).map(with_tests).collect() }
    }

    pub(super) fn groups_for(&self, scope: Scope<'_>) -> impl Iterator<Item = &'r [Rule]> {
        let found = self.tag.and_then(|tag| scope.find(tag));
        let may_match = move |test: &Option<&Test>| test.is_none_or(|test| passes(found, test));
        self.groups.iter().filter(move |(_, tests)| tests.iter().any(may_match)).map(|(rules, _)| *rules)
    }
}
