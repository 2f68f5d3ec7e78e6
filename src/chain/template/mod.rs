//! Templates: which steps and variables one names, and rendering it.

mod bounds;
mod names;
mod tags;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;
use std::thread;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value};
pub(crate) use names::unknown_step;
use names::{Names, unknown_field};
use regex::Regex;

use crate::base::text::suggestion;
use crate::model::{Context, Error, Result};
use crate::spec::values::Scalar;

/// What `steps.ID.` may be followed by.
pub(crate) const FIELDS: [(&str, Field); 10] = [
    ("output", Field::Output),
    ("stderr", Field::Stderr),
    ("exit_code", Field::ExitCode),
    ("log_path", Field::LogPath),
    ("ok", Field::Ok),
    ("lines", Field::Lines),
    ("json", Field::Json),
    ("diff", Field::Diff),
    ("files", Field::Files),
    ("items", Field::Items),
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
pub(crate) enum Field {
    Output,
    Stderr,
    ExitCode,
    LogPath,
    Ok,
    Lines,
    Json,
    Diff,
    Files,
    Items,
}

/// A step's place in the file, and what is wanted of it.
pub(crate) type Use = (usize, Field);

#[derive(Clone, Debug)]
pub(crate) struct Template {
    /// The result, if the template names no step; else the template as it was written.
    pub(crate) text: String,
    /// The template as minijinja gets it, while it awaits a step.
    pending: Option<String>,
    pub(crate) uses: BTreeSet<Use>,
    pub(crate) uses_item: bool,
}

/// What a template is rendered with.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) steps: &'a BTreeMap<Use, Value>,
    pub(crate) item: Option<&'a Value>,
}

/// What would stand between `{{` and `}}`.
#[derive(Clone, Debug)]
pub(crate) struct Expression(pub(super) Template);

pub(crate) struct Templates {
    environment: Environment<'static>,
    vars: Value,
    /// Each variable, and whether the file declares or uses it.
    known: BTreeMap<String, bool>,
}

impl Templates {
    pub(crate) fn new(declared: &BTreeMap<String, Scalar>, given: &BTreeMap<String, String>) -> Self {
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
    pub(crate) fn stray_variable(&self) -> Option<String> {
        let (name, _) = self.known.iter().find(|(_, wanted)| !**wanted)?;
        let near = suggestion(name, self.known.iter().filter(|(_, wanted)| **wanted).map(|(name, _)| name.as_str()));
        Some(format!("the chain has no variable `{name}`{near}"))
    }

    /// A template that awaits neither a step nor an item is rendered at once.
    pub(crate) fn compile(&mut self, text: &str, steps: &HashMap<String, usize>) -> Result<Template> {
        let mut template = self.parse(text, steps)?;
        if template.uses.is_empty() && !template.uses_item {
            template.text = self.render(&template, Scope { steps: &BTreeMap::new(), item: None })?;
            template.pending = None;
        }
        Ok(template)
    }

    pub(crate) fn compile_expression(&mut self, text: &str, steps: &HashMap<String, usize>) -> Result<Expression> {
        if text.trim().is_empty() || text.trim_start().starts_with("{{") {
            return Err(Error::invalid(
                "write an expression here, without braces, such as `steps.test.exit_code != 0`",
            ));
        }
        let mut template = self.parse(&format!("{{{{ {text} }}}}"), steps)?;
        let inner =
            template.pending.as_deref().and_then(|tag| tag.strip_prefix("{{")?.strip_suffix("}}")).unwrap_or_default();
        self.environment.compile_expression(inner).map_err(|error| Error::invalid(explain(&error)))?;
        (template.pending, template.text) = (Some(inner.to_owned()), text.to_owned());
        Ok(Expression(template))
    }

    /// A value that does not exist is an error, lest a misspelt key pass for `false`.
    pub(crate) fn evaluate(&self, Expression(template): &Expression, scope: Scope<'_>) -> Result<Value> {
        let compiled = self.environment.compile_expression(template.pending.as_deref().unwrap_or_default());
        match compiled.and_then(|expression| expression.eval(self.context(template, scope))) {
            Ok(value) if value.is_undefined() => Err(Error::invalid(format!("`{}` has no value", template.text))),
            evaluated => evaluated.map_err(|error| Error::invalid(format!("`{}`: {}", template.text, explain(&error)))),
        }
    }

    fn parse(&mut self, text: &str, steps: &HashMap<String, usize>) -> Result<Template> {
        let mut template = Template { text: text.to_owned(), pending: None, uses: BTreeSet::new(), uses_item: false };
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
        template.uses_item = self.check_globals(&source)?;
        template.pending = Some(source);
        Ok(template)
    }

    /// Checks the syntax, and that the template uses nothing but steps, variables and minijinja's own functions.
    /// Gives whether it uses `item`.
    fn check_globals(&self, source: &str) -> Result<bool> {
        let mut uses_item = false;
        let undeclared = |source: &str| Ok(self.environment.template_from_str(source)?.undeclared_variables(true));
        let named =
            undeclared(source).map_err(|error| Error::invalid(format!("{}; {KEEP_AS_TEXT}", explain(&error))))?;
        // minijinja does not look at what is sliced, so ask again with each slice as an index.
        let sliced = undeclared(&SLICE.replace_all(source, "[0]")).unwrap_or_default();
        for name in named.union(&sliced).collect::<BTreeSet<_>>() {
            match name.split('.').next().unwrap_or_default() {
                "steps" if name == "steps" => return Err(unknown_field("")),
                "steps" | "vars" => {}
                "item" => uses_item = true,
                root if self.environment.globals().any(|(global, _)| global == root) => {}
                root => {
                    let message =
                        format!("unknown variable `{root}`; a template can use vars.NAME and steps.ID.output");
                    return Err(Error::invalid(message));
                }
            }
        }
        Ok(uses_item)
    }

    fn context(&self, template: &Template, scope: Scope<'_>) -> Value {
        let of_step = |step: usize| {
            FIELDS.into_iter().filter_map(move |(name, field)| Some((name, scope.steps.get(&(step, field))?.clone())))
        };
        let steps = template.uses.iter().map(|&(step, _)| (format!("s{step}"), Value::from_pairs(of_step(step))));
        let item = scope.item.cloned().unwrap_or_default();
        Value::from_pairs([("vars", self.vars.clone()), ("steps", Value::from_pairs(steps)), ("item", item)])
    }

    /// Values are only ever inserted, so an output that looks like a template stays text.
    pub(crate) fn render(&self, template: &Template, scope: Scope<'_>) -> Result<String> {
        let Some(source) = &template.pending else { return Ok(template.text.clone()) };
        let context = self.context(template, scope);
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
mod tests;
