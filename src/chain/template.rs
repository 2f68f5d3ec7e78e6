//! Templates: which steps and variables one names, and rendering it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value};
use regex::{Captures, Regex};

use crate::base::text::suggestion;
use crate::model::{Error, Result};
use crate::spec::values::Scalar;

/// What `steps.ID.` may be followed by.
const FIELDS: [(&str, Field); 4] = [
    ("output", Field::Output),
    ("stderr", Field::Stderr),
    ("exit_code", Field::ExitCode),
    ("log_path", Field::LogPath),
];
/// Enough for a loop over every line of a large output, and an end to one that runs away.
const FUEL: u64 = 50_000_000;

/// minijinja compiles `1 + 1 + ...` by recursion, so a far longer tag would overflow the stack.
const MAX_TAG: usize = 1000;

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)(?<raw>\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\})|\{\{.*?\}\}|\{%.*?%\}")
        .expect("a valid pattern")
});
/// A step or variable by name, or else a string, which is passed over.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let name = r#"(?-u:\b)(?<root>steps|vars)(?:\.(?<bare>[^\x00-\x2c./:-@\[-^`{-\x7f]+)|\[\s*["'](?<quoted>[^"']*)["']\s*\])"#;
    Regex::new(&format!(r#"{name}|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#)).expect("a valid pattern")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Field {
    Output,
    Stderr,
    ExitCode,
    LogPath,
}

/// A step's place in the file, and what is wanted of it.
pub(super) type Use = (usize, Field);

#[derive(Clone, Debug)]
pub(super) struct Template {
    /// The result, if the template names no step; else the template as it was written.
    pub(super) text: String,
    /// With each step named by its place, since minijinja reads `steps.fix-it` as a subtraction.
    pending: Option<String>,
    pub(super) uses: BTreeSet<Use>,
}

impl Template {
    pub(super) fn is_final(&self) -> bool {
        self.pending.is_none()
    }
}

pub(super) struct Templates {
    environment: Environment<'static>,
    vars: Value,
    /// Each variable, and whether the file declares or uses it.
    known: BTreeMap<String, bool>,
}

impl Templates {
    pub(super) fn new(declared: &BTreeMap<String, Scalar>, given: &BTreeMap<String, String>) -> Self {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_fuel(Some(FUEL));
        // No comments: `${#x}` in a prompt would start one.
        let syntax = SyntaxConfig::builder().keep_trailing_newline(true).comment_delimiters("{\0#", "#\0}").build();
        environment.set_syntax(syntax.expect("the delimiters differ"));
        environment.set_formatter(|out, state, value| match value.kind() {
            minijinja::value::ValueKind::Bool => Ok(write!(out, "{}", value.is_true())?),
            _ => minijinja::escape_formatter(out, state, value),
        });

        let typed = |(name, text): (&String, &String)| {
            let like_default = match declared.get(name) {
                Some(Scalar::Boolean(_)) => text.parse().ok().map(Scalar::Boolean),
                Some(Scalar::Integer(_)) => text.parse().ok().map(Scalar::Integer),
                Some(Scalar::Float(_)) => text.parse().ok().map(Scalar::Float),
                _ => None,
            };
            (
                name.clone(),
                like_default.filter(|value| value.to_string() == *text).unwrap_or_else(|| Scalar::Text(text.clone())),
            )
        };
        let vars: BTreeMap<String, Scalar> = declared.clone().into_iter().chain(given.iter().map(typed)).collect();
        let known = vars.keys().map(|name| (name.clone(), declared.contains_key(name))).collect();
        let value = |scalar| match scalar {
            Scalar::Text(value) => Value::from(value),
            Scalar::Integer(value) => Value::from(value),
            Scalar::Float(value) => Value::from(value),
            Scalar::Boolean(value) => Value::from(value),
        };
        Self {
            environment,
            vars: Value::from_pairs(vars.into_iter().map(|(name, scalar)| (name, value(scalar)))),
            known,
        }
    }

    /// Why a variable that the caller gave is probably mistyped.
    pub(super) fn stray_variable(&self) -> Option<String> {
        let (name, _) = self.known.iter().find(|(_, wanted)| !**wanted)?;
        let near = suggestion(name, self.known.iter().filter(|(_, wanted)| **wanted).map(|(name, _)| name.as_str()));
        Some(format!("the chain has no variable `{name}`{near}"))
    }

    pub(super) fn compile(&mut self, text: &str, steps: &HashMap<String, usize>) -> Result<Template> {
        let mut template = Template { text: text.to_owned(), pending: None, uses: BTreeSet::new() };
        if !text.contains("{{") && !text.contains("{%") {
            return Ok(template);
        }
        if TAG.captures_iter(text).any(|tag| tag.name("raw").is_none() && tag[0].len() > MAX_TAG) {
            return Err(Error::invalid(format!(
                "a template's tag may have {MAX_TAG} bytes; put long text outside it, or in [vars]"
            )));
        }
        let source = self.rewrite(text, steps)?;
        let compiled = self.environment.template_from_str(&source).map_err(|error| {
            Error::invalid(format!(
                "{}; to keep `{{{{` or `{{%` as text, put it between {{% raw %}} and {{% endraw %}}",
                explain(&error)
            ))
        })?;
        for name in compiled.undeclared_variables(true).into_iter().collect::<BTreeSet<_>>() {
            let mut parts = name.split('.');
            match (parts.next().unwrap_or_default(), parts.next(), parts.next()) {
                ("steps", step, field) => {
                    let step = step.and_then(|step| step.strip_prefix('s')?.parse().ok());
                    let known = FIELDS.iter().find(|(name, _)| Some(*name) == field);
                    let Some((step, (_, field))) = step.zip(known) else {
                        let near = suggestion(field.unwrap_or_default(), FIELDS.map(|(name, _)| name));
                        let message =
                            format!("a step is used as steps.ID.output, .stderr, .exit_code or .log_path{near}");
                        return Err(Error::invalid(message).with_candidates(FIELDS.map(|(name, _)| name)));
                    };
                    template.uses.insert((step, *field));
                }
                ("vars", ..) => {}
                (name, ..) if self.environment.globals().any(|(global, _)| global == name) => {}
                (name, ..) => {
                    return Err(Error::invalid(format!(
                        "unknown variable `{name}`; a template can use vars.NAME and steps.ID.output"
                    )));
                }
            }
        }
        template.pending = Some(source);
        if template.uses.is_empty() {
            (template.text, template.pending) = (self.render(&template, &BTreeMap::new())?, None);
        }
        Ok(template)
    }

    fn rewrite(&mut self, text: &str, steps: &HashMap<String, usize>) -> Result<String> {
        let mut fault = None;
        let mut rename = |found: &Captures<'_>| {
            let Some(name) = found.name("bare").or(found.name("quoted")).map(|name| name.as_str()) else {
                return found[0].to_owned();
            };
            // A dash at the end belongs to `-}}`.
            let (name, rest) = name.split_at(name.trim_end_matches('-').len());
            let renamed = match (&found["root"], self.known.get_mut(name)) {
                ("steps", _) => {
                    steps.get(name).map(|place| format!("steps.s{place}")).ok_or_else(|| unknown_step(name, steps))
                }
                (_, Some(wanted)) => {
                    *wanted = true;
                    Ok(format!("vars[{}]", serde_json::Value::from(name)))
                }
                (_, None) => Err(unknown_variable(name, &self.known)),
            };
            let renamed = renamed.unwrap_or_else(|error| {
                fault.get_or_insert(error);
                String::new()
            });
            renamed + rest
        };
        let rewritten = TAG.replace_all(text, |tag: &Captures<'_>| match tag.name("raw") {
            Some(raw) => raw.as_str().to_owned(),
            None => NAME.replace_all(&tag[0], &mut rename).into_owned(),
        });
        fault.map_or(Ok(rewritten.into_owned()), Err)
    }

    /// Values are only ever inserted, so an output that looks like a template stays text.
    pub(super) fn render(&self, template: &Template, values: &BTreeMap<Use, Value>) -> Result<String> {
        let Some(source) = &template.pending else { return Ok(template.text.clone()) };
        let of_step = |step: usize| {
            FIELDS.into_iter().filter_map(move |(name, field)| Some((name, values.get(&(step, field))?.clone())))
        };
        let steps = template.uses.iter().map(|&(step, _)| (format!("s{step}"), Value::from_pairs(of_step(step))));
        let context = Value::from_pairs([("vars", self.vars.clone()), ("steps", Value::from_pairs(steps))]);
        self.environment.render_str(source, context).map_err(|error| Error::invalid(explain(&error)))
    }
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

pub(super) fn unknown_step(name: &str, steps: &HashMap<String, usize>) -> Error {
    let mut ids: Vec<&str> = steps.keys().map(String::as_str).collect();
    ids.sort_unstable();
    Error::invalid(format!("there is no step `{name}`{}", suggestion(name, ids.iter().copied()))).with_candidates(ids)
}

fn explain(error: &minijinja::Error) -> String {
    if error.kind() == minijinja::ErrorKind::OutOfFuel {
        return "the template does too much work; look for a loop that runs away, or do the work in a step".into();
    }
    format!(
        "the template fails: {}{}",
        error.kind(),
        error.detail().map(|detail| format!(": {detail}")).unwrap_or_default()
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn render(text: &str, output: &str) -> Result<String, String> {
        let vars = [("my-var", Scalar::Text("v".into())), ("on", Scalar::Boolean(true)), ("名字", Scalar::Integer(2))];
        let mut templates =
            Templates::new(&vars.map(|(name, value)| (name.to_owned(), value)).into(), &BTreeMap::new());
        let template = templates.compile(text, &[("fix-it".to_owned(), 3), ("审查".to_owned(), 3)].into());
        let rendered =
            template.and_then(|template| templates.render(&template, &[((3, Field::Output), output.into())].into()));
        rendered.map_err(|error| error.to_string())
    }

    #[test]
    fn names_with_dashes_or_in_chinese_work_and_plain_text_is_left_alone() {
        for (text, rendered) in [
            ("{{ steps.fix-it.output }} steps.fix-it\n", "out steps.fix-it\n"),
            ("{{steps['审查'].output}}{{ steps.审查.output|upper }}", "outOUT"),
            ("{{ vars.my-var-}} {{ vars.on }} {{ vars.名字 + 1 }}", "vtrue 3"),
            ("${#x} {{ 'steps.none' }} {% raw %}{{ steps.none }}{% endraw %}", "${#x} steps.none {{ steps.none }}"),
        ] {
            assert_eq!(render(text, "out").as_deref(), Ok(rendered));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn an_output_is_inserted_as_it_is(output in "[{}%#<&\"' 7*\n收]{0,12}") {
            prop_assert_eq!(render("{{ steps.fix-it.output }}", &output), Ok(output));
        }

        #[test]
        fn any_template_renders_or_is_refused_with_a_reason(pieces in prop::collection::vec(prop::sample::select(vec![
            "{{", "}}", "{%", "%}", " steps", ".fix-it", ".output", " vars", ".on", "[", "]", "'", "-", " raw ", "收",
        ]), 0..9)) {
            prop_assert!(render(&pieces.concat(), "x").err().is_none_or(|reason| reason.len() > 10));
        }
    }
}
