//! Applying a recipe's patterns to plain text.

use regex::bytes::Captures;

use super::Findings;
use crate::base::text::without_colours;
use crate::spec::recipe::Figure;
use crate::spec::recipe_text::{Place, TextRule};

/// How much of each end of a text the patterns see.
pub(crate) const TEXT_WINDOW: usize = 4 << 10;

const FIGURES: [(&str, Figure); 4] = [
    ("input_tokens", Figure::InputTokens),
    ("cached_tokens", Figure::CachedTokens),
    ("output_tokens", Figure::OutputTokens),
    ("cost_usd", Figure::CostUsd),
];

/// The two ends of a text of any length.
#[derive(Default)]
pub(super) struct Ends {
    pub(super) head: Vec<u8>,
    pub(super) tail: Vec<u8>,
}

impl Ends {
    pub(super) fn push(&mut self, chunk: &[u8]) {
        self.head.extend(chunk.iter().take(TEXT_WINDOW - self.head.len()));
        self.tail.extend_from_slice(&chunk[chunk.len().saturating_sub(TEXT_WINDOW)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TEXT_WINDOW));
    }
}

pub(super) fn apply(rules: &[TextRule], answer: &Ends, stderr: &Ends, found: &mut Findings) {
    if rules.is_empty() {
        return;
    }
    // A Windows program's line ends must not defeat a pattern's `$`.
    let plain = |bytes: &[u8]| without_colours(&String::from_utf8_lossy(bytes)).replace("\r\n", "\n");
    let texts = [
        (Place::Answer, plain(&answer.head)),
        (Place::AnswerEnd, plain(&answer.tail)),
        (Place::Stderr, plain(&stderr.head)),
        (Place::Stderr, plain(&stderr.tail)),
    ];
    for rule in rules {
        for (_, text) in texts.iter().filter(|(place, _)| rule.places().contains(place)) {
            apply_rule(rule, text.as_bytes(), found);
        }
        let is_reason = |words: &String| rule.matches.0.is_match(words.as_bytes());
        if rule.places().contains(&Place::Reason) && found.own_words().0.iter().any(is_reason) {
            found.failure_by_words = found.failure_by_words.or(rule.failure);
        }
    }
}

fn apply_rule(rule: &TextRule, text: &[u8], found: &mut Findings) {
    let Some(first) = rule.matches.0.find(text) else { return };
    match rule.verdict {
        Some(verdict) => {
            let words = first.start() + first.as_bytes().iter().take_while(|byte| byte.is_ascii_whitespace()).count();
            let line = memchr::memrchr(b'\n', &text[..words]).map_or(0, |newline| newline + 1);
            found.condemn(verdict, rule.failure);
            found.reasons.add(&String::from_utf8_lossy(&text[line..]));
        }
        None => found.failure_by_words = found.failure_by_words.or(rule.failure),
    }
    for groups in rule.matches.0.captures_iter(text) {
        if let Some(template) = &rule.warning {
            let mut warning = Vec::new();
            groups.expand(template.as_bytes(), &mut warning);
            found.warnings.add(&String::from_utf8_lossy(&warning));
        }
        read_groups(&groups, found);
    }
}

fn read_groups(groups: &Captures<'_>, found: &mut Findings) {
    let group = |name| groups.name(name).map(|group| String::from_utf8_lossy(group.as_bytes()).into_owned());
    for (name, figure) in FIGURES {
        if let Some(total) = group(name).as_deref().and_then(number) {
            found.meter.set_total(figure, total);
        }
    }
    found.model = group("model").or(found.model.take());
    found.session_id = group("session_id").or(found.session_id.take());
}

/// Reads `1200`, `1,200`, `1.2k` or `0.0012M`.
fn number(text: &str) -> Option<f64> {
    let exponent = text.replace(',', "").replace(['k', 'K'], "e3").replace(['m', 'M'], "e6");
    exponent.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
}
