//! Checking arguments against a spec's policy, token by token.

use std::ffi::OsString;

use super::Refusal;
use super::format::{cluster, is_flag, short_letter, subcommand_candidates};
use crate::base::text::printable;
use crate::registry::MergedSpec;
use crate::spec::cli::Policy;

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
    let text = |args: &[OsString]| args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect::<Vec<_>>();
    for (policy, file) in &entry.policies {
        let args = text(call.args);
        let is_probe = args == entry.spec.probe.args() || args == ["--help"];
        let broken = denied_arg(policy, &args)
            .or_else(|| bad_subcommand(policy, &args).filter(|_| call.subcommand_known && !is_probe))
            .or_else(|| unlisted_flag(policy, &text(call.callers)))
            .or_else(|| {
                call.env
                    .iter()
                    .find(|name| matches_env(&policy.deny_env, name))
                    .map(|name| ("deny_env", format!("the variable `{name}` may not be set")))
            });
        if let Some((rule, fault)) = broken {
            let message = printable(&format!("`{}` was refused: {fault} (policy.{rule} in {file})", entry.name));
            return Err(Refusal { message, rule: Some(format!("policy.{rule}")) });
        }
    }
    Ok(())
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

/// How many words may be flags. A `--` right after a bare flag may be that flag's value, and
/// then ends nothing.
fn flags_end(args: &[String]) -> usize {
    let ends = |at: &usize| args[*at] == "--" && (*at == 0 || !is_flag(&args[at - 1]) || args[at - 1].contains('='));
    (0..args.len()).find(ends).unwrap_or(args.len())
}

fn denied_arg(policy: &Policy, args: &[String]) -> Broken {
    let flags_end = flags_end(args);
    let matches = |at: usize, denied: &str| {
        let word = args[at].as_str();
        let (name, attached) =
            word.split_once('=').filter(|_| is_flag(word)).map_or((word, None), |(name, value)| (name, Some(value)));
        if !is_flag(denied) {
            return word == denied || attached == Some(denied);
        }
        let (flag, value) = denied.split_once(['=', ' ']).map_or((denied, None), |(flag, value)| (flag, Some(value)));
        let abbreviates = name.len() > 2 && name.starts_with("--") && flag.starts_with(name);
        let clustered = short_letter(flag).is_some_and(|letter| cluster(word).contains(letter));
        let has_value = |value| {
            attached.or(args.get(at + 1).map(String::as_str)) == Some(value) || (clustered && word.ends_with(value))
        };
        at < flags_end && (name == flag || abbreviates || clustered) && value.is_none_or(has_value)
    };
    (0..args.len()).find_map(|at| {
        let denied = policy.deny_args.iter().find(|denied| matches(at, denied))?;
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

fn unlisted_flag(policy: &Policy, args: &[String]) -> Broken {
    let allowed = policy.allow_flags.as_ref()?;
    let listed = |flag: &str| allowed.iter().any(|known| known == flag);
    let passes = |word: &str| {
        let name = word.split('=').next().unwrap_or_default();
        // Each letter of a cluster may be a flag, so each must be allowed.
        let all_letters =
            name.len() > 1 && !name.starts_with("--") && name[1..].chars().all(|letter| listed(&format!("-{letter}")));
        word == "--" || listed(word) || listed(name) || all_letters
    };
    let flag = args[..flags_end(args)].iter().find(|word| is_flag(word) && !passes(word))?;
    let allowed = if allowed.is_empty() { "none".into() } else { allowed.join(", ") };
    Some((
        "allow_flags",
        format!("`{flag}` is not an allowed flag; spell flags in full, each apart from its value; allowed: {allowed}"),
    ))
}
