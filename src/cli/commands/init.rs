use crate::base::text::printable;
use crate::cli::ui::output::print_text;
use crate::gateway::Gateway;
use crate::model::Result;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway init")]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let done = gateway.init()?;
        let file = done.file.display();
        let mut lines =
            vec![if done.is_new { format!("wrote {file}; commit it") } else { format!("{file} is there already") }];
        lines.extend(done.checks.iter().map(|command| format!("check: {command}")));
        lines.extend(done.setup.iter().map(|command| format!("setup: {command}")));
        lines.extend(done.checks.is_empty().then(|| "no test command was found; put yours in its `checks`".into()));
        print_text(lines.iter().map(|line| printable(line) + "\n").collect::<String>()).map(|()| 0)
    }
}
