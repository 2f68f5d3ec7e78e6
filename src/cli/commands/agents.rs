use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use crate::base::text::printable;
use crate::cli::ui::output::print_text;
use crate::cli::ui::table::{Column, Table};
use crate::model::{Context, Result};
use crate::{Gateway, Host, InstallOutcome, InstallRequest};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway agents install --for zcode")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the operators and their roles
    #[command(after_help = "Example:\n  cli-gateway agents list")]
    List,
    /// Write the operators and the foreman's skill where a host agent reads them, in its form
    #[command(after_help = "Example:\n  cli-gateway agents install --for claude --hooks --only codex claude")]
    Install {
        /// The agent that will hand them work
        #[arg(long = "for", value_name = "HOST", value_parser = PossibleValuesParser::new(Host::VARIANTS).try_map(|name| name.parse::<Host>()))]
        host: Host,
        /// Into this folder's project, instead of your home
        #[arg(long)]
        project: bool,
        /// Overwrite files that were edited
        #[arg(long)]
        force: bool,
        /// Add the hook that checks each operator's report to the settings; only claude has one
        #[arg(long)]
        hooks: bool,
        /// Only these operators [default: all]
        #[arg(long, value_name = "NAME", num_args = 1.., value_delimiter = ',')]
        only: Vec<String>,
    },
}

impl Args {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let Action::Install { host, project, force, hooks, ref only } = self.action else {
            let mut table = Table::new([Column::new("OPERATOR"), Column::new("DESCRIPTION").moves_below()]);
            gateway.operators().into_iter().for_each(|operator| table.add([operator.name, operator.description]));
            return print_text(table).map(|()| 0);
        };
        let mut request =
            only.iter().fold(InstallRequest::new(host).project(project).force(force), InstallRequest::only);
        // A project's settings are shared with people who have the program elsewhere.
        if hooks {
            request = request.hooks(if project {
                "cli-gateway".into()
            } else {
                std::env::current_exe().doing(|| "find this program, which the hook runs".into())?
            });
        }
        let mut lines = String::new();
        for file in gateway.install_operators(&request)? {
            let remark = match file.outcome {
                InstallOutcome::Kept => ": it was edited, or is not ours; --force overwrites it",
                InstallOutcome::Installed | InstallOutcome::Unchanged => "",
            };
            lines += &format!("{} {}{remark}\n", file.outcome, printable(&file.path.to_string_lossy()));
        }
        print_text(lines).map(|()| 0)
    }
}
