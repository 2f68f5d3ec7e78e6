use std::fs;
use std::path::PathBuf;

use super::output::print_text;
use super::table::Table;
use crate::base::files;
use crate::base::text::printable;
use crate::model::{Context, Error, Result};

const OPERATORS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/operators.rs"));

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway agents install --for zcode")]
pub(super) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the operators and their roles
    #[command(after_help = "Example:\n  cli-gateway agents list")]
    List,
    /// Write the operators where a host agent reads them, in its form
    #[command(after_help = "Example:\n  cli-gateway agents install --for claude --project")]
    Install {
        /// The agent that will hand them work
        #[arg(long = "for", value_name = "HOST")]
        host: Host,
        /// Into this folder's project, instead of your home
        #[arg(long)]
        project: bool,
        /// Overwrite files that were edited
        #[arg(long)]
        force: bool,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Host {
    Zcode,
    Claude,
    Opencode,
}

impl Host {
    fn folder(self, project: bool) -> Option<PathBuf> {
        let own = match self {
            Self::Zcode => ".zcode",
            Self::Claude => ".claude",
            Self::Opencode => ".opencode",
        };
        let base = match self {
            _ if project => own.into(),
            Self::Opencode => files::config_home()?.join(&own[1..]),
            _ => files::home()?.join(own),
        };
        Some(base.join("agents"))
    }

    /// The operator with only the frontmatter that this host takes.
    fn adapt(self, operator: &str) -> String {
        let operator = operator.replace("\r\n", "\n");
        let (keys, added): (&[&str], &str) = match self {
            Self::Zcode => return operator,
            Self::Claude => (&["name:", "description:", "tools:"], ""),
            Self::Opencode => (&["description:"], "mode: subagent\n"),
        };
        let (frontmatter, body) = operator.split_once("\n---\n").unwrap_or_default();
        let kept = frontmatter.lines().filter(|line| keys.iter().any(|key| line.starts_with(key)));
        format!("---\n{}\n{added}---\n{body}", kept.collect::<Vec<_>>().join("\n"))
    }
}

impl Args {
    pub(super) fn execute(&self) -> Result<i32> {
        let Action::Install { host, project, force } = self.action else {
            let mut table = Table::new(["OPERATOR", "DESCRIPTION"]);
            for (name, text) in OPERATORS {
                let description = text.lines().find_map(|line| line.strip_prefix("description: "));
                table.add([(*name).into(), description.unwrap_or_default().into()]);
            }
            return print_text(table).map(|()| 0);
        };
        let folder =
            host.folder(project).ok_or_else(|| Error::usage("there is no home folder; set HOME, or use --project"))?;
        fs::create_dir_all(&folder).at("create", &folder)?;
        let mut lines = String::new();
        for (name, text) in OPERATORS {
            let (path, text) = (folder.join(format!("{name}.md")), host.adapt(text));
            let (done, remark) = match path.exists().then(|| fs::read(&path).at("read", &path)).transpose()? {
                Some(present) if present == text.as_bytes() => ("unchanged", ""),
                Some(_) if !force => ("kept", ": it was edited, or is from another version; --force overwrites it"),
                _ => fs::write(&path, text).at("write", &path).map(|()| ("installed", ""))?,
            };
            lines += &format!("{done} {}{remark}\n", printable(&path.to_string_lossy()));
        }
        print_text(lines).map(|()| 0)
    }
}
