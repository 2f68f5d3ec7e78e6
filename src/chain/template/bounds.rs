//! Keeping the values that a template builds small enough to print and to drop.
//!
//! minijinja does both by recursion, so a list that is nested in a loop would overflow the stack. A value can grow
//! from tag to tag only through `set`, so each `set` passes its value through a filter that measures it.

use std::sync::LazyLock;

use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, Value};
use regex::Regex;

const MAX_DEPTH: usize = 32;
const MAX_ITEMS: usize = 4 << 20;
/// Room for two of the largest outputs that a template takes.
const MAX_TEXT: usize = 128 << 20;

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)^(?<start>\{%[-+]?\s*set\b(?<target>[\w\s.,()]+)=)(?<value>.*?)(?<end>[-+]?%\})$")
        .expect("a valid pattern")
});

pub(super) fn install(environment: &mut Environment<'_>) {
    environment.add_filter("_bounded", |value: Value, keep_maps: bool| {
        let copy = bounded_copy(&value, 0, &mut 0)?;
        // A copy of a namespace would no longer be one.
        Ok::<_, Error>(if keep_maps && value.kind() == ValueKind::Map { value } else { copy })
    });
}

/// The tag, with its value measured if it is a `set`.
pub(super) fn guard(tag: &str) -> String {
    match ASSIGNMENT.captures(tag) {
        Some(set) => {
            // A namespace that is put into a namespace is copied, or it could come to hold itself.
            let keep_maps = !set["target"].contains('.');
            format!("{} ({})|_bounded({keep_maps}) {}", &set["start"], &set["value"], &set["end"])
        }
        None => tag.to_owned(),
    }
}

/// A copy also flattens lazy lists, each of which would hold on to the one that it was made from.
fn bounded_copy(value: &Value, depth: usize, items: &mut usize) -> Result<Value, Error> {
    *items += 1;
    let fault = if depth > MAX_DEPTH {
        format!("is nested more than {MAX_DEPTH} deep")
    } else if *items > MAX_ITEMS || value.as_str().is_some_and(|text| text.len() > MAX_TEXT) {
        "is too large".to_owned()
    } else {
        let mut copy = |inner: Value| bounded_copy(&inner, depth + 1, items);
        return match value.kind() {
            ValueKind::Seq | ValueKind::Iterable => {
                Ok(value.try_iter()?.map(copy).collect::<Result<Vec<_>, _>>()?.into())
            }
            ValueKind::Map => {
                let pairs = value.try_iter()?.map(|key| Ok((copy(key.clone())?, copy(value.get_item(&key)?)?)));
                Ok(Value::from_pairs(pairs.collect::<Result<Vec<_>, Error>>()?))
            }
            _ => Ok(value.clone()),
        };
    };
    Err(Error::new(ErrorKind::InvalidOperation, format!("a value that it sets {fault}; do that work in a step")))
}
