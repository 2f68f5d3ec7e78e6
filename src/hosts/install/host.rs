//! The agents that hand work to operators: where each keeps its files, and in what form.

use std::path::PathBuf;

use strum::{Display, EnumString, VariantNames};

use crate::base::files;

/// An agent that hands work to operators.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Host {
    /// ZCode.
    Zcode,
    /// Claude Code.
    Claude,
    /// opencode.
    Opencode,
}

impl Host {
    /// The folder that holds its `agents`, its `skills` and its settings.
    pub(crate) fn folder(self, project: bool) -> Option<PathBuf> {
        let own = format!(".{self}");
        match self {
            _ if project => Some(own.into()),
            Self::Opencode => Some(files::config_home()?.join(self.to_string())),
            Self::Claude => files::env_path("CLAUDE_CONFIG_DIR").or_else(|| Some(files::home()?.join(own))),
            Self::Zcode => Some(files::home()?.join(own)),
        }
    }

    /// What the operator of this CLI is called here. Claude Code has an agent of its own named `claude`, which a file
    /// of that name would replace.
    pub(crate) fn agent_name(self, cli: &str) -> String {
        if self == Self::Claude && cli == self.to_string() { format!("{cli}-operator") } else { cli.into() }
    }

    /// The operator with only the frontmatter that this host takes.
    pub(crate) fn adapt(self, cli: &str, operator: &str) -> String {
        let operator = operator.replace("\r\n", "\n");
        let (name, keys, added): (String, &[&str], &str) = match self {
            Self::Zcode => return operator,
            Self::Claude => (format!("name: {}\n", self.agent_name(cli)), &["description:", "tools:"], ""),
            Self::Opencode => (String::new(), &["description:"], "mode: subagent\n"),
        };
        let (frontmatter, body) = operator.split_once("\n---\n").unwrap_or_default();
        let kept = frontmatter.lines().filter(|line| keys.iter().any(|key| line.starts_with(key)));
        format!("---\n{name}{}\n{added}---\n{body}", kept.collect::<Vec<_>>().join("\n"))
    }
}
