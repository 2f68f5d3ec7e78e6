use std::collections::HashMap;
use std::io::{self, Write};

use serde_json::{Value, json};

use super::output::{notice, print, print_json, print_text};
use super::table::{Table, cell};
use crate::base::clock::Moment;
use crate::base::text::{count, excerpt, printable};
use crate::base::units::show_ms;
use crate::call::Recording;
use crate::export::mask::Redactor;
use crate::export::page;
use crate::log::Sibling;
use crate::model::{Result, State};
use crate::observe::EventKind;
use crate::store::Store;
use crate::store::task::{Atom, LinkKind, Task, formula};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cli-gateway task fix-login --tree\n  cli-gateway task fix-login --html > fix-login.html"
)]
pub(super) struct Args {
    /// The task; without one, all tasks are listed, newest first
    id: Option<String>,
    /// The task with each call's result
    #[arg(long, group = "view")]
    json: bool,
    /// Each call's events
    #[arg(long, group = "view", requires = "id")]
    tree: bool,
    /// With --tree: the CLI's bookkeeping too
    #[arg(long, requires = "tree")]
    all: bool,
    /// The calls and their bonds, as JSON nodes and links
    #[arg(long, group = "view", requires = "id")]
    graph: bool,
    /// The same as a Mermaid flowchart
    #[arg(long, group = "view", requires = "id")]
    mermaid: bool,
    /// One self-contained page to share, with secrets masked
    #[arg(long, group = "view", requires = "id")]
    html: bool,
    /// With --html: leave secrets in
    #[arg(long, requires = "html")]
    no_redact: bool,
}

impl Args {
    pub(super) fn execute(&self, store: &Store) -> Result<i32> {
        let Some(id) = &self.id else { return self.list(store).map(|()| 0) };
        let task = store.task(id, if self.json { Recording::result } else { Recording::brief })?;
        if self.json {
            let atoms: Vec<Value> = task.atoms.iter().map(atom_json).collect();
            print_json(&json!({ "task": task.id, "formula": task.formula(), "usage": task.usage(), "atoms": atoms }))?;
        } else if self.graph {
            print_json(&graph(&task))?;
        } else if self.mermaid {
            print(|out| mermaid(&task, out))?;
        } else if self.html && !task.atoms.is_empty() {
            print_text(page::render(store, &task, (!self.no_redact).then(Redactor::new).transpose()?)?)?;
        } else if !self.html {
            print(|out| {
                writeln!(
                    out,
                    "task {}: {} | formula: {}",
                    printable(id),
                    count(task.atoms.len(), "atom"),
                    printable(&task.formula())
                )?;
                if self.tree { self.trees(store, &task, out) } else { overview(&task, out) }
            })?;
        }
        if task.atoms.is_empty() {
            let longer = store.tasks()?.into_iter().find(|(known, _)| known.starts_with(id));
            let advice = longer.map_or("`cli-gateway task` lists the tasks".into(), |(known, _)| {
                format!("the newest that starts so is `{known}`")
            });
            notice(printable(&format!("no call in {} has the task `{id}`; {advice}", store.dir.display())));
        }
        Ok(task.atoms.is_empty().into())
    }

    fn list(&self, store: &Store) -> Result<()> {
        let tasks = store.tasks()?;
        let summaries = tasks.iter().map(|(id, rows)| {
            (
                id,
                rows.len(),
                Moment::from_micros(rows[0].started).rfc3339(),
                formula(rows.iter().rev().map(|row| row.element.as_str())),
            )
        });
        if self.json {
            let entry = |(id, atoms, last, formula)| json!({ "task": id, "atoms": atoms, "timestamp": last, "formula": formula });
            return print_json(&summaries.map(entry).collect::<Vec<_>>());
        }
        let mut table = Table::new(["TASK", "ATOMS", "LAST CALL", "FORMULA"]);
        for (id, atoms, last, formula) in summaries {
            table.add([
                id.clone(),
                atoms.to_string(),
                last.chars().take(19).collect::<String>().replace('T', " "),
                formula,
            ]);
        }
        print_text(table)
    }

    fn trees(&self, store: &Store, task: &Task, out: &mut dyn Write) -> io::Result<()> {
        for (number, atom) in (1..).zip(&task.atoms) {
            writeln!(out, "\n{number}. {}", printable(&format!("{}  {}", atom.name(), atom.result.id)))?;
            // How deep in subagents each open tool call is.
            let mut depths: HashMap<String, usize> = HashMap::new();
            store.recipes.open(&atom.result.log_path).map_err(io::Error::other)?.each_event(|event| {
                let depth = event
                    .payload
                    .get("parent")
                    .map_or(0, |_| depths.get(&event.words("parent")).map_or(1, |depth| depth + 1));
                let words = match event.kind {
                    EventKind::System if !self.all => return Ok(()),
                    EventKind::Question => atom.question.clone(),
                    EventKind::ToolCall => {
                        depths.insert(event.words("id"), depth);
                        format!("{}: {}", event.words("name"), event.gist())
                    }
                    EventKind::ToolResult if event.is_error() => format!("(error) {}", event.gist()),
                    EventKind::Result => format!("{} {}", event.words("subtype"), event.words("message")),
                    EventKind::Answer if event.payload.get("found") == Some(&json!(false)) => "(none)".into(),
                    EventKind::Exit => format!(
                        "{} {} {}",
                        event.words("exit_code"),
                        event.words("verdict"),
                        atom.result.reasons.join("; ")
                    ),
                    _ => event.gist(),
                };
                let (indent, kind) = ("│  ".repeat(depth.min(20)), json!(event.kind));
                let branch = if event.kind == EventKind::Exit { "└─" } else { "├─" };
                writeln!(
                    out,
                    "{}",
                    format!("{indent}{branch} {:<11} {}", kind.as_str().unwrap_or_default(), excerpt(&words, 100))
                        .trim_end()
                )
            })?;
        }
        Ok(())
    }
}

fn numbers(task: &Task) -> HashMap<&str, usize> {
    task.atoms.iter().map(|atom| atom.result.id.as_str()).zip(1..).collect()
}

fn overview(task: &Task, out: &mut dyn Write) -> io::Result<()> {
    if task.atoms.is_empty() {
        return Ok(());
    }
    let numbers = numbers(task);
    let mut table = Table::new(["#", "ATOM", "VERDICT", "EXIT", "TIME", "USAGE", "BONDS", "QUESTION"]);
    for (number, Atom { result, question, .. }) in (1..).zip(&task.atoms) {
        let bonds: Vec<String> = result
            .bonds
            .iter()
            .map(|id| numbers.get(id.as_str()).map_or(id.clone(), |number| format!("#{number}")))
            .collect();
        table.add([
            usize::to_string(&number),
            result.id.clone(),
            if result.exit_code.is_some() { result.verdict.to_string() } else { result.state.to_string() },
            cell(result.exit_code),
            cell(result.duration_ms.map(show_ms)),
            cell(result.usage),
            excerpt(&bonds.join(" "), 48),
            excerpt(question, 60),
        ]);
    }
    let busy = task.atoms.iter().filter_map(|atom| atom.result.duration_ms).fold(0, u64::saturating_add);
    let time = format!("{} in calls, {} from start to end", show_ms(busy), show_ms(task.span_ms()));
    let totals = [time, task.usage().to_string()];
    writeln!(out, "{table}total: {}", totals.join(" | ").trim_end_matches(" | "))
}

/// A result, with the keys that the Python tool gave an atom.
fn atom_json(atom: &Atom) -> Value {
    let (result, mut value) = (&atom.result, json!(atom.result));
    let events = Some(Sibling::Events.of(&result.log_path)).filter(|path| path.exists());
    value["atom"] = json!(result.id);
    value["events_path"] = json!(events.map(|path| path.to_string_lossy().into_owned()));
    value["bond"] = json!(result.bonds.first().map_or("", String::as_str));
    value["running"] = json!(result.state == State::Running);
    value["question"] = json!(atom.question);
    value
}

fn graph(task: &Task) -> Value {
    let node = |Atom { result, question, .. }: &Atom| {
        json!({
            "id": result.id, "element": result.element, "step": result.step, "question": question, "state": result.state,
            "exit_code": result.exit_code, "verdict": result.verdict, "duration_ms": result.duration_ms, "usage": result.usage,
        })
    };
    let outsiders = task.outsiders().into_iter().map(|id| json!({ "id": id, "outside": true }));
    let nodes: Vec<Value> = task.atoms.iter().map(node).chain(outsiders).collect();
    json!({ "task": task.id, "formula": task.formula(), "nodes": nodes, "links": task.links() })
}

fn mermaid(task: &Task, out: &mut dyn Write) -> io::Result<()> {
    let plain = |c: char| c.is_alphanumeric() || " -_.():".contains(c);
    let label = |text: &str| {
        text.chars().map(|c| if plain(c) { c.into() } else { format!("#{};", u32::from(c)) }).collect::<String>()
    };
    let mut numbers = numbers(task);
    writeln!(out, "flowchart LR")?;
    for (number, atom) in (1..).zip(&task.atoms) {
        writeln!(out, "    a{number}[\"{}\"]", label(&format!("{}: {}", atom.name(), atom.result.verdict)))?;
    }
    for (number, id) in (task.atoms.len() + 1..).zip(task.outsiders()) {
        numbers.insert(id, number);
        writeln!(out, "    a{number}([\"{}\"])", label(id))?;
    }
    task.links().iter().try_for_each(|link| {
        let arrow = match link.kind {
            LinkKind::Bond => "-->",
            LinkKind::After => "-. after .->",
            LinkKind::Parent => "-. parent .->",
        };
        writeln!(out, "    a{} {arrow} a{}", numbers[link.source], numbers[link.target])
    })
}
