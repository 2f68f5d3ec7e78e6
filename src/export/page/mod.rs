//! A task as one HTML file. It has no script and loads nothing, and its policy forbids both.
//!
//! The Rust files build a view of the task, in which all that comes from a log is masked. The
//! templates hold all the markup, and escape every value that they show.

mod call;
mod clip;
mod diagram;
mod diff;
mod templates;

use std::io;

use serde::Serialize;

use self::call::CallView;
use self::diagram::{Bar, Diagram};
use self::diff::DiffView;
use super::mask::Redactor;
use crate::base::text::count;
use crate::base::units::show_ms;
use crate::model::{Context, Result, Verdict};
use crate::store::Store;
use crate::store::task::Task;

#[derive(Serialize)]
struct PageView {
    title: String,
    totals: Vec<String>,
    /// How many secrets were masked, in words. `None` if masking is off.
    masked: Option<String>,
    net_change: Option<DiffView>,
    diagram: Diagram,
    timeline: Vec<Bar>,
    calls: Vec<CallView>,
    /// Where the task stands with its order, and then how each chain went.
    summaries: Vec<Summary>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Summary {
    tone: Verdict,
    headline: String,
    remarks: Vec<String>,
}

pub(crate) fn render(store: &Store, task: &Task, redactor: &mut Redactor) -> Result<String> {
    let (mut calls, mut shown) = (Vec::new(), task.clone());
    for atom in &task.atoms {
        let call = match store.recipes.open(&atom.result.log_path) {
            Err(_) if !atom.result.log_path.exists() => {
                shown.warnings.push(format!("{} was removed while the task was being read", atom.result.id));
                shown.atoms.remove(calls.len());
                continue;
            }
            opened => opened?,
        };
        let damage = call.log.damage()?;
        calls.push(CallView::new(atom, &call, damage, redactor).at("read", call.path())?);
    }
    let task = &shown;
    let net = store.net_change(task, &|_| true)?;
    let net_change = net.is_recorded().then(|| DiffView::of_task(&net, redactor)).transpose();
    let net_change = net_change.doing(|| "read the task's changes".into())?;
    let diagram = Diagram::new(task, redactor);
    let timeline = diagram::timeline(task, redactor);
    let mut summaries = Vec::new();
    if let Some(status) = task.order_status() {
        let remarks = status.remarks.iter().map(|remark| redactor.text(remark)).collect();
        summaries.push(Summary { tone: status.tone, headline: redactor.text(&status.headline), remarks });
    }
    for run in &task.runs {
        let remarks = run.remarks().iter().map(|remark| redactor.text(remark)).collect();
        summaries.push(Summary { tone: run.tone(), headline: redactor.text(&task.run_headline(run)), remarks });
    }
    let warnings = task.warnings.iter().map(|warning| redactor.text(warning)).collect();
    let title = redactor.text(&task.id);
    let mut totals = vec![
        count(task.atoms.len(), "call"),
        redactor.text(&task.formula),
        show_ms(task.span_ms()),
        task.usage.to_string(),
    ];
    totals.retain(|total| !total.is_empty());
    let masked = redactor.is_on().then(|| count(redactor.count(), "secret"));
    let page = PageView { title, totals, masked, net_change, diagram, timeline, calls, summaries, warnings };
    templates::render(&page).map_err(io::Error::other).doing(|| "draw the page".into())
}
