//! The real CLIs' streams, and mangled ones, through the shipped recipes.

use std::fs;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::calls::agents::stream_saying;
use crate::calls::endings::{leave_side_file, required_access};
use crate::world::{Launch, World, assert_fits, assert_has, column, seeded, source, text};

fn fixture(name: &str) -> Vec<u8> {
    fs::read(source(&format!("tests/fixtures/streams/{name}"))).unwrap_or_default()
}

/// The events between `question` and `answer`, less the `system` ones; `!` marks an error, and
/// `^` a subagent.
fn outline(events: &[Value]) -> String {
    let word = |event: &Value| {
        let failed = if event["payload"]["is_error"] == true { "!" } else { "" };
        format!("{}{failed}{}", text(&event["kind"]), if event["payload"]["parent"].is_null() { "" } else { "^" })
    };
    events[1..events.len() - 2].iter().filter(|event| event["kind"] != "system").map(word).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_real_stream_gives_its_events_answer_verdict_and_usage() {
    let expected: Value = toml::from_slice(&fixture("expected.toml")).unwrap();
    let folders = fs::read_dir(source("tests/fixtures/streams")).unwrap().map(|folder| folder.unwrap().path());
    let runs = folders.filter_map(|folder| fs::read_dir(folder).ok()).flatten().map(|file| file.unwrap().path());
    for run in runs.filter(|file| file.extension().is_some_and(|extension| extension == "cmd")) {
        let (cli, scenario) = (run.parent().unwrap().file_name().unwrap().to_str().unwrap(), run.file_stem().unwrap());
        let (name, world) = (format!("{cli}/{}", scenario.display()), World::new());
        let (call, stdout) =
            (serde_json::from_slice::<Value>(&fs::read(&run).unwrap()).unwrap(), fixture(&format!("{name}.stdout")));
        let argv: Vec<&str> = call["argv"].as_array().unwrap().iter().map(text).collect();
        let exit = call["exit"].as_i64().map(|code| if code < 0 { 128 - code } else { code }).unwrap();
        world.write("o", &stdout);
        world.write("e", fixture(&format!("{name}.stderr")));
        world.write("usage", fixture(&format!("{name}.usage")));
        let side_file = if run.with_extension("usage").exists() { leave_side_file(argv[0]) } else { &[] };
        world.play(argv[0], &[&["file", "o", "err-file", "e"], side_file, &["exit", &exit.to_string()]].concat());

        let result = world.command("run --observe --json --").args(&argv).ran().json();
        let (events, wanted) = (world.events("last"), &expected[&name]);
        let events = events.as_array().unwrap();
        let usage =
            ["input_tokens", "cached_tokens", "output_tokens", "cost_usd"].map(|figure| &result["usage"][figure]);
        let usage: Vec<&Value> = usage.into_iter().filter(|figure| !figure.is_null()).collect();
        let found = json!([name, result["verdict"], result["answer"], usage, outline(events), result["notes"]]);
        assert_eq!(found, json!([name, wanted["verdict"], wanted["answer"], wanted["usage"], wanted["events"], 0]));
        assert!(result["reasons"].to_string().contains(wanted["reason"].as_str().unwrap_or("[]")), "{name}: {result}");
        assert_fits("result", &result);
        assert_fits("event", events.last().unwrap());

        let mut open = Vec::new();
        for (seq, event) in events.iter().enumerate() {
            assert_eq!(event["seq"], seq);
            let payload = &event["payload"];
            if !payload["raw"].is_null() {
                assert_fits("event", event);
                let [start, end] = [0, 1].map(|end| payload["span"][end].as_u64().unwrap() as usize);
                assert_eq!(serde_json::from_slice::<Value>(&stdout[start..end]).unwrap(), payload["raw"]);
            }
            assert!(
                payload["parent"].is_null() || events.iter().any(|call| call["payload"]["id"] == payload["parent"])
            );
            match text(&event["kind"]) {
                "tool_call" => open.push(&payload["id"]),
                "tool_result" => drop(open.remove(open.iter().position(|id| **id == payload["id"]).expect(&name))),
                _ => {}
            }
        }
    }
}

#[test]
fn nothing_that_a_child_prints_loses_a_later_line() {
    let world = World::new();
    let noise = [
        &b"\x1b[1mWelcome\xff\r\n{\"type\":\"assi\n"[..],
        br#"{"type":"assistant","message":{"content":[{"type":"text","text":7}]}}"#,
        b"\n",
        &b"[".repeat(100_000),
        b"\n",
        br#"{"type":"result","result":"a\ud83d"}"#,
    ];
    world.write("o", noise.concat());
    world.play("claude", &["file", "o"]);
    assert_has!(world.json("ask --json claude hi"), { "answer": "a\u{fffd}", "verdict": "ok", "notes": 4 });
}

#[test]
fn an_enormous_line_gives_its_range_and_its_answer_still_replays() {
    let (world, answer) = (World::new(), "收\n".repeat(1_000_000));
    world.write("o", stream_saying("codex", &answer));
    world.play("codex", &["file", "o"]);
    world.run("ask codex hi").exits(0).prints(&answer);
    let events = world.events("last");
    assert_eq!(column(&events, "kind"), json!(["question", "system", "text", "result", "answer", "exit"]));
    assert!(events.to_string().len() < 10_000 && events[2]["payload"]["span"][1].as_u64() > Some(5_000_000));
}

#[test]
fn a_long_streams_sidecar_is_whole_and_its_log_verifies() {
    let world = World::new();
    world.write("o", fixture("claude-2.1.358/tools.stdout").repeat((6 << 20) / 10_000));
    world.play("claude", &["file", "o"]);
    let log = world.run("ask claude hi").exits(0).log();
    world.run("replay last --events").prints(fs::read(format!("{log}.events.jsonl")).unwrap());
    world.run("verify last").exits(0);
}

#[test]
fn plain_text_gets_no_event_for_each_line() {
    let world = World::new();
    world.run("run --observe tool line a line b").prints("a\nb\n");
    let events = world.events("last");
    assert_eq!(column(&events, "kind"), json!(["question", "answer", "exit"]));
    assert_eq!(events[1]["payload"]["text"], "a\nb\n");
}

const AGENTS: [&str; 15] = [
    "claude", "codex", "opencode", "kilo", "gemini", "qwen", "qoder", "goose", "mcode", "hermes", "crush", "copilot",
    "pi", "kimi", "vibe",
];

proptest! {
    #![proptest_config(seeded(4))]

    #[test]
    fn a_mangled_stream_always_ends_in_an_answer_and_an_exit(
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..30_usize, prop::sample::select(vec![
            "", "\n", "\"", "{", "]", "\\", "\\ud83d", "\0", "null", "1e999", "\":7,\"x",
        ])), 10..200),
        swap in prop::sample::select(vec![("\":\"", "\":[],\"_\":\""), ("\":{", "\":-1,\"_\":{"), ("\":[", "\":\"\",\"_\":[")]),
    ) {
        let world = World::new();
        let real = ["claude-2.1.358", "codex-0.177.3", "opencode-1.19.5", "gemini-0.72.0"].map(|cli| fixture(&format!("{cli}/tools.stdout")));
        let samples = ["goose", "mcode", "copilot", "pi", "kimi", "vibe"].map(|cli| fs::read(source(&format!("registry.d/{cli}.toml"))).unwrap());
        let whole = String::from_utf8([real.concat(), samples.concat()].concat()).unwrap();
        let mut stream = (whole.replace(swap.0, swap.1) + &whole).into_bytes();
        for (place, cut, insert) in edits {
            let at = place.index(stream.len() - cut);
            stream.splice(at..at + cut, insert.bytes());
        }
        world.write("o", stream);
        for agent in AGENTS {
            world.play(if agent == "qoder" { "qodercli" } else { agent }, &["file", "o"]);
            let log = world.run(&format!("ask --quiet {} {agent} hi", required_access(agent))).log();
            let events = fs::read_to_string(format!("{log}.events.jsonl")).unwrap();
            let kinds: Vec<_> = events.lines().map(|line| serde_json::from_str::<cli_gateway::Event>(line).unwrap().kind).collect();
            prop_assert!(kinds.ends_with(&[cli_gateway::EventKind::Answer, cli_gateway::EventKind::Exit]));
        }
    }
}
