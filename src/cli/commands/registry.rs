use std::path::PathBuf;

use crate::base::text::{count, excerpt, printable};
use crate::cli::ui::advice::explain;
use crate::cli::ui::output::{print, print_text};
use crate::cli::ui::table::{Column, Table, cell};
use crate::gateway::{Gateway, SpecCheck, SpecDetail};
use crate::model::Result;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway registry show git\n  cli-gateway registry check mytool.toml")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the registered CLIs
    #[command(after_help = "Example:\n  cli-gateway registry list")]
    List,
    /// Show each value of a spec, with the file it came from
    #[command(after_help = "Example:\n  cli-gateway registry show git")]
    Show {
        /// A registered CLI
        name: String,
    },
    /// Check spec or chain files, and run the specs' samples
    #[command(after_help = "Example:\n  cli-gateway registry check mytool.toml review.toml")]
    Check {
        /// The files [default: every registered spec, and config.toml]
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
    },
}

impl Args {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        match &self.action {
            Action::List => list(gateway).map(|()| 0),
            Action::Show { name } => show(&gateway.spec(name)?).map(|()| 0),
            Action::Check { files } => report(&gateway.check_specs(files)),
        }
    }
}

fn list(gateway: &Gateway) -> Result<()> {
    let mut table = Table::new([
        Column::new("NAME"),
        Column::new("STATUS"),
        Column::new("COMMAND").shrinks_to(12).drops(1),
        Column::new("FROM").shrinks_to(16).drops(2),
        Column::new("DESCRIPTION").shrinks_to(40),
    ]);
    for spec in gateway.specs() {
        let (status, description) = match &spec.error {
            Some(error) => ("invalid", excerpt(&error.to_string(), 160)),
            None => (if spec.enabled { "enabled" } else { "disabled" }, cell(spec.description)),
        };
        let commands: Vec<_> = spec.commands.iter().map(|command| command.to_string_lossy()).collect();
        table.add([spec.name, status.into(), commands.join(" or "), spec.layers.join(" + "), description]);
    }
    print_text(table)
}

fn show(spec: &SpecDetail) -> Result<()> {
    print(|out| {
        writeln!(out, "{}", printable(&format!("# {}: {}", spec.name, spec.files.join(", then "))))?;
        for value in &spec.values {
            let origin = value.file.as_deref().unwrap_or("the default: its name");
            writeln!(out, "{}", printable(&format!("{} = {}  # {origin}", value.key, value.toml)))?;
        }
        Ok(())
    })
}

fn report(checks: &[SpecCheck]) -> Result<i32> {
    let failures = checks.iter().filter(|check| check.error.is_some()).count();
    print(|out| {
        for check in checks {
            writeln!(out, "{} {}", if check.error.is_none() { "ok  " } else { "FAIL" }, printable(&check.name))?;
            for message in check.error.iter().map(explain).chain(check.warnings.iter().cloned()) {
                message.lines().try_for_each(|line| writeln!(out, "     {}", printable(line)))?;
            }
        }
        writeln!(out, "{} checked, {}", checks.len(), count(failures, "failure")).map(|()| (failures > 0).into())
    })
}
