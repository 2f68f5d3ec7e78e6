//! A task as a Mermaid flowchart.

use std::io::{self, Write};

use super::mask::Redactor;
use crate::base::text::excerpt;
use crate::task::{LinkKind, Task};

pub(crate) fn write(task: &Task, redactor: &mut Redactor, out: &mut dyn Write) -> io::Result<()> {
    let (outsiders, mut numbers) = (task.outsiders(), task.numbers());
    writeln!(out, "flowchart LR")?;
    for (number, atom) in (1..).zip(&task.atoms) {
        let mut lines = vec![format!("{}: {}", atom.name(), atom.status().label())];
        lines.extend(atom.status().remarks());
        writeln!(out, "    a{number}[\"{}\"]", labels(&lines, redactor))?;
    }
    for (number, id) in (task.atoms.len() + 1..).zip(&outsiders) {
        numbers.insert(id, number);
        writeln!(out, "    a{number}([\"{}\"])", label(&redactor.text(id)))?;
    }
    for link in task.links() {
        let arrow = match link.kind {
            LinkKind::Bond => "-->",
            LinkKind::After => "-. after .->",
            LinkKind::Parent => "-. parent .->",
        };
        writeln!(out, "    a{} {arrow} a{}", numbers[link.source.as_str()], numbers[link.target.as_str()])?;
    }
    for (number, run) in (1..).zip(&task.runs) {
        let mut lines = vec![task.run_headline(run)];
        lines.extend(run.remarks());
        writeln!(out, "    r{number}[[\"{}\"]]", labels(&lines, redactor))?;
    }
    if !task.warnings.is_empty() {
        writeln!(out, "    w[[\"{}\"]]", labels(&task.warnings, redactor))?;
    }
    Ok(())
}

/// A heading, and remarks below it. Masking comes first, so that the cut leaves no half of a secret.
fn labels(lines: &[String], redactor: &mut Redactor) -> String {
    let mut shown = Vec::new();
    for line in lines {
        let line = redactor.text(line);
        shown.push(label(&if shown.is_empty() { line } else { excerpt(&line, 120) }));
    }
    shown.join("<br>")
}

/// Writes each character that Mermaid might read as syntax by its number.
fn label(text: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || " -_.():".contains(c);
    text.chars().map(|c| if plain(c) { c.into() } else { format!("#{};", u32::from(c)) }).collect()
}
