//! The folder while it is pruned, locked, torn or full.

use std::fs::{self, File};
use std::thread;
use std::time::Duration;

use crate::world::{Launch, World, assert_has, until};

const LEDGER: &str = ".cli-gateway/logs/ledger.txt";

#[test]
fn a_torn_end_of_any_size_heals() {
    for torn in ["\0".repeat(4096), "x".repeat(70_000), "\0".repeat(5000) + "the end of a line\n"] {
        let world = World::new();
        world.run("run tool").exits(0);
        world.write(LEDGER, world.read(LEDGER) + &torn);
        world.run("verify --all").exits(0);
        world.run("run tool").exits(0);
        assert_has!(world.json("verify --all --json"), { "ok": true, "verified": 2 });
    }
}

#[test]
fn a_held_ledger_delays_a_line_and_does_not_lose_it() {
    let world = World::new();
    world.run("run tool").exits(0);
    let ledger = File::open(world.path(LEDGER)).unwrap();
    ledger.lock_shared().unwrap();
    world.run("run tool").exits(0).stderr_has("log=");
    drop(ledger);
    world.run("verify last").exits(0);
    world.run("verify --all").exits(0).stdout_has("2 intact, 0 pruned, 0 not in the ledger");
}

#[test]
fn a_prune_that_cannot_write_is_finished_by_the_next_and_excuses_no_deletion() {
    let world = World::new();
    world.run("run tool").exits(0);
    let ledger = File::open(world.path(LEDGER)).unwrap();
    ledger.lock_shared().unwrap();
    world.run("prune --max-size 0").stderr_has("run prune again");
    drop(ledger);
    world.run("verify --all").exits(0).stdout_has("a prune that has not finished");
    fs::remove_file(world.run("run tool").log()).unwrap();
    world.run("prune --older-than 1d").exits(0);
    assert_has!(world.json("verify --all --json"), { "ok": false, "pruned": 1, "unseen": [] });
}

#[test]
fn prune_spares_the_finished_steps_of_a_running_chain() {
    let world = World::new();
    world.write("c.toml", chain("'touch', 'began', 'wait-for', 'go'"));
    let running = world.start("chain c.toml");
    world.wait_for("began");
    world.run("prune --max-size 0").exits(0).stdout_has("removed 0 calls");
    world.write("go", "");
    running.finish().exits(0);
    world.run("prune --max-size 0").exits(0).stdout_has("removed 2 calls");
}

fn chain(second: &str) -> String {
    format!(
        "[[step]]\nid = 'a'\ncli = 'tool'\nargs = ['out', 'x']\n[[step]]\nid = 'b'\ncli = 'tool'\nargs = [{second}]\n"
    )
}

#[test]
fn prune_counts_and_removes_a_snapshot() {
    let world = World::new();
    let snapshot = world.run("run tool").log() + ".snapshot";
    fs::create_dir_all(format!("{snapshot}/deep")).unwrap();
    fs::write(format!("{snapshot}/deep/file"), [0; 100_000]).unwrap();
    world.run("prune --max-size 50KiB").exits(0).stdout_has("removed 1 call");
    assert!(!fs::exists(snapshot).unwrap());
}

#[test]
fn last_is_a_nested_call_only_from_inside_its_parent() {
    let world = World::new();
    let outer = world.run("run -- cli-gateway run tool out inner").exits(0).log();
    assert_has!(world.last(), { "log_path": outer });
    let id = world.last()["id"].as_str().unwrap().to_owned();
    world.command("replay last --json").env("CLI_GATEWAY_LINEAGE", id).ran().stdout_has("\"element\": \"tool\"");
}

#[test]
fn a_step_runs_again_once_its_spec_removes_a_variable_and_the_log_names_it() {
    let world = World::new();
    world.write("c.toml", chain("'touch', 'paid'"));
    let resume = || world.command("chain c.toml --resume").env("MINE", "1").ran().exits(0);
    resume();
    world.spec("tool", "env_remove = ['MINE', 'UNSET']");
    resume();
    resume();
    assert_eq!(world.read("paid"), "xx");
    let log = fs::read_to_string(world.last()["log_path"].as_str().unwrap()).unwrap();
    assert!(log.contains("\n# env_removed: [\"MINE\"]\n"), "{log}");
}

#[test]
fn calls_chains_prunes_and_readers_together_give_no_false_alarm() {
    let world = World::new();
    world.write("c.toml", chain("'cat'"));
    world.run("run --task-id t tool").exits(0);
    let lines = [
        "run --task-id t tool fill 20000",
        "chain c.toml --task-id t --json",
        "prune --max-size 30KiB",
        "prune --older-than 0",
        "verify --all",
        "task t --html",
        "task t --tree",
        "logs --json",
    ];
    let work = |mut seed: u64| {
        for _ in 0..25 {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            let line = lines[(seed >> 33) as usize % lines.len()];
            let running = world.start(line);
            if (seed >> 45).is_multiple_of(4) {
                thread::sleep(Duration::from_millis((seed >> 50) % 40));
                // Dropping it kills it.
                continue;
            }
            let ran = running.finish().omits("cannot use the record");
            // A prune may have taken the whole task.
            if !ran.stderr().contains("has the task `t`") {
                ran.exits(0);
            }
        }
    };
    thread::scope(|scope| (1..=4).for_each(|seed| drop(scope.spawn(move || work(seed)))));
    until(|| world.out("logs --state running").is_empty());
    world.run("prune --older-than 0").exits(0);
    assert_has!(world.json("verify --all --json"), { "ok": true, "failures": [] });
}

#[cfg(target_os = "linux")]
#[allow(clippy::print_stderr)]
mod linux {
    use super::*;

    /// Whether the system lets a test do this.
    fn allows(world: &World, script: &str) -> bool {
        let allowed = world.shell(script).0.status.success();
        if !allowed {
            eprintln!("skipped: this system does not allow `{script}`");
        }
        allowed
    }

    #[test]
    fn prune_frees_a_disk_with_no_free_byte() {
        let world = World::new();
        let mounted = "unshare --mount --map-root-user sh -c 'mkdir -p disk && mount -t tmpfs -o size=512k none disk";
        if !allows(&world, &format!("{mounted}'")) {
            return;
        }
        // Enough calls that their `pruned` lines need a new block.
        let script = "export CLI_GATEWAY_LOG_DIR=disk; for i in $(seq 30); do cli-gateway run tool; done;
            cat /dev/zero > disk/filler; cli-gateway prune --max-size 0 && cli-gateway verify --all";
        world.shell(&format!("{mounted}; {script}'")).exits(0).stdout_has("0 intact, 30 pruned");
    }

    fn injecting(world: &World, fault: &str, line: &str) -> Option<crate::world::Ran> {
        let strace = format!("strace -f -o /dev/null -e inject={fault}");
        allows(world, &format!("{strace} true")).then(|| world.shell(&format!("{strace} cli-gateway {line}")))
    }

    #[test]
    fn a_folder_without_sync_takes_calls_but_a_failed_sync_gives_no_receipt() {
        let world = World::new();
        for (error, status) in [("EOPNOTSUPP", 0), ("EINVAL", 0), ("EIO", 125)] {
            let Some(ran) = injecting(&world, &format!("fsync,fdatasync:error={error}"), "run tool") else { return };
            ran.exits(status);
        }
    }

    #[test]
    fn a_folder_without_locks_takes_calls_and_chains_and_refuses_a_prune() {
        for fault in ["flock:error=ENOLCK", "flock:error=EOPNOTSUPP"] {
            let world = World::new();
            world.write("c.toml", chain("'cat'"));
            let Some(ran) = injecting(&world, fault, "run -- cli-gateway logs --state running") else { return };
            ran.exits(0).stdout_has(".log").stderr_has("offers no file locks");
            injecting(&world, fault, "chain c.toml").unwrap().exits(0);
            injecting(&world, fault, "prune --max-size 0").unwrap().stderr_has("offers no file locks");
            assert_has!(world.json("verify --all --json"), { "ok": true, "verified": 4, "unseen": [] });
        }
    }

    #[test]
    fn a_prune_killed_at_each_step_leaves_a_true_ledger() {
        for step in ["rename,renameat,renameat2", "fdatasync", "unlink,unlinkat"] {
            let world = World::new();
            world.run("run tool").exits(0);
            world.run("run tool").exits(0);
            if injecting(&world, &format!("{step}:signal=KILL"), "prune --max-size 0").is_none() {
                return;
            }
            world.run("verify --all").exits(0);
            world.run("prune --max-size 0").exits(0);
            assert_has!(world.json("verify --all --json"), { "ok": true, "pruned": 2, "unseen": [] });
        }
    }
}
