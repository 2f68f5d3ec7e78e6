//! An operator's report, held against the task's failed calls and changed files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::Case;
use super::calls::{Calls, has_failed};
use crate::base::text::count;
use crate::model::Result;
use crate::store::Store;
use crate::verify::{Check, Claims, ReportClaim, ReportVerification, report};
use crate::work::acceptance::Criterion;
use crate::work::judge::{Fault, FaultKind};
use crate::workspace::TreePath;

pub(crate) struct Report {
    pub(crate) text: String,
    /// The file that it came from, with its links resolved.
    pub(crate) file: Option<PathBuf>,
}

pub(crate) struct Reported {
    pub(crate) criterion: Criterion,
    pub(crate) unreported: Vec<String>,
    pub(crate) unchanged: Vec<String>,
}

pub(crate) fn judge(store: &Store, case: &Case<'_>, calls: &Calls, work: &[TreePath]) -> Result<Reported> {
    let Some(Report { text, .. }) = case.report else {
        let criterion = Criterion::not_judged("report", "none was given");
        return Ok(Reported { criterion, unreported: Vec::new(), unchanged: Vec::new() });
    };
    let verified = report::check(store, text, &Claims::new().task(&case.order.task))?;
    let mut faults = false_claims(&verified);
    for call in calls.all.iter().filter(|call| call.failed && !call.made_by_accept) {
        if !verified.cited.iter().any(|cited| cited.id == call.id) {
            faults.push(left_out(&call.id));
        }
    }
    let holds = format!("it verifies, with {}, and cites every failed call", count(verified.receipts, "receipt"));
    let named: BTreeSet<TreePath> =
        text.lines().flat_map(words_of).filter_map(|word| file_named(case, &word)).collect();
    let is_unreported = |path: &&TreePath| !named.contains(path) && !is_spelled_out(text, path);
    let claimed = claims_of_change(text).into_iter().flat_map(words_of).filter_map(|word| file_named(case, &word));
    let unchanged: BTreeSet<TreePath> = claimed.filter(|path| case.at_order.get(path) == case.now.get(path)).collect();
    Ok(Reported {
        criterion: Criterion::judged("report", holds, faults),
        unreported: work.iter().filter(is_unreported).map(ToString::to_string).collect(),
        unchanged: unchanged.iter().map(ToString::to_string).collect(),
    })
}

pub(crate) fn false_claims(verified: &ReportVerification) -> Vec<Fault> {
    let failed = verified.claims.iter().filter(|claim| claim.check.failed());
    let describe = |it: &ReportClaim| {
        let reason = it.check.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        Fault::new(FaultKind::FalseClaim, format!("line {}: the claim `{}` is false{reason}", it.line, it.check.claim))
    };
    failed.map(describe).collect()
}

pub(crate) fn left_out(call: &str) -> Fault {
    Fault::new(FaultKind::CallLeftOut, format!("it leaves out the failed call {call}")).with_subject(call)
}

/// Fails a report on a task for each failed call that it does not cite. The checks that `accept` ran need not be.
pub(crate) fn failures_left_out(store: &Store, task: &str, verified: &mut ReportVerification) -> Result<()> {
    let acceptances = store.acceptances(task).unwrap_or_default();
    let own: BTreeSet<&str> =
        acceptances.iter().flat_map(|it| &it.checks).filter_map(|run| run.call.as_deref()).collect();
    for call in verified.uncited.iter().filter(|call| !own.contains(call.id.as_str())) {
        if store
            .open_listed(&call.id)
            .filter(|call| call.log.header.trial.is_none())
            .map(|call| has_failed(&call))
            .transpose()?
            == Some(true)
        {
            let check = Check::new("it cites every failed call", Some(left_out(&call.id).message));
            verified.claims.push(ReportClaim {
                line: 1,
                call: Some(call.id.clone()),
                check,
                nearest: None,
                whole_line: None,
            });
            verified.ok = false;
        }
    }
    Ok(())
}

/// A path with spaces or Chinese in it is not told from the prose around it, so it is looked for whole.
fn is_spelled_out(text: &str, path: &TreePath) -> bool {
    let path = path.to_string();
    path.contains(|c: char| !c.is_ascii_alphanumeric() && !"_./-".contains(c)) && text.contains(&path)
}

/// The lines that seem to say that something was changed, by a word of their own or of their heading.
fn claims_of_change(text: &str) -> Vec<&str> {
    static CHANGED: LazyLock<Regex> = LazyLock::new(|| {
        let english =
            "changed|changes|modified|edited|updated|added|created|wrote|rewrote|fixed|deleted|removed|renamed";
        Regex::new(&format!(r"(?i)\b({english})\b|修改|改动|变更|更新|新增|添加|创建|删除|修复")).expect("it is valid")
    });
    static DENIED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)\b(not|no|never|unchanged|untouched)\b|n't|未|没有").expect("it is valid"));
    let (mut lines, mut in_code, mut under_heading) = (Vec::new(), false, false);
    for line in text.lines().map(str::trim_start) {
        let is_claim = |inherited: bool| (inherited || CHANGED.is_match(line)) && !DENIED.is_match(line);
        if line.starts_with("```") || line.starts_with("~~~") {
            in_code = !in_code;
        } else if in_code || line.starts_with('>') || line.contains("log=") {
            continue;
        } else if line.starts_with('#') {
            under_heading = is_claim(false);
        } else if is_claim(under_heading) {
            lines.push(line);
        }
    }
    lines
}

/// What may be a path: each code span, and each run of the characters that paths are usually made of.
fn words_of(line: &str) -> Vec<String> {
    let is_in_path = |c: char| c.is_ascii_alphanumeric() || "_./\\-".contains(c);
    let mut words = Vec::new();
    for (place, part) in line.split('`').enumerate() {
        if place % 2 == 1 {
            words.push(part.replace('\\', "/"));
        }
        if place % 2 == 0 || part.is_ascii() {
            words.extend(part.split(|c| !is_in_path(c)).map(|word| word.trim_end_matches('.').replace('\\', "/")));
        }
    }
    words
}

/// The file that a word names, from the root or from the order's folder. One that never existed needs a folder that does.
fn file_named(case: &Case<'_>, word: &str) -> Option<TreePath> {
    let word = word.strip_prefix("./").unwrap_or(word);
    if word.is_empty() {
        return None;
    }
    let in_tree = |base: &Path| TreePath::relative(case.root(), &base.join(word));
    let candidates: Vec<TreePath> =
        [case.root(), Path::new(&case.order.folder)].into_iter().filter_map(in_tree).collect();
    let is_known = |path: &&TreePath| case.at_order.get(path).is_some() || case.now.get(path).is_some();
    let could_be = |path: &&TreePath| {
        let file = path.under(case.root());
        word.contains('/') && file.extension().is_some() && !file.exists() && file.parent().is_some_and(Path::is_dir)
    };
    candidates.iter().find(is_known).or_else(|| candidates.iter().find(could_be)).cloned()
}
