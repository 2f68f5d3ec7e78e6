//! A report's receipts and quotations, held against the record.

pub(crate) mod citation;
pub(crate) mod echo;
pub(crate) mod later_changes;
pub(crate) mod markdown;
pub(crate) mod nearest;
pub(crate) mod outline;
pub(crate) mod quotation;
pub(crate) mod receipts;
pub(crate) mod search;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use self::citation::{Finder, check_field};
use self::later_changes::Sighting;
use self::outline::{Claim, Item, Quote};
use self::quotation::Finding;
use self::receipts::{Key, Receipt};
use self::search::Hit;
use super::call::{Claims, verify};
use super::{Check, Evidence};
use crate::base::text::{count, excerpt};
use crate::base::units::show_size;
use crate::call::{GatewayResult, Recording};
use crate::log::Log;
use crate::model::{Context, Error, Result, Verdict};
use crate::store::{Query, Store};

pub(crate) const MAX_REPORT: u64 = 4 << 20;
const PROSE: &str = "Prose is not judged: only receipts, and the block quotes that follow them.";

/// One claim of a report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
    /// For a quotation of part of a line, that line.
    pub whole_line: Option<String>,
}

/// A call that a report cites, or leaves out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ReportCall {
    /// The call's id.
    pub id: String,
    /// The command line as run, shell-quoted.
    pub command: String,
    /// The absolute path that was run.
    pub program: Option<String>,
    /// Its exit code, if it has ended.
    pub exit_code: Option<i32>,
    /// What the exit code and the stream say together.
    pub verdict: Verdict,
}

impl ReportCall {
    fn of(result: &GatewayResult) -> Self {
        let GatewayResult { id, command, program, exit_code, verdict, .. } = result.clone();
        Self { id, command, program, exit_code, verdict }
    }
}

/// A report, held against the record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(title = "cli-gateway report verification"))]
#[non_exhaustive]
pub struct ReportVerification {
    /// It has a receipt, and no claim is false.
    pub ok: bool,
    /// How many receipts of calls it has.
    pub receipts: usize,
    /// Its claims, in order.
    pub claims: Vec<ReportClaim>,
    /// What was not judged.
    pub note: String,
    /// How many of its claims could not be checked, such as code blocks.
    pub unchecked: usize,
    /// The calls that it cites, each once.
    pub cited: Vec<ReportCall>,
    /// The calls of the task that was asked for which it does not cite, oldest first.
    pub uncited: Vec<ReportCall>,
    /// Its text as it renders, without quotations and code blocks. The JSON leaves it out.
    #[serde(skip)]
    pub prose: String,
}

/// `asked` is what every call must have: its task and its CLI.
pub(crate) fn check(store: &Store, report: &str, asked: &Claims) -> Result<ReportVerification> {
    if report.len() as u64 > MAX_REPORT {
        return Err(Error::usage(format!("the report is larger than the limit of {}", show_size(MAX_REPORT))));
    }
    let outline = outline::read(report);
    let receipts = outline.items.iter().filter_map(|item| match &item.claim {
        Claim::Receipt(receipt) => Some(receipt),
        _ => None,
    });
    let receipts: Vec<&Receipt> = receipts.collect();
    let mut audit = Audit {
        finder: Finder::new(store, &receipts),
        evidence: Evidence::new(store, receipts.iter().flat_map(|receipt| &receipt.paths)),
        asked: Claims { cli: asked.cli.clone(), task: asked.task.clone(), really_ran: true, ..Claims::new() },
        claims: Vec::new(),
        receipts: 0,
        cited: Vec::new(),
        cited_ids: HashSet::new(),
        sightings: Vec::new(),
        unchecked: BTreeMap::new(),
        voucher: Voucher::Nothing,
        quotes: Vec::new(),
    };
    for item in &outline.items {
        audit.take(item)?;
    }
    audit.check_quotes()?;
    audit.note_later_changes()?;
    audit.conclude(outline.prose)
}

/// What the latest receipt gives the quotations after it.
#[derive(Clone)]
enum Voucher {
    Nothing,
    Call(PathBuf),
    /// Why it vouches for none.
    Void(&'static str),
}

/// A quotation that waits to be checked together with the others of its call.
struct Pending<'a> {
    quote: &'a Quote,
    /// Its place among the claims.
    place: usize,
    voucher: Voucher,
    /// The log of the next call that is cited.
    next: Option<PathBuf>,
}

struct Audit<'a> {
    finder: Finder<'a>,
    evidence: Evidence<'a>,
    asked: Claims,
    claims: Vec<ReportClaim>,
    receipts: usize,
    cited: Vec<ReportCall>,
    cited_ids: HashSet<String>,
    /// The cited calls that recorded their changes.
    sightings: Vec<Sighting>,
    /// How many claims of each kind went unchecked.
    unchecked: BTreeMap<&'static str, usize>,
    voucher: Voucher,
    quotes: Vec<Pending<'a>>,
}

impl<'a> Audit<'a> {
    fn take(&mut self, Item { line, claim }: &'a Item) -> Result<()> {
        match claim {
            Claim::Receipt(receipt) if receipt.paths.is_empty() && !receipt.is_ours() => {
                for field in &receipt.fields {
                    self.skip(*line, "field", &format!("{}={}", field.key, field.value), "it belongs to no receipt");
                }
            }
            Claim::Receipt(receipt) => self.voucher = self.receipt(*line, receipt)?,
            Claim::Code(text) => self.skip(*line, "code block", text, "only block quotes are checked"),
            Claim::Hidden(text) => self.skip(*line, "hidden claim", text, "the rendered report does not show it"),
            Claim::Quote(quote) => {
                self.quotes.push(Pending {
                    quote,
                    place: self.claims.len(),
                    voucher: self.voucher.clone(),
                    next: None,
                });
                let claim = format!("quotation \"{}\"", excerpt(&quote.rendered, 80));
                let check = match self.voucher {
                    Voucher::Void(why) => Check::new(claim, Some(why.into())),
                    Voucher::Nothing if quote.names_a_call => {
                        Check::new(claim, Some("it mixes a receipt with other words; put the receipt before it".into()))
                    }
                    _ => Check::open(claim, "no receipt comes before it"),
                };
                self.push(*line, None, check);
            }
        }
        Ok(())
    }

    fn push(&mut self, line: usize, call: Option<String>, check: Check) {
        self.claims.push(ReportClaim { line, call, check, nearest: None, whole_line: None });
    }

    fn skip(&mut self, line: usize, kind: &'static str, text: &str, why: &str) {
        *self.unchecked.entry(kind).or_default() += 1;
        self.push(line, None, Check::open(format!("{kind} \"{}\"", excerpt(text, 80)), why));
    }

    fn open(&self, path: &Path) -> Result<Recording> {
        self.evidence.store.recipes.open(path)
    }

    fn receipt(&mut self, line: usize, receipt: &Receipt) -> Result<Voucher> {
        let call = match self.finder.find(receipt).and_then(|path| self.open(&path).map_err(|error| error.to_string()))
        {
            Ok(call) => call,
            Err(why) => {
                let seal = || format!("seal={}", receipt.get(Key::Seal).unwrap_or_default());
                let claim = receipt.paths.first().map_or_else(seal, |path| format!("log={path}"));
                self.push(line, None, Check::new(claim, Some(why)));
                self.receipts += 1;
                return Ok(Voucher::Void("the receipt before it names no call"));
            }
        };
        let (result, is_record) = (call.brief()?, call.log.header.record.is_some());
        let asked = Claims { cli: self.asked.cli.clone().filter(|_| !is_record), ..self.asked.clone() };
        let mut checks = verify(&mut self.evidence, &call, &asked)?.checks;
        checks.extend(receipt.fields.iter().map(|field| check_field(&call, &result, field)));
        for check in checks {
            self.push(line, Some(result.id.clone()), check);
        }
        if is_record {
            return Ok(Voucher::Void("the receipt before it is of a record, and not of a call"));
        }
        self.receipts += 1;
        if self.cited_ids.insert(result.id.clone()) {
            self.cited.push(ReportCall::of(&result));
            self.sightings.extend(Sighting::of(&call));
        }
        for pending in self.quotes.iter_mut().rev().take_while(|pending| pending.next.is_none()) {
            pending.next = Some(call.path().to_owned());
        }
        Ok(Voucher::Call(call.path().to_owned()))
    }

    fn check_quotes(&mut self) -> Result<()> {
        let quotes = std::mem::take(&mut self.quotes);
        let vouched = quotes.iter().filter_map(|pending| match &pending.voucher {
            Voucher::Call(path) => Some((path, pending)),
            _ => None,
        });
        for (path, group) in by_log(vouched) {
            let texts: Vec<&Quote> = group.iter().map(|pending| pending.quote).collect();
            let findings = quotation::find(&self.open(path)?, &texts).at("read", path)?;
            for (pending, finding) in group.iter().zip(findings) {
                self.claims[pending.place].settle(path, finding);
            }
        }
        let unproven = quotes.iter().filter(|pending| self.claims[pending.place].check.ok != Some(true));
        for (path, group) in by_log(unproven.filter_map(|pending| Some((pending.next.as_ref()?, pending)))) {
            let texts: Vec<&Quote> = group.iter().map(|pending| pending.quote).collect();
            let are_stderr = quotation::are_stderr(&self.open(path)?, &texts).at("read", path)?;
            for (pending, _) in group.iter().zip(are_stderr).filter(|(_, is_stderr)| *is_stderr) {
                let remark = Some("it is the stderr of the call whose receipt follows");
                self.claims[pending.place].settle(path, Finding::Said { hit: Hit::Lines, remark });
            }
        }
        for _ in quotes.iter().filter(|pending| self.claims[pending.place].check.ok.is_none()) {
            *self.unchecked.entry("quotation").or_default() += 1;
        }
        Ok(())
    }

    /// Each note follows the first claim about its call.
    fn note_later_changes(&mut self) -> Result<()> {
        let mut notes = later_changes::notes(self.evidence.store, &self.sightings)?;
        for claim in std::mem::take(&mut self.claims) {
            let (line, call) = (claim.line, claim.call.clone());
            self.claims.push(claim);
            if let Some(note) = call.as_ref().and_then(|id| notes.remove(id)) {
                self.push(line, call, note);
            }
        }
        Ok(())
    }

    fn uncited(&self) -> Result<Vec<ReportCall>> {
        let (store, Some(task)) = (self.evidence.store, self.asked.task.as_deref()) else { return Ok(Vec::new()) };
        let rows = store.select(&Query { task: Some(task), ..Query::default() })?;
        let left_out = rows.iter().rev().filter(|row| !self.cited_ids.contains(&row.id));
        left_out.filter_map(|row| store.open_listed(&row.id)).map(|call| Ok(ReportCall::of(&call.brief()?))).collect()
    }

    fn conclude(mut self, prose: String) -> Result<ReportVerification> {
        if self.receipts == 0 {
            let why = "no receipt: nothing in it has the form `log=PATH` and names a call";
            self.push(1, None, Check::new("the report has a receipt", Some(why.into())));
        }
        let uncited = self.uncited()?;
        let mut note = String::new();
        if !self.unchecked.is_empty() {
            let kinds: Vec<String> = self.unchecked.iter().map(|(kind, number)| count(*number, kind)).collect();
            note += &format!("Left unchecked: {}. ", kinds.join(", "));
        }
        if !uncited.is_empty() {
            note += &format!("Not cited: {} of the task. ", count(uncited.len(), "call"));
        }
        Ok(ReportVerification {
            ok: !self.claims.iter().any(|claim| claim.check.failed()),
            receipts: self.receipts,
            claims: self.claims,
            note: note + PROSE,
            unchecked: self.unchecked.values().sum(),
            cited: self.cited,
            uncited,
            prose,
        })
    }
}

fn by_log<'a, T>(items: impl Iterator<Item = (&'a PathBuf, T)>) -> HashMap<&'a PathBuf, Vec<T>> {
    let mut groups: HashMap<_, Vec<T>> = HashMap::new();
    for (path, item) in items {
        groups.entry(path).or_default().push(item);
    }
    groups
}

impl ReportClaim {
    fn settle(&mut self, log: &Path, finding: Finding) {
        self.call = Some(Log::id_at(log));
        self.check.ok = Some(matches!(finding, Finding::Said { .. }));
        let (reason, nearest, whole_line) = match finding {
            Finding::Said { hit: Hit::Lines, remark } => (remark, None, None),
            Finding::Said { hit: Hit::Part(line), remark } => (remark, None, Some(line)),
            Finding::OnlyInPrompt => (Some(echo::ONLY_THE_PROMPT), None, None),
            Finding::NotSaid { nearest } => (Some("the call did not say this"), nearest, None),
        };
        (self.check.reason, self.nearest, self.whole_line) = (reason.map(Into::into), nearest, whole_line);
    }
}
