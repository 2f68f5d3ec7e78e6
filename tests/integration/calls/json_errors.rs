//! The gateway's own errors under `--json`.

use serde_json::{Value, json};

use crate::world::{World, assert_fits};

/// Also holds the line to what a program saw before there was such an object: no stdout, the words and the status.
fn error_of(world: &World, line: &str) -> Value {
    let plain = world.run(&line.replace(" --json", ""));
    let ran = world.run(line).prints("");
    let stderr = ran.stderr();
    let (words, object) = stderr.trim_end().rsplit_once('\n').unwrap_or_else(|| panic!("{line}: {stderr}"));
    assert_eq!(words.lines().next(), plain.stderr().lines().next(), "{line}");
    let object: Value = serde_json::from_str(object).unwrap_or_else(|_| panic!("{line}: {stderr}"));
    assert_fits("error", &object);
    let status = object["error"]["status"].as_i64().unwrap() as i32;
    let _ = (ran.exits(status), plain.exits(status));
    object["error"].clone()
}

#[test]
fn an_error_has_its_kind_and_the_argument_at_fault() {
    let world = World::new();
    world.write("notes.txt", "no log");
    let cases = [
        ("run --timeout 0 --json -- tool", json!(["usage", "--timeout", null, 2])),
        ("run --json --timeot 1 -- tool", json!(["syntax", "--timeot", null, 2])),
        ("run --json", json!(["syntax", "CMD", null, 2])),
        ("runn --json", json!(["syntax", "runn", null, 2])),
        ("run --json -- ''", json!(["usage", "CMD", null, 2])),
        ("run --json --cwd nowhere -- tool", json!(["usage", "--cwd", "not_found", 2])),
        ("run --json --cwd notes.txt -- tool", json!(["usage", "--cwd", "not_a_directory", 2])),
        ("run --json --env =1 -- tool", json!(["usage", "--env", null, 2])),
        ("run --json --task-id '' -- tool", json!(["usage", "--task-id", null, 2])),
        ("run --json --bond 没有 -- tool 没有", json!(["no_such_call", "--bond", null, 2])),
        ("run --json --dir notes.txt -- tool", json!(["io", "--dir", "already_exists", 125])),
        ("ask --json claude ' '", json!(["usage", "PROMPT", null, 2])),
        ("ask --json --prompt-file nowhere claude", json!(["usage", "--prompt-file", "not_found", 2])),
        ("replay nothing --json", json!(["no_such_call", "CALL", null, 2])),
        ("replay ./notes.txt --json", json!(["not_a_log", "CALL", null, 2])),
        ("verify --report nowhere --json", json!(["usage", "--report", "not_found", 2])),
        ("chain nowhere.toml --json", json!(["io", "FILE", "not_found", 125])),
        ("order t --goal ' ' --json", json!(["usage", "--goal", null, 2])),
        ("accept t --json", json!(["usage", "TASK", null, 2])),
    ];
    for (line, expected) in cases {
        let error = error_of(&world, line);
        assert_eq!(json!([error["kind"], error["argument"], error["cause"], error["status"]]), expected, "{line}");
    }
    assert_eq!(world.calls(), 0);
}

#[test]
fn an_error_has_its_place_and_what_may_have_been_meant() {
    let world = World::new();
    world.write("bad.toml", "[[step]]\nid = 3\n");
    let error = error_of(&world, "chain bad.toml --json");
    assert_eq!(
        json!([error["kind"], error["file"], error["line"], error["column"]]),
        json!(["invalid", "bad.toml", 2, 6])
    );
    assert_eq!(error_of(&world, "ask --json --access all claude hi")["candidates"], json!(["read", "edit", "full"]));
}

#[test]
fn only_the_gateways_own_error_under_its_own_json_is_an_object() {
    let world = World::new();
    for line in ["run --cwd nowhere tool --json", "run --timeout 0 -- tool --json", "replay nothing"] {
        world.run(line).exits(2).omits("{\"error\"");
    }
    world.run("run --json --help").exits(0).omits("{\"error\"");
    world.run("run --json -- tool exit 2").exits(2).omits("{\"error\"");
}
