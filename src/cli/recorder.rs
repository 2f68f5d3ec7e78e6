//! The gateway as its own helper: a detached call, or a stage of a pipeline.

use std::io;
use std::path::{Path, PathBuf};

use super::output::{self, print, print_text};
use super::signals;
use crate::engine::{CallWatcher, Engine, Finished, live};
use crate::exec::{Cancel, Output, Sink, sys};
use crate::model::{Result, Stream};
use crate::registry::Registry;
use crate::store::Store;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print the call's id once it has a log, instead of its output
    #[arg(long)]
    announce: bool,
    plan: PathBuf,
}

struct Stage {
    detached: bool,
    announced: bool,
}

impl CallWatcher for Stage {
    fn sink(&mut self, stream: Stream) -> io::Result<Option<Sink>> {
        (!self.detached && stream == Stream::Stdout).then(|| output::sink(stream)).transpose()
    }

    fn uncaptured(&self) -> Output {
        Output::Discarded
    }

    fn started(&mut self, log: &Path) {
        if self.detached && !std::mem::replace(&mut self.announced, true) {
            // Whoever asked may have gone. The call goes on all the same.
            let _ = print_text(format_args!("{}\n", log.file_stem().unwrap_or_default().display()));
        }
    }
}

impl Args {
    pub(super) fn execute(&self) -> Result<i32> {
        let cancel = Cancel::new();
        let forwarding = signals::forward_to(&cancel)?;
        sys::adopt_orphans();
        let (plan, store) = (live::take_over(&self.plan)?, Store::new(self.plan.parent(), &Registry::built_in())?);
        plan.observe.iter().for_each(|(_, recipe)| store.recipes.pin(&plan.element, recipe));
        let mut stage = Stage { detached: self.announce, announced: false };
        let Finished { recording, delivery } =
            Engine { store: &store, cancel: &cancel, sole_call: true }.call(&plan, &mut stage)?;
        stage.started(recording.path());
        // The next stage has its own record of what reached it.
        let _ = delivery.map(|delivery| delivery.wait());
        drop(forwarding);
        if plan.answers && !self.announce {
            print(|out| recording.write_answer(out))?;
        }
        Ok(0)
    }
}
