use super::{bundle, task_list};
use crate::base::text::{count, printable};
use crate::cli::ui::output::{notice, print, print_json, print_text};
use crate::cli::ui::task_table;
use crate::share::changes;
use crate::store::ledger::history::Damage;
use crate::task::standing::Standing;
use crate::{ChangedFile, ExportFormat, Gateway, Masking, Result, Task};

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("shared"),
    after_help = "Example:\n  cli-gateway task fix-login --tree\n  cli-gateway task fix-login --html > fix-login.html\n  \
                  cli-gateway task fix-login --markdown >> \"$GITHUB_STEP_SUMMARY\""
)]
pub(crate) struct Args {
    /// The task; without one, all tasks are listed, newest first
    id: Option<String>,
    /// The task with each call's result
    #[arg(long, group = "view")]
    json: bool,
    /// Each call's events
    #[arg(long, group = "view", requires = "id")]
    tree: bool,
    /// With --tree: the CLI's bookkeeping too
    #[arg(long, requires = "tree", conflicts_with_all = ["json", "graph", "mermaid", "diff", "shared", "bundle"])]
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
    #[arg(long, requires = "diff", conflicts_with_all = ["json", "tree", "graph", "mermaid", "shared", "bundle"])]
    stat: bool,
    /// One self-contained page to share, with secrets masked
    #[arg(long, groups = ["view", "shared"], requires = "id")]
    html: bool,
    /// A summary for a pull request or a CI job, with secrets masked
    #[arg(long, groups = ["view", "shared"], requires = "id")]
    markdown: bool,
    /// A trajectory in ATIF for evaluation tools, with secrets masked
    #[arg(long, groups = ["view", "shared"], requires = "id")]
    atif: bool,
    /// An OpenTelemetry trace as OTLP JSON lines, with secrets masked
    #[arg(long, groups = ["view", "shared"], requires = "id")]
    otlp: bool,
    /// With --html, --markdown, --atif or --otlp: leave secrets in
    #[arg(long, requires = "shared")]
    no_redact: bool,
    #[command(flatten)]
    bundling: bundle::Bundling,
    #[command(flatten)]
    listing: task_list::Listing,
}

impl Args {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let Some(id) = &self.id else { return self.listing.show(gateway, self.json).map(|()| 0) };
        if let Some(request) = self.bundling.request(id)? {
            return bundle::write(gateway, &request);
        }
        if self.diff {
            let task = gateway.task_outline(id)?;
            if !task.is_unknown() {
                return self.show_diff(gateway, &task);
            }
        } else if let Some(status) = self.show(gateway, id)? {
            return Ok(status);
        }
        let advice = match gateway.tasks()?.iter().find(|task| task.id.starts_with(id)) {
            Some(longer) => format!("the newest that starts so is `{}`", longer.id),
            None => "`cli-gateway task` lists the tasks".into(),
        };
        notice(printable(&format!("no call in {} has the task `{id}`; {advice}", gateway.log_folder()?.display())));
        Ok(1)
    }

    /// Prints the chosen view, and gives the status unless the task has no call and no order.
    fn show(&self, gateway: &Gateway, id: &str) -> Result<Option<i32>> {
        if self.graph {
            let graph = gateway.task_graph(id)?;
            print_json(&graph)?;
            return Ok((!graph.nodes.is_empty()).then_some(is_altered(&gateway.task_outline(id)?).into()));
        }
        let task = if self.json { gateway.task(id)? } else { gateway.task_outline(id)? };
        let is_shared = self.html || self.markdown || self.atif || self.otlp;
        let masking = if is_shared && !self.no_redact { Masking::On } else { Masking::Off };
        match self.format() {
            Some(_) if is_shared && task.is_unknown() => {}
            Some(format) => {
                let written = print(|out| Ok(gateway.export(&task, format, masking, out)))??;
                // The page and the summary say so themselves.
                if written.secrets_masked > 0 && (self.atif || self.otlp) {
                    notice(format!("{} masked", count(written.secrets_masked, "secret")));
                }
            }
            None if self.json => print_json(&task)?,
            None => print(|out| task_table::write(&task, out))?,
        }
        // An export says so itself, and a script that posts it must go on.
        Ok((!task.is_unknown()).then_some((!is_shared && is_altered(&task)).into()))
    }

    fn show_diff(&self, gateway: &Gateway, task: &Task) -> Result<i32> {
        let net = gateway.net_change(task)?;
        // The patch lacks the changes of any log that the task could not read or find.
        for warning in task.warnings.iter().chain(net.warnings()) {
            notice(format!("warning: {}", printable(warning)));
        }
        if !net.is_recorded() {
            notice("no call of this task recorded its changes; that takes a finished call in a git work tree");
            return Ok(1);
        }
        if self.stat {
            return print_text(stat(&net.changed_files())).map(|()| is_altered(task).into());
        }
        print(|out| net.write(out))?;
        Ok((!net.is_whole() || task.standing.outcome == Standing::Untrusted).into())
    }

    fn format(&self) -> Option<ExportFormat> {
        if self.tree {
            Some(if self.all { ExportFormat::FullTree } else { ExportFormat::Tree })
        } else if self.mermaid {
            Some(ExportFormat::Mermaid)
        } else if self.markdown {
            Some(ExportFormat::Markdown)
        } else if self.atif {
            Some(ExportFormat::Atif)
        } else if self.otlp {
            Some(ExportFormat::Otlp)
        } else {
            self.html.then_some(ExportFormat::Page)
        }
    }
}

fn is_altered(task: &Task) -> bool {
    task.standing.damage.iter().any(|damage| matches!(damage, Damage::Altered { .. }))
}

/// Every file on a line, and their total.
pub(crate) fn stat(files: &[ChangedFile]) -> String {
    let lines = files.iter().map(changes::file_line).chain([changes::total(files)]);
    lines.map(|line| printable(&line) + "\n").collect()
}
