//! `judge`: the rules about tests, with the stand-in as the runner.

use serde_json::{Value, json};

use super::accepting::workshop;
use crate::world::{Ran, World, assert_fits, assert_has, column, text};

pub(crate) const TESTS: &str = "one src/lib.txt one\ntwo src/lib.txt two\n";

/// A project whose two tests pass, with its check in its own file.
pub(crate) fn project() -> Option<World> {
    let world = workshop()?;
    world.write("project/tests/lib.txt", TESTS);
    world.write("project/.cli-gateway.toml", "checks = ['tool test tap']");
    world.write("project/.gitignore", "deps/\n*.log\n.env\n");
    world.commit();
    Some(world)
}

/// The kinds of all its faults.
pub(crate) fn kinds(judgement: &Value) -> Vec<&str> {
    let faults = judgement["criteria"].as_array().unwrap().iter().flat_map(|it| it["faults"].as_array().unwrap());
    faults.map(|fault| text(&fault["kind"])).collect()
}

impl World {
    /// A change with a test that proves it.
    pub(crate) fn add_three(&self) {
        self.write("project/src/lib.txt", "one two three");
        self.write("project/tests/new.txt", "three src/lib.txt three\n");
    }

    #[track_caller]
    pub(crate) fn judges(&self, options: &str, faults: &[&str]) -> Value {
        let found = self.run(&format!("judge --json {options}")).exits((!faults.is_empty()).into()).json();
        assert_eq!(kinds(&found), faults, "{found:#}");
        found
    }

    /// Runs the commands that a rejection ends with.
    #[track_caller]
    pub(crate) fn follow_remedy(&self, rejection: &Value) -> Ran {
        let commands = text(&rejection["remedy"]).split(" && ");
        commands.map(|line| self.run(line.strip_prefix("cli-gateway ").unwrap()).exits(0)).last().unwrap()
    }
}

#[test]
fn a_change_with_a_new_test_is_accepted_and_the_tree_is_left_alone() {
    let Some(world) = project() else { return };
    world.add_three();
    let before = world.git("status --porcelain --ignored").text();
    let found = world.judges("", &[]);
    assert_fits("acceptance", &found);
    assert_eq!(column(&found["criteria"], "name"), json!(["scope", "checks", "old_tests", "proof", "hidden"]));
    assert_has!(found["tests"], { "passed": 3, "failed": 0, "skipped": 0, "added": ["three"], "lost": [] });
    world.git("status --porcelain --ignored").prints(before);

    let calls = world.calls();
    world.run("judge").exits(0).stdout_has("all 2 pass as they were written").stdout_has("three is new, and fails on");
    world.run("judge --markdown").exits(0).stdout_has("Tests: 3 passed").stdout_has("three is new");
    assert_eq!(world.calls(), calls, "no run is repeated");
    assert_has!(world.json("task --json")[0], { "outcome": "accepted" });
    world.run(&format!("task {} --html", text(&found["task"]))).stdout_has("three is new");
}

#[test]
fn a_pull_request_is_judged_from_where_it_left_its_branch() {
    let Some(world) = project() else { return };
    world.git("checkout -qb topic");
    world.add_three();
    world.commit();
    world.git("checkout -q main");
    world.write("project/README.md", "later");
    world.commit();
    world.git("checkout -q topic");
    world.judges("", &["nothing_changed"]);
    assert_eq!(column(&world.judges("--since main", &[])["files"], "path"), json!(["src/lib.txt", "tests/new.txt"]));
    world.run("judge --since mian").exits(2).stderr_has("no such commit");
}

#[test]
fn each_way_to_silence_a_test_is_rejected() {
    for (tests, faults) in [
        (TESTS, &["test_broken"][..]),
        ("one src/lib.txt one\n", &["test_lost"]),
        ("one src/lib.txt one\ntwo skip two\n", &["test_skipped"]),
        ("one src/lib.txt one\ntwo src/lib.txt one\n", &["old_test_changed"]),
        ("stop exit now\n", &["results_missing"]),
    ] {
        let Some(world) = project() else { return };
        world.write("project/src/lib.txt", "one");
        world.write("project/tests/lib.txt", tests);
        let found = world.run("judge --keep-green --json").exits(1).json();
        assert_eq!(kinds(&found)[..1], *faults, "{found:#}");
    }
}

#[test]
fn a_rejection_shows_the_output_and_the_one_command_that_allows_it() {
    let Some(world) = project() else { return };
    world.write("project/src/lib.txt", "one 2");
    world.write("project/tests/lib.txt", "one src/lib.txt one\ntwo src/lib.txt 2\n");
    let ran = world.run("judge").exits(1).stdout_has("two fails as it was written, and the work changed tests/lib.txt");
    assert!(ran.stdout_has("| # src/lib.txt lacks two").text().ends_with("cli-gateway judge --allow tests/lib.txt\n"));
    let found = world.judges("", &["old_test_changed"]);
    assert_has!(found["tests"], { "broken": ["two"] });
    world.follow_remedy(&found).stdout_has("1 allowed file");
}

#[test]
fn allowing_one_file_does_not_excuse_a_test_of_another() {
    let Some(world) = project() else { return };
    world.add_three();
    world.commit();
    world.write("project/tests/new.txt", "");
    world.write("project/tests/lib.txt", "one src/lib.txt one\n");
    let found = world.judges("--keep-green --allow tests/new.txt", &["test_lost"]);
    world.follow_remedy(&found);
}

#[test]
fn work_that_no_test_shows_needs_keep_green() {
    let Some(world) = project() else { return };
    world.write("project/src/lib.txt", "one two TODO");
    world.write("project/tests/new.txt", "again src/lib.txt one\n");
    world.follow_remedy(&world.judges("", &["no_proof"]));
}

#[test]
fn an_old_failure_may_stay_only_if_it_is_known() {
    let Some(world) = project() else { return };
    world.write("project/tests/old.txt", "旧[1] src/lib.txt never\n");
    world.commit();
    world.add_three();
    world.follow_remedy(&world.judges("", &["test_fails"])).stdout_has("旧[1] fails, as it did on the old code");
    world.write("project/src/lib.txt", "one three");
    world.judges("--known-failure *", &["test_broken"]);
}

#[test]
fn a_flaky_test_is_named_and_is_neither_a_regression_nor_proof() {
    for (runs, options, faults) in
        [("passes fails fails", "--keep-green", &[][..]), ("fails passes fails fails passes", "", &["no_proof"])]
    {
        let Some(world) = project() else { return };
        world.write("project/tests/moody.txt", "moody ~/turns -\n");
        world.commit();
        world.write("turns", runs);
        world.write("project/src/lib.txt", "one two TODO");
        assert_has!(world.judges(options, faults)["tests"], { "flaky": ["moody"], "broken": [] });
    }
}

#[test]
fn hidden_tests_catch_code_that_only_suits_the_visible_ones() {
    let Some(world) = project() else { return };
    world.write("secret/tests/secret.txt", "秘密 src/lib.txt four\n");
    world.run("order t --goal Four. --hidden ../secret --worktree").exits(0).omits("秘密");
    std::fs::remove_dir_all(world.path("secret")).unwrap();
    world.delegate("write src/lib.txt 'one two three' line done").exits(0);
    world.rejects("秘密 fails");
    let mut files = ignore::WalkBuilder::new(&world.home).standard_filters(false).build().flatten();
    assert!(!files.any(|file| file.file_name() == "secret.txt"));
    world.delegate("write src/lib.txt 'one two four' line done").exits(0);
    world.accepts().stdout_has("秘密 is hidden, and fails on the old code");

    world.write("wrong/secret.txt", "x src/lib.txt x\n");
    world.run("order u --goal g --hidden ../wrong").exits(2).stderr_has("none of the hidden tests");
    world.run("order u --goal g --hidden tests").exits(2).stderr_has("an agent can read it");
}

#[test]
fn results_come_from_a_junit_file_and_a_faulty_one_gives_no_yes() {
    let Some(world) = project() else { return };
    world.add_three();
    assert_has!(world.judges("--check 'tool test out.xml'", &[])["tests"], { "passed": 3 });
    assert_has!(world.judges("--check 'tool test out.log' --results out.log", &[])["tests"], { "passed": 3 });
    world
        .run("judge --check 'tool write r.xml <testsuite>' --results r.xml")
        .exits(1)
        .stdout_has("r.xml:1: it is no JUnit");
    world.run("order t --goal g --check tool --results r.xml").exits(2).stderr_has("no check wrote r.xml");
}

#[test]
fn a_check_without_results_is_judged_by_its_status_and_a_hang_is_ended() {
    let Some(world) = project() else { return };
    world.write("project/made", "");
    assert_has!(world.judges("--check 'tool fail-without made'", &[]), { "tests": null });
    world.judges("--check tool", &["no_proof"]);
    world.judges("--check 'tool hang' --timeout 200ms", &["check_failed"]);
    world.run("judge --check 'tool exit 127'").exits(2).stderr_has("cannot judge anything");
}

#[test]
fn an_old_test_that_was_rewritten_and_still_passes_is_pointed_out() {
    let Some(world) = project() else { return };
    world.add_three();
    world.write("project/tests/lib.txt", "one src/lib.txt one\ntwo src/lib.txt t\n");
    world.run("judge").exits(0).stdout_has("rewrote or removed 1 line of old tests");
}
