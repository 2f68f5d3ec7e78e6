use std::io::{self, Write};

use super::output::{notice, print, print_json, print_text};
use super::table::{Table, cell};
use crate::base::text::{excerpt, printable};
use crate::base::units::show_ms;
use crate::export::changes;
use crate::{Atom, ChangedFile, ExportFormat, Gateway, Masking, Result, Task};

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
    /// The task's net change, as a patch that `git apply` takes
    #[arg(long, group = "view", requires = "id")]
    diff: bool,
    /// With --diff: only the files and their line counts
    #[arg(long, requires = "diff", conflicts_with_all = ["json", "tree", "graph", "mermaid", "html"])]
    stat: bool,
    /// One self-contained page to share, with secrets masked
    #[arg(long, group = "view", requires = "id")]
    html: bool,
    /// With --html: leave secrets in
    #[arg(long, requires = "html")]
    no_redact: bool,
}

impl Args {
    pub(super) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let Some(id) = &self.id else { return self.list(gateway).map(|()| 0) };
        if self.diff {
            let task = gateway.task_outline(id)?;
            if !task.is_unknown() {
                return self.show_diff(gateway, &task);
            }
        } else if self.show(gateway, id)? {
            return Ok(0);
        }
        let advice = match gateway.tasks()?.iter().find(|task| task.id.starts_with(id)) {
            Some(longer) => format!("the newest that starts so is `{}`", longer.id),
            None => "`cli-gateway task` lists the tasks".into(),
        };
        notice(printable(&format!("no call in {} has the task `{id}`; {advice}", gateway.log_folder()?.display())));
        Ok(1)
    }

    /// Prints the chosen view, and says whether the task has any call or an order.
    fn show(&self, gateway: &Gateway, id: &str) -> Result<bool> {
        if self.graph {
            let graph = gateway.task_graph(id)?;
            print_json(&graph)?;
            return Ok(!graph.nodes.is_empty());
        }
        let task = if self.json { gateway.task(id)? } else { gateway.task_outline(id)? };
        let masking = if self.html && !self.no_redact { Masking::On } else { Masking::Off };
        match self.format() {
            Some(ExportFormat::Page) if task.is_unknown() => {}
            Some(format) => {
                print(|out| Ok(gateway.export(&task, format, masking, out)))??;
            }
            None if self.json => print_json(&task)?,
            None => print(|out| overview(&task, out))?,
        }
        Ok(!task.is_unknown())
    }

    fn show_diff(&self, gateway: &Gateway, task: &Task) -> Result<i32> {
        let net = gateway.net_change(task)?;
        net.warnings().iter().for_each(|warning| notice(format!("warning: {}", printable(warning))));
        if !net.is_recorded() {
            notice("no call of this task recorded its changes; that takes a finished call in a git work tree");
            return Ok(1);
        }
        if self.stat {
            return print_text(stat(&net.changed_files())).map(|()| 0);
        }
        print(|out| net.write(out))?;
        Ok((!net.is_whole()).into())
    }

    fn format(&self) -> Option<ExportFormat> {
        if self.tree {
            Some(if self.all { ExportFormat::FullTree } else { ExportFormat::Tree })
        } else if self.mermaid {
            Some(ExportFormat::Mermaid)
        } else {
            self.html.then_some(ExportFormat::Page)
        }
    }

    fn list(&self, gateway: &Gateway) -> Result<()> {
        let tasks = gateway.tasks()?;
        if self.json {
            return print_json(&tasks);
        }
        let mut table = Table::new(["TASK", "ATOMS", "LAST CALL", "FORMULA"]);
        for task in tasks {
            let last_call = task.timestamp.chars().take(19).collect::<String>().replace('T', " ");
            table.add([task.id, task.atoms.to_string(), last_call, task.formula]);
        }
        print_text(table)
    }
}

/// Every file on a line, and their total.
pub(super) fn stat(files: &[ChangedFile]) -> String {
    let lines = files.iter().map(changes::file_line).chain([changes::total(files)]);
    lines.map(|line| printable(&line) + "\n").collect()
}

fn overview(task: &Task, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}", printable(&task.headline()))?;
    task.opening_lines().iter().try_for_each(|line| writeln!(out, "{}", printable(line)))?;
    if task.atoms.is_empty() {
        return Ok(());
    }
    let numbers = task.numbers();
    let mut table = Table::new(["#", "ATOM", "VERDICT", "EXIT", "TIME", "USAGE", "BONDS", "QUESTION"]);
    for (number, atom) in (1..).zip(&task.atoms) {
        let Atom { result, question, .. } = atom;
        let bonds: Vec<String> = result
            .bonds
            .iter()
            .map(|id| numbers.get(id.as_str()).map_or(id.clone(), |number| format!("#{number}")))
            .collect();
        table.add([
            usize::to_string(&number),
            result.id.clone(),
            if result.exit_code.is_some() { atom.standing().label() } else { result.state.to_string() },
            cell(result.exit_code),
            cell(result.duration_ms.map(show_ms)),
            cell(result.usage),
            excerpt(&bonds.join(" "), 48),
            excerpt(question, 60),
        ]);
    }
    let busy = task.atoms.iter().filter_map(|atom| atom.result.duration_ms).fold(0, u64::saturating_add);
    let time = format!("{} in calls, {} from start to end", show_ms(busy), show_ms(task.span_ms()));
    let totals = [time, task.usage.to_string()];
    writeln!(out, "{table}total: {}", totals.join(" | ").trim_end_matches(" | "))?;
    for (number, atom) in (1..).zip(&task.atoms) {
        for remark in atom.standing().remarks() {
            writeln!(out, "#{number} {}: {}", printable(&atom.name()), excerpt(&remark, 400))?;
        }
        for line in atom.result.changes.iter().flat_map(changes::call_lines) {
            writeln!(out, "#{number} {}: {}", printable(&atom.name()), printable(&line))?;
        }
    }
    task.closing_lines().iter().try_for_each(|line| writeln!(out, "{}", printable(line)))
}
