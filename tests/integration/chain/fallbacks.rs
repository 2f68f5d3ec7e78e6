//! Chains: another CLI takes over when the first cannot serve.

use serde_json::json;

use crate::calls::agents::stream_saying;
use crate::world::{World, column};

const STEP: &str = "cli = 'claude', prompt = 'Go.', fallback = ['codex']";

/// What claude prints when it ends with this error.
fn stream_failing(error: &str) -> String {
    let message = json!({ "type": "assistant", "error": error, "message": { "content": [] } });
    format!("{message}\n{}\n", json!({ "type": "result", "is_error": true, "result": "No.", "session_id": "s0" }))
}

fn world_where_claude_fails(error: &str) -> Option<World> {
    let world = World::with_repo()?;
    world.play("claude", &["touch", "~/claude", "out", &stream_failing(error), "exit", "1"]);
    world.play("codex", &["touch", "~/codex", "out", &stream_saying("codex", "Done.")]);
    world.chain(STEP);
    Some(world)
}

#[test]
fn a_cli_that_cannot_serve_is_replaced_and_both_calls_are_on_the_record() {
    for (error, class) in [("authentication_failed", "auth"), ("rate_limit", "quota"), ("overloaded", "overloaded")] {
        let Some(world) = world_where_claude_fails(error) else { return };
        let (statuses, result) = world.statuses("--task-id t");
        assert_eq!((statuses.as_str(), column(&result["steps"][0]["calls"], "failure")), ("ok", json!([class, null])));
        world.run("task t").stdout_has("claude×1 + codex×1");
    }
}

#[test]
fn any_other_failure_stands() {
    for error in ["max_output_tokens", "unknown"] {
        let Some(world) = world_where_claude_fails(error) else { return };
        assert_eq!((world.statuses("").0.as_str(), world.marks("codex")), ("failed", 0), "{error}");
    }
}

#[test]
fn a_failed_gate_brings_no_fallback() {
    let Some(world) = world_where_claude_fails("") else { return };
    world.agent_says("claude", "REJECTED");
    world.chain(&format!("{STEP}, expect.contains = 'Done.'"));
    assert_eq!((world.statuses("").0.as_str(), world.marks("codex")), ("failed", 0));
}

#[test]
fn a_cli_that_has_changed_a_file_is_not_replaced() {
    let Some(world) = world_where_claude_fails("") else { return };
    world.play("claude", &["touch", "src/lib.txt", "out", &stream_failing("rate_limit"), "exit", "1"]);
    assert_eq!((world.statuses("").0.as_str(), world.marks("codex")), ("failed", 0));
}

#[test]
fn a_missing_cli_is_replaced_and_its_arguments_are_not_passed_on() {
    let world = World::new();
    world.agent_says("codex", "Done.");
    world.chain(&format!("{STEP}, args = ['--max-turns=3']"));
    world.run_chain("").exits(0).stdout_has("Done.");
    assert!(!world.last()["command"].to_string().contains("--max-turns"));
}

#[test]
fn fallbacks_are_taken_in_order_with_their_own_arguments() {
    let world = World::new();
    ["gone", "lost"].iter().for_each(|name| world.spec(name, ""));
    world.chain("cli = 'gone', fallback = ['lost', { cli = 'tool', args = ['out', '{{ vars.who }}'] }]");
    world.run_chain("").exits(0).prints("world");
}

#[test]
fn later_tries_stay_with_the_cli_that_took_over() {
    let Some(world) = world_where_claude_fails("rate_limit") else { return };
    world.chain(&format!("{STEP}, tries = 2, expect.contains = 'never'"));
    assert_eq!((world.statuses("").0.as_str(), world.marks("claude"), world.marks("codex")), ("failed", 1, 2));
}

#[test]
fn a_resume_reuses_what_the_fallback_did() {
    let Some(world) = world_where_claude_fails("rate_limit") else { return };
    world.statuses("");
    assert_eq!((world.statuses("--resume").0.as_str(), world.marks("claude"), world.marks("codex")), ("reused", 1, 1));
}
