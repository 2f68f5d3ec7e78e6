//! A live line for a call or a judgement.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::output::notice;
use crate::base::locks::locked;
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

/// Shows what a long command is doing: on a terminal as a live line, and elsewhere as a line now and then.
pub(crate) struct Steps {
    doing: Arc<Mutex<(String, Instant)>>,
    bar: Option<ProgressBar>,
    _running: mpsc::Sender<()>,
}

impl Steps {
    pub(crate) fn new() -> Self {
        let (doing, (running, ended)) = (Arc::new(Mutex::new((String::new(), Instant::now()))), mpsc::channel());
        let (bar, shared) = (io::stderr().is_terminal().then(|| line(ProgressBar::new_spinner(), "")), doing.clone());
        let mention = move || {
            let mut pause = Duration::from_secs(10);
            while ended.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
                let (doing, since) = locked(&shared).clone();
                if !doing.is_empty() {
                    notice(format!("{doing} ({} s)", since.elapsed().as_secs()));
                }
                pause = Duration::from_secs(30);
            }
        };
        let _ = bar.is_none().then(|| thread::Builder::new().spawn(mention));
        Self { doing, bar, _running: running }
    }

    /// Takes the live line away while `print` runs.
    pub(crate) fn aside(&self, print: impl FnOnce()) {
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    pub(crate) fn teller(&self) -> impl Fn(&str) + Send + Sync + use<> {
        let (doing, bar) = (self.doing.clone(), self.bar.clone());
        move |now| {
            bar.iter().for_each(|bar| bar.set_message(printable(now)));
            *locked(&doing) = (now.into(), Instant::now());
        }
    }
}

impl Drop for Steps {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
