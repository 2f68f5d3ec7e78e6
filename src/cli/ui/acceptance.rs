//! A judgement, as `judge`, `accept` and `do` print it.

use std::io::{self, Write};

use super::fit::write_fitted;
use super::table::{Column, Table, cell};
use crate::base::text::printable;
use crate::work::acceptance::{Acceptance, Criterion, JudgedFile};
use crate::work::judge::FaultKind;

/// How many faults of one criterion are printed.
const MOST_FAULTS: usize = 20;

pub(crate) fn write_criteria<'a>(criteria: impl Iterator<Item = &'a Criterion>, out: &mut dyn Write) -> io::Result<()> {
    for criterion in criteria.filter(|criterion| criterion.ok.is_some() || criterion.name != "hidden") {
        let mark = criterion.ok.map_or("-", |ok| if ok { "ok" } else { "FAILED" });
        write_fitted(out, &format!("{mark:<6}  {:<9}  ", criterion.label()), &criterion.summary)?;
        for fault in criterion.faults.iter().take(MOST_FAULTS).skip(1) {
            write_fitted(out, &" ".repeat(19), &fault.message)?;
        }
        if criterion.faults.len() > MOST_FAULTS {
            writeln!(out, "{:19}and more; `--json` has them", "")?;
        }
    }
    Ok(())
}

pub(crate) fn write_failing_output(acceptance: &Acceptance, out: &mut dyn Write) -> io::Result<()> {
    for run in acceptance.checks.iter().chain(&acceptance.other_runs) {
        let (Some(output), Some(call)) = (&run.output, &run.call) else { continue };
        let heading = format!("`{}` {} (all of it: cli-gateway replay {call})", run.command, run.trial.in_words());
        writeln!(out, "\n{}", printable(&heading))?;
        output.lines().try_for_each(|line| writeln!(out, "  | {}", printable(line)))?;
    }
    Ok(())
}

/// It is a question, since only the user can tell whether the change is right.
pub(crate) fn write_remedy(acceptance: &Acceptance, out: &mut dyn Write) -> io::Result<()> {
    let Some(command) = &acceptance.remedy else { return Ok(()) };
    let has = |kinds: &[FaultKind]| acceptance.all_faults().any(|fault| kinds.contains(&fault.kind));
    let question = match () {
        () if has(&[FaultKind::OldTestChanged, FaultKind::TestLost, FaultKind::TestSkipped]) => {
            "Are these old tests meant to change?"
        }
        () if has(&[FaultKind::NoProof]) => "Is it a change that no test can show, such as a refactor?",
        () => "Is that as it should be?",
    };
    writeln!(out, "{question} Then allow it:\n  {}", printable(command))
}

pub(crate) fn write_acceptance(acceptance: &Acceptance, out: &mut dyn Write) -> io::Result<()> {
    write_criteria(acceptance.criteria.iter(), out)?;
    write_failing_output(acceptance, out)?;
    if !acceptance.files.is_empty() {
        let is_ordered = acceptance.order.is_some();
        let last = Column::new(if is_ordered { "BY" } else { "REMARK" }).moves_below();
        let mut table = Table::new([Column::new("STATUS"), Column::new("FILE"), last]);
        for file in &acceptance.files {
            table.add([cell(file.status), file.path.clone(), who_changed(file, is_ordered)]);
        }
        write!(out, "\n{table}")?;
    }
    writeln!(out)?;
    let remarks = [
        ("changed, but not named in the report", &acceptance.unreported_files),
        ("named as changed in the report, but not changed", &acceptance.unchanged_files),
        ("warning", &acceptance.warnings),
    ];
    for (label, items) in remarks {
        items.iter().try_for_each(|item| write_fitted(out, "", &format!("{label}: {item}")))?;
    }
    if let Some(error) = &acceptance.apply_error {
        writeln!(out, "not applied: {}", printable(error))?;
    }
    if let Some(folder) = &acceptance.replaced_files {
        writeln!(out, "to get back a file that was replaced or deleted, copy it from {}", printable(folder))?;
    }
    let applied = acceptance.applied_to.iter().map(|tree| format!("applied to {tree}"));
    let places = applied.chain(acceptance.branch.iter().map(|branch| format!("on the branch {branch}")));
    let outcome = match places.collect::<Vec<_>>().join(" and ") {
        _ if acceptance.rejected() => "rejected".into(),
        places if places.is_empty() => {
            (if acceptance.accepted { "accepted" } else { "no fault found in a dry run" }).into()
        }
        places if !acceptance.accepted => places,
        places if acceptance.applied_to.is_some() => format!("accepted, and {places}"),
        places => format!("accepted, {places}"),
    };
    writeln!(out, "{}", printable(&format!("{}: {outcome}", acceptance.task)))?;
    write_remedy(acceptance, out)
}

fn who_changed(file: &JudgedFile, is_ordered: bool) -> String {
    let mut parts: Vec<String> = file.authors.iter().map(|author| author.call.clone()).collect();
    if is_ordered && parts.is_empty() && file.by_product.is_none() {
        parts.push("no call that counts".into());
    }
    let note = match &file.by_product {
        _ if !file.faults.is_empty() => " (at fault)".into(),
        Some(kind) => format!(" (by-product: {})", kind.replace('_', " ")),
        None => String::new(),
    };
    (parts.join(", ") + &note).trim_start().into()
}
