//! One call: is its log intact, and does it bear out what is claimed of it?

use serde::Serialize;

use super::{Check, Evidence, handoff};
use crate::base::seeker::{Needle, Seeker};
use crate::base::text::excerpt;
use crate::call::{GatewayResult, Recording};
use crate::model::{Context, Result};

/// Fewer digits would be easy to hit by trying.
pub(crate) const SHORTEST_SEAL: usize = 8;

#[derive(Clone, Debug, Default)]
pub(crate) struct Claims {
    /// The seal, or its start.
    pub(crate) seal: Option<String>,
    pub(crate) exit: Option<i64>,
    pub(crate) verdict: Option<String>,
    pub(crate) cli: Option<String>,
    pub(crate) task: Option<String>,
    pub(crate) contains: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Verified,
    Failed,
    /// Nothing is refuted, but the log has no seal to vouch for it.
    Unsealed,
}

#[derive(Serialize)]
pub(crate) struct Verification {
    pub(crate) ok: bool,
    pub(crate) status: Status,
    pub(crate) checks: Vec<Check>,
    /// Where `program` leads, if it is a link or a shim.
    pub(crate) program_target: Option<String>,
    #[serde(flatten)]
    pub(crate) result: GatewayResult,
}

pub(crate) fn verify(evidence: &mut Evidence<'_>, call: &Recording, claims: &Claims) -> Result<Verification> {
    let result = call.brief()?;
    let damage = evidence.damage(&call.log)?;
    let unsealed = damage.is_some() && call.log.is_unsealed();
    let mut checks = vec![Check::new("the log is sealed and intact", damage)];
    // A log that was rewritten and sealed anew agrees with itself, but not with its folder's ledger.
    if let Some(entered) = evidence.entered_seal(&call.log) {
        let fault = (call.log.seal.as_ref() != Some(entered)).then(|| format!("altered: it was sealed as {entered}"));
        checks.push(Check::new("the ledger has this seal", fault));
    }

    let differs = |holds: bool, actual: String| (!holds).then_some(actual);
    if let Some(seal) = &claims.seal {
        let fault = match &result.seal {
            _ if seal.len() < SHORTEST_SEAL => Some(format!("a seal needs at least {SHORTEST_SEAL} hex digits")),
            Some(own) => differs(own.starts_with(&seal.to_lowercase()), format!("its seal is {own}")),
            None => Some("it has no seal".into()),
        };
        checks.push(Check::new(format!("seal={seal}"), fault));
    }
    if let Some(exit) = claims.exit {
        // A shell shows 143 where the result has -15.
        let holds = result
            .exit_code
            .is_some_and(|code| [code.into(), i64::from(code as u32), result.exit_status().into()].contains(&exit));
        let actual = result.exit_code.map_or_else(
            || format!("it is {}, with no exit code", result.state),
            |code| format!("its exit code is {code}"),
        );
        checks.push(Check::new(format!("exit={exit}"), differs(holds, actual)));
    }
    let verdict = result.verdict.to_string();
    let facts = [
        ("verdict", &claims.verdict, Some(&verdict)),
        ("cli", &claims.cli, Some(&result.element)),
        ("task", &claims.task, result.task.as_ref()),
    ];
    for (name, claimed, actual) in facts {
        let Some(claimed) = claimed else { continue };
        let instead = actual.map_or_else(|| format!("it has no {name}"), |actual| format!("its {name} is {actual}"));
        checks.push(Check::new(format!("{name}={claimed}"), differs(actual == Some(claimed), instead)));
    }
    for text in &claims.contains {
        let found =
            call.any_output(|write| Seeker::finds(Needle::Text(text.as_bytes()), write)).at("read", call.path())?;
        checks.push(Check::new(
            format!("contains \"{}\"", excerpt(text, 80)),
            differs(found, "the text is in neither its output nor its answer".into()),
        ));
    }
    checks.extend(handoff::check(evidence, call).at("read", call.path())?);

    let status = match checks.iter().filter(|check| check.failed()).count() {
        0 => Status::Verified,
        1 if unsealed => Status::Unsealed,
        _ => Status::Failed,
    };
    Ok(Verification {
        ok: status == Status::Verified,
        status,
        checks,
        program_target: call.log.header.program_target.clone(),
        result,
    })
}
