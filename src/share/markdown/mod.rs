//! A task as a summary in GitHub's Markdown, for a pull request or a CI job.
//!
//! Each table and list has its own room, so that none crowds out another. The rooms come to 53,000 bytes, and all
//! else to under 12,000, which is within a pull request's 65,536 characters.

mod document;
mod order;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use self::document::{Document, fitting, row, table};
use super::changes;
use super::mask::Redactor;
use super::review::Review;
use crate::base::text::count;
use crate::base::units::show_ms;
use crate::model::Spend;
use crate::store::Store;
use crate::task::{Atom, Task};

pub(crate) fn write(store: &Store, task: &Task, redactor: &mut Redactor, out: &mut dyn Write) -> io::Result<()> {
    let (review, mut document) = (Review::new(store, task)?, Document { redactor, text: String::new() });
    heading(&mut document, &review);
    task.standing.order.iter().for_each(|order| order::order(&mut document, order));
    answer(&mut document, &review)?;
    order::acceptance(&mut document, &review);
    order::checks(&mut document, &review);
    chains(&mut document, task);
    if !task.atoms.is_empty() {
        calls(&mut document, &review);
        files(&mut document, &review)?;
        cost(&mut document, task);
    }
    let masked = match document.redactor.is_on() {
        true => format!("{} masked.", count(document.redactor.count(), "secret")),
        false => "Secrets are not masked.".into(),
    };
    writeln!(
        out,
        "{}---\n\nMade by cli-gateway from the logs. {masked} A text that ends in … was cut; `cli-gateway task ID --json` \
         has all of it, and `cli-gateway verify` checks the logs.",
        document.text
    )
}

fn heading(document: &mut Document<'_>, review: &Review<'_>) {
    let task = review.task;
    let not_ok = task.atoms.iter().filter(|atom| !review.is_ok(atom)).count();
    let mut calls = count(task.atoms.len(), "call");
    calls.extend((not_ok > 0).then(|| format!(", {not_ok} not ok")));
    let id = document.code(&task.id, 80);
    document.paragraph(format!("## Task {id}: {}", task.outcome_in_words()));
    review.cautions().iter().for_each(|caution| document.paragraph(format!("> **{caution}**")));
    if !task.atoms.is_empty() {
        calls += &format!(" · {}", show_ms(task.span_ms()));
        calls.extend((!task.spend.is_nothing()).then(|| format!(" · {}", dollars(&task.spend.long_cost()))));
    }
    document.paragraph(calls);
    document.list(&task.warnings, 2000, "warning");
}

/// What the agent said last of ordered work.
fn answer(document: &mut Document<'_>, review: &Review<'_>) -> io::Result<()> {
    let atoms =
        review.task.atoms.iter().rev().filter(|it| review.task.standing.order.is_some() && !review.is_altered(it));
    let mut calls = atoms.filter_map(|atom| review.store.open_listed(&atom.result.id));
    let Some(call) = calls.find(|call| call.log.header.prompt.is_some()) else { return Ok(()) };
    if let Some(answer) = call.result().map_err(io::Error::other)?.answer.filter(|it| !it.trim().is_empty()) {
        document.paragraph("### The agent's answer");
        order::quotation(document, &answer);
    }
    Ok(())
}

/// GitHub reads what lies between two dollar signs as a formula.
fn dollars(cost: &str) -> String {
    document::span(cost)
}

fn chains(document: &mut Document<'_>, task: &Task) {
    let mut lines = Vec::new();
    // The newest comes first, since it is the one that must not be cut.
    for run in task.runs.iter().rev() {
        lines.push(format!("- {}", document.code(&task.run_headline(run), 300)));
        lines.extend(run.remarks().iter().map(|remark| format!("  - {}", document.code(remark, 300))));
    }
    if !lines.is_empty() {
        document.paragraph("### Chains");
        document.block("", &lines, 3000, "line");
    }
}

fn verdict(document: &mut Document<'_>, review: &Review<'_>, atom: &Atom) -> String {
    let label = document.cell(&review.label(atom), 60);
    if review.is_ok(atom) { label } else { format!("**{label}**") }
}

fn calls(document: &mut Document<'_>, review: &Review<'_>) {
    document.paragraph("### Calls");
    let (atoms, mut rows, mut remarks) = (&review.task.atoms, Vec::new(), Vec::new());
    for (number, atom) in (1_usize..).zip(atoms) {
        let result = &atom.result;
        rows.push(row(&[
            number.to_string(),
            document.cell(&atom.name(), 60),
            verdict(document, review, atom),
            result.duration_ms.map(show_ms).unwrap_or_default(),
            if atom.spend.is_nothing() { String::new() } else { dollars(&atom.spend.short_cost()) },
            document.cell(&atom.question, 80),
            document.cell(&format!("{:.16}", result.seal.as_deref().unwrap_or_default()), 16),
        ]));
        for remark in review.remarks(atom).into_iter().chain(result.changes.as_ref().and_then(changes::overlap)) {
            remarks.push(format!("- Call {number}: {}", document.code(&remark, 300)));
        }
    }
    // If not all fit, those that went wrong stay, and then the latest.
    let mut places: Vec<usize> = (0..rows.len()).collect();
    places.sort_by_key(|&place| (!review.is_altered(&atoms[place]), review.is_ok(&atoms[place]), Reverse(place)));
    places.truncate(fitting(places.iter().map(|&place| &rows[place]), 15_000));
    places.sort_unstable();
    let kept: Vec<&str> = places.iter().map(|&place| rows[place].as_str()).collect();
    document.paragraph(table(&["Call", "CLI", "Verdict", "Time", "Cost", "Asked", "Seal"]) + &kept.join("\n"));
    document.left_out(rows.len() - kept.len(), "call");
    document.block("", &remarks, 4000, "remark");
}

fn files(document: &mut Document<'_>, review: &Review<'_>) -> io::Result<()> {
    let net = review.store.net_change(review.task).map_err(io::Error::other)?;
    document.paragraph("### Files");
    if !net.is_recorded() {
        document.paragraph("No call recorded its changes.");
        return Ok(());
    }
    let (files, mut rows) = (net.changed_files(), Vec::new());
    let doubt = if net.is_whole() && net.warnings().is_empty() { "" } else { ", as far as the record shows" };
    document.paragraph(format!("In all: {}{doubt}.", changes::total(&files)));
    for file in &files {
        let from = file.from.as_ref().map(|from| format!("{} → ", document.cell(from, 200))).unwrap_or_default();
        let lines = file.added.zip(file.removed).map(|(added, removed)| format!("+{added} -{removed}"));
        let lines = lines.unwrap_or_else(|| "binary or large".into());
        rows.push(row(&[from + &document.cell(&file.path, 200), file.status.to_string(), lines]));
    }
    document.block(&table(&["File", "Change", "Lines"]), &rows, 7000, "file");
    document.list(net.warnings(), 2000, "warning");
    Ok(())
}

fn cost(document: &mut Document<'_>, task: &Task) {
    if task.spend.is_nothing() {
        return;
    }
    document.paragraph("### Cost");
    let mut by_cli = BTreeMap::<&str, Spend>::new();
    for atom in task.atoms.iter().filter(|atom| !atom.spend.is_nothing()) {
        *by_cli.entry(&atom.result.element).or_default() += atom.spend;
    }
    document.paragraph(format!("In all: {}", dollars(&task.spend.to_string())));
    let mut rows = Vec::new();
    for (cli, spend) in by_cli {
        rows.push(row(&[document.cell(cli, 60), spend.calls.to_string(), spend.tokens(), dollars(&spend.long_cost())]));
    }
    document.block(&table(&["CLI", "Calls", "Tokens", "Cost"]), &rows, 2000, "CLI");
}
