use std::time::Duration;

use crate::base::text::{count, printable};
use crate::base::units::{parse_duration, parse_size, show_size};
use crate::cli::ui::output::print;
use crate::gateway::{Gateway, PruneRequest};
use crate::model::Result;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway prune --older-than 30d --max-size 2GiB --dry-run")]
pub(crate) struct Args {
    /// Remove the calls that started longer ago than this
    #[arg(long, value_name = "T", value_parser = parse_duration)]
    older_than: Option<Duration>,
    /// Remove the oldest calls until the rest take at most this much
    #[arg(long, value_name = "BYTES", value_parser = parse_size)]
    max_size: Option<u64>,
    /// Only list what would be removed
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let request = PruneRequest::new().dry_run(self.dry_run);
        let request = self.older_than.into_iter().fold(request, PruneRequest::older_than);
        let pruned = gateway.prune(&self.max_size.into_iter().fold(request, PruneRequest::max_size))?;
        let verb = if self.dry_run { "would remove" } else { "removed" };
        print(|out| {
            for path in pruned.logs.iter().chain(&pruned.records) {
                writeln!(out, "{verb} {}", printable(&path.to_string_lossy()))?;
            }
            for task in &pruned.spared {
                writeln!(out, "spared {}, whose order is open; `order --drop` closes it", printable(task))?;
            }
            writeln!(out, "{verb} {}, {}", count(pruned.logs.len(), "call"), show_size(pruned.bytes)).map(|()| 0)
        })
    }
}
