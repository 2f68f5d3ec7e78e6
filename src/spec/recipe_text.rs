//! The part of a recipe that reads plain text.

use serde::{Deserialize, Serialize};

use super::recipe::BadVerdict;
use super::values::{Many, Pattern};
use crate::model::Failure;

/// Patterns for plain text. Each sees 4 KiB.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TextRules {
    /// Text at the start of stdout that is no part of the answer.
    pub(crate) banner: Option<Pattern>,
    /// A plain answer that matches is an error message.
    pub(crate) fails: Option<Pattern>,
    /// Its first group is the session id, on stderr.
    pub(crate) session_id: Option<Pattern>,
    /// Every rule that matches applies, in this order.
    pub(crate) rule: Vec<TextRule>,
}

/// What some words mean.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct TextRule {
    /// Where to look. Default: `answer`.
    #[serde(default)]
    pub(crate) on: Many<Place>,
    /// A group named after a figure of usage, `model` or `session_id` goes into the result.
    pub(crate) matches: Pattern,
    /// The words show that the call was not `ok`.
    pub(crate) verdict: Option<BadVerdict>,
    /// The class of the failure. Without `verdict`, it counts only if the call goes wrong.
    pub(crate) failure: Option<Failure>,
    /// Words for the result's `warnings`, in which `$1` stands for a group.
    pub(crate) warning: Option<String>,
}

impl TextRule {
    pub(crate) fn places(&self) -> &[Place] {
        if self.on.is_empty() { &[Place::Answer] } else { &self.on }
    }

    /// What is wrong with a rule that parses, with the key to point at.
    pub(crate) fn fault(&self) -> Option<(&'static str, &'static str)> {
        let does_more = self.verdict.is_some() || self.warning.is_some();
        (self.on.contains(&Place::Reason) && does_more)
            .then_some(("on", "a rule on `reason` can only give a `failure`; put the rest in a rule of its own"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Place {
    /// The start of the answer.
    Answer,
    /// The end of the answer.
    AnswerEnd,
    /// The start and the end of stderr.
    Stderr,
    /// Each of the CLI's reasons.
    Reason,
}
