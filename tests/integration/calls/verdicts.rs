//! What `ok` needs, the class of each bad ending, and answers and usage that lose nothing.

use serde_json::{Value, json};

use crate::calls::agents::stream_saying;
use crate::world::{World, assert_fits, assert_has};

fn lines(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn play(world: &World, cli: &str, stream: &str) {
    world.write("o", stream);
    world.play(cli, &["file", "o"]);
}

/// The result of asking a CLI that prints this stream. Reading the log again must give the same.
fn ask(cli: &str, stream: &str) -> Value {
    let world = World::new();
    play(&world, cli, stream);
    asked(&world, &format!("ask --json {cli} hi"))
}

fn asked(world: &World, command: &str) -> Value {
    let (result, again) = (world.run(command).json(), world.last());
    for key in ["verdict", "reasons", "failure", "answer", "usage", "warnings", "model"] {
        assert_eq!(result[key], again[key], "{key}");
    }
    assert_fits("result", &result);
    result
}

fn says(text: &str) -> Value {
    json!({ "type": "assistant", "message": { "content": [{ "type": "text", "text": text }] } })
}

fn calls_a_tool() -> Value {
    json!({ "type": "assistant", "message": { "content": [{ "type": "tool_use", "id": "t", "name": "Bash" }] } })
}

fn is_told_to_go_on() -> Value {
    json!({ "type": "user", "message": { "content": [{ "type": "text", "text": "Output token limit hit. Resume." }] } })
}

fn result(text: &str) -> Value {
    json!({ "type": "result", "subtype": "success", "is_error": false, "num_turns": 1, "result": text })
}

fn with(mut line: Value, key: &str, value: Value) -> Value {
    line[key] = value;
    line
}

fn item(item: Value) -> Value {
    json!({ "type": "item.completed", "item": item })
}

fn holds(list: &Value, words: &str) -> bool {
    list.to_string().contains(words)
}

#[test]
fn work_after_the_closing_line_needs_another() {
    let result = ask("claude", &lines(&[result("One."), says("And then")]));
    assert_has!(result, { "verdict": "incomplete", "failure": "other", "answer": "One.\n\nAnd then" });
}

#[test]
fn a_preamble_is_no_answer() {
    let stream = [
        item(json!({ "type": "agent_message", "text": "Let me check." })),
        item(json!({ "id": "1", "type": "command_execution", "command": "ls" })),
        json!({ "type": "turn.completed" }),
    ];
    let result = ask("codex", &lines(&stream));
    assert_has!(result, { "verdict": "incomplete", "reasons": ["the CLI gave no answer after its last tool"] });
}

#[test]
fn a_preamble_that_the_closing_line_repeats_is_no_answer() {
    let result = ask("claude", &lines(&[says("Let me check."), calls_a_tool(), result("Let me check.")]));
    assert_has!(result, { "verdict": "incomplete" });
}

#[test]
fn the_same_words_said_again_after_the_tool_are_an_answer() {
    let result = ask("claude", &lines(&[says("4"), calls_a_tool(), says("4"), result("4")]));
    assert_has!(result, { "verdict": "ok", "answer": "4", "failure": null });
}

#[test]
fn an_error_given_as_the_answer_fails() {
    assert_has!(ask("qwen", &lines(&[result("[API Error: 401 no]")])), { "verdict": "failed", "failure": "auth" });
}

#[test]
fn an_answer_that_discusses_an_error_is_ok() {
    for answer in ["[API Error: 401 no] means that the key is wrong.", "The log ends with [API Error: 429 quota]"] {
        assert_has!(ask("qwen", &lines(&[result(answer)])), { "verdict": "ok", "failure": null });
    }
}

#[test]
fn a_model_that_never_ran_is_incomplete() {
    let result = ask("claude", &lines(&[with(result("/login isn't available."), "num_turns", json!(0))]));
    assert_has!(result, { "verdict": "incomplete", "reasons": ["/login isn't available.", "nothing shows that the model ran"] });
}

#[test]
fn a_refusal_fails_and_its_class_is_in_the_log_and_the_exit_event() {
    let world = World::new();
    play(&world, "claude", &lines(&[with(result("No."), "stop_reason", json!("refusal"))]));
    let result = asked(&world, "ask --json claude hi");
    assert_has!(result, { "verdict": "failed", "failure": "refused" });
    assert_eq!(world.events("last").as_array().unwrap().last().unwrap()["payload"]["failure"], "refused");
    assert!(std::fs::read_to_string(result["log_path"].as_str().unwrap()).unwrap().contains("\n# failure: refused\n"));
}

#[test]
fn a_timeout_is_a_limit() {
    assert_has!(World::new().run("run --json --timeout 0.1 tool pause 60000").json(), { "failure": "limit" });
}

#[test]
fn a_status_in_a_plain_commands_stderr_gives_no_class() {
    let result = World::new().run("run --json --observe tool err status=401 exit 1").json();
    assert_has!(result, { "verdict": "failed", "failure": "other" });
}

#[test]
fn a_tool_that_was_refused_on_stderr_gives_a_warning() {
    let world = World::new();
    let stderr = format!("ERROR router: error=approval request failed\n{}", "noise\n".repeat(1000));
    world.play("codex", &["out", &stream_saying("codex", "I wrote it."), "err", &stderr]);
    let result = asked(&world, "ask --json codex hi");
    assert_has!(result, { "verdict": "ok" });
    assert!(holds(&result["warnings"], "refused a tool call"), "{result}");
}

#[test]
fn two_results_are_both_the_answer() {
    let result = ask("claude", &lines(&[says("One."), result("One."), calls_a_tool(), says("Two."), result("Two.")]));
    assert_has!(result, { "verdict": "ok", "answer": "One.\n\nTwo." });
}

#[test]
fn an_answer_that_went_on_after_the_output_limit_is_whole() {
    let result = ask("claude", &lines(&[says("收"), is_told_to_go_on(), says("到"), result("到")]));
    assert_has!(result, { "verdict": "ok", "answer": "收到" });
}

#[test]
fn a_preamble_that_was_cut_is_no_part_of_the_answer() {
    let result = ask("claude", &lines(&[says("Let me"), is_told_to_go_on(), calls_a_tool(), says("4"), result("4")]));
    assert_has!(result, { "verdict": "ok", "answer": "4" });
}

#[test]
fn an_empty_result_leaves_the_last_text_as_the_answer() {
    assert_has!(ask("claude", &lines(&[says("4"), result("")])), { "verdict": "ok", "answer": "4" });
}

#[test]
fn structured_output_is_the_answer() {
    let result =
        ask("claude", &lines(&[calls_a_tool(), with(result(""), "structured_output", json!({ "verdict": "pass" }))]));
    assert_has!(result, { "verdict": "ok", "answer": r#"{"verdict":"pass"}"# });
}

#[test]
fn parts_too_long_to_keep_are_still_printed_whole() {
    let (world, long) = (World::new(), "收\n".repeat(1_100_000));
    let value = with(result(""), "structured_output", json!({ "a": "\n" }));
    play(&world, "claude", &lines(&[says(&long), is_told_to_go_on(), says("end"), result("end"), value]));
    world.run("ask claude hi").exits(0).prints(format!("{long}end\n\n{{\"a\":\"\\n\"}}\n"));
}

#[test]
fn json_behind_terminal_codes_is_read() {
    let result = ask("claude", &format!("\x1b[?25l\x1b]0;{{title}}\x07{}\x1b[0m\r\n", result("4")));
    assert_has!(result, { "verdict": "ok", "answer": "4", "notes": 0 });
}

#[test]
fn a_pretty_printed_document_is_read_and_its_event_is_one_line() {
    for end in ["\n", "\r\n"] {
        let world = World::new();
        play(&world, "claude", &format!("Welcome\n{:#}\n", result("4")).replace('\n', end));
        assert_has!(asked(&world, "ask --json claude hi"), { "verdict": "ok", "answer": "4", "notes": 1 });
        assert_eq!(world.events("last")[2]["payload"]["raw"], result("4"));
    }
}

#[test]
fn a_lone_brace_loses_no_later_line() {
    assert_has!(ask("claude", &format!("{{\n\n  oops\n{}\n", result("4"))), { "verdict": "ok", "answer": "4" });
}

#[test]
fn a_resume_that_lands_in_another_session_is_incomplete() {
    let world = World::new();
    world.agent_says("codex", "One.");
    world.run("ask codex hi").exits(0);
    play(&world, "codex", &stream_saying("codex", "Two.").replace("s1", "s2"));
    let result = asked(&world, "ask --json --resume last codex again");
    assert_has!(result, { "verdict": "incomplete" });
    assert!(holds(&result["reasons"], "the session s1 was to be resumed"), "{result}");
}

#[test]
fn a_fork_counts_only_its_own_tokens() {
    let world = World::new();
    world.agent_says("codex", "One.");
    world.run("ask codex hi").exits(0);
    play(&world, "codex", &stream_saying("codex", "Two.").replace("s1", "s2").replace(":10,", ":25,"));
    assert_eq!(asked(&world, "run --observe --json -- codex exec fork s1 hi")["usage"]["input_tokens"], 15);
}

#[test]
fn a_call_that_was_cut_off_counts_each_message_once() {
    let message = |id: &str, output: u32| json!({ "type": "assistant", "message": { "id": id, "usage": { "input_tokens": 60, "output_tokens": output } } });
    let subagent = with(message("b", 5), "parent_tool_use_id", json!("t"));
    let result = ask("claude", &lines(&[message("a", 1), subagent, message("a", 20)]));
    assert_has!(result["usage"], { "input_tokens": 120, "output_tokens": 25 });
}

#[test]
fn the_model_that_was_asked_for_stands_in() {
    let world = World::new();
    world.agent_says("codex", "4");
    assert_has!(asked(&world, "ask --json codex hi -- -m big"), { "model": "big" });
}

#[test]
fn samples_check_classes_warnings_usage_and_the_side_file() {
    let spec = r#"
        [observe.side_file]
        flag = "--report"
        rule = [{ when = { "/done" = true }, closes = true, totals.output_tokens = ["/all/*", "-/in"] }]
        [[observe.text.rule]]
        on = "stderr"
        matches = '(?<input_tokens>[\d,.k]+) sent by (\w+)'
        warning = "sender $2"
        [[observe.text.rule]]
        on = "answer_end"
        matches = '(?m)^Out of turns$'
        verdict = "incomplete"
        failure = "limit"
        [[observe.sample]]
        lines = "Working\r\nOut of turns\r\n"
        stderr = "1.1k sent by me"
        side_file = '{"done":true,"all":{"a":600,"b":20},"in":100}'
        failure = "limit"
        reason = "Out of turns"
        warning = "sender me"
        usage = { input_tokens = 1100, output_tokens = 520 }
    "#;
    let world = World::new();
    world.write("tool.toml", spec);
    world.run("registry check tool.toml").exits(0);
    for (right, wrong) in
        [("= 520", "= 20"), ("sender me", "sender you"), ("\"limit\"\n        reason", "\"auth\"\n        reason")]
    {
        world.write("tool.toml", spec.replace(right, wrong));
        world.run("registry check tool.toml").exits(1);
    }
}

const WITH_SIDE_FILE: &str = r#"
    [prompt]
    [observe.side_file]
    flag = "--report"
    rule = [{ when = { "/done" = true }, closes = true, totals.input_tokens = "/in" }]
"#;

#[test]
fn a_side_file_is_read_and_kept_in_the_log() {
    let world = World::new();
    world.spec("mine", WITH_SIDE_FILE);
    world.write("s", "\u{feff}{\n\"done\": true, \"in\": 7\n}");
    world.play("mine", &["out", "4", "side-file", "--report", "s"]);
    let result = asked(&world, "ask --json mine hi");
    assert_has!(result, { "verdict": "ok", "answer": "4" });
    assert_eq!(result["usage"]["input_tokens"], 7);
    assert!(!std::path::Path::new(&result["argv"][1].as_str().unwrap()["--report=".len()..]).exists());
    world.run("verify last").exits(0);
}

#[test]
fn a_side_file_in_a_folder_is_read_and_the_folder_removed() {
    let world = World::new();
    world.spec("mine", &format!("{WITH_SIDE_FILE}file = 'report.json'"));
    world.write("s", r#"{"done": true, "in": 7}"#);
    let leave = |name| ["side-folder", "--report", name, "s"];
    world.play("mine", &[&["out", "4"][..], &leave("report.json"), &leave("other")].concat());
    let result = asked(&world, "ask --json mine hi");
    assert_has!(result, { "verdict": "ok", "answer": "4" });
    assert_eq!(result["usage"]["input_tokens"], 7);
    assert!(!std::path::Path::new(&result["argv"][1].as_str().unwrap()["--report=".len()..]).exists());

    world.play("mine", &[&["out", "4"][..], &leave("other")].concat());
    assert_has!(asked(&world, "ask --json mine hi"), { "verdict": "incomplete" });
    world.spec("mine", &format!("{WITH_SIDE_FILE}file = '../report.json'"));
    world.run("registry check").exits(1).stdout_has("with no folder");
}

#[test]
fn a_mark_lets_a_later_line_be_judged_by_an_earlier_one() {
    let world = World::new();
    let rules = r#"[prompt]
        [observe]
        rule = [
            { when = { "/try" = "bad" }, marks = "error" },
            { when = { "/try" = "good" }, unmarks = "error" },
            { when = { "/end" = true }, if_marked = "error", verdict = "failed" },
        ]"#;
    world.spec("mine", rules);
    for (first, last, verdict) in [("bad", "good", "ok"), ("good", "bad", "failed")] {
        world.write(
            "o",
            format!("{}\n{}\n{}\n", json!({ "try": first }), json!({ "try": last }), json!({ "end": true })),
        );
        world.play("mine", &["file", "o"]);
        assert_has!(asked(&world, "ask --json mine hi"), { "verdict": verdict, "notes": 0 });
    }
}

#[test]
fn a_text_recipe_takes_tokens_and_cost() {
    let world = World::new();
    let rule = r"(?<input_tokens>[\d,.k]+) sent, (?<output_tokens>\d+) received\. Cost: \$(?<cost_usd>[\d.]+)";
    world.spec("mine", &format!("[prompt]\n[[observe.text.rule]]\non = 'answer_end'\nmatches = '{rule}'"));
    world.play("mine", &["out", "Done.\nTokens: 1.2k sent, 30 received. Cost: $0.25\n"]);
    let result = asked(&world, "ask --json mine hi");
    assert_has!(result["usage"], { "input_tokens": 1200, "output_tokens": 30, "cost_usd": 0.25 });
}

#[test]
fn a_side_file_that_never_came_is_incomplete() {
    let world = World::new();
    world.spec("mine", WITH_SIDE_FILE);
    world.play("mine", &["out", "4"]);
    assert_has!(asked(&world, "ask --json mine hi"), { "verdict": "incomplete", "warnings": [] });
}

/// The result of a call that was sealed under one recipe, and is read under another.
fn judged_again(then: &str, today: &str) -> Value {
    let world = World::new();
    let spec = |fails: &str| format!("[prompt]\n[observe.text]\nfails = '{fails}'");
    world.spec("mine", &spec(then));
    world.play("mine", &["out", "oops"]);
    world.run("ask mine hi");
    world.spec("mine", &spec(today));
    world.last()
}

#[test]
fn a_laxer_recipe_is_reported() {
    let result = judged_again("oops", "never");
    assert_has!(result, { "verdict": "ok", "failure": null });
    assert!(holds(&result["warnings"], "sealed as `failed`, but today's recipe gives `ok`"), "{result}");
}

#[test]
fn a_stricter_recipe_is_reported() {
    let result = judged_again("never", "oops");
    assert_has!(result, { "verdict": "failed" });
    assert!(holds(&result["warnings"], "sealed as `ok`, but today's recipe gives `failed`"), "{result}");
}

#[test]
fn a_sealed_bad_verdict_stands_while_the_recipe_is_the_same() {
    let world = World::new();
    world.agent_says("codex", "4");
    let log = world.run("ask codex hi").log();
    // As if another version had judged the same stream by the same recipe.
    let sealed = std::fs::read_to_string(&log).unwrap().replace("# verdict: ok\n", "# verdict: failed\n");
    std::fs::write(&log, sealed).unwrap();
    let result = world.last();
    assert_has!(result, { "verdict": "failed", "failure": "other" });
    assert!(holds(&result["warnings"], "the sealed verdict stands"), "{result}");
}
