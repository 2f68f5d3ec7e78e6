//! `ask` and `--observe`: how a prompt travels, and which flags are added.

use std::process::Stdio;

use serde_json::json;

use crate::calls::agents::stream_saying;
use crate::world::{Launch, World, assert_has, column, text, until};

const AWKWARD: &str = "-x \"quoted\" 'too'\n& %OS% $(touch x) 收到\\";

#[test]
fn a_prompt_arrives_intact_and_the_answer_is_printed() {
    let world = World::new();
    world.agent_echoes("claude");
    world.command("ask claude").arg(AWKWARD).ran().exits(0).prints(format!("{AWKWARD}\n"));
    assert_has!(world.last(), { "answer": AWKWARD, "session_id": "s1", "verdict": "ok" });
    assert_eq!(world.events("last")[0]["payload"], json!({ "argv": ["claude", "-p"], "prompt": AWKWARD }));
}

#[test]
fn a_long_prompt_arrives_from_a_file_or_from_stdin() {
    let world = World::new();
    world.agent_echoes("claude");
    let long = "收到 line\n".repeat(30_000);
    world.write("prompt.md", format!("\u{feff}{}", long.replace('\n', "\r\n")));
    world.run("ask --prompt-file prompt.md claude").prints(&long);
    world.feed("ask claude", &long).prints(&long);
}

#[test]
fn piped_text_follows_the_prompt_and_both_are_recorded() {
    let world = World::new();
    world.agent_echoes("claude");
    world.feed("ask claude Review", "a diff").prints("Review\n\na diff\n");
    world.run("replay last --stdin").prints("Review\n\na diff");
}

#[test]
fn an_empty_prompt_is_refused() {
    let world = World::new();
    world.agent_echoes("claude");
    world.run("ask claude").exits(2).stderr_has("the prompt is empty");
}

#[test]
fn a_prompt_that_must_be_an_argument_arrives_intact() {
    let world = World::new();
    world.play("hermes", &["args"]);
    let ran = world.command("ask hermes").arg(AWKWARD).args(["--", "--usage-file=u"]).ran();
    ran.prints(json!([format!("--oneshot={AWKWARD}"), "--toolsets=file", "--usage-file=u"]).to_string());
}

#[test]
fn piped_text_joins_a_prompt_that_is_an_argument() {
    let world = World::new();
    world.play("hermes", &["args"]);
    let ran = world.feed("ask hermes Review -- --usage-file u", "a diff");
    ran.prints(r#"["--oneshot=Review\n\na diff","--toolsets=file","--usage-file","u"]"#);
}

#[test]
fn a_prompt_too_long_for_an_argument_is_refused() {
    let world = World::new();
    world.play("hermes", &["args"]);
    world.feed("ask hermes", "x".repeat(1 << 20)).exits(125).stderr_has("too long");
}

#[test]
fn a_prompt_that_would_be_read_as_a_flag_is_refused() {
    let world = World::new();
    world.spec("tool", "prompt = { args = ['rest'], via = 'arg' }");
    world.run("ask tool '-x y'").exits(125).stderr_has("starts with `-`");
}

#[test]
fn a_slow_pipe_is_waited_for_within_the_time_limit() {
    let world = World::new();
    world.agent_echoes("claude");
    world.spec("tool", "prompt = { args = ['rest'], via = 'arg' }");
    let mut patient = world.command("ask claude first").stdin(Stdio::piped()).start();
    let hurried = world.command("ask --timeout 4 tool hi").stdin(Stdio::piped()).ran();
    hurried.exits(2).stderr_has("waiting for stdin").stderr_has("stdin did not end within the time limit");
    std::io::Write::write_all(&mut patient.0.stdin.take().unwrap(), b"late").unwrap();
    patient.finish().prints("first\n\nlate\n");
}

#[test]
#[cfg(unix)]
fn a_hosts_idle_stdin_holds_no_call_up_and_what_comes_too_late_fails_it() {
    for (late, status) in [("late", 125), ("", 0)] {
        let world = World::new();
        world.spec("tool", "prompt = { args = ['write', 'started', 'x', 'wait-for', 'go', 'out', 'Done.'] }");
        let (mut host, stdin) = std::os::unix::net::UnixStream::pair().unwrap();
        let running = world.command("ask tool hi").stdin(std::os::fd::OwnedFd::from(stdin)).start();
        world.wait_for("started");
        std::io::Write::write_all(&mut host, late.as_bytes()).unwrap();
        world.write("go", "");
        running.finish().exits(status).stderr_has("stayed silent");
    }
}

#[test]
fn format_flags_go_only_where_they_belong() {
    let world = World::new();
    for (asked, added) in [
        ("claude -p hi", "claude -p hi --output-format stream-json --verbose"),
        ("claude -p --verbose -- -x", "claude -p --verbose --output-format stream-json -- -x"),
        ("codex -m m e hi", "codex -m m e hi --json"),
        ("opencode run hi", "opencode run hi --format json --thinking"),
        ("gemini -yp hi", "gemini -yp hi --output-format stream-json"),
        ("claude --version", ""),
        ("claude mcp list", ""),
        ("claude -p hi --output-format=text", ""),
        ("codex login status", ""),
        ("codex exec hi --experimental-json", ""),
        ("qwen -p hi -o stream-json", ""),
    ] {
        let wanted = if added.is_empty() { asked } else { added };
        assert_has!(world.json(&format!("run-cli --observe --json {asked}")), { "command": wanted });
    }
}

#[test]
fn stdout_gets_the_answer_if_the_gateway_asked_for_the_stream() {
    let world = World::new();
    world.agent_says("codex", "收到");
    world.run("run --observe codex exec hi").prints("收到\n");
}

#[test]
fn stdout_gets_the_stream_if_the_caller_asked_for_it() {
    let world = World::new();
    world.agent_says("codex", "收到");
    world.run("run --observe codex exec --json hi").prints(stream_saying("codex", "收到"));
    assert_has!(world.last(), { "answer": "收到" });
}

fn world_with_no_credit() -> World {
    let world = World::new();
    world.play("claude", &["line", r#"{"type":"result","subtype":"success","is_error":true,"result":"no credit"}"#]);
    world
}

#[test]
fn a_failure_that_only_the_stream_shows_fails_ask() {
    let world = world_with_no_credit();
    assert!(world.run("ask claude hi").exits(1).receipt().starts_with("cli-gateway: verdict=failed seal="));
    assert_has!(world.last(), { "success": true, "verdict": "failed", "reasons": ["no credit"] });
}

#[test]
fn a_failure_that_only_the_stream_shows_leaves_run_cli_its_exit_code() {
    let world = world_with_no_credit();
    world.run("run-cli --observe claude -p hi").exits(0).stderr_has("verdict=failed");
}

#[test]
fn a_resumed_call_is_bonded_and_counts_nothing_twice() {
    let world = World::new();
    world.agent_says("codex", "one");
    let first = world.json("ask --json --task-id t codex hi");
    world.play("codex", &["out", &stream_saying("codex", "two").replace(":10,", ":25,")]);
    let second = world.json("ask --json --task-id t --resume last codex again");
    assert_has!(second, { "command": "codex exec resume s1 - --json", "bonds": [first["id"]], "warnings": [] });
    assert_eq!(second["usage"]["input_tokens"], 15);
    assert_eq!(world.json("task t --json")["usage"]["input_tokens"], 25);
}

#[test]
fn the_log_names_the_session_that_was_asked_for() {
    let world = World::new();
    world.agent_says("codex", "one");
    let log_of = |line: &str| std::fs::read_to_string(world.run(line).exits(0).log()).unwrap();
    assert!(!log_of("ask codex hi").contains("resumed_session"));
    assert!(log_of("ask --resume last codex again").contains("\n# resumed_session: s1\n"));
}

/// codex has been asked in the folder `work 树`. From then on it creates the file `here` where it runs.
fn world_with_a_conversation_elsewhere() -> World {
    let world = World::new();
    world.agent_says("codex", "one");
    std::fs::create_dir(world.path("work 树")).unwrap();
    world.run("ask --cwd 'work 树' codex hi").exits(0);
    world.play("codex", &["touch", "here", "out", &stream_saying("codex", "two")]);
    world
}

#[test]
fn a_resumed_call_runs_where_the_conversation_began() {
    let world = world_with_a_conversation_elsewhere();
    world.run("ask --resume last codex again").exits(0);
    assert!(world.path("work 树/here").exists() && !world.path("here").exists());
}

#[test]
fn a_resumed_call_runs_where_cwd_says() {
    let world = world_with_a_conversation_elsewhere();
    world.run("ask --resume last --cwd . codex again").exits(0);
    assert!(world.path("here").exists() && !world.path("work 树/here").exists());
}

#[test]
fn a_conversation_whose_folder_is_gone_needs_cwd() {
    let world = world_with_a_conversation_elsewhere();
    std::fs::remove_dir(world.path("work 树")).unwrap();
    world.run("ask --resume last codex again").exits(2).stderr_has("work 树, is gone").stderr_has("--cwd");
    assert_eq!(world.calls(), 1);
    world.run("ask --resume last --cwd . codex again").exits(0);
}

#[test]
fn the_session_of_another_cli_cannot_be_resumed() {
    let world = World::new();
    world.agent_says("codex", "one");
    world.run("ask codex hi").exits(0);
    world.run("ask --resume last claude hi").exits(2).stderr_has("cannot resume");
}

#[test]
fn a_cli_that_lingers_after_its_closing_line_is_ended() {
    let world = World::new();
    world.spec("claude", "observe.grace = 0.1");
    world.play("claude", &["out", &stream_saying("claude", "done"), "hang"]);
    world.run("ask claude hi").exits(0).prints("done\n");
    assert_has!(world.last(), { "limit": "grace", "verdict": "ok" });
}

#[test]
fn a_cli_with_open_work_is_not_ended_after_its_closing_line() {
    let world = World::new();
    world.spec("claude", "observe.grace = 0.1");
    let started = r#"{"type":"system","subtype":"task_started","task_id":"a"}"#;
    let (early, late) = (stream_saying("claude", "early"), stream_saying("claude", "late"));
    world.play("claude", &["line", started, "out", &early, "pause", "600", "out", &late]);
    assert_has!(world.json("ask --json claude hi"), { "answer": "early\n\nlate", "limit": null });
}

#[test]
fn events_are_written_as_the_output_arrives() {
    let world = World::new();
    world.play("claude", &["out", &stream_saying("claude", "hi"), "wait-for", "go"]);
    let sidecar = format!("{}.events.jsonl", world.out("ask --detach claude hi").trim_end());
    until(|| std::fs::read_to_string(&sidecar).unwrap().contains(r#""kind":"result""#));
    world.write("go", "");
    world.run("wait last").exits(0);
    world.run("replay last --events").prints(std::fs::read(sidecar).unwrap());
}

#[test]
fn the_manuals_recipe_makes_a_new_cli_observable() {
    let (world, manual) =
        (World::new(), std::fs::read_to_string(crate::world::source("docs/reference/recipes.md")).unwrap());
    let block = |language: &str| manual.split_once(&format!("```{language}\n")).unwrap().1.split("```").next().unwrap();
    world.play("mytool", &["out", block("json")]);
    world.spec("mytool", "[prompt]\nargs = ['exec']\n[observe]\nflags = ['--json']");
    let log = world.run("ask mytool hi").log();
    assert_has!(world.last(), { "notes": 4 });

    world.spec("mytool", block("toml"));
    world.run("registry check").exits(0).omits("warning");
    std::fs::rename(log, world.path("moved.log")).unwrap();
    world.run("replay moved.log --answer").prints("One file.\n");
    let kinds = ["question", "system", "tool_call", "tool_result", "text", "result", "answer", "exit"];
    assert_eq!(column(&world.events("moved.log"), "kind"), json!(kinds));
    let result = world.json("replay moved.log --json");
    assert_eq!((text(&result["session_id"]), &result["usage"]["input_tokens"]), ("s1", &json!(12)));
}

#[test]
fn the_lines_that_ask_shows_make_a_spec_promptable() {
    let world = World::new();
    world.play("mine", &["upper"]);
    world.spec("mine", "tail = 5\n");
    let advice = world.run("ask mine hi").exits(125).stderr_has("mine.toml").stderr();
    let lines: Vec<&str> = advice.lines().map(str::trim).skip_while(|line| *line != "[prompt]").take(3).collect();
    world.spec("mine", &format!("tail = 5\n{}", lines.join("\n")));
    world.run("ask mine hi").exits(0).stdout_has("HI");
}

#[test]
fn a_cli_that_cannot_be_prompted_says_so_whatever_its_policy() {
    World::new().run("ask git hi").exits(125).stderr_has("does not say how to prompt").omits("subcommand");
}
