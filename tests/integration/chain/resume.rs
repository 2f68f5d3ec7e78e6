//! Stopping a chain, and going on without paying twice.

use std::fs;

use serde_json::Value;

use crate::world::{World, text};

const STEPS: &str = "id = 'a', args = ['touch', 'paid', 'out', '{{ vars.who }}']
                     id = 'b', args = ['fail-without', 'mended', 'upper']
                     id = 'c', args = ['cat']
                     id = 'd', args = [], from = []";

/// `STEPS` after a run that failed and a resumed one that passed, with the result of that one.
fn world_after_resuming() -> (World, Value) {
    let world = World::new();
    world.chain(STEPS);
    world.statuses("--resume");
    world.write("mended", "");
    let (_, result) = world.statuses("--resume");
    (world, result)
}

#[test]
fn only_what_failed_runs_again_with_all_that_depends_on_it() {
    let world = World::new();
    world.chain(STEPS);
    let (statuses, first) = world.statuses("--resume");
    assert_eq!(statuses, "ok failed skipped ok");
    world.write("mended", "");
    let (statuses, second) = world.statuses("--resume");
    assert_eq!(
        (statuses.as_str(), &second["task"], world.read("paid").len()),
        ("reused ok ok reused", &first["task"], 1)
    );
    assert_eq!(world.statuses("--resume").0, "reused reused reused reused");
}

#[test]
fn a_step_whose_log_was_altered_runs_again() {
    let (world, second) = world_after_resuming();
    let log = text(&second["steps"][1]["result"]["log_path"]);
    fs::write(log, fs::read_to_string(log).unwrap().replace("WORLD", "W0RLD")).unwrap();
    assert_eq!(world.statuses("--resume").0, "reused ok ok reused");
}

#[test]
fn a_changed_variable_runs_again_all_that_depends_on_it() {
    let (world, _) = world_after_resuming();
    assert_eq!(world.statuses("--resume --var who=you").0, "ok ok ok reused");
}

#[test]
fn a_changed_step_runs_again() {
    let (world, _) = world_after_resuming();
    world.statuses("--resume --var who=you");
    world.chain(&STEPS.replace("'cat'", "'size'"));
    assert_eq!(world.statuses("--resume --var who=you").0, "reused reused ok reused");
}

#[test]
fn a_step_that_was_changed_and_changed_back_runs_again() {
    for list in ["", ", for_each = ['only']"] {
        let world = World::new();
        for (text, status) in [("one", "ok"), ("two", "ok"), ("one", "ok"), ("one", "reused")] {
            world.chain(&format!("args = ['write', 'result', '{text}']{list}"));
            assert_eq!((world.statuses("--resume").0.as_str(), world.read("result").as_str()), (status, text));
        }
    }
}

#[test]
fn an_item_is_reused_although_a_new_one_has_taken_its_place_in_the_list() {
    let world = World::new();
    for list in ["'a'", "'b', 'a'", "'b', 'a'"] {
        world.chain(&format!("args = ['touch', '{{{{ item }}}}'], for_each = [{list}]"));
        world.run_chain("--resume").exits(0);
    }
    assert_eq!((world.marks("a"), world.marks("b")), (1, 1));
}

#[test]
fn nothing_is_reused_without_resume() {
    let (world, _) = world_after_resuming();
    assert_eq!(world.statuses("").0, "ok ok ok ok");
}

#[test]
fn a_pipeline_is_reused_whole_and_its_output_is_printed_again() {
    let world = World::new();
    world.chain("args = ['touch', 'paid', 'out', 'hi']\nargs = ['upper'], bond = 'pipe'");
    world.run("chain chain.toml").prints("HI");
    world.run("chain chain.toml --resume").prints("HI").stderr_has("reused");
    assert_eq!(world.read("paid"), "x");
}

/// The pipe's reader waits too, or it could end well by itself once its writer had been stopped.
const STOPPED: &str = "args = ['touch', 'paid']
                       args = ['hold', 'one', 'wait-for', 'go']
                       args = ['hold', 'two', 'wait-for', 'go'], from = ['step1']
                       args = ['hold', 'three', 'wait-for', 'go', 'cat'], bond = 'pipe'
                       args = [], from = ['step2', 'step4']";
const HELD: [&str; 3] = ["one", "two", "three"];

#[test]
#[cfg(not(target_os = "macos"))]
fn a_chain_goes_on_after_a_crash() {
    let world = World::new();
    world.chain(STOPPED);
    let running = world.start("chain chain.toml");
    HELD.iter().for_each(|name| world.wait_for(name));
    drop(running);
    crate::world::until(|| !HELD.iter().any(|name| world.is_held(name)));
    world.write("go", "");
    assert_eq!(world.statuses("--resume").0, "reused ok ok ok ok");
}

#[test]
#[cfg(unix)]
fn ctrl_c_cancels_the_running_steps_and_starts_no_more() {
    let world = World::new();
    world.chain(STOPPED);
    let running = crate::calls::supervision::start_with(&world, "chain chain.toml", libc::SIG_DFL);
    HELD.iter().for_each(|name| world.wait_for(name));
    running.signal(libc::SIGINT);
    running.finish().exits(130).stderr_has("step5: skipped");
    assert!(!HELD.iter().any(|name| world.is_held(name)));
    // Four calls, the three failed gates and the outcome.
    world.run("verify --all").exits(0).stdout_has("8 intact");
    world.write("go", "");
    assert_eq!(world.statuses("--resume").0, "reused ok ok ok ok");
}

const FIX_AND_TEST: &str = "id = 'fix', args = ['touch', '~/paid', 'write', 'fixed', 'yes'],
                            expect.check = { cli = 'tool', args = ['touch', '~/checked', 'fail-without', 'fixed'] }
                            id = 'tests', args = ['fail-without', 'fixed']";

#[test]
fn on_the_tree_that_the_run_left_nothing_is_checked_again() {
    let Some(world) = World::with_repo() else { return };
    world.chain(FIX_AND_TEST);
    world.statuses("");
    world.commit();
    let (statuses, result) = world.statuses("--resume");
    assert_eq!((statuses.as_str(), world.marks("checked")), ("reused reused", 1));
    assert_eq!(result["warnings"], serde_json::json!([]));
}

#[test]
fn on_a_tree_that_has_moved_checks_run_again_and_a_warning_names_what_was_reused() {
    let Some(world) = World::with_repo() else { return };
    world.chain(&FIX_AND_TEST.replace("id = ", "reuse = true, id = "));
    world.statuses("");
    world.write("project/README.md", "edited");
    let warnings = world.statuses("--resume").1["warnings"].to_string();
    assert!(warnings.contains("the work tree has changed") && warnings.contains("tests"), "{warnings}");
    assert_eq!((world.marks("paid"), world.marks("checked")), (1, 2));
}

#[test]
fn a_fix_that_was_reverted_never_passes_on_its_old_check() {
    let Some(world) = World::with_repo() else { return };
    world.chain(FIX_AND_TEST);
    world.statuses("");
    fs::remove_file(world.path("project/fixed")).unwrap();
    for _ in 0..2 {
        let passed = world.statuses("--resume").1["success"] == true;
        assert_eq!(passed, world.path("project/fixed").exists());
    }
}

#[test]
fn a_second_resume_still_warns_of_a_step_from_the_older_tree() {
    let Some(world) = World::with_repo() else { return };
    world.chain("id = 'tests', args = ['fail-without', 'README.md'], reuse = true");
    world.statuses("");
    fs::remove_file(world.path("project/README.md")).unwrap();
    for _ in 0..2 {
        world.run_chain("--resume").stderr_has("the work tree has changed");
    }
}

#[test]
fn a_step_that_is_never_reused_reruns_its_dependents_only_if_its_output_differs() {
    let world = World::new();
    world.chain("args = ['file', 'source'], reuse = false\nargs = ['upper']");
    for (source, statuses) in [("one", "ok ok"), ("one", "ok reused"), ("two", "ok ok")] {
        world.write("source", source);
        assert_eq!(world.statuses("--resume").0, statuses);
    }
}

#[test]
fn a_test_that_passed_on_other_files_runs_again() {
    let Some(world) = World::with_repo() else { return };
    world.write("project/code", "");
    world.chain("id = 'test', args = ['fail-without', 'code']\nid = 'ship', args = ['fail-without', '../ready']");
    assert_eq!(world.statuses("").0, "ok failed");
    fs::remove_file(world.path("project/code")).unwrap();
    world.write("ready", "");
    assert_eq!(world.statuses("--resume").0, "failed skipped");
}
