//! What a run and its resumes have spent, against what they may.

use std::io;
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use super::run::locked;
use crate::base::units::show_ms;
use crate::exec::Cancel;
use crate::model::{Error, Result, Usage};
use crate::spec::chain::Budget;

#[derive(Clone, Copy, Default)]
pub(super) struct Spent {
    cost_usd: f64,
    tokens: u64,
    /// For how long the run was going on. Of one that was killed, only the time of its calls is known.
    pub(super) time: Duration,
}

impl Spent {
    pub(super) fn add(&mut self, usage: Option<Usage>) {
        let Some(usage) = usage else { return };
        self.cost_usd += usage.cost_usd.unwrap_or(0.0).max(0.0);
        self.tokens =
            [usage.input_tokens, usage.output_tokens].into_iter().flatten().fold(self.tokens, u64::saturating_add);
    }
}

pub(super) struct Account {
    limits: Budget,
    spent: Mutex<Spent>,
    /// Set once the budget has kept a call from starting, or ended one.
    refusal: OnceLock<String>,
}

impl Account {
    pub(super) fn new(limits: Budget, spent: Spent) -> Self {
        Self { limits, spent: Mutex::new(spent), refusal: OnceLock::new() }
    }

    pub(super) fn add(&self, usage: Option<Usage>) {
        locked(&self.spent).add(usage);
    }

    /// Why no call may start, if none may. Ask only when one is about to.
    pub(super) fn refuse_call(&self) -> Option<String> {
        let (spent, limits) = (*locked(&self.spent), self.limits);
        // A sum of cents may fall short of its true value by a rounding error.
        let cost = limits.cost_usd.filter(|limit| spent.cost_usd >= limit * (1.0 - 1e-9));
        let limit = (cost.map(|limit| format!("${limit}")))
            .or(limits.tokens.filter(|limit| spent.tokens >= *limit).map(|limit| format!("{limit} tokens")))
            .or(limits.time.filter(|limit| spent.time >= limit.0).map(|limit| show_ms(limit.0.as_millis() as u64)));
        limit.map(|limit| self.refuse(&limit)).or_else(|| self.refusal())
    }

    fn refuse(&self, limit: &str) -> String {
        self.refusal.get_or_init(|| format!("the budget of {limit} is spent")).clone()
    }

    pub(super) fn refusal(&self) -> Option<String> {
        self.refusal.get().cloned()
    }

    /// Does the work, and cancels `calls` if the time runs out first.
    pub(super) fn within_time(&self, calls: &Cancel, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let earlier = locked(&self.spent).time;
        // With no time left nothing starts, and what is finished can still be reused.
        let Some(limit) = self.limits.time.map(|limit| limit.0).filter(|limit| *limit > earlier) else { return work() };
        let (working, done) = std::sync::mpsc::channel::<()>();
        let timer = move || {
            if done.recv_timeout(limit.saturating_sub(earlier)) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
                self.refuse(&show_ms(limit.as_millis() as u64));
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
