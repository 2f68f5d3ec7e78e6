//! The warnings of `registry check` about rules that may never do anything. A misspelt pointer or mark is no error, so
//! nothing else would show it.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::call::samples;
use crate::model::Result;
use crate::registry::MergedSpec;
use crate::spec::recipe::{Pointer, Recipe, Rule, Sample};

/// How many warnings about one list of rules are shown. Placing each one parses the file again.
const MAX_SHOWN: usize = 50;

/// A place within a list of rules, such as `3/when`, and what is doubtful there.
type Doubt = (String, String);
type RulesOf = fn(&Recipe) -> &[Rule];

/// Rules that come by `extends` are left to their own spec. `outdated` says that the samples are for other rules.
pub(super) fn warnings(entry: &MergedSpec, outdated: bool) -> Result<Vec<String>> {
    let Some(recipe) = &entry.spec.observe else { return Ok(Vec::new()) };
    let samples = if outdated { &[] } else { recipe.sample.as_slice() };
    let lines: Vec<Value> = samples.iter().flat_map(|sample| samples::json_lines(recipe, sample)).collect();
    let parsed = |text: fn(&Sample) -> &Option<String>| {
        samples.iter().filter_map(|sample| serde_json::from_str(text(sample).as_ref()?).ok()).collect()
    };
    let lists: [(_, RulesOf, _); 3] = [
        ("observe.rule", |recipe| &recipe.rule, lines),
        ("observe.side_file.rule", side_rules, parsed(|sample| &sample.side_file)),
        ("observe.journal.rule", journal_rules, parsed(|sample| &sample.journal)),
    ];

    let (origins, mut warnings) = (entry.origins()?, Vec::new());
    for (list, rules_of, documents) in lists {
        let file = origins.iter().find(|(key, ..)| key == list).map(|(.., file)| *file);
        let Some(layer) = entry.layers.iter().find(|layer| Some(layer.source.name.as_str()) == file) else { continue };
        // A user's samples need not cover the built-in rules.
        if layer.built_in && entry.layers.len() > 1 {
            continue;
        }
        let own = layer.parse()?.observe.unwrap_or_default();
        let rules = rules_of(&own);
        let mut doubts = unmatched_pointers(rules, &documents);
        doubts.extend(marks_never_left(rules, recipe));
        for (place, doubt) in doubts.iter().take(MAX_SHOWN) {
            let path = format!("/{}/{place}", list.replace('.', "/"));
            warnings.push(layer.source.error_at(&path, &format!("warning: {doubt}")).to_string());
        }
        if doubts.len() > MAX_SHOWN {
            warnings.push(format!("warning: {} more like these", doubts.len() - MAX_SHOWN));
        }
    }
    Ok(warnings)
}

fn side_rules(recipe: &Recipe) -> &[Rule] {
    recipe.side_file.as_ref().map_or(&[], |side| &side.rule)
}

fn journal_rules(recipe: &Recipe) -> &[Rule] {
    recipe.journal.as_ref().map_or(&[], |journal| &journal.rule)
}

/// Each pointer is named once, at the first rule that has it.
fn unmatched_pointers(rules: &[Rule], documents: &[Value]) -> Vec<Doubt> {
    if documents.is_empty() && !rules.is_empty() {
        return vec![(
            "0".into(),
            "no sample tries these rules; add an [[observe.sample]] with the CLI's output".into(),
        )];
    }
    let (mut doubts, mut seen) = (Vec::new(), BTreeSet::new());
    for (place, rule) in rules.iter().enumerate() {
        let plain = rule.pointers().into_iter().map(|(key, pointer)| (key, pointer, false));
        for (key, pointer, has_stars) in plain.chain(rule.terms().map(|(key, pointer)| (key, pointer, true))) {
            let each = rule.each.as_ref().filter(|_| pointer.in_item);
            if seen.insert((each, pointer)) && !is_matched(documents, each, pointer, has_stars) {
                let pointer = String::from(pointer.clone());
                let doubt = format!("no sample has a value at `{pointer}`; correct it, or add a sample that has one");
                doubts.push((format!("{place}/{key}"), doubt));
            }
        }
    }
    doubts
}

/// `each` is where the items are that the pointer starts from.
fn is_matched(documents: &[Value], each: Option<&Pointer>, pointer: &Pointer, has_stars: bool) -> bool {
    documents.iter().any(|document| match each {
        Some(each) => {
            let list = each.keys.iter().try_fold(document, |value, key| child(value, key)).and_then(Value::as_array);
            list.into_iter().flatten().any(|item| has_value(item, &pointer.keys, has_stars))
        }
        None => has_value(document, &pointer.keys, has_stars),
    })
}

/// With `has_stars`, a `*` stands for any member.
fn has_value(value: &Value, keys: &[String], has_stars: bool) -> bool {
    let Some((key, rest)) = keys.split_first() else { return !value.is_null() };
    let has_rest = |next: &Value| has_value(next, rest, has_stars);
    match value {
        Value::Object(members) if has_stars && key == "*" => members.values().any(has_rest),
        Value::Array(items) if has_stars && key == "*" => items.iter().any(has_rest),
        _ => child(value, key).is_some_and(has_rest),
    }
}

fn child<'a>(value: &'a Value, key: &str) -> Option<&'a Value> {
    if value.is_array() { value.get(key.parse::<usize>().ok()?) } else { value.get(key) }
}

fn marks_never_left(rules: &[Rule], recipe: &Recipe) -> Vec<Doubt> {
    let left: BTreeSet<&String> = recipe.rule.iter().chain(side_rules(recipe)).flat_map(|rule| &*rule.marks).collect();
    let mut doubts = Vec::new();
    for (place, rule) in rules.iter().enumerate() {
        for (key, marks) in [("if_marked", &rule.if_marked), ("unmarks", &rule.unmarks)] {
            let unknown = marks.iter().filter(|mark| !left.contains(mark));
            doubts
                .extend(unknown.map(|mark| (format!("{place}/{key}"), format!("no rule has {mark:?} in its `marks`"))));
        }
    }
    doubts
}
