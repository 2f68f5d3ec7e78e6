//! Templates: which steps and variables one names, and rendering it.

mod bounds;
mod names;
mod tags;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;
use std::thread;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value};
pub(super) use names::unknown_step;
use names::{Names, unknown_field};
use regex::Regex;

use crate::base::text::suggestion;
use crate::model::{Context, Error, Result};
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
const KEEP_AS_TEXT: &str = "to keep `{{` or `{%` as text, put it between {% raw %} and {% endraw %}";

/// Far more than the deepest value that tags within the limit can build.
const STACK: usize = 64 << 20;

static SLICE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[[^\[\]{}]*:[^\[\]{}]*\]").expect("a valid pattern"));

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
    /// The template as minijinja gets it, while it awaits a step.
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
        bounds::install(&mut environment);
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
        let mut names =
            Names { environment: &self.environment, steps, variables: &mut self.known, uses: BTreeSet::new() };
        let (mut source, mut done) = (String::new(), 0);
        for tag in tags::find(text).into_iter().filter(|tag| text[tag.clone()].ends_with('}')) {
            if tag.len() > MAX_TAG {
                let message =
                    format!("a template's tag may have {MAX_TAG} bytes; put long text outside it, or in [vars]");
                return Err(Error::invalid(format!("{message}, and {KEEP_AS_TEXT}")));
            }
            source += &text[done..tag.start];
            source += &bounds::guard(&names.resolve(&text[tag.clone()])?);
            done = tag.end;
        }
        source += &text[done..];
        if text.len() - done > MAX_TAG && !tags::find(&text[done..]).is_empty() {
            return Err(Error::invalid(format!("a template's tag is never closed; {KEEP_AS_TEXT}")));
        }
        template.uses = names.uses;
        self.check_globals(&source)?;
        template.pending = Some(source);
        if template.uses.is_empty() {
            (template.text, template.pending) = (self.render(&template, &BTreeMap::new())?, None);
        }
        Ok(template)
    }

    /// Checks the syntax, and that the template uses nothing but steps, variables and minijinja's own functions.
    fn check_globals(&self, source: &str) -> Result<()> {
        let undeclared = |source: &str| Ok(self.environment.template_from_str(source)?.undeclared_variables(true));
        let named =
            undeclared(source).map_err(|error| Error::invalid(format!("{}; {KEEP_AS_TEXT}", explain(&error))))?;
        // minijinja does not look at what is sliced, so ask again with each slice as an index.
        let sliced = undeclared(&SLICE.replace_all(source, "[0]")).unwrap_or_default();
        for name in named.union(&sliced).collect::<BTreeSet<_>>() {
            match name.split('.').next().unwrap_or_default() {
                "steps" if name == "steps" => return Err(unknown_field("")),
                "steps" | "vars" => {}
                root if self.environment.globals().any(|(global, _)| global == root) => {}
                root => {
                    let message =
                        format!("unknown variable `{root}`; a template can use vars.NAME and steps.ID.output");
                    return Err(Error::invalid(message));
                }
            }
        }
        Ok(())
    }

    /// Values are only ever inserted, so an output that looks like a template stays text.
    pub(super) fn render(&self, template: &Template, values: &BTreeMap<Use, Value>) -> Result<String> {
        let Some(source) = &template.pending else { return Ok(template.text.clone()) };
        let of_step = |step: usize| {
            FIELDS.into_iter().filter_map(move |(name, field)| Some((name, values.get(&(step, field))?.clone())))
        };
        let steps = template.uses.iter().map(|&(step, _)| (format!("s{step}"), Value::from_pairs(of_step(step))));
        let context = Value::from_pairs([("vars", self.vars.clone()), ("steps", Value::from_pairs(steps))]);
        let render = || self.environment.render_str(source, context).map_err(|error| Error::invalid(explain(&error)));
        if !source.contains("{%") {
            return render();
        }
        // Each block that is nested in another can deepen a value without a `set`.
        thread::scope(|scope| {
            let renderer = thread::Builder::new().stack_size(STACK).spawn_scoped(scope, render);
            renderer
                .doing(|| "render a template".into())?
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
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

    #[test]
    fn a_step_is_found_wherever_it_is_named_and_nowhere_else() {
        for (text, rendered) in [
            ("{{ steps.fix-it.output[:2] }}", "ou"),
            ("{{ steps['fix-it']['output'][1:]|upper }}", "UT"),
            ("{{ '}}' ~ steps.fix-it.output }}", "}}out"),
            ("{{ {'a': {'b': steps.fix-it.output}}.a.b ~ steps.fix-it.output }}", "outout"),
            ("{% set p = {'steps': {'n': 2}, 'vars': {'m': 3}} %}{{ p.steps.n + p.vars.m }}", "5"),
            ("{% for c in steps.fix-it.output %}{{ loop.cycle('a', 'b') }}{% endfor %}", "aba"),
            ("{% set a, b = 1, [2] %}{% set n = namespace(v=[]) %}{% set n.v = n.v + b -%} {{ a }}{{ n.v }}", "1[2]"),
            ("{{ steps.fix-it.output is not none }} {{ ['a']|map('upper')|select('string')|join }}", "true A"),
        ] {
            assert_eq!(render(text, "out").as_deref(), Ok(rendered), "{text}");
        }
    }

    #[test]
    fn an_unknown_name_is_refused_before_the_step_that_it_awaits_has_run() {
        for (tag, words) in [
            ("{{ steps.a.output | trimm }}", "no filter `trimm`"),
            ("{{ steps.a.output | lines | map('trimm') }}", "no filter `trimm`"),
            ("{% filter loud %}{{ steps.a.output }}{% endfilter %}", "no filter `loud`"),
            ("{{ steps.a.output is not blank }}", "no test `blank`"),
            ("{{ steps.a.output.strip() }}", "`.strip()`"),
            ("{{ steps.a.output }}{{ vars.v.strip() }}", "`.strip()`"),
            ("{{ steps.a.output }}{{ typo[:3] }}", "unknown variable `typo`"),
            ("{{ len(steps.a.output) }}", "unknown variable `len`"),
            ("{{ steps.a.outptu[:3] }}", "did you mean `output`"),
            ("{{ steps['a' ~ ''].output }}", "a step is used as"),
        ] {
            let mut templates = Templates::new(&[("v".to_owned(), Scalar::Integer(1))].into(), &BTreeMap::new());
            let error = templates.compile(tag, &[("a".to_owned(), 0)].into()).unwrap_err().to_string();
            assert!(error.contains(words), "{tag}: {error}");
        }
    }

    #[test]
    fn a_value_that_grows_without_end_is_refused() {
        let looped = |value| {
            format!(
                "{{% set n = namespace(v='x') %}}{{% for _ in range(100000) %}}{{% set n.v = {value} %}}{{% endfor %}}"
            )
        };
        let unrolled = "{% set v = 0 %}".to_owned() + &"{% set v = [v] %}".repeat(100);
        for text in
            ["[n.v]", "{'k': n.v}", "n", "namespace(k=n.v)", "n.v ~ n.v"].map(looped).into_iter().chain([unrolled])
        {
            assert!(render(&text, "").unwrap_err().contains("a value that it sets"), "{text}");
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
