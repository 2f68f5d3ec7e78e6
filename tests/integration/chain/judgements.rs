//! A chain's judgements are on the record, and every view shows them.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::world::{World, assert_fits, column, text, until};

const GATED: &str = "id = 'first', args = ['out', 'fine']
                     id = 'review', args = ['out', '拒绝'], expect.contains = ['APPROVED']
                     id = 'ship', args = ['cat']";
const WHY: &str = "the output does not contain";

fn world_after_a_failed_gate() -> World {
    let world = World::new();
    world.chain(GATED);
    assert_eq!(world.statuses("--task-id t").0, "ok failed skipped");
    world
}

fn files_ending(world: &World, end: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(world.logs()).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.to_string_lossy().ends_with(end)).collect()
}

#[test]
fn every_view_shows_a_failed_gate_a_skipped_step_and_the_outcome() {
    let world = world_after_a_failed_gate();
    for view in ["", "--tree", "--html", "--mermaid"] {
        let shown = world.run(&format!("task t {view}")).exits(0);
        let shown = shown.stdout_has("failed gate").stdout_has(WHY).stdout_has("ship: skipped: it needs");
        let run = text(&world.json("task t --json")["runs"][0]["run"]).to_owned();
        shown.stdout_has(&format!("chain run {run}: failed"));
    }
}

#[test]
fn the_json_keeps_the_verdict_and_adds_the_judgement() {
    let world = world_after_a_failed_gate();
    for (view, schema, calls) in [("--json", "task", "atoms"), ("--graph", "task-graph", "nodes")] {
        let task = world.run(&format!("task t {view}")).exits(0).json();
        assert_fits(schema, &task);
        assert_eq!(column(&task[calls], "verdict"), json!(["ok", "ok"]));
        assert_eq!(column(&column(&task[calls], "judgement"), "status"), json!(["ok", "failed"]));
        assert_eq!(column(&task["runs"][0]["judgements"], "status"), json!(["ok", "failed", "skipped"]));
        assert_eq!(task["runs"][0]["outcome"], "failed");
    }
}

#[test]
fn logs_lists_a_failed_gate_as_failed_and_says_why() {
    let world = world_after_a_failed_gate();
    let failed = world.json("logs --failed --json");
    assert_eq!(column(&failed, "step"), json!(["review"]));
    assert_eq!(failed[0]["judgement"]["status"], "failed");
    world.run("logs --long").stdout_has("failed gate").stdout_has(WHY);
}

#[test]
fn passing_steps_cost_one_record_in_all() {
    let world = World::new();
    world.chain("args = []\nargs = []\nargs = []");
    world.statuses("");
    assert_eq!(files_ending(&world, ".record").len(), 1);
}

#[test]
fn a_resume_gives_the_run_its_new_outcome() {
    let world = world_after_a_failed_gate();
    world.chain(&GATED.replace("拒绝", "APPROVED"));
    world.statuses("--resume");
    let task = world.json("task t --json");
    assert_eq!(column(&task["runs"], "outcome"), json!(["ok"]));
    assert_eq!(column(&column(&task["atoms"], "judgement"), "status"), json!(["reused", "failed", "ok", "ok"]));
}

#[test]
fn an_altered_record_passes_nothing() {
    let world = world_after_a_failed_gate();
    for record in files_ending(&world, ".record") {
        fs::write(&record, fs::read_to_string(&record).unwrap().replace("\"failed\"", "\"reused\"")).unwrap();
    }
    let task = world.json("task t --json");
    assert_eq!(column(&column(&task["atoms"], "judgement"), "status"), json!(["unjudged", "unjudged"]));
    world.run("task t").stdout_has("no outcome").stdout_has("altered");
}

/// The last step runs until the file `go` exists.
const SLOW: &str = "id = 'first', args = []
                    id = 'review', args = [], expect.contains = ['APPROVED'], allow_failure = true
                    id = 'slow', args = ['touch', 'began', 'wait-for', 'go']";

#[cfg(unix)] // It sends a signal.
#[test]
fn a_killed_run_has_no_outcome_and_its_plans_are_cleared_by_the_next() {
    let world = World::new();
    world.chain(SLOW);
    let running = world.start("chain chain.toml --task-id t");
    world.wait_for("began");
    running.signal(9);
    world.write("go", "");
    running.finish();
    let task = world.json("task t --json");
    assert_eq!(column(&column(&task["atoms"], "judgement"), "status"), json!(["unjudged", "failed", "unjudged"]));
    world.run("task t").stdout_has("no outcome is on the record").stdout_has("unjudged").stdout_has(WHY);

    // As if the kill had come between writing a stage's plan and starting its recorder.
    // The files beside the lock have its name and a suffix.
    let lock = fs::read_dir(world.logs().join(".runs")).unwrap().map(|entry| entry.unwrap().path()).min().unwrap();
    fs::write(lock, "\nstage\n").unwrap();
    fs::write(world.logs().join("stage.log.plan"), "secret").unwrap();
    assert_eq!(world.statuses("--resume").0, "reused failed ok");
    assert!(files_ending(&world, ".plan").is_empty());
    assert_eq!(world.calls(), 4, "the failure that was allowed stands");
}

#[test]
fn a_second_resume_is_refused_and_names_the_first() {
    let world = World::new();
    world.chain(SLOW);
    let first = world.start("chain chain.toml --resume --task-id t");
    world.wait_for("began");
    until(|| world.calls() == 3);
    let run = text(&world.json("task t --json")["runs"][0]["run"]).to_owned();
    world.run("task t").stdout_has("still running");
    world.run("chain chain.toml --resume").exits(2).stderr_has(&run).stderr_has("process ");
    world.write("go", "");
    first.finish().exits(0);
    assert_eq!(world.calls(), 3);
}

#[test]
fn a_panic_in_a_step_ends_the_chain_and_keeps_what_had_finished() {
    use cli_gateway::{Chain, ChainWatcher, CliSpec, Gateway, Registry, StepCall, StepStatus};

    struct Panics;
    impl ChainWatcher for Panics {
        fn started(&self, call: &StepCall<'_>) {
            assert_ne!(call.step.step, "b");
        }
    }
    let world = World::new();
    let step = |id| format!("[[step]]\nid = '{id}'\ncli = 'tool'\nargs = ['--version']\nallow_failure = true\n");
    let chain = Chain::from_file(world.write("chain.toml", ["a", "b", "c"].map(step).concat())).unwrap();
    let spec = CliSpec::new("tool").command(env!("CARGO_BIN_EXE_cli-gateway"));
    let gateway = Gateway::new().log_dir(world.logs()).registry(Registry::built_in().spec(spec));
    let result = gateway.prepare_chain(&chain).unwrap().run(&Panics).unwrap();
    let statuses: Vec<_> = result.steps.iter().map(|step| step.status).collect();
    assert_eq!(statuses, [StepStatus::Ok, StepStatus::Failed, StepStatus::Skipped]);
    assert!(!result.success && result.error.unwrap().contains("panicked"));
    assert_eq!(gateway.task(&result.task).unwrap().runs[0].outcome.as_deref(), Some("failed"));
}

#[test]
fn an_outcome_that_cannot_be_recorded_fails_the_run_and_keeps_its_results() {
    let world = World::new();
    world.chain("args = []\nargs = ['touch', 'began', 'wait-for', 'go']");
    let running = world.start("chain chain.toml --json --task-id t");
    world.wait_for("began");
    let ledger = world.logs().join("ledger.txt");
    fs::remove_file(&ledger).unwrap();
    fs::create_dir(&ledger).unwrap();
    world.write("go", "");
    let result = running.finish().exits(125).stderr_has("cannot write").json();
    assert_eq!((&result["success"], &result["steps"][0]["status"]), (&json!(false), &json!("ok")));
    world.run("task t").stdout_has("no outcome");
}

#[test]
fn every_view_of_a_failed_call_says_why() {
    let world = World::new();
    world.run("run-cli --task-id t tool exit 3").exits(3);
    let why = text(&world.last()["reasons"][0]).to_owned();
    for view in ["task t", "task t --tree", "task t --graph", "task t --html", "task t --mermaid", "logs --long"] {
        world.run(view).exits(0).stdout_has(&why);
    }
}
