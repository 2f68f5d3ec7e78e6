//! The first page of `--help`, with the commands in groups. clap itself would give them as one list.

use std::fmt::Write as _;

use clap::Command;

const GROUPS: [(&str, &[&str]); 4] = [
    ("Judging work", &["judge", "do", "init", "order", "accept", "verify"]),
    ("Making calls", &["ask", "run", "run-cli", "chain", "wait", "cancel"]),
    ("Reading", &["replay", "logs", "task", "usage"]),
    ("Setting up", &["demo", "doctor", "registry", "agents", "hook", "mcp", "prune", "completions", "man"]),
];

/// The headings of a call's options.
pub(crate) const ASKING: &str = "What to ask";
pub(crate) const RUNNING: &str = "How it runs";
pub(crate) const LIMITS: &str = "Limits";
pub(crate) const RECORDING: &str = "What is recorded";
pub(crate) const PRINTING: &str = "What is printed";

pub(crate) fn grouped(command: Command) -> Command {
    let styles = command.get_styles();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (title, names) in GROUPS {
        let _ = writeln!(template, "\n{header}{title}:{header:#}");
        for member in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let (name, about) = (member.get_name(), member.get_about().unwrap_or_default());
            let _ = writeln!(template, "  {literal}{name:11}{literal:#}  {about}");
        }
    }
    let _ = write!(template, "\n{header}Options:{header:#}\n{{options}}{{after-help}}");
    command.help_template(template)
}
