//! The project's file, the baseline, and amending an order.

use serde_json::json;

use super::judging::{kinds, project};
use crate::world::{World, assert_fits, assert_has};

#[test]
fn work_cannot_loosen_its_own_terms() {
    let Some(world) = project() else { return };
    world.write("project/src/lib.txt", "one");
    world.write("project/.cli-gateway.toml", "checks = ['tool']");
    world.judges("--keep-green", &["protected", "test_broken"]);
}

#[test]
fn a_project_file_is_read_however_it_was_saved_and_a_fault_has_its_place() {
    let Some(world) = project() else { return };
    let text = "\u{feff}# 检查\r\nchecks = ['tool test tap']\r\n";
    let mut faults =
        [("chekcs = []", "did you mean `checks`"), ("\nscope = ['[a']", ".cli-gateway.toml:2")].into_iter();
    world.write("project/.cli-gateway.toml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    world.commit();
    world.add_three();
    world.judges("", &[]);
    for (text, words) in &mut faults {
        world.write("project/.cli-gateway.toml", text);
        world.commit();
        world.run("judge").exits(2).stderr_has(words);
    }
}

#[test]
fn the_test_command_is_found_and_init_writes_it_down() {
    let Some(world) = World::with_repo() else { return };
    world.run("judge").exits(2).stderr_has("no test command was found");
    world.play("go", &["fail-without", "made"]);
    world.write("project/go.mod", "module x");
    world.commit();
    world.write("project/made", "");
    world.run("judge").exits(0).stdout_has("`go test ./...` failed at the start");
    world.run("init").exits(0).stdout_has("check: go test ./...");
    let file: toml::Table = world.read("project/.cli-gateway.toml").parse().unwrap();
    assert_fits("project", &json!(file));
    world.run("judge").exits(0).stdout_has("commit it first");
    world.run("init").exits(0).stdout_has("is there already");
}

#[test]
fn a_users_runner_file_teaches_a_format_and_registers_no_cli() {
    let Some(world) = project() else { return };
    let format = "[[output]]\nbegins = '^好'\ncases = [{ is = 'passed', line = '^好 (?<id>.+)' }]";
    world.write(".config/cli-gateway/runners/mine.toml", format);
    world.write("project/list", "好 a\n好 b\n");
    world.commit();
    world.write("project/list", "好 a\n");
    assert_has!(world.judges("--keep-green --check 'tool file list'", &["test_lost"])["tests"], { "lost": ["b"] });
    world.run("registry list").omits("mine");
    world.write(".config/cli-gateway/runners/mine.toml", "cannot_run = '('");
    world.run("judge").stderr_has("mine.toml:1");
}

#[test]
fn an_order_says_what_fails_and_refuses_a_check_that_cannot_run() {
    let Some(world) = project() else { return };
    world.write("project/tests/new.txt", "three src/lib.txt three\n");
    world.run("order t --goal g --check 'tool exit 127'").exits(2).stderr_has("cannot judge anything");
    world.run("order t --goal g --protect test/**").exits(2).stderr_has("matches no file");
    world.run("order t --goal g").exits(0).stderr_has("2 passed, 1 failed").stdout_has("These fail now:\n\n    three");
    world.delegate("write src/lib.txt 'one two three' line done").exits(0);
    assert_has!(world.json("accept t --json")["tests"], { "fixed": ["three"], "passed": 3 });
    world.run("task t --bundle ../b.zip").exits(0);
    world.run("verify --bundle ../b.zip").exits(0);
}

#[test]
fn an_amendment_keeps_the_start_and_shows_in_the_acceptance() {
    let Some(world) = project() else { return };
    let first = world.json("order t --goal g --worktree --json")["record"]["seal"].clone();
    world.delegate("write tests/lib.txt 'one src/lib.txt one' line done").exits(0);
    let rejection = world.run("accept t --json --branch done").exits(1).json();
    assert_eq!(kinds(&rejection), ["test_lost", "no_proof"]);
    world.delegate("call cli-gateway order t --amend --keep-green ; line done").stderr_has("is still running");

    world.run("order t --amend --scope tests").exits(0);
    assert_has!(world.json("task t --json"), { "outcome": "open" });
    world.run(&format!("accept t --seal {first}")).exits(1).stdout_has("it was amended: --scope tests");
    let accepted = world.follow_remedy(&rejection).stdout_has("on the branch done");
    accepted.stdout_has("it was amended: --scope tests --allow tests/lib.txt --keep-green");
    world.run("order t --amend --read-only").exits(2).stderr_has("is closed");
}
