//! Watching a call while it runs: `logs --state running` and `replay --follow`.

use std::io::{BufRead, BufReader, Read};

use serde_json::{Value, json};

use crate::world::{Running, World, assert_fits, assert_has, column, until};

fn tool_call(id: &str, command: &str) -> String {
    let tool = json!({ "type": "tool_use", "id": id, "name": "Bash", "input": { "command": command } });
    json!({ "type": "assistant", "message": { "content": [tool] } }).to_string()
}

fn tool_result(id: &str) -> String {
    let result = json!({ "type": "tool_result", "tool_use_id": id, "content": "通过\u{1b}[2J\u{7}" });
    json!({ "type": "user", "message": { "content": [result] } }).to_string()
}

const CLOSING: &str = r#"{"type":"result","subtype":"success","is_error":false,"num_turns":1,"result":"修好了"}"#;

/// An agent that is in the first of two parallel tools, and stays there until the file `go` exists.
fn busy_agent(world: &World, before: &[&str]) -> Running {
    let (first, second) = (tool_call("a", "cargo test 登录"), tool_call("b", "ls"));
    let (second_ends, first_ends) = (tool_result("b"), tool_result("a"));
    let start = ["line", &first, "line", &second, "line", &second_ends, "err", "warming up\n", "wait-for", "go"];
    let end = ["line", &first_ends, "err", "done\0", "out", CLOSING];
    world.play("claude", &[before, &start, &end].concat());
    let call = world.start("ask --quiet claude 修复登录");
    until(|| world.run("replay last --stderr").text() == "warming up\n");
    until(|| world.run("replay last --stdout").text().contains("tool_result"));
    call
}

/// Follows the newest call, and does `then` once the first line has come.
fn followed(world: &World, view: &str, then: impl FnOnce()) -> Vec<u8> {
    let mut follower = world.start(&format!("replay last --follow {view}"));
    let (mut stdout, mut bytes) = (BufReader::new(follower.0.stdout.take().unwrap()), Vec::new());
    stdout.read_until(b'\n', &mut bytes).unwrap();
    then();
    stdout.read_to_end(&mut bytes).unwrap();
    follower.finish().exits(0);
    bytes
}

#[test]
fn a_running_call_shows_its_time_and_the_tool_that_has_not_ended() {
    let world = World::new();
    let call = busy_agent(&world, &[]);
    let running = world.json("logs --state running --json");
    assert_fits("logs", &running);
    assert_has!(running[0], { "tool": "Bash", "tool_subject": "cargo test 登录", "duration_ms": null });
    assert!(running[0]["elapsed_ms"].is_u64());
    world.run("logs --state running --long").stdout_has("tool Bash: cargo test 登录");
    world.write("go", "");
    call.finish();
    let ended = &world.json("logs --json")[0];
    assert!(ended.get("tool").is_none() && ended.get("elapsed_ms").is_none(), "{ended}");
}

#[test]
fn a_large_running_call_shows_its_tool_and_no_part_of_its_usage() {
    let world = World::new();
    let init = r#"{"type":"system","subtype":"init","session_id":"s1"}"#;
    let call = busy_agent(&world, &["line", init, "fill", "5000000", "line", ""]);
    assert_has!(world.json("logs --json")[0], { "tool": "Bash", "session_id": "s1", "usage": null, "answer": null });
    world.write("go", "");
    call.finish();
}

#[test]
fn following_gives_what_a_later_replay_gives() {
    for view in ["--stdout", "--stderr", "--events"] {
        let world = World::new();
        let call = busy_agent(&world, &[]);
        let live = followed(&world, view, || drop(world.write("go", "")));
        call.finish();
        world.run(&format!("replay last {view}")).prints(&live);
        world.run(&format!("replay last --follow {view}")).exits(0).prints(&live);
    }
}

#[test]
fn following_a_call_that_is_killed_loses_and_doubles_no_event() {
    let world = World::new();
    let call = busy_agent(&world, &[]);
    let live = String::from_utf8(followed(&world, "--events", || drop(call))).unwrap();
    world.write("go", "");
    let live: Value = live.lines().map(|line| line.parse::<Value>().unwrap()).collect();
    assert_eq!(column(&live, "kind"), json!(["question", "tool_call", "tool_call", "tool_result", "answer", "exit"]));
    assert_eq!(column(&live, "payload"), column(&world.events("last"), "payload"));
    assert_has!(live[5]["payload"], { "state": "lost", "verdict": "incomplete" });
    world.run("replay last --follow --stderr").prints("warming up\n").stderr_has("lost");
}

#[test]
fn a_view_that_cannot_be_followed_is_refused() {
    for views in ["--answer", "--json", "--diff", "--stdin", "--timed", "--redact", "--stdout --stderr"] {
        World::new().run(&format!("replay last --follow {views}")).exits(2).stderr_has("cannot be used with");
    }
}

#[cfg(unix)]
#[test]
fn a_terminal_gets_readable_lines() {
    let world = World::new();
    let call = busy_agent(&world, &[]);
    let terminal = crate::calls::terminal::Terminal::running(&world, "cli-gateway replay last --follow");
    for line in ["asked  修复登录", "tool   Bash: cargo test 登录", r"gave   通过\u{7}", "stderr warming up"] {
        terminal.screen.shows(line);
    }
    world.write("go", "");
    call.finish();
    terminal.screen.shows("answer 修好了");
    terminal.screen.shows("ended  ok (exit code 0)");
    assert!(!terminal.screen.text().contains(['"', '\x1b', '\x07']));
}

#[test]
fn a_detached_agent_is_not_called_incomplete() {
    let world = World::new();
    world.play("claude", &["wait-for", "go", "out", CLOSING]);
    let detached = world.run("ask --detach claude Go.");
    world.write("go", "");
    world.run("wait last").exits(0);
    assert_eq!(detached.exits(0).stderr(), "");
}
