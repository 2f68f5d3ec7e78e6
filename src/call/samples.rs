//! Running the sample lines that a spec carries.

use serde_json::{Map, Value};

use crate::model::Format;
use crate::observe::{Asides, Asked, Emit, EventKind, Exit, Findings, Observer, judge};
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

fn observe(recipe: &Recipe, sample: &Sample) -> (Findings, Collected) {
    let format = if recipe.rule.is_empty() && recipe.flags.is_empty() { Format::Text } else { Format::Jsonl };
    let (mut observer, mut events) = (Observer::new(recipe, format), Collected(Vec::new()));
    observer.feed(sample.lines.as_bytes(), &mut events);
    observer.feed_stderr(sample.stderr.as_deref().unwrap_or_default().as_bytes());
    let asked = Asked { prompted: true, ..Asked::default() };
    let [side_file, journal] = [&sample.side_file, &sample.journal].map(|text| text.clone().map(String::into_bytes));
    let found = observer.finish(&asked, Asides { side_file, journal }, &mut events);
    (found, events)
}

/// The lines of a sample that are JSON, cut up as they would be in a call.
pub(crate) fn json_lines(recipe: &Recipe, sample: &Sample) -> impl Iterator<Item = Value> + use<> {
    let (_, Collected(events)) = observe(recipe, sample);
    events.into_iter().filter_map(|mut event| event.remove("raw")).filter(|raw| !raw.is_string())
}

/// The key of the sample that does not hold, and what the recipe gave instead.
pub(crate) fn run(recipe: &Recipe, sample: &Sample) -> Result<(), (&'static str, String)> {
    let (found, events) = observe(recipe, sample);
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
    check_outcome(sample, &found)
}

fn check_outcome(sample: &Sample, found: &Findings) -> Result<(), (&'static str, String)> {
    let judged = judge(Exit { code: Some(0), ..Exit::default() }, Some(found));
    if sample.verdict.is_some_and(|expected| expected != judged.verdict) {
        return Err(("verdict", format!("the lines give the verdict `{}`", judged.verdict)));
    }
    if sample.failure.is_some() && sample.failure != judged.failure {
        let given = judged.failure.map_or("no failure".into(), |failure| format!("the failure `{failure}`"));
        return Err(("failure", format!("the lines give {given}")));
    }
    let warnings = Vec::from(found.warnings.0.clone());
    for (key, expected, given) in [("reason", &sample.reason, &judged.reasons), ("warning", &sample.warning, &warnings)]
    {
        if expected.as_ref().is_some_and(|words| !given.iter().any(|given| given.contains(words))) {
            return Err((key, format!("the lines give the {key}s {given:?}")));
        }
    }
    let usage = found.usage();
    if sample.usage.iter().any(|(figure, expected)| usage.figures()[*figure as usize] != Some(*expected)) {
        return Err(("usage", format!("the lines give the usage {}", serde_json::json!(usage))));
    }
    Ok(())
}
