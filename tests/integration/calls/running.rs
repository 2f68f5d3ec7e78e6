//! `run` and `replay`: what a call prints, and what its record keeps.

use std::fs;

use proptest::prelude::*;
use serde_json::json;

use crate::world::{Launch, World, assert_fits, assert_has, column, seeded, text};

#[test]
fn output_passes_through_and_a_receipt_follows_on_its_own_line() {
    let world = World::new();
    let ran = world.run("run -- tool out 'no newline' err oops exit 3").exits(3).prints("no newline");
    let receipt = regex::Regex::new(
        r"^oops\ncli-gateway: seal=[0-9a-f]{16} exit=3 duration=\d+ms log=.+-tool-[0-9a-f]{8}\.log\n$",
    );
    assert!(receipt.unwrap().is_match(&ran.stderr()), "{}", ran.stderr());
    world.run("replay last --stdout").prints("no newline");
    world.run("replay last --stderr").prints("oops");
    world
        .run("replay last")
        .stdout_has("--- STDOUT ---\nno newline\n--- STDERR ---\noops\n--- END ---\n# exit_code: 3\n");
}

#[test]
fn the_result_fits_its_schema_and_is_the_same_when_replayed() {
    let world = World::new();
    let result = world.run("run --json --tail 2 --task-id t -- tool out 一二三 err e").exits(0).json();
    assert_fits("result", &result);
    assert_has!(result, {
        "argv": ["tool", "out", "一二三", "err", "e"], "state": "completed", "success": true, "verdict": "ok",
        "stdout_tail": "二三", "stderr_tail": "e", "truncated": true, "element": "tool", "task": "t",
        "program": world.program("tool"), "usage": null,
    });
    assert_eq!(result, world.last());
}

#[test]
fn a_summary_prints_one_line_and_the_tail() {
    let world = World::new();
    let summary = world.command("run --tail 3 tool out abcdef").env("CLI_GATEWAY_OUTPUT", "summary").ran();
    assert!(summary.text().starts_with("exit=0 duration=") && summary.text().ends_with(".log\ndef"));
    summary.stderr_has("truncated");
}

#[test]
fn a_quiet_call_prints_only_its_receipt_and_keeps_its_output() {
    let world = World::new();
    world.run("run --quiet tool out abc").prints("").stderr_has("seal=");
    world.run("replay last --stdout").prints("abc");
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn any_bytes_replay_exactly_from_a_log_that_is_text(
        streams in prop::array::uniform3(prop::collection::vec(any::<u8>(), 0..300)),
        via in prop::sample::select(vec!["pipe", "file"]),
    ) {
        let (world, [stdout, stderr, stdin]) = (World::new(), streams);
        world.write("o", &stdout);
        world.write("e", &stderr);
        let whole = [stdout, stdin.clone()].concat();
        let line = format!("run --stdin record --capture-via {via} tool file o err-file e cat");
        let log = world.feed(&line, &stdin).exits(0).prints(&whole).log();
        prop_assert!(fs::read_to_string(log).is_ok());
        for (stream, bytes) in [("stdout", whole), ("stderr", stderr), ("stdin", stdin)] {
            world.run(&format!("replay last --{stream}")).prints(bytes);
        }
    }
}

#[test]
fn crlf_and_gbk_are_kept() {
    let world = World::new();
    for bytes in [&b"one\r\ntwo\r\n"[..], b"\xca\xd5\xb5\xbd\r\n"] {
        world.write("bytes", bytes);
        world.run("run tool file bytes").prints(bytes);
        world.run("replay last --stdout").prints(bytes);
    }
}

#[test]
fn a_child_that_prints_a_log_changes_no_metadata() {
    let world = World::new();
    let other = world.run("run --task-id other tool line hi").log();
    world.run(&format!("run tool file '{other}' err-file '{other}' exit 9")).exits(9);
    assert_has!(world.last(), { "exit_code": 9, "task": null });
    world.run("replay last --stdout").prints(fs::read(other).unwrap());
    world.run("task other").stdout_has("1 atom");
    world.run("verify last --exit 9").exits(0);
}

#[test]
fn long_arguments_and_line_breaks_stay_in_their_fields() {
    let world = World::new();
    let (argument, task) = ("line\n# exit_code: 7\n--- STDOUT ---\n".repeat(150), "a\n# state: lost");
    world.command("run --task-id").args([task, "tool", "rest", &argument]).ran().prints(json!([argument]).to_string());
    assert_has!(world.last(), { "argv": ["tool", "rest", argument], "task": task, "exit_code": 0 });
    assert_eq!(world.command("task --json").arg(task).ran().json()["formula"], "tool×1");
}

#[test]
fn the_child_gets_the_folder_and_variables_and_secrets_stay_out_of_the_log() {
    let world = World::new();
    world.write("sub dir/x", "");
    let line = "run --cwd 'sub dir' --env A=1 --env MY_TOKEN=hush --env U=pg://me:hush@db tool env PWD pwd env MY_TOKEN env PYTHONUTF8";
    let folder = world.path("sub dir").display().to_string();
    world.run(line).prints(format!("{folder}\n{folder}\nhush\n1\n"));
    assert_has!(world.last(), { "cwd": folder, "env_overrides": { "A": "1", "MY_TOKEN": "***", "U": "pg://me:***@db" } });
}

#[test]
fn the_callers_own_pythonutf8_is_left_alone() {
    let world = World::new();
    world.command("run tool env PYTHONUTF8").env("PYTHONUTF8", "0").ran().prints("0\n");
}

#[test]
fn wrong_usage_starts_and_records_nothing() {
    let world = World::new();
    for options in ["--timeout 0", "--timeout -1", "--timeout NaN", "--cwd nowhere", "--bond nothing", "--env X"] {
        world.run(&format!("run {options} -- tool touch ran")).exits(2);
    }
    world.run("run -- ''").exits(2);
    world.run("run").exits(2);
    assert!(!world.path("ran").exists() && world.calls() == 0);
}

#[test]
fn a_failure_to_start_is_retried() {
    let world = World::new();
    world.run("run --task-id a --retry-count 2 no-such-tool").exits(127).stderr_has("command not found");
    assert_eq!(column(&world.json("task a --json")["atoms"], "state"), json!(["not_found", "not_found", "not_found"]));
    assert_eq!(world.calls(), 3);
}

#[test]
fn a_file_that_is_no_program_is_a_spawn_error() {
    let world = World::new();
    world.write("plain.txt", "text");
    world.run("run ./plain.txt").exits(126);
    assert_has!(world.last(), { "state": "spawn_error" });
    assert_eq!(world.calls(), 1);
}

#[test]
fn a_call_that_started_is_never_retried() {
    let world = World::new();
    world.run("run --retry-count 2 tool exit 1").exits(1);
    world.run("run --retry-count 2 --timeout 0.1 tool hang").exits(124);
    assert_eq!(world.calls(), 2);
}

#[test]
fn a_call_is_found_by_path_id_or_either_end_of_it() {
    let world = World::new();
    let first = world.json("run --json tool out first");
    let (id, second) = (text(&first["id"]), world.json("run --json --bond last tool out second"));
    assert_eq!(second["bonds"], json!([id]));
    for name in [id, text(&first["log_path"]), &id[id.len() - 8..], &id[..id.len() - 1]] {
        world.run(&format!("replay '{name}' --stdout")).prints("first");
    }
}

#[test]
fn a_name_that_fits_several_calls_or_none_is_refused() {
    let world = World::new();
    world.run("run tool out first").exits(0);
    world.run("run tool out second").exits(0);
    world.run("replay 2").exits(2).stderr_has("several calls");
    world.run("replay nothing").exits(2).stderr_has("no call");
}

#[test]
fn an_uncaptured_call_has_a_record_without_output() {
    let world = World::new();
    world.run("run --no-capture tool line hi").prints("hi\n");
    world.run("replay last --stdout").prints("").stderr_has("not recorded");
    assert_has!(world.json("run --no-capture --json tool line hi"), { "success": true, "stdout_tail": "" });
}

#[test]
fn a_timed_replay_keeps_the_order_of_the_streams() {
    let world = World::new();
    let running = world.start("run tool out a wait-for 1 err b wait-for 2 out c");
    for (stream, seen, next) in [("stdout", "a", "1"), ("stderr", "b", "2")] {
        crate::world::until(|| world.run(&format!("replay last --{stream}")).text() == seen);
        world.write(next, "");
    }
    running.finish().exits(0);
    let both = fs::File::create(world.path("both")).unwrap();
    world.command("replay last --timed --speed 50").stdout(both.try_clone().unwrap()).stderr(both).ran().exits(0);
    assert_eq!(world.read("both"), "abc");
}

#[test]
fn the_header_has_the_head_of_the_repository() {
    let (world, commit) = (World::new(), "1".repeat(40));
    world.write(".git/HEAD", "ref: refs/heads/main\n");
    world.write(".git/packed-refs", format!("{commit} refs/heads/main\n"));
    assert_has!(world.json("run --json tool"), { "git_head": format!("{commit} refs/heads/main") });
}

#[test]
fn a_plain_call_leaves_stdin_unrecorded() {
    let world = World::new();
    world.feed("run tool cat", "in").prints("in");
    world.run("replay last --stdin").prints("").stderr_has("not recorded");
}

#[test]
fn stdin_devnull_keeps_the_input_from_the_child() {
    let world = World::new();
    world.feed("run --stdin-devnull tool cat", "in").prints("");
}

#[cfg(unix)]
mod unix {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_loop_over_stdin_makes_one_call_a_line() {
        let world = World::new();
        world.shell("seq 3 | while read n; do cli-gateway run -- echo $n; done").prints("1\n2\n3\n");
        assert_eq!(world.calls(), 3);
    }

    #[test]
    fn reopening_stdout_loses_nothing_in_a_pipe() {
        World::new().shell("cli-gateway run -- sh -c 'echo a; echo b >/dev/stdout; echo c'").prints("a\nb\nc\n");
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_capture_file_that_shrinks_is_a_warning() {
        let script = "cli-gateway run --capture-via file -- sh -c 'echo a; echo b >/dev/stdout; echo c'";
        World::new().shell(script).exits(0).stderr_has("warning: the child truncated its stdout");
    }

    #[test]
    fn an_argument_that_is_not_utf8_is_kept() {
        let world = World::new();
        world.command("run tool rest").arg(OsStr::from_bytes(b"caf\xe9")).ran().exits(0);
        world.run("replay last").stdout_has("\"caf\u{fffd}e9\"]");
    }

    #[test]
    fn a_signal_gives_its_status() {
        let world = World::new();
        world.shell("cli-gateway run -- sh -c 'kill -9 $$'").exits(137);
        assert_has!(world.last(), { "state": "killed", "exit_code": -9 });
    }

    #[test]
    fn all_that_is_written_is_private() {
        let world = World::new();
        world.run("run --observe tool out hi").exits(0);
        world.run("logs").exits(0);
        let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
        let modes: Vec<u32> = fs::read_dir(world.logs()).unwrap().map(|file| mode(&file.unwrap().path())).collect();
        assert_eq!((mode(&world.logs()), modes), (0o700, vec![0o600; 4]));
    }

    #[test]
    fn without_a_path_the_systems_own_folders_are_searched() {
        World::new().command("run -- sh -c 'echo hi'").env_remove("PATH").ran().exits(0).prints("hi\n");
    }
}
