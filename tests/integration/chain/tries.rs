//! Chains: trying again, checks, and the files that a step may change.

use serde_json::{Value, json};

use crate::calls::agents::stream_saying;
use crate::world::{World, assert_fits, column, text};

const CHECK: &str = "expect.check = { cli = 'tool', args = ['line', '1 test 失败', 'fail-without', 'fixed'] }";

fn stdin_of(world: &World, call: &Value) -> String {
    world.out(&format!("replay {} --stdin", text(&call["id"])))
}

#[test]
fn a_later_try_tells_the_same_conversation_what_the_check_said() {
    let world = World::new();
    world.play("claude", &["out", &stream_saying("claude", "Done."), "by-turn", "turns", "or", "touch", "fixed"]);
    world.chain(&format!("cli = 'claude', prompt = 'Mend the login.', tries = 3, {CHECK}"));
    let (statuses, result) = world.statuses("");
    assert_fits("chain-result", &result);
    let calls = &result["steps"][0]["calls"];
    assert_eq!((statuses.as_str(), column(calls, "exit_code")), ("ok", json!([0, 1, 0, 0])));
    assert_eq!(result["steps"][0]["result"]["id"], calls[2]["id"]);
    assert!(calls[2]["argv"].to_string().contains(r#""--resume","s1""#), "{}", calls[2]["command"]);
    let told = stdin_of(&world, &calls[2]);
    assert!(told.contains("1 test 失败") && !told.contains("Mend the login."), "{told}");
    world.run("verify --all").exits(0);
}

#[test]
fn a_cli_that_cannot_resume_gets_the_whole_prompt_and_its_input_again() {
    let world = World::new();
    world.spec("plain", "stdin = 'record'\n[prompt]\nargs = []");
    world.play("plain", &["out", "Done.", "by-turn", "turns", "or", "touch", "fixed"]);
    world.chain(&format!("args = ['out', 'the input']\ncli = 'plain', prompt = 'Mend it.', tries = 2, {CHECK}"));
    let (statuses, result) = world.statuses("");
    let told = stdin_of(&world, &result["steps"][1]["result"]);
    assert_eq!(statuses, "ok ok");
    assert!(told.starts_with("Mend it.") && told.contains("the input") && told.contains("1 test 失败"), "{told}");
}

#[test]
fn a_step_fails_once_its_tries_are_used_up() {
    let world = World::new();
    world.chain(&format!("args = ['touch', 'paid'], tries = 3, {CHECK}\nargs = []"));
    assert_eq!((world.statuses("").0.as_str(), world.marks("paid")), ("failed skipped", 3));
}

#[test]
fn nothing_is_tried_again_unasked() {
    let world = World::new();
    world.chain(&format!("args = ['touch', 'paid'], {CHECK}"));
    assert_eq!((world.statuses("").0.as_str(), world.marks("paid")), ("failed", 1));
}

#[test]
fn only_the_last_tries_output_is_passed_on() {
    let world = World::new();
    world.chain("args = ['by-turn', 'n', 'out', 'bad', 'exit', '1', 'or', 'out', 'good'], tries = 2\nargs = ['upper']");
    world.run_chain("").exits(0).prints("GOOD");
}

#[test]
fn a_check_does_not_run_for_a_call_that_failed() {
    let world = World::new();
    world.chain("args = ['exit', '1'], expect.check = { cli = 'tool', args = ['touch', 'checked'] }");
    assert_eq!((world.statuses("").0.as_str(), world.marks("checked")), ("failed", 0));
}

#[test]
fn a_check_is_held_to_its_own_gate_and_time() {
    let world = World::new();
    for (check, status) in [
        ("args = ['exit', '3'], expect.exit = 3", "ok"),
        ("args = [], expect.exit = 3", "failed"),
        ("args = ['out', '0 tests'], expect.matches = '^[1-9]'", "failed"),
        ("args = ['hang'], timeout = 0.1", "failed"),
    ] {
        world.chain(&format!("args = [], expect.check = {{ cli = 'tool', {check} }}"));
        assert_eq!(world.statuses("").0, status, "{check}");
    }
}

#[test]
fn a_check_runs_in_its_steps_folder() {
    let world = World::new();
    world.write("part/fixed", "");
    world.chain(&format!("args = [], cwd = 'part', {CHECK}"));
    assert_eq!(world.statuses("").0, "ok");
}

#[test]
fn an_agent_that_checks_is_shown_the_output_and_the_patch() {
    let Some(world) = World::with_repo() else { return };
    world.agent_says("claude", "REJECTED");
    world.chain(
        "args = ['write', 'src/new.txt', '新的', 'out', 'I added it.'],
         expect.check = { cli = 'claude', prompt = 'Judge.', expect.contains = 'APPROVED' }",
    );
    let (statuses, result) = world.statuses("");
    let shown = stdin_of(&world, &result["steps"][0]["calls"][1]);
    assert_eq!(statuses, "failed");
    assert!(shown.starts_with("Judge.") && shown.contains("I added it.") && shown.contains("+新的"), "{shown}");
}

#[test]
fn scope_and_protect_judge_every_kind_of_change() {
    for (work, gate, status) in [
        ("'touch', 'src/lib.txt'", "scope = ['src/**']", "ok"),
        ("'touch', 'README.md'", "scope = ['src/**']", "failed"),
        ("'touch', '新 file'", "scope = ['src/**']", "failed"),
        ("'rename', 'README.md', 'src/README.md'", "scope = ['src/**']", "failed"),
        ("'touch', 'src/lib.txt'", "protect = ['tests/**']", "ok"),
        ("'remove', 'tests/lib.txt'", "protect = ['tests/']", "failed"),
        ("'rename', 'tests/lib.txt', 'src/moved.txt'", "protect = ['tests/**']", "failed"),
        ("'touch', 'src/lib.txt'", "scope = ['src/**'], protect = ['lib.txt']", "failed"),
    ] {
        let Some(world) = World::with_repo() else { return };
        world.chain(&format!("args = [{work}], expect = {{ {gate} }}"));
        assert_eq!(world.statuses("").0, status, "{work} under {gate}");
    }
}

#[test]
fn a_try_that_does_nothing_does_not_hide_what_the_one_before_changed() {
    let Some(world) = World::with_repo() else { return };
    world.chain("args = ['by-turn', '~/n', 'touch', 'tests/lib.txt', 'or'], tries = 2, expect.protect = ['tests/**']");
    world.run_chain("").exits(1).stderr_has("tests/lib.txt");
}

#[test]
fn a_resume_does_not_hide_what_the_failed_run_changed() {
    let Some(world) = World::with_repo() else { return };
    world.chain("args = ['by-turn', '~/n', 'touch', 'tests/lib.txt', 'or'], expect.protect = ['tests/**']");
    world.run_chain("").exits(1);
    for _ in 0..2 {
        world.run_chain("--resume").exits(1).stderr_has("tests/lib.txt");
    }
    world.git("checkout tests");
    world.run_chain("--resume").exits(0);
}

#[test]
fn a_step_that_failed_its_scope_runs_again_once_its_work_is_reverted() {
    let Some(world) = World::with_repo() else { return };
    world.chain("args = ['touch', '~/paid', 'touch', 'README.md'], expect.scope = ['src/**']");
    world.run_chain("").exits(1);
    world.git("checkout .");
    assert_eq!((world.statuses("--resume").0.as_str(), world.marks("paid")), ("failed", 2));
}

#[test]
fn a_try_that_undoes_a_stray_change_passes() {
    let Some(world) = World::with_repo() else { return };
    world.chain(
        "args = ['by-turn', '~/n', 'touch', 'stray', 'or', 'remove', 'stray'], tries = 2, expect.scope = ['src/']",
    );
    assert_eq!((world.statuses("").0.as_str(), world.marks("n")), ("ok", 2));
}

#[test]
fn earlier_edits_and_a_clis_own_files_are_not_the_steps_work() {
    let Some(world) = World::with_repo() else { return };
    world.spec("tool", "own_files = ['.tool/**']");
    world.write("project/README.md", "mine");
    world.chain("args = ['write', '.tool/state', 'x'], expect.scope = ['src/**']");
    assert_eq!(world.statuses("").0, "ok");
}

#[test]
fn a_scope_never_holds_where_changes_are_not_recorded() {
    let Some(unrecorded) = World::with_repo() else { return };
    unrecorded.spec("tool", "changes = false");
    for world in [World::new(), unrecorded] {
        world.chain("args = ['touch', 'stray'], expect.scope = ['src/**']");
        assert!(!world.run_chain("").0.status.success());
    }
}

#[test]
fn a_step_goes_on_with_the_conversation_that_it_names() {
    let world = World::new();
    world.agent_echoes("claude");
    world.chain(
        "id = 'plan', cli = 'claude', prompt = 'Plan.'\ncli = 'claude', prompt = 'Do it.', resume = 'plan', from = []",
    );
    let step = &world.statuses("").1["steps"][1]["result"];
    assert!(step["argv"].to_string().contains(r#""--resume","s1""#), "{step:#}");
    assert_eq!(step["answer"], "Do it.");
}

#[test]
fn no_ignore_rule_that_a_step_writes_hides_a_protected_file() {
    let in_a_later_try = "'by-turn', '~/n', 'write', '.git/info/exclude', 'conftest.py', 'exit', '1', 'or'";
    for (work, status) in [
        ("'write', '.gitignore', 'conftest.py', 'touch', 'tests/conftest.py'".into(), "failed"),
        (format!("{in_a_later_try}, 'touch', 'tests/conftest.py'"), "failed"),
        ("'write', '.gitignore', '*.txt', 'touch', 'notes.txt'".into(), "ok"),
    ] {
        let Some(world) = World::with_repo() else { return };
        world.chain(&format!("args = [{work}], tries = 2, expect.protect = 'tests/'"));
        assert_eq!(world.statuses("").0, status, "{work}");
    }
}

#[test]
fn a_tasks_diff_holds_only_the_worktree_that_was_applied() {
    let Some(world) = World::with_repo() else { return };
    world.chain("id = 'a', args = ['touch', '{{ item }}'], for_each = ['kept', 'lost'], worktree = true\napply = 'steps.a.items[0]'");
    world.run_chain("--task-id t").exits(0);
    world.run("task t --diff").exits(0).stdout_has("+++ b/kept").omits("lost");
}

#[test]
fn a_check_may_add_a_protected_file_but_not_alter_one() {
    for (file, status) in [("tests/lib.txt", "failed"), ("tests/cache", "ok")] {
        let Some(world) = World::with_repo() else { return };
        let check = format!("expect.check = {{ cli = 'tool', args = ['touch', '{file}'] }}");
        world.chain(&format!("args = [], expect.protect = 'tests/', {check}"));
        assert_eq!(world.statuses("").0, status, "{file}");
    }
}
