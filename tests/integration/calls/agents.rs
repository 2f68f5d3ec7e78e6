//! Stand-ins that print what the real agent CLIs do.

use serde_json::json;

use crate::world::World;

/// The stream of a successful run, with `$` where the answer goes as a JSON string.
fn stream(cli: &str) -> &'static str {
    match cli {
        "claude" => concat!(
            r#"{"type":"result","is_error":false,"result":$,"session_id":"s1","total_cost_usd":0.25,"#,
            r#""usage":{"input_tokens":6,"cache_read_input_tokens":4,"output_tokens":2}}"#,
        ),
        "codex" => concat!(
            r#"{"type":"thread.started","thread_id":"s1"}"#,
            "\n",
            r#"{"type":"item.completed","item":{"type":"agent_message","text":$}}"#,
            "\n",
            r#"{"type":"turn.completed","usage":{"input_tokens":10,"cached_input_tokens":4,"output_tokens":2}}"#,
        ),
        _ => panic!("no stream for {cli}"),
    }
}

pub(crate) fn stream_saying(cli: &str, answer: &str) -> String {
    stream(cli).replace('$', &json!(answer).to_string()) + "\n"
}

impl World {
    /// The agent always gives this answer.
    pub(crate) fn agent_says(&self, cli: &str, answer: &str) {
        self.play(cli, &["out", &stream_saying(cli, answer)]);
    }

    /// The agent answers with its stdin.
    pub(crate) fn agent_echoes(&self, cli: &str) {
        self.play(cli, &["answer-stdin", stream(cli), "out", "\n"]);
    }
}
