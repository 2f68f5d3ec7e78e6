use std::io::{self, IsTerminal};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantArray;

use crate::base::clock::{Moment, parse_bound};
use crate::base::text::excerpt;
use crate::base::units::show_ms;
use crate::call::Summary;
use crate::cli::ui::output::{print, print_text, write_path};
use crate::cli::ui::table::{Cell, Column, Table, cell};
use crate::gateway::Gateway;
use crate::model::{Result, State};
use crate::store::{Chosen, Filter};
use crate::task::call_status::CallStatus;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway logs --failed --since 2h -n 10")]
pub(crate) struct Args {
    /// Only this task's calls
    #[arg(long, value_name = "ID")]
    task_id: Option<String>,
    /// Only this CLI's calls
    #[arg(long, value_name = "NAME")]
    cli: Option<String>,
    /// Only calls in this state
    #[arg(long, value_name = "S", value_parser = PossibleValuesParser::new(State::VARIANTS.iter().map(<&str>::from)).try_map(|name| name.parse::<State>()))]
    state: Option<State>,
    /// Only calls that have ended with a verdict other than ok, or failed their step's gate
    #[arg(long)]
    failed: bool,
    /// Only calls since this long ago (2h, 7d), or since a date or time
    #[arg(long, value_name = "T", value_parser = |text: &str| parse_bound(text, false))]
    since: Option<i64>,
    /// Only calls until this long ago, or until a date (included) or time
    #[arg(long, value_name = "T", value_parser = |text: &str| parse_bound(text, true))]
    until: Option<i64>,
    /// Only calls whose arguments, prompt, output or answer match this regular expression
    #[arg(long, value_name = "RE", allow_hyphen_values = true)]
    grep: Option<String>,
    /// At most this many
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// A table, even in a pipe
    #[arg(long, conflicts_with = "json")]
    long: bool,
    /// An array of results
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(crate) fn execute(self, gateway: &Gateway) -> Result<i32> {
        let Self { task_id: task, cli, state, failed, since, until, grep, limit, long, json } = self;
        let filter = Filter { task, cli, state, failed, since, until, grep, limit };
        if json {
            // One at a time: the answers of a whole folder need not fit in memory.
            let results = gateway.listed_calls(&filter)?;
            print(|out| {
                serde::Serializer::collect_seq(&mut serde_json::Serializer::pretty(&mut *out), results)?;
                writeln!(out)
            })?;
        } else if long || io::stdout().is_terminal() {
            // On a terminal, a list of running calls need not say twice that they are.
            let shows_state = state != Some(State::Running) || !io::stdout().is_terminal();
            print_text(table(gateway.summaries(&filter)?, shows_state))?;
        } else {
            let logs = gateway.logs(&filter)?;
            print(|out| logs.iter().try_for_each(|log| write_path(out, log)))?;
        }
        Ok(0)
    }
}

fn table(calls: impl Iterator<Item = Chosen>, shows_state: bool) -> Table<9> {
    let mut table = Table::new([
        Column::new("ID"),
        Column::new("WHEN").only_on_terminal().drops(3),
        Column::new("STATE").drops(1),
        Column::new("EXIT").number().drops(2),
        Column::new("VERDICT"),
        Column::new("TIME").number(),
        Column::new("TASK").shrinks_to(12).drops(4),
        Column::new("COMMAND").shrinks_to(22),
        Column::new("REMARKS").moves_below(),
    ]);
    let now = Moment::now().rfc3339();
    for Chosen { row, summary, judgement } in calls {
        let Ok(call) = summary else { continue };
        let standing = CallStatus::of_summary(&row.element, &call, judgement.as_ref());
        let (state, verdict) = (<&str>::from(call.state), standing.label());
        table.add([
            Cell::id(&row.id),
            when(&call.timestamp, &now).into(),
            cell(shows_state.then_some(state)).into(),
            cell(call.exit_code).into(),
            // The state may be left out next, and says more of a call that has no ending.
            Cell::with_short(&verdict, if call.exit_code.is_some() { &verdict } else { state }),
            cell(call.duration_ms.map(show_ms)).into(),
            cell(row.task.as_ref().map(|task| excerpt(task, 40))).into(),
            Cell::with_short(&call.command, &call.question),
            remarks(&call, standing).into(),
        ]);
    }
    table
}

/// The time of day for today, and otherwise the date. Both are given in RFC 3339.
fn when(started: &str, now: &str) -> String {
    let (date, time) = started.split_once('T').unwrap_or((started, ""));
    if now.starts_with(date) { time.chars().take(5).collect() } else { date.to_owned() }
}

fn remarks(call: &Summary, standing: CallStatus<'_>) -> String {
    let mut remarks = standing.remarks();
    if call.state == State::Running {
        // It has no verdict to explain yet.
        let colon = |subject: &str| if subject.is_empty() { "" } else { ": " };
        remarks = call.tool.iter().map(|(tool, subject)| format!("tool {tool}{}{subject}", colon(subject))).collect();
        remarks.extend(call.warnings.iter().map(|warning| format!("warning: {warning}")));
    }
    remarks.iter().map(|remark| excerpt(remark, 120)).collect::<Vec<_>>().join("; ")
}
