//! The gateway as its own helper: a detached call or chain, or a stage of a pipeline.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::chain::{Announcement, Chain, ChainWatcher};
use crate::cli::signals;
use crate::cli::ui::output;
use crate::cli::ui::output::{print, print_text};
use crate::engine::{CallWatcher, Uncaptured};
use crate::exec::{Cancel, Sink};
use crate::gateway::Gateway;
use crate::model::{Error, Result, Stream};
use crate::registry::Registry;
use crate::ticket::{Listener, News};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print the call's id once it has a log, instead of its output
    #[arg(long)]
    announce: bool,
    /// The plan is of a chain; print its task once it has begun
    #[arg(long)]
    chain: bool,
    /// The plan is of a `do`; print its task once it has begun
    #[arg(long)]
    work: bool,
    plan: PathBuf,
}

struct Stage {
    detached: bool,
    announced: bool,
}

impl CallWatcher for Stage {
    fn output(&mut self, stream: Stream) -> io::Result<Option<Sink>> {
        (!self.detached && stream == Stream::Stdout).then(|| output::sink(stream)).transpose()
    }

    fn uncaptured(&self) -> Uncaptured {
        Uncaptured::Discarded
    }

    fn started(&mut self, log: &Path) {
        if self.detached && !std::mem::replace(&mut self.announced, true) {
            // Whoever asked may have gone. The call goes on all the same.
            let _ = print_text(format_args!("{}\n", log.file_stem().unwrap_or_default().display()));
        }
    }
}

struct Announcer;

impl ChainWatcher for Announcer {
    fn began(&self, task: &str) {
        announce(&Announcement::Began { task: task.into() });
    }
}

/// Whoever asked may have gone. The chain goes on all the same.
fn announce(news: &Announcement) {
    let _ = print_text(format_args!("{}\n", serde_json::json!(news)));
}

/// How the run ends is on the record, where `wait` finds it.
fn run_chain(plan: &Path, cancel: &Cancel) -> Result<i32> {
    let (chain, registry) = Chain::take_over(plan)?;
    let gateway =
        Gateway::new().registry(registry).log_dir(plan.parent().unwrap_or(plan)).recorder(crate::cli::own_program()?);
    match gateway.prepare_chain(&chain.cancel(cancel)).and_then(|prepared| prepared.run(&Announcer)) {
        Err(error @ Error::Usage { .. }) => announce(&Announcement::Refused { why: error.to_string() }),
        ran => drop(ran?),
    }
    Ok(0)
}

fn run_work(plan: &Path, cancel: &Cancel) -> Result<i32> {
    let (gateway, mut request) = Gateway::take_over_work(plan)?;
    request.listener = Some(Listener(Arc::new(|news| {
        if let News::Began { task } = news {
            Announcer.began(task);
        }
    })));
    // Only the first announcement is read.
    announce(&match gateway.do_task(&request.cancel(cancel)) {
        Ok(done) => Announcement::Began { task: done.task },
        Err(error) => Announcement::Refused { why: error.to_string() },
    });
    Ok(0)
}

impl Args {
    pub(crate) fn execute(&self) -> Result<i32> {
        let cancel = Cancel::new();
        let forwarding = signals::forward_to(&cancel)?;
        if self.work {
            return run_work(&self.plan, &cancel);
        }
        if self.chain {
            return run_chain(&self.plan, &cancel);
        }
        // The plan holds all that the specs say, so none of the user's is read again.
        let gateway = Gateway::new().registry(Registry::built_in());
        let call = gateway.take_over(&self.plan, &cancel)?.owning_the_process();
        let answers = call.gives_answer();
        let mut stage = Stage { detached: self.announce, announced: false };
        // Output that the next stage did not take is no fault: that stage has its own record of what reached it.
        let recording = call.run(&mut stage)?.recording;
        stage.started(recording.path());
        drop(forwarding);
        if answers && !self.announce {
            print(|out| recording.write_answer(out))?;
        }
        Ok(0)
    }
}
