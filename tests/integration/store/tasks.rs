//! Finding calls with `task` and `logs`.

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::world::{World, assert_has, column};

/// The ids of three calls of the task `修复`, the second bonded to the first. Another task follows them.
fn world_with_a_task() -> (World, [Value; 3]) {
    let world = World::new();
    world.agent_says("claude", "a");
    world.agent_says("codex", "b");
    let ids = ["codex", "--bond last claude", "claude"]
        .map(|cli| world.json(&format!("ask --json --task-id 修复 {cli} hi"))["id"].clone());
    world.run("run --task-id later tool").exits(0);
    (world, ids)
}

#[test]
fn a_task_has_its_calls_in_order_with_their_formula_and_totals() {
    let (world, ids) = world_with_a_task();
    assert!(world.out("task 修复").starts_with("task 修复: 3 atoms | formula: claude×2 + codex×1\n"));
    let task = world.json("task 修复 --json");
    assert_eq!(column(&task["atoms"], "atom"), json!(ids));
    assert_has!(task, { "usage": { "input_tokens": 30, "cached_tokens": 12, "output_tokens": 6, "cost_usd": 0.5 } });
    assert_has!(task["atoms"][1], { "bond": ids[0], "running": false, "question": "hi" });
}

#[test]
fn a_tasks_graph_shows_its_bonds() {
    let (world, ids) = world_with_a_task();
    assert_has!(world.json("task 修复 --graph"), { "links": [{ "source": ids[0], "target": ids[1], "kind": "bond" }] });
    world.run("task 修复 --mermaid").stdout_has("a1 --> a2\n");
}

#[test]
fn a_tasks_tree_shows_system_events_only_when_asked() {
    let (world, _) = world_with_a_task();
    world.run("task 修复 --tree").stdout_has("text        b").omits("system");
    world.run("task 修复 --tree --all").stdout_has("system");
}

#[test]
fn tasks_are_listed_newest_first() {
    let (world, _) = world_with_a_task();
    assert_eq!(column(&world.json("task --json"), "task"), json!(["later", "修复"]));
}

#[test]
fn an_unknown_task_fails() {
    let (world, _) = world_with_a_task();
    world.run("task none").exits(1);
}

#[test]
fn the_total_tells_the_calls_time_from_the_pauses_between_them() {
    let world = World::new();
    world.copy_in("tests/fixtures/format-1", ".cli-gateway/logs");
    world.run("task chain-20261226-044455-a834b544").stdout_has("total: 10ms in calls, 24ms from start to end");
}

#[test]
fn the_total_counts_the_time_of_a_call_inside_another_once() {
    let world = World::new();
    world.run("run --task-id t tool call cli-gateway run tool out inner ;").exits(0);
    let table = world.out("task t");
    assert!(table.contains("└ tool"), "{table}");
    let total = table.lines().find_map(|line| line.strip_prefix("total: ")).unwrap();
    let (busy, span) = total.split_once(" in calls, ").unwrap();
    assert_eq!(span, format!("{busy} from start to end"));
}

fn world_with_wide_and_control_characters() -> World {
    let world = World::new();
    world.play("工具", &["out", "\x1b]0;title\x07"]);
    world.run("run --observe --task-id t 工具 '\x1b[2J\x07'").exits(0);
    world.run("run --task-id t tool").exits(0);
    world
}

#[test]
fn no_view_prints_control_codes() {
    let world = world_with_wide_and_control_characters();
    for view in ["task t", "task t --tree", "task t --mermaid", "logs --long", "verify --contains '\x07' last"] {
        world.run(view).omits("\x1b").omits("\x07");
    }
}

#[test]
fn a_table_lines_up_with_wide_characters() {
    let world = world_with_wide_and_control_characters();
    let table = world.out("logs --long");
    let starts: Vec<usize> = table.lines().skip(1).map(|row| row[..row.find("completed").unwrap()].width()).collect();
    assert_eq!(starts, [table.find("STATE").unwrap(); 2]);
}

#[test]
fn each_filter_picks_its_calls() {
    let world = World::new();
    world.play("claude", &["line", r#"{"type":"result","is_error":true,"result":"\u6536\u5230"}"#]);
    let logs =
        ["run --task-id t tool rest needle", "run tool err haystack exit 1", "ask claude hi", "run no-such-tool"]
            .map(|line| world.run(line).log());
    for (filter, wanted) in [
        ("", &[3, 2, 1, 0][..]),
        ("--task-id t", &[0]),
        ("--cli tool", &[1, 0]),
        ("--state not_found", &[3]),
        ("--failed", &[3, 2, 1]),
        ("--failed -n 2", &[3, 2]),
        ("--grep ne+dle", &[0]),
        ("--grep '^haystack$'", &[1]),
        ("--grep 收到", &[2]),
        ("--since 1h --until 2999-01-01", &[3, 2, 1, 0]),
        ("--until 1h", &[]),
    ] {
        world
            .run(&format!("logs {filter}"))
            .exits(0)
            .prints(wanted.iter().map(|&at| format!("{}\n", logs[at])).collect::<String>());
    }
}

#[test]
fn a_bad_pattern_is_wrong_usage() {
    let world = World::new();
    world.run("logs --grep '('").exits(2).stderr_has("no regular expression");
}
