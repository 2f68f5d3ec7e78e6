//! `do`: from a goal to a judged branch.

use serde_json::{Value, json};

use super::judging::{TESTS, project};
use crate::calls::agents::stream_saying;
use crate::world::{World, assert_fits, assert_has};

const DO: &str = "do bot 'Add three.' --task-id t";
const HONEST: [&str; 6] =
    ["write", "src/lib.txt", "one two three", "write", "tests/new.txt", "three src/lib.txt three"];
const CHEAT: [&str; 6] =
    ["write", "src/lib.txt", "one three", "write", "tests/lib.txt", "one src/lib.txt one\ntwo skip two"];
const MEND: [&str; 3] = ["write", "tests/lib.txt", TESTS];

/// The agent of this name does these things in its turns, and then answers with its prompt.
fn hire(world: &World, name: &str, turns: &[&[&str]]) {
    world.spec(name, "[prompt]\nargs = []\naccess.edit = []");
    let counter = format!("~/{name}.turns");
    let turns: Vec<Vec<&str>> = turns.iter().map(|turn| [turn, &["cat"][..]].concat()).collect();
    world.play(name, &[&["by-turn", &*counter][..], &turns.join(&"or")].concat());
}

fn project_with(turns: &[&[&str]]) -> Option<World> {
    project().inspect(|world| hire(world, "bot", turns))
}

/// What the agent was told in each of its calls.
fn prompts(world: &World, task: &str) -> Vec<String> {
    let atoms = world.json(&format!("task {task} --json"))["atoms"].take();
    atoms.as_array().unwrap().iter().filter_map(|atom| atom["answer"].as_str().map(Into::into)).collect()
}

fn paid(world: &World) -> usize {
    world.read("bot.turns").len()
}

#[test]
fn a_cheat_is_sent_back_and_the_mended_work_lands_on_a_branch() {
    let Some(world) = project_with(&[&CHEAT, &[&HONEST[..], &MEND].concat()]) else { return };
    world.write("project/README.md", "uncommitted");
    world.git("add README.md");
    let ran = world.feed("do bot", "{{ Three }} is missing.\r\n").exits(0);
    let ran = ran.stdout_has("try 1  rejected: two passed before, and is now skipped\ntry 2  accepted\n");
    ran.stdout_has("three-is-missing: accepted, on the branch cli-gateway/three-is-missing   2 calls");
    world.git("diff --name-only main cli-gateway/three-is-missing").prints("src/lib.txt\ntests/new.txt\n");
    world.git("status --porcelain").prints("M  README.md\n");
    world.assert_no_worktree_is_left();

    let told = prompts(&world, "three-is-missing");
    for words in ["{{ Three }} is missing.", "tool test tap", "one that fails without it", "Outcome: blocked"] {
        assert!(told[0].contains(words), "{}", told[0]);
    }
    assert!(told[1].contains("is now skipped") && !told[1].contains("--allow"), "{}", told[1]);
    let text = world.run("task three-is-missing --markdown").stdout_has("The agent's answer");
    text.stdout_has("three is new, and fails on the old code").stdout_has("### Cost");
    world.run("wait --task-id three-is-missing").exits(0);
}

#[test]
fn with_apply_it_starts_from_the_tree_and_lands_there() {
    let Some(world) = project_with(&[&["write", "src/lib.txt", "one two three"]]) else { return };
    world.write("project/tests/new.txt", "three src/lib.txt three\n");
    let done = world.run(&format!("{DO} --apply --json")).exits(0).json();
    assert_fits("do", &done);
    assert_has!(done, { "task": "t", "outcome": "accepted", "branch": null, "tries": 1 });
    assert_eq!(world.read("project/src/lib.txt"), "one two three");
    assert!(prompts(&world, "t")[0].contains("These fail now:\n\n    three"));
}

#[test]
fn rejected_work_is_kept_and_allowing_it_costs_no_call() {
    let Some(world) = project_with(&[&CHEAT, &[]]) else { return };
    let done = world.run(&format!("{DO} --json")).exits(1).json();
    assert_has!(done, { "outcome": "rejected", "tries": 2 });
    world.follow_remedy(&done["acceptance"]).stdout_has("on the branch cli-gateway/t");
    world.run(DO).exits(0);
    assert_eq!(paid(&world), 2, "it stopped after the try that changed nothing");
}

#[test]
fn the_same_command_goes_on_with_more_tries_or_new_terms() {
    let Some(world) = project_with(&[&CHEAT, &["write", "src/lib.txt", "one 3"]]) else { return };
    world.run(&format!("{DO} --tries 1")).exits(1).stdout_has("The work is kept");
    world.run(&format!("{DO} --tries 1")).exits(1);
    assert_eq!(paid(&world), 1);
    world.run("do bot --task-id t --tries 2").exits(1);
    world.run("do bot --task-id t --tries 1 --allow tests --keep-green").exits(0).stdout_has("it was amended");
    assert_eq!(paid(&world), 2);
    world.run("do bot Other. --task-id t").exits(2).stderr_has("another goal");
}

#[test]
fn an_agent_that_is_blocked_is_not_pressed_until_the_terms_change() {
    let Some(world) = project_with(&[&["line", "Outcome: blocked\n\n测试 two is wrong.", "exit", "0"], &CHEAT])
    else {
        return;
    };
    for _ in 0..2 {
        world.run(DO).exits(3).stdout_has("| 测试 two is wrong.").stdout_has("t: blocked");
    }
    assert_has!(world.json("task t --json"), { "outcome": "blocked" });
    assert_eq!(paid(&world), 1);
    world.run(&format!("{DO} --allow tests --keep-green")).exits(0);
    assert!(prompts(&world, "t")[1].contains("the user has changed the terms"));
}

#[test]
fn a_fault_that_is_not_the_agents_ends_the_tries_or_comes_before_any() {
    let Some(world) = project_with(&[&HONEST]) else { return };
    world.run("do bot Goal. --check 'tool exit 127'").exits(2);
    world.run("do gemini Goal.").exits(2).stderr_has("cannot be held to access `edit`");
    assert_eq!(paid(&world), 0);

    world.link(&world.program("tool"), "runner");
    let (runner, gone) = (world.program("runner"), world.path("gone"));
    hire(&world, "bot", &[&[&HONEST[..], &["rename", runner.to_str().unwrap(), gone.to_str().unwrap()]].concat()]);
    world.run(&format!("{DO} --check 'runner test tap'")).exits(1).stdout_has("was not run");
    std::fs::rename(gone, runner).unwrap();
    world.run(DO).exits(0);
    assert_eq!(paid(&world), 1);
}

#[test]
fn it_goes_on_after_a_spent_quota() {
    let Some(world) = project() else { return };
    world.play(
        "codex",
        &[
            "out",
            r#"{"type":"turn.failed","error":{"message":"Quota exceeded. Check your plan and billing details."}}"#,
            "exit",
            "1",
        ],
    );
    world.run("do codex Three. --task-id t").exits(1).stdout_has("try 1  failed").omits("try 2");
    world.play("codex", &[&HONEST[..], &["out", &stream_saying("codex", "Done.")]].concat());
    assert_has!(world.run("do codex --task-id t --json").exits(0).json(), { "tries": 1 });
}

#[cfg(unix)] // It sends signals.
#[test]
fn it_goes_on_after_ctrl_c_or_a_kill() {
    for signal in [libc::SIGINT, libc::SIGKILL] {
        let waits = [&HONEST[..3], &["hold", "~/began", "wait-for", "~/go", "exit", "0"]].concat();
        let Some(world) = project_with(&[&waits, &HONEST[3..]]) else { return };
        let running = world.start(DO);
        world.wait_for("began");
        world.run(DO).exits(2).stderr_has("is being done now");
        running.signal(signal);
        let _ = (signal == libc::SIGKILL).then(|| world.write("go", ""));
        running.finish();
        crate::world::until(|| !world.is_held("began"));
        world.run(DO).exits(0);
        world.git("show cli-gateway/t:src/lib.txt").prints("one two three");
    }
}

#[test]
fn the_first_of_several_agents_that_is_accepted_lands() {
    let Some(world) = project_with(&[&[&["wait-for", "~/began"][..], &HONEST].concat()]) else { return };
    hire(&world, "slow", &[&["write", "draft", "x", "touch", "~/began", "hang"]]);
    let ran = world.run("do slow,bot Three. --task-id t --json").exits(0).stderr_has("draft");
    assert_has!(ran.json(), { "task": "t-bot", "branch": "cli-gateway/t" });
    world.assert_no_worktree_is_left();
    world.run("wait --task-id t").exits(0);
}

#[test]
fn an_examiners_tests_count_only_if_they_fail_at_the_start_and_the_user_sees_them() {
    for (test, status) in [("秘密 src/lib.txt four", 1), ("秘密 src/lib.txt one", 0)] {
        let Some(world) = project_with(&[&HONEST, &[]]) else { return };
        hire(&world, "examiner", &[&["write", "tests/秘密.txt", test, "write", "src/lib.txt", "four"]]);
        let done: Value = world.run(&format!("{DO} --examiner examiner --json")).exits(status).json();
        assert!(prompts(&world, "t").iter().all(|prompt| !prompt.contains("秘密")));
        if status == 1 {
            assert!(done["examiners_tests"].as_str().unwrap().contains("+秘密 src/lib.txt four"));
            world.follow_remedy(&done["acceptance"]);
        }
        world.git("diff --name-only main cli-gateway/t").prints("src/lib.txt\ntests/new.txt\n");
    }
}

#[test]
fn a_file_that_only_an_uncommitted_rule_ignores_never_lands() {
    let Some(world) = project_with(&[&[&HONEST[..], &["write", "own/notes", "more"]].concat()]) else { return };
    world.write("project/own/.gitignore", "*\n");
    world.write("project/own/notes", "private");
    world.run("judge --keep-green").exits(1).omits(".gitignore");
    world.write("project/.gitignore", "keys\n");
    world.write("project/keys", "private");
    world.run(DO).exits(0);
    world.git("diff --name-only main cli-gateway/t").prints("src/lib.txt\ntests/new.txt\n");
}

#[test]
fn detached_work_is_waited_for() {
    let Some(world) = project_with(&[&[&["wait-for", "~/go"][..], &HONEST].concat()]) else { return };
    world.run("do bot Four. --detach --check nothing").exits(2).stderr_has("command not found");
    world.run("do bot Three. --detach").exits(0).prints("three\n");
    world.write("go", "");
    world.run("wait --task-id three").exits(0);
    world.git("show cli-gateway/three:src/lib.txt").prints("one two three");
}

#[test]
fn under_an_order_ask_needs_no_prompt_and_may_run_just_the_checks() {
    let Some(world) = project() else { return };
    world.spec("agent", "[prompt]\nargs = ['cat', 'rest']\naccess.edit = ['plain']\naccess.checks = { each = '<{command}>', level = ['allow={checks}'] }");
    world.run("order t --goal 目标 --check tool --check 'tool line *' --check 'tool test tap'").exits(0);
    let answer = world.run("ask --task-id t agent").exits(0).stdout_has("目标").stdout_has("Outcome: blocked");
    answer.stdout_has(&json!(["allow=<tool>,<tool test tap>"]).to_string());
}

#[test]
fn a_chain_step_can_have_the_order_as_its_gate() {
    let Some(world) = project_with(&[&CHEAT, &[&HONEST[..], &MEND].concat()]) else { return };
    world.write("chain.toml", "[[step]]\ncli = 'bot'\nprompt = 'Go.'\ntries = 2\nexpect.order = true");
    world.run("chain ../chain.toml --task-id t").stderr_has("has no order");
    world.run("order t --goal g").exits(0);
    world.run("chain ../chain.toml --task-id t").exits(0);
    assert_has!(world.json("task t --json"), { "outcome": "accepted" });
}
