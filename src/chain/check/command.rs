//! One call that a step can make: its own, a fallback's or its check's.

use crate::chain::template::Template;
use crate::log::Part;
use crate::spec::chain::Expect;
use crate::spec::cli::Access;
use crate::spec::values::Limit;

#[derive(Clone)]
pub(crate) struct Command<'a> {
    /// What comes before its keys in a step's table, such as `expect/check/`.
    pub(crate) table: String,
    pub(crate) cli: Template,
    pub(crate) args: Vec<Template>,
    pub(crate) prompt: Option<Template>,
    pub(crate) model: Option<Template>,
    pub(crate) cwd: Option<Template>,
    pub(crate) env: Vec<(String, Template)>,
    pub(crate) access: Option<Access>,
    pub(crate) timeout: Option<Limit>,
    pub(crate) idle_timeout: Option<Limit>,
    pub(crate) observe: bool,
    pub(crate) expect: &'a Expect,
}

/// A command's templates, rendered. The JSON is part of the key by which a resume knows a call again.
#[derive(Clone, Default, serde::Serialize)]
pub(crate) struct Words {
    #[serde(skip)]
    pub(crate) cli: String,
    pub(crate) args: Vec<String>,
    pub(crate) prompt: Option<String>,
    pub(crate) cwd: Option<String>,
    pub(crate) env: Vec<(String, String)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) model: Option<String>,
}

impl Command<'_> {
    pub(crate) fn templates(&self) -> impl Iterator<Item = &Template> {
        let optional = [&self.prompt, &self.model, &self.cwd].into_iter().flatten();
        [&self.cli].into_iter().chain(&self.args).chain(optional).chain(self.env.iter().map(|(_, value)| value))
    }

    pub(crate) fn words<E>(&self, render: impl Fn(&Template) -> Result<String, E>) -> Result<Words, E> {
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
    pub(crate) fn draft(&self) -> Words {
        let Ok(words) = self.words(|template| Ok::<_, std::convert::Infallible>(template.text.clone()));
        Words { cwd: None, ..words }
    }

    /// Which part of its call is its output.
    pub(crate) fn output(&self) -> Part {
        if self.prompt.is_some() || self.observe { Part::Answer } else { Part::Stdout }
    }
}
