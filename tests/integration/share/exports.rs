//! A task as Markdown, as ATIF and as OTLP.

use std::fs;

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::work::accepting::{ledgers_hiding, ordered};
use crate::world::{World, assert_has, column, id_of, source, text};

const FORMATS: [&str; 3] = ["--markdown", "--atif", "--otlp"];

impl World {
    fn streams(&self, cli: &str, lines: &[Value]) {
        self.write("o", lines.iter().map(|line| format!("{line}\n")).collect::<String>());
        self.play(cli, &["file", "o"]);
    }

    fn replays_fixture(&self, cli: &str, name: &str) {
        self.write("o", fs::read(source(&format!("tests/fixtures/streams/{name}.stdout"))).unwrap());
        self.play(cli, &["file", "o"]);
    }

    /// The task's spans, each with its attributes as members of its own.
    fn spans(&self, task: &str) -> Vec<Value> {
        let mut spans = Vec::new();
        for line in self.out(&format!("task {task} --otlp")).lines() {
            assert!(line.len() < 1 << 20);
            let line: Value = line.parse().unwrap();
            for mut span in line["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone() {
                for attribute in span["attributes"].take().as_array().unwrap() {
                    span[text(&attribute["key"])] =
                        attribute["value"].as_object().unwrap().values().next().unwrap().clone();
                }
                spans.push(span);
            }
        }
        spans
    }

    /// What ATIF and OTLP say of the task `t`, which must agree.
    fn outcome(&self) -> Value {
        let outcome = self.json("task t --atif")["extra"]["task"]["outcome"].clone();
        assert_eq!(self.spans("t").last().unwrap()["cli_gateway.task.outcome"], outcome);
        outcome
    }
}

fn tool_call(id: &str, input: Value, parent: Option<&str>) -> Value {
    let content = json!([{ "type": "tool_use", "id": id, "name": "Bash", "input": input }]);
    json!({ "type": "assistant", "message": { "content": content }, "parent_tool_use_id": parent })
}

fn tool_result(id: &str, output: &str) -> Value {
    json!({ "type": "user", "message": { "content": [{ "type": "tool_result", "tool_use_id": id, "content": output }] } })
}

fn nanos(span: &Value, end: &str) -> u64 {
    text(&span[format!("{end}TimeUnixNano")]).parse().unwrap()
}

#[test]
fn a_summary_has_the_order_the_acceptance_the_checks_and_the_files() {
    let Some(world) = ordered("--keep-green --check 'tool line fine'") else { return };
    world.run("task t --markdown").exits(0).stdout_has("`t`: open").stdout_has("| `tool line fine` | not judged |");
    assert_eq!(world.outcome(), "open");
    world.fix();
    world.accepts();
    let parts = [
        "## Task `t`: accepted\n",
        "> `Fix it.`",
        "`src/**`",
        "| `tool line fine` | passed | 3 |",
        "| `src/lib.txt` | modified | +1 -3 |",
    ];
    parts.into_iter().fold(world.run("task t --markdown").exits(0), crate::world::Ran::stdout_has);
    assert_eq!(world.outcome(), "accepted");
}

#[test]
fn an_acceptance_that_calls_came_after_never_reads_as_accepted() {
    let Some(world) = ordered("") else { return };
    world.fix();
    world.accepts();
    world.delegate("write tests/lib.txt cheat line done").exits(0);
    world.run("task t --markdown").stdout_has("`t`: stale").stdout_has("not judged: 2.").omits("ccepted");
    assert_eq!(world.outcome(), "stale");
    world.rejects("tests/lib.txt");
    world.run("task t --markdown").stdout_has("`t`: rejected").stdout_has("**FAILED**");
    assert_eq!(world.spans("t").last().unwrap()["error.type"], "rejected");
}

#[test]
fn an_altered_or_deleted_log_takes_the_acceptance_with_it() {
    let Some(world) = ordered("") else { return };
    let log = world.fix().log();
    world.accepts();
    let altered = fs::read_to_string(&log).unwrap().replace("\ndone\n", "\ndune\n");
    fs::remove_file(&log).unwrap();
    world.run("task t --markdown").stdout_has("can no longer be found").omits("ccepted");
    assert_eq!(world.outcome(), "untrusted");
    for view in ["task t", "task t --tree"] {
        world.run(view).stdout_has("untrusted: a log is missing or altered");
    }
    fs::write(&log, altered).unwrap();
    world.run("task t --markdown").stdout_has("`t`: untrusted").stdout_has("ok (log altered)").omits("ccepted");
    assert_eq!(world.outcome(), "untrusted");
    assert_has!(world.json("task t --atif")["extra"]["call"], { "ok": false });
    assert_has!(world.spans("t")[0], { "error.type": "untrusted" });
}

#[test]
fn a_later_call_whose_log_is_lost_is_still_said() {
    let Some(world) = ordered("") else { return };
    world.fix();
    world.accepts();
    world.run("order other --goal More.").exits(0);
    world.run("run --task-id other tool out a").exits(0);
    world.run("task t --markdown").stdout_has("`t`: accepted").omits("is missing");
    world.run("task").omits("is missing");
    let log = world.delegate("write tests/lib.txt cheat line done").exits(0).log();
    assert_eq!(world.outcome(), "stale");
    fs::remove_file(&log).unwrap();
    world.run("task").stderr_has("is missing from the log folder");
    world.run("verify --all").exits(1).stdout_has(id_of(&log));
    for format in FORMATS.into_iter().chain(["--html", "--tree", "--json", ""]) {
        world.run(&format!("task t {format}")).stdout_has("is missing from the log folder");
    }
    world.run("task t --diff").stderr_has("is missing from the log folder");
    fs::write(&log, "no log").unwrap();
    assert_eq!(world.outcome(), "untrusted");
}

#[test]
fn a_later_call_that_was_taken_out_of_the_ledger_too_is_still_said() {
    let Some(world) = ordered("") else { return };
    world.fix();
    world.accepts();
    let log = world.delegate("write tests/lib.txt cheat line done").exits(0).log();
    world.run("run --task-id other tool out a").exits(0);
    world.run("task t --bundle b.zip").exits(0).omits("was altered");
    world.run("verify --bundle b.zip").exits(1).omits("was altered");
    world.run("task t").omits("was altered");
    fs::remove_file(&log).unwrap();
    for edited in ledgers_hiding(&world, &log) {
        fs::write(world.logs().join("ledger.txt"), edited).unwrap();
        world.run("task").stderr_has("the ledger was altered at line");
        for format in FORMATS.into_iter().chain(["--html", "--tree", "--json", ""]) {
            world.run(&format!("task t {format}")).stdout_has("the ledger was altered at line");
        }
        world.run("task t --bundle b.zip").exits(0).stderr_has("the ledger was altered at line");
        world.run("verify --bundle b.zip").exits(1).stdout_has("untrusted");
    }
}

#[test]
fn an_option_of_another_view_is_never_ignored_without_a_word() {
    let world = World::new();
    world.run("run --task-id t tool out a").exits(0);
    world.run("task t --markdown --all").exits(2).stderr_has("--all");
    world.run("task t --tree --all").exits(0).omits("does nothing");
    world.run("task t --bundle t.zip --stat").exits(2);
    world.run("replay last --stdout --speed 2").exits(2).stderr_has("--speed");
}

#[test]
fn a_stub_and_a_running_call_are_said() {
    let world = World::new();
    world.agent_says("claude", "real");
    world.write("chain.toml", "[[step]]\nid = 'ask'\ncli = 'claude'\nprompt = 'hi'\n");
    world.write("answer", "made up");
    world.run("chain chain.toml --task-id t --stub ask=answer").exits(0);
    let running = world.start("run --task-id t tool touch started wait-for go");
    world.wait_for("started");
    for format in FORMATS {
        world.run(&format!("task t {format}")).exits(0).stdout_has("a stub answered").stdout_has("1 log had no seal");
    }
    world.run("task t --atif").stdout_has("made up");
    world.write("go", "");
    running.finish().exits(0);
}

#[test]
fn text_from_users_and_children_is_only_ever_code_in_a_summary() {
    let text = "EVIL `` | \\| <img src=x> [a](http://b.example) @all #1 $x$\n# EVIL\n```\n\n::error::EVIL `";
    let Some(world) = crate::work::accepting::workshop() else { return };
    world.run(&format!("order '{text}' --goal '{text}' --keep-green --check 'tool err \"{text}\" exit 1'")).exits(0);
    world.run(&format!("run --task-id '{text}' tool write '@EVIL `#1`.txt' x err '{text}' exit 1")).exits(1);
    world.run(&format!("accept '{text}'")).exits(1);
    let summary = world.out(&format!("task '{text}' --markdown"));
    let mut quoted = 0;
    for event in Parser::new_ext(&summary, Options::all()) {
        match event {
            Event::Code(code) => quoted += usize::from(code.contains("EVIL")),
            Event::Text(words) => {
                assert!(!words.contains(['@', '#', '$', '`', '|']) && !words.contains("EVIL"), "{summary}")
            }
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. }) => {
                panic!("{summary}")
            }
            _ => {}
        }
    }
    assert!(quoted >= 7 && !summary.contains("\n::"), "{summary}");
}

#[test]
fn a_large_summary_fits_a_pull_request_and_keeps_the_call_that_failed() {
    let Some(world) = crate::work::accepting::workshop() else { return };
    world.run(&format!("order t --goal '{}'", "目标目标目标\n".repeat(1000))).exits(0);
    let writes: String = (0..150).map(|number| format!("write {}{number} x ", "n".repeat(60))).collect();
    world.run(&format!("run --task-id t tool {writes} exit 3")).exits(3);
    // Characters that take no cell make a row as large as it can be.
    for _ in 0..13 {
        world.run(&format!("run --no-changes --task-id t tool out '{}'", "\u{200b}".repeat(500))).exits(0);
    }
    let summary = world
        .run("task t --markdown")
        .exits(0)
        .stdout_has("| 1 | `tool` | **`failed`**")
        .stdout_has("150 files changed");
    assert!(summary.text().len() < 65_536);
    summary.stdout_has("more lines.*").stdout_has("more files.*").stdout_has("more calls.*").stdout_has("| 14 |");
}

#[test]
fn every_export_masks_prompts_arguments_deltas_and_the_task_id() {
    let (world, task) = (World::new(), "t-ACME-4242");
    world.write(".config/cli-gateway/config.toml", "[redact]\npatterns = ['ACME-[0-9]+']");
    world.streams(
        "claude",
        &[tool_call("ACME-4243", json!({ "password": "hunter2222" }), None), tool_result("ACME-4243", "plum-orchard")],
    );
    world.run(&format!("ask --task-id {task} --env MY_TOKEN=plum-orchard claude 'use ACME-4244'")).exits(1);
    let delta = |piece| json!({ "type": "message", "role": "assistant", "content": piece, "delta": true });
    world.streams("gemini", &[delta("key sk-012345"), delta("6789abcdefghij end")]);
    world.run(&format!("ask --task-id {task} gemini hi")).exits(1);
    for format in FORMATS {
        let masked = world.run(&format!("task {task} {format}")).exits(0).stdout_has("use [REDACTED]");
        ["ACME", "hunter2", "orchard", "sk-012345", "abcdefghij"].into_iter().fold(masked, crate::world::Ran::omits);
        world.run(&format!("task {task} {format} --no-redact")).exits(0).stdout_has("use ACME-4244");
    }
    world.run(&format!("task {task} --atif --no-redact")).stdout_has("key sk-0123456789abcdefghij end");
}

#[test]
fn no_total_passes_off_a_part_as_the_whole() {
    let world = World::new();
    world.agent_says("claude", "a");
    world.agent_says("codex", "b");
    world.run("ask --task-id t claude hi").exits(0);
    assert_has!(world.json("task t --atif")["final_metrics"], { "total_cost_usd": 0.25, "total_prompt_tokens": 10 });
    assert_has!(world.spans("t")[1], { "cli_gateway.task.cost_usd": 0.25 });
    world.run("ask --task-id t codex hi").exits(0);
    world.run("task t --markdown").stdout_has("at least $0.2500 (1 of 2 calls had no price)");
    let metrics = &world.json("task t --atif")["final_metrics"];
    assert_has!(metrics, { "total_cost_usd": null, "total_prompt_tokens": 20 });
    assert_has!(metrics["extra"], { "cost_usd": 0.25, "unpriced_calls": 1 });
    assert_has!(world.spans("t")[2], { "cli_gateway.task.cost_usd": null, "cli_gateway.task.unpriced_calls": "1" });
}

#[test]
fn a_subagent_is_a_trajectory_of_its_own_and_its_tools_lie_under_its_starter() {
    for name in ["subagent", "background"] {
        let world = World::new();
        world.replays_fixture("claude", &format!("claude-2.1.358/{name}"));
        world.run("ask --task-id t claude hi").exits(0);
        let trajectory = world.json("task t --atif");
        let (step, subagent) = (&trajectory["steps"][1], &trajectory["subagent_trajectories"][0]);
        assert_has!(step["observation"]["results"][0], {
            "source_call_id": step["tool_calls"][0]["tool_call_id"],
            "subagent_trajectory_ref": [{ "trajectory_id": text(&subagent["trajectory_id"]) }],
        });
        assert_eq!(subagent["steps"][0]["tool_calls"][0]["function_name"], "Bash");
        let spans = world.spans("t");
        let [starter, inner, call, task] = &spans[..] else { panic!("{spans:?}") };
        for (child, parent) in [(inner, starter), (starter, call), (call, task)] {
            assert_eq!(child["parentSpanId"], parent["spanId"]);
        }
    }
}

#[test]
fn several_calls_are_embedded_with_their_answers_cut_to_size() {
    let world = World::new();
    world.agent_says("claude", "收到");
    world.run("ask --task-id t claude hi").exits(0);
    world.run("run --quiet --task-id t tool fill 3000000 out end err oops exit 2").exits(2);
    let trajectory = world.json("task t --atif");
    let calls = &trajectory["subagent_trajectories"];
    assert_eq!(column(&calls[0]["steps"], "message"), json!(["hi", "收到", "ok, exit code 0"]));
    let output = text(&calls[1]["steps"][1]["message"]);
    assert!(output.len() < 66_000 && output.contains("cut here") && output.ends_with("xend"));
    assert_has!(calls[1]["steps"][2], { "message": "failed, exit code 2", "extra": { "stderr": "oops" } });
    let reference = &trajectory["steps"][2]["observation"]["results"][0]["subagent_trajectory_ref"][0];
    assert_eq!(reference["trajectory_id"], calls[1]["trajectory_id"]);
}

#[test]
fn tools_that_end_late_or_never_and_odd_arguments_are_all_there() {
    let world = World::new();
    let mut lines = vec![tool_call("late", json!("text"), None), tool_call("never", Value::Null, Some("never"))];
    for number in 0..1100 {
        lines.extend([tool_call("same", json!({ "n": number }), None), tool_result("same", "")]);
    }
    lines.push(tool_result("late", "at last"));
    world.streams("claude", &lines);
    world.run("ask --task-id t claude hi").exits(1);
    let trajectory = world.run("task t --atif").stdout_has("at last").json();
    assert_eq!(trajectory["steps"][1]["tool_calls"][0]["arguments"], json!({ "input": "text" }));
    let spans = world.spans("t");
    let ids: std::collections::HashSet<&str> = spans.iter().map(|span| text(&span["spanId"])).collect();
    assert_eq!((spans.len(), ids.len()), (1104, 1104));
    let unfinished: Vec<_> = spans.iter().filter(|span| span["error.type"] == "no_result").collect();
    assert_eq!(column(&json!(unfinished), "gen_ai.tool.call.id"), json!(["never"]));
}

#[test]
fn a_trace_has_real_times_nesting_links_and_lasting_ids() {
    let world = World::new();
    world.run("run --task-id other tool out a").exits(0);
    world.run("run --task-id t --bond last tool pause 20 call cli-gateway run tool out b ;").exits(0);
    let before = world.spans("t");
    world.run("run --task-id t --bond last tool exit 3").exits(3);
    let (spans, task) = (world.spans("t"), world.json("task t --json"));
    let [outer, inner, failed, root] = &spans[..] else { panic!("{spans:?}") };
    assert_eq!(before[..2], spans[..2]);
    assert_has!(before[2], { "spanId": root["spanId"], "traceId": root["traceId"] });
    assert_eq!(inner["parentSpanId"], outer["spanId"]);
    let started: jiff::Timestamp = text(&task["atoms"][0]["timestamp"]).parse().unwrap();
    assert_eq!(i128::from(nanos(outer, "start")), started.as_nanosecond());
    assert_eq!(task["atoms"][0]["duration_ms"], (nanos(outer, "end") - nanos(outer, "start")) / 1_000_000);
    let other = &world.spans("other")[0];
    assert_ne!(other["traceId"], root["traceId"]);
    assert_has!(outer["links"][0], { "traceId": other["traceId"], "spanId": other["spanId"] });
    assert_eq!(failed["links"][0]["traceId"], root["traceId"]);
    assert_has!(failed, { "process.exit.code": "3", "error.type": "other", "name": "run tool" });
}

#[test]
fn an_unknown_task_exports_nothing() {
    let world = World::new();
    for format in FORMATS {
        world.run(&format!("task none {format}")).exits(1).prints("").stderr_has("has the task `none`");
    }
    world.run("task none --no-redact").exits(2);
    world.run("task none --atif --otlp").exits(2);
}
