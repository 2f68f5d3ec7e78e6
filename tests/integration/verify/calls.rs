//! `verify` of calls and of the folder, and `prune`.

use std::fs;

use proptest::prelude::*;
use serde_json::Value;

use crate::world::{World, assert_has, id_of, seeded, text};

fn world_with_a_call() -> (World, Value) {
    let world = World::new();
    world.agent_says("codex", "He said \"80 pass\"\n收到");
    let result = world.json("ask --json --task-id t codex hi");
    (world, result)
}

#[test]
fn true_claims_pass_and_the_calls_facts_are_shown() {
    let (world, result) = world_with_a_call();
    let honest = format!(
        "verify last --seal {} --exit 0 --cli codex --task-id t --contains 'said \"80 pass\"\n收'",
        &text(&result["seal"])[..16]
    );
    world
        .run(&honest)
        .exits(0)
        .stdout_has(text(&result["program"]))
        .stdout_has(text(&result["cwd"]))
        .stdout_has(text(&result["timestamp"]));
}

#[test]
fn each_false_claim_fails_for_its_own_reason() {
    let (world, _) = world_with_a_call();
    for (claim, reason) in [
        ("--seal 00000000", "its seal is"),
        ("--exit 1", "its exit code is 0"),
        ("--cli claude", "its cli is codex"),
        ("--task-id other", "its task is t"),
        ("--contains '81 pass'", "in neither"),
    ] {
        world.run(&format!("verify last {claim}")).exits(1).stdout_has(reason);
    }
}

#[test]
fn a_copy_of_a_log_verifies_away_from_its_folder() {
    let (world, result) = world_with_a_call();
    fs::copy(text(&result["log_path"]), world.path("evidence.txt")).unwrap();
    assert_has!(world.json("verify --json --dir empty evidence.txt")[0], { "ok": true, "status": "verified" });
}

#[test]
fn an_unknown_call_is_wrong_usage() {
    let (world, _) = world_with_a_call();
    world.run("verify nothing").exits(2);
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn a_flipped_byte_a_cut_and_a_deletion_are_caught(place in any::<prop::sample::Index>(), flip in 1..=255_u8) {
        let world = World::new();
        let log = world.feed("run --stdin record tool out 收到 err e cat", b"in\xff").log();
        let whole = fs::read(&log).unwrap();
        let (at, mut flipped) = (place.index(whole.len()), whole.clone());
        flipped[at] ^= flip;
        for damaged in [&flipped[..], &whole[..at]] {
            fs::write(&log, damaged).unwrap();
            world.run(&format!("verify '{log}'")).exits(1);
            world.run("verify --all").exits(1).stdout_has("altered");
        }
        fs::remove_file(&log).unwrap();
        world.run("verify --all").exits(1).stdout_has("deleted");
    }
}

#[test]
fn a_step_fails_if_its_source_was_swapped_for_another_sealed_log() {
    let world = World::new();
    world.chain("args = ['out', 'real']\nargs = ['cat']");
    let (_, result) = world.statuses("");
    let [source, step] = [0, 1].map(|step| text(&result["steps"][step]["result"]["log_path"]));
    fs::copy(world.run("run tool out fake").log(), source).unwrap();
    world.run(&format!("verify '{step}'")).exits(1).stdout_has("gave something else");
    world.run(&format!("verify '{source}'")).exits(1).stdout_has("it was sealed as");
}

#[test]
fn the_ledger_is_consulted_however_a_call_is_named() {
    let world = World::new();
    let (first, second) = (world.run("run tool out one").log(), world.run("run tool out two").log());
    fs::copy(&first, &second).unwrap();
    let id = id_of(&second);
    for call in [&second, id, &id[id.len() - 8..]] {
        let found = world.run(&format!("verify --json '{first}' '{call}'")).exits(1).json();
        assert_has!(found[0]["checks"][1], { "claim": "the ledger has this seal", "ok": true });
        assert_has!(found[1]["checks"][1], { "claim": "the ledger has this seal", "ok": false });
    }
}

const LEDGER: &str = ".cli-gateway/logs/ledger.txt";

/// Three calls, with a line that a crash cut before the third.
struct CutLedger {
    world: World,
    first_line: String,
    second_log: String,
    /// Verifies the folder against the head that it had after the second call.
    check: String,
}

impl CutLedger {
    fn new() -> Self {
        let world = World::new();
        world.run("run tool").exits(0);
        let first_line = world.read(LEDGER);
        let second_log = world.run("run tool").log();
        let check = format!("verify --all --head {}", text(&world.json("verify --all --json")["head"]));
        world.write(LEDGER, world.read(LEDGER) + "a line that a crash cut");
        world.run("run tool").exits(0);
        Self { world, first_line, second_log, check }
    }
}

#[test]
fn a_line_that_a_crash_cut_leaves_the_ledger_whole() {
    let CutLedger { world, check, .. } = CutLedger::new();
    world.run(&check).exits(0).stdout_has("3 intact");
}

#[test]
fn a_ledger_without_its_first_line_is_broken() {
    let CutLedger { world, first_line, .. } = CutLedger::new();
    world.write(LEDGER, &world.read(LEDGER)[first_line.len()..]);
    world.run("verify --all").exits(1).stdout_has("the chain breaks");
}

#[test]
fn a_head_kept_elsewhere_shows_a_ledger_that_was_cut() {
    let CutLedger { world, first_line, second_log, check } = CutLedger::new();
    world.write(LEDGER, first_line);
    fs::remove_file(second_log).unwrap();
    world.run("verify --all").exits(0).stdout_has("1 not in the ledger");
    world.run(&check).exits(1).stdout_has("not in the chain");
}

#[test]
fn prune_without_a_limit_is_wrong_usage() {
    let world = World::new();
    world.run("run tool").exits(0);
    world.run("prune").exits(2);
    assert_eq!(world.calls(), 1);
}

#[test]
fn prune_takes_the_oldest_and_spares_what_runs_or_is_not_ours() {
    let world = World::new();
    let running = world.out("run --detach tool wait-for go");
    let old = world.run("run --quiet --observe tool fill 100000").log();
    let new = world.run("run tool").log();
    let foreign = ["notes.log", "20200101-000000-x-00000000.log", "20200101-000000-x-00000000.log.bak"];
    let foreign = foreign.map(|name| world.write(&format!(".cli-gateway/logs/{name}"), "mine"));

    world.run("prune --older-than 1d").exits(0).stdout_has("removed 0 calls");
    world.run("prune --max-size 0 --dry-run").exits(0).stdout_has("would remove 2 calls");
    world.run("prune --max-size 50KiB").exits(0).stdout_has(&old);
    assert!(!fs::exists(format!("{old}.events.jsonl")).unwrap());
    world.run("logs").prints(format!("{new}\n{running}"));
    world.run("prune --older-than 0").exits(0);
    world.write("go", "");
    world.run("wait last").exits(0);
    world.run("verify --all").exits(0).stdout_has("1 intact, 2 pruned");
    assert!(foreign.iter().all(|file| file.exists()));
}

#[test]
fn a_sealed_log_that_was_edited_to_say_running_is_altered() {
    let world = World::new();
    let log = world.run("run --task-id t tool out bad").exits(0).log();
    fs::write(&log, fs::read_to_string(&log).unwrap().replace("# state: completed", "# state: running")).unwrap();
    world.run("verify --all").exits(1).stdout_has("altered: the header or trailer does not match the seal");
    assert_has!(world.run("verify last --json").exits(1).json()[0], { "status": "failed" });
    world.run("task t --markdown").stdout_has("`t`: untrusted");
}
