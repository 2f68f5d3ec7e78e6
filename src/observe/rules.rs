//! Applying one rule's conditions and fields to one line.

use std::borrow::Cow;

use super::json::Json;
use super::lines::Placement;
use crate::spec::recipe::{Conditions, Field, Pointer, Rule, RuleKind, Term, Test};

/// What a rule's pointers point into.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub(super) line: Json<'a>,
    pub(super) item: Option<Json<'a>>,
    pub(super) placement: &'a Placement,
}

/// A field's value, as found.
pub(super) enum Found<'a> {
    Json(Json<'a>),
    Fixed(&'a serde_json::Value),
    Boolean(bool),
}

impl<'a> Found<'a> {
    /// A string as it is, and any other value as JSON.
    pub(super) fn words(&self) -> Cow<'a, str> {
        match self {
            Self::Json(json) => json.text().unwrap_or_else(|| String::from_utf8_lossy(json.raw())),
            Self::Fixed(value) => value.as_str().map_or_else(|| value.to_string().into(), Cow::from),
            Self::Boolean(value) => value.to_string().into(),
        }
    }

    pub(super) fn is_string(&self) -> bool {
        match self {
            Self::Json(json) => json.is_string(),
            Self::Fixed(value) => value.is_string(),
            Self::Boolean(_) => false,
        }
    }

    fn is_true(&self) -> bool {
        match self {
            Self::Json(json) => json.raw() == b"true",
            Self::Fixed(value) => **value == true,
            Self::Boolean(value) => *value,
        }
    }
}

impl<'a> Scope<'a> {
    /// A null counts as absent.
    #[inline(always)]
    pub(super) fn find(self, pointer: &Pointer) -> Option<Json<'a>> {
        let mut json = if pointer.in_item { self.item? } else { self.line };
        for key in &pointer.keys {
            json = json.get(key)?;
        }
        if json.is_null() { None } else { Some(json) }
    }

    pub(super) fn words(self, pointer: &Pointer) -> Option<Cow<'a, str>> {
        Some(Found::Json(self.find(pointer)?).words())
    }

    /// `None` if there is no number to start from. It is never below zero.
    pub(super) fn sum(self, terms: &[Term]) -> Option<f64> {
        let side = |negative: bool| {
            let sums = terms.iter().filter(|term| term.negative == negative).filter_map(|Term { pointer, .. }| {
                sum_under(if pointer.in_item { self.item? } else { self.line }, &pointer.keys)
            });
            sums.reduce(|a, b| a + b)
        };
        Some((side(false)? - side(true).unwrap_or(0.0)).max(0.0))
    }

    pub(super) fn field(self, field: &'a Field) -> Option<Found<'a>> {
        match field {
            Field::First(pointers) => pointers.iter().find_map(|pointer| self.find(pointer)).map(Found::Json),
            Field::Fixed { value } => Some(Found::Fixed(value)),
            Field::Any { any } => Some(Found::Boolean(any.iter().any(|all| self.holds(all)))),
        }
    }

    pub(super) fn named(self, rule: &'a Rule, name: &str) -> Option<Found<'a>> {
        self.field(rule.fields.get(name)?)
    }

    pub(super) fn holds(self, conditions: &Conditions) -> bool {
        conditions.iter().all(|(pointer, test)| self.passes(pointer, test))
    }

    #[inline(always)]
    pub(super) fn passes(&self, pointer: &Pointer, test: &Test) -> bool {
        // Most pointers lead nowhere, and most other tests are for a text.
        match (test, self.find(pointer)) {
            (Test::Text(text), found) => found.is_some_and(|json| json.is(text)),
            (Test::Present { present }, found) => *present == found.is_some(),
            (_, found) => passes(found, test),
        }
    }

    /// What a rule asks besides its `when`.
    pub(super) fn suits(self, rule: &'a Rule) -> bool {
        // Without its text the event would be a lie, so the line becomes a note.
        let has_text = || self.named(rule, "text").is_some_and(|text| text.is_string());
        (rule.unless.is_empty() || !self.holds(&rule.unless))
            && (!matches!(rule.kind, Some(RuleKind::Text | RuleKind::Reasoning)) || has_text())
    }

    /// Appends the rule's fields as `"name":value,`.
    pub(super) fn write_fields(self, rule: &'a Rule, out: &mut Vec<u8>) {
        for (name, field) in &rule.fields {
            match self.field(field) {
                Some(found) if name == "is_error" => write_member(out, name, &found.is_true()),
                Some(found) if !found.is_string() && matches!(name.as_str(), "id" | "name" | "text") => {
                    write_member(out, name, &found.words());
                }
                Some(Found::Json(json)) if self.placement.is_whole(&json.range()) => write_raw(out, name, json.raw()),
                Some(Found::Fixed(value)) => write_member(out, name, value),
                Some(Found::Boolean(value)) => write_member(out, name, &value),
                // Too long to keep: the event's span leads to it.
                Some(Found::Json(_)) | None => {}
            }
        }
        let always: &[(&str, &str)] = match rule.kind {
            Some(RuleKind::ToolCall) => &[("id", "null"), ("name", "null"), ("input", "null")],
            Some(RuleKind::ToolResult) => &[("id", "null"), ("content", "null"), ("is_error", "false")],
            _ => &[],
        };
        for (name, default) in always.iter().filter(|(name, _)| self.named(rule, name).is_none()) {
            write_raw(out, name, default.as_bytes());
        }
    }
}

fn sum_under(json: Json<'_>, keys: &[String]) -> Option<f64> {
    match keys {
        [] => json.number().filter(|number| *number >= 0.0),
        [key, rest @ ..] if key == "*" => {
            json.members().filter_map(|member| sum_under(member, rest)).reduce(|a, b| a + b)
        }
        [key, rest @ ..] => sum_under(json.get(key)?, rest),
    }
}

fn passes(found: Option<Json<'_>>, test: &Test) -> bool {
    match (test, found) {
        (Test::Present { present }, _) => *present == found.is_some(),
        (Test::AnyOf(tests), _) => tests.iter().any(|test| passes(found, test)),
        (_, None) => false,
        (Test::Text(text), Some(json)) => json.is(text),
        (Test::Boolean(value), Some(json)) => json.raw() == if *value { &b"true"[..] } else { b"false" },
        (Test::Number(number), Some(json)) => json.number() == Some(*number),
        (Test::Matches { matches }, Some(json)) => matches.0.is_match(Found::Json(json).words().as_bytes()),
    }
}

/// Appends `"name":JSON,`.
pub(super) fn write_raw(out: &mut Vec<u8>, name: &str, json: &[u8]) {
    write_json(out, &name);
    out.push(b':');
    out.extend_from_slice(json);
    out.push(b',');
}

pub(super) fn write_member(out: &mut Vec<u8>, name: &str, value: &impl serde::Serialize) {
    write_json(out, &name);
    out.push(b':');
    write_json(out, value);
    out.push(b',');
}

pub(super) fn write_json(out: &mut Vec<u8>, value: &impl serde::Serialize) {
    serde_json::to_writer(out, value).expect("plain data, written to memory");
}
