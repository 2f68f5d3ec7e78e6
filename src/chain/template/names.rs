//! The names in a tag: steps, variables, filters, tests and methods.
//!
//! minijinja looks most of them up only when it gets there, which may be after steps have been paid for.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use minijinja::{Environment, Value};
use regex::{Captures, Regex};

use super::tags::STRING;
use super::{FIELDS, Use};
use crate::base::text::suggestion;
use crate::model::{Error, Result};

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    // Any character but ASCII punctuation and spaces, and also `-` and `_`.
    let id = r"[^\x00-\x2c./:-@\[-^`{-\x7f]+";
    let member = format!(r#"(?<root>steps|vars)(?:\.(?<bare>{id})|\[\s*["'](?<quoted>[^"']*)["']\s*\])"#);
    let field = r#"(?<rest>\.(?<field>\w+)|\[\s*["'](?<quoted_field>\w*)["']\s*\])?"#;
    let filter = r#"(?:\||^\{%[-+]?\s*filter\s)\s*(?<filter>\w+)(?:\s*\(\s*["'](?<argument>[^"'\\]*)["'])?"#;
    let test = r"is\s+(?:not\s+)?(?<test>\w+)";
    // Strings, attributes and other words are matched too, so that no name is found inside one.
    let attribute = r"(?<of_loop>loop)?\.\s*(?<attribute>\w+)(?<call>\s*\()?";
    Regex::new(&format!(r"(?s){STRING}|{member}{field}|{filter}|{test}|{attribute}|\w+")).expect("a valid pattern")
});

/// What a template may name, and what it has named so far.
pub(crate) struct Names<'a> {
    pub(crate) environment: &'a Environment<'static>,
    pub(crate) steps: &'a HashMap<String, usize>,
    /// Each variable, and whether the file declares or uses it.
    pub(crate) variables: &'a mut BTreeMap<String, bool>,
    pub(crate) uses: BTreeSet<Use>,
}

impl Names<'_> {
    /// The tag with each step named by its place, since minijinja reads `steps.fix-it` as a subtraction.
    pub(crate) fn resolve(&mut self, tag: &str) -> Result<String> {
        let (mut resolved, mut done) = (String::new(), 0);
        for found in NAME.captures_iter(tag) {
            let Some(name) = found.name("bare").or(found.name("quoted")) else {
                self.check_function(&found)?;
                continue;
            };
            // A dash at the end belongs to `-}}`.
            let (name, dashes) = name.as_str().split_at(name.as_str().trim_end_matches('-').len());
            let whole = found.get_match();
            resolved += &tag[done..whole.start()];
            done = whole.end();
            let field = found.name("field").or(found.name("quoted_field")).map_or("", |field| field.as_str());
            resolved += &match &found["root"] {
                "steps" => self.step(name, field)?,
                _ if tag[done..].starts_with('(') && !field.is_empty() => return Err(no_method(field)),
                _ => self.variable(name)? + dashes + found.name("rest").map_or("", |rest| rest.as_str()),
            };
        }
        Ok(resolved + &tag[done..])
    }

    fn step(&mut self, name: &str, field: &str) -> Result<String> {
        let place = *self.steps.get(name).ok_or_else(|| unknown_step(name, self.steps))?;
        let (_, known) = FIELDS.iter().find(|(name, _)| *name == field).ok_or_else(|| unknown_field(field))?;
        self.uses.insert((place, *known));
        Ok(format!("steps.s{place}.{field}"))
    }

    fn variable(&mut self, name: &str) -> Result<String> {
        match self.variables.get_mut(name) {
            Some(wanted) => *wanted = true,
            None => return Err(unknown_variable(name, self.variables)),
        }
        Ok(format!("vars[{}]", serde_json::Value::from(name)))
    }

    fn check_function(&self, found: &Captures<'_>) -> Result<()> {
        let group = |name| found.name(name).map(|group| group.as_str());
        match (group("filter"), group("argument"), group("test")) {
            (Some("map"), Some(name), _) => self.must_exist("filter", name),
            (Some("select" | "reject"), Some(name), _) | (_, _, Some(name)) => self.must_exist("test", name),
            (Some(name), ..) => self.must_exist("filter", name),
            _ if group("call").is_some() && group("of_loop").is_none() => Err(no_method(&found["attribute"])),
            _ => Ok(()),
        }
    }

    fn must_exist(&self, kind: &str, name: &str) -> Result<()> {
        let context = Value::from_pairs([("name", name)]);
        if self.environment.render_str(&format!("{{{{ name is {kind} }}}}"), context).is_ok_and(|known| known == "true")
        {
            return Ok(());
        }
        Err(Error::invalid(format!("there is no {kind} `{name}`; a template has minijinja's built-in {kind}s")))
    }
}

fn no_method(name: &str) -> Error {
    Error::invalid(format!(
        "a template has no methods such as `.{name}()`; use a filter, as in `| trim` or `| split(',')`"
    ))
}

pub(crate) fn unknown_field(field: &str) -> Error {
    let fields = FIELDS.map(|(name, _)| name);
    let message = format!("a step is used as steps.ID.{}{}", fields.join(", ."), suggestion(field, fields));
    Error::invalid(message).with_candidates(fields)
}

fn unknown_variable(name: &str, known: &BTreeMap<String, bool>) -> Error {
    let error = match suggestion(name, known.keys().map(String::as_str)) {
        none if none.is_empty() => {
            Error::invalid(format!("unknown variable `{name}`; add it to [vars], or give it a value"))
                .with_rule(format!("vars.{name}"))
        }
        near => Error::invalid(format!("unknown variable `{name}`{near}")),
    };
    error.with_candidates(known.keys())
}

pub(crate) fn unknown_step(name: &str, steps: &HashMap<String, usize>) -> Error {
    let mut ids: Vec<&str> = steps.keys().map(String::as_str).collect();
    ids.sort_unstable();
    Error::invalid(format!("there is no step `{name}`{}", suggestion(name, ids.iter().copied()))).with_candidates(ids)
}
