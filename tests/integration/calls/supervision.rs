//! However a call ends, its record is kept and nothing is left behind.

use std::io::Read;
use std::process::Stdio;

use proptest::test_runner::TestRunner;
use serde_json::json;

use crate::world::{Launch, World, assert_has, column, seeded, until};

/// A child with a stubborn descendant that has left its session and lost its parent.
const FAMILY: &str = "tool call tool daemon tool stubborn hold orphan hang ';' wait-for orphan";

/// Limits count from the start, so on a busy machine a child may be ended before it is ready.
/// Doubles the limit until it was.
fn with_enough_time(ready: &str, line: impl Fn(f64) -> String) -> (World, crate::world::Ran) {
    let attempt = |seconds| {
        let world = World::new();
        let ran = world.run(&line(seconds));
        world.path(ready).exists().then_some((world, ran))
    };
    [0.5, 2.0, 8.0, 32.0].into_iter().find_map(attempt).expect("the child never got ready")
}

#[test]
fn a_timeout_keeps_the_output_and_ends_a_child_that_ignores_it() {
    let (world, ran) = with_enough_time("child", |limit| {
        format!("run --timeout {limit} tool stubborn out so-far hold child beat pulse")
    });
    ran.exits(124).prints("so-far");
    assert!(!world.is_held("child"));
    assert_has!(world.last(), { "state": "timed_out", "timed_out": true, "limit": "timeout", "stdout_tail": "so-far", "warnings": [] });
}

#[test]
fn a_timeout_ends_an_orphan_in_another_session() {
    let (world, ran) = with_enough_time("ready", |limit| format!("run --timeout {limit} {FAMILY} touch ready hang"));
    ran.exits(124);
    assert!(!world.is_held("orphan"));
}

#[test]
fn a_spec_can_set_the_limits() {
    let world = World::new();
    for (key, work, status, limit) in [
        ("default_timeout = 0.2", "hang", 124, "timeout"),
        ("idle_timeout = '200ms'", "hang", 124, "idle_timeout"),
        ("max_output = 1000", "count", 143, "max_output"),
    ] {
        world.spec("tool", key);
        assert_has!(world.run(&format!("run-cli --json tool {work}")).exits(status).json(), { "limit": limit });
    }
}

#[test]
fn the_output_limit_keeps_just_that_much() {
    let world = World::new();
    for via in ["pipe", "file"] {
        world
            .run(&format!("run --quiet --max-output 64KiB --capture-via {via} tool count"))
            .exits(143)
            .stderr_has("output limit");
        assert_eq!(world.run("replay last --stdout").0.stdout.len(), 64 << 10);
        assert_has!(world.last(), { "truncated": true, "state": "killed" });
    }
}

#[test]
fn a_background_process_is_left_alone_and_not_waited_for() {
    let world = World::new();
    let ran = world.run("run tool background tool hold job wait-for stop ';' wait-for job line hi");
    ran.exits(0).prints("hi\n").stderr_has("background process");
    assert!(world.is_held("job"));
    assert_has!(world.last(), { "success": true, "truncated": true });
    world.run("replay last").stdout_has("# warning: a background process");
    world.write("stop", "");
    until(|| !world.is_held("job"));
}

fn read_one_byte(world: &World, line: &str) -> crate::world::Ran {
    let mut running = world.start(line);
    running.0.stdout.take().unwrap().read_exact(&mut [0; 1]).unwrap();
    running.finish()
}

#[test]
fn a_reader_that_goes_away_closes_the_childs_pipe() {
    let world = World::new();
    read_one_byte(&world, "run tool count").exits(141);
    assert_has!(world.last(), { "state": "completed", "exit_code": 141 });
}

#[test]
fn a_reader_that_goes_away_ends_a_replay_quietly() {
    let world = World::new();
    std::fs::rename(world.run("run --quiet tool fill 3000000").log(), world.logs().join("big.log")).unwrap();
    assert_eq!(read_one_byte(&world, "replay big --stdout").exits(141).stderr(), "");
}

#[test]
fn a_stalled_reader_does_not_delay_a_timeout() {
    let world = World::new();
    let mut running = world.start("run --timeout 1 tool fill 900000000");
    until(|| running.0.try_wait().unwrap().is_some());
    running.finish().exits(124);
    world.run("verify last").exits(0);
}

#[test]
fn a_slow_reader_gets_everything_after_the_record_is_closed() {
    let world = World::new();
    let running = world.start("run --capture-via file tool fill 500000 touch done");
    world.wait_for("done");
    running.finish().exits(0).prints("x".repeat(500_000));
}

#[test]
#[cfg(not(target_os = "macos"))]
fn a_killed_gateway_leaves_a_lost_call_and_no_child() {
    let world = World::new();
    let mut running = world.start("run tool out so-far err too hold child hang");
    world.wait_for("child");
    until(|| world.last()["stderr_tail"] == "too" && world.last()["stdout_tail"] == "so-far");
    assert_has!(world.last(), { "state": "running", "exit_code": null });
    running.0.kill().unwrap();
    until(|| !world.is_held("child"));
    drop(running);
    assert_has!(world.last(), { "state": "lost", "stdout_tail": "so-far", "stderr_tail": "too", "verdict": "incomplete" });
    world.run("logs --state running").prints("");
    world.run("wait last").exits(125).stderr_has("lost");
    world.run("verify last").exits(1).stdout_has("unsealed");
}

#[test]
fn a_gateway_killed_at_any_moment_leaves_a_true_prefix() {
    let world = World::new();
    let output = ["收到\u{fffd}\0".repeat(9000).into_bytes(), b"\xff\n--- END ---\n# exit_code: 7\n".to_vec()].concat();
    world.write("output", &output);
    let line = "run --quiet tool file output err-file output pause 2 file output err-file output";
    let start = std::time::Instant::now();
    world.run(line).exits(0);
    let whole_call = start.elapsed();

    let kill_after = |share: f64| {
        let running = world.start(line);
        // No wait for a condition: the moment is what is being varied.
        std::thread::sleep(whole_call.mul_f64(share));
        drop(running);
        Ok(())
    };
    TestRunner::new(seeded(200)).run(&(0.0..1.3), kill_after).unwrap();

    // A child that was forked but had not started yet shares the lock for a moment.
    until(|| world.out("logs --state running").is_empty());
    let (gateway, whole) = (cli_gateway::Gateway::new().log_dir(world.logs()), output.repeat(2));
    let files = std::fs::read_dir(world.logs()).unwrap().map(|file| file.unwrap().path());
    for log in files.filter(|file| file.extension().is_some_and(|extension| extension == "log")) {
        let call = cli_gateway::replay(&gateway, &log).unwrap();
        let result = call.result().unwrap();
        assert!(result.state == cli_gateway::State::Lost || result.success, "{result:?}");
        for stream in [cli_gateway::Stream::Stdout, cli_gateway::Stream::Stderr] {
            let mut kept = Vec::new();
            call.stream(stream).read_to_end(&mut kept).unwrap();
            assert!(whole.starts_with(&kept) && (!result.success || kept == whole), "{}", log.display());
        }
    }
    world.run("verify --all").exits(0);
}

#[test]
fn two_hundred_calls_at_once_give_two_hundred_records() {
    let world = World::new();
    let start = |number| world.command(&format!("run tool out {number}")).stdout(Stdio::null()).start();
    (0..200).map(start).collect::<Vec<_>>().into_iter().for_each(|running| drop(running.finish().exits(0)));
    let tails = column(&world.json("logs --json"), "stdout_tail");
    assert!((0..200).all(|number| tails.as_array().unwrap().contains(&json!(number.to_string()))));
    world.run("verify --all").exits(0).stdout_has("200 intact");
}

#[test]
fn nothing_runs_if_its_log_cannot_be_written() {
    let world = World::new();
    world.write("file", "");
    world.run("run --dir file/logs tool touch ran").exits(125).stderr_has("nothing was run").omits("log=");
    assert!(!world.path("ran").exists());
}

#[test]
fn a_detached_call_can_be_followed_and_waited_for() {
    let world = World::new();
    let log = world.out("run --detach tool out one wait-for go out two exit 3");
    assert_eq!(world.out("logs --state running"), log);
    world.run("wait last --timeout 0.05").exits(124).stderr_has("still running");
    let mut follower = world.start("replay last --follow");
    follower.0.stdout.as_mut().unwrap().read_exact(&mut [0; 3]).unwrap();
    world.write("go", "");
    follower.finish().exits(0).prints("two");
    assert_eq!(world.run("wait last").exits(3).log(), log.trim_end());
    assert_has!(world.json("wait last --json"), { "stdout_tail": "onetwo" });
}

#[test]
fn a_detached_call_that_cannot_start_gives_its_status() {
    let world = World::new();
    world.run("run --detach no-such-tool").exits(127);
}

#[test]
fn cancel_ends_the_whole_tree() {
    let world = World::new();
    assert_has!(world.json(&format!("run --detach --json {FAMILY} hang")), { "state": "running" });
    world.wait_for("orphan");
    world.run("cancel last").exits(0);
    assert!(!world.is_held("orphan"));
    assert_has!(world.run("wait last --json").exits(143).json(), { "state": "cancelled" });
    world.run("cancel last").exits(0).stderr_has("not running");
}

#[test]
fn a_nested_call_inherits_its_task_and_folder() {
    let world = World::new();
    world.run("run --dir elsewhere --task-id t tool call cli-gateway run tool out inner").prints("inner");
    let atoms = &world.json("task t --json --dir elsewhere")["atoms"];
    assert_eq!(column(atoms, "parent"), json!([null, atoms[0]["id"]]));
}

#[cfg(unix)]
mod unix {
    use super::*;

    /// The test runner may itself have been started with signals ignored, as a shell's `&` does.
    #[allow(unsafe_code)]
    pub(crate) fn start_with(world: &World, line: &str, disposition: libc::sighandler_t) -> crate::world::Running {
        let set = move || {
            for signal in [libc::SIGINT, libc::SIGHUP, libc::SIGQUIT] {
                // SAFETY: both dispositions install no code.
                unsafe { libc::signal(signal, disposition) };
            }
            Ok(())
        };
        let mut command = world.command(line);
        // SAFETY: `signal` may be called between fork and exec.
        unsafe { std::os::unix::process::CommandExt::pre_exec(&mut command, set) }.start()
    }

    #[test]
    fn each_signal_is_passed_on_and_closes_the_record() {
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
            let world = World::new();
            let running = start_with(&world, "run tool out so-far touch ready hang", libc::SIG_DFL);
            world.wait_for("ready");
            running.signal(signal);
            running.finish().exits(128 + signal).stderr_has("seal=");
            assert_has!(world.last(), { "state": "cancelled", "exit_code": -signal, "stdout_tail": "so-far" });
            world.run("replay last").stdout_has(&format!("# child_exit_code: -{signal}\n"));
        }
    }

    #[test]
    fn a_child_that_traps_signals_stops_writing() {
        let world = World::new();
        let mut running = start_with(&world, "run tool stubborn hold child beat pulse", libc::SIG_DFL);
        world.wait_for("pulse");
        running.signal(libc::SIGINT);
        let before = world.read("pulse").len();
        until(|| world.read("pulse").len() > before + 5 || !world.is_held("child"));
        running.signal(libc::SIGINT);
        until(|| running.0.try_wait().unwrap().is_some());
        assert!(!world.is_held("child"));
        assert_has!(world.last(), { "state": "cancelled", "exit_code": -2 });
    }

    #[test]
    fn cancel_ends_what_a_lost_call_left() {
        let world = World::new();
        let running = world.start(&format!("run {FAMILY} hang"));
        world.wait_for("orphan");
        drop(running);
        assert!(world.is_held("orphan"));
        world.run("cancel last").exits(0).stderr_has("was lost");
        assert!(!world.is_held("orphan"));
    }

    #[test]
    fn a_signal_that_was_ignored_stays_ignored() {
        let world = World::new();
        let running = start_with(&world, "run tool touch ready wait-for go", libc::SIG_IGN);
        world.wait_for("ready");
        running.signal(libc::SIGHUP);
        running.signal(libc::SIGTERM);
        running.finish().exits(128 + libc::SIGTERM);
    }

    #[test]
    fn a_log_that_cannot_grow_ends_the_child_and_gets_no_receipt() {
        let world = World::new();
        let ran = world.shell("ulimit -f 64; cli-gateway run --quiet tool hold child count");
        ran.exits(125).stderr_has("what fitted").omits("log=");
        assert!(!world.is_held("child") && world.out("replay last --stdout").starts_with("0 收到\n1 收到\n"));
    }

    #[test]
    fn a_log_that_was_removed_gets_no_receipt() {
        World::new().shell("cli-gateway run -- sh -c 'rm -r .cli-gateway'").exits(125).omits("log=");
    }

    /// A debugger that holds a process at its exit keeps even a kill from ending it.
    #[test]
    #[cfg(target_os = "linux")]
    #[allow(unsafe_code, clippy::print_stderr)]
    fn a_process_that_cannot_be_ended_is_a_warning() {
        let world = World::new();
        let running = world.start("run tool touch ready hang");
        world.wait_for("ready");
        until(|| world.last()["pid"].is_u64());
        let (pid, none) = (world.last()["pid"].as_i64().unwrap() as i32, std::ptr::null_mut::<libc::c_void>());
        // SAFETY: neither request touches our memory. The hold ends with this thread at the latest.
        if unsafe { libc::ptrace(libc::PTRACE_SEIZE, pid, none, libc::PTRACE_O_TRACEEXIT as usize) } != 0 {
            return eprintln!("skipped: this system lets no test trace a process");
        }
        running.signal(libc::SIGTERM);
        running.finish().exits(128 + libc::SIGTERM).stderr_has("seal=");
        // SAFETY: as above.
        unsafe { libc::ptrace(libc::PTRACE_DETACH, pid, none, none) };
        assert_eq!(world.last()["warnings"][0], format!("these processes could not be ended: {pid}"));
        world.run("verify last --exit 143").exits(0);
    }

    /// Runs the script with its logs on a small disk, in a mount namespace of its own, if the system allows one.
    #[cfg(target_os = "linux")]
    #[allow(clippy::print_stderr)]
    fn on_tmpfs(world: &World, script: &str) -> Option<crate::world::Ran> {
        let mount = "mkdir -p disk && mount -t tmpfs -o size=256k none disk && export CLI_GATEWAY_LOG_DIR=disk";
        let run = |script| world.shell(&format!("unshare --mount --map-root-user sh -c '{mount} && {{ {script}; }}'"));
        if !run("true").0.status.success() {
            eprintln!("skipped: this system lets no test mount a tmpfs");
            return None;
        }
        Some(run(script))
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_full_disk_keeps_what_fitted_and_gives_no_receipt() {
        let world = World::new();
        let script = "cli-gateway run --quiet tool count; echo status $?; cli-gateway replay last --stdout";
        let Some(ran) = on_tmpfs(&world, script) else { return };
        ran.stdout_has("status 125\n0 收到\n1 收到\n").stderr_has("No space left").omits("log=");
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_read_only_disk_runs_nothing_and_can_still_be_read() {
        let world = World::new();
        let script = "cli-gateway run --task-id t tool; mount -o remount,ro disk; cli-gateway run tool touch ran; echo status $?; cli-gateway task t";
        let Some(ran) = on_tmpfs(&world, script) else { return };
        ran.exits(0).stdout_has("status 125\ntask t: 1 atom");
        assert!(!world.path("ran").exists());
    }
}

#[cfg(unix)]
pub(crate) use unix::start_with;
