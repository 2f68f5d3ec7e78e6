use std::time::Duration;

use super::output::print;
use crate::base::text::{count, printable};
use crate::base::units::{parse_duration, parse_size, show_size};
use crate::model::{Error, Result};
use crate::store::Store;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway prune --older-than 30d --max-size 2GiB --dry-run")]
pub(super) struct Args {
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
    pub(super) fn execute(&self, store: &Store) -> Result<i32> {
        if self.older_than.is_none() && self.max_size.is_none() {
            return Err(Error::usage("nothing was removed; say what may go, with --older-than or --max-size"));
        }
        let removals = store.removals(self.older_than, self.max_size)?;
        if !self.dry_run {
            store.remove(&removals)?;
        }
        let verb = if self.dry_run { "would remove" } else { "removed" };
        print(|out| {
            for path in removals.iter().filter_map(|call| call.files.last()) {
                writeln!(out, "{verb} {}", printable(&path.to_string_lossy()))?;
            }
            writeln!(
                out,
                "{verb} {}, {}",
                count(removals.len(), "call"),
                show_size(removals.iter().map(|call| call.bytes).sum())
            )
            .map(|()| 0)
        })
    }
}
