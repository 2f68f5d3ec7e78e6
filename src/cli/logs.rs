use std::io::{self, IsTerminal};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantArray;

use super::output::{print, print_text, write_path};
use super::table::{Table, cell};
use crate::base::clock::parse_bound;
use crate::base::text::excerpt;
use crate::base::units::show_ms;
use crate::gateway::{Gateway, ListedCall};
use crate::model::{Result, State};
use crate::store::Filter;
use crate::store::standing::Standing;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway logs --failed --since 2h -n 10")]
pub(super) struct Args {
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
    pub(super) fn execute(self, gateway: &Gateway) -> Result<i32> {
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
            let mut table = Table::new(["ID", "STATE", "EXIT", "VERDICT", "TIME", "TASK", "COMMAND", "REMARKS"]);
            for ListedCall { result, judgement } in gateway.listed_outlines(&filter)? {
                let standing = Standing { result: &result, judgement: judgement.as_ref() };
                let (state, verdict) = (result.state.to_string(), standing.label());
                let remarks: Vec<String> = standing.remarks().iter().map(|remark| excerpt(remark, 120)).collect();
                let (time, task) =
                    (cell(result.duration_ms.map(show_ms)), cell(result.task.map(|task| excerpt(&task, 40))));
                table.add([
                    result.id,
                    state,
                    cell(result.exit_code),
                    verdict,
                    time,
                    task,
                    excerpt(&result.command, 60),
                    remarks.join("; "),
                ]);
            }
            print_text(table)?;
        } else {
            let logs = gateway.logs(&filter)?;
            print(|out| logs.iter().try_for_each(|log| write_path(out, log)))?;
        }
        Ok(0)
    }
}
