//! What a call has spent: first the figures that its log gives, and then their price.

use serde::{Deserialize, Serialize};

use super::{NOTHING_SPENT, Recording, own_words};
use crate::model::{Context, Format, Result, Spend, State, Usage, Verdict};
use crate::plan::format;
use crate::spec::config::{Config, Prices};
use crate::spec::recipe::Recipe;

/// All that a total needs from one call. It depends on the log and the CLI's spec, and not on the user's prices.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Figures {
    cli: String,
    pub(crate) model: Option<String>,
    /// All zero for a call that cannot have spent anything.
    usage: Usage,
    /// The call may have spent more than it reported.
    is_cut_off: bool,
    /// `None` while it runs.
    pub(crate) verdict: Option<Verdict>,
    /// It reported its session's totals, and the earlier calls' share could not be taken off.
    pub(crate) may_cover_session: bool,
}

impl Figures {
    /// A CLI that takes its model from its own settings may never name it, so the CLI's name stands in.
    fn price_name(&self) -> &str {
        self.model.as_deref().unwrap_or(&self.cli)
    }

    /// The name under which a price would give it a cost.
    pub(crate) fn model_to_price(&self) -> Option<&str> {
        let Usage { input_tokens, output_tokens, cost_usd, .. } = self.usage;
        Some(self.price_name()).filter(|_| input_tokens.is_some() && output_tokens.is_some() && cost_usd.is_none())
    }
}

/// Gives each call's [`Spend`]. Every total is a sum of these.
#[derive(Debug, Default)]
pub(crate) struct Pricer {
    prices: Prices,
}

impl Pricer {
    /// With the prices in the user's `config.toml`.
    pub(crate) fn load() -> Result<Self> {
        Ok(Self { prices: Config::load()?.prices })
    }

    /// For what must work despite a faulty `config.toml`. The fault comes as a warning.
    pub(crate) fn load_or_warn(warnings: &mut Vec<String>) -> Self {
        Self::load().unwrap_or_else(|_| {
            warnings.push("config.toml cannot be used, so no cost is estimated; `registry check` says why".into());
            Self::default()
        })
    }

    pub(crate) fn knows(&self, model: &str) -> bool {
        self.prices.contains_key(model)
    }

    pub(crate) fn knows_none(&self) -> bool {
        self.prices.is_empty()
    }

    pub(crate) fn spend(&self, call: &Recording) -> Result<Spend> {
        Ok(self.price(&call.figures()?))
    }

    pub(crate) fn price(&self, figures: &Figures) -> Spend {
        let usage = figures.usage;
        let reported = usage.cost_usd.filter(|cost| *cost >= 0.0);
        let price = self.prices.get(figures.price_name());
        // A CLI that does not know a model's price may report that its tokens cost nothing.
        let estimate = price.and_then(|price| price.of(usage)).filter(|estimate| match reported {
            Some(cost) => cost == 0.0 && *estimate > 0.0,
            None => true,
        });
        let cost_usd = estimate.or(reported);
        let lacks_tokens = usage.input_tokens.is_none() || usage.output_tokens.is_none();
        let one = Spend {
            calls: 1,
            failed: figures.verdict.is_some_and(|verdict| verdict != Verdict::Ok).into(),
            input_tokens: usage.input_tokens,
            cached_tokens: usage.cached_tokens,
            output_tokens: usage.output_tokens,
            cost_usd,
            unpriced_calls: (cost_usd.is_none() || figures.is_cut_off).into(),
            uncounted_calls: (lacks_tokens || figures.is_cut_off).into(),
            estimated_calls: estimate.is_some().into(),
            estimated_cost_usd: estimate.unwrap_or(0.0),
        };
        // A sum is rounded, and has no zero that stands for an unknown figure.
        [one].into_iter().sum()
    }
}

impl Recording {
    pub(crate) fn figures(&self) -> Result<Figures> {
        let conclusion = self.conclusion().at("read", self.path())?;
        let found = self.observed().at("read", self.path())?;
        let (state, is_ok) = (self.log.state, conclusion.verdict == Verdict::Ok);
        let reported = conclusion.usage.unwrap_or_default();
        let is_free = reported == Usage::default() && !self.may_spend();
        let reported_all =
            (state == State::Completed || is_ok) && found.is_some_and(|found| !found.is_unclosed && !found.is_partial);
        let has_totals = found.is_some_and(|found| {
            found.continues && found.session_totals.is_some_and(|totals| totals != Usage::default())
        });
        let knows_earlier_totals = self.log.trailer.as_ref().is_some_and(|trailer| trailer.totals_before.is_some());
        Ok(Figures {
            cli: self.log.header.element.clone(),
            model: found.and_then(|found| found.model.clone()).or_else(|| self.asked_model()),
            usage: if is_free { NOTHING_SPENT } else { reported },
            is_cut_off: !is_free && self.log.header.playback.is_none() && !reported_all,
            verdict: (state != State::Running).then_some(conclusion.verdict),
            may_cover_session: has_totals && !knows_earlier_totals && self.log.header.playback.is_none(),
        })
    }

    /// Whether a call that reported nothing may yet have cost something.
    fn may_spend(&self) -> bool {
        let header = &self.log.header;
        let never_ran = matches!(self.log.state, State::NotFound | State::SpawnError | State::Denied);
        if never_ran || header.playback.is_some() {
            return false;
        }
        if header.prompt.is_some() {
            return true;
        }
        let had_recipe = || {
            header.observe == Some(Format::Jsonl)
                || header.recipe_digest.as_ref().is_some_and(|digest| *digest != Recipe::default().digest())
        };
        let is_agent = self.recipes.of(&header.element).is_agent || (self.recipe().is_none() && had_recipe());
        is_agent && !format::asks_about_itself(&own_words(header))
    }

    /// The model on the command line, which is known even of a call that was not observed.
    fn asked_model(&self) -> Option<String> {
        super::asked(&self.log.header, &*self.recipe()?).model
    }
}
