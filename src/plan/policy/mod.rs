//! Checking arguments against a spec's policy, token by token.

mod syntax;

use std::ffi::OsString;

use self::syntax::{Syntax, subcommand_rules};
use super::Refusal;
use super::format::{is_flag, subcommand_candidates};
use crate::base::text::printable;
use crate::registry::MergedSpec;
use crate::spec::cli::{Policy, ShortFlag};

pub(crate) struct Call<'a> {
    /// Every argument but a prompt.
    pub(crate) args: &'a [OsString],
    /// Those that the caller gave. The spec's own flags need not be in `allow_flags`.
    pub(crate) callers: &'a [OsString],
    /// The variables that the caller sets.
    pub(crate) env: &'a [&'a str],
    /// False while a chain is checked and the subcommand awaits another step's output.
    pub(crate) subcommand_known: bool,
}

/// Names the first rule that is broken, and its file.
pub(crate) fn check(entry: &MergedSpec, call: &Call<'_>) -> Result<(), Refusal> {
    for (policy, file) in &entry.policies {
        let args = text(call.args);
        let is_probe = args == entry.spec.probe.args() || args == ["--help"];
        let syntax = Syntax::new(policy, &entry.policies, &args);
        let broken = denied_arg(policy, &syntax, &args)
            .or_else(|| bad_subcommand(policy, &args).filter(|_| call.subcommand_known && !is_probe))
            .or_else(|| unlisted_leading_flag(policy, &syntax, &args).filter(|_| call.subcommand_known && !is_probe))
            .or_else(|| unlisted_flag(policy, &syntax, &text(call.callers)))
            .or_else(|| denied_variable(policy, call.env.iter().copied()));
        if let Some((rule, fault)) = broken {
            let message = printable(&format!("`{}` was refused: {fault} (policy.{rule} in {file})", entry.name));
            return Err(Refusal { message, rule: Some(format!("policy.{rule}")) });
        }
    }
    Ok(())
}

/// The arguments, with those that the policies add after the subcommand.
pub(super) fn with_additions(entry: &MergedSpec, mut args: Vec<OsString>) -> Vec<OsString> {
    let words = text(&args);
    let rules = || entry.policies.iter().flat_map(|(policy, _)| &policy.subcommand);
    for at in subcommand_candidates(&words).collect::<Vec<_>>().into_iter().rev() {
        let added = rules().filter(|rules| rules.covers(&words[at])).flat_map(|rules| &rules.add_args);
        args.splice(at + 1..at + 1, added.map(Into::into));
    }
    args
}

/// Judges what the caller gave, apart from all that the spec adds. Gives the rule that is broken, and how.
pub(super) fn check_callers(
    policy: &Policy,
    entry: &MergedSpec,
    args: &[OsString],
    env: &[(String, OsString)],
) -> Broken {
    let args = text(args);
    let syntax = Syntax::new(policy, &entry.policies, &args);
    denied_arg(policy, &syntax, &args)
        .or_else(|| unlisted_flag(policy, &syntax, &args))
        .or_else(|| denied_variable(policy, env.iter().map(|(name, _)| name.as_str())))
}

fn text(args: &[OsString]) -> Vec<String> {
    args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect()
}

fn denied_variable<'a>(policy: &Policy, mut names: impl Iterator<Item = &'a str>) -> Broken {
    let name = names.find(|name| matches_env(&policy.deny_env, name))?;
    Some(("deny_env", format!("the variable `{name}` may not be set")))
}

type Broken = Option<(&'static str, String)>;

/// Case is ignored, as it is on Windows.
pub(crate) fn matches_env(patterns: &[impl AsRef<str>], name: &str) -> bool {
    let name = name.to_uppercase();
    patterns.iter().map(|pattern| pattern.as_ref().to_uppercase()).any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == pattern,
    })
}

/// The word after an option that takes a value is judged as a flag all the same. A CLI that reads its arguments in
/// several passes may pair them otherwise than we would.
fn denied_arg(policy: &Policy, syntax: &Syntax, args: &[String]) -> Broken {
    let flags_end = syntax.flags_end(args);
    let of_subcommand = subcommand_rules(policy, args).flat_map(|rules| &rules.deny_args);
    let deny_args: Vec<&String> = policy.deny_args.iter().chain(of_subcommand).collect();
    let matches = |at: usize, denied: &str| {
        let word = args[at].as_str();
        let (name, attached) =
            word.split_once('=').filter(|_| is_flag(word)).map_or((word, None), |(name, value)| (name, Some(value)));
        let cluster = syntax.cluster(word);
        if !is_flag(denied) {
            return word == denied || attached == Some(denied) || cluster.value == Some(denied);
        }
        let (flag, value) = denied.split_once(['=', ' ']).map_or((denied, None), |(flag, value)| (flag, Some(value)));
        let abbreviates = name.len() > 2 && name.starts_with("--") && flag.starts_with(name);
        let clustered = ShortFlag::parse(flag).is_some_and(|short| cluster.options.contains(short.0));
        let has_value = |value| {
            attached.or(args.get(at + 1).map(String::as_str)) == Some(value) || (clustered && word.ends_with(value))
        };
        at < flags_end && (name == flag || abbreviates || clustered) && value.is_none_or(has_value)
    };
    (0..args.len()).find_map(|at| {
        let denied = deny_args.iter().copied().find(|denied| matches(at, denied))?;
        let why = if args[at] == *denied { String::new() } else { format!(", as a form of `{denied}`") };
        Some(("deny_args", format!("`{}` is denied{why}", args[at])))
    })
}

fn bad_subcommand(policy: &Policy, args: &[String]) -> Broken {
    let allowed = policy.allow_subcommands.as_ref()?;
    let candidates: Vec<usize> = subcommand_candidates(args).collect();
    let fault = match candidates.iter().find(|&&at| !allowed.contains(&args[at])) {
        Some(0) => format!("`{}` is not an allowed subcommand", args[0]),
        Some(&at) => format!("`{}` could be taken for the subcommand, so put that first, before any flag", args[at]),
        None if candidates.is_empty() => "it needs a subcommand".into(),
        None => return None,
    };
    Some(("allow_subcommands", format!("{fault}; allowed: {}", allowed.join(", "))))
}

fn unlisted_leading_flag(policy: &Policy, syntax: &Syntax, args: &[String]) -> Broken {
    let allowed = policy.allow_leading_flags.as_ref()?;
    let flag = first_unlisted(allowed, syntax, &args[..subcommand_candidates(args).last()?])?;
    Some((
        "allow_leading_flags",
        format!("`{flag}` may not come before the subcommand; allowed there: {}", list(allowed)),
    ))
}

fn unlisted_flag(policy: &Policy, syntax: &Syntax, args: &[String]) -> Broken {
    let allowed = policy.allow_flags.as_ref()?;
    let flag = first_unlisted(allowed, syntax, &args[..syntax.flags_end(args)])?;
    let advice = "spell flags in full, each apart from its value";
    Some(("allow_flags", format!("`{flag}` is not an allowed flag; {advice}; allowed: {}", list(allowed))))
}

fn first_unlisted<'a>(allowed: &[String], syntax: &Syntax, words: &'a [String]) -> Option<&'a String> {
    let listed = |flag: &str| allowed.iter().any(|known| known == flag);
    let passes = |word: &str| {
        let name = word.split('=').next().unwrap_or_default();
        let cluster = syntax.cluster(word);
        // Each letter of a cluster may be a flag, so each must be allowed.
        let letters = if cluster.value.is_some() { cluster.options } else { &name[1..] };
        let all_letters = !cluster.options.is_empty() && letters.chars().all(|letter| listed(&format!("-{letter}")));
        word == "--" || listed(word) || listed(name) || all_letters
    };
    words.iter().find(|word| is_flag(word) && !passes(word))
}

fn list(flags: &[String]) -> String {
    if flags.is_empty() { "none".into() } else { flags.join(", ") }
}
