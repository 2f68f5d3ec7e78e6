//! The chains in `examples`, with stand-ins for the agents.

use serde_json::json;

use crate::calls::agents::stream_saying;
use crate::world::{Ran, World, column, text};

const APPROVAL: &str = r#"{"approve": true, "findings": []}"#;

impl World {
    /// The examples are beside a project, whose tests pass once it has `src/fixed`.
    pub(crate) fn with_examples() -> Option<Self> {
        let world = Self::with_repo()?;
        world.copy_in("examples", "团队 chains");
        world.copy_in("examples/specs", ".config/cli-gateway");
        world.play("cargo", &["line", "1 test", "err", "a panic", "fail-without", "src/fixed"]);
        Some(world)
    }

    fn run_example(&self, name: &str, options: &str) -> Ran {
        self.run(&example_line(name, options))
    }
}

pub(crate) fn example_line(name: &str, options: &str) -> String {
    format!("chain '../团队 chains/{name}.toml' {options}")
}

fn world_to_review() -> Option<World> {
    let world = World::with_examples()?;
    world.write("project/src/lib.txt", "changed\n");
    world.agent_echoes("codex");
    Some(world)
}

#[test]
fn the_examples_that_only_read_git_run() {
    let Some(world) = World::with_examples() else { return };
    world.run_example("task", "").exits(0).stdout_has("# git version");
    world.run_example("authors", "").exits(0).stdout_has("Test (1):");
}

#[test]
fn fix_tests_hands_each_failure_to_the_agent_until_the_tests_pass() {
    let Some(world) = World::with_examples() else { return };
    let said = stream_saying("codex", "Fixed.");
    world.play("codex", &["out", &said, "by-turn", "~/turns", "or", "write", "src/fixed", ""]);
    world.run_example("fix-tests", "--task-id t").exits(0).stdout_has("Fixed.");
    let atoms = &world.json("task t --json")["atoms"];
    assert_eq!(column(atoms, "exit_code"), json!([1, 0, 1, 0, 0]));
    for call in [&atoms[1], &atoms[3]] {
        world.run(&format!("replay {} --stdin", text(&call["id"]))).stdout_has("a panic").stdout_has("1 test");
    }
}

#[test]
fn fix_tests_calls_no_agent_when_the_tests_pass() {
    let Some(world) = World::with_examples() else { return };
    world.write("project/src/fixed", "");
    world.agent_says("codex", "Fixed.");
    world.run_example("fix-tests", "").exits(0).prints("");
    assert_eq!(world.calls(), 1);
}

#[test]
fn fix_tests_fails_an_agent_that_edits_the_tests() {
    let Some(world) = World::with_examples() else { return };
    world.play("codex", &["out", &stream_saying("codex", "Fixed."), "touch", "src/fixed", "touch", "tests/lib.txt"]);
    world.run_example("fix-tests", "").exits(1).stderr_has("tests/lib.txt");
}

#[test]
fn review_asks_again_until_it_can_print_json_alone() {
    let Some(world) = world_to_review() else { return };
    let [prose, fenced, bare] =
        ["Fine.", &format!("```json\n{APPROVAL}\n```"), APPROVAL].map(|answer| stream_saying("claude", answer));
    world.play("claude", &["by-turn", "~/turns", "out", &prose, "or", "out", &fenced, "or", "out", &bare]);
    world.run_example("review", "").exits(0).prints(format!("{APPROVAL}\n"));
    assert_eq!(world.marks("turns"), 3);
}

#[test]
fn review_prints_a_rejection_and_fails_without_asking_again() {
    for (approve, severity) in [(false, "minor"), (true, "major")] {
        let Some(world) = world_to_review() else { return };
        let review = json!({ "approve": approve, "findings": [{ "file": "a", "severity": severity, "text": "错" }] });
        world.play("claude", &["touch", "~/turns", "out", &stream_saying("claude", &review.to_string())]);
        assert_eq!(world.run_example("review", "").exits(1).json(), review);
        assert_eq!(world.marks("turns"), 2);
    }
}

#[test]
fn review_files_gives_each_file_its_own_diff_whatever_its_name() {
    let Some(world) = world_to_review() else { return };
    world.write("project/说明 [1].md", "你好\n");
    world.git("add -A");
    world.agent_echoes("claude");
    let reviews = world.run_example("review-files", "").exits(0).text();
    let reviews: Vec<&str> = reviews.split("Review this change to ").skip(1).collect();
    assert_eq!(reviews.len(), 2);
    assert!(reviews[0].starts_with("src/lib.txt.") && reviews[0].contains("+changed") && !reviews[0].contains("你好"));
    assert!(reviews[1].starts_with("说明 [1].md.") && reviews[1].contains("+你好"));
}

#[test]
fn review_files_calls_no_agent_when_nothing_has_changed() {
    let Some(world) = World::with_examples() else { return };
    world.agent_echoes("claude");
    world.run_example("review-files", "").exits(0).prints("");
    assert_eq!(world.calls(), 1);
}

#[test]
fn best_of_lands_the_smaller_patch_once_it_is_approved() {
    let Some(world) = World::with_examples() else { return };
    for (cli, fix) in [("claude", "a\nlong\nfix\n"), ("codex", "short\n")] {
        world.play(cli, &["write", "src/fixed", fix, "out", &stream_saying(cli, "Fixed.")]);
    }
    world.run_example("best-of", "").exits(75).stderr_has("--approve land");
    world.git("status --porcelain").prints("");
    world.run_example("best-of", "--resume --approve land").exits(0);
    assert_eq!(world.read("project/src/fixed"), "short\n");
}
