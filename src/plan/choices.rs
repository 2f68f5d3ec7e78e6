//! A level of access and a model, in one CLI's own words.

use std::ffi::OsString;

use super::format::is_flag;
use super::{Options, Refusal, policy};
use crate::base::text::printable;
use crate::registry::MergedSpec;
use crate::spec::cli::{Access, Level, Policy, Prompt};

/// What the level and the model add to a call. The arguments go before the caller's, where none of those can take
/// them for a value.
#[derive(Default)]
pub(super) struct Choices {
    pub(super) args: Vec<OsString>,
    pub(super) env: Vec<(String, OsString)>,
}

impl Choices {
    pub(super) fn new(
        entry: &MergedSpec,
        (access, is_prompted): (Option<Access>, bool),
        options: &Options,
        callers: &[OsString],
    ) -> Result<Self, Refusal> {
        // A prompt for a spec without this table has a refusal of its own.
        let Some(prompt) = &entry.spec.prompt else { return Ok(Self::default()) };
        let request = Request { entry, prompt, callers, env: &options.env };
        let refusal = |rule: &str, why: String| Refusal {
            message: printable(&format!("`{}` was refused: {why}", entry.name)),
            rule: Some(rule.into()),
        };
        let mut choices = match access {
            Some(access) => request.level(access, &options.checks).map_err(|why| refusal("prompt.access", why))?,
            None if is_prompted && request.is_always_full() => {
                let why = "it approves every tool, and cannot be held to less; if that is meant, give it access `full`, \
                           or set `prompt.default_access` in its spec";
                return Err(refusal("prompt.access", why.into()));
            }
            None => Self::default(),
        };
        if options.untrusted {
            choices.args.extend(prompt.untrusted.args.iter().map(Into::into));
            let variables = prompt.untrusted.env.iter();
            choices.env.extend(variables.map(|(name, value)| (name.0.clone(), value.to_string().into())));
        }
        if let Some(model) = &options.model {
            let Self { args, env } = request.model(model).map_err(|why| refusal("prompt.model", why))?;
            choices.args.extend(args);
            choices.env.extend(env);
        }
        Ok(choices)
    }

    /// `fill` is applied to each argument and to each variable's value.
    fn of(level: &Level, fill: impl Fn(&str) -> String) -> Self {
        Self {
            args: level.args().iter().map(|arg| fill(arg).into()).collect(),
            env: level.env().into_iter().map(|(name, value)| (name, fill(&value).into())).collect(),
        }
    }
}

struct Request<'a> {
    entry: &'a MergedSpec,
    prompt: &'a Prompt,
    /// The caller's own arguments.
    callers: &'a [OsString],
    /// The caller's own variables.
    env: &'a [(String, OsString)],
}

impl Request<'_> {
    fn level(&self, access: Access, checks: &[String]) -> Result<Choices, String> {
        let levels = &self.prompt.access;
        let level = levels.get(access).ok_or_else(|| self.lacks(access))?;
        // Any other character could mean something in the CLI's rule, and allow more than the one command.
        let is_plain = |command: &&String| command.chars().all(|c| c.is_alphanumeric() || " _-./:=@+'".contains(c));
        let allows = levels.checks.as_ref().filter(|_| access == Access::Edit && checks.iter().any(|it| is_plain(&it)));
        let rules = allows
            .iter()
            .flat_map(|it| checks.iter().filter(is_plain).map(|check| it.each.replace("{command}", check)));
        let (rules, level) = (rules.collect::<Vec<_>>().join(","), allows.map_or(level, |allows| &allows.level));
        let mut limits = no_repeat_of(level);
        if access != Access::Full {
            limits.allow_flags.clone_from(&levels.allow_flags);
            limits.deny_args.extend_from_slice(&levels.deny_args);
            limits.deny_env.extend_from_slice(&levels.deny_env);
        }
        match policy::check_callers(&limits, self.entry, self.callers, self.env) {
            Some((_, fault)) => Err(format!("under access `{access}`, which it could override, {fault}")),
            None => Ok(Choices::of(level, |word| word.replace("{checks}", &rules))),
        }
    }

    fn is_always_full(&self) -> bool {
        let levels = &self.prompt.access;
        let adds_nothing = |level: &Level| level.args().is_empty() && level.env().is_empty();
        levels.get(Access::Read).or(levels.get(Access::Edit)).is_none()
            && levels.get(Access::Full).is_some_and(adds_nothing)
    }

    fn lacks(&self, access: Access) -> String {
        let all = [Access::Read, Access::Edit, Access::Full];
        let held = all.into_iter().filter(|&level| self.prompt.access.get(level).is_some());
        let held: Vec<String> = held.map(|level| level.to_string()).collect();
        let held = if held.is_empty() { "none".into() } else { held.join(", ") };
        format!(
            "it cannot be held to access `{access}`, since its spec has no `prompt.access.{access}`; its levels: {held}"
        )
    }

    fn model(&self, model: &str) -> Result<Choices, String> {
        let has_place = |level: &&Level| {
            let env = level.env();
            level.args().iter().chain(env.iter().map(|(_, value)| value)).any(|word| word.contains("{model}"))
        };
        let Some(level) = self.prompt.model.as_ref().filter(has_place) else {
            return Err(
                "its spec has no `prompt.model` with `{model}` in it; add one, or pass the CLI's own flag".into()
            );
        };
        if model.trim().is_empty() {
            return Err("the model's name is empty".into());
        }
        if model.starts_with('-') {
            return Err(format!("the model {model:?} would be taken for a flag"));
        }
        let mut limits = no_repeat_of(level);
        limits.deny_args.extend(self.entry.spec.observe.iter().flat_map(|recipe| recipe.model_flags.clone()));
        match policy::check_callers(&limits, self.entry, self.callers, self.env) {
            Some((_, fault)) => Err(format!("the model is already chosen, so {fault}")),
            None => Ok(Choices::of(level, |word| word.replace("{model}", model))),
        }
    }
}

/// The caller may never repeat what sets a level or a model, whatever the spec lists.
fn no_repeat_of(level: &Level) -> Policy {
    let deny_env = level.env().into_iter().map(|(name, _)| name).collect();
    Policy { deny_args: flag_names(level.args()), deny_env, ..Policy::default() }
}

fn flag_names(args: &[String]) -> Vec<String> {
    let flags = args.iter().filter(|arg| is_flag(arg));
    flags.map(|flag| flag.split_once('=').map_or(flag.as_str(), |(name, _)| name).to_owned()).collect()
}
