use std::time::Duration;

use crate::base::text::{count, printable};
use crate::base::units::parse_limit;
use crate::cli::signals;
use crate::cli::ui::output::{print_json, print_text};
use crate::cli::ui::table::{Column, Table, cell};
use crate::exec::Cancel;
use crate::gateway::{Diagnosis, DoctorRequest, Gateway};
use crate::hosts::hooks::host::HookHost;
use crate::model::Result;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway doctor --only claude codex")]
pub(crate) struct Args {
    /// Check just these: registered names, or any commands
    #[arg(long, value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    only: Vec<String>,
    /// Print an array of findings
    #[arg(long)]
    json: bool,
    /// Only look for the programs, and run nothing
    #[arg(long)]
    no_probe: bool,
    /// How long a probe may take
    #[arg(long, value_name = "T", default_value = "20s", value_parser = parse_limit, allow_hyphen_values = true)]
    timeout: Duration,
}

impl Args {
    pub(crate) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let cancel = Cancel::new();
        let request = DoctorRequest::new().only(&self.only).probe(!self.no_probe).timeout(self.timeout).cancel(&cancel);
        let forwarding = signals::forward_to(&cancel)?;
        let findings = gateway.doctor(&request)?;
        drop(forwarding);

        let hosts = findings.iter().filter(|it| HookHost::names().any(|host| host == it.name));
        let statuses = hosts.map(|it| (it.ok, gateway.hook_status(&it.name)));
        let statuses =
            statuses.filter(|(is_there, status)| *is_there || status.as_ref().is_ok_and(|it| it.is_installed));
        let shown: Vec<String> =
            statuses.map(|(_, it)| it.map_or_else(|error| error.to_string(), |it| it.in_words())).collect();
        let faults = findings.iter().filter(|finding| finding.required && !finding.ok).count();
        if self.json {
            print_json(&findings)?;
        } else {
            let total = format!("{} checked, {}", findings.len(), count(faults, "problem"));
            let mut table = Table::new([
                Column::new("CLI"),
                Column::new("OK"),
                Column::new("FORM"),
                Column::new("VERSION").shrinks_to(16),
                Column::new("PATH").moves_below(),
                Column::new("REMARK").moves_below(),
            ]);
            for Diagnosis { name, ok, form, version, path, remark, .. } in findings {
                let (ok, form) = (if ok { "yes" } else { "no" }, form.to_string().replace('_', " "));
                table.add([name, ok.into(), form, cell(version), cell(path), cell(remark)]);
            }
            let hooks: String = shown.iter().map(|line| printable(line) + "\n").collect();
            print_text(format_args!("{table}{hooks}{total}\n"))?;
        }
        Ok(cancel.signal().map_or((faults > 0).into(), |signal| 128 + signal))
    }
}
