//! `task` without an id.

use std::fs;

use serde_json::{Value, json};

use crate::work::accepting::ordered;
use crate::world::{World, assert_fits, assert_has, column};

fn outcome(world: &World) -> Value {
    world.json("task --json")[0]["outcome"].clone()
}

#[test]
fn the_list_has_each_tasks_cost() {
    let world = World::new();
    for cli in ["claude", "codex"] {
        world.agent_says(cli, "Done.");
        world.run(&format!("ask --task-id t {cli} Go.")).exits(0);
    }
    let tasks = world.json("task --json");
    assert_fits("tasks", &tasks);
    assert_has!(tasks[0], { "task": "t", "atoms": 2, "outcome": "ok" });
    assert_eq!(tasks[0]["spend"], world.json("task t --json")["spend"]);
    world.run("task").stdout_has("$0.2500+").stderr_has("1 of 2 calls had no price");
}

#[test]
fn since_chooses_tasks_and_keeps_their_older_calls() {
    let world = World::new();
    for task in ["t", "old", "t"] {
        world.run(&format!("run --task-id {task} tool")).exits(0);
    }
    let latest = world.json("task --json")[0]["timestamp"].clone();
    let tasks = world.json(&format!("task --since {latest} --json"));
    assert_eq!((column(&tasks, "task"), &tasks[0]["spend"]["calls"]), (json!(["t"]), &json!(2)));
    world.run("task --since 9999-01-01 --json").exits(0).prints("[]\n");
    world.run("task t --since 1h").exits(2);
}

#[test]
fn without_a_chain_the_outermost_calls_decide() {
    let world = World::new();
    let running = world.start("run --task-id t tool touch began wait-for go");
    world.wait_for("began");
    assert_eq!(outcome(&world), "running");
    world.write("go", "");
    running.finish().exits(0);
    assert_eq!(outcome(&world), "ok");
    world.run("run --task-id t tool exit 1");
    world.run("run --task-id t tool");
    assert_eq!(outcome(&world), "failed");
}

#[test]
fn a_chains_latest_outcome_decides_and_a_missing_one_is_never_ok() {
    let world = World::new();
    world.chain("args = ['fail-without', 'fixed']");
    world.run_chain("").exits(1);
    assert_eq!(outcome(&world), "failed");
    world.write("fixed", "");
    world.run_chain("--resume").exits(0);
    assert_eq!(outcome(&world), "ok");
    records(&world, "").for_each(|record| fs::remove_file(record).unwrap());
    assert_eq!(outcome(&world), "untrusted");
}

fn records(world: &World, kind: &'static str) -> impl Iterator<Item = std::path::PathBuf> + use<> {
    let paths = fs::read_dir(world.logs()).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(move |path| {
        path.extension().is_some_and(|end| end == "record")
            && path.file_name().unwrap().to_str().unwrap().contains(kind)
    })
}

#[test]
fn work_is_not_listed_as_accepted_once_a_call_that_it_rests_on_is_gone() {
    let Some(world) = ordered("--keep-green --check tool") else { return };
    let author = world.fix().log();
    world.accepts();
    let check = world.json("task t --json")["atoms"][2]["log_path"].as_str().unwrap().into();
    for log in [author, check] {
        let text = fs::read(&log).unwrap();
        fs::remove_file(&log).unwrap();
        assert_eq!(outcome(&world), "untrusted");
        world.run("task").stderr_has("is missing from the log folder");
        fs::write(&log, "no log").unwrap();
        assert_eq!(outcome(&world), "untrusted");
        fs::remove_file(&log).and_then(|()| fs::write(&log, text)).unwrap();
        assert_eq!(outcome(&world), "accepted");
    }
}

#[test]
fn an_order_decides_over_the_calls() {
    let Some(world) = ordered("--keep-green --check tool") else { return };
    world.fix();
    assert_eq!(outcome(&world), "open");
    world.accepts();
    assert_eq!(outcome(&world), "accepted");
    world.delegate("write tests/new.txt x line done").exits(0);
    assert_eq!(outcome(&world), "stale");
    world.rejects("tests/new.txt");
    assert_eq!(outcome(&world), "rejected");
    let order = records(&world, "order").next().unwrap();
    let altered = fs::read_to_string(&order).unwrap().replace("Fix it.", "Fix us.");
    fs::remove_file(&order).and_then(|()| fs::write(&order, altered)).unwrap();
    assert_eq!(outcome(&world), "untrusted");
}
