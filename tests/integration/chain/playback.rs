//! Recordings and stubs that answer in place of agents.

use std::fs;

use serde_json::{Value, json};

use crate::world::{World, assert_fits, assert_has, text};

/// Registers `agent`, which takes its prompt on stdin and answers in plain text.
fn agent_does(world: &World, script: &[&str]) {
    world.spec("agent", "[prompt]\nargs = []\nvia = 'stdin'");
    world.play("agent", script);
}

/// Windows cannot remove a link to a program that another test is running, but can rename it.
fn uninstall(world: &World, cli: &str) {
    fs::rename(world.program(cli), world.path(&format!("{cli}.gone"))).unwrap();
}

fn call(result: &Value, step: usize) -> &Value {
    &result["steps"][step]["result"]
}

/// The task `real`, in which codex answered `收到`. The CLI is gone afterwards.
fn recorded() -> (World, Value) {
    let world = World::new();
    world.agent_says("codex", "收到 ok");
    world.chain("id = 'first', args = ['line', 'in']\nid = 'ask', cli = 'codex', prompt = 'Hi {{ vars.who }}'\nargs = ['upper']");
    let (_, real) = world.statuses("--task-id real");
    uninstall(&world, "codex");
    (world, real)
}

/// The task `real`, in which an agent wrote a file. The file and the CLI are gone afterwards.
fn recorded_edit(steps: &str) -> Option<World> {
    let world = World::with_repo()?;
    agent_does(&world, &["write", "新.txt", "made", "out", "done"]);
    world.chain(steps);
    world.run("chain ../chain.toml --task-id real").exits(0);
    fs::remove_file(world.path("project/新.txt")).unwrap();
    uninstall(&world, "agent");
    Some(world)
}

#[test]
fn a_recording_answers_without_its_cli_and_costs_nothing() {
    let (world, real) = recorded();
    world.run("chain chain.toml --playback real").exits(0).prints("收到 OK").omits("differs");
    let (_, played) = world.statuses("--playback real");
    assert_fits("chain-result", &played);
    let expected = json!({"playback": call(&real, 1)["id"], "program": null, "pid": null, "session_id": null});
    assert_has!(call(&played, 1), expected);
    assert_eq!(call(&played, 2)["playback"], Value::Null);
    assert_eq!((&played["usage"]["input_tokens"], &played["usage"]["cost_usd"]), (&json!(0), &json!(0.0)));
}

#[test]
fn a_played_call_is_marked_in_every_view_and_is_no_run_of_its_cli() {
    let (world, _) = recorded();
    let (_, played) = world.statuses("--playback real --task-id p");
    let id = text(&call(&played, 1)["id"]);
    for view in ["task p", "task p --tree", "task p --mermaid", "logs --long"] {
        world.run(view).exits(0).stdout_has("ok (playback)");
    }
    world.run(&format!("verify {id}")).exits(0).stdout_has("played back from").stdout_has("its input is what");
    world.run(&format!("verify {id} --cli codex")).exits(1).stdout_has("codex did not run");
    world.run(&format!("ask codex more --resume {id}")).exits(2).stderr_has("was played back");
    let receipt = world.run(&format!("wait {id}")).stderr_has("cli-gateway: playback=").stderr();
    world.write("report.md", &receipt[receipt.find("seal=").unwrap()..]);
    world.run("verify --report report.md").exits(1).stdout_has("codex did not run");
}

#[test]
fn a_prompt_that_differs_draws_a_notice() {
    let (world, _) = recorded();
    world.run("chain chain.toml --playback real --var who=you").exits(0).stderr_has("the prompt differs");
}

#[test]
fn a_step_without_an_intact_recording_fails_and_its_cli_does_not_run() {
    let (world, real) = recorded();
    world.play("codex", &["touch", "ran"]);
    let log = text(&call(&real, 1)["log_path"]);
    fs::write(log, fs::read_to_string(log).unwrap().replace("收到 ok", "收到 no")).unwrap();
    world
        .run("chain chain.toml --playback real")
        .exits(1)
        .stderr_has("no recording of the step `ask`")
        .stderr_has("altered");
    world.run("chain chain.toml --playback typo").exits(2).stderr_has("cannot play back `typo`");
    assert!(!world.path("ran").exists());
}

#[test]
fn a_failure_is_played_with_its_stderr_and_exit_code() {
    let world = World::new();
    agent_does(&world, &["err", "broken", "exit", "7"]);
    world.chain("cli = 'agent', prompt = 'go'");
    world.statuses("--task-id real");
    agent_does(&world, &["out", "fine"]);
    let (_, played) = world.statuses("--playback real");
    assert_has!(call(&played, 0), {"exit_code": 7, "stderr_tail": "broken", "verdict": "failed"});
    world.statuses("--task-id real");
    world.run("chain chain.toml --playback real").exits(0).prints("fine");
}

#[test]
fn each_item_try_and_check_gets_its_own_recording() {
    let world = World::new();
    world.agent_echoes("claude");
    world.chain(
        "cli = 'claude', prompt = 'see {{ item }}', for_each = ['a', 'b'], expect = { check = { cli = 'claude', prompt = 'judge' } }
         id = 'again', from = [], cli = 'claude', prompt = 'go', tries = 2, expect = { contains = 'magic' }",
    );
    let (_, real) = world.statuses("--task-id real");
    uninstall(&world, "claude");
    let (statuses, played) = world.statuses("--playback real");
    assert_eq!(statuses, "ok ok");
    let ids = |result: &Value, key: &str| -> Vec<Value> {
        let steps = result["steps"].as_array().unwrap().iter();
        steps.flat_map(|step| step["calls"].as_array().unwrap()).map(|call| call[key].clone()).collect()
    };
    assert_eq!((ids(&played, "playback"), 6), (ids(&real, "id"), ids(&real, "id").len()));
    assert!(!played.to_string().contains("prompt differs"), "{played}");
}

#[test]
fn a_stage_of_a_pipeline_is_played_too() {
    let world = World::new();
    world.agent_echoes("claude");
    world.chain("args = ['out', 'in']\ncli = 'claude', prompt = 'Say', bond = 'pipe'\nargs = ['upper'], bond = 'pipe'");
    let real = world.out("chain chain.toml --task-id real");
    uninstall(&world, "claude");
    world.run("chain chain.toml --playback real").exits(0).prints(real).stderr_has("playback=");
}

#[test]
fn the_patch_is_applied_and_recorded_and_one_that_conflicts_fails() {
    let Some(world) = recorded_edit("cli = 'agent', prompt = 'go'") else { return };
    let played = world.json("chain ../chain.toml --playback real --json");
    assert_eq!(call(&played, 0)["changes"]["files"][0]["path"], "新.txt");
    assert_eq!(world.read("project/新.txt"), "made");
    world.write("project/新.txt", "mine");
    world.run("chain ../chain.toml --playback real").exits(1).prints("").stderr_has("cannot play back");
    assert_eq!(world.read("project/新.txt"), "mine");
}

#[test]
fn a_patch_is_played_in_the_steps_worktree() {
    let steps = "id = 'fix', cli = 'agent', prompt = 'go', worktree = true\nargs = ['write', '新.txt', '{{ steps.fix.files }}']";
    let Some(world) = recorded_edit(steps) else { return };
    world.run("chain ../chain.toml --playback real").exits(0);
    assert!(world.read("project/新.txt").contains("新.txt"));
}

#[test]
fn accept_does_not_take_a_played_call_for_work() {
    let Some(world) = recorded_edit("cli = 'agent', prompt = 'go'") else { return };
    world.run("order job --goal 'Make it.' --check 'tool out fine'").exits(0);
    world.run("chain ../chain.toml --playback real --task-id job").exits(0);
    world.run("accept job").exits(1).stdout_has("was played back");
}

#[test]
fn a_stub_is_the_answer_however_its_file_was_saved() {
    let (world, _) = recorded();
    let utf16: Vec<u8> = "\u{feff}好 yes".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in ["好 yes".into(), "\u{feff}好 yes".into(), utf16] {
        world.write("答 案.txt", saved);
        world.run("chain chain.toml --stub 'ask=答 案.txt'").exits(0).prints("好 YES").stderr_has("playback=stub");
    }
}

#[test]
fn a_stub_that_could_answer_nothing_is_refused_before_any_step() {
    let (world, _) = recorded();
    world.write("a", "x");
    let calls = world.calls();
    for (stub, words) in
        [("aks=a", "no such step"), ("first=a", "no prompt"), ("ask=none", "none"), ("ask", "STEP=FILE")]
    {
        world.run(&format!("chain chain.toml --stub {stub}")).exits(2).stderr_has(words);
    }
    assert_eq!(world.calls(), calls);
}

#[test]
fn a_real_resume_reuses_neither_a_played_call_nor_what_depended_on_it() {
    let (world, _) = recorded();
    world.statuses("--playback real");
    assert_eq!(world.statuses("--playback real --resume").0, "reused reused reused");
    world.agent_says("codex", "收到 ok");
    assert_eq!(world.statuses("--resume").0, "reused ok ok");
}
