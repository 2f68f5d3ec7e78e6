use std::io::{self, Write};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantArray;

use crate::base::clock::parse_bound;
use crate::base::text::{count, excerpt};
use crate::cli::ui::fit::write_fitted;
use crate::cli::ui::output::{notice, print, print_json, print_text};
use crate::cli::ui::spreadsheet;
use crate::cli::ui::table::{Column, Table, cell};
use crate::gateway::{UsageGroup, UsageKey, UsageReport};
use crate::{Filter, Gateway, Result, Spend};

/// A folder of unreadable files must not bury the sums.
const MOST_WARNINGS: usize = 10;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cli-gateway usage --since 7d --by cli,model\n  cli-gateway usage --by day,task --csv > usage.csv"
)]
pub(crate) struct Args {
    /// Only calls since this long ago (2h, 7d), or since a date or time
    #[arg(long, value_name = "T", value_parser = |text: &str| parse_bound(text, false))]
    since: Option<i64>,
    /// Only calls until this long ago, or until a date (included) or time
    #[arg(long, value_name = "T", value_parser = |text: &str| parse_bound(text, true))]
    until: Option<i64>,
    /// Only this task's calls
    #[arg(long, value_name = "ID")]
    task_id: Option<String>,
    /// Give a row for each value of these keys, with commas between them; without any, one sum
    #[arg(long, value_name = "KEYS", value_delimiter = ',', value_parser = PossibleValuesParser::new(UsageKey::VARIANTS.iter().map(<&str>::from)).try_map(|name| name.parse::<UsageKey>()))]
    by: Vec<UsageKey>,
    /// An array with an object for each row
    #[arg(long)]
    json: bool,
    /// The same for a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

impl Args {
    pub(crate) fn execute(self, gateway: &Gateway) -> Result<i32> {
        if self.since.zip(self.until).is_some_and(|(since, until)| since > until) {
            return Err(crate::Error::usage("--since is later than --until, so no call can count; swap them"));
        }
        let mut by = Vec::new();
        for key in self.by {
            by.extend((!by.contains(&key)).then_some(key));
        }
        let filter = Filter { task: self.task_id, since: self.since, until: self.until, ..Filter::new() };
        let report = gateway.usage(&filter, &by)?;
        if self.json {
            print_json(&report.groups)?;
        } else if self.csv {
            print(|out| write_csv(&by, &report.groups, out))?;
        } else {
            show(&by, &report)?;
        }
        if report.groups.is_empty() {
            notice(format!("no call in {} matches", gateway.log_folder()?.display()));
        }
        report.warnings.iter().take(MOST_WARNINGS).for_each(|warning| notice(format!("warning: {warning}")));
        if let Some(more @ 1..) = report.warnings.len().checked_sub(MOST_WARNINGS) {
            notice(format!("and {}; `verify --all` names every log that cannot be read", count(more, "more warning")));
        }
        Ok(0)
    }
}

fn show(by: &[UsageKey], UsageReport { groups, total, models_to_price, .. }: &UsageReport) -> Result<()> {
    let table = match by.len() {
        0 => table::<7>,
        1 => table::<8>,
        2 => table::<9>,
        3 => table::<10>,
        _ => table::<11>,
    };
    print_text(table(by, groups))?;
    let tokens = total.tokens();
    let tokens = if total.is_nothing() || tokens.is_empty() { String::new() } else { format!(" | {tokens}") };
    print(|out| {
        write_fitted(out, "total: ", &(count(total.calls, "call") + &tokens))?;
        write_fitted(out, "cost: ", &total.long_cost())
    })?;
    if !models_to_price.is_empty() {
        let models: Vec<String> = models_to_price.iter().map(|model| format!("`{model}`")).collect();
        let file = crate::spec::config::folder().unwrap_or_default().join("config.toml");
        notice(format!(
            "for an estimate, give [prices] for {} in {}",
            excerpt(&models.join(", "), 400),
            file.display()
        ));
    }
    Ok(())
}

/// `N` is the number of keys and of figures together.
fn table<const N: usize>(by: &[UsageKey], groups: &[UsageGroup]) -> String {
    let keys = by.iter().map(|key| match key {
        UsageKey::Cli => Column::new("CLI").shrinks_to(10),
        UsageKey::Model => Column::new("MODEL").shrinks_to(20),
        // Beside two other keys it would be cut, and ids often differ only at their ends.
        UsageKey::Task if by.len() > 2 => Column::new("TASK").moves_below(),
        UsageKey::Task => Column::new("TASK").shrinks_to(32),
        UsageKey::Day => Column::new("DAY"),
    });
    let number = |title| Column::new(title).number();
    let mut columns = keys.chain([
        number("CALLS"),
        number("FAILED").drops(4),
        number("INPUT").drops(3),
        number("CACHED").drops(1),
        number("OUTPUT").drops(2),
        number("COST"),
        number("UNPRICED").drops(5),
    ]);
    let mut table = Table::<N>::new(std::array::from_fn(|_| columns.next().unwrap_or_default()));
    for group in groups {
        let spend = group.spend;
        let more = if spend.uncounted_calls > 0 { "+" } else { "" };
        let tokens = |tokens: Option<u64>| cell(tokens.map(|tokens| format!("{tokens}{more}")));
        let mut cells = by.iter().map(|key| cell(group.key(*key))).chain([
            spend.calls.to_string(),
            spend.failed.to_string(),
            tokens(spend.input_tokens),
            tokens(spend.cached_tokens),
            tokens(spend.output_tokens),
            spend.short_cost(),
            spend.unpriced_calls.to_string(),
        ]);
        table.add(std::array::from_fn(|_| cells.next().unwrap_or_default()));
    }
    table.to_string()
}

/// By their names in the JSON.
fn figures(spend: &Spend) -> [(&'static str, String); 10] {
    [
        ("calls", spend.calls.to_string()),
        ("failed", spend.failed.to_string()),
        ("input_tokens", cell(spend.input_tokens)),
        ("cached_tokens", cell(spend.cached_tokens)),
        ("output_tokens", cell(spend.output_tokens)),
        ("cost_usd", cell(spend.cost_usd)),
        ("unpriced_calls", spend.unpriced_calls.to_string()),
        ("uncounted_calls", spend.uncounted_calls.to_string()),
        ("estimated_calls", spend.estimated_calls.to_string()),
        ("estimated_cost_usd", spend.estimated_cost_usd.to_string()),
    ]
}

fn write_csv(by: &[UsageKey], groups: &[UsageGroup], out: &mut dyn Write) -> io::Result<()> {
    let titles = by.iter().map(<&str>::from).chain(figures(&Spend::default()).map(|(name, _)| name));
    let row = |group: &UsageGroup| {
        let keys = by.iter().map(|&key| match key {
            UsageKey::Day => cell(group.key(key)),
            _ => cell(group.key(key).map(spreadsheet::text)),
        });
        keys.chain(figures(&group.spend).map(|(_, figure)| figure)).collect()
    };
    let rows: Vec<Vec<String>> = [titles.map(Into::into).collect()].into_iter().chain(groups.iter().map(row)).collect();
    spreadsheet::write(&rows, out)
}
