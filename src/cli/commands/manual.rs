//! Completions and man pages, made from the same definitions as `--help`.

use std::path::PathBuf;

use clap::Command;

use crate::cli::ui::output::print;
use crate::model::{Context, Result};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cli-gateway completions bash > ~/.local/share/bash-completion/completions/cli-gateway"
)]
pub(crate) struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub(crate) fn execute(&self, command: Command) -> Result<i32> {
        // The generators list hidden subcommands too, and bash's cannot take a `__` in a name.
        let shown = command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()).cloned();
        let mut command = Command::new("cli-gateway")
            .version(env!("CARGO_PKG_VERSION"))
            .args(command.get_arguments())
            .subcommands(shown);
        // Into memory, since they panic on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "cli-gateway", &mut script);
        print(|out| out.write_all(&script).map(|()| 0))
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway man --out ~/.local/share/man/man1")]
pub(crate) struct Man {
    /// Write all the pages into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Man {
    pub(crate) fn execute(&self, command: Command) -> Result<i32> {
        match &self.out {
            Some(dir) => std::fs::create_dir_all(dir)
                .and_then(|()| clap_mangen::generate_to(command, dir))
                .at("write the pages into", dir),
            None => print(|out| clap_mangen::Man::new(command).render(out)),
        }
        .map(|()| 0)
    }
}
