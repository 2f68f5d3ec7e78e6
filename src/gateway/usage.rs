//! `usage`: what calls have spent, summed by CLI, model, task or day.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Gateway;
use crate::base::clock::Moment;
use crate::base::text::{count, excerpt};
use crate::call::{Pricer, Summary};
use crate::model::{Result, Spend};
use crate::store::Filter;
use crate::task::unreadable_call;

/// What [`Gateway::usage`] may group calls by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum UsageKey {
    /// The call's element.
    Cli,
    /// The model that the CLI reported, or else the one that it was asked for.
    Model,
    /// The call's task id.
    Task,
    /// The date on which the call started, in this machine's time zone.
    Day,
}

/// What the calls with the same keys have spent. A key that they were not grouped by is absent.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
#[allow(clippy::option_option, reason = "a key is absent, null or known")]
pub(crate) struct UsageGroup {
    /// Their element.
    #[serde(skip_serializing_if = "Option::is_none")]
    cli: Option<String>,
    /// Their model. Null for the calls that name none.
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<Option<String>>,
    /// Their task id. Null for the calls that have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<Option<String>>,
    /// The local date on which they started, such as `2026-10-18`.
    #[serde(skip_serializing_if = "Option::is_none")]
    day: Option<String>,
    /// What they have spent.
    #[serde(flatten)]
    pub spend: Spend,
}

impl UsageGroup {
    fn new(by: &[UsageKey], values: &[Option<String>], spend: Spend) -> Self {
        let value = |wanted| by.iter().position(|key| *key == wanted).map(|place| values[place].clone());
        let [cli, model, task, day] = [UsageKey::Cli, UsageKey::Model, UsageKey::Task, UsageKey::Day].map(value);
        Self { cli: cli.flatten(), model, task, day: day.flatten(), spend }
    }

    /// `None` if its calls have no such value, or were not grouped by this key.
    pub(crate) fn key(&self, key: UsageKey) -> Option<&str> {
        match key {
            UsageKey::Cli => self.cli.as_deref(),
            UsageKey::Model => self.model.as_ref()?.as_deref(),
            UsageKey::Task => self.task.as_ref()?.as_deref(),
            UsageKey::Day => self.day.as_deref(),
        }
    }
}

/// What [`Gateway::usage`] gives.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct UsageReport {
    /// In the order of their keys, as `usage --json` prints them. There is none if no call passes the filter.
    pub groups: Vec<UsageGroup>,
    /// The sum of the groups.
    pub total: Spend,
    /// The models for which a price in `config.toml` would give some call a cost. Where a call names no model, its
    /// CLI stands in.
    pub models_to_price: BTreeSet<String>,
    /// What may make the sums wrong, such as a log that cannot be read.
    pub warnings: Vec<String>,
}

impl Gateway {
    /// Sums the calls that pass the filter, in groups with the same keys. Without keys, they are all one group.
    ///
    /// # Errors
    /// As [`Self::logs`], or if `config.toml` cannot be used.
    pub(crate) fn usage(&self, filter: &Filter, by: &[UsageKey]) -> Result<UsageReport> {
        let (store, pricer) = (self.store()?, Pricer::load()?);
        let (calls, unlisted) = store.choose_for_total(filter)?;
        let mut report = UsageReport::default();
        let (mut groups, mut resumed) = (BTreeMap::<Vec<Option<String>>, Spend>::new(), Vec::new());
        for call in calls {
            let (failed_gate, row) = (call.failed_its_gate(), call.row);
            let (spend, model) = match call.summary {
                Ok(Summary { figures, .. }) => {
                    resumed.extend(figures.may_cover_session.then_some(row.id));
                    let model = figures.model_to_price().filter(|model| !pricer.knows(model));
                    report.models_to_price.extend(model.map(Into::into));
                    (pricer.price(&figures).with_gate(failed_gate), figures.model)
                }
                Err(fault) => {
                    report.warnings.push(unreadable_call(&fault));
                    (Spend::of_unreadable_call(), None)
                }
            };
            let value = |key: &UsageKey| match key {
                UsageKey::Cli => Some(row.element.clone()),
                UsageKey::Model => model.clone(),
                UsageKey::Task => row.task.clone(),
                UsageKey::Day => Some(Moment::from_micros(row.started).day()),
            };
            *groups.entry(by.iter().map(value).collect()).or_default() += spend;
        }
        for fault in unlisted {
            report.warnings.push(format!("the sums leave out a file that cannot be read: {fault}"));
        }
        if !resumed.is_empty() {
            report.warnings.push(format!(
                "the sums may be too high, since what earlier calls of a session spent cannot be taken off {}: {}",
                count(resumed.len(), "resumed call"),
                excerpt(&resumed.join(", "), 400)
            ));
        }
        report.total = groups.values().copied().sum();
        report.groups = groups.iter().map(|(values, spend)| UsageGroup::new(by, values, *spend)).collect();
        Ok(report)
    }
}
