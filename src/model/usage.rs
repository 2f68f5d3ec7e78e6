use std::fmt;

use serde::{Deserialize, Serialize};

/// Tokens and cost, as the CLI reported them. What it did not report is null, never 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Usage {
    /// All input tokens, the cached ones included.
    pub input_tokens: Option<u64>,
    /// The input tokens that were read from a cache.
    pub cached_tokens: Option<u64>,
    /// Output tokens.
    pub output_tokens: Option<u64>,
    /// The cost in US dollars.
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// The sum of what is known.
    pub(crate) fn total(all: impl IntoIterator<Item = Self>) -> Self {
        all.into_iter().fold(Self::default(), |total, next| {
            total.combine(next, |a, b| match (a, b) {
                (Some(a), Some(b)) => Some(a + b),
                _ => a.or(b),
            })
        })
    }

    /// Takes away what earlier calls of the session have already reported.
    pub(crate) fn since(self, earlier: Self) -> Self {
        self.combine(earlier, |now, before| match (now, before) {
            (Some(now), Some(before)) => Some((now - before).max(0.0)),
            _ => now,
        })
    }

    /// Input, cached, output and cost.
    pub(crate) fn figures(self) -> [Option<f64>; 4] {
        let [input, cached, output] =
            [self.input_tokens, self.cached_tokens, self.output_tokens].map(|n| n.map(|n| n as f64));
        [input, cached, output, self.cost_usd]
    }

    pub(crate) fn from_figures([input, cached, output, cost]: [Option<f64>; 4]) -> Self {
        let whole = |figure: Option<f64>| figure.map(|figure| figure as u64);
        Self {
            input_tokens: whole(input),
            cached_tokens: whole(cached),
            output_tokens: whole(output),
            cost_usd: cost.map(tidy).filter(|cost| cost.is_finite()),
        }
    }

    fn combine(self, other: Self, with: impl Fn(Option<f64>, Option<f64>) -> Option<f64>) -> Self {
        let (ours, theirs) = (self.figures(), other.figures());
        Self::from_figures(std::array::from_fn(|index| with(ours[index], theirs[index])))
    }
}

/// Sums of decimal prices pick up binary noise.
pub(super) fn tidy(cost: f64) -> f64 {
    (cost * 1e10).round() / 1e10
}

/// `400 in (160 cached), 80 out, $0.0026`, less what is unknown.
impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cached = self.cached_tokens.map_or_else(String::new, |n| format!(" ({n} cached)"));
        let parts = [
            self.input_tokens.map(|n| format!("{n} in{cached}")),
            self.output_tokens.map(|n| format!("{n} out")),
            self.cost_usd.map(|cost| format!("${cost:.4}")),
        ];
        f.pad(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}
