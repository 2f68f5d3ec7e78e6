//! Whether a run gets the format flags, and whether its stdout is the recipe's stream.

use crate::model::Format;
use crate::spec::recipe::{Recipe, SideFile};

const NEVER: [&str; 3] = ["--version", "--help", "-h"];

pub(super) fn is_flag(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

/// The letters of a cluster such as `-yp`, up to any value that is attached.
pub(super) fn cluster(word: &str) -> &str {
    let letters = word.strip_prefix('-').unwrap_or_default();
    &letters[..letters.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(letters.len())]
}

/// The letter of a flag such as `-y`.
pub(super) fn short_letter(flag: &str) -> Option<&str> {
    Some(cluster(flag)).filter(|letter| letter.len() == 1 && flag.len() == 2)
}

fn options(words: &[String]) -> &[String] {
    words.split(|word| word == "--").next().unwrap_or_default()
}

/// The words that may be the subcommand. Without knowing which flags take a value, that is every
/// word up to the first that no bare flag precedes.
pub(super) fn subcommand_candidates(words: &[String]) -> impl Iterator<Item = usize> {
    let may_be_value = |at: usize| at > 0 && is_flag(&words[at - 1]) && !words[at - 1].contains('=');
    let positional = (0..words.len()).filter(|&at| !is_flag(&words[at]));
    let last = positional.clone().find(|&at| !may_be_value(at)).unwrap_or(words.len());
    positional.take_while(move |&at| at <= last)
}

/// Whether the run has one of these flags, or starts with one of these subcommands
/// (`exec`, or several words such as `exec resume`).
pub(crate) fn has_any<S: AsRef<str>>(words: &[String], marks: &[S]) -> bool {
    let words = options(words);
    marks.iter().map(AsRef::as_ref).any(|mark| {
        if is_flag(mark) {
            let in_cluster =
                |word: &str| short_letter(mark).is_some_and(|letter| word.len() <= 4 && cluster(word).contains(letter));
            return words.iter().any(|word| word.split('=').next() == Some(mark) || in_cluster(word));
        }
        let after = |rest: &'_ [String], wanted: &str| subcommand_candidates(rest).find(|&at| rest[at] == wanted);
        mark.split(' ').try_fold(0, |from, wanted| Some(from + after(&words[from..], wanted)? + 1)).is_some()
    })
}

/// Whether the CLI is only asked for its version or its help.
pub(crate) fn asks_about_itself(words: &[String]) -> bool {
    has_any(words, &NEVER)
}

/// The value of the last of these flags.
pub(crate) fn value_of<'a>(words: &'a [String], flags: &[String]) -> Option<&'a str> {
    let words = options(words);
    words.iter().enumerate().rev().find_map(|(at, word)| match word.split_once('=') {
        Some((name, value)) => flags.iter().any(|flag| flag == name).then_some(value),
        None => words.get(at + 1).map(String::as_str).filter(|value| flags.contains(word) && !is_flag(value)),
    })
}

/// Whether the gateway is to name a side file. A caller who has named one keeps it.
pub(crate) fn takes_side_file(side: &SideFile, words: &[String]) -> bool {
    let is_marked = side.with.is_empty() || has_any(words, &side.with);
    is_marked && !has_any(words, &NEVER) && !has_any(words, &[&side.flag])
}

/// Whether the arguments mark a run with nobody at the terminal.
pub(crate) fn is_headless(recipe: &Recipe, words: &[String]) -> bool {
    recipe.headless.is_empty() || has_any(words, &recipe.headless)
}

/// How to read the run's stdout, and the flags to add to it.
pub(crate) fn decide(recipe: &Recipe, words: &[String], headless: bool) -> (Format, Vec<String>) {
    let no_stream = has_any(words, &NEVER) || has_any(words, &recipe.never);
    let headless = headless || is_headless(recipe, words);
    if no_stream || (recipe.rule.is_empty() && recipe.flags.is_empty()) {
        return (Format::Text, Vec::new());
    }
    let words = options(words);
    let ours = recipe
        .flags
        .first()
        .map(|first| first.split_once('=').map_or((first.as_str(), None), |(name, value)| (name, Some(value))));
    let Some((our_flag, attached)) = ours else {
        return (if headless { Format::Jsonl } else { Format::Text }, Vec::new());
    };
    let our_value = attached.or(recipe.flags.get(1).map(String::as_str).filter(|value| !is_flag(value)));

    let mut given = words.iter().enumerate().filter_map(|(at, word)| {
        let (name, value) = word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
        let is_format = name == our_flag || recipe.format_flags.iter().any(|flag| flag == name);
        is_format.then(|| value.or(words.get(at + 1).map(String::as_str)))
    });
    match given.next_back() {
        Some(value)
            if our_value.is_none()
                || value == our_value
                || recipe.formats.iter().any(|known| Some(known.as_str()) == value) =>
        {
            (Format::Jsonl, Vec::new())
        }
        None if headless => {
            // Some CLIs reject a switch that is given twice.
            let is_switch =
                |at: usize| is_flag(&recipe.flags[at]) && recipe.flags.get(at + 1).is_none_or(|next| is_flag(next));
            let missing = (0..recipe.flags.len()).filter(|&at| !(is_switch(at) && words.contains(&recipe.flags[at])));
            (Format::Jsonl, missing.map(|at| recipe.flags[at].clone()).collect())
        }
        _ => (Format::Text, Vec::new()),
    }
}
