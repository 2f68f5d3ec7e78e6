//! The other logs that a call or a record rests on.

use crate::log::Log;
use crate::model::Result;
use crate::store::judgements::{CHAIN, ChainRun, GATE};
use crate::store::records::Record;
use crate::work::acceptance::{ACCEPTANCE, Acceptance};

pub(crate) struct Reference {
    pub(crate) id: String,
    /// The seal that it had then, if that was noted.
    pub(crate) seal: Option<String>,
}

/// The calls that fed a call, those that a chain judged, and those that an acceptance counted.
pub(crate) fn of(log: &Log) -> Result<Vec<Reference>> {
    let unsealed = |id| Reference { id, seal: None };
    let Some(kind) = log.header.record.clone() else {
        return Ok(log.header.inputs.iter().map(|input| unsealed(input.atom.clone())).collect());
    };
    let record = Record { log: log.clone(), kind };
    Ok(match record.kind.as_str() {
        GATE | CHAIN => {
            let judgements = record.body::<ChainRun>()?.judgements.into_iter();
            judgements.filter_map(|judged| Some(Reference { id: judged.call?, seal: judged.seal })).collect()
        }
        ACCEPTANCE => {
            let Acceptance { order, checks, files, .. } = record.body()?;
            let authors = files.into_iter().flat_map(|file| file.authors).map(|author| author.call);
            let checks = checks.into_iter().filter_map(|check| check.call);
            order.into_iter().chain(checks).chain(authors).map(unsealed).collect()
        }
        _ => Vec::new(),
    })
}
