//! What the trailer says for each way that a call can end.

use std::time::Duration;

use crate::base::units::{show_ms, show_size};
use crate::exec::{Cause, Ending, Limits, signal};
use crate::log::Trailer;
use crate::model::State;

fn trailer(state: State, exit_code: i32, error: String) -> Trailer {
    Trailer { state, exit_code, error: Some(error), ..Trailer::default() }
}

pub(super) fn unstarted(state: State, why: String) -> Trailer {
    let exit_code = match state {
        State::NotFound => 127,
        State::SpawnError => 126,
        _ => 125,
    };
    trailer(state, exit_code, why)
}

pub(super) fn cancelled(signal: i32) -> Trailer {
    trailer(State::Cancelled, -signal, format!("cancelled by signal {signal}"))
}

pub(super) fn ended(ending: Ending, limits: &Limits) -> Trailer {
    let Ending { exit_code, duration, cause, mut warnings, truncated, reader_closed } = ending;
    let time = |limit: Option<Duration>| show_ms(limit.unwrap_or_default().as_millis() as u64);
    let own_code = exit_code.unwrap_or(-signal::KILL);
    let (limit, start) = match cause {
        // Windows has no signals, and its statuses for crashes are negative.
        None if cfg!(unix) && own_code < 0 => {
            (None, trailer(State::Killed, own_code, format!("ended by signal {}", -own_code)))
        }
        None | Some(Cause::Failed(_)) => (None, Trailer { exit_code: own_code, ..Trailer::default() }),
        Some(Cause::Cancelled(signal)) => (None, cancelled(signal)),
        Some(Cause::Timeout) => {
            (Some("timeout"), trailer(State::TimedOut, 124, format!("timed out after {}", time(limits.timeout))))
        }
        Some(Cause::IdleTimeout) => {
            let why = format!("the idle timeout ended it: no output for {}", time(limits.idle_timeout));
            (Some("idle_timeout"), trailer(State::TimedOut, 124, why))
        }
        Some(Cause::MaxOutput) => {
            let why = format!("it passed the output limit of {}", show_size(limits.max_output));
            (Some("max_output"), trailer(State::Killed, -signal::TERM, why))
        }
        Some(Cause::ClosingGrace) => {
            warnings.push("the CLI gave its closing line and then neither printed nor exited, so it was ended".into());
            (Some("grace"), Trailer::default())
        }
    };
    Trailer {
        duration_ms: duration.as_millis() as u64,
        warnings,
        truncated,
        limit: limit.map(Into::into),
        child_exit_code: exit_code.filter(|_| cause.is_some()),
        reader_closed,
        ..start
    }
}
