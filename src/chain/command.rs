//! One call that a step can make: its own, a fallback's or its check's.

use super::template::Template;
use crate::log::Part;
use crate::spec::chain::Expect;
use crate::spec::cli::Access;
use crate::spec::values::Limit;

#[derive(Clone)]
pub(super) struct Command<'a> {
    /// What comes before its keys in a step's table, such as `expect/check/`.
    pub(super) table: String,
    pub(super) cli: Template,
    pub(super) args: Vec<Template>,
    pub(super) prompt: Option<Template>,
    pub(super) model: Option<Template>,
    pub(super) cwd: Option<Template>,
    pub(super) env: Vec<(String, Template)>,
    pub(super) access: Option<Access>,
    pub(super) timeout: Option<Limit>,
    pub(super) idle_timeout: Option<Limit>,
    pub(super) observe: bool,
    pub(super) expect: &'a Expect,
}

/// A command's templates, rendered. The JSON is part of the key by which a resume knows a call again.
#[derive(Clone, Default, serde::Serialize)]
pub(super) struct Words {
    #[serde(skip)]
    pub(super) cli: String,
    pub(super) args: Vec<String>,
    pub(super) prompt: Option<String>,
    pub(super) cwd: Option<String>,
    pub(super) env: Vec<(String, String)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) model: Option<String>,
}

impl Command<'_> {
    pub(super) fn templates(&self) -> impl Iterator<Item = &Template> {
        let optional = [&self.prompt, &self.model, &self.cwd].into_iter().flatten();
        [&self.cli].into_iter().chain(&self.args).chain(optional).chain(self.env.iter().map(|(_, value)| value))
    }

    pub(super) fn words<E>(&self, render: impl Fn(&Template) -> Result<String, E>) -> Result<Words, E> {
        Ok(Words {
            cli: render(&self.cli)?,
            args: self.args.iter().map(&render).collect::<Result<_, _>>()?,
            prompt: self.prompt.as_ref().map(&render).transpose()?,
            cwd: self.cwd.as_ref().map(&render).transpose()?,
            env: self.env.iter().map(|(name, value)| Ok((name.clone(), render(value)?))).collect::<Result<_, _>>()?,
            model: self.model.as_ref().map(&render).transpose()?,
        })
    }

    /// The command as far as it is known beforehand, without a folder that an earlier step may make.
    pub(super) fn draft(&self) -> Words {
        let Ok(words) = self.words(|template| Ok::<_, std::convert::Infallible>(template.text.clone()));
        Words { cwd: None, ..words }
    }

    /// Which part of its call is its output.
    pub(super) fn output(&self) -> Part {
        if self.prompt.is_some() || self.observe { Part::Answer } else { Part::Stdout }
    }
}
