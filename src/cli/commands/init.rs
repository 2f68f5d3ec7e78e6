use std::path::Path;

use clap::builder::PossibleValuesParser;

use crate::base::text::printable;
use crate::cli::ui::output::print_text;
use crate::gateway::Gateway;
use crate::hosts::hooks::host::HookHost;
use crate::model::Result;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway init\n  cli-gateway init --hook claude")]
pub(crate) struct Args {
    /// Also have this agent's turns in this project judged before it stops; may be repeated
    #[arg(long, value_name = "HOST", value_parser = PossibleValuesParser::new(HookHost::names()))]
    hook: Vec<String>,
    /// Only undo that; may be repeated
    #[arg(long, value_name = "HOST", value_parser = PossibleValuesParser::new(HookHost::names()), conflicts_with = "hook")]
    remove_hook: Vec<String>,
}

impl Args {
    pub(crate) fn execute(&self, gateway: &Gateway, program: &Path) -> Result<i32> {
        for host in &self.remove_hook {
            let others: Vec<String> =
                gateway.remove_hooks(host)?.iter().map(|root| root.display().to_string()).collect();
            let rest = if others.is_empty() {
                "is removed".into()
            } else {
                format!("is off here, and stays for {}", others.join(", "))
            };
            print_text(printable(&format!("{host}'s hook {rest}")) + "\n")?;
        }
        if !self.remove_hook.is_empty() {
            return Ok(0);
        }
        let done = gateway.init()?;
        let file = done.file.display();
        let mut lines =
            vec![if done.is_new { format!("wrote {file}; commit it") } else { format!("{file} is there already") }];
        lines.extend(done.checks.iter().map(|command| format!("check: {command}")));
        lines.extend(done.setup.iter().map(|command| format!("setup: {command}")));
        lines.extend(done.checks.is_empty().then(|| "no test command was found; put yours in its `checks`".into()));
        for host in &self.hook {
            lines.push(gateway.add_hooks(host, program)?.in_words());
        }
        print_text(lines.iter().map(|line| printable(line) + "\n").collect::<String>()).map(|()| 0)
    }
}
