use serde_json::json;

use crate::world::{World, assert_has, column, text};

const NINE: [&str; 9] = ["claude", "codex", "crush", "goose", "hermes", "kilo", "mcode", "opencode", "qoder"];

#[test]
fn the_nine_and_the_users_own_are_checked() {
    let world = World::new();
    world.spec("tool", "probe.args = ['line', 'tool 1.0']");
    let findings = world.run("doctor --json").exits(1).json();
    assert_eq!(column(&findings, "name"), json!([&NINE[..], &["tool"]].concat()));
    assert_has!(findings[0], { "form": "missing", "ok": false, "path": null });
    assert_has!(findings[9], { "form": "native", "ok": true, "version": "tool 1.0", "path": world.program("tool") });
    world.run(&format!("verify '{}'", text(&findings[9]["log_path"]))).exits(0);
}

#[test]
fn the_other_clis_never_fail_the_check() {
    let world = World::new();
    world.spec("tool", "probe.args = ['line', 'tool 1.0']");
    world.play("codex", &["line", "0.0.1"]);
    world.run("doctor --only codex claude").exits(1);
    world.play("gemini", &["exit", "1"]);
    world.run("doctor").exits(0).stdout_has("gemini").omits("qwen").stdout_has("the recipe was tested with");
}

/// Neither of the two ends until the other has started.
fn world_with_two_clis() -> World {
    let world = World::new();
    world.play("one", &["touch", "1", "wait-for", "2"]);
    world.play("two", &["touch", "2", "wait-for", "1"]);
    world
}

#[test]
fn no_probe_starts_nothing() {
    let world = world_with_two_clis();
    world.run("doctor --only one two --no-probe").exits(0);
    assert_eq!(world.calls(), 0);
}

#[test]
fn probes_run_at_once() {
    let world = world_with_two_clis();
    world.run("doctor --only one two").exits(0);
}

#[test]
fn a_probe_that_hangs_times_out() {
    let world = World::new();
    world.play("stuck", &["hang"]);
    assert_has!(world.run("doctor --json --only stuck --timeout 0.2").exits(1).json()[0], { "state": "timed_out" });
}
