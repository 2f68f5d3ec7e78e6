//! Running the sample lines that a spec carries.

use serde_json::{Map, Value};

use crate::model::{Format, State};
use crate::observe::{Emit, EventKind, Observer, judge};
use crate::spec::recipe::{Recipe, Sample};

/// Each event's payload, with its `kind` added.
struct Collected(Vec<Map<String, Value>>);

impl Emit for Collected {
    fn wants_events(&self) -> bool {
        true
    }

    fn event(&mut self, kind: EventKind, payload: &[u8]) {
        let mut event: Map<String, Value> = serde_json::from_slice(payload).unwrap_or_default();
        event.insert("kind".into(), serde_json::json!(kind));
        self.0.push(event);
    }
}

/// The key of the sample that does not hold, and what the recipe gave instead.
pub(crate) fn run(recipe: &Recipe, sample: &Sample) -> Result<(), (&'static str, String)> {
    let format = if recipe.rule.is_empty() && recipe.flags.is_empty() { Format::Text } else { Format::Jsonl };
    let (mut observer, mut events) = (Observer::new(recipe, format), Collected(Vec::new()));
    observer.feed(sample.lines.as_bytes(), &mut events);
    let found = observer.finish(true, &mut events);

    if let Some(expected) = &sample.events {
        if expected.len() != events.0.len() {
            let kinds: Vec<&str> = events.0.iter().filter_map(|event| event["kind"].as_str()).collect();
            return Err((
                "events",
                format!("the lines give the events [{}], not these {}", kinds.join(", "), expected.len()),
            ));
        }
        for (number, (expected, event)) in (1..).zip(expected.iter().zip(&events.0)) {
            if let Some((key, value)) = expected.iter().find(|(key, value)| event.get(*key) != Some(value)) {
                let given = event.get(key).map_or_else(|| "nothing".into(), Value::to_string);
                return Err(("events", format!("event {number} has {given} for `{key}`, not {value}")));
            }
        }
    }
    let answer = found.answer_text();
    if sample.answer.as_deref().is_some_and(|expected| answer.as_deref() != Some(expected)) {
        return Err((
            "answer",
            answer.map_or("the lines give no answer".into(), |given| format!("the lines give the answer {given:?}")),
        ));
    }
    let (verdict, _) = judge(State::Completed, Some(0), None, Some(&found), "");
    match sample.verdict {
        Some(expected) if expected != verdict => Err(("verdict", format!("the lines give the verdict `{verdict}`"))),
        _ => Ok(()),
    }
}
