//! `accept` of work that a chain did in worktrees and applied.

use crate::work::accepting::{ordered, workshop};
use crate::world::{World, column};

const FIX: &str = "id = 'a', worktree = true, args = ['write', 'src/lib.txt', 'fixed', 'line', 'done']";
const AGENT: &str = "cli = 'agent', prompt = 'Fix it.'";

fn fix_and_apply(world: &World, by: &str, options: &str) {
    world.chain(&format!("{FIX}, {by}\napply = 'steps.a'"));
    world.run_chain(options).exits(0);
}

#[test]
fn an_applied_patch_is_credited_to_the_tries_that_made_it_between_the_delegates_other_calls() {
    let Some(world) = ordered("") else { return };
    world.delegate("touch src/lib.txt line done").exits(0);
    world.chain(&format!(
        "id = 'a', worktree = true, {AGENT}, tries = 2, expect.contains = 'done',
             args = ['by-turn', '~/n', 'touch', 'src/lib.txt', 'line', 'no', 'or', 'touch', 'src/new', 'line', 'done']
         apply = 'steps.a'"
    ));
    let calls = column(&world.statuses("--task-id t").1["steps"][0]["calls"], "id");
    world.delegate("touch src/lib.txt line done").exits(0);
    let files = &world.run("accept t --json").exits(0).json()["files"];
    assert_eq!(files[0]["authors"].as_array().unwrap().len(), 3, "{files}");
    assert_eq!([&files[0]["authors"][1]["call"], &files[1]["authors"][0]["call"]], [&calls[0], &calls[1]]);
    world.run("task t --bundle ../t.zip").exits(0);
    assert_eq!(world.json("verify --bundle ../t.zip --json")["accepted"], true);
}

#[test]
fn an_edit_before_or_after_an_applied_patch_is_still_found() {
    for (before, after) in [("src/other", "../none"), ("../none", "src/lib.txt")] {
        let Some(world) = ordered("") else { return };
        world.write(&format!("project/{before}"), "by the operator");
        fix_and_apply(&world, AGENT, "--task-id t");
        world.write(&format!("project/{after}"), "by the operator");
        world.rejects("FAILED  authors");
    }
}

#[test]
fn a_patch_that_no_delegate_made_is_rejected() {
    let Some(world) = ordered("") else { return };
    world.delegate("line done").exits(0);
    fix_and_apply(&world, "cli = 'tool'", "--task-id t");
    world.rejects("a call that is no delegate's");
}

#[test]
fn a_patch_that_was_played_back_is_rejected() {
    let Some(world) = ordered("") else { return };
    fix_and_apply(&world, AGENT, "--task-id earlier");
    world.git("checkout .");
    world.delegate("line done").exits(0);
    world.run_chain("--task-id t --playback earlier").exits(0);
    world.rejects("a call that was played back");
}

#[test]
fn a_patch_that_was_made_before_the_order_is_rejected() {
    let Some(world) = workshop() else { return };
    world.chain(&format!("{FIX}, {AGENT}\nid = 'land', approve = true, apply = 'steps.a'"));
    world.run_chain("--task-id t").exits(75);
    world.run("order t --goal 'Fix it.'").exits(0);
    world.run_chain("--resume --approve land").exits(0);
    world.rejects("no call of this task since the order");
}

#[test]
fn a_patch_that_was_never_applied_is_no_work() {
    let Some(world) = ordered("") else { return };
    world.chain(&format!("{FIX}, {AGENT}"));
    world.run_chain("--task-id t").exits(0);
    world.rejects("nothing changed");
    world.write("project/src/lib.txt", "fixed");
    world.rejects("FAILED  authors");
}

#[test]
fn a_chain_may_run_inside_a_call_of_the_task_and_in_the_orders_own_worktree() {
    let Some(world) = workshop() else { return };
    let order = world.json("order t --goal 'Fix it.' --worktree --json");
    let file = world.path("chain.toml");
    world.chain(&format!("{FIX}, {AGENT}\napply = 'steps.a'"));
    let (root, file) = (crate::world::text(&order["root"]), file.display());
    world.run(&format!("run --task-id t --cwd '{root}' -- tool call cli-gateway chain '{file}' --task-id t")).exits(0);
    world.run("accept t --apply").exits(0);
    assert_eq!(world.read("project/src/lib.txt"), "fixed");
}
