//! A task as a Mermaid flowchart.

use std::io::{self, Write};

use super::mask::Redactor;
use crate::store::task::{LinkKind, Task};

pub(crate) fn write(task: &Task, redactor: &mut Redactor, out: &mut dyn Write) -> io::Result<()> {
    let (outsiders, mut numbers) = (task.outsiders(), task.numbers());
    writeln!(out, "flowchart LR")?;
    for (number, atom) in (1..).zip(&task.atoms) {
        let name = redactor.text(&atom.name());
        writeln!(out, "    a{number}[\"{}\"]", label(&format!("{name}: {}", atom.result.verdict)))?;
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
    Ok(())
}

/// Writes each character that Mermaid might read as syntax by its number.
fn label(text: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || " -_.():".contains(c);
    text.chars().map(|c| if plain(c) { c.into() } else { format!("#{};", u32::from(c)) }).collect()
}
