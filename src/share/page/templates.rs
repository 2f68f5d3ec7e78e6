//! The page's templates, and how a value becomes text in them.

use std::io::{self, Write};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, State, UndefinedBehavior, Value};
use serde::Serialize;

use crate::base::text::{is_unprintable, without_colours};
use crate::model::Context;

const TEMPLATES: [(&str, &str); 10] = [
    ("top.html", include_str!("top.html")),
    ("order.html", include_str!("order.html")),
    ("diagram.html", include_str!("diagram.html")),
    ("heading.html", include_str!("heading.html")),
    ("call.html", include_str!("call.html")),
    ("clip.html", include_str!("clip.html")),
    ("diff.html", include_str!("diff.html")),
    ("removed.html", include_str!("removed.html")),
    ("bottom.html", include_str!("bottom.html")),
    ("style.css", include_str!("style.css")),
];

pub(crate) struct Templates(Environment<'static>);

impl Templates {
    pub(crate) fn new() -> Result<Self, Error> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_formatter(|out, state, value| match value.is_safe() {
            true => minijinja::escape_formatter(out, state, value),
            false => Ok(out.write_str(&escape(&value.to_string()))?),
        });
        environment.add_function("part", part);
        for (name, source) in TEMPLATES {
            environment.add_template(name, source)?;
        }
        Ok(Self(environment))
    }

    pub(crate) fn write(&self, name: &str, view: &impl Serialize, out: &mut dyn Write) -> crate::model::Result<()> {
        let html = self.0.get_template(name).and_then(|template| template.render(Serde(view)));
        let html = html.map_err(io::Error::other).doing(|| "draw the page".into())?;
        writeln!(out, "{html}").doing(|| "write the output".into())
    }
}

/// Renders another template with a view of its own. Only this gives a value that is not escaped.
/// minijinja's `include` and `macro` are compiled out, since a chain's templates would get them too.
fn part(state: &State, name: &str, view: Option<Value>) -> Result<Value, Error> {
    state.env().get_template(name)?.render(view.unwrap_or_default()).map(Value::from_safe_string)
}

/// Unlike minijinja's own escaping, this spells out control characters, and leaves `/` and `'` alone
/// so that a path can be searched for. The templates put every attribute in double quotes.
fn escape(text: &str) -> String {
    let mut html = String::with_capacity(text.len());
    for c in without_colours(text).replace("\r\n", "\n").chars() {
        match c {
            '&' => html.push_str("&amp;"),
            '<' => html.push_str("&lt;"),
            '>' => html.push_str("&gt;"),
            '"' => html.push_str("&quot;"),
            '\n' | '\t' => html.push(c),
            _ if is_unprintable(c) => html.extend(c.escape_default()),
            _ => html.push(c),
        }
    }
    html
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_and_control_codes_are_spelled_out_but_a_path_is_not() {
        assert_eq!(escape("<a \"x\">&\x07 /it's/here"), r"&lt;a &quot;x&quot;&gt;&amp;\u{7} /it's/here");
    }
}
