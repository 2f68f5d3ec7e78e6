//! A report's receipts and quotations, held against the record.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::receipts::{self, Item};
use super::verify::{Claims, verify};
use super::{Check, Evidence, quotation};
use crate::base::files::expand_home;
use crate::base::text::excerpt;
use crate::call::Recording;
use crate::model::{Context, Result, Verdict};
use crate::store::Store;

pub(crate) const MAX_REPORT: u64 = 4 << 20;
const PROSE: &str = "Prose is not judged: only receipts, and the block quotes that follow them.";

/// One claim of a report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ReportClaim {
    /// The report's line that makes it, from 1.
    pub line: usize,
    /// The id of the call that it is about.
    pub call: Option<String>,
    /// What the record says to it.
    #[serde(flatten)]
    pub check: Check,
    /// For a false quotation, the most similar text that the call did give.
    pub nearest: Option<String>,
}

/// A report, held against the record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(title = "cli-gateway report verification")]
#[non_exhaustive]
pub struct ReportVerification {
    /// It has a receipt, and no claim is false.
    pub ok: bool,
    /// How many receipts it has.
    pub receipts: usize,
    /// Its claims, in order.
    pub claims: Vec<ReportClaim>,
    /// What was not judged.
    pub note: String,
}

/// `asked` is what every call must have: its task and its CLI.
pub(crate) fn check(store: &Store, report: &str, asked: &Claims) -> Result<ReportVerification> {
    let (mut claims, mut receipts, mut call) = (Vec::new(), 0, None);
    let items = receipts::parse(report);
    let named = items.iter().flat_map(|(_, item)| match item {
        Item::Receipt { paths, .. } => &paths[..],
        Item::Quote(_) => &[],
    });
    let mut evidence = Evidence::new(store, named);
    for (line, item) in items {
        let (checks, nearest) = match item {
            Item::Receipt { paths, claims: stated } => {
                receipts += 1;
                let opened = open(store, &paths);
                let checks = match &opened {
                    Ok(call) => receipt(
                        &mut evidence,
                        call,
                        &Claims { cli: asked.cli.clone(), task: asked.task.clone(), ..stated },
                    )?,
                    Err(why) => vec![Check::new(format!("log={}", paths[0]), Some(why.clone()))],
                };
                call = opened.ok();
                (checks, None)
            }
            Item::Quote(text) => {
                let claim = format!("quotation \"{}\"", excerpt(&text, 80));
                match &call {
                    None if receipts == 0 => (vec![Check::open(claim, "no receipt comes before it")], None),
                    None => (vec![Check::new(claim, Some("the receipt before it names no call".into()))], None),
                    Some(call) if quotation::occurs(call, &text).at("read", call.path())? => {
                        (vec![Check::new(claim, None)], None)
                    }
                    Some(call) => {
                        let nearest = quotation::nearest(call, &text).at("read", call.path())?;
                        (vec![Check::new(claim, Some("the call did not say this".into()))], nearest)
                    }
                }
            }
        };
        let id = call.as_ref().map(|call| call.log.id());
        claims.extend(checks.into_iter().map(|check| ReportClaim {
            line,
            call: id.clone(),
            check,
            nearest: nearest.clone(),
        }));
    }
    if receipts == 0 {
        let check =
            Check::new("the report has a receipt", Some("no receipt: nothing in it has the form `log=PATH`".into()));
        claims.push(ReportClaim { line: 1, call: None, check, nearest: None });
    }
    Ok(ReportVerification { ok: !claims.iter().any(|line| line.check.failed()), receipts, claims, note: PROSE.into() })
}

fn receipt(evidence: &mut Evidence<'_>, call: &Recording, claims: &Claims) -> Result<Vec<Check>> {
    let (mut checks, result) = (verify(evidence, call, claims)?.checks, call.brief()?);
    if result.success && result.verdict != Verdict::Ok && claims.verdict.is_none() {
        let why = format!("it exited 0, but its verdict is {}: {}", result.verdict, result.reasons.join("; "));
        checks.push(Check::open("the call succeeded", why));
    }
    Ok(checks)
}

/// Only the very file that is named counts: never `last`, nor part of an id.
fn open(store: &Store, paths: &[String]) -> Result<Recording, String> {
    // Markdown may have doubled a backslash, or put one before an underscore.
    let spellings = paths.iter().flat_map(|path| [path.clone(), path.replace("\\_", "_").replace("\\\\", "\\")]);
    let mut places = spellings.flat_map(|path| [expand_home(path.as_ref()), store.dir.join(path)]);
    if let Some(path) = places.find(|path| path.exists()) {
        return store.open_call(std::path::absolute(&path).unwrap_or(path)).map_err(|error| error.to_string());
    }
    let name = paths[0].rsplit(['/', '\\']).next().filter(|name| Path::is_file(&store.dir.join(name)));
    Err(format!(
        "no such log{}",
        name.map(|_| format!(", though {} has one of that name", store.dir.display())).unwrap_or_default()
    ))
}
