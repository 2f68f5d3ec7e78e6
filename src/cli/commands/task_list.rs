//! `task` without an id: a row for each task.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use crate::base::clock::parse_bound;
use crate::cli::ui::output::{notice, print_json, print_text};
use crate::cli::ui::table::{Cell, Column, Table};
use crate::{Gateway, ListedTask, Result};

#[derive(clap::Args)]
pub(crate) struct Listing {
    /// Without an ID: only the tasks with a call since this long ago (2h, 7d), or since a date or time
    #[arg(long, value_name = "T", conflicts_with = "id", value_parser = |text: &str| parse_bound(text, false))]
    since: Option<i64>,
}

impl Listing {
    pub(crate) fn show(&self, gateway: &Gateway, json: bool) -> Result<()> {
        let since = self.since.map(|micros| Duration::from_micros(micros.try_into().unwrap_or(0)));
        let tasks = gateway.listed_tasks(since.map(|since| SystemTime::UNIX_EPOCH + since))?;
        if json {
            return print_json(&tasks);
        }
        // An id is never cut, since it is what the next command takes.
        let mut table = Table::new([
            Column::new("TASK"),
            Column::new("ATOMS").number().drops(2),
            Column::new("LAST CALL").drops(3),
            Column::new("OUTCOME"),
            Column::new("COST").number(),
            Column::new("FORMULA").shrinks_to(12).drops(1),
        ]);
        for ListedTask { summary, outcome, spend, .. } in &tasks {
            let last_call = summary.timestamp.chars().take(19).collect::<String>().replace('T', " ");
            table.add([
                summary.id.clone().into(),
                summary.atoms.to_string().into(),
                Cell::with_short(&last_call, last_call.get(5..16).unwrap_or(&last_call)),
                outcome.to_string().into(),
                spend.short_cost().into(),
                summary.formula.clone().into(),
            ]);
        }
        print_text(table)?;
        let total: crate::Spend = tasks.iter().map(|task| task.spend).sum();
        if total.unpriced_calls > 0 || total.estimated_calls > 0 {
            notice(format!("these tasks together: {}", total.long_cost()));
        }
        let mut said = HashSet::new();
        let warnings = tasks.iter().flat_map(|task| &task.warnings).filter(|warning| said.insert(*warning));
        warnings.for_each(|warning| notice(format!("warning: {warning}")));
        Ok(())
    }
}
