//! Chains: a run that is killed at any moment goes on as if it had not been.
// There, a child outlives a gateway that is killed outright.
#![cfg(not(target_os = "macos"))]

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use proptest::prelude::*;

use crate::calls::agents::stream_saying;
use crate::world::{World, seeded, until};

/// Every call but a check has a command of its own, and leaves a mark in `~/calls`.
const STEPS: &str = "
    id = 'list', args = ['touch', '~/calls', 'line', 'short', 'line', 'longer']
    id = 'each', for_each = 'steps.list.lines', args = ['touch', '~/calls', 'line', '<{{ item }}>']
    id = 'attempt', for_each = 'steps.list.lines', cli = 'claude', args = ['--name={{ item }}'], prompt = 'Go.',
        worktree = true, tries = 2, pick = 'smallest', expect.scope = ['src/**'],
        expect.check = { cli = 'checker', args = ['touch', '~/calls', 'fail-without', 'src/first', 'fail-without', 'src/second'] }
    id = 'land', apply = 'steps.attempt'
    args = ['touch', '~/calls', 'cat', 'file', 'src/first', 'file', 'src/second'], from = ['each'], after = ['land']";
const CALLS: usize = 12;

fn new_world() -> Option<World> {
    let world = World::with_repo()?;
    world.spec("checker", "");
    world.link(&world.program("tool"), "checker");
    let said = stream_saying("claude", "Done.");
    let tries = ["if-arg", "--resume", "write", "src/second", "2\n", "or", "write", "src/first", "1\n"];
    world.play("claude", &[&["touch", "~/calls", "out", &said], &tries[..]].concat());
    world.chain(STEPS);
    Some(world)
}

/// Kills a run this long after the stand-ins have started so many calls in all.
fn run_and_kill(world: &World, calls: usize, delay: Duration) {
    let mut running = world.start(&world.chain_line("--resume --jobs 2"));
    until(|| world.marks("calls") >= calls || running.0.try_wait().unwrap().is_some());
    thread::sleep(delay);
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(10) })]

    #[test]
    fn a_killed_chain_ends_as_an_unbroken_one_and_repeats_no_finished_call(
        kills in prop::collection::btree_map(0..=CALLS, 0..80_u64, 2..5),
    ) {
        let Some(world) = new_world() else { return Ok(()) };
        for (calls, milliseconds) in kills {
            run_and_kill(&world, calls, Duration::from_millis(milliseconds));
        }
        world.run_chain("--resume").exits(0).prints("<short>\n<longer>\n1\n2\n");
        world.git("status --porcelain").prints("?? src/first\n?? src/second\n");
        world.assert_no_worktree_is_left();

        let mut finished = BTreeSet::new();
        for call in world.json("logs --json").as_array().unwrap() {
            let command = call["command"].to_string();
            if call["state"] == "completed" && !command.contains("checker") {
                prop_assert!(finished.insert(command.clone()), "{} ran twice", command);
            }
        }
        prop_assert_eq!(finished.len(), 8);
    }
}
