//! What a run and its resumes have spent, against what they may.

use std::collections::HashSet;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use std::{io, thread};

use crate::base::locks::locked;
use crate::base::units::show_ms;
use crate::call::Pricer;
use crate::exec::Cancel;
use crate::model::{Error, Result, Spend};
use crate::spec::chain::Budget;
use crate::store::Store;

#[derive(Clone, Copy, Default)]
pub(crate) struct Spent {
    pub(crate) total: Spend,
    /// For how long the run was going on. Of one that was killed, only the time of its calls is known.
    pub(crate) time: Duration,
}

/// The id and the spend of each call that was made inside these, as by a script that asks an agent.
pub(crate) fn spent_inside(store: &Store, pricer: &Pricer, outer: Vec<String>) -> Result<Vec<(String, Spend)>> {
    let with_spend = |id: String| {
        let spend = store.read_listed(&id, |call| pricer.spend(&call))?;
        Some((id, spend.unwrap_or_else(|_| Spend::of_unreadable_call())))
    };
    Ok(store.calls_inside(outer)?.into_iter().filter_map(with_spend).collect())
}

pub(crate) struct Account {
    limits: Budget,
    spent: Mutex<Spent>,
    /// The part of it since the run was last started or resumed.
    own: Mutex<Spend>,
    /// The calls that are counted, but not yet the calls that were made inside them.
    unopened: Mutex<Vec<String>>,
    /// The CLIs of which the user was told that the cost budget misses calls.
    uncounted: Mutex<HashSet<String>>,
    /// Set once the budget has kept a call from starting, or ended one.
    refusal: OnceLock<String>,
    /// Why the cost can no longer be known.
    blind: OnceLock<String>,
}

impl Account {
    pub(crate) fn new(limits: Budget, spent: Spent) -> Self {
        let (own, unopened, uncounted, refusal, blind) = Default::default();
        Self { limits, spent: Mutex::new(spent), own, unopened, uncounted, refusal, blind }
    }

    pub(crate) fn add(&self, spend: Spend) {
        locked(&self.spent).total += spend;
        *locked(&self.own) += spend;
    }

    /// Notes a call inside which others may have been made.
    pub(crate) fn note_outer_call(&self, id: &str) {
        locked(&self.unopened).push(id.into());
    }

    pub(crate) fn take_outer_calls(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.unopened))
    }

    pub(crate) fn limits_spending(&self) -> bool {
        self.limits.cost_usd.is_some() || self.limits.tokens.is_some()
    }

    pub(crate) fn own(&self) -> Spend {
        *locked(&self.own)
    }

    pub(crate) fn total(&self) -> Spend {
        locked(&self.spent).total
    }

    /// Whether there is a cost budget, and the user is yet to be told that it misses calls of this CLI.
    pub(crate) fn must_warn_of(&self, cli: &str) -> bool {
        self.limits.cost_usd.is_some() && locked(&self.uncounted).insert(cli.to_owned())
    }

    /// A cost budget that misses an agent's call limits nothing, so no call follows unless tokens are limited too.
    pub(crate) fn note_unpriced(&self, cli: &str) {
        if let Some(limit) = self.limits.cost_usd.filter(|_| self.limits.tokens.is_none()) {
            self.blind.get_or_init(|| {
                format!(
                    "the budget of ${limit} cannot be kept, since a call of `{cli}` has no price; give its model one under \
                     [prices] in config.toml, or limit `tokens` too"
                )
            });
        }
    }

    /// Why no call may start, if none may. Ask only when one is about to.
    pub(crate) fn refuse_call(&self) -> Option<String> {
        let (spent, limits) = (*locked(&self.spent), self.limits);
        let (cost, estimated) = (spent.total.cost_usd.unwrap_or(0.0), spent.total.estimated_cost_usd);
        let tokens = spent.total.input_tokens.unwrap_or(0).saturating_add(spent.total.output_tokens.unwrap_or(0));
        // A sum of cents may fall short of its true value by a rounding error.
        let reaches = |cost: f64, limit: f64| cost >= limit * (1.0 - 1e-9);
        if let Some(limit) = limits.cost_usd.filter(|limit| reaches(cost, *limit)) {
            let how = if reaches(cost - estimated, limit) { "" } else { ", by an estimate" };
            return Some(self.refuse(&format!("${limit}"), how));
        }
        let limit = (limits.tokens.filter(|limit| tokens >= *limit).map(|limit| format!("{limit} tokens")))
            .or(limits.time.filter(|limit| spent.time >= limit.0).map(|limit| show_ms(limit.0.as_millis() as u64)));
        let blind = || Some(self.blind.get()?).map(|why| self.refusal.get_or_init(|| why.clone()).clone());
        limit.map(|limit| self.refuse(&limit, "")).or_else(blind).or_else(|| self.refusal())
    }

    fn refuse(&self, limit: &str, how: &str) -> String {
        self.refusal.get_or_init(|| format!("the budget of {limit} is spent{how}")).clone()
    }

    pub(crate) fn refusal(&self) -> Option<String> {
        self.refusal.get().cloned()
    }

    /// Does the work, and cancels `calls` if the time runs out first.
    pub(crate) fn within_time(&self, calls: &Cancel, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let earlier = locked(&self.spent).time;
        // With no time left nothing starts, and what is finished can still be reused.
        let Some(limit) = self.limits.time.map(|limit| limit.0).filter(|limit| *limit > earlier) else { return work() };
        let (working, done) = std::sync::mpsc::channel::<()>();
        let timer = move || {
            if done.recv_timeout(limit.saturating_sub(earlier)) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
                self.refuse(&show_ms(limit.as_millis() as u64), "");
                calls.cancel();
            }
        };
        thread::scope(|scope| {
            let _working = working;
            thread::Builder::new()
                .spawn_scoped(scope, timer)
                .map_err(|error: io::Error| Error::io("time the chain", error))?;
            work()
        })
    }
}
