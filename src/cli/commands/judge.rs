use std::path::PathBuf;
use std::time::Duration;

use super::terms::TermOptions;
use crate::base::files::expand_home;
use crate::base::units::parse_limit;
use crate::cli::signals;
use crate::cli::ui::acceptance::write_acceptance;
use crate::cli::ui::output::{print, print_json, to_stderr};
use crate::cli::ui::progress::Steps;
use crate::exec::Cancel;
use crate::gateway::{ExportFormat, Gateway, Masking};
use crate::model::Result;
use crate::work::change::JudgeRequest;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway judge\n  cli-gateway judge --since origin/main --check 'npm test'")]
pub(crate) struct Args {
    /// Judge all that has changed since HEAD left this branch or commit [default: since HEAD]
    #[arg(long, value_name = "REF")]
    since: Option<String>,
    /// Judge the tree that this folder is in, and run the checks there
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// End each check after this long [default: 30m]
    #[arg(long, value_name = "T", value_parser = parse_limit)]
    timeout: Option<Duration>,
    /// Print the judgement as JSON
    #[arg(long)]
    json: bool,
    /// Print it as Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    terms: TermOptions,
}

impl Args {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let (cancel, steps) = (Cancel::new(), Steps::new());
        let request = JudgeRequest::new().terms(self.terms.terms()).cancel(&cancel).progress(steps.teller());
        let request = self.since.iter().fold(request, JudgeRequest::since);
        let request = self.cwd.iter().map(|cwd| expand_home(cwd)).fold(request, JudgeRequest::cwd);
        let forwarding = signals::forward_to(&cancel)?;
        let acceptance = gateway.judge(&self.timeout.into_iter().fold(request, JudgeRequest::timeout))?;
        drop((forwarding, steps));
        if self.markdown {
            let task = gateway.task_outline(&acceptance.task)?;
            print(|out| Ok(gateway.export(&task, ExportFormat::Markdown, Masking::On, out)))??;
        } else if self.json {
            print_json(&acceptance)?;
        } else {
            print(|out| write_acceptance(&acceptance, out))?;
        }
        acceptance.record.iter().for_each(|record| to_stderr(&(record.receipt() + "\n")));
        Ok(i32::from(!acceptance.accepted))
    }
}
