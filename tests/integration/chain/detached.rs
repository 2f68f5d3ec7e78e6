//! `chain --detach`, and `wait` and `cancel` by task.

use serde_json::json;

use crate::world::{World, assert_fits, column};

#[test]
fn a_detached_chain_outlives_its_caller_and_wait_gives_its_outcome() {
    let world = World::new();
    world.chain("args = ['wait-for', 'go']\nargs = ['write', 'done', '{{ vars.who }}']");
    let task = world.out("chain chain.toml --detach --var who=收到");
    world.run(&format!("wait --task-id {task} --timeout 50ms")).exits(124).stderr_has("still running");
    world.write("go", "");
    world.run(&format!("wait --task-id {task}")).exits(0).stderr_has(": ok");
    assert_eq!(world.read("done"), "收到");
    assert_fits("task-status", &world.json(&format!("wait --task-id {task} --json")));
}

#[test]
fn stdin_and_the_registry_go_along() {
    let world = World::new();
    world.write("specs/other.toml", "command = 'tool'");
    world.chain("cli = 'other', from = ['stdin'], args = ['upper']");
    let started = world.feed("--registry specs chain chain.toml --detach --json --task-id t", "given").exits(0).json();
    assert_fits("chain-detached", &started);
    assert_eq!(started["task"], "t");
    world.run("wait --task-id t").exits(0);
    world.run("replay last --stdout").prints("GIVEN");
}

#[test]
fn a_chain_that_cannot_run_is_refused_at_once() {
    let world = World::new();
    world.chain("arg = []");
    world.run("chain chain.toml --detach").exits(125).prints("").stderr_has("chain.toml:3");
    world.chain("args = ['hold', 'held', 'hang']");
    world.out("chain chain.toml --detach --task-id t");
    world.run("chain chain.toml --detach --resume").exits(2).prints("").stderr_has("still going");
    world.run("cancel --task-id t").exits(0);
}

#[test]
fn wait_exits_as_the_chain_would_have() {
    let world = World::new();
    world.chain("args = ['exit', '3']");
    world.out("chain chain.toml --detach --task-id t");
    world.run("wait --task-id t").exits(1).stderr_has("exit code 3");
    world.chain("id = 'ship', args = ['touch', 'shipped'], approve = true");
    world.out("chain chain.toml --detach --task-id u");
    world.run("wait --task-id u").exits(75).stderr_has("--resume --approve ship");
    assert_eq!(world.out("chain chain.toml --detach --resume --approve ship"), "u\n");
    world.run("wait --task-id u").exits(0);
    assert_eq!(world.read("shipped"), "x");
}

#[test]
fn cancel_ends_the_calls_and_no_further_step_starts() {
    let world = World::new();
    world.chain("args = ['hold', 'step', 'hang'], allow_failure = true\nargs = ['touch', 'next']");
    world.out("chain chain.toml --detach --task-id t");
    world.out("run --detach --task-id t -- tool hold call hang");
    world.out("run --detach --task-id other -- tool hold other hang");
    ["step", "call", "other"].iter().for_each(|name| world.wait_for(name));
    world.run("cancel --task-id t").exits(0).stderr_has("stopped 1 chain and 1 call");
    assert_eq!(["step", "call", "other"].map(|name| world.is_held(name)), [false, false, true]);
    world.run("wait --task-id t").exits(143).stderr_has("cancelled");
    assert!(!world.path("next").exists());
    world.run("cancel --task-id t").exits(0).stderr_has("nothing of the task t is running");
    world.run("cancel --task-id other").exits(0);
}

#[test]
fn a_chain_that_died_has_no_outcome() {
    let world = World::new();
    world.chain("args = ['hold', 'step', 'wait-for', 'go']");
    let mut running = world.start("chain chain.toml --task-id t");
    world.wait_for("step");
    running.0.kill().unwrap();
    running.0.wait().unwrap();
    world.write("go", "");
    world.run("wait --task-id t").exits(125).stderr_has("died");
}

#[test]
fn a_task_without_a_chain_passes_only_if_all_its_calls_do() {
    let world = World::new();
    world.out("run --detach --task-id t -- tool out fine");
    world.run("wait --task-id t").exits(0).stderr_has("seal=");
    world.out("run --detach --task-id t -- tool pause 100 exit 3");
    assert_eq!(column(&world.run("wait --task-id t --json").exits(1).json()["calls"], "exit_code"), json!([0, 3]));
}

#[test]
fn a_step_that_waits_for_its_own_task_does_not_wait_for_itself() {
    let world = World::new();
    world.chain("args = ['call', 'cli-gateway', 'wait', '--task-id', 't']");
    world.run("chain chain.toml --task-id t").exits(0);
}

#[test]
fn an_unknown_task_is_wrong_usage() {
    let world = World::new();
    for command in ["wait", "cancel"] {
        world.run(&format!("{command} --task-id typo")).exits(2).stderr_has("`typo`");
        world.run(&format!("{command} last --task-id typo")).exits(2).stderr_has("cannot be used with");
    }
}
