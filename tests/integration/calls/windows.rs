//! npm's shims, batch files, jobs, exit codes and console events.

use std::os::windows::process::CommandExt;

use serde_json::json;
use windows_sys::Win32::System::Threading::{CREATE_BREAKAWAY_FROM_JOB, CREATE_NO_WINDOW};

use crate::world::{Launch, World, assert_has, example_program, text, until};

const PROMPT: &str = "line one\n\"two\" & %OS% ^ 收到 \\";

/// `tests/fixtures/shims` as npm lays it out, with the stand-in as `node.exe` and as a package's own program.
fn npm_world() -> World {
    let world = World::new();
    world.copy_in("tests/fixtures/shims", "bin");
    world.write("bin/node_modules/script/cli.js", "");
    world.play("node", &["args"]);
    world.write("bin/node_modules/native/cli.script", r#"["args"]"#);
    world.link(&example_program("stand-in"), "node_modules/native/cli");
    world
}

#[test]
fn a_prompt_passes_the_shim_of_a_script_intact() {
    let world = npm_world();
    let script = world.path("bin/node_modules/script/cli.js");
    world.command("run-cli claude -p").arg(PROMPT).ran().exits(0).prints(json!([script, "-p", PROMPT]).to_string());
    assert_has!(world.last(), { "element": "claude", "argv": ["claude", "-p", PROMPT] });
}

#[test]
fn a_long_prompt_passes_the_shim_of_a_program_intact() {
    let world = npm_world();
    let long = PROMPT.repeat(500);
    world.command("run-cli codex").arg(&long).ran().exits(0).prints(json!([long]).to_string());
}

#[test]
fn doctor_tells_a_shim() {
    let world = npm_world();
    assert_has!(world.json("doctor --json --no-probe --only claude")[0], { "form": "npm_shim" });
}

#[test]
fn an_exe_is_preferred_to_its_shim() {
    let world = npm_world();
    world.play("claude", &["out", "native"]);
    world.run("run-cli claude").prints("native");
}

#[test]
fn another_batch_file_runs() {
    let world = World::new();
    world.write("bin/claude.cmd", "@echo ran %1\r\n");
    world.run("run-cli claude hello").exits(0).prints("ran hello\r\n");
}

#[test]
fn a_batch_file_is_refused_what_it_cannot_take() {
    let world = World::new();
    world.write("bin/claude.cmd", "@echo ran %1\r\n");
    world.command("run-cli claude").arg(PROMPT).ran().exits(125).stderr_has("line break");
    world.command("run-cli claude").arg("x".repeat(9000)).ran().exits(125).stderr_has("8,191");
}

#[test]
fn a_call_through_cmd_is_named_after_its_cli() {
    let world = World::new();
    world.write("bin/claude.cmd", "@echo ran %1\r\n");
    world.command("run").arg(std::env::var("ComSpec").unwrap()).args(["/c", "claude", "hi"]).ran().prints("ran hi\r\n");
    assert_has!(world.last(), { "element": "claude" });
}

#[test]
fn any_exit_code_is_completed() {
    let (world, access_violation) = (World::new(), 0xc000_0005_u32);
    world.run(&format!("run tool exit {access_violation}")).exits(access_violation as i32);
    assert_has!(world.last(), { "state": "completed" });
    world.run(&format!("verify last --exit {access_violation}")).exits(0);
}

/// Wine cannot send Ctrl-Break.
#[test]
fn ctrl_c_cancels_the_call() {
    let world = World::new();
    let script = "stubborn background cli-gateway run tool stubborn hold child hang ; wait-for child ctrl-c";
    // In a console of its own, so that the event reaches nobody else.
    world.prepare(world.program("tool")).args(script.split(' ')).creation_flags(CREATE_NO_WINDOW).ran().exits(0);
    assert_has!(world.run("wait last --json").exits(130).json(), { "state": "cancelled" });
    assert!(!world.is_held("child"));
}

#[test]
fn programs_are_found_without_pathext() {
    let world = npm_world();
    world.write("bin/plain.cmd", "@echo ran\r\n");
    // npm puts a script for Git Bash beside each shim.
    world.write("bin/codex", "#!/bin/sh\n");
    let run = |line| world.command(line).env_remove("PATHEXT").ran().exits(0);
    run("run tool out found").prints("found");
    run("run bin/tool out found").prints("found");
    run("run plain").prints("ran\r\n");
    run("run-cli codex hi").prints(r#"["hi"]"#);
}

#[test]
fn a_script_that_pathext_puts_first_does_not_hide_the_program() {
    let world = World::new();
    world.write("bin/tool.js", "");
    world.command("run tool out found").env("PATHEXT", ".JS;.EXE").ran().exits(0).prints("found");
}

#[test]
fn a_tool_that_breaks_away_starts_and_is_still_ended_with_the_call() {
    // The test runs itself as the CLI, with this variable set.
    if std::env::var_os("AS_THE_CLI").is_some() {
        let mut tool = std::process::Command::new("tool");
        tool.args(["hold", "tool", "hang"]).creation_flags(CREATE_BREAKAWAY_FROM_JOB).status().unwrap();
        return;
    }
    let world = World::new();
    let mut call = world.command("run --env AS_THE_CLI=1");
    let running = call.arg(std::env::current_exe().unwrap()).arg("a_tool_that_breaks_away_starts").start();
    world.wait_for("tool");
    world.run("cancel last").exits(0);
    running.finish();
    until(|| !world.is_held("tool"));
}

#[test]
fn detach_warns_when_it_cannot_leave_the_job_of_its_caller() {
    let world = World::new();
    let detached = world.json("run cli-gateway run --detach --json tool");
    assert!(text(&detached["warnings"][0]).contains("job object"), "{detached}");
    world.run("run cli-gateway run --detach tool").exits(0).stderr_has("warning: the call could not leave");
}

/// On Windows itself, cargo runs the tests in a job that cannot be left.
#[test]
fn detach_warns_only_when_its_caller_is_confined() {
    let world = World::new();
    let is_free = world.prepare(world.program("tool")).creation_flags(CREATE_BREAKAWAY_FROM_JOB).status().is_ok();
    let detached = world.json("run --detach --json tool");
    assert_eq!(detached["warnings"] == json!([]), is_free, "{detached}");
}
