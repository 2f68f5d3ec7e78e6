//! The language that turns a CLI's JSON lines into events.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{Limit, Many, Pattern};
use crate::base::digest::Digest;
use crate::model::Verdict;

/// How to make the CLI print a JSON stream, and how to read it.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Recipe {
    /// Starts from another spec's recipe: the built-in one of that name, if there is one.
    pub(crate) extends: Option<String>,
    /// The version that the recipe was run against. `doctor` remarks on any other.
    pub(crate) tested_with: Option<String>,
    /// Arguments that ask for the stream.
    pub(crate) flags: Vec<String>,
    /// Flags or subcommands, one of which marks a headless run. Default: every run is.
    pub(crate) headless: Vec<String>,
    /// Like `headless`, but marking a run that has no stream. `--version` and `--help` always do.
    pub(crate) never: Vec<String>,
    /// Other spellings of the first of `flags`.
    pub(crate) format_flags: Vec<String>,
    /// Other values of that flag whose output the rules can read.
    pub(crate) formats: Vec<String>,
    /// Ends a CLI that neither prints nor exits for this long after its closing line.
    pub(crate) grace: Option<Limit>,
    /// Where a subagent's line names the tool call that started it.
    pub(crate) parent: Option<Pointer>,
    /// The figures that cover the whole session after a resume.
    pub(crate) session_totals: Vec<Figure>,
    /// Like `headless`, but marking a run that resumes a session.
    pub(crate) resumes: Vec<String>,
    /// For a CLI that prints plain text.
    pub(crate) text: TextRules,
    /// Every rule that matches a line applies, in this order.
    pub(crate) rule: Vec<Rule>,
    /// Lines and the events they must give. `registry check` runs them.
    #[serde(skip_serializing)]
    pub(crate) sample: Vec<Sample>,
}

/// Patterns for plain text. They see the first 4 KiB of stdout and the last 4 KiB of stderr.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TextRules {
    /// Text at the start of stdout that is no part of the answer.
    pub(crate) banner: Option<Pattern>,
    /// An answer that matches is an error message.
    pub(crate) fails: Option<Pattern>,
    /// Its first group is the session id, on stderr.
    pub(crate) session_id: Option<Pattern>,
}

/// What one kind of line means.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Rule {
    /// A rule replaces the one of the same name in the recipe that is extended.
    pub(crate) name: Option<String>,
    /// The rule applies when all of these hold.
    pub(crate) when: Conditions,
    /// It does not when all of these hold.
    pub(crate) unless: Conditions,
    /// Tries the rule on each item of this array. `@/...` points into the item.
    pub(crate) each: Option<Pointer>,
    /// The event to give. A line whose rules give none is a `system` event.
    pub(crate) kind: Option<RuleKind>,
    /// The event's payload. `session_id` and `model` also go into the result.
    pub(crate) fields: BTreeMap<String, Field>,
    /// Where the answer is. With no such rule, it is the last `text` event.
    pub(crate) answer: Option<Pointer>,
    /// Adds to the answer so far, after this separator, instead of replacing it.
    pub(crate) join: Option<String>,
    /// What was said before this line is not the answer.
    pub(crate) clears_answer: bool,
    /// Figures to add up, over the pointers and over the lines.
    pub(crate) usage: BTreeMap<Figure, Many<Pointer>>,
    /// Figures that are running totals: the last one counts.
    pub(crate) totals: BTreeMap<Figure, Many<Pointer>>,
    /// This is a closing line. If any rule says so, a stream without one is incomplete.
    pub(crate) closes: bool,
    /// The id of background work that begins here. No grace runs while any is open.
    pub(crate) starts: Option<Pointer>,
    /// The id of background work that ends here.
    pub(crate) ends: Option<Pointer>,
    /// The line shows that the call was not `ok`.
    pub(crate) verdict: Option<BadVerdict>,
    /// The CLI's words for it. Without `verdict`, they are shown only if the call goes wrong.
    pub(crate) reason: Option<Field>,
    /// Words for the result's `warnings`, whatever the verdict.
    pub(crate) warning: Option<Field>,
}

pub(crate) type Conditions = BTreeMap<Pointer, Test>;

/// A value to equal, a list of such values, `{ present = true }` or `{ matches = "regex" }`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "expected a value, a list of values, { present = BOOL } or { matches = \"VALID REGEX\" }")]
pub(crate) enum Test {
    Text(String),
    Boolean(bool),
    Number(f64),
    AnyOf(Vec<Test>),
    Present { present: bool },
    Matches { matches: Pattern },
}

/// A pointer, a list of pointers (the first found), `{ value = ... }` or `{ any = [conditions] }`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(
    expecting = "expected a JSON Pointer such as \"/body/text\", a list of them, { value = ... } or { any = [{ POINTER = TEST }] }"
)]
pub(crate) enum Field {
    First(Many<Pointer>),
    Fixed { value: serde_json::Value },
    Any { any: Vec<Conditions> },
}

/// A JSON Pointer into the line (`/a/0/b`), or into the item of `each` (`@/b`).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Pointer {
    pub(crate) in_item: bool,
    pub(crate) keys: Vec<String>,
}

impl TryFrom<String> for Pointer {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let path = text.strip_prefix('@').unwrap_or(&text);
        if !path.is_empty() && !path.starts_with('/') {
            return Err(format!("`{text}` is no JSON Pointer; did you mean `/{}`?", path.replace('.', "/")));
        }
        let keys = path.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
        Ok(Self { in_item: text.starts_with('@'), keys: keys.collect() })
    }
}

impl From<Pointer> for String {
    fn from(pointer: Pointer) -> Self {
        let start = Self::from(if pointer.in_item { "@" } else { "" });
        let add = |text: Self, key: &Self| text + "/" + &key.replace('~', "~0").replace('/', "~1");
        pointer.keys.iter().fold(start, add)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Kind")]
pub(crate) enum RuleKind {
    System,
    Text,
    Reasoning,
    ToolCall,
    ToolResult,
    Result,
    Error,
    Note,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Figure {
    InputTokens,
    CachedTokens,
    OutputTokens,
    CostUsd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BadVerdict {
    Failed,
    Incomplete,
}

/// Output of the CLI, and what the recipe must make of it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sample {
    /// One or more lines of stdout.
    pub(crate) lines: String,
    /// The events between `question` and `answer`: each a `kind` and some of its payload.
    pub(crate) events: Option<Vec<serde_json::Map<String, serde_json::Value>>>,
    pub(crate) answer: Option<String>,
    /// The verdict, had the CLI exited 0.
    pub(crate) verdict: Option<Verdict>,
}

impl Recipe {
    /// The SHA-256 of all that the recipe says, however its files spell it. Samples do not count.
    pub(crate) fn digest(&self) -> String {
        Digest::of(&serde_json::to_vec(self).expect("plain data with string keys")).sha256
    }
}

impl Rule {
    /// What is wrong with a rule that parses, with the key to point at.
    pub(crate) fn fault(&self) -> Option<(&'static str, &'static str)> {
        let in_item = |pointer: &Pointer| pointer.in_item;
        let field_in_item = |field: &Field| matches!(field, Field::First(first) if first.iter().any(in_item));
        let uses_item =
            self.when.keys().chain(self.unless.keys()).any(in_item) || self.fields.values().any(field_in_item);
        let needs_text = matches!(self.kind, Some(RuleKind::Text | RuleKind::Reasoning));
        if uses_item && self.each.is_none() {
            Some(("when", "`@/...` points into the item of `each`, and this rule has no `each`"))
        } else if ["raw", "span", "parent"].iter().any(|key| self.fields.contains_key(*key)) {
            Some(("fields", "the gateway sets `raw`, `span` and `parent`; give this field another name"))
        } else if needs_text && !self.fields.contains_key("text") {
            Some(("kind", "this kind needs `fields = { text = \"/POINTER\" }`"))
        } else {
            None
        }
    }
}
