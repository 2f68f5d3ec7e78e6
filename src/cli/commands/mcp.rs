use std::io;

use crate::cli::signals;
use crate::cli::ui::output::print_json;
use crate::exec::Cancel;
use crate::gateway::Gateway;
use crate::hosts::confined::{JUDGE_FLAG, judge};
use crate::model::Result;
use crate::spec::cli::Access;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Cap {
    Read,
    Edit,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway mcp --access edit\n  claude mcp add gateway -- cli-gateway mcp")]
pub(crate) struct Args {
    /// The most that an agent which is asked may do
    #[arg(long, value_enum, value_name = "LEVEL", default_value = "read")]
    access: Cap,
    /// Judge the work that stdin names, and print the acceptance, whatever it says
    #[arg(long = JUDGE_FLAG, hide = true)]
    judge: bool,
}

impl Args {
    pub(crate) fn execute(&self, gateway: Gateway) -> Result<i32> {
        if self.judge {
            let cancel = Cancel::new();
            let _forwarding = signals::forward_to(&cancel)?;
            return print_json(&judge(io::stdin().lock(), &cancel)?).map(|()| 0);
        }
        let cap = match self.access {
            Cap::Read => Access::Read,
            Cap::Edit => Access::Edit,
        };
        // A signal simply ends the server: its calls run in processes of their own.
        crate::mcp::serve(gateway.confine(".".as_ref(), cap)?).map(|()| 0)
    }
}
