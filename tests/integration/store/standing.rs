//! Every view gives one answer about a task, and `prune` does not change it.

use std::fs;

use crate::work::accepting::ordered;
use crate::world::{World, assert_has};

#[track_caller]
fn assert_stands(world: &World, outcome: &str) {
    assert_has!(world.json("task --json")[0], { "task": "t", "outcome": outcome });
    assert_has!(world.json("task t --json"), { "outcome": outcome });
    assert_has!(world.json("task t --atif")["extra"]["task"], { "outcome": outcome });
    world.run("task t").stdout_has(&format!("outcome: {outcome}"));
    world.run("task t --markdown").stdout_has(&format!("`t`: {outcome}"));
    world.run("task t --html").stdout_has(&format!("<b>{outcome}"));
}

#[test]
fn work_is_accepted_only_while_the_tree_holds_it() {
    let Some(world) = ordered("") else { return };
    world.fix();
    world.accepts();
    world.write("project/README.md", "no part of the work");
    assert_stands(&world, "accepted");
    world.write("project/src/lib.txt", "undone");
    assert_stands(&world, "stale");
    world.write("project/src/lib.txt", "fixed");
    assert_stands(&world, "accepted");
}

#[test]
fn the_loss_of_another_tasks_log_is_not_held_against_the_work() {
    let Some(world) = ordered("") else { return };
    fs::remove_file(world.run("run --task-id other tool").log()).unwrap();
    world.fix();
    world.accepts();
    assert_stands(&world, "accepted");
}

#[test]
fn an_altered_log_is_not_shown_as_true() {
    let world = World::new();
    let log = world.run("run --task-id t tool line failed").log();
    fs::write(&log, fs::read_to_string(&log).unwrap().replace("\nfailed", "\npassed")).unwrap();
    for view in ["task t", "task t --tree", "task t --graph", "task t --json", "replay last"] {
        world.run(view).exits(1);
    }
    world.run("prune --max-size 0");
    world.run("verify --all").exits(1);
}

#[test]
fn prune_spares_an_open_order_and_takes_accepted_work_whole() {
    let Some(world) = ordered("") else { return };
    world.fix();
    world.run("prune --max-size 0").exits(0);
    world.accepts();
    let last = world.delegate("fill 400000 line done").exits(0).log();
    world.run("prune --max-size 0").exits(0);
    assert_stands(&world, "stale");

    world.accepts();
    let all_but_one = fs::metadata(last).unwrap().len() + 100;
    world.run(&format!("prune --max-size {all_but_one}")).exits(0);
    assert_eq!(world.calls(), 0);
    world.run("verify --all").exits(0);
}
