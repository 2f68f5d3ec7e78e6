//! Counting tokens and cost.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};

use super::rules::Scope;
use crate::model::Usage;
use crate::spec::recipe::{Figure, Recipe, Rule};

/// As [`Usage::figures`].
type Figures = [Option<f64>; 4];

/// The lines of one message stand close together, even when subagents run side by side.
const RECENT_MESSAGES: usize = 256;

#[derive(Clone, Debug, Default)]
pub(super) struct Meter {
    /// What `usage` and `totals` give together.
    reported: Figures,
    /// What `usage` alone gives, which never covers an earlier call.
    added: Figures,
    /// Whether `totals` gave the figure.
    is_total: [bool; 4],
    /// The figures that cover the whole session.
    of_session: [bool; 4],
    /// What `interim` has given since the last report.
    interim: Figures,
    /// The hash of each recent message's id, with what it was counted for.
    recent: VecDeque<(u64, Figures)>,
    hasher: RandomState,
}

fn add(figure: &mut Option<f64>, more: f64) {
    *figure = Some(figure.unwrap_or(0.0) + more);
}

impl Meter {
    pub(super) fn read_reports(&mut self, rule: &Rule, scope: Scope<'_>) {
        for (figure, terms) in &rule.usage {
            let (index, Some(sum)) = (*figure as usize, scope.sum(terms)) else { continue };
            add(&mut self.reported[index], sum);
            add(&mut self.added[index], sum);
            self.interim[index] = None;
        }
        for (figure, terms) in &rule.totals {
            if let Some(sum) = scope.sum(terms) {
                self.set_total(*figure, sum);
            }
        }
    }

    pub(super) fn set_total(&mut self, figure: Figure, total: f64) {
        self.reported[figure as usize] = Some(total);
        self.is_total[figure as usize] = true;
        self.interim[figure as usize] = None;
    }

    #[inline]
    pub(super) fn read_interim(&mut self, rule: &Rule, scope: Scope<'_>) {
        if rule.interim.is_empty() {
            return;
        }
        let mut now = Figures::default();
        for (figure, terms) in &rule.interim {
            now[*figure as usize] = scope.sum(terms);
        }
        let id = rule.interim_id.as_ref().and_then(|pointer| scope.find(pointer));
        let before = id.map(|id| self.remember(id.raw(), now)).unwrap_or_default();
        for (index, now) in now.into_iter().enumerate() {
            if let Some(now) = now {
                add(&mut self.interim[index], now - before[index].unwrap_or(0.0));
            }
        }
    }

    /// Returns what the message was counted for until now.
    fn remember(&mut self, id: &[u8], now: Figures) -> Figures {
        let id = self.hasher.hash_one(id);
        if let Some((_, known)) = self.recent.iter_mut().find(|(known, _)| *known == id) {
            let latest = std::array::from_fn(|index| now[index].or(known[index]));
            return std::mem::replace(known, latest);
        }
        self.recent.truncate(RECENT_MESSAGES - 1);
        self.recent.push_front((id, now));
        Figures::default()
    }

    /// Settles which figures cover the whole session, and returns them.
    pub(super) fn settle(&mut self, recipe: &Recipe) -> Usage {
        let mut totals = Figures::default();
        for figure in &recipe.session_totals {
            let index = *figure as usize;
            // Where the recipe has a running total that never came, the sum over the lines is the call's own.
            self.of_session[index] =
                self.is_total[index] || !recipe.rule.iter().any(|rule| rule.totals.contains_key(figure));
            totals[index] = self.reported[index].filter(|_| self.of_session[index]);
        }
        Usage::from_figures(totals)
    }

    /// Some versions of a CLI start each call's totals anew. A running total holds both the earlier one and this call.
    fn goes_on_from(&self, before: Figures) -> bool {
        (0..before.len()).filter(|&index| self.of_session[index]).all(|index| {
            let own = self.added[index].filter(|_| self.is_total[index]).unwrap_or(0.0);
            self.reported[index].zip(before[index]).is_none_or(|(now, before)| now + 1e-9 >= before + own)
        })
    }

    /// The call's own usage. `before` is what the session had reported, if the call continues one.
    pub(super) fn usage(&self, before: Option<Usage>) -> Usage {
        let before = before.filter(|before| self.goes_on_from(before.figures()));
        let mut own = Usage::from_figures(self.reported).since(before.unwrap_or_default()).figures();
        for (index, before) in before.iter().flat_map(|before| before.figures()).enumerate() {
            // With nothing to take off a running total, the sum over the lines is nearer the truth.
            let is_own_sum = if self.of_session[index] { before.is_none() } else { !self.is_total[index] };
            if is_own_sum {
                own[index] = self.added[index].or(own[index]);
            }
        }
        Usage::total([own, self.interim].map(Usage::from_figures))
    }
}
