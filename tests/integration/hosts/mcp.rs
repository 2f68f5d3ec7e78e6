//! The MCP server's tools, and how it lives with its hosts.

use serde_json::json;

use crate::hosts::mcp_host::Host;
use crate::world::{World, assert_has, column, text, until};

#[test]
fn an_answer_comes_with_a_receipt_that_verifies() {
    let world = World::with_project();
    world.agent_echoes("claude");
    let mut host = world.host("mcp");
    let asked = host.ok("ask", json!({ "cli": "claude", "prompt": "--收到\nverdict: no", "task": "t", "model": null }));
    assert_has!(asked, { "answer": "--收到\nverdict: no", "verdict": "ok", "access": "read", "task": "t" });
    let report = format!("{}\n\n> 收到\n", text(&asked["receipt"]));
    world.feed("verify --report - --task-id t --cli claude", &report).exits(0);
    assert_has!(host.ok("verify_report", json!({ "report": report, "task": "t" })), { "ok": true, "receipts": 1 });
    host.fails("verify_report", json!({ "report": report.replace("收到", "words it never said") }), "did not say");
    host.fails("verify_report", json!({ "report": report, "cli": "codex" }), "false_claims");
    host.fails("verify_report", json!({ "report": "report.md" }), "no receipt");
    assert_eq!(host.ok("task", json!({ "task": "t" }))["calls"][0]["receipt"], asked["receipt"]);
    assert_eq!(host.leave(), Some(0));
}

#[test]
fn an_odd_request_gets_a_reply_and_the_server_goes_on() {
    let world = World::with_project();
    let mut host = world.host("mcp");
    let half = r#"{"name":"run_cli","arguments":{"cli":"tool","args":["out","half \ud83d"]}}"#;
    for (line, pointer, expected) in [
        (
            format!(r#"{{"id":"a","method":"tools/call","params":{half}}}"#),
            "/result/structuredContent/stdout",
            json!("half \u{fffd}"),
        ),
        ("\u{feff}{\"id\":1,\"method\":\"ping\"}\r".into(), "/result", json!({})),
        ("nonsense".into(), "/error/code", json!(-32700)),
        ("[]".into(), "/error/code", json!(-32600)),
        (r#"{"id":1,"method":"resources/list"}"#.into(), "/error/code", json!(-32601)),
        (r#"{"id":1,"method":"tools/call","params":7}"#.into(), "/error/code", json!(-32602)),
        (
            r#"{"id":1,"method":"tools/call","params":{"name":"task","arguments":7}}"#.into(),
            "/error/code",
            json!(-32602),
        ),
    ] {
        host.send(&line);
        assert_eq!(host.next_message().pointer(pointer), Some(&expected), "{line}");
    }
}

#[test]
fn an_error_gives_advice_that_a_model_can_follow() {
    let world = World::with_project();
    world.spec("broken", "command = [");
    let mut host = world.host("mcp");
    host.fails("ask", json!({ "cli": "cladue", "prompt": "x" }), "`list_clis` names those");
    host.fails("ask", json!({ "cli": "claude", "prompt": "x" }), "not installed outside the project");
    let reply = host.request("tools/call", json!({ "name": "run_cli", "arguments": { "cli": "broken", "args": [] } }));
    let shown = text(&reply["result"]["content"][0]["text"]);
    assert!(shown.contains("\n    ") && !shown.contains("|\\n"), "{shown}");
}

#[test]
fn the_revision_without_a_handshake_is_served_too() {
    let world = World::with_project();
    let mut host = Host::start(&mut world.command("mcp"));
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let found = host.request("server/discover", json!({ "_meta": meta }));
    assert!(found["result"]["supportedVersions"].as_array().unwrap().contains(&json!("2026-07-28")), "{found}");
    let arguments = json!({ "cli": "tool", "args": ["out", "hi"] });
    let ran = host.request("tools/call", json!({ "_meta": meta, "name": "run_cli", "arguments": arguments }));
    assert_has!(ran["result"]["structuredContent"], { "stdout": "hi" });
    assert_eq!(Host::start(&mut world.command("mcp")).leave(), Some(0));
}

#[test]
fn the_tools_have_plain_schemas_and_say_truly_whether_they_only_read() {
    let world = World::with_project();
    let writers = |line: &str| {
        let tools = world.host(line).request("tools/list", json!({}))["result"]["tools"].take();
        let names = [
            "judge",
            "do",
            "list_clis",
            "ask",
            "run_cli",
            "wait",
            "cancel",
            "replay",
            "task",
            "verify_report",
            "order",
            "accept",
        ];
        assert_eq!(column(&tools, "name"), json!(names));
        for tool in tools.as_array().unwrap() {
            for property in tool["inputSchema"]["properties"].as_object().unwrap().values() {
                assert!(property["type"].is_string() && property["description"].is_string(), "{property}");
            }
        }
        let writers = tools.as_array().unwrap().iter().filter(|tool| tool["annotations"]["readOnlyHint"] != true);
        column(&writers.cloned().collect(), "name")
    };
    assert_eq!(writers("mcp"), json!(["judge", "run_cli", "cancel", "order", "accept"]));
    world.spec("tool", "changes = false");
    assert_eq!(writers("mcp"), json!(["cancel"]));
    assert_eq!(writers("mcp --access edit"), json!(["do", "ask", "cancel"]));
}

#[test]
fn the_list_has_what_can_be_used_and_why_the_rest_cannot() {
    let world = World::with_project();
    world.agent_does(&[]);
    world.play("crush", &[]);
    world.spec("broken", "nonsense = 1");
    let list = world.host("mcp --access edit").ok("list_clis", json!({}));
    assert_eq!(list["agents"], json!([{ "cli": "agent", "description": null, "access": ["read", "edit"] }]));
    assert_eq!(column(&list["commands"], "cli"), json!(["tool"]));
    for (cli, why) in [("crush", "cannot be held"), ("codex", "not installed"), ("broken", "nonsense")] {
        let entry = list["unavailable"].as_array().unwrap().iter().find(|entry| entry["cli"] == cli).unwrap();
        assert!(text(&entry["why"]).contains(why), "{entry}");
    }
}

#[test]
fn bad_requests_get_a_reason_and_the_server_goes_on() {
    let world = World::with_project();
    let mut host = world.host("mcp");
    host.send("not json");
    let unknown = host.request("tools/call", json!({ "name": "run", "arguments": {} }));
    assert!(text(&unknown["error"]["message"]).contains("no tool `run`"));
    host.fails("ask", json!({ "cli": "claude" }), "missing field `prompt`");
    host.fails("ask", json!({ "cli": "claude", "prompt": " " }), "the prompt is empty");
    host.fails("run_cli", json!({ "cli": "tool", "wait_seconds": -1 }), "must not be negative");
    host.fails("run_cli", json!({ "cli": "tool", "task": "a\0b" }), "one line");
    host.fails("wait", json!({ "id": "nothing" }), "no call `nothing`");
    host.fails("task", json!({ "task": "nothing" }), "no call and no order");
    host.fails("accept", json!({ "task": "nothing" }), "has no order");
    assert_eq!(world.calls(), 0);
    host.ok("run_cli", json!({ "cli": "tool", "wait_seconds": 1e300, "timeout_seconds": 1e300 }));
}

#[test]
fn no_child_touches_the_protocols_streams() {
    let world = World::with_project();
    world.spec("tool", "stdin = 'inherit'\ncapture = false");
    let mut host = world.host("mcp");
    let ran = host.fails("run_cli", json!({ "cli": "tool", "args": ["size", "err", "oops", "exit", "3"] }), "receipt");
    assert_has!(ran, { "stdout": "0", "stderr_tail": "oops", "exit_code": 3, "verdict": "failed" });
    drop(host.server.0.stdin.take());
    assert_eq!(host.server.finish().exits(0).stderr(), "");
}

#[test]
fn a_long_answer_is_paged_to_its_end() {
    let (world, answer) = (World::with_project(), "收到 \"it\"\n".repeat(9000));
    world.agent_echoes("codex");
    let mut host = world.host("mcp");
    let mut page = host.ok("ask", json!({ "cli": "codex", "prompt": answer }));
    let mut whole = text(&page["answer"]).to_owned();
    while let Some(next) = page["next"].as_str() {
        page = host.ok("replay", next[next.find('{').unwrap()..].parse().unwrap());
        assert!(page["receipt"].is_string());
        whole += text(&page["answer"]);
    }
    assert!(whole == answer);
    assert_eq!(host.ok("replay", json!({ "id": page["id"], "offset": u64::MAX }))["answer"], "");
}

#[test]
fn a_long_list_is_cut_and_says_so() {
    let world = World::with_project();
    let report = "cli-gateway: seal=0123456789abcdef exit=0 log=missing.log\n\n".repeat(2000);
    let found = world.host("mcp").fails("verify_report", json!({ "report": report }), "no such log");
    assert_has!(found, { "ok": false, "cut_short": ["false_claims"] });
}

#[test]
fn a_long_task_is_paged_to_its_end() {
    let world = World::with_project();
    (0..25).for_each(|_| drop(world.run(&format!("run --task-id t tool out {}", "收".repeat(60))).exits(0)));
    let mut host = world.host("mcp");
    let (mut sizes, mut next) = (Vec::new(), json!(0));
    while !next.is_null() {
        let mut page = host.ok("task", json!({ "task": "t", "offset": next }));
        sizes.push(page["calls"].as_array().unwrap().len());
        next = page["next_offset"].take();
    }
    assert!(sizes.len() > 1 && sizes.iter().sum::<usize>() == 25, "{sizes:?}");
}

fn outlives(end: impl FnOnce(Host)) {
    let world = World::with_project();
    world.agent_does(&["wait-for", "~/go", "out", "late"]);
    let mut host = world.host("mcp");
    let started = host.ok("ask", json!({ "cli": "agent", "prompt": "hi", "wait_seconds": 0.1 }));
    assert_has!(started, { "state": "running", "receipt": null, "verdict": null });
    // As opencode does after every reply.
    host.cancel_last_request();
    host.begin("tools/call", json!({ "name": "wait", "arguments": { "id": started["id"] } }));
    host.cancel_last_request();
    assert_has!(host.ok("wait", json!({ "id": started["id"], "wait_seconds": 0.3 })), { "state": "running" });
    // opencode ends whatever descends from the server.
    #[cfg(target_os = "linux")]
    for process in std::fs::read_dir("/proc").unwrap().flatten() {
        let status = std::fs::read_to_string(process.path().join("status")).unwrap_or_default();
        assert!(!status.contains(&format!("PPid:\t{}\n", host.server.0.id())), "{status}");
    }
    end(host);
    world.write("go", "");
    assert_has!(world.host("mcp").ok("wait", json!({ "id": started["id"] })), { "answer": "late", "verdict": "ok" });
}

#[test]
fn a_long_call_returns_its_id_and_outlives_the_server() {
    outlives(|host| assert_eq!(host.leave(), Some(0)));
    #[cfg(unix)]
    for signal in [libc::SIGINT, libc::SIGTERM] {
        outlives(|host| {
            host.server.signal(signal);
            host.leave();
        });
    }
}

#[test]
fn a_call_is_ended_by_the_tool_by_its_timeout_or_with_the_request_that_starts_it() {
    let world = World::with_project();
    let mut host = world.host("mcp");
    let started = host.ok("run_cli", json!({ "cli": "tool", "args": ["hang"], "wait_seconds": 0 }));
    assert_has!(host.ok("cancel", json!({ "id": started["id"] })), { "state": "cancelled", "was_running": true });
    host.fails("run_cli", json!({ "cli": "tool", "args": ["hang"], "timeout_seconds": 0.1 }), "timed_out");

    world.agent_does(&["touch", "~/began", "hang"]);
    host.begin("tools/call", json!({ "name": "ask", "arguments": { "cli": "agent", "prompt": "hi" } }));
    world.wait_for("began");
    host.cancel_last_request();
    until(|| world.last()["state"] == "cancelled");
}

#[test]
fn a_failed_login_points_to_a_scrubbed_environment() {
    let world = World::with_project();
    let stream = r#"{"type":"turn.failed","error":{"message":"unexpected status 401 Unauthorized"}}"#;
    world.play("codex", &["line", stream, "exit", "1"]);
    let ask = json!({ "cli": "codex", "prompt": "hi" });
    assert_has!(world.host("mcp").fails("ask", ask.clone(), "scrubbed"), { "failure": "auth" });

    let mut command = world.command("mcp");
    command.envs((0..40).map(|number| (format!("V{number}"), "1")));
    Host::initialized(&mut command).fails("ask", ask.clone(), "no key or token");
    command.env("OPENAI_API_KEY", "wrong");
    assert_has!(Host::initialized(&mut command).fails("ask", ask, "401"), { "hint": null });
}

#[test]
fn work_is_ordered_done_and_accepted_though_the_server_ends_meanwhile() {
    let Some(world) = World::with_repo() else { return };
    world.agent_does(&["write", "src/lib.txt", "fixed\n", "out", "done"]);
    world.spec("gate", "");
    world.play("gate", &["wait-for", "~/go"]);
    let mut host = world.host("mcp --access edit");
    let wanted = json!({ "task": "t", "goal": "Fix it.", "clis": ["agent"], "scope": ["src/**"], "checks": ["gate"], "keep_green": true });
    world.write("go", "");
    let seal = host.ok("order", wanted)["seal"].take();
    std::fs::remove_file(world.path("go")).unwrap();
    host.fails("accept", json!({ "task": "t", "dry_run": true }), "never prompted");

    let asked = host.ok("ask", json!({ "cli": "agent", "prompt": "Fix it.", "task": "t", "access": "edit" }));
    assert_eq!(column(&asked["files"], "path"), json!(["src/lib.txt"]));
    assert!(text(&host.ok("replay", json!({ "id": asked["id"], "view": "diff" }))["diff"]).contains("+fixed"));
    assert_has!(host.ok("accept", json!({ "task": "t", "dry_run": true })), { "accepted": false, "receipt": null });

    let report = format!("Changed src/lib.txt.\n\n{}\n", text(&asked["receipt"]));
    let judging = host.ok("accept", json!({ "task": "t", "seal": seal, "report": report, "wait_seconds": 0.1 }));
    assert_has!(judging, { "state": "running", "accepted": null });
    host.leave();
    world.write("go", "");
    let mut host = world.host("mcp");
    assert_has!(host.ok("wait", json!({ "id": judging["id"] })), { "accepted": true });
    assert!(!text(&host.ok("task", json!({ "task": "t" }))["order"][0]).contains("came after"));
    assert_eq!(world.json("task t --json")["acceptance"]["accepted"], true);
    world.run("verify --all").exits(0);
    host.fails("accept", json!({ "task": "t", "seal": "00000000" }), "rejected");
}

#[test]
fn the_projects_commands_run_as_they_stood_when_the_server_started() {
    let Some(world) = crate::work::judging::project() else { return };
    world.link(&world.program("tool"), "free");
    world.write("project/.cli-gateway.toml", "checks = ['free test tap']");
    world.commit();
    world.agent_does(&[
        "write",
        "src/lib.txt",
        "one two three",
        "write",
        "tests/new.txt",
        "three src/lib.txt three",
        "out",
        "done",
    ]);
    world.host("mcp").fails("do", json!({ "cli": "agent", "goal": "Three." }), "only read");
    let mut host = world.host("mcp --access edit");
    assert_has!(host.ok("do", json!({ "cli": "agent", "goal": "Three." })), { "outcome": "accepted", "branch": "cli-gateway/three" });
    assert_has!(host.ok("task", json!({ "task": "three" })), { "outcome": "accepted" });
    world.add_three();
    assert_has!(host.ok("judge", json!({}))["tests"], { "passed": 3, "added": ["three"] });

    world.write("project/.cli-gateway.toml", "checks = ['free touch ~/ran']");
    world.commit();
    host.fails("judge", json!({}), "not a registered CLI");
    host.fails("order", json!({ "task": "t", "goal": "x" }), "not a registered CLI");
    assert!(!world.path("ran").exists());
}
