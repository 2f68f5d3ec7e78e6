//! A task as one HTML file. It has no script and loads nothing, and its policy forbids both.

mod atom;
mod clip;
mod diagram;

use std::fmt::Write as _;

use super::mask::Redactor;
use crate::base::text::{count, is_unprintable, without_colours};
use crate::base::units::show_ms;
use crate::model::{Context, Result};
use crate::store::Store;
use crate::store::task::Task;

/// Text, as text.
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

/// The page so far. All that comes from a log goes through [`Self::safe`] or [`Self::block`].
struct Page {
    html: String,
    redactor: Redactor,
}

impl Page {
    fn safe(&mut self, text: &str) -> String {
        escape(&self.redactor.text(text))
    }

    fn add(&mut self, html: impl std::fmt::Display) {
        let _ = writeln!(self.html, "{html}");
    }
}

/// With no redactor, secrets stay in.
pub(crate) fn render(store: &Store, task: &Task, redactor: Option<Redactor>) -> Result<String> {
    let redacts = redactor.is_some();
    let mut page = Page { html: String::new(), redactor: redactor.unwrap_or_else(Redactor::off) };
    page.add("<h2>Calls and bonds</h2>");
    page.graph(task);
    page.add("<h2>Timeline</h2>");
    page.timeline(task);
    for (number, atom) in (1..).zip(&task.atoms) {
        let call = store.recipes.open(&atom.result.log_path)?;
        let damage = call.log.damage()?;
        page.atom(number, atom, &call, damage).at("read", call.path())?;
    }

    let (title, formula) = (page.safe(&task.id), page.safe(&task.formula()));
    let totals = [count(task.atoms.len(), "call"), formula, show_ms(task.span_ms()), task.usage().to_string()];
    let totals: String =
        totals.iter().filter(|total| !total.is_empty()).map(|total| format!("<li>{total}</li>")).collect();
    let secrets = match redacts {
        true => format!(
            "{} masked. Masking goes by shape, so read the page before you share it.",
            count(page.redactor.count(), "secret")
        ),
        false => "Secrets are not masked on this page.".into(),
    };
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · cli-gateway</title>
<style>
{style}</style>
</head>
<body>
<h1><small>task</small> {title}</h1>
<ul class="totals">{totals}</ul>
<p class="notice">{secrets}</p>
{body}<footer>Made by cli-gateway from the logs. This page is a view; <code>cli-gateway verify</code> checks the logs themselves.</footer>
</body>
</html>
"#,
        style = include_str!("style.css"),
        body = page.html,
    ))
}
