//! Reading tasks, and exporting them.

use std::io::Write;

use super::Gateway;
use super::mask::{Masking, Written};
use crate::call::Recording;
use crate::call::net_change::NetChange;
use crate::model::{Context, Result};
use crate::share::graph::TaskGraph;
use crate::share::{atif, graph, markdown, mermaid, otlp, page, tree};
use crate::task::Task;
use crate::task::list::TaskSummary;

/// A form in which [`Gateway::export`] writes a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// Text, with one line for each thing that happened in each call.
    Tree,
    /// The same, with the CLI's own bookkeeping too.
    FullTree,
    /// The calls and their links, as a Mermaid flowchart.
    Mermaid,
    /// One HTML page, which has no script and loads nothing.
    Page,
    /// A summary for a pull request or a CI job, of at most 65,536 characters.
    Markdown,
    /// One trajectory in ATIF v1.8, for evaluation tools.
    Atif,
    /// An OpenTelemetry trace, as lines of OTLP JSON.
    Otlp,
}

impl Gateway {
    /// A task, with each call's whole result. It has no atoms if no call has this task id.
    ///
    /// # Errors
    /// If the folder or one of the logs cannot be read.
    pub fn task(&self, id: &str) -> Result<Task> {
        self.store()?.task(id, Recording::result)
    }

    /// As [`task`](Self::task), but cheaper: the results have no tails and no answers.
    ///
    /// # Errors
    /// As [`task`](Self::task).
    pub(crate) fn task_outline(&self, id: &str) -> Result<Task> {
        self.store()?.task(id, Recording::brief)
    }

    /// A task's calls and the links between them.
    ///
    /// # Errors
    /// As [`task`](Self::task).
    pub(crate) fn task_graph(&self, id: &str) -> Result<TaskGraph> {
        Ok(graph::build(&self.task_outline(id)?))
    }

    /// What a task's calls changed in their work tree, taken together. It needs neither git nor the repository, and
    /// the task's outline is enough.
    ///
    /// # Errors
    /// If one of the logs cannot be read.
    pub fn net_change(&self, task: &Task) -> Result<NetChange> {
        self.store()?.net_change(task)
    }

    /// All tasks. The one with the latest call comes first.
    ///
    /// # Errors
    /// If the folder cannot be listed.
    pub(crate) fn tasks(&self) -> Result<Vec<TaskSummary>> {
        self.store()?.tasks()
    }

    /// Writes a task in a form for people or for other tools. Its outline is enough.
    ///
    /// # Errors
    /// If a log cannot be read or `out` cannot be written, or masking cannot use `config.toml`.
    pub fn export(&self, task: &Task, format: ExportFormat, masking: Masking, out: &mut dyn Write) -> Result<Written> {
        let (store, mut redactor) = (self.store()?, self.task_redactor(task, masking)?);
        let written = match format {
            ExportFormat::Markdown => markdown::write(&store, task, &mut redactor, out),
            ExportFormat::Atif => atif::write(&store, task, &mut redactor, out),
            ExportFormat::Otlp => otlp::write(&store, task, &mut redactor, out),
            ExportFormat::Tree => tree::write(&store, task, false, &mut redactor, out),
            ExportFormat::FullTree => tree::write(&store, task, true, &mut redactor, out),
            ExportFormat::Mermaid => mermaid::write(task, &mut redactor, out),
            ExportFormat::Page => Ok(page::write(&store, task, &mut redactor, out)?),
        };
        written.doing(|| "write the output".into())?;
        Ok(Written { secrets_masked: redactor.count() })
    }
}
