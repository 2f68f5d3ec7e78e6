//! Steps that stream into one another.

use std::io::Read;

use crate::world::{World, assert_has, text};

#[test]
fn stages_stream_while_they_run_and_each_has_its_log() {
    let world = World::new();
    world.chain(
        "args = ['line', 'early', 'wait-for', 'go', 'fill', '3000000']
         args = ['cat'], bond = 'pipe'
         args = ['cat'], bond = 'pipe'",
    );
    let mut running = world.start("chain chain.toml");
    running.0.stdout.as_mut().unwrap().read_exact(&mut [0; 6]).unwrap();
    world.write("go", "");
    running.finish().exits(0).prints("x".repeat(3_000_000));
    assert_eq!(world.calls(), 3);
    world.out("logs").lines().for_each(|log| drop(world.run(&format!("verify '{log}' --contains early")).exits(0)));
}

#[test]
fn a_failure_in_any_stage_fails_the_pipeline() {
    let world = World::new();
    world.chain("args = ['out', 'a', 'exit', '3']\nargs = ['cat'], bond = 'pipe'\nargs = []");
    let (statuses, result) = world.statuses("");
    assert_eq!(statuses, "failed ok skipped");
    assert_has!(result["steps"][0]["result"], { "exit_code": 3 });
}

#[test]
fn a_stage_that_has_read_enough_is_a_success() {
    let world = World::new();
    world.chain("args = ['count']\nargs = ['cat'], bond = 'pipe'\nargs = ['head'], bond = 'pipe'");
    let (statuses, result) = world.statuses("");
    assert_eq!(statuses, "ok ok ok");
    let last = &result["steps"][2]["result"];
    assert_has!(last, { "stdout_tail": "0 收到\n" });
    world.run(&format!("verify {}", text(&last["id"]))).exits(0);
}

#[test]
fn agents_can_be_stages() {
    let world = World::new();
    world.agent_echoes("claude");
    world.chain(
        "args = ['cat'], from = ['stdin']
         cli = 'claude', prompt = 'Say:', bond = 'pipe'
         args = ['upper'], bond = 'pipe'",
    );
    world.feed("chain chain.toml", "hi").exits(0).prints("SAY:\n\nHI");
    world.out("logs").lines().for_each(|log| drop(world.run(&format!("verify '{log}'")).exits(0)));
}
