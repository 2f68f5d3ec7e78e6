//! The language that turns a CLI's JSON lines into events.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::recipe_journal::Journal;
use super::recipe_text::{TextRule, TextRules};
use super::values::{Limit, Many, Pattern};
use crate::base::digest::Digest;
use crate::model::{Failure, Verdict};

/// How to make the CLI print a JSON stream, and how to read it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
    /// Like `headless`, but marking a run that copies a session into a new one.
    pub(crate) forks: Vec<String>,
    /// The flags that ask for a model. Their value stands in if the CLI names none.
    pub(crate) model_flags: Vec<String>,
    /// Whether the answer must come after the last tool call. Default: true.
    pub(crate) answer_after_tools: Option<bool>,
    /// Patterns over the answer, stderr and the CLI's reasons.
    pub(crate) text: TextRules,
    pub(crate) side_file: Option<SideFile>,
    pub(crate) journal: Option<Journal>,
    /// Every rule that matches a line applies, in this order.
    pub(crate) rule: Vec<Rule>,
    /// Lines and the events they must give. `registry check` runs them.
    #[serde(skip_serializing)]
    pub(crate) sample: Vec<Sample>,
}

/// A JSON file in which the CLI reports its outcome.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct SideFile {
    /// The gateway names the file with `FLAG=PATH`.
    pub(crate) flag: String,
    /// If the flag names a folder: the name of the file that the CLI writes there. The rest is thrown away.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) file: Option<String>,
    /// Flags or subcommands, one of which marks a run that takes the flag. Default: every run does.
    #[serde(default)]
    pub(crate) with: Vec<String>,
    /// They read the file as one line, and give no event and no answer.
    #[serde(default)]
    pub(crate) rule: Vec<Rule>,
}

/// What one kind of line means.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Rule {
    /// A rule replaces the one of the same name in the recipe that is extended.
    pub(crate) name: Option<String>,
    /// The rule applies when all of these hold.
    pub(crate) when: Conditions,
    /// It does not when all of these hold.
    pub(crate) unless: Conditions,
    /// It applies only while earlier rules have left all of these marks.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub(crate) if_marked: Many<String>,
    /// Names to remember for the `if_marked` of later rules.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub(crate) marks: Many<String>,
    /// Marks to forget.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub(crate) unmarks: Many<String>,
    /// Tries the rule on each item of this array. `@/...` points into the item.
    pub(crate) each: Option<Pointer>,
    /// The event to give. A line whose rules give none is a `system` event.
    pub(crate) kind: Option<RuleKind>,
    /// The event's payload. `session_id` and `model` also go into the result.
    pub(crate) fields: BTreeMap<String, Field>,
    /// Where the answer is. With no such rule, it is the last `text` event.
    pub(crate) answer: Option<Pointer>,
    /// Like `answer`, for a value of any type, whose JSON is then the answer.
    pub(crate) answer_json: Option<Pointer>,
    /// Keeps the answer so far as one part, and puts this separator before the next.
    pub(crate) ends_part: Option<String>,
    /// Adds to the answer so far, after this separator, instead of replacing it.
    pub(crate) join: Option<String>,
    /// What was said before this line is not the answer.
    pub(crate) clears_answer: bool,
    /// Figures to add up, over the pointers and over the lines.
    pub(crate) usage: BTreeMap<Figure, Many<Term>>,
    /// Figures that are running totals: the last one counts.
    pub(crate) totals: BTreeMap<Figure, Many<Term>>,
    /// Figures that count until the next `usage` or `totals` covers them.
    pub(crate) interim: BTreeMap<Figure, Many<Term>>,
    /// Of the lines that have the same value here, only the last one's `interim` counts.
    pub(crate) interim_id: Option<Pointer>,
    /// The line shows that the figures leave something out, so they are shown as a lower bound.
    pub(crate) partial: bool,
    /// This is a closing line. If any rule says so, a stream without one is incomplete.
    pub(crate) closes: bool,
    /// The work goes on, so another closing line is due.
    pub(crate) reopens: bool,
    /// This line shows that the model ran. If any rule says so, a stream without one is incomplete.
    pub(crate) ran: bool,
    /// The id of background work that begins here. No grace runs while any is open.
    pub(crate) starts: Option<Pointer>,
    /// The id of background work that ends here.
    pub(crate) ends: Option<Pointer>,
    /// The line shows that the call was not `ok`.
    pub(crate) verdict: Option<BadVerdict>,
    /// The CLI's words for it. Without `verdict`, they are shown only if the call goes wrong.
    pub(crate) reason: Option<Field>,
    /// The class of the failure. Without `verdict`, it counts only if the call goes wrong.
    pub(crate) failure: Option<Failure>,
    /// Words for the result's `warnings`, whatever the verdict.
    pub(crate) warning: Option<Field>,
}

pub(crate) type Conditions = BTreeMap<Pointer, Test>;

/// A value to equal, a list of such values, `{ present = true }` or `{ matches = "regex" }`.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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

/// A pointer to a number. `*` stands for every member, and a `-` in front takes the number off.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Term {
    pub(crate) pointer: Pointer,
    pub(crate) negative: bool,
}

impl TryFrom<String> for Term {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let pointer = text.strip_prefix('-').unwrap_or(&text).to_owned().try_into()?;
        Ok(Self { pointer, negative: text.starts_with('-') })
    }
}

impl From<Term> for String {
    fn from(term: Term) -> Self {
        format!("{}{}", if term.negative { "-" } else { "" }, Self::from(term.pointer))
    }
}

impl From<Pointer> for String {
    fn from(pointer: Pointer) -> Self {
        let start = Self::from(if pointer.in_item { "@" } else { "" });
        let add = |text: Self, key: &Self| text + "/" + &key.replace('~', "~0").replace('/', "~1");
        pointer.keys.iter().fold(start, add)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[cfg_attr(test, schemars(rename = "Kind"))]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Figure {
    InputTokens,
    CachedTokens,
    OutputTokens,
    CostUsd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum BadVerdict {
    Failed,
    Incomplete,
}

/// Output of the CLI, and what the recipe must make of it.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Sample {
    /// One or more lines of stdout.
    pub(crate) lines: String,
    /// What the CLI prints on stderr.
    pub(crate) stderr: Option<String>,
    /// What it writes to its side file.
    pub(crate) side_file: Option<String>,
    /// The entry of its journal.
    pub(crate) journal: Option<String>,
    /// The events between `question` and `answer`: each a `kind` and some of its payload.
    pub(crate) events: Option<Vec<serde_json::Map<String, serde_json::Value>>>,
    pub(crate) answer: Option<String>,
    /// The verdict, had the CLI exited 0.
    pub(crate) verdict: Option<Verdict>,
    pub(crate) failure: Option<Failure>,
    /// Words that one of the reasons holds.
    pub(crate) reason: Option<String>,
    /// Words that one of the warnings holds.
    pub(crate) warning: Option<String>,
    /// Some of the figures.
    #[serde(default)]
    pub(crate) usage: BTreeMap<Figure, f64>,
}

impl Recipe {
    /// Whether any of its rules, for JSON or for text, names the figure.
    pub(crate) fn reports_cost(&self) -> bool {
        serde_json::to_string(self).is_ok_and(|rules| rules.contains("cost_usd"))
    }

    /// Whether any of its rules names tokens or a cost.
    pub(crate) fn reports_usage(&self) -> bool {
        let figures = ["input_tokens", "output_tokens", "cost_usd"];
        serde_json::to_string(self).is_ok_and(|rules| figures.iter().any(|figure| rules.contains(figure)))
    }

    /// The SHA-256 of all that the recipe says, however its files spell it. Samples do not count, nor do keys that
    /// are not set, so a release that adds a key does not make every recipe look changed.
    pub(crate) fn digest(&self) -> String {
        let mut keys = serde_json::to_value(self).expect("plain data with string keys");
        let defaults = [serde_json::json!(Self::default()), serde_json::json!(Rule::default())];
        let drop_unset = |keys: &mut serde_json::Value, default: &serde_json::Value| {
            keys.as_object_mut().into_iter().for_each(|keys| keys.retain(|key, value| default[key] != *value));
        };
        keys["rule"].as_array_mut().into_iter().flatten().for_each(|rule| drop_unset(rule, &defaults[1]));
        drop_unset(&mut keys["text"], &defaults[0]["text"]);
        drop_unset(&mut keys, &defaults[0]);
        Digest::of(keys.to_string().as_bytes()).sha256
    }

    /// The first thing that is wrong with a recipe that parses, with the path of its key.
    pub(crate) fn fault(&self) -> Option<(String, &'static str)> {
        let is_plain_name = |name: &str| !matches!(name, "" | "." | "..") && !name.contains(['/', '\\', ':']);
        if self.side_file.as_ref().and_then(|side| side.file.as_deref()).is_some_and(|name| !is_plain_name(name)) {
            return Some(("/observe/side_file/file".into(), "this must be the name of a file, with no folder"));
        }
        let side_rules = self.side_file.iter().flat_map(|side| &side.rule);
        let lists: [(&str, Vec<_>); 4] = [
            ("rule", self.rule.iter().map(Rule::fault).collect()),
            ("side_file/rule", side_rules.map(Rule::fault).collect()),
            ("journal/rule", self.journal.iter().flat_map(|it| &it.rule).map(Rule::fault).collect()),
            ("text/rule", self.text.rule.iter().map(TextRule::fault).collect()),
        ];
        for (list, faults) in lists {
            if let Some((index, Some((key, fault)))) = faults.into_iter().enumerate().find(|(_, fault)| fault.is_some())
            {
                return Some((format!("/observe/{list}/{index}/{key}"), fault));
            }
        }
        None
    }
}

impl Rule {
    pub(crate) fn names_answer(&self) -> bool {
        self.answer.is_some() || self.answer_json.is_some()
    }

    /// Every pointer of the rule, with the key that holds it. Those of figures are in [`Self::terms`].
    pub(crate) fn pointers(&self) -> Vec<(&'static str, &Pointer)> {
        let mut all = Vec::new();
        for (key, conditions) in [("when", &self.when), ("unless", &self.unless)] {
            all.extend(conditions.keys().map(|pointer| (key, pointer)));
        }
        let single = [
            ("each", &self.each),
            ("answer", &self.answer),
            ("answer_json", &self.answer_json),
            ("interim_id", &self.interim_id),
            ("starts", &self.starts),
            ("ends", &self.ends),
        ];
        all.extend(single.into_iter().filter_map(|(key, pointer)| Some((key, pointer.as_ref()?))));
        let remarks = [("reason", &self.reason), ("warning", &self.warning)];
        let remarks = remarks.into_iter().filter_map(|(key, field)| Some((key, field.as_ref()?)));
        for (key, field) in self.fields.values().map(|field| ("fields", field)).chain(remarks) {
            match field {
                Field::First(pointers) => all.extend(pointers.iter().map(|pointer| (key, pointer))),
                Field::Any { any } => all.extend(any.iter().flat_map(Conditions::keys).map(|pointer| (key, pointer))),
                Field::Fixed { .. } => {}
            }
        }
        all
    }

    /// Every pointer to a figure, with the key that holds it.
    pub(crate) fn terms(&self) -> impl Iterator<Item = (&'static str, &Pointer)> {
        [("usage", &self.usage), ("totals", &self.totals), ("interim", &self.interim)].into_iter().flat_map(
            |(key, figures)| figures.values().flat_map(|terms| terms.iter()).map(move |term| (key, &term.pointer)),
        )
    }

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
