//! How a CLI reads its arguments, as far as its policy says. Where that leaves a doubt, a word counts as a flag.

use crate::plan::format::{is_flag, subcommand_candidates};
use crate::spec::cli::{Policy, SubcommandPolicy};

/// No CLI has these as short options, so in a cluster they are part of a value.
const NO_OPTION: [char; 5] = ['=', '/', '\\', '.', ' '];

pub(super) struct Syntax {
    /// The short options whose value is the rest of their word.
    value_options: Vec<char>,
    double_dash_ends_flags: bool,
}

/// A word such as `-vmfast`, taken apart.
#[derive(Default)]
pub(super) struct Cluster<'a> {
    pub(super) options: &'a str,
    /// What follows an option that is known to take a value.
    pub(super) value: Option<&'a str>,
}

impl Syntax {
    /// `value_flags` lets more through, so it counts only in the layer that has it. A `--` that ends nothing lets less
    /// through, so any layer may say that.
    pub(super) fn new(policy: &Policy, layers: &[(Policy, String)], args: &[String]) -> Self {
        let mut value_flags = policy.value_flags.clone();
        // After a flag, a word may be that flag's value rather than the subcommand.
        if let Some(subcommand) = args.first().filter(|word| !is_flag(word)) {
            let own = policy.subcommand.iter().filter(|rules| rules.covers(subcommand));
            value_flags.extend(own.flat_map(|rules| &rules.value_flags));
        }
        let reads_on = |policy: &Policy| {
            policy.double_dash_ends_flags == Some(false)
                || subcommand_rules(policy, args).any(|rules| rules.double_dash_ends_flags == Some(false))
        };
        Self {
            value_options: value_flags.iter().map(|flag| flag.0).collect(),
            double_dash_ends_flags: !layers.iter().any(|(policy, _)| reads_on(policy)),
        }
    }

    /// How many words may be flags. A `--` right after a bare flag may be that flag's value, and then ends nothing.
    pub(super) fn flags_end(&self, args: &[String]) -> usize {
        let may_be_value = |at: usize| at > 0 && is_flag(&args[at - 1]) && !args[at - 1].contains('=');
        let end = (0..args.len()).find(|&at| args[at] == "--" && !may_be_value(at));
        end.filter(|_| self.double_dash_ends_flags).unwrap_or(args.len())
    }

    /// Digits and signs count as options too: `-3O` may be `-3 -O`.
    pub(super) fn cluster<'a>(&self, word: &'a str) -> Cluster<'a> {
        let Some(rest) = word.strip_prefix('-').filter(|rest| !rest.starts_with('-')) else {
            return Cluster::default();
        };
        for (at, option) in rest.char_indices() {
            if self.value_options.contains(&option) {
                let (options, value) = rest.split_at(at + option.len_utf8());
                return Cluster { options, value: Some(value) };
            }
            if NO_OPTION.contains(&option) {
                return Cluster { options: &rest[..at], value: None };
            }
        }
        Cluster { options: rest, value: None }
    }
}

/// The rules of every word that could be the subcommand.
pub(super) fn subcommand_rules<'a>(policy: &'a Policy, args: &[String]) -> impl Iterator<Item = &'a SubcommandPolicy> {
    policy.subcommand.iter().filter(|rules| subcommand_candidates(args).any(|at| rules.covers(&args[at])))
}
