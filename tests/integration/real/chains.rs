//! The chains in `examples` on the real claude and codex against a scripted model, and then played back with neither
//! on PATH. Opt in, on Linux:
//!
//!     scripts/real-clis/install-clis DIR
//!     REAL_CLIS=DIR cargo test -- --ignored real_chains

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::chain::examples::example_line;
use crate::world::{Launch, Ran, World, source};

const REJECTION: &str = r#"{"approve":false,"findings":[{"file":"src/lib.txt","severity":"major","text":"错"}]}"#;

/// The first word of a prompt picks what the model does. Its first try at a fix is always wrong, and
/// the feedback on that starts with "Your".
fn scenarios() -> Value {
    // Under `edit`, claude has no shell and codex has no `Write`. Each is refused one of these calls and makes the other.
    let touching = |file| {
        let write = json!(["Write", { "file_path": file, "content": "" }]);
        json!([{ "calls": [write, ["shell", { "command": format!("touch {file}") }]] }, { "say": "Done." }])
    };
    json!({
        "Make": touching("src/first-try"),
        "Your": touching("src/fixed"),
        "Review": [{ "say": "Line 1 is wrong." }],
        "Merge": [{ "say": REJECTION }],
    })
}

fn run_on_real_clis(world: &World, line: &str) -> Ran {
    let mut command = Command::new(source("scripts/real-clis/with-mock"));
    command.arg("cli-gateway").args(shlex::split(line).unwrap());
    command.env("MOCK_HOME", &world.home).env("MOCK_PATH", world.path("bin"));
    command.env("MOCK_SCENARIOS", world.write("scenarios.json", scenarios().to_string()));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).ran()
}

/// Runs an example both ways from the same tree, which has two staged edits. Gives the output and the new files.
fn run_and_play_back(name: &str, options: &str, status: i32) -> (String, String) {
    let world = World::with_examples().unwrap();
    world.write("project/src/lib.txt", "changed\n");
    world.write("project/说明.md", "你好\n");
    world.git("add -A");
    let new_files = || world.git("ls-files --others --modified").text();

    let line = example_line(name, options);
    let output = run_on_real_clis(&world, &format!("{line} --task-id real")).exits(status).text();
    let files = new_files();
    world.run("verify --all").exits(0);

    world.git("clean -fdq");
    world.run(&format!("{line} --task-id again --playback real")).exits(status).prints(&output);
    assert_eq!(new_files(), files);
    // A formula gives equal counts in order of appearance, and steps that run side by side may start in either order.
    let counts = |task| {
        let task = world.json(&format!("task {task} --json"));
        task["formula"].as_str().unwrap().split(" + ").map(String::from).collect::<BTreeSet<_>>()
    };
    assert_eq!(counts("again"), counts("real"));
    world.assert_no_worktree_is_left();
    (output, files)
}

#[test]
#[ignore = "needs the real CLIs"]
fn fix_tests() {
    assert_eq!(run_and_play_back("fix-tests", "", 0), ("Done.\n".into(), "src/first-try\nsrc/fixed\n".into()));
}

#[test]
#[ignore = "needs the real CLIs"]
fn review() {
    assert_eq!(run_and_play_back("review", "", 1), (format!("{REJECTION}\n"), String::new()));
}

#[test]
#[ignore = "needs the real CLIs"]
fn review_files() {
    assert_eq!(run_and_play_back("review-files", "", 0), ("Line 1 is wrong.\n".repeat(2), String::new()));
}

#[test]
#[ignore = "needs the real CLIs"]
fn best_of() {
    assert_eq!(run_and_play_back("best-of", "--approve land", 0).1, "src/first-try\nsrc/fixed\n");
}
