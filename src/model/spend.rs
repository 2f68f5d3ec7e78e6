//! What calls have spent, with what is not known about it.

use std::fmt;
use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::Usage;
use crate::base::text::count;

/// What one call or several have spent. Unlike [`Usage`], it holds estimates, and says what it leaves out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Spend {
    /// How many calls it covers.
    pub calls: usize,
    /// How many of them ended with a verdict other than `ok`, or failed their step's gate.
    pub failed: usize,
    /// The known input tokens, the cached ones included. Null if some were spent and none is known.
    pub input_tokens: Option<u64>,
    /// The known input tokens that were read from a cache.
    pub cached_tokens: Option<u64>,
    /// The known output tokens.
    pub output_tokens: Option<u64>,
    /// The known cost in US dollars, estimates included. Null if something was spent and no cost is known.
    pub cost_usd: Option<f64>,
    /// How many calls of agents had no price, or one for only a part of their work. Unless this is 0, the true cost
    /// may be above `cost_usd`.
    pub unpriced_calls: usize,
    /// How many calls of agents did not report all their tokens. Unless this is 0, the true counts may be higher.
    pub uncounted_calls: usize,
    /// How many calls were priced from the user's `config.toml`, since their CLI reported no cost.
    pub estimated_calls: usize,
    /// The part of `cost_usd` that is an estimate for those calls.
    pub estimated_cost_usd: f64,
}

impl Spend {
    /// One call whose log cannot be read.
    pub(crate) fn of_unreadable_call() -> Self {
        Self { calls: 1, unpriced_calls: 1, uncounted_calls: 1, ..Self::default() }
    }

    /// That of one call, which has failed if its step's gate says so, whatever its verdict.
    pub(crate) fn with_gate(self, has_failed: bool) -> Self {
        Self { failed: self.failed.max(has_failed.into()), ..self }
    }

    /// The cost for a narrow column: `$0.0026`, with `~` before it if it holds an estimate and `+` after it if some
    /// call had no price. It is `no price` if no cost is known, and `$0` if nothing was spent.
    pub fn short_cost(&self) -> String {
        let more = if self.unpriced_calls > 0 { "+" } else { "" };
        match self.cost_usd {
            None if self.unpriced_calls > 0 => "no price".into(),
            _ => format!("{}{more}", self.amount()),
        }
    }

    /// The cost in words, such as `at least $0.0026 (1 of 3 calls had no price)` or `~$0.0026 (estimated)`.
    pub fn long_cost(&self) -> String {
        if self.cost_usd.is_none() && self.unpriced_calls > 0 {
            return if self.calls == 1 { "no price".into() } else { format!("cost unknown ({})", self.unpriced()) };
        }
        let mut notes = Vec::new();
        if self.estimated_calls > 0 {
            let is_all = self.cost_usd == Some(self.estimated_cost_usd);
            let part = if is_all { String::new() } else { format!("{} of it ", dollars(self.estimated_cost_usd)) };
            notes.push(format!("{part}estimated"));
        }
        if self.unpriced_calls > 0 && self.calls > 1 {
            notes.push(self.unpriced());
        }
        let bound = if self.unpriced_calls > 0 { "at least " } else { "" };
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) };
        format!("{bound}{}{notes}", self.amount())
    }

    /// The tokens in words: `400 in (160 cached), 80 out`, after `at least` if some call did not report all of its
    /// own. It is empty if none is known.
    pub fn tokens(&self) -> String {
        let known = Usage { cost_usd: None, ..self.figures() }.to_string();
        if self.uncounted_calls > 0 && !known.is_empty() { format!("at least {known}") } else { known }
    }

    /// Whether it is known that nothing was spent, as by plain commands and calls that were played back.
    pub fn is_nothing(&self) -> bool {
        let is_whole = self.unpriced_calls == 0 && self.uncounted_calls == 0;
        is_whole && self.figures().figures().into_iter().flatten().all(|figure| figure == 0.0)
    }

    fn amount(&self) -> String {
        let mark = if self.estimated_calls > 0 { "~" } else { "" };
        format!("{mark}{}", dollars(self.cost_usd.unwrap_or(0.0)))
    }

    fn unpriced(&self) -> String {
        format!("{} of {} had no price", self.unpriced_calls, count(self.calls, "call"))
    }

    fn figures(&self) -> Usage {
        let Self { input_tokens, cached_tokens, output_tokens, cost_usd, .. } = *self;
        Usage { input_tokens, cached_tokens, output_tokens, cost_usd }
    }
}

fn dollars(cost: f64) -> String {
    if cost == 0.0 {
        "$0".into()
    } else if (0.0..0.00005).contains(&cost) {
        // Four places would show it as nothing.
        format!("${cost}")
    } else {
        format!("${cost:.4}")
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        let sum = Usage::total([self.figures(), other.figures()]);
        self.calls += other.calls;
        self.failed += other.failed;
        self.unpriced_calls += other.unpriced_calls;
        self.uncounted_calls += other.uncounted_calls;
        self.estimated_calls += other.estimated_calls;
        self.estimated_cost_usd = super::usage::tidy(self.estimated_cost_usd + other.estimated_cost_usd);
        // The zero of a plain command must not make an agent's unknown figure look like a known one.
        let known = |tokens: Option<u64>| tokens.filter(|tokens| *tokens > 0 || self.uncounted_calls == 0);
        let (input, output) = (known(sum.input_tokens), known(sum.output_tokens));
        self.cached_tokens = sum.cached_tokens.filter(|_| input.is_some());
        (self.input_tokens, self.output_tokens) = (input, output);
        self.cost_usd = sum.cost_usd.filter(|cost| *cost > 0.0 || self.unpriced_calls == 0);
    }
}

impl Sum for Spend {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut total = Self::default();
        all.for_each(|next| total += next);
        total
    }
}

/// [`Spend::tokens`] and then [`Spend::long_cost`]. It is empty if nothing was spent.
impl fmt::Display for Spend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_nothing() {
            return f.pad("");
        }
        match self.tokens() {
            tokens if tokens.is_empty() => f.pad(&self.long_cost()),
            tokens => f.pad(&format!("{tokens}, {}", self.long_cost())),
        }
    }
}
