//! What is known about a call once it has ended.

use super::fields::{Fields, Lines};
use crate::base::digest::Digest;
use crate::model::{Failure, State, Stream, Usage, Verdict};

#[derive(Clone, Debug, Default)]
pub(crate) struct Trailer {
    pub(crate) exit_code: i32,
    pub(crate) duration_ms: u64,
    pub(crate) state: State,
    pub(crate) error: Option<String>,
    pub(crate) warnings: Vec<String>,
    /// The capture may be incomplete.
    pub(crate) truncated: bool,
    /// The limit that ended the call.
    pub(crate) limit: Option<String>,
    /// The child's own status, when the gateway ended it and `exit_code` says why.
    pub(crate) child_exit_code: Option<i32>,
    /// The gateway's reader went away, so the child found its pipe closed.
    pub(crate) reader_closed: bool,
    /// As judged when the call ended. It serves where the recipe is no longer to be had.
    pub(crate) verdict: Option<Verdict>,
    pub(crate) reasons: Vec<String>,
    pub(crate) failure: Option<Failure>,
    pub(crate) session_id: Option<String>,
    /// The figures that the CLI reported for its whole session.
    pub(crate) session_totals: Option<Usage>,
    /// The `session_totals` of the session's previous call.
    pub(crate) totals_before: Option<Usage>,
    pub(crate) answer: Option<Digest>,
    /// By [`Stream`].
    pub(crate) digests: [Option<Digest>; 3],
}

const DIGEST_KEYS: [&str; 3] = ["stdout_digest", "stderr_digest", "stdin_digest"];

impl Trailer {
    pub(crate) fn digest(&self, stream: Stream) -> Option<&Digest> {
        self.digests[stream as usize].as_ref()
    }

    pub(super) fn render(&self) -> Lines {
        let mut lines = Lines::default();
        lines.text("exit_code", self.exit_code);
        lines.text("duration_ms", self.duration_ms);
        lines.text("state", self.state);
        lines.each("error", &self.error);
        lines.each("warning", &self.warnings);
        lines.each("truncated", self.truncated.then_some(true));
        lines.each("limit", &self.limit);
        lines.each("child_exit_code", self.child_exit_code);
        lines.each("reader_closed", self.reader_closed.then_some(true));
        lines.each("verdict", self.verdict);
        lines.each("reason", &self.reasons);
        lines.each("failure", self.failure);
        lines.each("session_id", &self.session_id);
        lines.json("session_totals", self.session_totals);
        lines.json("totals_before", self.totals_before);
        lines.each("answer_digest", &self.answer);
        for (key, digest) in DIGEST_KEYS.iter().zip(&self.digests) {
            lines.each(key, digest);
        }
        lines
    }

    pub(super) fn parse(fields: &Fields<'_>) -> Option<Self> {
        let digest = |key| Digest::parse(&fields.text(key)?);
        let state = match fields.value("state") {
            Some(state) => state,
            // Only a trailer that was found by sizes is known to be one whatever it says.
            None if fields.escaped => fields.text("state").map(|_| State::Unknown)?,
            None => return None,
        };
        let mut trailer = Self {
            // The Python tool writes Windows statuses unsigned.
            exit_code: fields.value::<i64>("exit_code")? as i32,
            duration_ms: fields.value("duration_ms")?,
            state,
            error: fields.text("error"),
            warnings: fields.texts("warning").collect(),
            truncated: fields.value("truncated").unwrap_or(false),
            limit: fields.text("limit"),
            child_exit_code: fields.value("child_exit_code"),
            reader_closed: fields.value("reader_closed").unwrap_or(false),
            verdict: fields.value("verdict"),
            reasons: fields.texts("reason").collect(),
            failure: fields.value("failure"),
            session_id: fields.text("session_id"),
            session_totals: fields.json("session_totals").next(),
            totals_before: fields.json("totals_before").next(),
            answer: digest("answer_digest"),
            digests: DIGEST_KEYS.map(digest),
        };
        if state == State::Unknown {
            trailer.mark_unknown("state", &fields.text("state")?);
        } else if let (Some(word), None) = (fields.text("verdict"), trailer.verdict) {
            trailer.mark_unknown("verdict", &word);
        }
        Some(trailer)
    }

    /// Keeps an ending that this version cannot understand from being judged a success.
    fn mark_unknown(&mut self, key: &str, word: &str) {
        let why = format!("this version does not know the {key} {word:?}; upgrade cli-gateway");
        if self.state == State::Completed {
            self.state = State::Unknown;
        }
        self.verdict = None;
        self.error.get_or_insert_with(|| why.clone());
        self.warnings.push(why);
    }
}
