use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// The class of a bad ending, which says whether another try or another CLI could do better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Failure {
    /// The CLI is not logged in, or its key was not accepted.
    Auth,
    /// Credit ran out, or a rate limit was reached.
    Quota,
    /// The provider is overloaded or out of order.
    Overloaded,
    /// The conversation does not fit the model's context.
    Context,
    /// The model, a filter, a hook or a permission refused the work.
    Refused,
    /// A limit on turns, length, time or output was reached.
    Limit,
    /// Anything else.
    Other,
}
