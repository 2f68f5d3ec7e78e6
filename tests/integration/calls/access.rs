//! `ask --access` and `--model`: what they add to a call, and what they refuse.

use serde_json::json;

use crate::world::{World, assert_has, text};

const SPEC: &str = "
[prompt]
args = ['run']
model = ['--model', '{model}']
access.read = { args = ['--mode=look'], env = { RIGHTS = 'none' } }
access.full = ['--mode', 'all']
access.deny_args = ['--yolo']
access.deny_env = ['TOOL_*']
";

fn world_with(spec: &str, script: &[&str]) -> World {
    let world = World::new();
    world.spec("tool", spec);
    world.play("tool", script);
    world
}

fn last_log(world: &World) -> String {
    std::fs::read_to_string(text(&world.last()["log_path"])).unwrap()
}

fn assert_refused(world: &World, line: &str, why: &str) {
    world.run(line).exits(125).prints("").stderr_has(why);
    assert_has!(world.last(), { "state": "denied" });
}

#[test]
fn the_level_and_the_model_go_before_the_callers_arguments() {
    let world = world_with(SPEC, &["args"]);
    let expected = json!(["run", "--mode=look", "--model", "big one", "-x"]);
    world.run("ask --access read --model 'big one' tool hi -- -x").exits(0).prints(expected.to_string());
    assert!(last_log(&world).contains("\n# access: read\n"));
}

#[test]
fn without_a_level_nothing_is_added_or_refused() {
    let world = world_with(SPEC, &["args"]);
    world.run("ask tool hi -- --yolo").exits(0).prints(r#"["run","--yolo"]"#);
    assert!(!last_log(&world).contains("# access:"));
}

#[test]
fn a_levels_variable_wins_over_the_specs() {
    let world = world_with(&format!("env.RIGHTS = 'all'\n{SPEC}"), &["env", "RIGHTS"]);
    assert_eq!(world.out("ask --access read tool hi").trim(), "none");
}

#[test]
fn a_level_that_the_spec_lacks_is_refused() {
    let world = world_with(SPEC, &["args"]);
    assert_refused(&world, "ask --access edit tool hi", "no `prompt.access.edit`; its levels: read, full");
}

#[test]
fn what_could_override_a_level_is_refused() {
    let world = world_with(SPEC, &["args"]);
    for args in ["--mode all", "--mode=all", "--mo all", "--yolo"] {
        assert_refused(&world, &format!("ask --access read tool hi -- {args}"), "under access `read`");
    }
    for name in ["RIGHTS", "TOOL_CONFIG"] {
        assert_refused(&world, &format!("ask --access read --env {name}=all tool hi"), name);
    }
}

#[test]
fn only_listed_flags_may_join_a_narrow_level() {
    let world = world_with(&format!("{SPEC}access.allow_flags = ['--effort']"), &["args"]);
    world.run("ask --access read --model m tool hi -- --effort high").exits(0);
    assert_refused(&world, "ask --access read tool hi -- --add-dir ..", "`--add-dir` is not an allowed flag");
    world.run("ask --access full tool hi -- --add-dir .. --yolo").exits(0);
}

#[test]
fn policy_judges_what_a_level_or_a_model_adds() {
    for (policy, options) in [
        ("deny_args = ['--mode all']", "--access full"),
        ("allow_flags = ['--model']", "--access read"),
        ("deny_env = ['RIGHTS']", "--access read"),
        ("deny_args = ['--model dear']", "--model dear"),
    ] {
        let world = world_with(&format!("policy.{policy}\n{SPEC}"), &["args"]);
        assert_refused(&world, &format!("ask {options} tool hi"), "(policy.");
        world.run("ask --model cheap tool hi").exits(0);
    }
}

#[test]
fn a_model_that_cannot_be_passed_is_refused() {
    let world = world_with(SPEC, &["args"]);
    assert_refused(&world, "ask --model=--yolo tool hi", "taken for a flag");
    assert_refused(&world, "ask --model= tool hi", "is empty");
    assert_refused(&world, "ask --model a tool hi -- --model b", "already chosen");
    world.spec("tool", "[prompt]");
    assert_refused(&world, "ask --model a tool hi", "no `prompt.model`");
}

#[test]
fn a_misspelt_key_in_a_level_is_no_empty_level() {
    let world = world_with("prompt.access.read = { arg = ['--look'] }", &["args"]);
    assert_refused(&world, "ask --access read tool hi", "a table with `args` and `env`");
}

#[test]
fn a_resumed_call_keeps_its_level_unless_another_is_asked_for() {
    let world = World::new();
    world.agent_echoes("claude");
    world.spec("claude", "prompt.access = { read = ['--look'], full = ['--all'] }");
    let argv = || world.events("last")[0]["payload"]["argv"].clone();
    world.run("ask --access read claude hi").exits(0);
    world.run("ask --resume last claude again").exits(0);
    assert_eq!(argv(), json!(["claude", "-p", "--look", "--resume", "s1"]));
    world.run("ask --resume last --access full claude again").exits(0);
    assert_eq!(argv(), json!(["claude", "-p", "--all", "--resume", "s1"]));
}

#[test]
fn a_model_can_be_chosen_by_a_variable() {
    let world = world_with("[prompt]\nmodel.env.TOOL_MODEL = 'v-{model}'", &["env", "TOOL_MODEL"]);
    world.run("ask --model big tool hi").exits(0).stdout_has("v-big");
    assert_refused(&world, "ask --model big --env TOOL_MODEL=small tool hi", "already chosen");
}

#[test]
fn a_cli_that_approves_every_tool_starts_only_if_the_user_said_so() {
    let world = World::new();
    world.play("crush", &["out", "Done."]);
    world.run("ask crush hi").exits(125).stderr_has("prompt.default_access");
    world.run("ask --access full crush hi").exits(0);
    world.spec("crush", "prompt.default_access = 'full'");
    assert_eq!(world.json("ask --json crush hi")["verdict"], "ok");
}
