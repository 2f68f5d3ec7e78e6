//! What earlier releases and the Python tool stored must open for good.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::world::{World, assert_has, column, source, text};

fn world_with(fixtures: &str) -> (World, Value) {
    let world = World::new();
    world.copy_in(&format!("tests/fixtures/{fixtures}"), ".cli-gateway/logs");
    let expected = world.read(".cli-gateway/logs/expected.json").parse().unwrap();
    (world, expected)
}

#[test]
fn python_logs_list_replay_and_are_never_called_verified() {
    let (world, expected) = world_with("python-logs");
    let logs = expected["logs"].as_array().unwrap();
    assert_eq!(world.calls(), logs.len());
    for log in logs {
        let (file, view) = (text(&log["file"]), |view| world.run(&format!("replay {} {view}", text(&log["file"]))));
        // The Python tool wrote a line break in an argument as a space.
        let argv: Vec<String> =
            log["argv"].as_array().unwrap().iter().map(|arg| text(arg).replace('\n', " ")).collect();
        assert_has!(view("--json").json(), {
            "argv": argv, "exit_code": log["exit_code"], "state": log["state"], "task": log["task_recorded"],
        });
        if log["ambiguous"] == true {
            view("--stdout").says("ambiguous");
        } else {
            view("--stdout").prints(text(&log["stdout"]));
            view("--stderr").prints(text(&log["stderr"]));
        }
        world.run(&format!("verify {file}")).exits(1).says("unsealed");
    }
}

#[test]
fn python_logs_join_their_task_with_new_calls() {
    let (world, _) = world_with("python-logs");
    world.run("run --task-id fix-login --bond 71a078c3 tool").exits(0);
    world.run("task fix-login").says("task fix-login: 4 atoms | formula: claude×2 + ");
    assert!(column(&world.events("5debcc5d"), "kind").as_array().unwrap().contains(&json!("tool_call")));
}

#[test]
fn a_foreign_file_breaks_no_listing() {
    let world = World::new();
    world.run("run --task-id t tool").exits(0);
    for (name, contents) in [("empty", &b""[..]), ("notes", b"# task: t\n\xff"), ("half", b"# command: x\n")] {
        world.write(&format!(".cli-gateway/logs/{name}.log"), contents);
        world.run(&format!("replay {name}")).exits(2).says("is not a cli-gateway log");
    }
    fs::create_dir(world.logs().join("folder.log")).unwrap();
    assert_eq!(world.calls(), 1);
    world.run("task t").says("1 atom");
    world.run("verify --all").exits(0);
}

#[test]
fn format_1_opens_whole() {
    let (world, expected) = world_with("format-1");
    world.run("verify --all").exits(0).says("1 pruned");
    for (id, call) in expected.as_object().unwrap() {
        assert_has!(world.json(&format!("replay {id} --json")), (call["result"]));
        for stream in ["stdout", "stderr", "stdin"] {
            assert_eq!(hex(&world.run(&format!("replay {id} --{stream}")).0.stdout), text(&call[stream]), "{id}");
        }
        world.run(&format!("verify {id}")).exits(call["result"]["seal"].is_null().into());
    }
}

fn hex(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A second reader, which follows `docs/log-format.md` and shares no code with the first.
#[test]
fn the_seal_can_be_recomputed_from_the_manual() {
    let world = World::new();
    world.write("bytes", b"\xff--- STDERR ---\n# seal: 0");
    let log = fs::read_to_string(world.feed("run --stdin record tool file bytes err e size", "in").log()).unwrap();
    assert!(fs::read_to_string(source("docs/log-format.md")).unwrap().contains("This is format 1."));
    let field =
        |text: &str, key: &str| text.split_once(&format!("\n# {key}: ")).unwrap().1.lines().next().unwrap().to_owned();
    let sizes: Vec<usize> = field(&log, "sizes").split(' ').map(|size| size.parse().unwrap()).collect();

    let (mut rest, mut covered) = (log.as_str(), String::new());
    for (marker, size) in
        [("STDOUT", sizes[0]), ("STDERR", sizes[1]), ("STDIN", field(&log, "stdin_size").parse().unwrap())]
    {
        let marker = format!("\n--- {marker} ---\n");
        let start = rest.find(&marker).unwrap() + marker.len();
        covered += &rest[..start];
        rest = &rest[start + size..];
    }
    let (last, seal) = rest.rsplit_once("# seal: ").unwrap();
    assert_eq!(hex((covered + last).as_bytes()), seal.trim_end());
    assert_eq!(field(&log, "stdin_digest"), format!("2 bytes, sha256 {}", hex(b"in")));

    let ledger = world.read(".cli-gateway/logs/ledger.txt");
    let (hash, entry) = ledger.trim_end().split_once(' ').unwrap();
    assert_eq!(hash, hex(format!("{} {entry}", "0".repeat(64)).as_bytes()));
}
