//! `task ID`: the order, a row for each call, and the totals.

use std::collections::HashMap;
use std::io::{self, Write};

use super::fit::{terminal_width, write_fitted};
use super::table::{Cell, Column, Table, cell};
use crate::base::clock::Moment;
use crate::base::text::excerpt;
use crate::base::units::show_ms;
use crate::share::changes;
use crate::{Atom, State, Task};

/// Deeper calls are not indented any further.
const MAX_INDENT: usize = 6;

pub(crate) fn write(task: &Task, out: &mut dyn Write) -> io::Result<()> {
    write_fitted(out, "", &task.headline())?;
    task.opening_lines().iter().try_for_each(|line| write_fitted(out, "", line))?;
    if task.atoms.is_empty() {
        return Ok(());
    }
    write!(out, "{}", table(task))?;
    write_total(task, out)?;
    for (number, atom) in (1..).zip(&task.atoms) {
        let remarks = atom.status().remarks().into_iter().map(|remark| excerpt(&remark, 400));
        for line in remarks.chain(atom.result.changes.iter().flat_map(changes::call_lines)) {
            write_fitted(out, "", &format!("#{number} {}: {line}", atom.name()))?;
        }
    }
    task.closing_lines().iter().try_for_each(|line| write_fitted(out, "", line))
}

fn write_total(task: &Task, out: &mut dyn Write) -> io::Result<()> {
    const LEAD: &str = "total: ";
    let busy = show_ms(busy_ms(task));
    let running = task.atoms.iter().find(|atom| atom.result.state == State::Running);
    let time = match running {
        Some(atom) => {
            format!("{busy} in calls, {} so far", show_ms(end_ms(task, atom)))
        }
        None => format!("{busy} in calls, {} from start to end", show_ms(task.span_ms())),
    };
    let spend = task.spend.to_string();
    let line = if spend.is_empty() { format!("{LEAD}{time}") } else { format!("{LEAD}{time} | {spend}") };
    if spend.is_empty() || terminal_width().is_none_or(|room| line.len() <= room) {
        return write_fitted(out, "", &line);
    }
    write_fitted(out, LEAD, &time)?;
    let (indent, tokens) = (" ".repeat(LEAD.len()), task.spend.tokens());
    if tokens.is_empty() || terminal_width().is_some_and(|room| LEAD.len() + spend.len() <= room) {
        return write_fitted(out, &indent, &spend);
    }
    write_fitted(out, &indent, &tokens)?;
    write_fitted(out, &indent, &task.spend.long_cost())
}

/// The calls' times added up. A call made inside another adds only the time by which it outlasted that one.
fn busy_ms(task: &Task) -> u64 {
    let numbers = task.numbers();
    let times = task.atoms.iter().filter_map(|atom| {
        let parent = atom.result.parent.as_deref().and_then(|id| task.atoms.get(numbers.get(id)? - 1));
        let beyond_parent = parent.map_or(u64::MAX, |parent| end_ms(task, atom).saturating_sub(end_ms(task, parent)));
        Some(time_ms(atom)?.min(beyond_parent))
    });
    times.fold(0, u64::saturating_add)
}

/// When a call ended, counted from the task's start. For a running call, that is now.
fn end_ms(task: &Task, atom: &Atom) -> u64 {
    task.offset_ms(atom).saturating_add(time_ms(atom).unwrap_or(0))
}

/// A running call's time so far.
fn time_ms(Atom { result, .. }: &Atom) -> Option<u64> {
    let so_far = || Moment::parse(&result.timestamp).filter(|_| result.state == State::Running).map(Moment::ms_ago);
    result.duration_ms.or_else(so_far)
}

fn table(task: &Task) -> Table<9> {
    let numbers = task.numbers();
    let mut table = Table::new([
        Column::new("#").number(),
        Column::new("NAME").shrinks_to(36).last_in_pipe(),
        Column::new("ATOM"),
        Column::new("VERDICT"),
        Column::new("EXIT").number().drops(1),
        Column::new("TIME").number().drops(5),
        Column::new("USAGE").drops(4),
        Column::new("BONDS").shrinks_to(8).drops(2),
        Column::new("QUESTION").shrinks_to(14).drops(3),
    ]);
    for ((number, atom), name) in (1..).zip(&task.atoms).zip(nested_names(task, &numbers)) {
        let Atom { result, question, .. } = atom;
        let bond = |id: &String| numbers.get(id.as_str()).map_or(id.clone(), |number| format!("#{number}"));
        let bonds: Vec<String> = result.bonds.iter().map(bond).collect();
        let verdict = if result.exit_code.is_some() { atom.status().label() } else { result.state.to_string() };
        table.add([
            usize::to_string(&number).into(),
            name.into(),
            Cell::id(&result.id),
            verdict.into(),
            cell(result.exit_code).into(),
            cell(time_ms(atom).map(show_ms)).into(),
            usage(atom),
            excerpt(&bonds.join(" "), 48).into(),
            excerpt(question, 60).into(),
        ]);
    }
    table
}

fn usage(Atom { result, spend, .. }: &Atom) -> Cell {
    let whole = if spend.is_nothing() { cell(result.usage) } else { spend.to_string() };
    Cell::with_short(&whole, &cell((!whole.is_empty()).then(|| spend.short_cost())))
}

/// Each call's name, indented under the call that it was made inside. The rows stay in the order of time, so a call
/// that does not stand right below its parent names it.
fn nested_names(task: &Task, numbers: &HashMap<&str, usize>) -> Vec<String> {
    let mut depths: Vec<usize> = Vec::new();
    // The numbers of the last row and of the rows that it seems to be inside.
    let mut above: Vec<(usize, usize)> = Vec::new();
    let name = |(number, atom): (usize, &Atom)| {
        let parent = atom.result.parent.as_deref().and_then(|id| numbers.get(id)).copied();
        let depth = parent.map_or(0, |parent| depths.get(parent - 1).unwrap_or(&0) + 1);
        depths.push(depth);
        above.truncate(above.partition_point(|&(_, level)| level < depth));
        let seeming_parent = above.last().map(|&(number, _)| number);
        above.push((number, depth));
        let Some(parent) = parent else { return atom.name() };
        let place = if seeming_parent == Some(parent) { String::new() } else { format!("in #{parent}: ") };
        format!("{}└ {place}{}", "  ".repeat(depth.min(MAX_INDENT) - 1), atom.name())
    };
    (1..).zip(&task.atoms).map(name).collect()
}
