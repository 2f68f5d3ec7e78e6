//! A live line for a call, on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::base::text::{excerpt, printable};
use crate::engine::Progress;

pub(crate) fn line(bar: ProgressBar, name: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {prefix} {elapsed} {wide_msg}").expect("a valid template");
    let bar = bar.with_style(style).with_prefix(printable(name));
    bar.enable_steady_tick(Duration::from_millis(120));
    bar
}

pub(crate) fn update(bar: &ProgressBar, now: &Progress<'_>) {
    let tool = now.tool.map(|tool| excerpt(tool, 40));
    let usage = Some(now.usage.to_string()).filter(|usage| !usage.is_empty());
    bar.set_message(tool.into_iter().chain(usage).collect::<Vec<_>>().join(" | "));
}
